"""Damage to an asset that reads a table through a function or a string, where the SQL's analysis does not look."""

from collections.abc import Collection, Iterator

from datahub_twin.predict.estate_sql import EstateSql
from datahub_twin.predict.lineage import noted
from datahub_twin.predict.model import Code
from datahub_twin.predict.sql.unmodelled import UnmodelledSql
from datahub_twin.predict.victims import (
    FAILS,
    AssetDamage,
    Step,
    changes_a_column,
    column_of,
    damage_everything,
    subject,
)


class IndirectReaders:
    def __init__(self, code: Code, sql: EstateSql) -> None:
        self._code, self._sql = code, sql
        self._texts: dict[str, UnmodelledSql] = {}

    def steps(self, source: AssetDamage) -> Iterator[Step]:
        """Whatever damage such SQL could read harms all of the asset that runs it."""
        for reader in self._code.indirect:
            if reader != source.asset and self._could_read(reader, source):
                why = f"{subject(*source)}, which a function that it calls could read"
                if source.damage == FAILS or changes_a_column(source.damage):
                    yield AssetDamage(reader, FAILS), why
                else:
                    yield from damage_everything(reader, why)

    def notes(self, sources: Collection[AssetDamage]) -> tuple[str, ...]:
        names = {source.asset for source in sources} & self._code.indirect.keys()
        computed = (name for name in names if self._code.indirect[name].is_computed)
        return noted("Puts SQL together while it runs, so taken to read every table", computed)

    def _could_read(self, reader: str, source: AssetDamage) -> bool:
        relation, indirect = self._sql.asset(source.asset).relation, self._code.indirect[reader]
        if relation is None or indirect.is_computed:
            return relation is not None
        if reader not in self._texts:
            self._texts[reader] = UnmodelledSql(indirect.texts, self._code.dialect)
        text, column = self._texts[reader], column_of(source.damage)
        return text.names(relation.table) and (column is None or text.could_read(relation.table, column))
