"""Drawing a sweep's scorecard for a terminal."""

from collections import Counter
from collections.abc import Sequence

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from datahub_twin.cli.drawing import indented_table
from datahub_twin.cli.experiment_view import grade_cells
from datahub_twin.evidence.coverage import Coverage
from datahub_twin.evidence.emulation import Emulation
from datahub_twin.evidence.records import Noticed, Status
from datahub_twin.experiment.confirming import Confirmation, Held
from datahub_twin.experiment.missing_edges import grouped
from datahub_twin.experiment.scorecard import Scorecard
from datahub_twin.experiment.shares import FewNulls
from datahub_twin.experiment.sweep import Sweep
from datahub_twin.faults.kinds import parse_fault
from datahub_twin.phrases import and_more, counted, listed
from datahub_twin.predict.model import PREDICTORS

_SHOWN = 8
_HELD = {
    Held.HELD: ("held", "green"),
    Held.NOT_HELD: ("did not hold", "yellow"),
    Held.NOT_TRIED: ("could not be tried", "red"),
}


def show_sweep(console: Console, sweep: Sweep) -> None:
    card = sweep.scorecard
    ran = counted(sweep.ran, "experiment")
    parts = [f"{ran} ran on {sweep.rows.words} in {sweep.seconds:.1f} s (rebuilt by {sweep.rebuild})"]
    for count, words in (
        (sweep.reused, "reused from earlier evidence"),
        (card.statuses.get("not_applicable", 0), "of all could change nothing"),
        (sweep.left, "left for the next sweep by the budget"),
    ):
        parts += [f"{count:,} {words}"] if count else []
    console.print("; ".join(parts) + ".", style="bold")
    if sweep.emulation:
        _show_emulation(console, sweep.emulation)
    if sweep.coverage:
        show_coverage(console, sweep.coverage)
    _show_noticed(console, card)
    if sweep.few_nulls:
        _show_few_nulls(console, sweep.few_nulls)
    _show_grades(console, card)
    for group, missing in grouped(card.missing_edges).items():
        proofs = [(f"{edge}  ({edge.why})\n  {edge.replay}",) for edge in missing]
        _section(console, f"Missing edges: {group.heading}", proofs, ("edge, and the command that proves it",))
    for title, edges in (
        ("Edges to what does not exist", card.dangling_edges),
        ("False edges", card.false_edges),
        ("Edges that the data never exercised", card.unexercised_edges),
    ):
        _section(console, title, [(str(edge), edge.why) for edge in edges], ("edge", "why"))
    if sweep.not_swept:
        rows = [(source.asset, source.reason) for source in sweep.not_swept]
        _section(console, "Sources that were not swept", rows, ("asset", "why"))
    if sweep.errors:
        failed = [(str(parse_fault(e.fault)), e.detail or "") for e in sweep.errors]
        _section(console, "Experiments that could not be carried out", failed, ("fault", "why"))
    if sweep.confirmations is not None:
        _show_confirmations(console, sweep.confirmations)
    for note in sweep.notes:
        console.print(f"Note: {note}", style="dim")


def _show_emulation(console: Console, emulation: Emulation) -> None:
    built = f"{emulation.built:,} of {emulation.models:,}"
    console.print(f"Models that build in emulation: {built}, {len(emulation.stand_ins):,} with a stand-in function.")
    if emulation.not_built:
        _section(console, "What could not be built", list(emulation.not_built.items()), ("name", "why"))


def _show_grades(console: Console, card: Scorecard) -> None:
    console.print("\nPrecision / recall, pooled", style="bold")
    table = indented_table("fault", *PREDICTORS, numbers=PREDICTORS)
    for kind, grades in (*card.grades_by_kind.items(), ("all", card.grades)):
        if grades:
            cells = (" / ".join(grade_cells(grades[predictor])) for predictor in PREDICTORS)
            table.add_row(kind, *cells, style="bold" if kind == "all" else None)
    console.print(table)
    for caveat in card.caveats:
        console.print(Padding(caveat, (0, 0, 0, 2), expand=False), style="dim")


