"""Applying a fault: the relation is retired, and a table is delivered in its place."""

from collections.abc import Iterator

from datahub_twin.faults.changes import Change, NotApplicable, Replace
from datahub_twin.names import RelationName
from datahub_twin.runners.delivery import delivery_query, numbered
from datahub_twin.runners.duckdb.delivery import JSON, TYPES
from datahub_twin.runners.duckdb.failures import ValueRefused
from datahub_twin.runners.duckdb.retiring import RetiredRelations
from datahub_twin.runners.duckdb.session import Session
from datahub_twin.runners.duckdb.system_catalog import SystemCatalog
from datahub_twin.runners.duckdb.text import quoted
from datahub_twin.runners.protocol import Relation, RelationKind

_DELIVERED = "twin_delivered"


class Applier:
    def __init__(self, session: Session, catalog: SystemCatalog, retired: RetiredRelations) -> None:
        self._session, self._catalog, self._retired = session, catalog, retired

    def statements(self, relation: Relation, change: Change) -> list[str]:
        name = relation.name
        drop = f"drop {relation.kind} {self._catalog.path(name)}"
        if not isinstance(change, Replace):
            return [drop]
        return [next(self._deliveries(relation, change))[1], drop, self._take_name(name)]

    def apply(self, name: RelationName, change: Change) -> None:
        if not isinstance(change, Replace):
            self._retired.retire(name)
            return
        relation = Relation(name, RelationKind.TABLE, self._catalog.columns_now(name))
        if change.drop and len(relation.columns) == 1:
            raise NotApplicable("DuckDB has no tables without columns")
        for new_type, create in self._deliveries(relation, change):
            try:
                with self._session.savepoint():
                    self._session.run(create)
                    self._retired.retire(name)
                    self._session.run(self._take_name(name))
                return
            except ValueRefused as error:
                refusal = f"the values cannot be delivered as {new_type}: {error}"
        raise NotApplicable(refusal)

    def _deliveries(self, relation: Relation, change: Replace) -> Iterator[tuple[str | None, str]]:
        """Each type that the column may get, and the statement that tries it."""
        table, draft = self._catalog.path(relation.name), self._catalog.path(relation.name._replace(table=_DELIVERED))
        types: list[str | None] = [TYPES.checked(name, relation, change.column) for name in change.types]
        for new_type in types or [None]:
            query = delivery_query(relation, change, new_type, numbered(table), "duckdb", JSON.edited, TYPES)
            yield new_type, f"create table {draft} as {query}"

    def _take_name(self, name: RelationName) -> str:
        return f"alter table {self._catalog.path(name._replace(table=_DELIVERED))} rename to {quoted(name.table)}"
