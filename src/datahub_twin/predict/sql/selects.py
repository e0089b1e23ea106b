"""Takes one SELECT, and gives the `Rowset` of its result, clause by clause in the order that SQL evaluates them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from sqlglot import exp

from datahub_twin.predict.sql import functions
from datahub_twin.predict.sql.conditions import filtered
from datahub_twin.predict.sql.expressions import SORTED_BY, WRONG_TYPE, evaluate
from datahub_twin.predict.sql.flow import COUNTS, MEMBERS, MERGES, ROWS, SAME, VALUES, Harm, Vertex, keep, turn
from datahub_twin.predict.sql.joins import EXPANDS, joined
from datahub_twin.predict.sql.rowsets import Field, Rowset, UniqueKey, Unsupported, Value, fields_named
from datahub_twin.predict.sql.scopes import QueryScope


def select(node: exp.Select, outer: QueryScope) -> Rowset:
    source = Rowset((), Vertex(), (UniqueKey(frozenset(), True),))
    if start := node.args.get("from_"):
        source = joined(start.this, [*(node.args.get("joins") or ()), *(node.args.get("laterals") or ())], outer)
    scope = replace(
        outer.inner(source),
        aliases={item.alias: item.this for item in node.expressions if isinstance(item, exp.Alias)},
        windows={window.name: window for window in node.args.get("windows") or ()},
    )
    if where := node.args.get("where"):
        scope = replace(scope, rowset=filtered(source, where.this, scope.within("WHERE")))

    grouped = bool(node.args.get("group") or node.args.get("having")) or any(
        functions.is_aggregate(part) for item in node.expressions for part in _own_parts(item)
    )
    members, rows = Vertex(), Vertex()
    if grouped:
        before = scope.rowset
        members.take(before.rows, SAME)
        scope = replace(scope, rowset=replace(before, rows=rows, keys=()), groups=members)
    entries = [(item, field) for item in node.expressions for field in _fields(item, scope)]
    if grouped:
        keys = _group(node, entries, before, members, scope)
        scope = replace(scope, rowset=scope.rowset.with_keys(keys))
    if having := node.args.get("having"):
        # Windows in the select list are wired already, and see only the groups that pass.
        kept = filtered(replace(scope.rowset, rows=Vertex()), having.this, scope.within("HAVING"))
        rows.take(kept.rows, SAME)
    rowset = scope.rowset
    if qualify := node.args.get("qualify"):
        rowset = filtered(rowset, qualify.this, scope.within("QUALIFY"))

    fields = tuple(field for _, field in entries)
    if node.args.get("kind") == "VALUE":
        # BigQuery's rows are then the one value, and their columns are its fields.
        fields = tuple(field._replace(name=None) for field in fields)
    result = replace(rowset, fields=fields).with_keys((*rowset.keys, *scope.numberings))
    for call in (part for item in node.expressions for part in _own_parts(item) if functions.returns_rows(part)):
        expanded = (
            Vertex().take(result.rows, SAME).take(evaluate(call, scope).vertex, EXPANDS, "a set-returning function")
        )
        result = Rowset(fields, expanded)
    order = sort_values(node, result, scope)
    if chosen := node.args.get("distinct"):
        if on := chosen.args.get("on"):
            picks = [_output(part, result, scope.within("DISTINCT ON")) for part in on.expressions]
            result = _first_of_each(result, picks, order)
        else:
            result = distinct(result, "DISTINCT")
    return limited(node, result, order, scope)


def distinct(rowset: Rowset, clause: str) -> Rowset:
    """Apply DISTINCT: repeated rows stop here, and every column has a say in which rows there are."""
    rows = Vertex().take(rowset.rows, keep(*MEMBERS))
    for field in rowset.fields:
        rows.take(field.value.vertex, MERGES, clause)
    whole = UniqueKey(frozenset(field.value.id for field in rowset.listed), True)
    return replace(rowset, rows=rows).with_keys((*rowset.keys, whole) if rowset.listed else ())


def sort_values(node: exp.Expr, result: Rowset, scope: QueryScope) -> list[Value]:
    terms = [part.this for part in order.expressions] if (order := node.args.get("order")) else []
    if any(isinstance(term, exp.Var) and term.name.upper() == "ALL" for term in terms):
        return [field.value for field in result.fields]
    return [_output(term, result, scope.within("ORDER BY")) for term in terms]


def limited(node: exp.Expr, rowset: Rowset, order: Sequence[Value], scope: QueryScope) -> Rowset:
    """Apply ORDER BY, LIMIT and OFFSET. The order alone is no damage."""
    if order:
        rows = Vertex().take(rowset.rows, keep(*ROWS))
        for value in order:
            rows.take(value.vertex, turn(SORTED_BY, Harm.REORDERED), "ORDER BY")
        rowset = replace(rowset, rows=rows)
    bounds = [bound for name in ("limit", "offset") if (bound := node.args.get(name))]
    if not bounds:
        return rowset
    rows = Vertex().take(rowset.rows, keep(*COUNTS)).take(rowset.rows, turn(Harm, *MEMBERS), "LIMIT")
    for bound in bounds:
        rows.take(evaluate(bound, scope.within("LIMIT")).vertex, EXPANDS, "LIMIT")
    single = isinstance(bounds[0], exp.Limit) and bounds[0].expression == exp.Literal.number(1)
    single = single and not bounds[0].args.get("limit_options")
    return replace(rowset, rows=rows, keys=(UniqueKey(frozenset(), True),) if single else rowset.keys)


def _fields(item: exp.Expr, scope: QueryScope) -> Iterator[Field]:
    """The output columns of one entry of a select list."""
    if isinstance(item, exp.Dot) and item.is_star:
        yield Field(None, evaluate(item.this, scope))
        return
    star = item.this if isinstance(item, exp.Column) else item
    if not isinstance(star, exp.Star):
        yield Field(output_name(item), scope.statement.entry(item, evaluate(item, scope)))
        return
    fields = _starred(item, scope)
    for column in star.args.get("except_") or ():
        among = scope.fields_of(column.text("table")) or fields
        scope.statement.needs(scope.pick(column.name, among), "SELECT")
        fields = [field for field in fields if field not in fields_named(column.name, among)]
    replaced = {}
    for entry in star.args.get("replace") or ():
        if not (namesakes := fields_named(entry.alias, fields)):
            raise Unsupported("REPLACE of a column that is unknown")
        scope.statement.needs(namesakes[0].value, "SELECT")
        replaced[namesakes[0].name] = entry
    renamed = {}
    for entry in star.args.get("rename") or ():
        if not (namesakes := fields_named(entry.this.name, fields)):
            raise Unsupported("RENAME of a column that is unknown")
        scope.statement.needs(namesakes[0].value, "SELECT")
        renamed[namesakes[0].name] = entry.alias
    for field in fields:
        if scope.statement.stars_are_fixed:
            scope.statement.needs(field.value, "the view's stored *")
        value = evaluate(replaced[field.name], scope) if field.name in replaced else field.value
        yield Field(renamed.get(field.name, field.name), value)


def _starred(item: exp.Expr, scope: QueryScope) -> list[Field]:
    """What `*`, `table.*` or `struct.*` stands for."""
    if not isinstance(item, exp.Column) or not item.table:
        return [field for field in scope.rowset.fields if not field.hidden]
    if fields := scope.fields_of(item.table):
        return fields
    value, path = scope.lookup([part.name for part in item.parts[:-1]])
    scope.statement.needs(value, "SELECT")
    scope.statement.fails_on(value, WRONG_TYPE, "SELECT")
    return [Field(None, scope.part(value, path))]


def output_name(item: exp.Expr) -> str:
    """The name of an output column: its alias, else that of the column or the function in it."""
    while isinstance(item, exp.Cast | exp.Paren | exp.Window | exp.Filter):
        item = item.this
    if isinstance(item, exp.Func):
        return (item.name if isinstance(item, exp.Anonymous) else item.sql_name()).lower()
    return item.output_name if isinstance(item, exp.Alias | exp.Column | exp.Dot) else "?column?"


def _own_parts(item: exp.Expr) -> Iterator[exp.Expr]:
    """The nodes of an expression that belong to this query's rows: no subqueries, and no functions over windows."""
    for part in item.walk(prune=lambda node: isinstance(node, exp.Query)):
        holder = part
        while isinstance(holder.parent, exp.Filter | exp.IgnoreNulls | exp.RespectNulls) and holder.arg_key == "this":
            holder = holder.parent
        if not (isinstance(holder.parent, exp.Window) and holder.arg_key == "this"):
            yield part


