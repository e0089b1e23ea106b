"""The committed file of findings that a team has accepted."""

import json
from collections.abc import Iterable
from pathlib import Path

from pydantic import ValidationError

from datahub_twin.check.model import Finding, GateResult, ProjectChange
from datahub_twin.config.repair import CheckConfig
from datahub_twin.errors import InputError
from datahub_twin.evidence.records import Record

FORMAT_VERSION = 1


class Accepted(Record):
    change: ProjectChange
    victim: str
    breaks: bool
    """Accepting that a victim breaks also accepts that it changes, but not the reverse."""


def load_baseline(path: Path) -> set[Accepted]:
    """A file that does not exist accepts nothing."""
    fix = "Mend it, or delete it and run `twin check --update-baseline`."
    try:
        data = json.loads(path.read_bytes())
    except FileNotFoundError:
        return set()
    except (ValueError, RecursionError):
        raise InputError(f"The baseline {path} is not valid JSON.", fix) from None
    version = data.get("version") if isinstance(data, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"The baseline {path} was written by a newer Twin (format {version}).", "Upgrade datahub-twin."
        )
    if version != FORMAT_VERSION or not isinstance(data.get("accepted"), list):
        raise InputError(f"{path} is not a baseline of `twin check`.", fix)
    try:
        return set(map(Accepted.model_validate, data["accepted"]))
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"])) or "an entry"
        raise InputError(f"The baseline {path} has a wrong entry: {place}: {problem['msg']}.", fix) from None


def entry_for(finding: Finding) -> Accepted:
    return Accepted(change=finding.change, victim=finding.victim, breaks=finding.breaks)


def held_against(result: GateResult, baseline: set[Accepted]) -> list[Finding]:
    """Its findings, each marked as accepted or not. An entry may name a change as release 0.1.0 did."""

    def is_held(finding: Finding) -> bool:
        change = finding.change
        old = change.model_copy(update={"definition": result.old_definitions.get(change, change.definition)})
        return any(
            Accepted(change=named, victim=finding.victim, breaks=breaks) in baseline
            for named in (change, old)
            for breaks in (finding.breaks, True)
        )

    return [finding.model_copy(update={"accepted": is_held(finding)}) for finding in result.findings]


def judged_against(
    result: GateResult, baseline: set[Accepted], settings: CheckConfig, update: Path | None
) -> GateResult:
    """Mark the findings that the baseline accepts. With `update`, first add all of them to it, and write it there."""
    if update:
        new = {entry_for(found) for found in held_against(result, baseline) if not found.accepted}
        baseline = baseline | new
        write_baseline(update, baseline)
    findings = sorted(held_against(result, baseline), key=lambda found: (found.victim, str(found.change)))
    return result.model_copy(update={"findings": tuple(findings), "fails_on_changes": settings.fail_on == "changes"})


def write_baseline(path: Path, baseline: Iterable[Accepted]) -> None:
    """An entry to a line, sorted, so that a reviewer sees what a pull request accepts."""
    lines = sorted(json.dumps(entry.model_dump(mode="json", exclude_defaults=True)) for entry in baseline)
    entries = ",".join(f"\n  {line}" for line in lines)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.new")
    draft.write_text(f'{{"version": {FORMAT_VERSION}, "accepted": [{entries}\n]}}\n', encoding="utf-8")
    draft.replace(path)
