"""A fault in rows that several tables show: a table and its partitions, or tables linked by inheritance."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from datahub_twin.estate.model import Asset, Estate
from datahub_twin.faults.base import Effect, Fault
from datahub_twin.graphs import reachable
from datahub_twin.names import matching
from datahub_twin.predict.estate_sql import EstateSql
from datahub_twin.predict.model import Code
from datahub_twin.predict.sql.analysis import parse
from datahub_twin.predict.sql.flow import Difference, Harm
from datahub_twin.predict.sql.rowsets import Unsupported
from datahub_twin.predict.sql.shapes import Damage
from datahub_twin.predict.table_names import tables_in
from datahub_twin.predict.victims import FAILS, AssetDamage, changes_a_column


def with_partitions(estate: Estate, code: Code) -> Estate:
    """Return the estate with each partition as a dataset like its table, so that SQL which names one is understood."""
    added = {}
    for name, relation in code.partitions.items():
        top = reachable([name], lambda each: code.shown_by.get(each, ()))[-1]
        if name not in estate.assets and (table := estate.assets.get(top)):
            added[name] = Asset(name, database=table.database, relation=relation, columns=table.columns)
    return replace(estate, assets=dict(sorted({**estate.assets, **added}.items()))) if added else estate


class SharedRows:
    def __init__(self, code: Code, sql: EstateSql) -> None:
        self._code, self._sql = code, sql
        self._children = defaultdict(list)
        for name, parents in code.shown_by.items():
            for parent in parents:
                self._children[parent].append(name)
        self._reads_only: dict[tuple[str, str], bool] = {}

    def first_damage(self, fault: Fault, damages: Sequence[Damage]) -> list[AssetDamage]:
        """The damage in each table that shows the faulted rows, given the `damages` to a table that is hit whole."""
        found = [AssetDamage(name, damage) for name in self._hit(fault) for damage in damages]
        if fault.effect is not Effect.ACCESS_DENIED:
            found += [AssetDamage(name, each) for name in self._above(fault) for each in self._in_part(name, damages)]
        return found

    def is_spared(self, fault: Fault, table: str, reader: str) -> bool:
        """Whether `table` shows the faulted rows only by inheritance, and the reader leaves those out with ONLY."""
        if table not in self._children or table in self._hit(fault):
            return False
        if (reader, table) not in self._reads_only:
            self._reads_only[reader, table] = self._names_with_only(reader, table)
        return self._reads_only[reader, table]

    def _hit(self, fault: Fault) -> list[str]:
        named = (name for name, relation in self._code.partitions.items() if str(relation) == fault.partition)
        hit = reachable([next(named, fault.asset)], lambda name: self._children.get(name, ()))
        if fault.effect is Effect.ACCESS_DENIED:
            # A table that inherits has privileges of its own.
            return [hit[0], *(name for name in hit[1:] if name in self._code.partitions)]
        return hit

    def _above(self, fault: Fault) -> list[str]:
        hit = self._hit(fault)
        return sorted(set(reachable(hit, lambda name: self._code.shown_by.get(name, ()))) - set(hit))

    def _in_part(self, table: str, damages: Sequence[Damage]) -> Iterator[Damage]:
        """What these come to in a table that has other rows too."""
        columns = self._sql.shape(table).columns
        for damage in damages:
            if damage.column and columns and not matching(damage.column, columns):
                continue
            if damage == FAILS or changes_a_column(damage):
                # A table that is gone, or no longer has its parent's columns, takes its rows with it.
                yield Damage(None, Difference(Harm.LOST))
            elif damage.difference.harm is Harm.EMPTIED:
                yield damage._replace(difference=damage.difference._replace(harm=Harm.NULLED))
            else:
                yield damage

    def _names_with_only(self, reader: str, table: str) -> bool:
        definition, relation = self._code.definitions.get(reader), self._sql.asset(table).relation
        if relation is None or reader in self._code.indirect or self._sql.analysis(reader) is None:
            return False
        texts = (*definition.statements, *definition.queries) if definition else [self._sql.asset(reader).sql or ""]
        try:
            tables = [each for query in parse(texts, self._code.dialect) for each in tables_in(query)]
        except Unsupported:
            return False
        mentions = [each for each in tables if matching(each.name, [relation.table])]
        return bool(mentions) and all(each.args.get("only") for each in mentions)
