"""`twin repair`."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from datahub_twin.cli.common import Invocation, command
from datahub_twin.cli.options import rebuild_option, rows_option, seconds_in, share_option, split_selection, split_words
from datahub_twin.phrases import counted

if TYPE_CHECKING:
    from rich.console import Console

    from datahub_twin.api.repairing import Repair


@command()
@click.option("--out", type=click.Path(path_type=Path), metavar="DIR", help="Where to write. Default: .twin/repair.")
@click.option("--faults", "kinds", multiple=True, metavar="A,B", help="The kinds of fault to guard against.")
@click.option(
    "--select",
    multiple=True,
    metavar="PATTERN",
    help="Assets or columns to guard, or a dbt selector. Default: sources.",
)
@click.option("--budget", metavar="TIME", help="Start no new experiment after this long. Proving takes what it needs.")
@click.option("--no-sweep", is_flag=True, help="Use the stored evidence only.")
@click.option("--max-tests", type=click.IntRange(0), metavar="N", help="Propose only the N tests that guard the most.")
@click.option(
    "--allow-values",
    multiple=True,
    metavar="PATTERN",
    help="Let these columns' values into accepted_values tests, such as 'raw.*.status'.",
)
@click.option("--all", "all_faults", is_flag=True, help="Also guard against the faults that reach no consumer.")
@click.option("--on-few-rows", is_flag=True, help="Also propose the tests that rest on fewer than 30 rows.")
@click.option("--declare-columns", is_flag=True, help="Also declare the source columns that get no test.")
@click.option("--write-lineage", is_flag=True, help="Add the missing edges to DataHub; `twin unwrite` removes them.")
@share_option
@rebuild_option
@rows_option
def repair(call: Invocation, /, **options: Any) -> None:
    """Turn evidence into patches for the dbt project, each proven in the shadow."""
    from datahub_twin.api import repairing
    from datahub_twin.cli.progress_bar import progress_bar

    budget, settings = seconds_in("--budget", options["budget"]), call.workspace.config.repair
    given = {
        "allow_values": (*settings.allow_values, *split_words(options["allow_values"])),
        "max_tests": settings.max_tests if options["max_tests"] is None else options["max_tests"],
        **{name: True for name in ("all_faults", "on_few_rows", "declare_columns", "write_lineage") if options[name]},
    }
    with progress_bar(None) as progress:
        result = repairing.repair(
            call.workspace,
            options["out"],
            settings=settings.model_copy(update=given),
            kinds=split_words(options["kinds"]),
            select=split_selection(options["select"]),
            budget=budget,
            sweep=not options["no_sweep"],
            rebuild=options["rebuild"],
            progress=progress,
            share=options["share"],
        )
    document = {
        "out": str(result.folder),
        "patches": [patch.name for patch in result.patches],
        **result.findings.model_dump(mode="json"),
        "lineage": result.lineage and result.lineage.model_dump(),
    }
    dbt = call.workspace.config.dbt
    call.show(document, lambda out: _render(out, result, dbt.project_dir if dbt else None))


def _render(out: Console, result: Repair, project: Path | None) -> None:
    from rich.table import Table

    from datahub_twin.repair.folder import BODY, RATIONALE, TITLE
    from datahub_twin.repair.rationale import cautions, percent, title

    findings, folder = result.findings, result.folder.resolve()
    out.print(title(findings) + (f": {findings.not_patched}." if findings.not_patched else "."), style="bold")
    table = Table("Fault", "Damaging", "Silent before", "Silent after", "Noticed", box=None, pad_edge=False)
    for kind, of in (*findings.figures_by_kind.items(), ("all", findings.figures)):
        noticed = f"{percent(of.noticed_before)} -> {percent(of.noticed_after)}"
        table.add_row(kind, str(of.damaging), str(of.silent_before), str(of.silent_after), noticed)
    out.print(table)
    if findings.not_run:
        out.print(f"Not covered: {counted(findings.not_run, 'fault')} in scope had no evidence.", style="yellow")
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
