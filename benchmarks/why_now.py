"""How often `twin why --now` puts the true fault first, in data that has grown and changed harmlessly.

The stored profile is of the warehouse as it was earlier: each table less the rows of its last 5 to 25% of the estate's
time. So the growth is the estate's own. Each trial applies one fault to the whole rows in a shadow, and five harmless
changes, each as likely on the faulted table as elsewhere. It then asks about a random victim of that fault. The kinds
take turns. `revoke` is left out, since a shadow's own role reads everything. As many trials again have no fault.

The workspace must be on Postgres, and swept on all its real rows. No model is built.

Usage: python benchmarks/why_now.py WORKSPACE/twin.yml [--trials 100] [--seed 1]
"""

import argparse
import random
from collections import Counter, defaultdict
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from sqlglot import exp

from datahub_twin import api
from datahub_twin.answers.knowledge import Knowledge
from datahub_twin.answers.model import Target
from datahub_twin.answers.suspects import suspects
from datahub_twin.answers.tried import Tried
from datahub_twin.answers.words import fault_text
from datahub_twin.api.knowing import contents_of, knowledge_of, naming_of, predictor_of
from datahub_twin.column_types import Family
from datahub_twin.evidence.profile import SourceProfile, TableProfile, Unprofiled
from datahub_twin.experiment.table import ShadowTable
from datahub_twin.faults.base import Fault, is_identifier
from datahub_twin.faults.changes import Change, NotApplicable, Replace, column_of, where_chosen
from datahub_twin.faults.kinds import KINDS
from datahub_twin.faults.rows import DropRows
from datahub_twin.faults.stall import StallSource
from datahub_twin.runners.profiling import profile_table
from datahub_twin.runners.protocol import Answer, Needs, Shadow, StatementError, Transactional

GROWTHS = (0.05, 0.1, 0.15, 0.25)
HARMLESS_CHANGES = 5
TAIL = 0.125
"""Made-up data ends raggedly, with the last orders days before the last shipments. This much of its time is cut off."""


class Sources:
    """The swept source tables, in a shadow that is changed and reset."""

    def __init__(self, workspace: api.Workspace, shadow: Shadow, knowledge: Knowledge) -> None:
        self.shadow, self.dialect, self.knowledge = shadow, workspace.runner.dialect, knowledge
        naming = naming_of(workspace, shadow.relations())
        self.names = {a: naming.relations[a] for a in sorted(knowledge.within) if knowledge.outline.asset(a).is_source}
        self.loaded_at = {naming.asset(node.relation): node.loaded_at for node in contents_of(workspace).nodes}
        self.touched: set[str] = set()
        self._untouched: dict[str, ShadowTable] = {}

    def execute(self, sql: str, role: str | None = None) -> Answer:
        assert isinstance(self.shadow, Transactional)
        with self.shadow.savepoint():
            return self.shadow.execute(sql, role)

    def table(self, asset: str) -> ShadowTable:
        if asset in self._untouched and asset not in self.touched:
            return self._untouched[asset]
        relation = self.shadow.relation(self.names[asset])
        table = ShadowTable.of(self.shadow, relation, self.loaded_at.get(asset), self.dialect)
        if asset not in self.touched:
            self._untouched[asset] = table
        return table

    def change(self, asset: str, change: Change) -> None:
        self.shadow.apply(self.names[asset], change, None)
        self.touched.add(asset)

    def profile(self, asset: str, at: datetime, earlier: TableProfile | None = None) -> TableProfile:
        relation = self.shadow.relation(self.names[asset])
        return profile_table(self, self.dialect, relation, at, loaded_at=self.loaded_at.get(asset), earlier=earlier)

    def reset(self) -> None:
        self.shadow.reset()
        self.touched.clear()

    def change_harmlessly(self, asset: str, chance: random.Random, spared: str | None) -> None:
        """Add a column, widen one, correct or empty a few values, delete a few rows, or drop a column nothing uses."""
        table = self.table(asset)
        column = chance.choice([each for each in table.columns if each.name != spared] or table.columns)
        way = chance.choice(("add", "widen", "correct", "empty", "delete", "drop"))
        tried = self.knowledge.on.get(Target(asset, column.name), ())
        if way == "add":
            kind = chance.choice(("text", "integer", "timestamp"))
            self.execute(f"alter table {self.shadow.name_of(table.name)} add new_{chance.getrandbits(32)} {kind}")
            self.touched.add(asset)
        elif way == "widen" and column.family in (Family.INTEGER, Family.DECIMAL):
            wider = "bigint" if column.family is Family.INTEGER else "numeric"
            self.change(asset, Replace(column.name, value=column_of(column.name), types=(wider,)))
        elif way in ("correct", "empty") and table.rows >= 200 and not is_identifier(column):
            other = exp.select(column_of(column.name)).from_(table.reference).limit(1).subquery()
            value = where_chosen(0.005, table, column.name, other if way == "correct" else exp.null())
            self.change(asset, Replace(column.name, value=value, types=(column.type,)))
        elif way == "delete" and table.rows >= 200:
            self.change(asset, DropRows(asset=asset, share=0.005).change(table))
        elif way == "drop" and tried and not any(each.damaged or each.unseen for each in tried):
            self.change(asset, Replace(column.name, drop=True))
        else:
            raise NotApplicable("it does not suit the column")


