"""Takes SQL whose meaning is not modelled, and says which columns it could read."""

import re
from collections.abc import Sequence

from sqlglot import exp

from datahub_twin.predict.sql import functions
from datahub_twin.predict.sql.analysis import parse
from datahub_twin.predict.sql.rowsets import Unsupported

READS_ONLY_WHAT_IT_NAMES = (
    *(exp.Select, exp.Subquery, exp.SetOperation, exp.With, exp.CTE, exp.Values, exp.Distinct),
    *(exp.From, exp.Table, exp.TableAlias, exp.TableSample, exp.Join, exp.Lateral, exp.Connect, exp.Prior),
    *(exp.Where, exp.Group, exp.Rollup, exp.Cube, exp.GroupingSets, exp.Having, exp.Qualify),
    *(exp.Order, exp.Ordered, exp.Limit, exp.Offset, exp.Window, exp.WindowSpec, exp.Filter, exp.WithinGroup),
    *(exp.Func, exp.Binary, exp.Unary, exp.Predicate, exp.Alias, exp.Tuple, exp.Bracket, exp.Interval),
    *(exp.Column, exp.Identifier, exp.Literal, exp.Null, exp.Boolean, exp.Var, exp.DataType, exp.DataTypeParam),
    *(exp.JSONPath, exp.JSONPathPart),
)


def words(text: str) -> frozenset[str]:
    """The runs of letters and digits in a text, in folded case."""
    return frozenset(re.findall(r"\w+", text.casefold()))


class UnmodelledSql:
    """A column is spared only if its name is nowhere in the text, and nothing there reads columns without names."""

    def __init__(self, texts: Sequence[str], dialect: str) -> None:
        text = " ".join(texts)
        self._words = words(text)
        try:
            queries = parse(texts, dialect)
        except Unsupported:
            queries = ()
        self.hides_its_tables = not queries or any(hides_a_table(node) for query in queries for node in query.walk())
        """Whether any word in it may be a table that it reads."""
        # An escape, as in U&"d\0061ta", spells a name with other letters.
        self._reads_all = 'u&"' in text.casefold() or (any(map(_reads_unnamed, queries)) if queries else "*" in text)

    def names(self, name: str) -> bool:
        """Whether all words of a name are in the text, however it is quoted."""
        return words(name) <= self._words

    def could_read(self, table: str | None, column: str) -> bool:
        return self._reads_all or self.names(column) or bool(self.hides_its_tables and table and self.names(table))


def hides_a_table(node: exp.Expr) -> bool:
    # sqlglot reads `with a as (table orders)` as a column named `table`.
    return functions.may_run_its_text(node) or (isinstance(node, exp.Column) and node.name.casefold() == "table")


def _reads_unnamed(query: exp.Expr) -> bool:
    tables = {node.name.casefold() for node in query.find_all(exp.Table, exp.TableAlias)}
    return not all(_names_what_it_reads(node, tables) for node in query.walk())


def _names_what_it_reads(node: exp.Expr, tables: set[str]) -> bool:
    if isinstance(node, exp.Columns) or hides_a_table(node):
        return False
    if isinstance(node, exp.Star):
        return isinstance(node.parent, exp.Count)
    if isinstance(node, exp.Column):
        # A table's name stands for its whole row.
        return node.name.casefold() not in tables
    if isinstance(node, exp.TableAlias):
        return not node.columns
    if isinstance(node, exp.Join):
        return node.method != "NATURAL"
    return isinstance(node, READS_ONLY_WHAT_IT_NAMES)
