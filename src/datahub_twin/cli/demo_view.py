"""Drawing the demo's summary for a terminal."""

import shlex
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from datahub_twin.cli.experiment_view import grade_cells, plain_table
from datahub_twin.cli.ghosts import render_scan
from datahub_twin.cli.publish import render_findings_written, render_proof, render_written
from datahub_twin.cli.rank import render_ranking
from datahub_twin.cli.read import render as render_reading
from datahub_twin.cli.witness_view import show_witnesses
from datahub_twin.demo.generated import OnGeneratedRows
from datahub_twin.demo.migration import MigrationResult
from datahub_twin.demo.tour import Tour
from datahub_twin.evidence.records import Experiment, Noticed, Status, pool
from datahub_twin.faults.kinds import parse_fault
from datahub_twin.phrases import counted, listed

_MOST_FRAGILE = 10
_MOST_TESTS = 6


def render_tour(out: Console, tour: Tour, folder: Path) -> None:
    _heading(out, "Read")
    render_reading(out, tour.reading)
    _heading(out, "Predict and break")
    for experiment in tour.experiments:
        _render_experiment(out, experiment)
    _heading(out, "Grade")
    _render_grades(out, tour.experiments)
    if tour.generated:
        _heading(out, "Without reading a row")
        _render_generated(out, tour.generated, tour.experiments)
    _heading(out, "Rank")
    render_ranking(out, tour.ranking, _MOST_FRAGILE)
    if tour.migration:
        _heading(out, "Ghost features")
        _render_migration(out, tour.migration)
    _heading(out, "Write back")
    render_written(out, tour.written)
    render_proof(out, tour.proof)
    _heading(out, "Next")
    for line in (
        f"cd {shlex.quote(str(folder))}",
        f"twin rank --explain {tour.ranking.assets[0].asset}",
        f"twin run scenarios/{tour.experiments[0].scenario}.yml",
        "twin sweep --budget 1m",
        "twin sweep --rows generated --confirm 5",
    ):
        out.print(f"  {line}", soft_wrap=True)


def _render_experiment(out: Console, experiment: Experiment) -> None:
    """A few lines. `twin run` and the report name every victim."""
    fault = str(parse_fault(experiment.fault))
    out.print(Text.assemble((experiment.title or fault, "bold"), f"  ({fault})"))
    if experiment.status is not Status.RAN:
        _indented(out, f"It did not run: {experiment.detail}.")
        return
    damage = {name: experiment.observed[name] for name in experiment.damaged}
    tally = ", ".join(f"{count} {outcome}" for outcome, count in Counter(o.outcome for o in damage.values()).items())
    _indented(out, f"Damage: {tally or 'none'}.")
    failures: dict[str, list[str]] = {}
    for name, observation in damage.items():
        if observation.error:
            failures.setdefault(observation.error, []).append(name)
    for error, names in failures.items():
        _indented(out, f"{listed(names, 1)}: {error}", "red")
    if experiment.noticed is Noticed.SILENT:
        _indented(out, "Silent: nothing fails, and no data test notices.", "bold yellow")
    elif experiment.noticed is Noticed.UNKNOWN:
        _indented(out, f"Unknown: nothing that ran notices, but Twin cannot run {listed(experiment.not_run, 2)}.")
    elif experiment.noticed is Noticed.CAUGHT:
        _indented(out, f"Caught by {listed(experiment.caught_by, _MOST_TESTS)}.")
    grades = (f"{predictor} {' / '.join(grade_cells(grade))}" for predictor, grade in experiment.grades.items())
    _indented(out, f"Precision / recall: {', '.join(grades)}", "dim")


def _render_grades(out: Console, experiments: Sequence[Experiment]) -> None:
    numbers = ("precision", "recall", "hits", "missed", "false alarms")
    table = plain_table("predictor", *numbers, numbers=numbers)
    for predictor, grade in pool(experiments).items():
        table.add_row(predictor, *grade_cells(grade), *map(str, (grade.hits, grade.missed, grade.false_alarms)))
    out.print(f"Pooled over {counted(len(experiments), 'experiment')}", style="bold")
    out.print(table)
    for experiment in experiments:
        for predictor, one in experiment.grades.items():
            if one.missed:
                _indented(out, f"In {experiment.scenario}, {predictor} missed: {', '.join(one.missed)}")


def _render_generated(out: Console, generated: OnGeneratedRows, experiments: Sequence[Experiment]) -> None:
    experiment = generated.experiment
    real = next(each for each in experiments if each.key == experiment.key)
    both = set(real.damaged) & set(experiment.damaged)
    out.print(f"{parse_fault(experiment.fault)} again, on rows that Twin made from the SQL alone", style="bold")
    _indented(out, f"They show {len(both)} of the {counted(len(real.damaged), 'victim')} that the real rows showed.")
    _indented(out, str(generated.coverage))
    show_witnesses(out, [witness for witness in generated.witnesses if witness.rows][:1])


def _render_migration(out: Console, migration: MigrationResult) -> None:
    out.print("A migration runs on the demo's own warehouse, and nobody tells the catalog:", style="bold")
    for statement in migration.sql.splitlines():
        out.print(f"  {statement}", style="dim", soft_wrap=True)
    out.print()
    render_scan(out, migration.found)
    render_findings_written(out, migration.raised)
    out.print("\nThe migration is undone:", style="bold")
    render_scan(out, migration.afterwards)
    render_findings_written(out, migration.retired)


def _indented(out: Console, text: str, style: str = "") -> None:
    out.print(Padding(Text(text, style), (0, 0, 0, 2), expand=False))


def _heading(out: Console, title: str) -> None:
    out.print()
    out.rule(title, align="left")
