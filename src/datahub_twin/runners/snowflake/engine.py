"""Running a shadow's statements in its clones."""

import time
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from datahub_twin.config import ExperimentConfig
from datahub_twin.errors import WarehouseError
from datahub_twin.faults.changes import ROW_NUMBER, KeyEdit, TableColumn
from datahub_twin.runners.beside.engine import Purpose
from datahub_twin.runners.beside.failures import reported
from datahub_twin.runners.beside.rewriting import Path
from datahub_twin.runners.json_edits import JsonSql
from datahub_twin.runners.loading import GENERATED_ROWS
from datahub_twin.runners.measures import Measures, measure
from datahub_twin.runners.protocol import Answer, Relation, StatementError, Summary
from datahub_twin.runners.snowflake.account import Account
from datahub_twin.runners.snowflake.clone import Clones
from datahub_twin.runners.snowflake.connection import Connection
from datahub_twin.runners.snowflake.system_catalog import result_column
from datahub_twin.runners.snowflake.text import DIALECT, literal, quoted
from datahub_twin.runners.summaries import SummarySql, summarise

_COMPARABLE = {
    # The order in which floats are added changes their last digits.
    "FLOAT": "to_char({0} + 0, '9.9999999999EEEEE')",
    # Snowflake hashes neither of these.
    "GEOGRAPHY": "st_aswkb({0})",
    "GEOMETRY": "st_aswkb({0})",
    "VECTOR": "cast({0} as array)",
}


def _comparable(value: str, kind: str) -> str:
    return _COMPARABLE.get(kind, "{0}").format(value)


_SUMMARY = SummarySql(
    _comparable,
    column_totals=("hash_agg({0})",),
    row_totals=lambda values: [f"hash_agg({', '.join(['0', *values])})"],
    joint_hash=lambda values: f"cast(hash({', '.join(['0', *values])}) as number(20, 0))",
    hashed_rows="with twin_result {aliases} as {source} select {hashes} from twin_result",
)
_JSON = JsonSql(
    DIALECT,
    literal,
    member="get(as_object({document}), {key})",
    replace="object_insert(as_object({document}), {key}, {value}, true)",
    rename="object_insert(object_delete(as_object({document}), {key}), {new_key},"
    " get(as_object({document}), {key}), true)",
    remove="object_delete(as_object({document}), {key})",
    if_present="iff(get(as_object({document}), {key}) is not null, to_variant({edited}), {document})",
    null="parse_json('null')",
    of_column="to_variant({0})",
)


class SnowflakeEngine:
    dialect = DIALECT

    def __init__(
        self,
        connection: Connection,
        account: Account,
        clones: Clones,
        limits: ExperimentConfig,
        started: float,
        functions_hash: str,
    ) -> None:
        self.database, self.default_schema = account.database, account.schema
        self.home: Path = clones.home
        self._connection, self._clones, self.limits = connection, clones, limits
        self._most_seconds, self._deadline = account.most_seconds, started + account.most_seconds
        self._interrupted = False
        self._functions_hash = functions_hash

    def original(self, relation: Relation) -> Path:
        """It is asked only for tables: a cloned view may name the source, so none is used."""
        return self._clones.tables[relation.name]

    def run(self, sql: str, purpose: Purpose, most: int | None = None) -> Answer:
        limit = self.limits.query_timeout if purpose == "consumer" else self.limits.statement_timeout
        try:
            return self._connection.query(sql, min(limit, self._seconds_left()), most)
        except StatementError:
            # A statement that the cap or an interruption cut short has not failed by itself.
            self._seconds_left()
            raise

    def fetch(self, query: str, limit: int) -> Answer:
        return self.run(query, "dbt", limit)

    def create(self, place: Path, query: str, purpose: Purpose, *, as_view: bool, view: Relation | None) -> None:
        self.run(f"create {'view' if as_view else 'table'} {self._own(place)} as\n{query}", purpose)

    def drop(self, place: Path, *, is_view: bool) -> None:
        # Not held to the cap, so that an experiment that ended in time is not lost while it is cleared away.
        with reported("Resetting the shadow"):
            self._connection.run(f"drop {'view' if is_view else 'table'} if exists {self._own(place)}")

    def columns(self, place: Path) -> tuple[TableColumn, ...]:
        return self._columns(f"select * from {quoted(*place)}")

    def summarise(self, query: str, ignore: Collection[str], purpose: Purpose) -> Summary:
        columns = [(column.name, column.type) for column in self._columns(query)]
        return summarise(_SUMMARY, f"({query}\n)", columns, ignore, lambda sql: self.run(sql, purpose).rows[0])

    def measure(self, query: str, key: Sequence[str]) -> Measures:
        columns = [(column.name, column.type) for column in self._columns(query)]
        return measure(_SUMMARY, f"({query}\n)", columns, key, lambda sql: self.run(sql, "view").rows)

    def numbered(self, place: Path, name: str) -> str:
        """A table's rows have no order here, so they are given that of their hashes."""
        values = ", ".join(_comparable(quoted(column.name), column.type) for column in self.columns(place))
        return f"select *, row_number() over (order by hash({values})) as {quoted(ROW_NUMBER)} from {name}"

    def edited(self, column: str, edit: KeyEdit) -> str:
        return _JSON.edited(column, edit)

    def adopt(self, output: Mapping[str, Any]) -> None:
        """No setting of the profile changes what a query returns."""

    def between_experiments(self) -> None:
        self._clones.renew()

    def functions_hash(self) -> str:
        return self._functions_hash

    def interrupt(self) -> None:
        self._interrupted = True
        self._connection.session.cancel()

    def _columns(self, query: str) -> tuple[TableColumn, ...]:
        self._seconds_left()
        return tuple(map(result_column, self._connection.describe(query)))

    def _seconds_left(self) -> float:
        if self._interrupted:
            raise WarehouseError("The experiment was interrupted.")
        if (left := self._deadline - time.monotonic()) <= 0:
            quicker = f" To be quicker, {GENERATED_ROWS}." if self._clones.tables else ""
            raise WarehouseError(
                f"The shadow has used its {self._most_seconds:g} s of warehouse time.",
                f"The evidence so far is kept. Run again, or raise max_warehouse_time in warehouse.url.{quicker}",
            )
        return left

    def _own(self, place: Path) -> str:
        if place[:-1] != self.home:
            raise WarehouseError(f"Twin refused to change {quoted(*place)}, which is not its own.")
        return quoted(*place)
