"""How the answers of `twin impact`, `twin why` and `twin profile` are drawn."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TypeVar

from rich.console import Console
from rich.text import Text

from datahub_twin.answers.model import Grounds, Impact, Need, Suspect, Suspects, Target, Threat, Threats
from datahub_twin.answers.words import fault_text, faults_by_place, grounds_of_impact, grounds_text, noticed_text
from datahub_twin.cli.drawing import ruled_table, show_notes
from datahub_twin.evidence.profile import SourceProfile
from datahub_twin.evidence.records import Noticed
from datahub_twin.phrases import and_more, counted, listed

Item = TypeVar("Item")

_ROWS = 15
_STYLES = {Need.USED: "bold red", Need.UNUSED: "bold green", Need.UNKNOWN: "bold yellow"}
_HEADINGS = {
    Noticed.SILENT: "Silent: every build and test passes",
    Noticed.UNKNOWN: "Perhaps silent: not all that could notice was run",
    Noticed.CAUGHT: "Caught by a test",
    Noticed.LOUD: "Loud: a build or a query fails",
}


def first(items: Sequence[Item], everything: bool, most: int = _ROWS) -> Sequence[Item]:
    return items if everything else items[:most]


def show_rest(out: Console, total: int, shown: int, noun: str = "") -> None:
    if more := and_more(total, shown):
        out.print(f"... {more}{' ' if noun else ''}{noun}; --all lists them.", style="dim")


def show_impact(out: Console, answer: Impact, everything: bool) -> None:
    verdict = Text(answer.verdict, _STYLES[answer.verdict])
    out.print(Text.assemble((f"{Target(answer.asset, answer.column)}: ", "bold"), verdict))
    out.print(" ".join(answer.reasons))
    out.print(grounds_of_impact(answer))
    if answer.victims:
        outcomes = Counter(victim.outcome for victim in answer.victims)
        counts = ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.items())
        out.print(f"\nUnder {fault_text(answer.fault or {})}: {counts}", style="bold")
        has_owners = any(victim.owners for victim in answer.victims)
        table = ruled_table("Asset", "Outcome", *(["Owners"] if has_owners else []), "Why")
        victims = answer.leading_victims()
        for victim in first(victims, everything):
            why = f"in {listed(victim.columns)}" if victim.columns else victim.why
            table.add_row(victim.asset, victim.outcome, *([listed(victim.owners, 2)] if has_owners else []), why)
        out.print(table)
        show_rest(out, len(victims), table.row_count)
        if owners := Counter(owner for victim in victims for owner in victim.owners).most_common():
            out.print(
                f"Owners to tell: {listed(owners, len(owners) if everything else 8, lambda o: f'{o[0]} ({o[1]})')}"
            )
    if answer.tests and answer.victims:
        out.print(f"Tests that fail without it: {listed(answer.tests, len(answer.tests) if everything else 3)}")
    if changes := [change for change in answer.changes if change.victims]:
        out.print("\nIf it changes instead", style="bold")
        table = ruled_table(
            "Fault", "Victims", "Consumers at risk", "Noticed", numbers=("Victims", "Consumers at risk")
        )
        for change in changes:
            table.add_row(fault_text(change.fault), str(change.victims), str(change.consumers), noticed_text(change))
        out.print(table)
    show_notes(out, answer.notes)


def show_threats(out: Console, answer: Threats, everything: bool) -> None:
    target, faults = Target(answer.asset, answer.column), answer.faults
    if not faults:
        out.print(f"Twin knows of no fault that reaches {target}.", style="bold")
    else:
        sources = counted(len(answer.by_source()), "source")
        out.print(f"{target} can be damaged by {counted(len(faults), 'fault')} in {sources}", style="bold")
        out.print(f"Basis: {grounds_text(faults)}.")
    groups: dict[Noticed, dict[str, list[Threat]]] = defaultdict(lambda: defaultdict(list))
    for threat in faults:
        groups[threat.noticed or Noticed.UNKNOWN][threat.fault["asset"]].append(threat)
    for noticed, by_source in groups.items():
        out.print(f"\n{_HEADINGS[noticed]} ({sum(map(len, by_source.values())):,})", style="bold")
        if noticed in (Noticed.CAUGHT, Noticed.LOUD) and not everything:
            out.print(listed(by_source.items(), 6, lambda pair: f"{pair[0]} ({len(pair[1])})"))
            continue
        table = ruled_table("Source", "Where", "Faults")
        shown = first(list(by_source), everything, 8)
        for source in shown:
            for row, (place, kinds) in enumerate(faults_by_place(by_source[source]).items()):
                table.add_row("" if row else source, place, ", ".join(kinds))
        out.print(table)
        show_rest(out, len(by_source), len(shown))
    show_notes(out, answer.notes)


def show_suspects(out: Console, answer: Suspects, everything: bool) -> None:
    target = Target(answer.asset, answer.column)
    if answer.suspects:
        out.print(
            f"{counted(len(answer.suspects), 'change')} in the sources can explain damage to {target}", style="bold"
        )
    else:
        out.print(f"Twin found no change in the sources that can explain damage to {target}.", style="bold")
    out.print(
        f"Compared {counted(answer.compared, 'table')} with the profile of {answer.profiled_at:%Y-%m-%d %H:%M} UTC."
    )
    _show_reaching(out, answer.suspects, target, everything)
    if answer.before_the_profile:
        out.print("\nChanges that a sweep found, and that the profile already holds", style="bold")
        _show_reaching(out, answer.before_the_profile, target, everything)
    if answer.elsewhere:
        out.print("\nChanges that do not reach it", style="bold")
        for suspect in (others := first(answer.elsewhere, everything, 5)):
            remarks = "; ".join(filter(None, (suspect.basis, suspect.run_results)))
            out.print(f"{fault_text(suspect.fault)}: {suspect.evidence} ({remarks})")
        show_rest(out, len(answer.elsewhere), len(others))
    show_notes(out, answer.notes)


def _show_reaching(out: Console, suspects: Sequence[Suspect], target: Target, everything: bool) -> None:
    shown = first(suspects, everything, 8)
    for number, suspect in enumerate(shown, 1):
        out.print(Text.assemble(f"\n{number}. ", (fault_text(suspect.fault), "bold"), f": {suspect.evidence}"))
        out.print(f"   {_reach(suspect, target)}")
        if suspect.run_results:
            out.print(f"   Against the run: {suspect.run_results}.")
    show_rest(out, len(suspects), len(shown))


def _reach(suspect: Suspect, target: Target) -> str:
    if suspect.basis is Grounds.TESTED and suspect.rows:
        what = f"leaves {target} {suspect.outcome}" if suspect.outcome else f"lies in {target.asset} itself"
        return f"Tested on {suspect.rows.words}: such a fault {what}."
    return f"Predicted, not tested: such a fault can reach {target}."


def show_profile(out: Console, profile: SourceProfile) -> None:
    tables = profile.tables.values()
    columns, rows = sum(len(table.columns) for table in tables), sum(table.rows for table in tables)
    sizes = f"{counted(len(tables), 'table')} ({counted(columns, 'column')}, {counted(rows, 'row')})"
    out.print(f"Stored the profile of {sizes}. `twin why NAME --now` compares with it.")
    show_notes(out, (f"{name} is left out: {lost.reason}" for name, lost in profile.unprofiled.items()))
