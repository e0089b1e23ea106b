"""A shadow on the source's own server whose tables hold generated rows, and which reads none of the source's."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from typing import Protocol

from datahub_twin.config import ExperimentConfig
from datahub_twin.names import RelationName
from datahub_twin.runners.beside.databases import Boundary
from datahub_twin.runners.beside.engine import Engine
from datahub_twin.runners.beside.fitting import row_fits
from datahub_twin.runners.beside.live_source import LiveSource
from datahub_twin.runners.beside.rewriting import Path
from datahub_twin.runners.beside.shadow import BesideShadow
from datahub_twin.runners.beside.shows import Shows
from datahub_twin.runners.beside.statements import one_query
from datahub_twin.runners.loading import Row, TableRules
from datahub_twin.runners.protocol import Answer, Gap, Refused, Relation, RelationKind


class FetchingEngine(Engine, Protocol):
    limits: ExperimentConfig
    """The time limits of its statements, which the shadow may replace."""

    def fetch(self, query: str, limit: int) -> Answer:
        """Run a query as dbt's, and return at most `limit` of its rows."""


class TableWriter(Protocol):
    """What a warehouse supplies to make the source's tables anew in the engine's home."""

    def rules(self, name: RelationName) -> TableRules: ...

    def write(self, name: RelationName, place: Path, rows: Sequence[Row]) -> None:
        """Let `place` be a table with the columns of `name` and just these rows, whether or not it exists."""

    def copy(self, name: RelationName, place: Path) -> None:
        """Make `place` a copy of the source's table, with its rows."""


class GeneratedShadow(BesideShadow):
    """It is `Loadable`. A table is made when it is first read or loaded: empty, unless it is one of the `kept`."""

    def __init__(
        self,
        engine: FetchingEngine,
        writer: TableWriter,
        kept: Collection[RelationName],
        relations: Mapping[RelationName, Relation],
        gaps: Sequence[Gap],
        boundary: Boundary,
        live: LiveSource,
        shows: Shows,
    ) -> None:
        super().__init__(engine, relations, gaps, replace(boundary, reads_live=False), live, shows, self._original)
        self._fetching, self._writer, self._kept, self._source = engine, writer, kept, relations
        self._rules = cache(writer.rules)
        self._places: dict[RelationName, Path] = {}
        self._rows: dict[RelationName, Sequence[Row]] = {}
        self._control_rows: dict[RelationName, Sequence[Row]] = {}

    def rules(self, name: RelationName) -> TableRules:
        if name not in self._source or self._source[name].kind is not RelationKind.TABLE:
            raise Refused(f"{name} is not one of the source's tables")
        return self._rules(name)

    def load(self, name: RelationName, rows: Sequence[Row]) -> int:
        columns = self.rules(name).columns
        if name in self._kept:
            raise Refused(f"{name} keeps its real rows")
        if self._resolver.version(name).place:
            raise Refused(f"{name} has been built anew, and takes no rows until that is undone")
        taken = [row for row in rows if row_fits(row, columns)]
        self._write(name, taken)
        return len(taken)

    def fetch(self, sql: str, limit: int) -> Answer:
        return self._fetching.fetch(self._resolver.redirected(one_query(sql, self._dialect), self._namespace), limit)

    @contextmanager
    def time_limit(self, seconds: float) -> Iterator[None]:
        usual = self._fetching.limits
        shorter = {key: min(seconds, getattr(usual, key)) for key in ("statement_timeout", "query_timeout")}
        self._fetching.limits = usual.model_copy(update=shorter)
        try:
            yield
        finally:
            self._fetching.limits = usual

    def keep_as_control(self, *, will_commit: bool) -> None:
        self._control_rows = dict(self._rows)
        super().keep_as_control(will_commit=will_commit)

    def reset(self) -> None:
        for name, rows in list(self._rows.items()):
            if rows != (control := self._control_rows.get(name, [])):
                self._write(name, control)
        super().reset()

    def _original(self, relation: Relation) -> Path:
        name = relation.name
        if name not in self._places and name in self._kept:
            place = self._resolver.new_place()
            self._writer.copy(name, place)
            self._places[name] = place
        elif name not in self._places:
            self._write(name, [])
        return self._places[name]

    def _write(self, name: RelationName, rows: Sequence[Row]) -> None:
        place = self._places.get(name) or self._resolver.new_place()
        self._writer.write(name, place, rows)
        self._places[name], self._rows[name] = place, rows
