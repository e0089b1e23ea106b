"""Drawing the demo's summary for a terminal."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from datahub_twin.cli.drawing import indented_table
from datahub_twin.cli.ghosts import render_scan
from datahub_twin.cli.publish import render_findings_written, render_proof, render_written
from datahub_twin.cli.witness_view import show_witnesses
from datahub_twin.demo.generated import OnGeneratedRows
from datahub_twin.demo.migration import MigrationResult
from datahub_twin.demo.tour import Tour
from datahub_twin.evidence.records import Experiment, Noticed, Status
from datahub_twin.faults.kinds import parse_fault
from datahub_twin.phrases import counted, listed

_MOST_TESTS = 6


def render_tour(out: Console, tour: Tour, folder: Path) -> None:
    """What was done, then what it found and what to try. The predictors' grades are in `--json` and the report."""
    _heading(out, "Breaking a copy of the warehouse")
    datasets = counted(len(tour.reading.estate.datasets), "dataset")
    out.print(f"The catalog lists {datasets}. Twin applied each fault to a copy, and rebuilt what lies below it.\n")
    for experiment in tour.experiments:
        _render_experiment(out, experiment)
    if tour.generated:
        _heading(out, "Without reading a row")
        _render_generated(out, tour.generated, tour.experiments)
    if tour.migration:
        _heading(out, "ML features that lost their column")
        _render_migration(out, tour.migration)
    _heading(out, "Writing the results to the catalog")
    render_written(out, tour.written)
    render_proof(out, tour.proof)
    _heading(out, "What Twin found")
    findings = indented_table("", "")
    findings.show_header = False
    for number, finding in enumerate(_findings(tour), start=1):
        findings.add_row(f"{number}.", Text(finding))
    out.print(findings)
    _heading(out, "What to try next")
    out.print(f"  cd {shlex.quote(str(folder))}", soft_wrap=True)
    steps = {shlex.join(["twin", *arguments]): purpose for arguments, purpose in _next_steps(tour)}
    for step, purpose in steps.items():
        out.print(Text.assemble(f"  {step.ljust(max(map(len, steps)))}", (f"  # {purpose}", "dim")), soft_wrap=True)
    out.print("\nFor your own project, start with `twin init`: Twin's docs/start.md has the steps.")


def _findings(tour: Tour) -> Iterator[str]:
    for experiment in _silent(tour):
        damage = counted(len(experiment.damaged), "table or chart", "tables and charts")
        finding = f"{_title(experiment)}: {damage} would be wrong, while every build and test passes."
        if missed := experiment.grades["column_lineage"].missed:
            finding += f" The catalog's column lineage misses {listed(missed, 1)}."
        yield finding
    top = tour.ranking.assets[0]
    yield f"The most fragile asset is {top.asset}: a fault there can damage {counted(top.blast_radius, 'other')}."
    if tour.migration and (broken := [each for each in tour.migration.found.features if each.problem]):
        models = sorted({model.name for each in broken for model in each.models})
        features = f"{counted(len(broken), 'ML feature')} ({listed([each.name for each in broken], 1)})"
        yield f"A migration broke {features}, which puts {listed(models) or 'no model'} at risk."


def _next_steps(tour: Tour) -> Iterator[tuple[list[str], str]]:
    experiment = (_silent(tour) or tour.experiments)[0]
    yield ["impact", tour.ranking.assets[0].asset], "is it safe to drop or change?"
    if experiment.damaged:
        yield ["why", experiment.damaged[0]], "what can make it wrong?"
    yield ["repair", "--select", experiment.asset], "which dbt tests would notice?"
    yield ["run", f"scenarios/{experiment.scenario}.yml"], "every victim, and how well lineage predicted them"
    yield ["sweep", "--budget", "1m"], "break many more columns, in every way"


def _silent(tour: Tour) -> list[Experiment]:
    return [experiment for experiment in tour.experiments if experiment.noticed is Noticed.SILENT]


def _title(experiment: Experiment) -> str:
    return experiment.title or str(parse_fault(experiment.fault))


def _render_experiment(out: Console, experiment: Experiment) -> None:
    """A few lines. `twin run` and the report name every victim."""
    out.print(Text.assemble((_title(experiment), "bold"), f"  ({parse_fault(experiment.fault)})"))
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


def _render_generated(out: Console, generated: OnGeneratedRows, experiments: Sequence[Experiment]) -> None:
    experiment = generated.experiment
    real = next(each for each in experiments if each.key == experiment.key)
    both = set(real.damaged) & set(experiment.damaged)
    out.print(f"{parse_fault(experiment.fault)} again, on rows that Twin made from the SQL alone", style="bold")
    _indented(out, f"They show {len(both)} of the {counted(len(real.damaged), 'victim')} that the real rows showed.")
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
