"""Drawing a forecast for a terminal."""

from collections.abc import Sequence

from rich.console import Console

from datahub_twin.api.predicting import Forecast
from datahub_twin.cli.drawing import ruled_table, show_notes
from datahub_twin.estate.urns import entity_id
from datahub_twin.phrases import counted, duration, listed
from datahub_twin.predict.model import Victim
from datahub_twin.predict.timeline import Timeline

_LISTED = 8


def render_forecast(out: Console, forecast: Forecast, paths: bool) -> None:
    twin = forecast.predictions["twin"]
    out.print(f"{forecast.fault}: {counted(len(twin.victims), 'victim')} predicted; no fault was applied", style="bold")
    table = ruled_table("Asset", "Outcome", "Columns", "Why")
    for name, victim in sorted(twin.victims.items(), key=lambda entry: (len(entry[1].path), entry[0])):
        table.add_row(name, victim.outcome, listed(victim.columns) or "all", _why(victim, paths))
    if twin.victims:
        out.print(table)
    show_notes(out, twin.notes)

    out.print("\nWhat the catalog alone predicts", style="bold")
    for name, prediction in forecast.predictions.items():
        if prediction is not twin:
            lacks = sorted(twin.victims.keys() - prediction.victims.keys())
            adds = sorted(prediction.victims.keys() - twin.victims.keys())
            differences = [f"{word} {_some(names)}" for word, names in (("without", lacks), ("also", adds)) if names]
            out.print(f"{name}: " + "; ".join([counted(len(prediction.victims), "victim"), *differences]))
    _render_timeline(out, forecast.timeline)


def _render_timeline(out: Console, timeline: Timeline) -> None:
    out.print("\nTime and people (simulated from cadences and owners, not verified)", style="bold")
    waves: dict[str, list[str]] = {}
    for arrival in timeline.arrivals:
        waves.setdefault(_when(arrival.within_seconds), []).append(arrival.asset)
    for when, names in waves.items():
        out.print(f"Hit {when}: {_some(names)}")
    if timeline.consumers:
        first = timeline.consumers[0]
        out.print(f"A consumer sees it {_when(first.within_seconds)}: {first.asset}")
    else:
        out.print("No consumer that the catalog knows is hit.")
    for page in timeline.paged:
        out.print(f"Paged: {entity_id(page.owner)}, for {_some(page.assets)}")
    if timeline.unowned:
        out.print(f"No active owner: {_some(timeline.unowned)}")
    show_notes(out, timeline.notes)


def _why(victim: Victim, paths: bool) -> str:
    hops = victim.path[1:] if paths else victim.path[-1:]
    return "\n".join(hop.why for hop in hops)


def _some(names: Sequence[str]) -> str:
    return listed(names, _LISTED)


def _when(seconds: float | None) -> str:
    if seconds is None:
        return "at an unknown time"
    return f"within {duration(seconds)}" if round(seconds) else "at once"