def _group(
    node: exp.Select, entries: Sequence[tuple[exp.Expr, Field]], before: Rowset, members: Vertex, scope: QueryScope
) -> list[UniqueKey]:
    """Wire GROUP BY to the groups' members and to the rows of the result, and return the result's keys."""
    group = node.args.get("group")
    if group is None:
        return [UniqueKey(frozenset(), True)]
    scope = replace(scope, clause="GROUP BY", groups=None)
    terms, plain = _grouping_terms(group)
    if group.args.get("all"):
        values = [f.value for item, f in entries if not any(map(functions.is_aggregate, _own_parts(item)))]
    else:
        values = [_grouped_by(term, entries, scope) for term in terms]
    rows = scope.rowset.rows.take(before.rows, keep(*MEMBERS))
    deciding = {value.id for value in values if value.reads and not value.picks_one}
    keys = [UniqueKey(frozenset(value.id for value in values if value.reads), True)]
    for value in values:
        # A column that the other grouped columns determine neither splits groups nor merges them.
        others = deciding - {value.id}
        key = next((key for key in value.determined_by if plain and key.ids <= others), None)
        causes: list[tuple[Vertex, Sequence[Harm]]] = [(value.vertex, VALUES)]
        if key is not None:
            causes = [(value.vertex, (Harm.SCATTERED,)), (before.rows, (Harm.DUPLICATED,) if key.enforced else COUNTS)]
            deciding = others
            keys.append(UniqueKey(keys[-1].ids - {value.id}, keys[-1].enforced and key.enforced))
        for cause, harms in causes:
            rows.take(cause, MERGES if key is None else turn(harms, Harm.REPEATED), "GROUP BY")
            members.take(cause, turn(harms, *MEMBERS), "GROUP BY")
    return [*keys, *(key for key in before.keys if key.ids <= deciding)] if plain else []


