"""What did damage this? The sources' symptoms, ranked by whether their experiments explain it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from datahub_twin.answers.knowledge import Knowledge
from datahub_twin.answers.model import Grounds, Suspect, Suspects, Target, Threat
from datahub_twin.answers.symptom import Symptom
from datahub_twin.answers.symptoms import symptoms
from datahub_twin.answers.tried import Tried
from datahub_twin.answers.why import predicted_threat, threat_to
from datahub_twin.evidence.profile import ProfiledChange, SourceProfile
from datahub_twin.evidence.records import Outcome, RowKind
from datahub_twin.faults.kinds import KINDS
from datahub_twin.phrases import counted, listed

_IF_PREDICTED = 0.8
"""What is left of a symptom's strength where no experiment shows that it reaches the target."""
_NO_SIGN = (
    "That does not clear the sources: wrong values that keep a column's counts and size leave no sign, and nor do a "
    "few lost rows. A change of code is not looked for."
)


@dataclass(frozen=True)
class RunOutcome:
    """A real run of the project, by the names of assets and tests."""

    ran: frozenset[str]
    """Without what was skipped."""
    failed: frozenset[str]
    """With the tests that warned."""


class _Weighed(NamedTuple):
    suspect: Suspect
    strength: float
    """0 if it does not reach the target."""
    agreement: float
    explained: frozenset[str]
    """The run's failures that its experiment has too."""

    def place(self) -> tuple[float, float, str]:
        return -self.agreement, -self.strength, str(self.suspect.fault)


def suspects(
    knowledge: Knowledge, target: Target, before: SourceProfile, now: SourceProfile, run: RunOutcome | None = None
) -> Suspects:
    """Those that agree best with the `run` come first; then the strongest symptom that reaches the target."""
    upstream = {target.asset, *knowledge.upstream(target.asset)}

    def weighed(found: Iterable[Symptom]) -> list[_Weighed]:
        each_one = (_weighed(knowledge, target, upstream, _as_swept(knowledge, each), run) for each in found)
        return sorted(each_one, key=_Weighed.place)

    since = weighed(symptoms(before, now, knowledge.outline.loaders))
    earlier = weighed(map(_as_symptom, before.changes))
    notes = list(_notes(knowledge, upstream, before, now))
    if run and (left := sorted(run.failed.difference(*(each.explained for each in (*since, *earlier))))):
        notes.append(f"No experiment on a change in the sources has these failures of the run: {listed(left, 5)}.")
    if not any(each.strength for each in since):
        notes.append(_NO_SIGN)
    return Suspects(
        asset=target.asset,
        column=target.column,
        suspects=tuple(each.suspect for each in since if each.strength),
        elsewhere=tuple(each.suspect for each in since if not each.strength),
        before_the_profile=tuple(each.suspect for each in earlier if each.strength),
        profiled_at=min(table.at for table in before.tables.values()),
        compared=len(before.tables.keys() & now.tables.keys()),
        notes=tuple(notes),
    )


def _as_symptom(change: ProfiledChange) -> Symptom:
    evidence = f"on {change.at:%Y-%m-%d}, {change.evidence}"
    return Symptom(change.kind, change.asset, change.column, evidence, change.strength)


def _weighed(
    knowledge: Knowledge, target: Target, upstream: set[str], symptom: Symptom, run: RunOutcome | None
) -> _Weighed:
    place = Target(symptom.asset, symptom.column and knowledge.spelt(symptom.asset, symptom.column))
    fault = {"kind": symptom.kind, "asset": symptom.asset} | ({"column": symptom.column} if symptom.column else {})
    tried = _same_fault(knowledge.on.get(place, []), symptom)
    # The very change that is looked for makes evidence lapse, once the catalog has taken it in.
    known = tried or _same_fault(knowledge.lapsed_on.get(place, []), symptom)
    threat = threat_to(knowledge, known, target) if known else None
    is_settled = bool(tried and _rules_out(tried, target))
    if threat is None and not is_settled:
        threat = predicted_threat(knowledge, KINDS[symptom.kind].model_validate(fault), target)
    is_tested = bool(tried and threat and threat.basis is Grounds.TESTED) or (is_settled and threat is None)
    agreement, explained, words = _agreement(known, run)
    suspect = Suspect(
        fault=fault,
        evidence=symptom.evidence,
        basis=Grounds.TESTED if is_tested else Grounds.PREDICTED,
        rows=tried.rows if tried and is_tested else None,
        outcome=threat.outcome if threat else None,
        run_results=words,
    )
    reaches = threat or (not is_settled and symptom.asset in upstream and _may_reach(knowledge, place))
    return _Weighed(suspect, symptom.strength * _weight(threat, is_tested) if reaches else 0, agreement, explained)


