"""Can I drop or change this?"""

from collections import Counter
from collections.abc import Iterable, Iterator

from datahub_twin.answers.doubts import doubts_about
from datahub_twin.answers.knowledge import Knowledge
from datahub_twin.answers.model import QUERY, Dependant, Grounds, Impact, Need, Target
from datahub_twin.answers.tried import Damage, Tried, is_consumer
from datahub_twin.evidence.records import Outcome
from datahub_twin.faults.base import Fault
from datahub_twin.faults.schema import DropColumn, DropRelation
from datahub_twin.graphs import reachable
from datahub_twin.phrases import counted, listed
from datahub_twin.predict.model import Prediction

_ORDER = {outcome: place for place, outcome in enumerate(Outcome)}
_NO_USAGE = "The catalog does not count its queries, so one that somebody runs by hand would not be seen."


def removal_of(target: Target) -> Fault:
    if target.column:
        return DropColumn(asset=target.asset, column=target.column)
    return DropRelation(asset=target.asset)


def impact(knowledge: Knowledge, target: Target) -> Impact:
    """What removing the target does. Failing that experiment, it gives one that did damage, or a prediction."""
    outline, removal = knowledge.outline, removal_of(target).to_json()
    ran = [tried for tried in knowledge.on.get(target, ()) if tried.has_run and not tried.also_faulted]
    removed = next((t for t in ran if t.fault["kind"] == removal["kind"] and "partition" not in t.fault), None)
    shown = removed
    if not (removed and removed.damaged):
        shown = max((t for t in ran if t.damaged), key=lambda tried: len(tried.damaged), default=removed)
    proof = shown or _lost_without_victims(knowledge, target)
    notes = list(_lapsed(knowledge, target)) if shown is None else []
    victims: dict[str, Dependant] = {}
    if shown:
        victims = {victim.asset: victim for victim in _tested(knowledge, shown)}
    elif not proof and knowledge.predict and not is_consumer(outline, target.asset):
        prediction = knowledge.predict(removal_of(target))
        victims = {victim.asset: victim for victim in _predicted(knowledge, prediction)}
        notes += prediction.notes
    recorded = _recorded_readers(knowledge, target, shown, victims)
    victims = {victim.asset: victim for victim in _out_of_sight(knowledge, target, shown, recorded)} | victims
    tests = _tests(knowledge, target, removed)
    verdict, reasons = Need.USED, list(_uses(knowledge, target, victims.values(), recorded, tests))
    if not reasons:
        verdict, reasons = Need.UNKNOWN, list(doubts_about(knowledge, target, proof, victims.values()))
    if not reasons:
        verdict, reasons = Need.UNUSED, ["Nothing that Twin can see reads it, and nothing was out of its sight."]
        if outline.asset(target.asset).query_count is None:
            notes.append(_NO_USAGE)
    return Impact(
        asset=target.asset,
        column=target.column,
        verdict=verdict,
        reasons=tuple(reasons),
        basis=Grounds.TESTED if proof else Grounds.PREDICTED,
        fault=shown.fault if shown else removal,
        rows=proof.rows if proof else None,
        tested_at=proof.at if proof else None,
        victims=_in_order(victims.values(), set(recorded)),
        tests=tests,
        changes=tuple(tried.threat() for tried in sorted(ran, key=lambda t: str(t.fault)) if tried is not shown),
        notes=tuple(notes),
    )


def _in_order(victims: Iterable[Dependant], direct: set[str]) -> tuple[Dependant, ...]:
    return tuple(sorted(victims, key=lambda v: (_ORDER[v.outcome], v.asset not in direct, not v.is_consumer, v.asset)))


def _lost_without_victims(knowledge: Knowledge, target: Target) -> Tried | None:
    """Proof that nothing reads an asset: a sweep found that, or an experiment kept it from being built."""
    if knowledge.readers(target.asset):
        return None
    if unread := knowledge.unread.get(target.asset):
        return unread
    if target.column:
        # A test may read it.
        return None
    for tried in knowledge.reaching.get(target.asset, ()):
        if (seen := tried.damaged.get(target.asset)) and seen.outcome is not Outcome.CHANGED:
            return tried
    return None


def _dependant(
    knowledge: Knowledge, name: str, outcome: Outcome, basis: Grounds, why: str, columns: tuple[str, ...] = ()
) -> Dependant:
    return Dependant.model_construct(
        asset=name,
        outcome=outcome,
        basis=basis,
        why=why,
        columns=columns,
        is_consumer=is_consumer(knowledge.outline, name),
        owners=knowledge.outline.asset(name).owners,
    )


