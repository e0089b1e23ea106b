"""`twin repair`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from datahub_twin.cli.common import Invocation, command
from datahub_twin.cli.options import rebuild_option, rows_option, seconds_in, share_option, split_selection, split_words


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
    from datahub_twin.cli.repair_view import show_repair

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
    call.show(document, lambda out: show_repair(out, result, dbt.project_dir if dbt else None))
