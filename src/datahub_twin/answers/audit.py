"""What earns its keep?"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping

from datahub_twin.answers.impact import impact
from datahub_twin.answers.knowledge import Knowledge
from datahub_twin.answers.model import Audit, CheckWorth, Grounds, Need, Standing, Target
from datahub_twin.answers.tried import Tried, is_consumer
from datahub_twin.answers.words import fault_text
from datahub_twin.evidence.records import Noticed, Outcome, RowKind
from datahub_twin.faults.base import Effect
from datahub_twin.faults.kinds import KINDS
from datahub_twin.phrases import counted, listed

CODE_CHANGES = "Tests also guard against changes of code, which a sweep does not try. Do not remove one on this alone."
_LEAVE_NOTHING_TO_TEST = (Effect.RELATION_GONE, Effect.ACCESS_DENIED)
_LISTS = (
    *("unused_columns", "only_tested_columns", "unknown_columns"),
    *("unused_sources", "unused_models", "unknown_models"),
)


def audit(knowledge: Knowledge) -> Audit:
    """What each test catches, and what nothing uses. Give it a `Knowledge` without a predictor: that proves nothing."""
    found: dict[str, list[str]] = {name: [] for name in _LISTS}
    with_unused = set()
    for target in _without_a_tested_use(knowledge):
        if name := _list_for(knowledge, target):
            found[name].append(str(target))
            if name.startswith(Need.UNUSED):
                with_unused.add(target.asset)
    rows = Counter(tried.rows for tried in knowledge.standing if tried.has_run)
    return Audit.model_validate(
        {
            "experiments": {kind: rows[kind] for kind in RowKind if kind in rows},
            "tests": _worth_of_checks(knowledge),
            "notes": tuple(_notes(knowledge, rows, with_unused)),
            **found,
        }
    )


def _without_a_tested_use(knowledge: Knowledge) -> Iterator[Target]:
    """The datasets without a known reader, and the columns of sources in which no fault did damage."""
    for name, asset in knowledge.outline.assets.items():
        if not is_consumer(knowledge.outline, name) and not knowledge.readers(name):
            yield Target(name)
        for column in asset.columns if asset.is_source else ():
            if not any(tried.damaged for tried in knowledge.on.get(Target(name, column), ())):
                yield Target(name, column)


def _list_for(knowledge: Knowledge, target: Target) -> str | None:
    answer = impact(knowledge, target)
    if target.column and answer.verdict is Need.USED:
        is_counted = knowledge.outline.asset(target.asset).query_count
        is_proven = answer.basis is Grounds.TESTED and not answer.victims and not is_counted
        return "only_tested_columns" if answer.tests and is_proven else None
    if target.column:
        return f"{answer.verdict}_columns"
    if knowledge.outline.asset(target.asset).is_source:
        return "unused_sources" if answer.verdict is Need.UNUSED else None
    return None if answer.verdict is Need.USED else f"{answer.verdict}_models"


def _worth_of_checks(knowledge: Knowledge) -> list[CheckWorth]:
    catches: dict[str, list[Tried]] = {check.name: [] for check in knowledge.outline.checks}
    for tried in knowledge.standing:
        for name in tried.caught_by:
            catches.setdefault(name, []).append(tried)
    needed, reached = _needed(catches), _reached_checks(knowledge)
    worths = []
    for name, faults in catches.items():
        alone = [tried for tried in faults if len(tried.caught_by) == 1]
        others: Counter[str] = Counter()
        if name in needed:
            standing = Standing.NEEDED
        elif faults:
            standing = Standing.COVERED
            others.update(other for tried in faults for other in tried.caught_by if other in needed)
        else:
            standing = Standing.NEVER_FIRED if name in reached else Standing.NOT_TRIED
        enough = sorted(other for other, count in others.items() if count == len(faults))
        worths.append(
            CheckWorth(
                test=name,
                catches=len(faults),
                catches_alone=len(alone),
                prevents_silent=sum(tried.noticed is Noticed.CAUGHT for tried in alone),
                standing=standing,
                covered_by=tuple(enough[:1] or sorted(others)),
                faults=tuple(sorted(fault_text(tried.fault) for tried in faults)),
                faults_alone=tuple(sorted(fault_text(tried.fault) for tried in alone)),
            )
        )
    return sorted(worths, key=lambda each: (-each.prevents_silent, -each.catches_alone, -each.catches, each.test))


def _needed(catches: Mapping[str, list[Tried]]) -> set[str]:
    """Tests that together catch all that any does. Of two that cover each other, one is needed."""
    catchers = {id(tried): len(tried.caught_by) for faults in catches.values() for tried in faults}
    needed = set()
    for name in sorted(catches, key=lambda name: (len(catches[name]), name)):
        if any(catchers[id(tried)] == 1 for tried in catches[name]):
            needed.add(name)
        else:
            for tried in catches[name]:
                catchers[id(tried)] -= 1
    return needed


def _reached_checks(knowledge: Knowledge) -> set[str]:
    """Those that read something which a fault changed, and that no experiment names as not run."""
    changed: set[str] = set()
    not_run: set[str] = set()
    for tried in knowledge.standing:
        if tried.has_run and KINDS[tried.fault["kind"]].effect not in _LEAVE_NOTHING_TO_TEST:
            changed.update(tried.faulted)
            changed.update(name for name, seen in tried.damaged.items() if seen.outcome is Outcome.CHANGED)
            not_run.update(tried.not_run)
    return {check.name for check in knowledge.outline.checks if not changed.isdisjoint(check.inputs)} - not_run


def _notes(knowledge: Knowledge, rows: Mapping[RowKind, int], unused: Collection[str]) -> Iterator[str]:
    yield CODE_CHANGES
    if not rows:
        yield "No experiment's evidence holds, so nothing is known to be caught or unused. Run `twin sweep`."
    sources = (name for name, asset in knowledge.outline.assets.items() if asset.is_source)
    if rows and (untried := [name for name in sources if knowledge.untried(name)]):
        yield f"Not tested, wholly or in part, so a test may catch more: {listed(untried, 5)}. `twin sweep` tests them."
    if set(rows) - {RowKind.FULL}:
        yield "Some experiments did not run on all the real rows, on which a test may catch more or less."
    if uncounted := [name for name in unused if knowledge.outline.asset(name).query_count is None]:
        datasets = counted(len(uncounted), "dataset")
        yield f"For {datasets} with something unused, the catalog has no usage: a query run by hand is not seen."
    if lapsed := knowledge.lapsed_within.total():
        yield f"It leaves out {counted(lapsed, 'lapsed experiment')}. `twin sweep` repeats what has lapsed."
    yield from knowledge.outline.shortfalls
