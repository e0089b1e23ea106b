"""Correcting the predicted findings by what the shadow showed."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from datahub_twin.check.model import ChangeKind, Doubt, Finding, ProjectChange
from datahub_twin.evidence.records import Observation, Outcome, Reason
from datahub_twin.names import matching

_BUILT_ALL_THE_SAME = (Reason.EMPTY, Reason.UNSTABLE, Reason.NOT_SHOWN)


@dataclass(frozen=True)
class Shown:
    observed: Mapping[str, Observation]
    built: Collection[ProjectChange]
    """The changes that the shadow really had."""
    provable: Collection[ProjectChange]
    """Those of them whose every effect would have shown. None would, unless the shadow had all rows as they are."""
    working: Collection[str] | None = None
    """What was built, or passed, in every way that it can be run. None for all that is observed and did not fail."""
    all_rows: bool = True

    def is_damaged(self, name: str) -> bool:
        return name in self.observed and self.observed[name].damaged

    def was_built(self, name: str) -> bool:
        seen = self.observed.get(name)
        has_rows = seen and seen.outcome in (Outcome.UNCHANGED, Outcome.CHANGED)
        return bool(seen and (has_rows or seen.reason in _BUILT_ALL_THE_SAME))

    def works(self, name: str) -> bool:
        return self.was_built(name) if self.working is None else name in self.working

    def is_the_same(self, name: str, columns: Sequence[str] = ()) -> bool:
        """`columns` are those that matter, if they are known."""
        seen = self.observed.get(name)
        if not seen or seen.outcome is not Outcome.UNCHANGED or seen.behind:
            return False
        return not any(matching(column, seen.unstable_columns) for column in columns)


def reconcile(
    predicted: Sequence[Finding], shown: Shown, causes: Callable[[str], Sequence[ProjectChange]]
) -> list[Finding]:
    """`causes` gives the built changes that lie above a victim."""
    by_change, by_victim = defaultdict(list), defaultdict(list)
    for finding in predicted:
        by_change[finding.change].append(finding)
    for change, findings in by_change.items():
        for finding in _standing(change, findings, shown) if change in shown.built else findings:
            by_victim[finding.victim].append(finding)
    intended = {change.asset for change in shown.built if change.kind is not ChangeKind.EDITED}
    for victim, seen in shown.observed.items():
        breaks = seen.outcome is not Outcome.CHANGED
        known = [found for found in by_victim[victim] if found.change in shown.built and (breaks or not found.may_fail)]
        if not seen.damaged or (victim in intended and not breaks and not known):
            continue
        changes = [found.change for found in known if found.breaks or not breaks] or causes(victim)
        by_victim[victim] = [found for found in by_victim[victim] if found not in known] + [
            Finding(change=change, victim=victim, outcome=seen.outcome, verified=True, why=what_was_seen(seen))
            for change in dict.fromkeys(changes)
        ]
    return [finding for findings in by_victim.values() for finding in findings]


def _standing(change: ProjectChange, findings: Sequence[Finding], shown: Shown) -> Iterator[Finding]:
    """The findings of one change that the shadow has not disproved."""
    of_rows = {found.victim: found for found in findings if not found.may_fail}
    cleared = _unharmed(change, of_rows, shown) if change in shown.provable else set()
    working = {name for name in of_rows if shown.works(name)}
    blocked = [found for found in of_rows.values() if found.outcome is Outcome.BLOCKED and found.via]
    while more := {found.victim for found in blocked if working.issuperset(found.via)} - working:
        working |= more
    for found in findings:
        if found.may_fail:
            if not shown.works(found.victim) or (found.doubt is Doubt.VALUES and not shown.all_rows):
                yield found
        elif found.victim in cleared:
            continue
        elif shown.is_damaged(found.victim) or found.victim not in working:
            yield found
        else:
            why = f"{found.why}; {_why_not_shown(found.victim, shown)}"
            yield found.model_copy(update={"outcome": Outcome.CHANGED, "doubt": Doubt.NOT_SHOWN, "why": why})


def _unharmed(change: ProjectChange, findings: Mapping[str, Finding], shown: Shown) -> set[str]:
    """What came out the same from inputs that were all built; and what only such assets could have harmed."""
    # The shadow holds the earlier rows of a victim that Twin cannot build, so what reads it proves nothing.
    unbuilt = {name for name in findings if not shown.was_built(name)}
    cleared = {change.asset} if shown.is_the_same(change.asset, [change.column] if change.column else ()) else set()
    while True:
        stale = unbuilt - cleared
        while below := {n for n, found in findings.items() if not stale.isdisjoint(found.via)} - stale - cleared:
            stale |= below
        more = {
            name
            for name, found in findings.items()
            if name not in cleared and not shown.is_damaged(name)
            if (found.via and cleared.issuperset(found.via))
            or (name not in stale and shown.is_the_same(name, found.columns))
        }
        if not more:
            return cleared
        cleared |= more


def _why_not_shown(name: str, shown: Shown) -> str:
    seen = shown.observed.get(name)
    if not shown.all_rows:
        return "the copy's rows do not show it, and they are not all the real ones"
    if seen and seen.reason is Reason.EMPTY:
        return "it is empty before and after"
    if seen and (seen.reason is Reason.UNSTABLE or seen.unstable_columns):
        return "it differs between builds anyway"
    return "one build on today's rows cannot rule that out"


def what_was_seen(seen: Observation) -> str:
    when = f" ({seen.detail})" if seen.detail and (seen.error or seen.rows or seen.columns) else ""
    if seen.outcome is not Outcome.CHANGED:
        return (seen.error or "an input fails") + when
    if seen.rows:
        return f"{seen.rows[0]:,} rows become {seen.rows[1]:,}{when}"
    return f"differs in {', '.join(seen.columns)}{when}" if seen.columns else seen.detail or ""
