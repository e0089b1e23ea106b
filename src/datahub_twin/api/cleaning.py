"""Removing what a killed Twin left behind, and the secrets in what is stored."""

from dataclasses import dataclass
from pathlib import Path

from datahub_twin.api.reporting import report
from datahub_twin.api.workspace import Workspace
from datahub_twin.errors import WorkspaceError
from datahub_twin.evidence.ledger import LEDGER_FILE
from datahub_twin.evidence.purge import holds_a_secret, purge_file, purge_ledger
from datahub_twin.evidence.repairing import LedgerRepair, repair_ledger
from datahub_twin.report.writing import PAGE, report_folder
from datahub_twin.runners.leftovers import remove_leftovers

_TEXT_FILES = (".log", ".md", ".txt", ".json", ".jsonl", ".xml", ".csv")
_CACHES = ("rows.json", "feast-*.json", "*-cache*.json")


@dataclass(frozen=True)
class Purge:
    entries: int
    """How many entries of the ledger changed."""
    files: list[Path]
    """The other files that held a secret. A cache is removed, and any other is rewritten."""
    reports: list[Path]
    """The folders whose report was written anew."""
    not_purged: list[Path]
    """The files that may still hold one."""


def clean(workspace: Workspace | None = None) -> list[str]:
    """Remove this user's abandoned folders and servers, and the workspace's abandoned shadows. Name each."""
    removed = remove_leftovers()
    if workspace and workspace.config.warehouse:
        removed += workspace.runner.clean()
    return removed


def purge_secrets(workspace: Workspace) -> Purge:
    """Take the known secrets out of the ledger, the other files in `.twin/`, and the reports. It connects nowhere."""
    state = workspace.state_dir
    if workspace.ledger.is_damaged:
        raise WorkspaceError("A damaged ledger cannot be purged.", "Add --repair-ledger.")
    entries = purge_ledger(state / LEDGER_FILE)
    # The page holds compressed data, so a report is written anew from the purged ledger.
    folders = {report_folder(workspace.config, workspace.root, None), *(page.parent for page in state.rglob(PAGE))}
    reports = [folder for folder in sorted(folders) if (folder / PAGE).is_file()]
    has_entries = workspace.ledger.has_entries
    for folder in reports if has_entries else ():
        report(workspace, folder)
    files = []
    for file in sorted(state.rglob("*")):
        if file.is_symlink() or not file.is_file() or file.suffix not in _TEXT_FILES:
            continue
        if any(map(file.match, _CACHES)):
            # A mask in a cached model's SQL would change what Twin builds.
            if holds_a_secret(file):
                file.unlink()
                files.append(file)
        elif purge_file(file):
            files.append(file)
    # A patch with a mask in it would no longer apply.
    not_purged = sorted([*state.glob("evidence.damaged-*"), *filter(holds_a_secret, state.rglob("*.patch"))])
    if has_entries:
        return Purge(entries, files, reports, not_purged)
    return Purge(entries, files, [], [*not_purged, *(folder / PAGE for folder in reports)])


def repair_evidence(workspace: Workspace) -> LedgerRepair:
    """Go on with what a damaged ledger still holds. Call it before anything opens `workspace.ledger`."""
    return repair_ledger(workspace.state_dir / LEDGER_FILE)
