"""Drawing the result of a repair for a terminal."""

import shlex
from pathlib import Path

from rich.console import Console
from rich.table import Table

from datahub_twin.api.repairing import Repair
from datahub_twin.phrases import counted, listed
from datahub_twin.repair.findings import Figures, Findings
from datahub_twin.repair.folder import BODY, RATIONALE, TITLE
from datahub_twin.repair.rationale import cautions, percent, title


def show_repair(out: Console, result: Repair, project: Path | None) -> None:
    findings, folder = result.findings, result.folder.resolve()
    out.print(title(findings) + (f": {findings.not_patched}." if findings.not_patched else "."), style="bold")
    _show_figures(out, findings)
    if findings.not_run:
        out.print(f"Not covered: {counted(findings.not_run, 'fault')} in scope had no evidence.", style="yellow")
    if findings.not_swept:
        out.print(f"Not swept: {listed(source.asset for source in findings.not_swept)}; {RATIONALE} says why.")
    for caution in cautions(findings):
        out.print(caution, style="yellow")
    if findings.advice:
        out.print(f"To mend by hand: {counted(len(findings.advice), 'finding')}.")
    if written := result.lineage:
        edges = f"{counted(written.table_edges, 'table edge')} and {counted(written.column_edges, 'column edge')}"
        out.print(f"Wrote {edges} to the catalog; `twin unwrite` removes them.")
        if written.withdrawn:
            out.print(f"Withdrew {counted(written.withdrawn, 'edge')} that release 0.1.0 wrote without proof.")
        for edge, reason in written.skipped.items():
            out.print(f"  Skipped {edge}: {reason}.", soft_wrap=True)
    elif findings.missing_edges:
        out.print(f"The catalog lacks {counted(len(findings.missing_edges), 'edge')}; --write-lineage adds them.")
    out.print(f"\nRead {folder / RATIONALE}", soft_wrap=True)
    if result.patches and project:
        there = shlex.quote(str(folder))
        out.print(f"Then, on a new branch in {project}:\n  git apply {there}/*.patch", soft_wrap=True)
        out.print("and once that is committed:")
        out.print(f'  gh pr create --title "$(cat {there}/{TITLE})" --body-file {there}/{BODY}', soft_wrap=True)


def _show_figures(out: Console, findings: Findings) -> None:
    has_unknown = findings.figures.unknown_before > 0

    def cells(kind: str, of: Figures) -> dict[str, str]:
        unknown = {"Unknown before": str(of.unknown_before), "Unknown after": str(of.unknown_after)}
        return {
            "Fault": kind,
            "Damaging": str(of.damaging),
            "Silent before": str(of.silent_before),
            "Silent after": str(of.silent_after),
            **(unknown if has_unknown else {}),
            "Noticed": f"{percent(of.noticed_before)} -> {percent(of.noticed_after)}",
        }

    total = cells("all", findings.figures)
    table = Table(*total, box=None, pad_edge=False)
    for kind, of in findings.figures_by_kind.items():
        table.add_row(*cells(kind, of).values())
    table.add_row(*total.values())
    out.print(table)
    if has_unknown:
        out.print("Unknown: nothing noticed, but something that could have was not run.", style="yellow")
