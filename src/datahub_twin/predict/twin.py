"""The `twin` predictor: follows a fault through each asset's SQL, and coarsely where that cannot be done."""

from collections import defaultdict, deque

from datahub_twin.estate.model import AssetKind, Estate
from datahub_twin.faults.base import Effect, Fault
from datahub_twin.predict.estate_sql import EstateSql
from datahub_twin.predict.lineage import Lineage
from datahub_twin.predict.model import Code, Hop, Prediction
from datahub_twin.predict.origin import first_damage
from datahub_twin.predict.shared_rows import SharedRows, with_partitions
from datahub_twin.predict.sql.flow import Harm
from datahub_twin.predict.sql.shapes import Damage
from datahub_twin.predict.stalls import over_all_tables
from datahub_twin.predict.steps import Steps
from datahub_twin.predict.victims import (
    FAILS,
    AssetDamage,
    Causes,
    Step,
    column_of,
    victim,
)


class TwinPredictor:
    def __init__(self, estate: Estate, code: Code, lineage: Lineage) -> None:
        estate = code.declared.added_to(with_partitions(estate, code))
        self._estate, self._code = estate, code
        self._sql = EstateSql(estate, code)
        self._steps = Steps(estate, code, self._sql, lineage)
        self._shared_rows = SharedRows(code, self._sql)

    def predict(self, fault: Fault) -> Prediction:
        return over_all_tables(fault, self._at_one_table, self._estate, self._code)

    def _at_one_table(self, fault: Fault) -> Prediction:
        origin = fault.asset
        starts = self._shared_rows.first_damage(fault, first_damage(fault, self._estate, self._sql.shape(origin)))
        faulted = {origin, *(start.asset for start in starts)}
        causes, via = self._spread(fault, starts, faulted)
        damages: dict[str, list[Damage]] = defaultdict(list)
        for name, damage in causes:
            if name not in faulted:
                damages[name].append(damage)
        blockers = self._blockers(causes, faulted)
        first = Hop(origin, fault.hit_column)
        victims = {
            name: victim(name, damages[name], blockers.get(name), causes, first, via[name]) for name in sorted(damages)
        }
        return Prediction(victims, self._steps.notes(causes, origin))

    def _spread(
        self, fault: Fault, starts: list[AssetDamage], faulted: set[str]
    ) -> tuple[dict[AssetDamage, Step | None], dict[str, set[str]]]:
        """The `Causes`; and by asset, the inputs that pass damage to it. `faulted` all show the faulted rows.

        This is a fixpoint. Whether `THINNED` removes a row depends on all other harm to the asset's keys, so it is held
        back until nothing else is left to follow, and what it then leads to may release more.
        """
        causes: dict[AssetDamage, Step | None] = dict.fromkeys(starts)
        queue = deque(causes)
        via: dict[str, set[str]] = defaultdict(set)
        harmed_columns: dict[str, set[str]] = defaultdict(set)
        held_back: dict[str, list[tuple[AssetDamage, AssetDamage, str]]] = defaultdict(list)

        def reach(source: AssetDamage, target: AssetDamage, why: str) -> None:
            via[target.asset].add(fault.asset if source.asset in faulted else source.asset)
            if column := column_of(target.damage):
                harmed_columns[target.asset].add(column.casefold())
            if target not in causes:
                causes[target] = (source, why)
                queue.append(target)

        def follow(source: AssetDamage, step: Step) -> None:
            target, why = step
            if target.asset in faulted or (source.asset in faulted and self._spared(fault, source.asset, target.asset)):
                return
            if target.damage.difference.harm is Harm.THINNED:
                held_back[target.asset].append((source, target, why))
            else:
                reach(source, target, why)

        while queue:
            source = queue.popleft()
            for step in self._steps.after(source):
                follow(source, step)
            if not queue:
                for cause, step in list(self._steps.together(causes)):
                    follow(cause, step)
            if not queue:
                for name in [name for name in held_back if self._may_repeat(name, harmed_columns[name])]:
                    for waiting in held_back.pop(name):
                        reach(*waiting)
        return causes, via

    def _blockers(self, causes: Causes, faulted: set[str]) -> dict[str, Step]:
        """By asset, the first of its inputs whose own build fails. An inlined model has no build, so blocks nothing."""
        blockers: dict[str, Step] = {}
        for source in causes:
            if source.damage == FAILS and source.asset not in faulted and not self._sql.asset(source.asset).is_inlined:
                # Of several steps from one input, the last gives the reason.
                for target, why in reversed(self._steps.after(source)):
                    blockers.setdefault(target.asset, (source, why))
        return blockers

    def _spared(self, fault: Fault, table: str, reader: str) -> bool:
        """Whether the fault passes a reader by. A role that builds nothing loses only the consumers' queries."""
        if fault.effect is not Effect.ACCESS_DENIED:
            return self._shared_rows.is_spared(fault, table, reader)
        role, builder = getattr(fault, "role", None), self._code.builder
        if not role or not builder:
            return False
        return role != builder and self._sql.asset(reader).kind is AssetKind.DATASET

    def _may_repeat(self, name: str, harmed: set[str]) -> bool:
        """Whether two of the asset's rows may agree on all columns but the `harmed`: it has no key without them."""
        return not any(harmed.isdisjoint(key) for key in self._sql.unique_keys(name))