def cut_off(sources: Sources, share: float) -> datetime:
    """Take away the rows of the last `share` of the estate's time, and return when that began."""
    clock = datetime.now(UTC)
    whole = {asset: sources.profile(asset, clock) for asset in sources.names}
    times = {a: c for a, table in whole.items() for c in table.columns if c.name == table.loaded_at}
    spans = sorted(column.span_hours or 0 for column in times.values() if column.span_hours)
    end = clock - timedelta(hours=min(each.age_hours or 0 for each in times.values()) + share * spans[len(spans) // 2])
    for asset, column in times.items():
        time = column_of(column.name)
        sources.change(asset, Replace(keep=exp.or_(time.is_(exp.null()), time <= exp.Literal.string(end.isoformat()))))
    return end


def disturb(sources: Sources, fault: Fault | None, tried: Tried, chance: random.Random) -> set[str]:
    """Apply the fault and the harmless changes. Return the tables that are gone."""
    gone = set()
    if fault:
        table = sources.table(fault.asset)
        if isinstance(fault, StallSource):
            assets = {name: asset for asset, name in sources.names.items() if asset in tried.also_faulted}
            for name, change in fault.other_changes(table, map(sources.table, assets.values())).items():
                sources.change(assets[name], change)
        sources.change(fault.asset, fault.change(table))
        gone = {fault.asset} if fault.kind == "drop_relation" else set()
    done = 0
    while done < HARMLESS_CHANGES:
        asset = tried.target.asset if chance.random() < 0.5 else chance.choice(list(sources.names))
        if asset not in gone:
            with suppress(NotApplicable, StatementError):
                sources.change_harmlessly(asset, chance, fault.hit_column if fault else None)
                done += 1
    return gone


def is_alike(suspect: dict[str, str] | None, tried: Tried) -> bool:
    """Whether it has the fault's place and effect. A freeze and a missed load may lose the very same rows."""
    if suspect is None or KINDS[suspect["kind"]].effect is not KINDS[tried.fault["kind"]].effect:
        return False
    return (
        suspect["asset"] in (tried.target.asset, *tried.also_faulted) and suspect.get("column") == tried.target.column
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config")
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    chance = random.Random(options.seed)
    with api.Workspace.open(options.config) as workspace, workspace.runner.shadow(Needs()) as shadow:
        knowledge = knowledge_of(workspace, predictor_of(workspace, renders=False))
        sources = Sources(workspace, shadow, knowledge)
        now = cut_off(sources, TAIL)
        shadow.commit()
        shadow.keep_as_control(will_commit=False)
        sources.reset()
        by_kind: dict[str, list[Tried]] = defaultdict(list)
        for tried in sorted(knowledge.standing, key=lambda each: str(each.fault)):
            if tried.damaged and tried.fault["kind"] != "revoke" and tried.target.asset in sources.names:
                by_kind[tried.fault["kind"]].append(tried)
        pasts = []
        for growth in GROWTHS:
            then = cut_off(sources, growth)
            before = SourceProfile(tables={asset: sources.profile(asset, then) for asset in sources.names})
            sources.reset()
            grown = {asset: sources.profile(asset, now, table) for asset, table in before.tables.items()}
            pasts.append((before, grown))
        asked, right, near = Counter[str](), Counter[str](), Counter[str]()
        for number in range(2 * options.trials):
            tried = chance.choice(by_kind[sorted(by_kind)[number % len(by_kind)]])
            fault = KINDS[tried.fault["kind"]].model_validate(tried.fault) if number < options.trials else None
            before, grown = chance.choice(pasts)
            gone = disturb(sources, fault, tried, chance)
            tables = grown | {a: sources.profile(a, now, before.tables[a]) for a in sources.touched - gone}
            lost = dict.fromkeys(gone, Unprofiled(reason="it is gone", is_gone=True))
            present = SourceProfile(tables={a: t for a, t in tables.items() if a not in gone}, unprofiled=lost)
            sources.reset()
            found = suspects(knowledge, Target(chance.choice(sorted(tried.damaged))), before, present).suspects
            first = found[0].fault if found else None
            kind = fault.kind if fault else "no fault"
            asked[kind] += 1
            near[kind] += is_alike(first, tried) if fault else first is None
            # A suspect has no parameters, such as the share of the rows.
            named = {key: value for key, value in tried.fault.items() if key in ("kind", "asset", "column")}
            if first == (named if fault else None):
                right[kind] += 1
            else:
                print(f"{fault or kind}: " + (f"{fault_text(first)} ({found[0].evidence})" if first else "no suspect"))
    for kind, count in asked.items():
        print(f"{kind:16} {right[kind]:3} of {count}; alike {near[kind]}")
    print(f"The true fault came first in {right.total() - right['no fault']} of {options.trials} trials.")
    print(f"It, or one with the same effect in the same place, did in {near.total() - near['no fault']}.")


if __name__ == "__main__":
    main()
