"""The Spark SQL runner."""

import logging
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, ClassVar

from datahub_twin.config import ExperimentConfig, WarehouseConfig
from datahub_twin.errors import InputError, WarehouseError
from datahub_twin.names import RelationName
from datahub_twin.runners.beside.databases import Boundary, NamedDatabases
from datahub_twin.runners.beside.described import described_source
from datahub_twin.runners.beside.failures import reported
from datahub_twin.runners.beside.functions import Allowed
from datahub_twin.runners.beside.generated import GeneratedShadow
from datahub_twin.runners.beside.live_source import Reader
from datahub_twin.runners.beside.marker import Marker
from datahub_twin.runners.beside.namespace import Namespace
from datahub_twin.runners.beside.rewriting import Path
from datahub_twin.runners.beside.shadow import BesideShadow
from datahub_twin.runners.beside.statements import Statement, quoted
from datahub_twin.runners.facts import Facts
from datahub_twin.runners.protocol import (
    Answer,
    Check,
    DbtConnection,
    Inventory,
    Needs,
    ProjectDatabases,
    Relation,
    RelationKind,
    StatementError,
)
from datahub_twin.runners.spark import namespaces
from datahub_twin.runners.spark.address import Address
from datahub_twin.runners.spark.driver import NewSession, open_driver
from datahub_twin.runners.spark.engine import SparkEngine
from datahub_twin.runners.spark.facts import FACTS
from datahub_twin.runners.spark.session import Session
from datahub_twin.runners.spark.shows import SparkShows
from datahub_twin.runners.spark.source import DIALECT, Description, describe, live_source, nothing_described
from datahub_twin.runners.spark.tables import SparkTables

log = logging.getLogger(__name__)

_OLDEST = 4
_READING = "Reading the warehouse's schema"
_DEFAULT_CATALOG = "spark.sql.defaultCatalog"


