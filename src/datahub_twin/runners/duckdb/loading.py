"""Putting rows that Twin made into a table of the shadow."""

import json
from collections.abc import Sequence
from typing import Any

from datahub_twin.runners.duckdb.failures import RowRefused, ValueRefused
from datahub_twin.runners.duckdb.session import Session
from datahub_twin.runners.duckdb.tables import Table
from datahub_twin.runners.duckdb.text import literal, quoted
from datahub_twin.runners.duckdb.values import loaded_type
from datahub_twin.runners.loading import Row


class TableLoader:
    def __init__(self, session: Session, path: str, table: Table) -> None:
        self.rules = table.rules()
        self._session, self._path = session, path
        columns = table.stored_columns()
        self._types = [loaded_type(kind) for _, kind, _ in columns]
        places = {name: i for i, (name, *_) in enumerate(columns)}
        self._keys = [[places[name] for name in key] for key in self.rules.unique if set(key) <= set(places)]
        self._required = [i for i, (*_, not_null) in enumerate(columns) if not_null]
        self._carrier = ", ".join(f"c{i} {kind.carrier}" for i, kind in enumerate(self._types))
        self._names = ", ".join(map(quoted, places))
        self._values = ", ".join(
            f"cast(r.c{i} as {kind}) as {quoted(name)}" for i, (name, kind, _) in enumerate(columns)
        )
        # A check may name a computed column, which only the table has.
        checks = table.checks if len(columns) == len(table.columns) else []
        self._checks = " and ".join(["true", *(f"({check}) is not false" for check in checks)])

    def load(self, rows: Sequence[Row]) -> int:
        """Replace the table's rows, and return how many it took."""
        written = [[kind.written(value) for kind, value in zip(self._types, row, strict=True)] for row in rows]
        with self._session.savepoint():
            self._session.run(f"delete from {self._path}")
            return self._insert(self._without_plain_refusals(written))

    def _without_plain_refusals(self, rows: list[list[Any]]) -> list[list[Any]]:
        """Leave out forbidden nulls and repeated keys, since each refusal by DuckDB costs a rollback."""
        kept, seen = [], set[str]()
        for row in rows:
            values = [[row[i] for i in key] for key in self._keys]
            keys = {repr((number, key)) for number, key in enumerate(values) if None not in key}
            if seen.isdisjoint(keys) and all(row[i] is not None for i in self._required):
                seen |= keys
                kept.append(row)
        return kept

    def _insert(self, rows: list[list[Any]]) -> int:
        if not rows:
            return 0
        text = json.dumps([{f"c{i}": value for i, value in enumerate(row)} for row in rows], ensure_ascii=False)
        read = f"select unnest(cast({literal(text)}::json as struct({self._carrier})[])) as r"
        query = f"from (select {self._values} from ({read})) where {self._checks}"
        try:
            return self._session.run(f"insert into {self._path} ({self._names}) {query}").rowcount
        except (RowRefused, ValueRefused):
            half = len(rows) // 2
            return self._insert(rows[:half]) + self._insert(rows[half:]) if half else 0
