"""`twin clean`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from datahub_twin.cli.common import Invocation, command
from datahub_twin.phrases import counted

if TYPE_CHECKING:
    from datahub_twin.api.cleaning import Purge
    from datahub_twin.evidence.repairing import LedgerRepair


@command(reads=False)
@click.option("--purge-secrets", is_flag=True, help="Instead, take the known secrets out of the ledger and reports.")
@click.option("--repair-ledger", is_flag=True, help="Instead, go on with what a damaged ledger still holds.")
def clean(invocation: Invocation, purge_secrets: bool, repair_ledger: bool) -> None:
    """Remove the folders, servers and shadows that a killed Twin left.

    Whatever a running Twin uses stays, and so does the evidence. It works without a config file too.
    """
    from datahub_twin.api import cleaning

    document: dict[str, Any] = {"removed": []}
    lines = []
    if repair_ledger:
        repair = cleaning.repair_evidence(invocation.workspace)
        kept = str(repair.damaged_file) if repair.damaged_file else None
        document["repaired"] = {"damaged_entries": repair.damaged_entries, "damaged_file": kept}
        lines += _repair_lines(repair)
    if purge_secrets:
        purge = cleaning.purge_secrets(invocation.workspace)
        paths = {key: list(map(str, getattr(purge, key))) for key in ("files", "reports", "not_purged")}
        document["purged"] = {"entries": purge.entries, **paths}
        lines += _purge_lines(purge)
    if not repair_ledger and not purge_secrets:
        has_config = invocation.config_file != Path("twin.yml") or invocation.config_file.exists()
        document["removed"] = cleaning.clean(invocation.workspace if has_config else None)
        lines = [f"Removed {what}" for what in document["removed"]] or ["Nothing was left behind."]
    invocation.show(document, lambda out: out.print("\n".join(lines), soft_wrap=True))


def _repair_lines(repair: LedgerRepair) -> list[str]:
    lines = []
    if repair.damaged_file:
        lines.append(f"The ledger now holds what could be read. The damaged file is kept as {repair.damaged_file}.")
    if repair.damaged_entries:
        lines.append(f"Noted {counted(len(repair.damaged_entries), 'damaged entry', 'damaged entries')} as lost.")
    if not lines:
        return ["Found no damage in the ledger."]
    return [*lines, "Run `twin sweep`, your scenarios and `twin ghosts` again to replace what was lost."]


def _purge_lines(purge: Purge) -> list[str]:
    lines = [f"Changed {counted(purge.entries, 'entry', 'entries')} of the ledger."]
    lines += [f"Purged {file}" for file in purge.files]
    lines += [f"Wrote the report in {folder} anew." for folder in purge.reports]
    lines += [f"Not purged: {file}. Delete it once you no longer need it." for file in purge.not_purged]
    if purge.entries or purge.files:
        lines.append("Change the secret too: exports, backups and copies of the report may still hold it.")
    return lines
