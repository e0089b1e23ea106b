"""The Postgres shadow."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from copy import copy, deepcopy
from datetime import datetime
from functools import partial
from typing import Any, Self

from datahub_twin.config import ExperimentConfig
from datahub_twin.faults.changes import Change
from datahub_twin.names import RelationName
from datahub_twin.runners.measures import Measures
from datahub_twin.runners.postgres import functions, statements
from datahub_twin.runners.postgres.apply import FaultApplier
from datahub_twin.runners.postgres.database import ShadowDatabase
from datahub_twin.runners.postgres.dbt_access import answer_of, dbt_connection, dbt_role
from datahub_twin.runners.postgres.reading import relations_read
from datahub_twin.runners.postgres.roles import CONSUMER, Roles
from datahub_twin.runners.postgres.row_types import RowTypes
from datahub_twin.runners.postgres.server import PrivateServer, private_server
from datahub_twin.runners.postgres.session import Session, new_retired_prefix
from datahub_twin.runners.postgres.summaries import Summariser
from datahub_twin.runners.postgres.system_catalog import describe
from datahub_twin.runners.postgres.text import literal, quoted
from datahub_twin.runners.protocol import Answer, DbtConnection, Gap, Relation, Summary
from datahub_twin.runners.savepoints import Mark

_RESETS_PER_VACUUM = 40
_MOST_RETIRED_SCHEMAS = 200


class PostgresShadow:
    """A database of the source's name on another server. It is `Transactional` and `Adopting`.

    It is `Cloneable` when that server is private.
    """

    changes_several_columns = True

    def __init__(
        self,
        database: ShadowDatabase,
        roles: Roles,
        gaps: Sequence[Gap],
        limits: ExperimentConfig,
        server: PrivateServer | None,
    ) -> None:
        self.gaps = gaps
        self._database, self._roles, self._limits, self._server = database, roles, limits, server
        self._time_limit: int | None = None
        self._summariser = Summariser()
        self._dbt_settings = ""
        self._pinned = False
        self._has_control = False
        self._left_control = False
        self._resets = 0
        self._retired_prefix = new_retired_prefix()
        self._connect()
        self._row_types = RowTypes.read(self._session)

    def close(self) -> None:
        self._session.connection.close()

    @property
    def whereabouts(self) -> str:
        if self._server is None:
            return "your server is usable"
        binaries = self._server.binaries
        return f"a private server starts; Postgres {binaries.major} programs are in {binaries.directory}"

    def relations(self) -> Mapping[RelationName, Relation]:
        return self._describe()

    def relation(self, name: RelationName) -> Relation:
        return self._describe(name)[name]

    def name_of(self, name: RelationName) -> str:
        return quoted(*name)

    def statements(self, name: RelationName, change: Change, builder: str | None) -> list[str]:
        return FaultApplier(self._session, self._roles, self.relation(name), change, builder).statements()

    def apply(self, name: RelationName, change: Change, builder: str | None) -> list[str]:
        with self._session.savepoint():
            applier = FaultApplier(self._session, self._roles, self.relation(name), change, builder)
            remarks = applier.apply()
            self._row_types.follow(self._session, applier.family.parents)
            return remarks

    def definition_statement(self, view: Relation) -> str:
        return f"create {view.kind.replace('_', ' ')} {quoted(*view.name)} as\n{view.definition}"

    def build(self, view: Relation) -> None:
        # As its owner, whose privileges are the ones that a view is read with.
        with self._session.savepoint({"role": quoted(view.owner)} if view.owner else None):
            self._session.run(self._timed(self.definition_statement(view)) + "\n; reset role")
            self._row_types.follow(self._session, [view.name])

    def retire(self, name: RelationName) -> None:
        self._session.retire(name)

    def restore(self, name: RelationName) -> None:
        self._session.restore(name)
        self._row_types.follow(self._session, [name])

    def summarise(self, name: RelationName, ignore: Collection[str] = ()) -> Summary:
        with self._session.savepoint():
            return self._summariser.summarise(self._session.connection, quoted(*name), ignore)

    def measure(self, name: RelationName, key: Sequence[str]) -> Measures:
        with self._session.savepoint():
            return self._summariser.measure(self._session.connection, quoted(*name), key)

    def query(self, sql: str, ignore: Collection[str] = ()) -> Summary:
        limit = str(self._milliseconds(self._limits.query_timeout))
        settings = {"role": CONSUMER, "statement_timeout": limit, "transaction_read_only": "on"}
        with self._session.savepoint(settings) as mark:
            mark.undo()
            return self._summariser.summarise(self._session.connection, statements.subquery(self._timed(sql)), ignore)

    def count_distinct(self, name: RelationName, column: str) -> int:
        counted = f"distinct {quoted(column)}::text"
        with self._session.savepoint():
            return int(self._session.rows(f"select count({counted}) from {quoted(*name)}")[0][0])

    def reads(self, sql: str) -> frozenset[RelationName]:
        query = statements.subquery(sql)
        run = partial(self._summariser.summarise, self._session.connection, query, ())
        return relations_read(self._session, query, self._dbt_settings, run)

    def functions_hash(self) -> str:
        return functions.hash_of_all(self._session)

    def function_bodies(self) -> Sequence[tuple[str, str]]:
        return functions.bodies(self._session)

    def reads_clock(self, sql: str) -> bool:
        return statements.CLOCK.is_read_by(sql)

    def commit(self) -> None:
        self._left_control = self._has_control
        self._session.commit()

    def keep_as_control(self, *, will_commit: bool) -> None:
        room = 0 if will_commit else min(len(self.relations()), _MOST_RETIRED_SCHEMAS) + 1
        # dbt's hooks may have made functions.
        self._row_types = self._row_types.joined_by(RowTypes.read(self._session))
        self._session.purge(room)
        self._retired_prefix = self._session.retired_prefix
        self._has_control, self._left_control = True, False
        if will_commit:
            self.close()
            self._database.save()
            self._connect()

    def reset(self) -> None:
        if self._left_control:
            self.close()
            self._database.revert()
            self._connect()
            self._left_control = False
            return
        self._session.rollback()
        self._resets += 1
        if self._resets % _RESETS_PER_VACUUM == 0:
            self._database.vacuum_catalog()

    def interrupt(self) -> None:
        self._session.interrupt()

    def dbt_role(self, output: Mapping[str, Any]) -> str:
        return dbt_role(output)

    def adopt(self, output: Mapping[str, Any]) -> None:
        user, role = str(output.get("user")), dbt_role(output)
        self._roles.add_builder(user, role)
        if path := output.get("search_path"):
            self._dbt_settings = f"select set_config('search_path', {literal(path)}, true);"

    def dbt_connection(self, output: Mapping[str, Any]) -> DbtConnection:
        self.adopt(output)
        user, role = str(output.get("user")), dbt_role(output)
        login = self._roles.login(self._database.admin, user)
        return dbt_connection(login, self._roles.local(role) if role != user else None)

    def savepoint(self) -> AbstractContextManager[Mark]:
        return self._session.savepoint()

    def execute(self, sql: str, role: str | None) -> Answer:
        if not (sql := statements.within_transaction(sql)):
            return Answer(None, [])
        before = self._dbt_settings + (f"set local role {quoted(self._roles.local(role))};" if role else "")
        if self._has_control and statements.is_lookup(sql):
            # Planning one of these takes several times as long as running it.
            sql = self._session.prepared(sql, before)
        cursor = self._session.run(f"{before}{self._timed(sql)}\n; reset role; reset search_path")
        return answer_of(cursor.set_result(-3))

    def pin_clock(self, instant: datetime) -> None:
        self._session.run(statements.pinned_clock(instant))
        self._pinned = True

    def unpin_clock(self) -> None:
        self._pinned = False

    @contextmanager
    def time_limit(self, seconds: float) -> Iterator[None]:
        before = self._time_limit
        self._time_limit = self._milliseconds(min(seconds, self._limits.statement_timeout))
        try:
            self._session.limit_time(self._time_limit)
            yield
        finally:
            self._time_limit = before
            self._session.limit_time(before)

    @contextmanager
    def clones(self, count: int) -> Iterator[Sequence[Self]]:
        if self._server is None or count < 1:
            yield []
            return
        with ExitStack() as stack:
            self.close()
            with self._server.paused():
                servers = [
                    stack.enter_context(private_server(self._server.binaries, self._server)) for _ in range(count)
                ]
            self._connect()
            clones = [stack.enter_context(closing(self._clone_on(server))) for server in servers]
            for clone in clones:
                stack.enter_context(clone._database.watched(self._limits))
            yield clones

    def _clone_on(self, server: PrivateServer) -> Self:
        clone = copy(self)
        clone._database = ShadowDatabase(server.address, self._database.name, self._database.settings)
        clone._server, clone._summariser = server, deepcopy(self._summariser)
        clone._has_control, clone._left_control = True, False
        clone._connect()
        return clone

    def _connect(self) -> None:
        self._session = Session(self._roles.login(self._database.admin), self._retired_prefix)
        self._session.limit_time(self._time_limit)

    def _milliseconds(self, seconds: float) -> int:
        """Return a time limit that is no longer than the one in force."""
        wanted = max(1, round(seconds * 1000))
        return min(wanted, self._time_limit or wanted)

    def _describe(self, only: RelationName | None = None) -> Mapping[RelationName, Relation]:
        with self._session.savepoint():
            return describe(self._session.connection, only)

    def _timed(self, sql: str) -> str:
        return statements.with_pinned_clock(sql) if self._pinned else sql
