"""Takes a parsed query, and refuses it if any part would be passed over by the modules that model it."""

from collections.abc import Mapping

from sqlglot import exp

from datahub_twin.predict.sql import functions
from datahub_twin.predict.sql.rowsets import Unsupported

_ORDER = ("order", "limit", "offset")
_CLAUSES = ("with_", "distinct", "from_", "joins", "laterals", "where", "group", "having", "qualify", "windows")
_PAST = ("when", "version")
_PIVOT_NAMING = ("columns", "identify_pivot_strings", "prefixed_pivot_columns", "pivot_column_naming")
_UNDERSTOOD: Mapping[type[exp.Expr], tuple[str, ...]] = {
    exp.Select: ("expressions", *_CLAUSES, *_ORDER, "hint", "locks", "kind"),
    exp.SetOperation: ("with_", "this", "expression", "distinct", "by_name", *_ORDER),
    exp.Subquery: ("with_", "this", "alias", "joins", "pivots", *_ORDER),
    exp.With: ("expressions", "recursive"),
    exp.CTE: ("this", "alias", "materialized"),
    exp.Table: (
        "this",
        "db",
        "catalog",
        "alias",
        "joins",
        "pivots",
        "only",
        "ordinality",
        "rows_from",
        "hints",
        *_PAST,
    ),
    exp.Pivot: ("expressions", "fields", "unpivot", "include_nulls", "default_on_null", "alias", *_PIVOT_NAMING),
    exp.Join: ("this", "on", "using", "side", "kind", "method", "hint"),
    exp.Group: ("expressions", "grouping_sets", "cube", "rollup", "all"),
    exp.Ordered: ("this", "desc", "nulls_first"),
    exp.Column: ("this", "table", "db", "catalog"),
    exp.Star: ("except_", "replace", "rename"),
    exp.Exists: ("this",),
    exp.Cast: ("this", "to", "format", "safe", "requires_string", "null_on_text_overflow", "probe_date_format"),
}
"""By the nodes that are read part by part, the parts that are read or mean nothing. Of any other node, all are read."""
_NAMES = {"pivots": "PIVOT of a join", "sample": "TABLESAMPLE", "ilike": "* with ILIKE", "match_condition": "ASOF JOIN"}


def require_understood(query: exp.Expr) -> None:
    """Raise `Unsupported` for the first part of a query whose meaning is not modelled."""
    for node in query.walk():
        if isinstance(node, exp.PositionalColumn):
            raise Unsupported("a column named by its position")
        if isinstance(node, exp.Summarize | exp.Describe) or (isinstance(node, exp.Pivot) and node.arg_key != "pivots"):
            raise Unsupported(node.key.upper())
        if isinstance(node, exp.Predicate) and isinstance(node.this, exp.Star):
            raise Unsupported("* with a pattern")
        if functions.may_run_its_text(node):
            raise Unsupported("a table function that is given a text")
        parts = next((_UNDERSTOOD[kind] for kind in type(node).__mro__ if kind in _UNDERSTOOD), None)
        for part, value in node.args.items():
            if value and parts and part not in parts:
                raise Unsupported(_NAMES.get(part, part.strip("_").upper()))


def mark_columns(query: exp.Expr) -> exp.Expr:
    """Make columns of the names that sqlglot takes for something else, and return the query.

    They are `memo` in `memo.upper()`, and `doc` in `f(doc -> 'a')`, which it reads as a lambda.
    """
    for node in list(query.find_all(exp.Dot, exp.Lambda)):
        if isinstance(node, exp.Lambda):
            used = {name.name for name in node.this.find_all(exp.Identifier)}
            if len(node.expressions) == 1 and node.expressions[0].name not in used:
                node.set("expressions", [exp.Column(this=node.expressions[0])])
        elif isinstance(node.expression, exp.Func):
            for name in list(node.this.find_all(exp.Identifier)):
                if _begins_a_column(name):
                    _make_column(name)
    return query


def _begins_a_column(name: exp.Identifier) -> bool:
    if isinstance(name.parent, exp.Column | exp.Table | exp.TableAlias | exp.DataType | exp.ColumnDef | exp.Join):
        return False
    if isinstance(name.parent, exp.Dot | exp.Alias | exp.Lambda):
        return name.arg_key == "this"
    return not (isinstance(name.parent, exp.PropertyEQ) and name.arg_key == "this")


def _make_column(first: exp.Identifier) -> None:
    """Put a column in place of the dotted name that begins here."""
    whole: exp.Expr = first
    names, parts = [first.copy()], ("this", "table", "db", "catalog")
    while isinstance(dot := whole.parent, exp.Dot) and isinstance(dot.expression, exp.Identifier):
        if len(names) == len(parts):
            break
        names.append(dot.expression.copy())
        whole = dot
    whole.replace(exp.Column(**dict(zip(parts, reversed(names), strict=False))))
