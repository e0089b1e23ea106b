"""Takes an asset's SQL and damage to one of its inputs, and gives the damage to the asset. No row is read.

The SQL is turned once into a graph, with a vertex for each column and each set of rows at each step. Each edge has a
rule that says what a harm becomes on the way. A fault is then a search from one vertex. Take this model, and a fault
that nulls `orders.status`:

    >>> sql = "select cust, sum(amt) as total from orders where status = 'paid' group by cust"

**1. The fault becomes damage.** `predict.origin.first_damage` makes this of it. `EMPTIED` means all null.

    >>> from datahub_twin.predict.sql import analysis, flow, queries, rowsets, scopes, shapes
    >>> damage = shapes.Damage("status", flow.Difference(flow.Harm.EMPTIED))

**2. The input becomes vertices.** `analysis.parse` gives sqlglot's tree. `shapes.rowset_of` turns what is known of
`orders`, its `Shape`, into a `Rowset`: a vertex for its rows, one for each column, and one for any column that the
catalog does not list.

    >>> from itertools import count
    >>> [tree] = analysis.parse([sql], "postgres")
    >>> shape = shapes.Shape(columns=("cust", "amt", "status"))
    >>> statement = scopes.Statement(
    ...     error=flow.Vertex(),
    ...     new_ids=count(),
    ...     table=lambda table: orders,
    ...     query=queries.query,
    ...     stars_are_fixed=False,
    ... )
    >>> orders = shapes.rowset_of("orders", shape, statement)
    >>> [field.name for field in orders.fields]
    ['cust', 'amt', 'status', None]

**3. The query becomes edges.** `queries.query` hands the SELECT to `selects.select`, which goes clause by clause.
`joins.joined` reads the FROM. `conditions.filtered` reads the WHERE, and joins `status` to a vertex for the condition,
and that to the rows that pass. `expressions.evaluate` reads `sum(amt)`: `scopes` finds the column, and `functions` says
that `sum` aggregates. The GROUP BY joins the rows that pass to the members of each group, and to the result's rows.

    >>> result = queries.query(tree, scopes.QueryScope(statement, rowsets.Rowset((), flow.Vertex())))
    >>> [field.name for field in result.fields]
    ['cust', 'total']

**4. The damage is followed.** `shapes.entries` finds its vertex, and `flow.trace` all that it leads to. `shapes.exits`
tells which of those are the model's own columns and rows.

    >>> [(start, difference)] = shapes.entries(orders, damage)
    >>> outputs = {vertex: column or "rows" for vertex, column, _ in shapes.exits(result)}
    >>> for (vertex, found), clause in flow.trace(start, difference).items():
    ...     print(found.harm.name, clause, outputs.get(vertex, "-"))
    EMPTIED None -
    NULLED WHERE -
    LOST WHERE -
    LOST WHERE -
    LOST WHERE rows
    ALTERED WHERE total

The column is emptied, so the condition is null, so rows that passed are lost, and with them members of the groups. A
whole group may be lost, and the sum of one that remains may differ. Nothing reaches `cust`.

**5. `analysis.Analysis` does steps 2 to 4**, and is what the predictor calls. Each effect is damage again, which
`predict.steps` hands to the model's readers, together with the model's shape. That has gained a key from the GROUP BY.

    >>> parsed = analysis.ParsedSql(analysis.parse([sql], "postgres"))
    >>> model = analysis.Analysis(parsed, asset_of=lambda table: table.name, shape_of=lambda asset: shape)
    >>> for effect, clause in model.effects("orders", damage).items():
    ...     print(effect.column, effect.difference.harm.name, clause)
    None LOST WHERE
    total ALTERED WHERE
    >>> model.shape.keys
    ((('cust',), True),)

Five modules had no part in this. `branches` keeps the branches of a union apart, `pivots` reads PIVOT and UNPIVOT, and
`rewrites` compares two versions of what a macro wrote. `syntax` refuses SQL that is not modelled, and `unmodelled` says
which columns it could read.
"""