def _grouping_terms(group: exp.Expr) -> tuple[list[exp.Expr], bool]:
    """The expressions that are grouped by, and whether they form a single grouping."""
    terms, plain = [], True
    for term in group.iter_expressions():
        if isinstance(term, exp.Rollup | exp.Cube | exp.GroupingSets | exp.Tuple):
            terms += _grouping_terms(term)[0]
            plain = False
        else:
            terms.append(term)
    return terms, plain


def _grouped_by(term: exp.Expr, entries: Sequence[tuple[exp.Expr, Field]], scope: QueryScope) -> Value:
    if term.is_int:
        return _by_position(term, [field for _, field in entries], scope)
    is_alias = isinstance(term, exp.Column) and not term.table and not scope.lists(term.name)
    for item, field in entries:
        if item.unalias().unnest() == term.unnest() or (is_alias and item.alias == term.name):
            return scope.statement.needs(field.value, scope.clause)
    return evaluate(term, scope)


def _by_position(number: exp.Expr, fields: Sequence[Field], scope: QueryScope) -> Value:
    earlier = [field for field in fields if field.name is not None][: int(number.name)]
    if not earlier or len(earlier) < int(number.name):
        raise Unsupported(f"{scope.clause} {number.name} of columns that are unknown")
    # Once a star loses a column, the positions after it mean other columns.
    for field in earlier:
        scope.statement.fails_on(field.value, turn((Harm.GONE,), Harm.ERROR), scope.clause)
    return earlier[-1].value


def _output(term: exp.Expr, result: Rowset, scope: QueryScope) -> Value:
    """A term of ORDER BY or DISTINCT ON, where the output's names and positions come first."""
    if term.is_int:
        return _by_position(term, result.fields, scope)
    if isinstance(term, exp.Column) and not term.table and fields_named(term.name, result.fields):
        return scope.statement.needs(scope.pick(term.name, result.fields), scope.clause)
    return evaluate(term, scope)


def _first_of_each(rowset: Rowset, picks: Sequence[Value], order: Sequence[Value]) -> Rowset:
    """DISTINCT ON: the order decides which row stands for a group, but not which groups there are."""
    rows = Vertex().take(rowset.rows, keep(*MEMBERS))
    choice = Vertex().take(rowset.rows, turn((*MEMBERS, Harm.REORDERED), Harm.ALTERED), "DISTINCT ON")
    for value in picks:
        rows.take(value.vertex, MERGES, "DISTINCT ON")
    for value in (*picks, *order):
        choice.take(value.vertex, SORTED_BY, "DISTINCT ON")
    ids = frozenset(value.id for value in picks)
    fields = []
    for field in rowset.fields:
        value = field.value
        if value.reads and (value.id not in ids or any(pick.picks_one for pick in picks)):
            value = value._replace(vertex=Vertex().take(value.vertex, SAME, path=()).take(choice, SAME))
        fields.append(field._replace(value=value))
    unsure = (key._replace(enforced=False) for key in rowset.keys)
    return Rowset(tuple(fields), rows).with_keys((UniqueKey(ids, True), *unsure))
