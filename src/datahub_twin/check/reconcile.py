"""Correcting the predicted findings by what the shadow showed."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from datahub_twin.check.model import ChangeKind, Finding, ProjectChange
from datahub_twin.evidence.records import Observation, Outcome, Reason


def reconcile(
    predicted: Sequence[Finding],
    observed: Mapping[str, Observation],
    built: Collection[ProjectChange],
    causes: Callable[[str], Sequence[ProjectChange]],
    *,
    all_rows: bool,
) -> list[Finding]:
    """`built` are the changes that the shadow really had. `causes` gives those of them that lie above a victim.

    Unless the shadow had `all_rows` as they are, it can show that a victim builds, but not that it stays the same.
    """
    by_change, by_victim = defaultdict(list), defaultdict(list)
    for finding in predicted:
        by_change[finding.change].append(finding)
    for change, findings in by_change.items():
        for finding in _standing(findings, observed, all_rows) if change in built else findings:
            by_victim[finding.victim].append(finding)
    intended = {change.asset for change in built if change.kind is not ChangeKind.EDITED}
    for victim, seen in observed.items():
        breaks = seen.outcome is not Outcome.CHANGED
        if not seen.damaged or (victim in intended and not breaks and not by_victim[victim]):
            continue
        known = [finding for finding in by_victim[victim] if finding.change in built]
        changes = [finding.change for finding in known if finding.breaks or not breaks] or causes(victim)
        by_victim[victim] = [finding for finding in by_victim[victim] if finding.change not in changes] + [
            Finding(change=change, victim=victim, outcome=seen.outcome, verified=True, why=_shown(seen))
            for change in changes
        ]
    return [finding for findings in by_victim.values() for finding in findings]


def _standing(findings: Sequence[Finding], observed: Mapping[str, Observation], all_rows: bool) -> Iterator[Finding]:
    """What Twin cannot run is cleared too, once all that would pass the damage to it is."""
    same = {name for name, seen in observed.items() if seen.outcome is Outcome.UNCHANGED and not seen.behind}
    built = (Reason.EMPTY, Reason.UNSTABLE, Reason.NOT_SHOWN)
    builds = same | {name for name, seen in observed.items() if seen.reason in built}
    cleared = (same if all_rows else set()) | builds.intersection(f.victim for f in findings if f.breaks)
    unseen = [f for f in findings if f.via and not (f.victim in observed and observed[f.victim].damaged)]
    while more := {finding.victim for finding in unseen if cleared.issuperset(finding.via)} - cleared:
        cleared |= more
    return (finding for finding in findings if finding.victim not in cleared)


def _shown(seen: Observation) -> str:
    if seen.outcome is not Outcome.CHANGED:
        return seen.error or "an input fails"
    if seen.rows:
        return f"{seen.rows[0]:,} rows become {seen.rows[1]:,}"
    return f"differs in {', '.join(seen.columns)}" if seen.columns else seen.detail or ""
