"""Drawing an experiment and grades for a terminal."""

from collections.abc import Mapping

from rich.console import Console
from rich.text import Text

from datahub_twin.cli.drawing import indented_table
from datahub_twin.evidence.amounts import amount_lines
from datahub_twin.evidence.records import (
    Experiment,
    Grade,
    Noticed,
    Observation,
    Outcome,
    PooledGrade,
    Reason,
    RowKind,
    Status,
)
from datahub_twin.faults.kinds import parse_fault
from datahub_twin.phrases import and_more, listed

_SHOWN = 6
_STYLES = {Outcome.FAILED: "red", Outcome.BLOCKED: "magenta", Outcome.CHANGED: "yellow"}
_NOTICED = {
    Noticed.LOUD: "Loud: a build or a query fails.",
    Noticed.CAUGHT: "Caught: nothing fails to build, but a data test notices.",
    Noticed.SILENT: "Silent: nothing fails, and no data test notices.",
    Noticed.UNKNOWN: "Unknown: nothing that Twin ran notices, but something that could have was not run.",
}


def figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


def grade_cells(grade: Grade | PooledGrade) -> tuple[str, str]:
    return figure(grade.precision), figure(grade.recall)


def show_experiment(console: Console, experiment: Experiment) -> None:
    fault = str(parse_fault(experiment.fault))
    console.print(Text.assemble((experiment.title or fault, "bold"), f"  ({fault})" if experiment.title else ""))
    if experiment.rows is not RowKind.FULL:
        console.print(f"  On {experiment.rows.words}.", style="dim")
    if experiment.status is not Status.RAN:
        console.print(f"  {experiment.status.replace('_', ' ').capitalize()}: {experiment.detail}.")
        return
    if experiment.also_faulted:
        console.print(f"  Stalled with it: {listed(experiment.also_faulted, _SHOWN)}")
    _show_outcomes(console, experiment)
    if experiment.noticed:
        console.print(f"  {_NOTICED[experiment.noticed]}", style="bold red" if experiment.noticed == "silent" else "")
    if experiment.noticed in (None, Noticed.UNKNOWN):
        for name, why in list(experiment.not_run.items())[:_SHOWN]:
            console.print(f"  Not run: {name} ({why})")
        if more := and_more(len(experiment.not_run), _SHOWN):
            console.print(f"  {more}; --json lists them all", style="dim")
    for label, names in (
        ("Tests that fail", experiment.caught_by),
        ("Tests that warn", experiment.warned_by),
        ("Consumers at risk", experiment.at_risk),
    ):
        if names:
            console.print(f"  {label}: {listed(names, _SHOWN)}")
    if experiment.queries:
        hit = sum(observation.damaged for observation in experiment.queries.values())
        console.print(f"  The catalog's queries: {hit} of the {len(experiment.queries)} below the fault were damaged")
    _show_grades(console, experiment.grades)
    for note in dict.fromkeys((*experiment.notes, *(n for grade in experiment.grades.values() for n in grade.notes))):
        console.print(f"  Note: {note}", style="dim")


def _show_outcomes(console: Console, experiment: Experiment) -> None:
    observed = experiment.observed
    table = indented_table("asset", "outcome", "what happened")
    for name in sorted(experiment.damaged, key=lambda name: list(_STYLES).index(observed[name].outcome)):
        outcome = observed[name].outcome
        table.add_row(Text(name), Text(outcome, _STYLES[outcome]), Text(_what_happened(observed[name])))
    console.print(table if table.rows else "  No damage was observed.")
    _show_amounts(console, experiment)
    if unchanged := sum(observation.outcome is Outcome.UNCHANGED for observation in observed.values()):
        console.print(f"  Unchanged: {unchanged}", style="dim")
    for reason in sorted({observation.reason for observation in observed.values() if observation.reason}):
        names = [name for name, observation in observed.items() if observation.reason is reason]
        if reason is Reason.NOT_SHOWN:
            console.print(f"  Not shown, though the SQL may carry the fault there: {listed(names, _SHOWN)}")
        else:
            console.print(f"  Unobserved ({reason.replace('_', ' ')}): {listed(names, _SHOWN)}", style="dim")
    if unstable := [f"{name}.{column}" for name, seen in observed.items() for column in seen.unstable_columns]:
        console.print(f"  Unstable, so not compared: {listed(unstable, _SHOWN)}", style="dim")


def _show_amounts(console: Console, experiment: Experiment) -> None:
    table = indented_table("asset", "how much")
    for name in sorted(experiment.amounts, key=lambda name: (name != experiment.asset, name)):
        if lines := amount_lines(experiment.amounts[name], most=4):
            table.add_row(Text(name), Text("\n".join(lines)))
    if table.rows:
        console.print(table)


def _what_happened(observation: Observation) -> str:
    if observation.outcome is Outcome.BLOCKED:
        return f"needs {listed(observation.via, 2)}"
    if observation.rows:
        text = "{:,} rows became {:,}".format(*observation.rows)
    else:
        columns = f"columns: {listed(observation.columns, 4)}" if observation.columns else ""
        text = observation.error or columns or observation.detail or ""
        if observation.detail and text != observation.detail:
            text += f" ({observation.detail})"
    return text + (" (latent: the next incremental run would hide it)" if observation.latent else "")


def _show_grades(console: Console, grades: Mapping[str, Grade]) -> None:
    table = indented_table(
        "predictor", "precision", "recall", "missed", "false alarms", numbers=("precision", "recall")
    )
    for predictor, grade in grades.items():
        table.add_row(
            predictor, *grade_cells(grade), Text(listed(grade.missed, 12)), Text(listed(grade.false_alarms, 3))
        )
    console.print(table)
