"""The Spark side of a shadow: a namespace of views over the source, and of the tables that an experiment makes."""

import logging
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from itertools import accumulate
from typing import Any

from datahub_twin.config import ExperimentConfig
from datahub_twin.errors import InputError, WarehouseError
from datahub_twin.faults.changes import ROW_NUMBER, KeyEdit, TableColumn
from datahub_twin.names import RelationName
from datahub_twin.runners.beside.engine import Purpose
from datahub_twin.runners.beside.marker import Marker
from datahub_twin.runners.beside.rewriting import Path
from datahub_twin.runners.beside.statements import quoted
from datahub_twin.runners.measures import Measures, measure
from datahub_twin.runners.protocol import Answer, Refused, Relation, StatementError, Summary
from datahub_twin.runners.spark import namespaces
from datahub_twin.runners.spark.loads import Loads
from datahub_twin.runners.spark.session import Session
from datahub_twin.runners.spark.source import DIALECT, Description, columns_of
from datahub_twin.runners.spark.summaries import SUMMARY
from datahub_twin.runners.spark.variants import VARIANT
from datahub_twin.runners.summaries import summarise

log = logging.getLogger(__name__)

_FORMAT = "spark.sql.sources.default"
_ANSI = "spark.sql.ansi.enabled"
# Otherwise the way in which files are split, and so the rows that a fault chooses, follows the size of the cluster.
_SPLITS = "spark.sql.files.minPartitionNum"
# Spark's increasing id holds the partition above these bits, and the row's place within it below.
_ROW_BITS = 33


