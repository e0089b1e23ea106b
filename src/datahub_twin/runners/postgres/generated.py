"""The Postgres shadow that takes generated rows."""

from collections.abc import Sequence

import psycopg

from datahub_twin.config import ExperimentConfig
from datahub_twin.names import RelationName
from datahub_twin.runners.loading import Row, TableRules
from datahub_twin.runners.postgres.database import ShadowDatabase
from datahub_twin.runners.postgres.dbt_access import answer_of
from datahub_twin.runners.postgres.loader import Loader, refresh
from datahub_twin.runners.postgres.roles import Roles
from datahub_twin.runners.postgres.server import PrivateServer
from datahub_twin.runners.postgres.shadow import PostgresShadow
from datahub_twin.runners.postgres.statements import subquery
from datahub_twin.runners.protocol import Answer, Gap, RelationKind, StatementError


class LoadableShadow(PostgresShadow):
    def __init__(
        self,
        database: ShadowDatabase,
        roles: Roles,
        gaps: Sequence[Gap],
        limits: ExperimentConfig,
        server: PrivateServer | None,
        loader: Loader,
    ) -> None:
        super().__init__(database, roles, gaps, limits, server)
        self._loader = loader

    def rules(self, name: RelationName) -> TableRules:
        return self._loader.rules(name)

    def load(self, name: RelationName, rows: Sequence[Row]) -> int:
        return self._loader.load(self._session, name, rows)

    def fetch(self, sql: str, limit: int) -> Answer:
        query = f"{self._dbt_settings}select * from {subquery(self._timed(sql))} as q limit {limit:d}"
        with self._session.savepoint({"transaction_read_only": "on"}) as mark:
            mark.undo()
            try:
                return answer_of(self._session.run(query).set_result(-1))
            except psycopg.DataError:
                raise StatementError("a date or a time lies beyond those that Python has", "22008") from None

    def fill_materialized_views(self) -> None:
        views = [view.name for view in self.relations().values() if view.kind is RelationKind.MATERIALIZED_VIEW]
        refresh(self._session, views)
        self.commit()
