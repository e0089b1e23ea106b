"""What a query does with the columns that it does not name. Only forms that are known to be harmless pass.

It goes by the syntax alone, and uses none of the predictor's rules, which are graded against what is decided here.
"""

from collections.abc import Collection

from sqlglot import exp

from datahub_twin.predict.sql.rowsets import Unsupported
from datahub_twin.predict.sql.unmodelled import READS_ONLY_WHAT_IT_NAMES, hides_a_table


def passes_on(query: exp.Expr, tables: Collection[str]) -> bool:
    """Whether the result shows the unnamed columns of these tables, as they are. Names are in folded case.

    For the table `t`:

        select * from t where a > 0                       True
        with s as (select * from t) select a from s       False
        select distinct * from t                          raises `Unsupported`: they may decide something
    """
    if any(map(hides_a_table, query.walk())):
        raise Unsupported("a table that is named in a string")
    waiting = [source for name in tables for source in tables_named(query, name)]
    seen: set[int] = set()
    is_in_result = False
    while waiting:
        source = waiting.pop()
        if id(source) in seen:
            continue
        seen.add(id(source))
        select = _reader_of(source)
        if not _selects_all_of(select, source):
            continue
        place = _with_parentheses(select)
        if place.parent is None or place is query:
            is_in_result = True
        elif isinstance(place.parent, exp.CTE) and not place.parent.alias_column_names:
            waiting += tables_named(query, place.parent.alias.casefold())
        elif isinstance(place.parent, exp.From | exp.Join):
            waiting.append(place)
        elif not isinstance(place.parent, exp.Exists):
            raise Unsupported("a star whose columns count by their position")
    return is_in_result


def tables_named(query: exp.Expr, name: str) -> list[exp.Expr]:
    """Whatever their schema, and whether they are tables or CTEs."""
    return [table for table in query.find_all(exp.Table) if table.name.casefold() == name]


def _reader_of(source: exp.Expr) -> exp.Select:
    """The `select` that has this table or subquery in its FROM, if it can read a column only by name or by star."""
    select = source.parent_select
    if select is None or source.alias_column_names or source.args.get("pivots"):
        raise Unsupported("columns that are renamed by position, or pivoted")
    name = source.alias_or_name.casefold()
    for node in select.walk():
        if isinstance(node, exp.Join) and node.method == "NATURAL":
            raise Unsupported("a natural join")
        # `(a join b on ...) as j` gives their rows another name.
        if isinstance(node, exp.Subquery) and node.alias and isinstance(node.unnest(), exp.Table):
            raise Unsupported("a join that has a name")
        if isinstance(node, exp.Columns) or not isinstance(node, (exp.Star, *READS_ONLY_WHAT_IT_NAMES)):
            raise Unsupported("SQL that may read columns without naming them")
        if isinstance(node, exp.Column) and node.name.casefold() == name:
            raise Unsupported("a whole row as a value")
        if isinstance(node, exp.Star) and not _is_counted_or_selected(node, name):
            raise Unsupported("a star as a value")
    return select


def _is_counted_or_selected(star: exp.Star, name: str) -> bool:
    """`count(*)`, or a star in a select list. One that is qualified with `name` must be in the list of its own FROM."""
    if isinstance(star.parent, exp.Count):
        return True
    item = star.parent if isinstance(star.parent, exp.Column) else star
    select = item.parent
    if not isinstance(select, exp.Select) or item.arg_key != "expressions":
        return False
    if isinstance(item, exp.Column) and item.table.casefold() == name:
        sources = (each for each in select.find_all(exp.Table, exp.Subquery) if each.parent_select is select)
        return any(each.alias_or_name.casefold() == name for each in sources)
    return True


def _selects_all_of(select: exp.Select, source: exp.Expr) -> bool:
    """Whether a star takes in the columns of `source`. Raises `Unsupported` if they could then decide the rows."""
    name = source.alias_or_name.casefold()
    stars = [
        item.this if isinstance(item, exp.Column) else item
        for item in select.expressions
        if isinstance(item, exp.Star)
        or (isinstance(item, exp.Column) and item.is_star and item.table.casefold() == name)
    ]
    if not stars:
        return False
    if select.args.get("distinct") or select.args.get("group"):
        raise Unsupported("a star whose columns tell rows apart")
    if any(value for star in stars for key, value in star.args.items() if key != "except_"):
        raise Unsupported("a star that changes its columns")
    place: exp.Expr | None = select
    while place is select or isinstance(place, exp.Subquery):
        for term in place.args["order"].expressions if place.args.get("order") else ():
            if not term.find(exp.Column) or term.this.name.casefold() == "all":
                raise Unsupported("a star whose columns are sorted by position")
        place = place.parent
    return True


def _with_parentheses(select: exp.Select) -> exp.Expr:
    place: exp.Expr = select
    while isinstance(place.parent, exp.Subquery):
        place = place.parent
    return place
