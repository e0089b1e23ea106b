"""What the generated rows cover, and for what they do not, the reason and the hint that would help."""

from collections.abc import Callable, Collection, Iterable

from datahub_twin.evidence.coverage import Coverage, ModelWithoutRows, NotShown
from datahub_twin.names import RelationName
from datahub_twin.phrases import listed
from datahub_twin.rows.dependencies import Dependencies
from datahub_twin.rows.learn.learnt import Learnt
from datahub_twin.rows.model import Slot
from datahub_twin.rows.readers import Readers
from datahub_twin.rows.recipe import Recipe


def coverage_of(
    dependencies: Dependencies,
    readers: Readers,
    learnt: Learnt,
    recipe: Recipe,
    refused: Collection[RelationName],
    asset_of: Callable[[RelationName], str],
) -> Coverage:
    reasons = _Reasons(dependencies, readers, learnt, recipe, refused)
    models = [reader.name for reader in readers.ordered if reader.relation]
    without = [ModelWithoutRows(name, *reasons.no_rows(name)) for name in models if not dependencies.counts.get(name)]
    not_shown = [
        NotShown(asset_of(slot.relation), slot.column, victim, *reasons.no_witness(slot, victim))
        for slot in dependencies.possible
        for victim in dependencies.not_shown(slot)
    ]
    total, shown = dependencies.count_possible(), dependencies.count_shown()
    return Coverage(len(models), len(models) - len(without), total, shown, tuple(without), tuple(not_shown))


class _Reasons:
    """Each method gives a reason and a hint."""

    def __init__(
        self, found: Dependencies, readers: Readers, learnt: Learnt, recipe: Recipe, refused: Collection[RelationName]
    ) -> None:
        self._found, self._readers, self._learnt, self._recipe, self._refused = found, readers, learnt, recipe, refused
        self._steps = learnt.steps_by_reader()

    def no_rows(self, reader: str) -> tuple[str, str]:
        if error := self._recipe.given_up.get(reader):
            return f"it fails: {error}", self._examples(self._learnt.parsed[reader], reader)
        if table := next((name for name in self._readers.tables_above(reader) if name in self._refused), None):
            hint = self._examples(self._learnt.sources.slots(table), reader)
            return f"no generated row meets the constraints of {table}", hint
        if first := next((name for name in self._readers.above(reader)[:-1] if not self._found.counts.get(name)), None):
            return f"{first}, which lies above it, has no rows", self.no_rows(first)[1]
        cte = self._found.empty_step(reader)
        filters = [step for step in self._steps[reader] if step.filters]
        reads = [slot for step in [each for each in filters if each.cte == cte] or filters for slot in step.reads]
        return f"no row passes {f'its CTE {cte}' if cte else 'its joins and filters'}", self._examples(reads, reader)

    def no_witness(self, slot: Slot, victim: str) -> tuple[str, str]:
        if not self._found.counts.get(victim):
            return f"{victim} has no rows", self.no_rows(victim)[1]
        if slot in self._found.without_values:
            return "the column holds no value", self._examples([slot], victim)
        steps = (step for name in self._readers.above(victim) for step in self._steps[name])
        beside = [other for step in steps if slot in step.reads for other in step.reads]
        return "no generated row carries the null there, and perhaps none can", self._examples([slot, *beside], victim)

    def _examples(self, slots: Iterable[Slot], reader: str) -> str:
        sources, every = self._learnt.sources, list(slots)
        columns = sorted({slot.whole for slot in every if slot.relation not in sources.real} - sources.examples.keys())
        columns.sort(key=lambda slot: slot not in every[:1])
        if columns:
            return f"Give examples for {listed(columns)} under warehouse.rows.values."
        if sources.is_emulated:
            return "Give more examples under warehouse.rows.values, or raise warehouse.rows.effort."
        if tables := [name for name in self._readers.tables_above(reader) if name not in sources.real]:
            return f"If any of {listed(tables)} is small, name it under warehouse.rows.keep."
        return "Try it on real rows."
