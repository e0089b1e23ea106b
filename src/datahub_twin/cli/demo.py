"""`twin demo`."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from datahub_twin.cli.common import Invocation, command, console
from datahub_twin.cli.output import tell
from datahub_twin.cli.read import document as reading_document
from datahub_twin.errors import InputError
from datahub_twin.paths import with_home

if TYPE_CHECKING:
    from datahub_twin.demo.tour import Tour


@command(reads=False)
@click.argument("name", metavar="[commerce|operations]", default="commerce")
@click.option(
    "--dir",
    "folder",
    type=click.Path(path_type=Path),
    metavar="D",
    help="Where to leave the workspace (default: ./twin-demo/<estate>).",
)
def demo(call: Invocation, name: str, folder: Path | None) -> None:
    """Build a demo estate, and run every stage on it.

    It leaves a workspace in which the other commands work.
    """
    from datahub_twin.cli.demo_view import render_tour
    from datahub_twin.demo.description import load_estate
    from datahub_twin.demo.folder import CONFIG, build_workspace
    from datahub_twin.demo.tour import fill_catalog, take_tour

    estate = load_estate(name)
    folder = with_home(folder or Path("twin-demo", estate.name))
    if call.config_file not in (Path(CONFIG), folder / CONFIG):
        raise InputError("`twin demo` writes its own config file.", "Choose its folder with --dir.")
    activity = build_workspace(estate, folder)
    call.config_file = folder / CONFIG
    fill_catalog(call.workspace, estate, activity)
    tour = take_tour(call.workspace, estate)

    built = {"estate": estate.name, "workspace": str(folder.resolve()), "executions": sum(activity.executions.values())}
    call.show({**built, **_document(tour)}, lambda out: render_tour(out, tour, folder))
    if not call.as_json:
        console().print(f"\nOpen the report: {tour.report.page.as_uri()}", style="bold", soft_wrap=True)
    if tour.errors:
        tell(f"Error: {tour.errors[0].scenario}: {tour.errors[0].detail}.")
        raise click.exceptions.Exit(2)
    if not tour.proof.holds:
        raise click.exceptions.Exit(1)


def _document(tour: Tour) -> dict[str, Any]:
    """Each stage as its own command prints it."""
    from datahub_twin.evidence.records import pool

    migration, generated = tour.migration, tour.generated
    return {
        "read": reading_document(tour.reading),
        "experiments": [experiment.to_json() for experiment in tour.experiments],
        "grades": {predictor: grade.model_dump(mode="json") for predictor, grade in pool(tour.experiments).items()},
        "generated": generated and {**generated.experiment.to_json(), "coverage": asdict(generated.coverage)},
        "rank": tour.ranking.to_json(),
        "ghosts": migration and migration.found.to_json(),
        "ghosts_afterwards": migration and migration.afterwards.to_json(),
        "write": tour.written.model_dump(mode="json"),
        "prove": tour.proof.model_dump(mode="json"),
        "report": tour.report.to_json(),
    }