def _rules_out(tried: Tried, target: Target) -> bool:
    """Whether it would have shown a way to the target. The rows that it hit, or generated ones, may miss one."""
    is_near = target.asset in tried.expected_in_vain or (target.asset in tried.damaged and target.column is not None)
    return tried.rows is RowKind.FULL and not is_near


def _as_swept(knowledge: Knowledge, symptom: Symptom) -> Symptom:
    """A sweep names a stalled source by one of its tables, which need not be the symptom's."""
    if symptom.kind == "stall_source":
        for tried in knowledge.standing:
            if tried.fault["kind"] == symptom.kind and symptom.asset in tried.also_faulted:
                return replace(symptom, asset=tried.target.asset)
    return symptom


def _same_fault(candidates: list[Tried], symptom: Symptom) -> Tried | None:
    """That with the fewest parameters, as a sweep tries it."""
    same = (tried for tried in candidates if tried.has_run and tried.fault["kind"] == symptom.kind)
    return min(same, key=lambda tried: len(tried.fault), default=None)


def _may_reach(knowledge: Knowledge, place: Target) -> bool:
    """Whether no predictor can rule the place out. It knows only the columns that the catalog lists."""
    columns = knowledge.outline.asset(place.asset).columns
    return knowledge.predict is None or (place.column is not None and place.column not in columns)


def _weight(threat: Threat | None, is_tested: bool) -> float:
    if threat is None:
        return _IF_PREDICTED**2
    return 1 if is_tested else _IF_PREDICTED


def _agreement(tried: Tried | None, run: RunOutcome | None) -> tuple[float, frozenset[str], str | None]:
    """How well an experiment agrees with the run, the failures that both have, and that in words.

    Above 1 it explains failures, and at 0 the run contradicts it. Any project has failures that are not the fault's,
    such as tests that always warn, so those count against no suspect.
    """
    if run is None:
        return 0, frozenset(), None
    if tried is None:
        return 0.5, frozenset(), "no experiment to hold against the run"
    failed = {name for name, seen in tried.damaged.items() if seen.outcome is Outcome.FAILED and not seen.latent}
    expected = run.ran & failed.union(tried.caught_by)
    if not expected and run.failed:
        return 0.5, frozenset(), "nothing that ran fails in its experiment"
    if not expected:
        return 1, frozenset(), "nothing that ran fails in its experiment, as in the run"
    both = expected & run.failed
    words = [f"explains {len(both)} of the run's {counted(len(run.failed), 'failure')}"] if both else []
    if passed := sorted(expected - run.failed):
        words.append(f"would {'also ' if both else ''}fail {listed(passed)}, which passed")
    return 1 + len(both) / len(expected | run.failed) if both else 0, both, "; ".join(words)


def _notes(knowledge: Knowledge, upstream: set[str], before: SourceProfile, now: SourceProfile) -> Iterator[str]:
    sources = {name for name in upstream if knowledge.outline.asset(name).is_source}
    if not sources:
        yield "Twin knows of no source that it reads, so it cannot tell which changes reach it."
    if missing := sorted(sources - before.tables.keys()):
        yield f"Not in the stored profile, so not compared: {listed(missing, 5)}. `twin profile` takes a new one."
    for name, lost in now.unprofiled.items():
        if not (lost.is_gone or lost.is_denied):
            yield f"{name} could not be compared: {lost.reason}"
