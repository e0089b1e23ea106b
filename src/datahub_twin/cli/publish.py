"""`twin write`, `twin prove` and `twin unwrite`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING

import click

from datahub_twin.cli.common import Invocation, command
from datahub_twin.phrases import and_more, counted

if TYPE_CHECKING:
    from rich.console import Console

    from datahub_twin.publish.plan import Written
    from datahub_twin.publish.proof import Proof

_ROWS = 20


@command()
@click.option("--dry-run", is_flag=True, help="Count what would change, and change nothing.")
def write(call: Invocation, dry_run: bool) -> None:
    """Write the scores, assertions, incidents and Documents to DataHub."""
    from datahub_twin.api import publishing

    written = publishing.plan(call.workspace).summary() if dry_run else publishing.write(call.workspace)
    document = {**written.model_dump(mode="json"), "dry_run": dry_run}
    call.show(document, lambda out: render_written(out, written, dry_run=dry_run))


@command()
def prove(call: Invocation) -> None:
    """Read everything back from DataHub; exit 1 on any difference."""
    from datahub_twin.api import publishing

    proof = publishing.prove(call.workspace)
    call.show(proof.model_dump(mode="json"), lambda out: render_proof(out, proof))
    if not proof.holds:
        raise click.exceptions.Exit(1)


@command(reads=False)
@click.option("--dry-run", is_flag=True, help="Count what would be removed, and remove nothing.")
def unwrite(call: Invocation, dry_run: bool) -> None:
    """Remove all that Twin wrote to DataHub for this estate."""
    from datahub_twin.api import publishing

    result = publishing.unwrite(call.workspace, dry_run=dry_run)

    def render(out: Console) -> None:
        if not (result.urns_changed or result.entities_deleted or result.edges_removed):
            out.print("The catalog holds nothing that Twin wrote for this estate.")
            return
        values = f"{counted(result.values_removed, 'value')} from {counted(result.urns_changed, 'URN')}"
        things = ", ".join([values, *_counts({**result.entities_deleted, "lineage edge": result.edges_removed})])
        out.print(f"{'Would remove' if dry_run else 'Removed'} {things}. The property definitions stay.")

    call.show({**result.model_dump(mode="json"), "dry_run": dry_run}, render)


def render_written(out: Console, written: Written, *, dry_run: bool = False) -> None:
    datasets = counted(written.datasets, "dataset")
    if not written.changed_anything:
        out.print(f"The catalog is up to date for {datasets}; nothing was written.")
        return
    things = [f"{counted(written.values_written, 'value')} to {counted(written.urns_changed, 'URN')}"]
    things += _counts({"property definition": written.definitions, **written.entities_written})
    out.print(f"Scored {datasets}. {'Would write' if dry_run else 'Wrote'} {', '.join(things)}.")
    edges = {"lineage edge": written.edges_withdrawn}
    if withdrawn := _counts({"value": written.values_removed, **written.entities_retired, **edges}):
        verb = "Would withdraw" if dry_run else "Withdrew"
        out.print(f"{verb} {', '.join(withdrawn)} that the evidence no longer calls for.")
    if written.edges_withdrawn:
        out.print("`twin repair --write-lineage` adds again whichever of those edges it can prove.")


def render_findings_written(out: Console, written: Written) -> None:
    for verb, numbers in (("Wrote", written.entities_written), ("Retired", written.entities_retired)):
        if numbers:
            out.print(f"{verb} {' and '.join(_counts(numbers))}.")
    if not written.changed_anything:
        out.print("The catalog's Documents and incidents are up to date.")


def render_proof(out: Console, proof: Proof) -> None:
    from rich.table import Table

    if proof.holds:
        out.print(f"Proved: all {proof.checked:,} values read back from the catalog match the evidence.", style="green")
        return
    if not proof.checked:
        out.print("Not proved: the estate has no dataset, so there was nothing to check.", style="red")
        return
    table = Table("Problem", "Subject", "Property", "Evidence", "Catalog", box=None, pad_edge=False)
    for found in proof.mismatches[:_ROWS]:
        subject = f"{found.subject} (dbt)" if "dataPlatform:dbt," in found.urn else found.subject
        cells = (found.problem, subject, found.property, found.expected, found.found)
        table.add_row(*("-" if cell is None else str(cell) for cell in cells))
    out.print(table)
    if more := and_more(len(proof.mismatches), _ROWS):
        out.print(f"... {more}; --json lists them all, with their URNs.")
    problems = Counter(found.problem for found in proof.mismatches)
    tally = ", ".join(f"{count:,} {problem}" for problem, count in problems.most_common())
    out.print(f"Not proved: {tally}. `twin write` brings the catalog up to date.", style="red")


def _counts(numbers: Mapping[str, int]) -> list[str]:
    return [counted(number, noun) for noun, number in numbers.items() if number]
