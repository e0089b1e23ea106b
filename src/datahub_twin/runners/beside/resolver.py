"""From a name in the user's SQL to the shadow's object that stands for it."""

import itertools
import logging
from collections.abc import Callable, Mapping, Sequence

from sqlglot import exp

from datahub_twin.graphs import reachable
from datahub_twin.names import RelationName
from datahub_twin.runners.beside.calls import refuse_acting
from datahub_twin.runners.beside.databases import Boundary, OutsideShadow, is_look_up
from datahub_twin.runners.beside.engine import Engine
from datahub_twin.runners.beside.live_source import LiveSource
from datahub_twin.runners.beside.namespace import DUAL, Namespace, full_path, name_of_path
from datahub_twin.runners.beside.rewriting import Path, path_of, reads_a_stage, reads_history, rewritten, tables_of
from datahub_twin.runners.beside.statements import Statement, folded, one_query
from datahub_twin.runners.beside.versions import Version, Versions, with_inputs
from datahub_twin.runners.protocol import Gap, Relation, StatementError

log = logging.getLogger(__name__)


class Resolver:
    """Without a boundary, a name that the shadow does not know is read where it is, and so is a view of the source."""

    def __init__(
        self,
        engine: Engine,
        source: Mapping[RelationName, Relation],
        versions: Versions,
        gaps: Sequence[Gap],
        boundary: Boundary | None,
        live: LiveSource | None,
        place_in_shadow: Callable[[Relation], Path],
    ) -> None:
        self.read_live: set[RelationName] = set()
        """The relations outside the shadow that were read, since `warehouse.allow` names them."""
        self._live, self._place_in_shadow = live, place_in_shadow
        self._engine, self._dialect = engine, engine.dialect
        self._source, self._versions, self._gaps, self._boundary = source, versions, gaps, boundary
        self._numbers = itertools.count(1)
        self._source_views: dict[RelationName, Path] = {}
        self._being_copied: set[RelationName] = set()

    def new_place(self) -> Path:
        """An unused name in the engine's home."""
        return (*self._engine.home, folded(exp.to_identifier(f"r{next(self._numbers)}"), self._dialect))

    def name(self, path: Path, namespace: Namespace) -> RelationName | None:
        return name_of_path(path, namespace, self._engine.database)

    def named(self, statement: Statement, namespace: Namespace) -> set[RelationName]:
        """The shadow's relations that a statement names."""
        names = (self.name(path_of(table, self._dialect), namespace) for table in tables_of(statement))
        return {name for name in names if name in self._versions.known}

    def version(self, name: RelationName) -> Version:
        if name in self._versions.current:
            return self._versions.current[name]
        if self._boundary and name not in self._versions.known:
            raise self._boundary.refusal(name, self._gaps)
        raise StatementError(f'the table or view "{name}" does not exist', "42P01")

    def place(self, name: RelationName) -> Path:
        """Where a relation is now. The engine is told of each of the source's relations that reading it will read."""
        version = self.version(name)
        for below in with_inputs(version.inputs):
            if below.place is None:
                self._original(below.relation)
        return version.place or self._original(version.relation)

    def redirected(self, statement: Statement, namespace: Namespace, *, may_look_up: bool = False) -> str:
        """The statement with the shadow's names. With `may_look_up` it may read the source's information schema."""

        def place_of(path: Path) -> Path | None:
            name = self.name(path, namespace)
            if name in self._versions.known:
                return self.place(name)
            if may_look_up and name and is_look_up(name):
                return full_path(name, self._engine.database) if name.database is None else None
            return self._outside(path, name)

        return rewritten(self._checked(statement, namespace), place_of)

    def _checked(self, statement: Statement, namespace: Namespace) -> Statement:
        """Raise `Refused` for all that may not be sent but the names of tables. The result names functions in full."""
        if self._boundary and reads_a_stage(statement):
            raise OutsideShadow("it reads the files of a stage, which are not shadowed: load them into a table")
        if self._boundary and reads_history(statement):
            raise OutsideShadow("it reads the history of a table, which the shadow does not have")
        if self._live:
            return self._live.functions.checked(statement, namespace)
        refuse_acting(statement)
        return statement

    def _original(self, relation: Relation) -> Path:
        """Where a relation is as the source has it. A view is made anew, since the source's reads the live tables."""
        if self._boundary is None or relation.definition is None:
            return self._place_in_shadow(relation)
        if relation.name not in self._source_views:
            self._source_views[relation.name] = self._copy_view(relation)
        for name in reachable([relation.name], lambda name: self._source[name].inputs & self._source.keys()):
            if self._source[name].definition is None:
                self._place_in_shadow(self._source[name])
        return self._source_views[relation.name]

    def _copy_view(self, view: Relation) -> Path:
        def place_of(path: Path) -> Path | None:
            name = self.name(path, Namespace.of(view.name))
            if name and name in self._source:
                return self._original(self._source[name])
            return self._outside(path, name)

        if view.name in self._being_copied:
            raise StatementError(f"the view {view.name} reads itself", "42P19")
        statement = self._checked(one_query(view.definition or "", self._dialect), Namespace.of(view.name))
        place = self.new_place()
        self._being_copied.add(view.name)
        try:
            self._engine.create(place, rewritten(statement, place_of), "view", as_view=True, view=view)
        finally:
            self._being_copied.remove(view.name)
        return place

    def _outside(self, path: Path, name: RelationName | None) -> Path | None:
        """Where to read a name that the shadow does not know. With a boundary, it raises unless that is allowed."""
        if path == DUAL:
            return None
        if self._boundary is None:
            return full_path(name, self._engine.database) if name and len(path) == 1 else None
        if name is None:
            raise OutsideShadow(f"it reads {'.'.join(path)}, and no name of more than three parts is shadowed")
        is_shadowed = name.database is None or name.database in self._boundary.databases
        if not self._boundary.reads_live:
            raise self._boundary.refusal(name, self._gaps)
        # A hidden view beside the shadow's tables probably reads them, and would hide a fault.
        if not self._live or not self._live.allows(name) or (is_shadowed and self._live.is_hidden(name)):
            raise self._boundary.refusal(name, self._gaps)
        if inside := [below for below in self._live.reached_from(name) if below in self._versions.known]:
            raise OutsideShadow(f"it reads {name}, which would read the source's {inside[0]} and see no fault")
        if name not in self.read_live:
            log.warning("%s is read live, as warehouse.allow says. A load during the run would look like damage.", name)
            self.read_live.add(name)
        return full_path(name, self._engine.database)
