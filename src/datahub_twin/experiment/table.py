"""A relation in the shadow, as a fault sees it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from sqlglot import exp

from datahub_twin.errors import WarehouseError
from datahub_twin.experiment.partitions import find_partition
from datahub_twin.faults.changes import TableColumn
from datahub_twin.names import RelationName
from datahub_twin.runners.protocol import TIMED_OUT, Relation, Shadow, StatementError, Summary


@dataclass(frozen=True)
class ShadowTable:
    shadow: Shadow
    relation: Relation
    summary: Summary
    loaded_at: str | None
    dialect: str

    @classmethod
    def of(cls, shadow: Shadow, relation: Relation, loaded_at: str | None, dialect: str) -> "ShadowTable":
        """Summarise a relation. Raises `StatementError` for a view that cannot be read."""
        with _in_time(relation.name):
            return cls(shadow, relation, shadow.summarise(relation.name), loaded_at, dialect)

    @property
    def name(self) -> RelationName:
        return self.relation.name

    @property
    def columns(self) -> tuple[TableColumn, ...]:
        return self.relation.columns

    @property
    def rows(self) -> int:
        return self.summary.rows

    @property
    def reference(self) -> exp.Table:
        return exp.to_table(self.shadow.name_of(self.name), dialect=self.dialect)

    def count(self, column: str, *, distinct: bool = False) -> int:
        if distinct:
            with _in_time(self.name):
                return self.shadow.count_distinct(self.name, column)
        return next(summary.values for summary in self.summary.columns if summary.name == column)

    def partition(self, name: str) -> "ShadowTable":
        relation = replace(self.relation, name=find_partition(name, self.relation), partitions=())
        return self.of(self.shadow, relation, self.loaded_at, self.dialect)


@contextmanager
def _in_time(name: RelationName) -> Iterator[None]:
    """Without a look at a table, no experiment on it can be run. So one that takes too long ends the command."""
    try:
        yield
    except StatementError as error:
        if error.sqlstate != TIMED_OUT:
            raise
        fix = "Raise experiment.statement_timeout, or experiment on fewer rows with `--rows generated`."
        raise WarehouseError(f"Summarising {name} took longer than a statement may.", fix) from None
