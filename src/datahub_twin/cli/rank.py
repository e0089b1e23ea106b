"""`twin rank`, and the way a ranking or a departure is drawn."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import click

from datahub_twin.cli.common import Invocation, command
from datahub_twin.errors import InputError
from datahub_twin.estate.urns import entity_id
from datahub_twin.phrases import and_more, counted

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table

    from datahub_twin.rank.departure import Departure
    from datahub_twin.rank.model import Ranking, Score

_ROWS = 20
_PARTS = {"blast": "Blast", "exposure": "Expos", "recovery": "Recov", "concentration": "Conc", "blindness": "Blind"}
_MEANINGS = {
    "blast": "how much it damages",
    "exposure": "how much that is queried",
    "recovery": "how hard it is to restore",
    "concentration": "how few own it",
    "blindness": "how little is tested",
}
_SIGNS = {"measured": "*", "partly_measured": "+", "inferred": " ", "unknown": "?"}


@command()
@click.option("--top", type=click.IntRange(min=1), metavar="N", help=f"Show N assets (default: {_ROWS}; all as JSON).")
@click.option("--explain", metavar="ASSET", help="Show what went into each part of one asset's score.")
@click.option("--refresh-usage", is_flag=True, help="First take a new snapshot of the warehouse's query counts.")
def rank(call: Invocation, top: int | None, explain: str | None, refresh_usage: bool) -> None:
    """Rank the assets by fragility."""
    from datahub_twin import api
    from datahub_twin.api.declared import with_declared_consumers

    workspace = call.workspace
    if refresh_usage and workspace.config.rank.usage != "warehouse":
        raise InputError("--refresh-usage reads the warehouse's query counts.", "Set rank.usage to warehouse first.")
    name = None if explain is None else with_declared_consumers(workspace).find(explain).name
    if refresh_usage:
        api.refresh_usage(workspace)
    ranking = api.rank(workspace)
    shown = ranking.assets[:top] if name is None else tuple(s for s in ranking.assets if s.asset == name)

    def render(out: Console) -> None:
        if name is None:
            render_ranking(out, ranking, top or _ROWS)
        else:
            _render_score(out, ranking, shown[0])

    call.show(ranking.model_copy(update={"assets": shown}).to_json() if call.as_json else {}, render, timeless=True)


def render_ranking(out: Console, ranking: Ranking, top: int = _ROWS) -> None:
    # A part that is the same everywhere, as where the catalog has no owners, tells no asset from another.
    used = [score for score in ranking.assets if score.fragility_if_used is None]
    parts = [name for name in _PARTS if len({score.parts[name].value for score in used}) != 1 or len(used) == 1]
    headings = ("#", "Asset", "Fragility", "Victims", *(_PARTS[name] for name in parts), "Context", "Evidence")
    table = plain_table(*headings, right=("#", "Fragility", "Victims"))
    for score in ranking.assets[:top]:
        table.add_row(
            str(score.rank),
            score.asset + (" !" if score.single_point_of_failure else ""),
            f"{score.fragility:.1f}",
            str(score.blast_radius),
            *(f"{score.parts[name].value:.2f}{_SIGNS[score.parts[name].basis]}" for name in parts),
            f"{score.confidence.value:.2f}",
            score.verification,
        )
    out.print(f"The {table.row_count} most fragile of {counted(len(ranking.assets), 'asset')}", style="bold")
    out.print(table)
    mark = "! single point of failure   " if any(s.single_point_of_failure for s in ranking.assets[:top]) else ""
    out.print(f"{mark}* measured   + partly measured   ? no data   else inferred", style="dim")
    if parts:
        out.print("; ".join(f"{_PARTS[name]}: {_MEANINGS[name]}" for name in parts) + ".", style="dim")
    if unused := len(ranking.assets) - len(used):
        out.print(f"Last, at 0: {counted(unused, 'dataset')} that nothing is known to read.", style="dim")
    show_notes(out, ranking.notes)


def render_departure(out: Console, departure: Departure, top: int = _ROWS) -> None:
    out.print(f"If {entity_id(departure.owner)} left (simulated in the graph, not verified)", style="bold")
    owned = counted(len(departure.owned), "asset")
    out.print(f"Owns {owned}, of which {len(departure.orphaned)} would have no active owner.")
    if departure.orphaned:
        out.print(f"Orphaned: {', '.join(departure.orphaned)}")
    if departure.shifts:
        table = plain_table("Asset", "Rank", "Fragility", "Bus factor")
        for shift in sorted(departure.shifts, key=lambda s: round(s.fragility[0] - s.fragility[1], 2))[:top]:
            pairs = (shift.rank, [f"{value:.2f}" for value in shift.fragility], shift.bus_factor)
            table.add_row(shift.asset, *(f"{before} -> {after}" for before, after in pairs))
        out.print(table)
    if more := and_more(len(departure.shifts), top):
        out.print(f"... {more} that move less; --json lists them all.", style="dim")
    show_notes(out, departure.notes)


def plain_table(*headings: str, right: Iterable[str] = ()) -> Table:
    from rich import box
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in headings:
        table.add_column(heading, justify="right" if heading in right else "left", overflow="fold")
    return table


def _render_score(out: Console, ranking: Ranking, score: Score) -> None:
    place = f"rank {score.rank} of {len(ranking.assets)}"
    out.print(f"{score.asset}: fragility {score.fragility}, {place}, {score.verification}", style="bold")
    table = plain_table("Part", "Value", "Weight", "Points", "Basis", "Why", right=("Value", "Weight", "Points"))
    for name, part in score.parts.items():
        weight = ranking.weights[name]
        inputs = ", ".join(f"{_words(key)} {_known(value)}" for key, value in part.inputs.items())
        numbers = (f"{part.value:.2f}", f"{weight:.2f}", f"{100 * weight * part.value:.1f}")
        table.add_row(name, *numbers, _words(part.basis), f"{part.why}\n{inputs}".strip())
    out.print(table)
    confidence = score.confidence
    facets = ", ".join(f"{name} {value:.2f}" for name, value in confidence.facets.items())
    out.print()
    if ranking.has_cost_rates:
        out.print(f"Cost of an incident: {score.blast_cost:,.2f} {ranking.currency}")
    out.print(f"Bus factor: {_known(score.bus_factor)}")
    out.print(f"Single point of failure: {'yes' if score.single_point_of_failure else 'no'}")
    out.print(f"Context confidence: {confidence.value:.2f}, {confidence.state} ({facets})")
    out.print(f"  {confidence.evidence}")
    if score.experiments:
        out.print(
            f"Over {counted(score.experiments, 'experiment')}: silent share {_ratio(score.silent_share)}, "
            f"the catalog's precision {_ratio(score.catalog_precision)} and recall {_ratio(score.catalog_recall)}"
        )
    show_notes(out, ranking.notes)


def show_notes(out: Console, notes: Iterable[str]) -> None:
    for note in notes:
        out.print(f"Note: {note}", style="yellow")


def _words(key: str) -> str:
    return key.replace("_", " ")


def _ratio(value: float | None) -> str:
    return "unknown" if value is None else f"{value:.2f}"


def _known(value: object) -> str:
    return "unknown" if value is None else str(value)
