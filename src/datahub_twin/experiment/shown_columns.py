"""Which of a victim's columns a witness may show, where some tables keep their real rows.

The generator knows which source columns go into each column, but may misread SQL. So it is believed only where all the
SQL between a withheld column and the victim is of the plain kinds that are listed here.
"""

from collections.abc import Collection, Sequence
from functools import cache

from sqlglot import exp
from sqlglot.errors import SqlglotError

from datahub_twin.experiment.graph import Key
from datahub_twin.experiment.naming import Naming
from datahub_twin.experiment.prepared import PreparedShadow
from datahub_twin.faults.base import Fault
from datahub_twin.names import RelationName
from datahub_twin.rows.generator import Generated
from datahub_twin.sql_parsing import parse_one

_PLAIN = (
    *(exp.Select, exp.Union, exp.Subquery, exp.With, exp.CTE, exp.From, exp.Join, exp.Table, exp.TableAlias),
    *(exp.Where, exp.Group, exp.Having, exp.Qualify, exp.Order, exp.Ordered, exp.Limit, exp.Offset, exp.Distinct),
    *(exp.Column, exp.Star, exp.Identifier, exp.Alias, exp.Literal, exp.Null, exp.Boolean, exp.Interval, exp.Var),
    *(exp.Func, exp.Binary, exp.Unary, exp.Predicate, exp.Window, exp.WindowSpec, exp.Filter),
    *(exp.DataType, exp.DataTypeParam, exp.JSONPath, exp.JSONPathPart),
)
# A function of the warehouse's own may read any table.
_NOT_PLAIN = (exp.Anonymous, exp.AnonymousAggFunc, exp.Columns, exp.UDTF, exp.Dot, exp.Operator)


class ShownColumns:
    def __init__(self, prepared: PreparedShadow, generated: Generated, naming: Naming, fault: Fault) -> None:
        # With a column gone or renamed, a name in the SQL may stand for another one.
        self._changes_schema = fault.effect.breaks_builds
        self._prepared, self._naming = prepared, naming
        self._withheld, self._rules = generated.withheld, generated.sources.rules
        self._is_understood = cache(self._understands)

    def of(self, key: Key, columns: Sequence[str]) -> set[str]:
        """Those of the victim's `columns` that hold no value of a kept table."""
        graph, tables, name = self._prepared.graph, self._withheld.tables, self._naming.reader(key)
        above = graph.above([key])
        on_the_way = above.intersection((*tables, *graph.below(tables)))
        if on_the_way and (self._changes_schema or not all(map(self._is_understood, on_the_way))):
            return set()
        return {column for column in columns if not self._withheld.in_reader(name, column)}

    def _understands(self, key: Key) -> bool:
        prepared, columns = self._prepared, self._columns(key)
        if not prepared.graph.is_rebuilt(key):
            # What a table computes itself is not learnt.
            return (
                isinstance(key, RelationName) and key in self._rules and len(self._rules[key].columns) == len(columns)
            )
        name, statements = self._naming.reader(key), prepared.queries(key)
        if len(statements) != 1 or not self._withheld.is_as_learnt(name, columns, statements):
            return False
        given = {column.casefold() for each in prepared.graph.inputs(key) for column in self._columns(each)}
        return is_plain(statements[0], prepared.dialect, given)

    def _columns(self, key: Key) -> list[str]:
        prepared = self._prepared
        if baseline := prepared.control.baselines.get(key):
            return [column.name for column in baseline.summary.columns]
        relation = prepared.relations.get(key) if isinstance(key, RelationName) else None
        return [column.name for column in relation.columns] if relation else []


def is_plain(sql: str, dialect: str, columns: Collection[str]) -> bool:
    """Whether each value in a query can be followed by name. `columns` are those of its inputs, in folded case."""
    try:
        tree = parse_one(sql, dialect)
    except (SqlglotError, RecursionError):
        return False
    names = {*columns, *(alias.alias.casefold() for alias in tree.find_all(exp.Alias)), "*"}
    return all(_is_plain_node(node, names) for node in tree.walk())


def _is_plain_node(node: exp.Expr, names: Collection[str]) -> bool:
    if isinstance(node, exp.Column):
        return node.name.casefold() in names
    if isinstance(node, exp.Table):
        return isinstance(node.this, exp.Identifier)
    if isinstance(node, exp.TableAlias):
        return not node.columns
    if isinstance(node, exp.Star):
        return not any(value for name, value in node.args.items() if name != "except_")
    if isinstance(node, exp.CTE):
        tables = node.this.find_all(exp.Table)
        return not any(not table.db and table.name.casefold() == node.alias.casefold() for table in tables)
    if isinstance(node, exp.Join) and (node.args.get("using") or node.method):
        # It merges and moves columns, and a union goes by their places.
        return not node.root().find(exp.Union)
    return isinstance(node, _PLAIN) and not isinstance(node, _NOT_PLAIN)
