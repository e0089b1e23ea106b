"""The gate's result as one comment on a pull request."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from datahub_twin.check.model import ChangeKind, Doubt, Finding, GateResult, ProjectChange
from datahub_twin.evidence.amounts import amount_lines
from datahub_twin.evidence.records import Outcome
from datahub_twin.markdown import GITHUB_LIMIT, code, some_code, table
from datahub_twin.phrases import counted

MARKER = "<!-- twin-check -->"
"""The first line, by which a workflow can find its earlier comment."""

# The worst comes first.
_EFFECTS: dict[Outcome | Doubt, str] = {
    Outcome.FAILED: "fails",
    Outcome.BLOCKED: "cannot be built",
    Outcome.CHANGED: "changes",
    Doubt.BUILD: "may fail",
    Doubt.VALUES: "may fail",
    Doubt.NOT_SHOWN: "may change; not shown",
    Doubt.TABLE_EDGE: "may be affected",
}
_MOST_NOTES = 8


def headline(result: GateResult) -> str:
    if blocking := result.blocking:
        broken = {finding.victim for finding in blocking if finding.breaks}
        changed = {finding.victim for finding in blocking if not finding.doubt} - broken
        doubted = {finding.victim for finding in blocking} - broken - changed
        groups = (("breaks", broken), ("changes", changed), ("may affect", doubted))
        *others, last = (f"{verb} {len(names):,}" for verb, names in groups if names)
        return f"Failed: this {', '.join(others)}{' and ' if others else ''}{last} of the assets and tests"
    if not result.changes:
        return "Passed: no model, seed or source has changed"
    if result.findings:
        why = "all accepted" if all(finding.accepted for finding in result.findings) else "and nothing new breaks"
        return f"Passed: {counted(len({finding.victim for finding in result.findings}), 'victim')}, {why}"
    return f"Passed: {counted(len(result.changes), 'change')}, and no victim"


def comment(result: GateResult, *, local_catalog: bool, emulated: bool = False) -> str:
    """The tables are cut as short as GitHub's limit needs. The worst comes first, and the counts stay whole."""
    for rows in (200, 100, 50, 20, 5, 1):
        text = "\n".join(_lines(result, rows, local_catalog, emulated))
        if len(text.encode()) <= GITHUB_LIMIT:
            break
    return text


def _lines(result: GateResult, most: int, local_catalog: bool, emulated: bool) -> Iterator[str]:
    yield f"{MARKER}\n### Twin · {headline(result)}\n"
    blocking = result.blocking
    yield from _victims(blocking, most)
    yield from _amounts(result, most // 2)
    if not result.verified and any(finding.may_fail for finding in blocking):
        yield "What may fail, `twin check --verify` settles by building it.\n"
    if blocking:
        yield "If this is intended, run the same `twin check` with `--update-baseline`, and commit the file.\n"
    for title, accepted in (("Changed, but not known to break", False), ("Accepted", True)):
        if others := [found for found in result.findings if found.accepted is accepted and not result.blocks(found)]:
            yield from _folded(f"{title} ({len({found.victim for found in others}):,})", _victims(others, most // 2))
    if result.changes:
        reach = defaultdict(set)
        for finding in result.findings:
            reach[finding.change].add(finding.victim)
        changes = sorted(result.changes, key=lambda change: -len(reach[change]))
        rows = ((code(change.subject), _what(change), len(reach[change])) for change in changes)
        yield from _folded(f"Changes ({len(changes):,})", table(("Asset or column", "Change", "Victims"), rows, most))
    if result.cleared:
        yield f"Predicted, but unharmed in the copy: {some_code(result.cleared, min(most, 10))}.\n"
    yield from (f"- {code(note)}" for note in result.notes[:_MOST_NOTES])
    if more := result.notes[_MOST_NOTES:]:
        yield f"- and {counted(len(more), 'more note')}; `--json` has all."
    how = (
        "Built in a copy of the warehouse." if result.verified else "Predicted from SQL and lineage; nothing was built."
    )
    if emulated:
        how = "Built on generated rows." if result.verified else how
        how += " This is an emulated warehouse."
    catalog = " The catalog is Twin's local one, not a DataHub server." if local_catalog else ""
    yield f"\n<sub>{how}{catalog}</sub>\n"


def _victims(findings: Sequence[Finding], most: int) -> list[str]:
    by_victim = defaultdict(list)
    for finding in sorted(
        findings, key=lambda f: (list(_EFFECTS).index(f.doubt or f.outcome), not f.verified, f.victim)
    ):
        by_victim[finding.victim].append(finding)
    rows = (
        (
            code(victim),
            _EFFECTS[found[0].doubt or found[0].outcome],
            some_code([finding.change for finding in found if finding.breaks == found[0].breaks], 2),
            f"{'seen' if found[0].verified else 'predicted'}: {code(found[0].why)}",
        )
        for victim, found in by_victim.items()
    )
    return table(("Victim", "Effect", "Because", "Evidence"), rows, most)


def _amounts(result: GateResult, most: int) -> list[str]:
    lines = {name: amount_lines(amounts, code, most=4) for name, amounts in result.amounts.items()}
    rows = ((code(name), "<br>".join(figures)) for name, figures in lines.items() if figures)
    return table(("Changed model", "How much"), rows, most)


def _what(change: ProjectChange) -> str:
    if change.to:
        return f"{change.kind} to {code(change.to)}"
    if change.kind is ChangeKind.EDITED:
        return "edited, to no effect on its rows or columns"
    if change.kind is ChangeKind.REORDERED:
        return "its columns are in another order"
    is_of_rows = change.kind is ChangeKind.CHANGED and not change.column and ":" not in change.asset
    return "its rows may change" if is_of_rows else change.kind


def _folded(summary: str, lines: Sequence[str]) -> list[str]:
    return [f"<details><summary>{summary}</summary>\n", *lines, "</details>\n"]
