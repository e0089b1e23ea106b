"""How the answer of `twin audit` is drawn."""

from collections import defaultdict
from collections.abc import Sequence

from rich.console import Console

from datahub_twin.answers.model import Audit, CheckWorth, Standing
from datahub_twin.cli.answer_views import first, show_rest
from datahub_twin.cli.drawing import ruled_table, show_notes
from datahub_twin.evidence.records import rows_text
from datahub_twin.phrases import counted, listed

_ROWS = 10


def show_audit(out: Console, answer: Audit, everything: bool) -> None:
    experiments = counted(sum(answer.experiments.values()), "experiment")
    rows = f" on {rows_text(answer.experiments)}" if answer.experiments else ""
    out.print(f"{counted(len(answer.tests), 'test')}, held against {experiments}{rows}", style="bold")
    tests: dict[Standing, list[CheckWorth]] = defaultdict(list)
    for test in answer.tests:
        tests[test.standing].append(test)
    if needed := tests[Standing.NEEDED]:
        out.print(f"\nNeeded: together they catch all that any test does ({len(needed)})", style="bold")
        numbers = ("Catches", "Alone", "Else silent")
        table = ruled_table("Test", *numbers, numbers=numbers)
        for test in first(needed, everything, _ROWS):
            table.add_row(test.test, str(test.catches), str(test.catches_alone), str(test.prevents_silent))
        out.print(table)
        show_rest(out, len(needed), table.row_count)
    covered = [f"{test.test}, by {listed(test.covered_by, 1)}" for test in tests[Standing.COVERED]]
    for heading, names in (
        ("Covered by the needed tests", covered),
        ("Never fired", [test.test for test in tests[Standing.NEVER_FIRED]]),
        ("Not tried: no fault reached them, or they could not run", [t.test for t in tests[Standing.NOT_TRIED]]),
        ("Source columns that nothing uses", answer.unused_columns),
        ("Source columns that only tests read", answer.only_tested_columns),
        ("Sources that nothing uses", answer.unused_sources),
        ("Models that nothing uses", answer.unused_models),
        ("Source columns of unknown use; `twin impact` says why", answer.unknown_columns),
        ("Models of unknown use", answer.unknown_models),
    ):
        _show_list(out, heading, names, everything)
    out.print()
    show_notes(out, answer.notes)


def _show_list(out: Console, heading: str, names: Sequence[str], everything: bool) -> None:
    if names:
        out.print(f"\n{heading} ({len(names):,})", style="bold")
        for name in (shown := first(names, everything, _ROWS // 2)):
            out.print(name)
        show_rest(out, len(names), len(shown))
