"""Postgres's SQL for a summary."""

import re
from collections.abc import Collection, Sequence

from datahub_twin.runners.measures import Measures, measure
from datahub_twin.runners.postgres.connection import Connection
from datahub_twin.runners.protocol import Summary
from datahub_twin.runners.summaries import SummarySql, summarise

# The order in which floats are added changes their last digits.
_ROUNDED = "case when abs({0}) < 'infinity' then to_char({0}::float8 + 0, '9.{1}EEEE') else {0}::text end"
_COMPARABLE = {
    "double precision": _ROUNDED.format("{0}", "9" * 10),
    "real": _ROUNDED.format("{0}", "9" * 4),
    "numeric": "trim_scale({0})::text",
    # jsonb has one spelling for each value, but no room for a NUL.
    "json": r"case when strpos({0}::text, '\u0000') = 0 then {0}::jsonb::text else {0}::text end",
}
_OF_TEXT = 'hashtextextended(({0}) collate "C", 0)'
# Making text of a value takes several times as long as hashing it. Postgres folds a bigint's halves together, and
# leaves out a numeric's sign, so those go in as the seed.
_WITHOUT_TEXT = {
    "smallint": "hashint4extended({0}, 0)",
    "integer": "hashint4extended({0}, 0)",
    "boolean": "hashint4extended({0}::int, 0)",
    "bigint": "hashint8extended({0}, {0})",
    "date": "case when isfinite({0}) then hashint4extended({0} - date '2000-01-01', 0) else {1} end",
    "numeric": "case when {0} > '-infinity' and {0} < 'infinity' "
    "then hashint8extended(hash_numeric_extended({0}, 0), ({0} < 0)::int) else {1} end",
    "timestamp without time zone": "timestamp_hash_extended({0}, 0)",
}


def _value_hash(value: str, type_name: str) -> str:
    kind = re.sub(r"\(.*\)", "", type_name)
    of_text = _OF_TEXT.format(_COMPARABLE.get(kind, "{0}::text").format(value))
    return _WITHOUT_TEXT.get(kind, "{1}").format(value, of_text)


def _joint_hash(hashes: Sequence[str]) -> str:
    # An array's hash is linear in its elements, so it is hashed again before the rows are added up.
    return f"hashint8extended(hash_array_extended(array[{', '.join(hashes)}]::int8[], 0), 0)"


_SQL = SummarySql(
    _value_hash,
    column_totals=["coalesce(sum({0}), 0)"],
    row_totals=lambda hashes: [f"coalesce(sum({_joint_hash(hashes)}), 0)"],
    joint_hash=_joint_hash,
    # `offset 0` has each value computed once.
    hashed_rows="select {hashes} from {source} as q{aliases} offset 0",
    as_one_array=True,
)


class Summariser:
    def __init__(self) -> None:
        self._type_names: dict[tuple[int, int], str] = {}

    def summarise(self, connection: Connection, source: str, ignore: Collection[str]) -> Summary:
        """Summarise `source`: a quoted relation, or a query in parentheses."""
        columns = self._columns(connection, source)
        return summarise(_SQL, source, columns, ignore, lambda query: connection.execute(query.encode()).fetchall()[0])

    def measure(self, connection: Connection, source: str, key: Sequence[str]) -> Measures:
        columns = self._columns(connection, source)
        return measure(_SQL, source, columns, key, lambda query: connection.execute(query.encode()).fetchall())

    def _columns(self, connection: Connection, source: str) -> list[tuple[str, str]]:
        result = connection.execute(f"select * from {source} as q limit 0".encode()).pgresult
        assert result is not None
        return [
            ((result.fname(i) or b"").decode(), self._type_name(connection, result.ftype(i), result.fmod(i)))
            for i in range(result.nfields)
        ]

    def _type_name(self, connection: Connection, oid: int, modifier: int) -> str:
        if (oid, modifier) not in self._type_names:
            found = connection.execute("select format_type(%s::oid, %s::int)", [oid, modifier]).fetchall()
            self._type_names[oid, modifier] = found[0][0]
        return self._type_names[oid, modifier]