class SparkRunner:
    platform: ClassVar[str] = "hive"
    dialect: ClassVar[str] = DIALECT
    dbt_adapter: ClassVar[str] = "spark"
    unsupported_faults: ClassVar[frozenset[str]] = frozenset({"revoke"})
    copy_options: ClassVar[frozenset[str]] = frozenset({"generated"})
    facts: Facts = FACTS

    def __init__(self, warehouse: WarehouseConfig, experiment: ExperimentConfig) -> None:
        self._address = Address.parse(warehouse)
        self._schemas, self._limits = warehouse.schemas, experiment
        self._resources, self._allowed = ExitStack(), Allowed(warehouse.allow)
        self._generated = warehouse.rows.mode == "generated"
        self._described: Description | None = None
        self._views: Mapping[RelationName, Path] = {}
        self._named = NamedDatabases({FACTS.stored(name, quoted=False) for name in warehouse.databases})
        if catalog := self._address.settings.get(_DEFAULT_CATALOG):
            self.facts = replace(FACTS, default_database=catalog.lower())

    def include_databases(self, project: Callable[[], ProjectDatabases | None]) -> None:
        self._named.project = project

    def close(self) -> None:
        self._resources.close()

    @property
    def database(self) -> None:
        """DataHub and dbt both name Spark's tables `schema.table`."""

    def describe(self) -> Mapping[RelationName, Relation]:
        self._described = self._describe(self._named.names())
        return self._described.relations

    def inventory(self) -> Inventory:
        with self._session() as session, reported(_READING):
            found = describe(session, definitions=False)
        columns = {name: relation.columns for name, relation in found.relations.items()}
        self._views = {n: found.paths[n] for n, each in found.relations.items() if each.kind is RelationKind.VIEW}
        return Inventory(found.catalog, columns, {}, complete=not found.gaps)

    def why_broken(self, name: RelationName) -> str | None:
        if name in self._views:
            with self._session() as session:
                try:
                    session.rows(f"describe query select * from {quoted(self._views[name], DIALECT)}")
                except StatementError as error:
                    return str(error)
        return None

    @contextmanager
    def reader(self) -> Iterator[Reader]:
        with self._session() as session:
            with reported(_READING):
                found = nothing_described(session)
            send = partial(_answer_on_source, session, self._limits.query_timeout)
            yield Reader(live_source(session, found, self._allowed), Namespace(None, found.default_schema), send)

    @contextmanager
    def shadow(self, needs: Needs) -> Iterator[BesideShadow]:
        # `rows_of` is worked out from a description, which on a large metastore is worth using again.
        source, self._described = self._described, None
        if source is None or needs.rows_of is None:
            source = self._describe(self._named.names())
        boundary = Boundary(source.others, source.left_out)
        with self._namespace() as (session, marker):
            engine = SparkEngine(session, source, marker, self._limits)
            gaps, live = [*source.gaps, *boundary.gaps()], live_source(session, source, self._allowed)
            shows = SparkShows(source.catalog, partial(engine.run, purpose="dbt"))
            if needs.generated:
                tables, kept = SparkTables(session, engine, source), needs.rows_of or ()
                yield GeneratedShadow(engine, tables, kept, source.relations, gaps, boundary, live, shows)
            else:
                yield BesideShadow(engine, source.relations, gaps, boundary, live, shows)

    def dbt_placeholder(self) -> DbtConnection:
        return DbtConnection({"type": self.dbt_adapter, "method": "session", "host": "none"})

    def ingestion_source(self) -> dict[str, Any]:
        return described_source(self.platform, self.dialect, None, self.describe(), self._schemas)

    def checks(self) -> Iterator[Check]:
        with self._session() as session:
            version = session.rows("select version()")[0][0].split()[0]
        recent = int(version.partition(".")[0]) >= _OLDEST
        yield Check(
            "warehouse", recent, f"Spark {version}, at {self._address}", "" if recent else "Use Spark 4 or later."
        )
        if not recent:
            return
        named = self._named.names_for_doctor()
        found = self._describe(named)
        detail = f"{len(found.relations)} tables and views in {', '.join([found.catalog, *found.others])}"
        if found.gaps:
            yield Check("source", False, f"{detail}; {found.gaps[0]}", "Let Twin's user read it.")
        else:
            fix = "" if found.relations else "Check that the session has your metastore."
            yield Check("source", bool(found.relations), detail, fix)
        yield from Boundary(found.others, found.left_out).checks(named)
        with self._namespace() as (session, marker):
            yield from live_source(session, found, self._allowed).functions.checks(found.relations.values())
            try:
                SparkEngine(session, found, marker, self._limits).try_writing()
            except WarehouseError as error:
                yield Check("shadow", False, error.cause, error.fix)
                return
        detail = "a namespace was made, written to and dropped"
        if self._generated:
            detail += "; generated rows need the tables' descriptions, and read only those in warehouse.rows.keep"
        yield Check("shadow", True, detail)

    def clean(self) -> list[str]:
        with self._session() as session, reported("Removing Twin's namespaces"):
            names = namespaces.abandoned(session)
            for name in names:
                namespaces.drop(session, name)
        return [f"namespace {name}" for name in names]

    @cached_property
    def _new_session(self) -> NewSession:
        return self._resources.enter_context(open_driver(self._address))

    @contextmanager
    def _session(self) -> Iterator[Session]:
        spark, close = self._new_session()
        try:
            session = Session(spark, str(self._address), self._address.settings)
            with reported("Applying the settings in warehouse.url"):
                session.configure(session.asked)
            yield session
        finally:
            close()

    @contextmanager
    def _namespace(self) -> Iterator[tuple[Session, Marker]]:
        with self._session() as session:
            marker = namespaces.create(session, self._address.location)
            try:
                yield session, marker
            finally:
                session.interrupted = False
                try:
                    namespaces.drop(session, marker.name)
                except (StatementError, WarehouseError) as error:
                    log.warning("The namespace %s is left for `twin clean`: %s", marker.name, error)

    def _describe(self, named: Collection[str]) -> Description:
        with self._session() as session, reported(_READING):
            found = describe(session, named)
        for catalog in sorted(found.left_out.keys() & set(self._named.configured)):
            cause = f"warehouse.databases names {catalog}, which cannot be shadowed: {found.left_out[catalog]}."
            raise InputError(cause, "Mend that, or correct the name.")
        if found.catalog in named and found.catalog != self.facts.default_database:
            # The project's names were worked out before Spark was asked, so one table would have two.
            cause = f"The project or the config names the catalog {found.catalog}, which is the session's current one."
            raise InputError(cause, f"Add {_DEFAULT_CATALOG}={found.catalog} to the options of warehouse.url.")
        return found


def _answer_on_source(session: Session, seconds: float, sql: str) -> Answer:
    try:
        return session.answer(sql, seconds)
    except StatementError as error:
        # dbt takes a schema or a table that is not there for an empty one.
        if Statement(sql, DIALECT).word not in ("SHOW", "DESCRIBE") or error.sqlstate not in ("42704", "42P01"):
            raise
        return Answer(None, [])
