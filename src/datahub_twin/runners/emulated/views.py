"""The views that only the catalog knows."""

from sqlglot import exp
from sqlglot.errors import SqlglotError

from datahub_twin.names import RelationName
from datahub_twin.runners.emulated.dialects import Dialect
from datahub_twin.sql_parsing import parse_one


def view_query(name: RelationName, text: str, dialect: Dialect, own: str) -> tuple[str, frozenset[RelationName]]:
    """Return a view's query with whole names, and what it reads. `text` may be its `CREATE VIEW`.

    A text that cannot be read stays as it is, and building it says why.
    """
    try:
        tree = parse_one(text, dialect.sqlglot)
    except SqlglotError:
        return text, frozenset()
    query = tree.expression if isinstance(tree, exp.Create) else tree
    if not isinstance(query, exp.Query):
        return text, frozenset()
    inputs, ctes = set(), {cte.alias.lower() for cte in query.find_all(exp.CTE)}
    for table in query.find_all(exp.Table):
        if not isinstance(table.this, exp.Identifier) or (not table.db and table.name.lower() in ctes):
            continue
        if not table.db:
            table.set("db", exp.to_identifier(name.schema, quoted=True))
        if not table.catalog:
            table.set("catalog", exp.to_identifier(name.database or own, quoted=True))
        *_, database, schema, last = (dialect.stored(p.name, quoted=bool(p.args.get("quoted"))) for p in table.parts)
        inputs.add(RelationName(schema, last).in_database(database, own))
    if isinstance(tree.this, exp.Schema) and (listed := tree.this.expressions):
        query = _with_names(query, [each.this if isinstance(each, exp.ColumnDef) else each for each in listed])
    return query.sql(dialect.sqlglot), frozenset(inputs)


def _with_names(query: exp.Query, names: list[exp.Expr]) -> exp.Query:
    """Give a query the column names of `create view v(a, b)`. Snowflake lists them even for a `select *`."""
    if [name.name.lower() for name in names] == [name.lower() for name in query.named_selects]:
        return query
    if query.is_star or len(names) != len(query.selects):
        alias = exp.TableAlias(this=exp.to_identifier("named"), columns=names)
        return exp.select("*").from_(exp.Subquery(this=query, alias=alias))
    for selected, name in zip(list(query.selects), names, strict=True):
        selected.replace(exp.Alias(this=selected.unalias().copy(), alias=name))
    return query
