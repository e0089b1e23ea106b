"""A shadow on the source's own server."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from sqlglot import exp

from datahub_twin.errors import DbtError
from datahub_twin.faults.changes import Change, Drop, NotApplicable, Replace
from datahub_twin.names import RelationName
from datahub_twin.runners.beside.databases import Boundary
from datahub_twin.runners.beside.dbt_statements import DbtStatements
from datahub_twin.runners.beside.delivery import type_rules
from datahub_twin.runners.beside.engine import Engine, MeasuringEngine, Purpose
from datahub_twin.runners.beside.live_source import LiveSource
from datahub_twin.runners.beside.namespace import Namespace
from datahub_twin.runners.beside.resolver import Resolver
from datahub_twin.runners.beside.rewriting import Path
from datahub_twin.runners.beside.shows import Shows
from datahub_twin.runners.beside.statements import folded, one_query, quoted, split
from datahub_twin.runners.beside.versions import Version, Versions
from datahub_twin.runners.delivery import delivery_query, needs_row_numbers
from datahub_twin.runners.measures import Measures
from datahub_twin.runners.protocol import (
    Answer,
    DbtConnection,
    Gap,
    Refused,
    Relation,
    RelationKind,
    StatementError,
    Summary,
)

# The classes of SQLSTATE for a value that does not fit a type, and for types that have no cast between them.
_DOES_NOT_FIT = ("22", "42846", "42K09")


class BesideShadow:
    """It is `Compiling`. It takes SQL in the source's names, checks it, and runs it on the shadow's objects.

    Every object is made under a new name in the engine's `home`. Nothing else is ever written or dropped. With a
    `boundary`, SQL that names anything but the shadow's relations is refused. With `live`, so is each function that is
    not known to be harmless. With `shows`, a macro may use `SHOW`. `original` takes the place of the engine's.
    """

    changes_several_columns = True

    def __init__(
        self,
        engine: Engine,
        relations: Mapping[RelationName, Relation],
        gaps: Sequence[Gap] = (),
        boundary: Boundary | None = None,
        live: LiveSource | None = None,
        shows: Shows | None = None,
        original: Callable[[Relation], Path] | None = None,
    ) -> None:
        self._gaps = gaps
        self._engine, self._dialect = engine, engine.dialect
        self._versions = Versions(relations)
        self._resolver = Resolver(engine, relations, self._versions, gaps, boundary, live, original or engine.original)
        self._dbt = DbtStatements(engine, self._resolver, self._versions, shows)
        self._namespace = Namespace(None, engine.default_schema)

    @property
    def gaps(self) -> Sequence[Gap]:
        live = self._resolver.read_live
        why = "warehouse.allow has it read live, so a load during the run would look like damage"
        return [
            *(gap for gap in self._gaps if gap.relation not in live),
            *(Gap(str(name), why) for name in sorted(live)),
        ]

    def relations(self) -> Mapping[RelationName, Relation]:
        return {name: version.relation for name, version in self._versions.current.items()}

    def relation(self, name: RelationName) -> Relation:
        return self._resolver.version(name).relation

    def name_of(self, name: RelationName) -> str:
        return quoted(name, self._dialect)

    def statements(self, name: RelationName, change: Change, builder: str | None) -> list[str]:
        if not isinstance(change, Replace):
            return [f"-- {self.name_of(name)} no longer exists"]
        query = self._delivery(name, change, next(iter(change.types), None))
        return [f"create table {self._shown(name)} as\n{query}"]

    def apply(self, name: RelationName, change: Change, builder: str | None) -> list[str]:
        if isinstance(change, Drop):
            self.retire(name)
            return []
        if not isinstance(change, Replace):
            raise NotApplicable("no privilege is changed on the source's own server")
        if needs_row_numbers(change) and self.relation(name).kind is not RelationKind.TABLE:
            # A view gives its rows in no fixed order.
            self._deliver(name, f"select * from {self.name_of(name)}")
        for new_type in change.types or [None]:
            try:
                self._deliver(name, self._delivery(name, change, new_type))
                return []
            except StatementError as error:
                if not new_type or not (error.sqlstate or "").startswith(_DOES_NOT_FIT):
                    raise
                refusal = error
        raise NotApplicable(f"the values cannot be delivered as {new_type}: {refusal}")

    def definition_statement(self, view: Relation) -> str:
        kind = "view" if view.kind is RelationKind.VIEW else "table"
        return f"create {kind} {self._shown(view.name)} as\n{view.definition}"

    def build(self, view: Relation) -> None:
        self._versions.put(self._make(view, view.definition or "", "view", Namespace.of(view.name)))

    def retire(self, name: RelationName) -> None:
        self._versions.retire(name)

    def restore(self, name: RelationName) -> None:
        self._versions.restore(name)

    def summarise(self, name: RelationName, ignore: Collection[str] = ()) -> Summary:
        table = quoted(self._resolver.place(name), self._dialect)
        return self._engine.summarise(f"select * from {table}", ignore, "view")

    def measure(self, name: RelationName, key: Sequence[str]) -> Measures | None:
        if not isinstance(self._engine, MeasuringEngine):
            return None
        return self._engine.measure(f"select * from {quoted(self._resolver.place(name), self._dialect)}", key)

    def query(self, sql: str, ignore: Collection[str] = ()) -> Summary:
        query = self._resolver.redirected(one_query(sql, self._dialect), self._namespace)
        return self._engine.summarise(query, ignore, "consumer")

    def count_distinct(self, name: RelationName, column: str) -> int:
        table, counted = quoted(self._resolver.place(name), self._dialect), quoted((column,), self._dialect)
        return int(
            self._engine.run(f"select count(distinct cast({counted} as string)) from {table}", "view").rows[0][0]
        )

    def reads(self, sql: str) -> frozenset[RelationName]:
        # A bare name in a view means its own schema, not this one. A model or a consumer may have the same text.
        if of_views := [view.inputs for view in self.relations().values() if view.definition == sql]:
            return frozenset.intersection(*of_views)
        return frozenset(
            name for statement in split(sql, self._dialect) for name in self._resolver.named(statement, self._namespace)
        )

    def functions_hash(self) -> str:
        return self._engine.functions_hash()

    def reads_clock(self, sql: str) -> bool:
        try:
            return any(statement.reads_clock for statement in split(sql, self._dialect))
        except Refused:
            return False

    def commit(self) -> None:
        """Nothing here is private."""

    def keep_as_control(self, *, will_commit: bool) -> None:
        self._versions.keep_as_control()
        self.reset()

    def reset(self) -> None:
        for version in self._versions.reset():
            assert version.place
            self._engine.drop(version.place, is_view=version.is_view)
        self._engine.between_experiments()

    def interrupt(self) -> None:
        self._engine.interrupt()

    def dbt_connection(self, output: Mapping[str, Any]) -> DbtConnection:
        cause = "The dbt program is never given a connection to a server that holds the source."
        raise DbtError(cause, "Leave experiment.rebuild at auto.")

    def dbt_role(self, output: Mapping[str, Any]) -> str | None:
        return None

    def adopt(self, output: Mapping[str, Any]) -> None:
        if schema := output.get("schema"):
            stored = folded(exp.parse_identifier(str(schema), self._dialect), self._dialect)
            self._namespace = Namespace(None, stored)
        self._engine.adopt(output)

    def ask(self, sql: str) -> Answer:
        return self._dbt.ask(sql, self._namespace)

    def materialise(self, name: RelationName, query: str, kind: RelationKind) -> None:
        self._versions.put(self._make(Relation(name, kind, ()), query, "dbt", self._namespace))
        # Whatever kept the source's relation out of the shadow does not hold for the one that dbt builds.
        self._gaps = [gap for gap in self._gaps if gap.relation != name]

    def run_hook(self, sql: str, model: RelationName | None) -> Answer:
        return self._dbt.run_hook(sql, model, self._namespace)

    def _delivery(self, name: RelationName, change: Replace, new_type: str | None) -> str:
        relation, table = self.relation(name), self.name_of(name)
        types = type_rules(self._dialect)
        checked = types.checked(new_type, relation, change.column) if new_type else None
        rows = f"select * from {table}"
        if needs_row_numbers(change):
            rows = self._engine.numbered(self._resolver.place(name), table)
        return delivery_query(relation, change, checked, rows, self._dialect, self._engine.edited, types)

    def _deliver(self, name: RelationName, query: str) -> None:
        version = self._make(Relation(name, RelationKind.TABLE, ()), query, "fault", Namespace.of(name))
        self.retire(name)
        self._versions.put(version)

    def _make(self, relation: Relation, query: str, purpose: Purpose, namespace: Namespace) -> Version:
        statement, is_view = one_query(query, self._dialect), relation.kind is RelationKind.VIEW
        place = self._resolver.new_place()
        view = relation if purpose == "view" else None
        self._engine.create(place, self._resolver.redirected(statement, namespace), purpose, as_view=is_view, view=view)
        inputs = sorted(self._resolver.named(statement, namespace)) if is_view else []
        described = replace(relation, columns=self._engine.columns(place))
        return Version(described, place, is_view, tuple(map(self._resolver.version, inputs)))

    def _shown(self, name: RelationName) -> str:
        return f"<the shadow's {self.name_of(name)}>"