class SparkEngine:
    dialect = DIALECT

    def __init__(self, session: Session, source: Description, marker: Marker, limits: ExperimentConfig) -> None:
        self.database, self.default_schema = source.catalog, source.default_schema
        self.home: Path = (marker.name,)
        self._session, self._source, self._marker, self.limits = session, source, marker, limits
        # Where the server does not tell its format, it is left to choose.
        self._format = session.asked.get(_FORMAT) or session.setting(_FORMAT)
        self._using = f" using {self._format}" if self._format else ""
        self._can_write = False
        self._settings: dict[Purpose, Mapping[str, str]] = {"fault": {_ANSI: "true"}}
        self._confirmed: set[Purpose] = set()
        self._views: dict[RelationName, Path] = {}
        self._loads = Loads(session, source.paths, lambda query: self.summarise(query, (), "view"))
        self._offsets: dict[Path, str] = {}
        if session.setting(_SPLITS) is None:
            with suppress(StatementError):
                session.configure({_SPLITS: "8"})
            if session.setting(_SPLITS) is None:
                log.warning("Spark does not set %s, so a fault may choose other rows in the next run.", _SPLITS)

    def try_writing(self) -> None:
        """Raise `WarehouseError` unless a table can be made in the shadow."""
        self._switch("fault")
        try:
            self._create((*self.home, "probe"), "select 1 as one", as_view=False)
        except StatementError as error:
            cause = f"No table can be written in the format {self._format or 'that Spark chooses'}: {error}."
            raise WarehouseError(cause, f"Give a `location`, or another {_FORMAT}, in warehouse.url.") from None

    def original(self, relation: Relation) -> Path:
        """It is asked only for tables, since each view is made anew."""
        name = relation.name
        self._loads.note_read(name)
        if name not in self._views:
            place = (*self.home, f"s{len(self._views) + 1}")
            table = quoted(self._source.paths[name], DIALECT)
            self.create(place, f"select * from {table}", "view", as_view=True, view=None)
            self._views[name] = place
        return self._views[name]

    def run(self, sql: str, purpose: Purpose) -> Answer:
        self._switch(purpose)
        return self._session.answer(sql, self.limits.statement_timeout)

    def fetch(self, query: str, limit: int) -> Answer:
        self._switch("dbt")
        return self._session.fetch(query, self.limits.statement_timeout, limit)

    def create_empty(self, place: Path, columns: str) -> None:
        """Make a table of columns such as `id int, name string`."""
        if not self._can_write:
            self.try_writing()
        self._session.rows(f"create table {self._own(place)} ({columns}){self._using}", self.limits.statement_timeout)

    def create(self, place: Path, query: str, purpose: Purpose, *, as_view: bool, view: Relation | None) -> None:
        if view:
            self._session.switch(self._source.view_settings.get(view.name, {}))
        else:
            self._switch(purpose)
        try:
            self._create(place, query, as_view=as_view)
        except StatementError as error:
            if not as_view and not self._can_write:
                # A format or a location that the server refuses is no fault of the query's.
                self.try_writing()
            if purpose == "fault" and error.sqlstate == "0A000" and "UNSUPPORTED_DATATYPE" in str(error):
                raise InputError("Spark has no such type.", "Use one such as string or bigint.") from None
            raise

    def drop(self, place: Path, *, is_view: bool) -> None:
        # Without `purge`, each experiment's files would fill the trash.
        name = self._own(place)
        self._session.rows(f"drop view {name}" if is_view else f"drop table {name} purge")
        self._offsets.pop(place, None)

    def columns(self, place: Path) -> tuple[TableColumn, ...]:
        return columns_of(self._session, place)

    def summarise(self, query: str, ignore: Collection[str], purpose: Purpose) -> Summary:
        # A view is read under the settings that it was made under, whatever the session's are.
        self._session.switch({})
        seconds = self.limits.query_timeout if purpose == "consumer" else self.limits.statement_timeout
        columns = [(field.name, field.dataType) for field in self._session.fields(query)]
        return summarise(SUMMARY, f"({query}\n)", columns, ignore, lambda sql: self._session.rows(sql, seconds)[0])

    def measure(self, query: str, key: Sequence[str]) -> Measures:
        self._session.switch({})
        seconds = self.limits.statement_timeout
        columns = [(field.name, field.dataType) for field in self._session.fields(query)]
        return measure(SUMMARY, f"({query}\n)", columns, key, lambda sql: self._session.rows(sql, seconds))

    def numbered(self, place: Path, name: str) -> str:
        """Each partition numbers its own rows, from where those before it end, so no task has to see them all."""
        if place not in self._offsets:
            self._switch("fault")
            counted = f"select spark_partition_id() as part from {quoted(place, DIALECT)}"
            sizes = dict(
                self._session.rows(
                    f"select part, count(*) from ({counted}) group by part", self.limits.statement_timeout
                )
            )
            starts = accumulate((sizes.get(part, 0) for part in range(max(sizes, default=0))), initial=0)
            self._offsets[place] = ", ".join(f"{start}L" for start in starts)
        start = f"element_at(array({self._offsets[place]}), spark_partition_id() + 1)"
        within = f"monotonically_increasing_id() % {1 << _ROW_BITS}"
        # A fault multiplies it by a number of rows, which would overflow a bigint on a large table.
        return f"select *, cast({start} + {within} + 1 as decimal(18, 0)) as {ROW_NUMBER} from {name}"

    def edited(self, column: str, edit: KeyEdit) -> str:
        return VARIANT.edited(column, edit)

    def adopt(self, output: Mapping[str, Any]) -> None:
        is_databricks = output.get("type") == "databricks"
        given = output.get("session_properties" if is_databricks else "server_side_parameters") or {}
        settings = {key: _text(value) for key, value in given.items() if str(key).startswith("spark.sql.")}
        # dbt-spark turns ANSI mode off, whatever the profile says.
        self._settings["dbt"] = settings if is_databricks else settings | {_ANSI: "false"}

    def between_experiments(self) -> None:
        if renewed := self._marker.renewal():
            namespaces.store(self._session, renewed)
            self._marker = renewed
        self._loads.check()

    def functions_hash(self) -> str:
        """Spark's functions are mostly classes in jars, whose code its catalog does not show."""
        return ""

    def interrupt(self) -> None:
        self._session.interrupt()

    def _create(self, place: Path, query: str, *, as_view: bool) -> None:
        what = f"view {self._own(place)}" if as_view else f"table {self._own(place)}{self._using}"
        self._session.rows(f"create {what} as\n{query}", self.limits.statement_timeout)
        if not as_view:
            self._can_write = True

    def _switch(self, purpose: Purpose) -> None:
        """Take the settings for a purpose. Under the wrong ANSI mode, a model would fail where it does not, or pass."""
        settings = self._settings.get(purpose, {})
        fix = "Use a server whose sessions may set it."
        try:
            self._session.switch(settings)
        except StatementError as error:
            cause = f"Spark refuses one of the settings {', '.join(settings)}: {error}."
            raise WarehouseError(cause, fix) from None
        if _ANSI in settings and purpose not in self._confirmed:
            if self._session.setting(_ANSI) != settings[_ANSI]:
                raise WarehouseError(f"Spark does not set {_ANSI} to {settings[_ANSI]}.", fix)
            self._confirmed.add(purpose)

    def _own(self, place: Path) -> str:
        if place[:-1] != self.home:
            raise Refused(f"{'.'.join(place)} is not in the shadow")
        return quoted(place, DIALECT)


def _text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
