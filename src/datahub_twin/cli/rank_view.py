"""Drawing a ranking, one asset's score, or an owner's departure for a terminal."""

from rich.console import Console

from datahub_twin.cli.drawing import ruled_table, show_notes
from datahub_twin.estate.urns import entity_id
from datahub_twin.phrases import and_more, counted
from datahub_twin.rank.departure import Departure
from datahub_twin.rank.model import Ranking, Score

_SHIFTS = 20
_PARTS = {"blast": "Blast", "exposure": "Expos", "recovery": "Recov", "concentration": "Conc", "blindness": "Blind"}
_MEANINGS = {
    "blast": "how much it damages",
    "exposure": "how much that is queried",
    "recovery": "how hard it is to restore",
    "concentration": "how few own it",
    "blindness": "how little is tested",
}
_SIGNS = {"measured": "*", "partly_measured": "+", "inferred": " ", "unknown": "?"}


def render_ranking(out: Console, ranking: Ranking, top: int) -> None:
    # A part that is the same everywhere, as where the catalog has no owners, tells no asset from another.
    used = [score for score in ranking.assets if score.fragility_if_used is None]
    parts = [name for name in _PARTS if len({score.parts[name].value for score in used}) != 1 or len(used) == 1]
    headings = ("#", "Asset", "Fragility", "Victims", *(_PARTS[name] for name in parts), "Context", "Evidence")
    table = ruled_table(*headings, numbers=("#", "Fragility", "Victims"))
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


def render_departure(out: Console, departure: Departure) -> None:
    out.print(f"If {entity_id(departure.owner)} left (simulated in the graph, not verified)", style="bold")
    owned = counted(len(departure.owned), "asset")
    out.print(f"Owns {owned}, of which {len(departure.orphaned)} would have no active owner.")
    if departure.orphaned:
        out.print(f"Orphaned: {', '.join(departure.orphaned)}")
    if departure.shifts:
        table = ruled_table("Asset", "Rank", "Fragility", "Bus factor")
        for shift in sorted(departure.shifts, key=lambda s: round(s.fragility[0] - s.fragility[1], 2))[:_SHIFTS]:
            pairs = (shift.rank, [f"{value:.2f}" for value in shift.fragility], shift.bus_factor)
            table.add_row(shift.asset, *(f"{before} -> {after}" for before, after in pairs))
        out.print(table)
    if more := and_more(len(departure.shifts), _SHIFTS):
        out.print(f"... {more} that move less; --json lists them all.", style="dim")
    show_notes(out, departure.notes)


def render_score(out: Console, ranking: Ranking, score: Score) -> None:
    place = f"rank {score.rank} of {len(ranking.assets)}"
    out.print(f"{score.asset}: fragility {score.fragility}, {place}, {score.verification}", style="bold")
    table = ruled_table("Part", "Value", "Weight", "Points", "Basis", "Why", numbers=("Value", "Weight", "Points"))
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


def _words(key: str) -> str:
    return key.replace("_", " ")


def _ratio(value: float | None) -> str:
    return "unknown" if value is None else f"{value:.2f}"


def _known(value: object) -> str:
    return "unknown" if value is None else str(value)
