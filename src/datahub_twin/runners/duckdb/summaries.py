"""DuckDB's SQL for a summary."""

import re
from collections.abc import Collection, Sequence

from datahub_twin.runners import measures, summaries
from datahub_twin.runners.duckdb.session import Session
from datahub_twin.runners.protocol import Summary

_COMPARABLE = {
    # The order in which floats are added changes their last digits.
    "DOUBLE": "printf('%.10e', {0} + 0)",
    "FLOAT": "printf('%.4e', {0} + 0)",
    "JSON": "(select list_sort(list([fullkey, type, atom::varchar])) from json_tree({0}))",
    # DuckDB's hash would take no notice of a collation's differences, nor of which labels an enum has.
    "VARCHAR": "encode({0})",
    "ENUM": "{0}::varchar",
    # It folds the halves of a wide number together, which makes -1 and 0 alike.
    **dict.fromkeys(("HUGEINT", "DECIMAL"), "row({0}, {0} < 0)"),
}
# It also takes no notice of where an inner list ends, and takes an empty list for a null.
_NESTED = re.compile(r"(STRUCT|MAP|UNION).*|.*\[\].*")


def _value_hash(value: str, type_name: str) -> str:
    kind = re.sub(r"\(.*\)", "", type_name, flags=re.DOTALL)
    comparable = f"encode({value}::varchar)" if _NESTED.fullmatch(kind) else _COMPARABLE.get(kind, "{0}").format(value)
    return f"if({value} is null, null, hash({comparable}))"


def _joint_hash(hashes: Sequence[str]) -> str:
    # A hash of several values is nearly linear in them, so it is hashed again before the rows are added up.
    return f"hash(hash({', '.join(['0', *hashes])}))"


_SQL = summaries.SummarySql(
    _value_hash,
    column_totals=["coalesce(sum({0}), 0)"],
    row_totals=lambda hashes: [f"coalesce(sum({_joint_hash(hashes)}), 0)"],
    joint_hash=_joint_hash,
)


def summarise(session: Session, source: str, ignore: Collection[str], seconds: float | None = None) -> Summary:
    """Summarise `source`: a quoted relation, or a query in parentheses."""
    columns = _columns(session, source, seconds)
    return summaries.summarise(_SQL, source, columns, ignore, lambda query: session.run(query, seconds).rows[0])


def measure(session: Session, source: str, key: Sequence[str]) -> measures.Measures:
    return measures.measure(_SQL, source, _columns(session, source), key, lambda query: session.run(query).rows)


def _columns(session: Session, source: str, seconds: float | None = None) -> list[tuple[str, str]]:
    description = session.run(f"select * from {source} limit 0", seconds).description or ()
    return [(name, type_name) for name, type_name, *_ in description]