def show_coverage(console: Console, coverage: Coverage) -> None:
    console.print("\nWhat the generated rows cover", style="bold")
    console.print(f"  {coverage}")
    for title, heading, entries in (
        ("Models without rows", "model", coverage.without_rows),
        ("Dependencies that are not shown, and may be real", "dependency", coverage.not_shown),
    ):
        if entries:
            rows = [(str(entry), f"{entry.reason}\n{entry.hint}".strip()) for entry in entries]
            _section(console, title, rows, (heading, "why, and what would help"))


def _show_confirmations(console: Console, confirmations: Sequence[Confirmation]) -> None:
    if not confirmations:
        console.print("\nThere is no finding to confirm on real rows.", style="bold")
        return
    counts = Counter(each.result for each in confirmations)
    tally = ", ".join(f"{counts[result]:,} {words}" for result, (words, _) in _HELD.items() if counts[result])
    console.print(f"\nRepeated on {confirmations[0].rows.words}: {tally}", style="bold")
    table = indented_table("result", "fault", "on generated rows", f"on {confirmations[0].rows.words}")
    for each in confirmations:
        table.add_row(Text(*_HELD[each.result]), *map(Text, (str(parse_fault(each.fault)), each.finding, each.detail)))
    console.print(table)


def _show_noticed(console: Console, card: Scorecard) -> None:
    console.print("\nWould anything notice?", style="bold")
    if not (total := sum(card.noticed.values())):
        applied = card.statuses.get(Status.RAN, 0)
        if applied:
            console.print(f"  No damage was observed in {counted(applied, 'experiment')}.")
        else:
            console.print("  No fault was applied, so nothing is known.")
        return
    words = {"loud": "loud (a build fails)", "caught": "caught by a test", "silent": "silent"}
    unknown = card.noticed["unknown"]
    if total > unknown:
        shares = (f"{card.noticed_shares[word]:.0%} {text}" for word, text in words.items())
        console.print(f"  Of {counted(total - unknown, 'damaging fault')}: {', '.join(shares)}.")
    if unknown:
        why = "something that could have noticed was not run"
        console.print(f"  Unknown for {counted(unknown, 'other' if total > unknown else 'damaging fault')}: {why}.")
        _section(
            console, "What was not run", [(name, f"{n:,}") for name, n in card.not_run.items()], ("name", "faults")
        )
    if card.latent:
        console.print(f"  {card.latent:,} do damage that the next incremental run would hide.")
    rows = [(str(parse_fault(found.fault)), listed(found.reaches, 2)) for found in card.silent_reaching_consumers]
    _section(console, "Silent faults that reach a chart, a dashboard or a model", rows, ("fault", "reaches"))


def _show_few_nulls(console: Console, tried: Sequence[FewNulls]) -> None:
    passing = [each for each in tried if each.noticed in (Noticed.SILENT, Noticed.UNKNOWN)]
    rows = [(f"{each.asset}.{each.column}", "caught", str(each.noticed)) for each in passing]
    share = f"{tried[0].share:.0%}"
    columns = f"Of {counted(len(tried), 'null column')} that a test catches"
    if rows:
        _section(console, f"{columns}, not caught with {share} null", rows, ("column", "all null", f"{share} null"))
    else:
        console.print(f"\n{columns}, none did unnoticed damage with {share} null.")


def _section(console: Console, title: str, rows: Sequence[Sequence[str]], headings: Sequence[str]) -> None:
    console.print(f"\n{title}: {len(rows):,}", style="bold")
    if rows:
        table = indented_table(*headings)
        for row in rows[:_SHOWN]:
            table.add_row(*map(Text, row))
        console.print(table)
    if more := and_more(len(rows), _SHOWN):
        console.print(f"  {more}; --json lists them all", style="dim")