def _tested(knowledge: Knowledge, tried: Tried) -> Iterator[Dependant]:
    for name, seen in tried.damaged.items():
        yield _dependant(knowledge, name, seen.outcome, Grounds.TESTED, _what(seen), () if seen.rows else seen.columns)
    for name, why in tried.unseen.items():
        yield _dependant(knowledge, name, Outcome.UNOBSERVED, Grounds.PREDICTED, why)


def _what(seen: Damage) -> str:
    if seen.error:
        return seen.error.partition("\n")[0]
    if seen.rows:
        return f"{seen.rows[0]:,} rows become {seen.rows[1]:,}"
    return f"reads {listed(seen.via)}" if seen.via else ""


def _predicted(knowledge: Knowledge, prediction: Prediction) -> Iterator[Dependant]:
    for name, victim in prediction.victims.items():
        yield _dependant(knowledge, name, victim.outcome, Grounds.PREDICTED, victim.path[-1].why, victim.columns)


def _recorded_readers(
    knowledge: Knowledge, target: Target, shown: Tried | None, victims: dict[str, Dependant]
) -> list[str]:
    """Those that are on record as reading the target itself, and that neither experiment nor SQL has judged."""
    asset = knowledge.outline.asset(target.asset)
    if target.column:
        readers = list(asset.column_readers.get(target.column, ()))
    else:
        readers = [*knowledge.readers(target.asset), *(QUERY + name for name in asset.queries)]
    if shown:
        unjudged = {*shown.unseen, *(QUERY + name for name in asset.queries if name not in shown.unharmed_queries)}
        return [name for name in readers if name in unjudged and name not in shown.damaged]
    return [name for name in readers if name not in victims]


def _out_of_sight(
    knowledge: Knowledge, target: Target, shown: Tried | None, recorded: list[str]
) -> Iterator[Dependant]:
    """The `recorded` readers, with what lies below them unless an experiment looked there; and queries not run."""
    for name in knowledge.outline.asset(target.asset).queries:
        if not shown or name not in shown.unharmed_queries:
            why = f"it reads {target.asset}, and Twin has no result of it"
            yield _dependant(knowledge, QUERY + name, Outcome.UNOBSERVED, Grounds.PREDICTED, why)
    direct = set(recorded)
    for name in recorded if shown else reachable(recorded, knowledge.readers):
        if name != target.asset:
            why = f"it reads {target}" if name in direct else f"it lies below a reader of {target}"
            yield _dependant(knowledge, name, Outcome.UNOBSERVED, Grounds.PREDICTED, why)


def _tests(knowledge: Knowledge, target: Target, removed: Tried | None) -> tuple[str, ...]:
    """An asset's own tests would be removed with it. An experiment does not run a test that fails anyway."""
    checks = knowledge.outline.checks_on.get(target.asset, ())
    if target.column is None:
        return tuple(sorted({check.name for check in checks if check.subject != target.asset}))
    declared = {
        check.name
        for check in checks
        for asset, column in check.columns
        if Target(asset, knowledge.spelt(asset, column)) == target
    }
    return tuple(sorted(declared.union(removed.caught_by if removed else ())))


def _uses(
    knowledge: Knowledge, target: Target, victims: Iterable[Dependant], recorded: list[str], tests: tuple[str, ...]
) -> Iterator[str]:
    if damaged := [victim for victim in victims if victim.outcome is not Outcome.UNOBSERVED]:
        kinds = Counter(_noun(victim) for victim in damaged)
        nouns = (("dataset", ""), ("consumer", ""), ("query", "queries"))
        counts = [counted(kinds[noun], noun, plural) for noun, plural in nouns if kinds[noun]]
        yield f"Depending on it: {', '.join(counts)}."
    if recorded:
        yield f"On record as reading it: {listed(recorded)}."
    if not target.column and (count := knowledge.outline.asset(target.asset).query_count):
        yield f"The catalog counts {counted(count, 'recent query', 'recent queries')} on it."
    if tests and not damaged:
        yield f"Tests read it: {listed(tests)}."


def _noun(victim: Dependant) -> str:
    if victim.asset.startswith(QUERY):
        return "query"
    return "consumer" if victim.is_consumer else "dataset"


def _lapsed(knowledge: Knowledge, target: Target) -> Iterator[str]:
    if lapsed := knowledge.lapsed_on.get(target):
        changed = listed(sorted({name for tried in lapsed for name in tried.lapsed_by}))
        yield f"The evidence of {counted(len(lapsed), 'earlier experiment')} has lapsed. Changed since: {changed}."
