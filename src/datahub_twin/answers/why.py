"""What can damage this?"""

from collections import Counter
from collections.abc import Collection, Iterator

from datahub_twin.answers.knowledge import Knowledge
from datahub_twin.answers.model import Grounds, Target, Threat, Threats
from datahub_twin.answers.tried import Tried, is_consumer
from datahub_twin.evidence.records import Noticed, Outcome, RowKind
from datahub_twin.faults.base import Fault
from datahub_twin.phrases import counted, listed

_ORDER = {Noticed.SILENT: 0, Noticed.UNKNOWN: 1, None: 1, Noticed.CAUGHT: 2, Noticed.LOUD: 3}


def why(knowledge: Knowledge, target: Target) -> Threats:
    """The faults that reach the target: those that experiments showed, and predicted ones where none was run."""
    threats = tested_threats(knowledge, target)
    sources = [n for n in (target.asset, *knowledge.upstream(target.asset)) if knowledge.outline.asset(n).is_source]
    if knowledge.predict:
        untried = (fault for name in sources for fault in knowledge.untried(name))
        threats += filter(None, (predicted_threat(knowledge, fault, target) for fault in untried))
    notes = tuple(_notes(knowledge, sources))
    return Threats(asset=target.asset, column=target.column, faults=in_order(threats), notes=notes)


def tested_threats(knowledge: Knowledge, target: Target) -> list[Threat]:
    """Those for which there is an experiment. It never looks upstream, so it suits a pass over a whole estate."""
    candidates = (*knowledge.reaching.get(target.asset, ()), *knowledge.within.get(target.asset, ()))
    found = (threat_to(knowledge, tried, target) for tried in candidates)
    return [threat for threat in found if threat and threat.noticed]


def silent_columns(knowledge: Knowledge, asset: str) -> dict[str | None, list[Threat]]:
    """By column of an asset, the faults that experiments showed to damage it silently. None stands for its rows.

    The column with the most comes first.
    """
    found: dict[str | None, list[Threat]] = {}
    for tried in (*knowledge.reaching.get(asset, ()), *knowledge.within.get(asset, ())):
        seen = tried.damaged.get(asset)
        if tried.noticed is not Noticed.SILENT or not (seen or asset in tried.faulted):
            continue
        columns: list[str | None] = [None if seen else tried.target.column]
        if seen and seen.columns and not seen.rows:
            columns = [knowledge.spelt(asset, column) for column in seen.columns]
        threat = tried.threat(outcome=seen.outcome if seen else None)
        for column in columns:
            found.setdefault(column, []).append(threat)
    return dict(sorted(found.items(), key=lambda entry: (-len(entry[1]), entry[0] or "")))


def threat_to(knowledge: Knowledge, tried: Tried, target: Target) -> Threat | None:
    """What an experiment means to the target; None if its fault did not reach it."""
    if target.asset in tried.faulted:
        return tried.threat() if tried.has_run and _is_among(knowledge, target, [tried.target.column]) else None
    if seen := tried.damaged.get(target.asset):
        is_hit = seen.rows or seen.outcome is not Outcome.CHANGED or _is_among(knowledge, target, seen.columns)
        return tried.threat(outcome=seen.outcome) if is_hit else None
    if target.asset in tried.unseen or target.asset in tried.inlined:
        return tried.threat(Grounds.PREDICTED, Outcome.UNOBSERVED)
    return None


def predicted_threat(knowledge: Knowledge, fault: Fault, target: Target) -> Threat | None:
    """None if the predictor sees no way from the fault to the target, or if there is no predictor."""
    is_own = fault.asset == target.asset
    if knowledge.predict is None or (is_own and not _is_among(knowledge, target, [fault.hit_column])):
        return None
    victims = knowledge.predict(fault).victims
    victim = victims.get(target.asset)
    if not is_own and not (victim and _is_among(knowledge, target, victim.columns)):
        return None
    fails = any(each.outcome is not Outcome.CHANGED for each in victims.values())
    return Threat(
        fault=fault.to_json(),
        noticed=Noticed.LOUD if fails else Noticed.UNKNOWN,
        basis=Grounds.PREDICTED,
        outcome=victim.outcome if victim else None,
        victims=len(victims),
        consumers=sum(is_consumer(knowledge.outline, name) for name in victims),
    )


def in_order(threats: Collection[Threat]) -> tuple[Threat, ...]:
    """The silent ones first; then by source, the one with the most silent faults first."""
    silent = Counter(threat.fault["asset"] for threat in threats if threat.noticed is Noticed.SILENT)

    def place(threat: Threat) -> tuple[int, int, str, str, str]:
        source = threat.fault["asset"]
        return _ORDER[threat.noticed], -silent[source], source, threat.fault.get("column", ""), str(threat.fault)

    return tuple(sorted(threats, key=place))


def _is_among(knowledge: Knowledge, target: Target, columns: Collection[str | None]) -> bool:
    """Whether damage to these columns of its asset is damage to the target. None, or no column, stands for all."""
    if target.column is None or not columns:
        return True
    for column in columns:
        if column is None:
            return True
        one, other = f"{knowledge.spelt(target.asset, column)}.", f"{target.column}."
        if one.startswith(other) or other.startswith(one):
            return True
    return False


def _notes(knowledge: Knowledge, sources: list[str]) -> Iterator[str]:
    if not sources:
        yield "Twin knows of no source that it reads, so the faults that can reach it are not known."
    if untried := [name for name in sources if knowledge.untried(name)]:
        instead = "so their other faults are predicted" if knowledge.predict else "so more faults may reach it"
        yield f"Not tested, wholly or in part, {instead}: {listed(untried, 5)}. `twin sweep` tests them."
    if lapsed := sum(knowledge.lapsed_within[name] for name in sources):
        yield f"It leaves out {counted(lapsed, 'lapsed experiment')} on its sources."
    if any(each.rows is not RowKind.FULL for name in sources for each in knowledge.within.get(name, ())):
        yield "Some experiments did not run on all the real rows, which may show more faults."
    yield from knowledge.outline.shortfalls
