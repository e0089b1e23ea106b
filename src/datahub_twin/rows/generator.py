"""The generator: learn, draw, and then build, look and mend until all is shown or the effort is spent."""

import logging
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from random import Random

from datahub_twin.evidence.coverage import Coverage
from datahub_twin.names import RelationName
from datahub_twin.phrases import counted
from datahub_twin.progress import slow_step
from datahub_twin.project.model import DataTest
from datahub_twin.rows.batches import batch
from datahub_twin.rows.coverage import coverage_of
from datahub_twin.rows.dependencies import Dependencies
from datahub_twin.rows.draw.plan import Plan
from datahub_twin.rows.draw.tables import Drawing
from datahub_twin.rows.learn.estate import learn
from datahub_twin.rows.learn.learnt import Learnt
from datahub_twin.rows.mending import Mender
from datahub_twin.rows.model import Rows, Sources
from datahub_twin.rows.observer import Built, Observer
from datahub_twin.rows.placement import placed
from datahub_twin.rows.placement_search import find_placements
from datahub_twin.rows.readers import Readers
from datahub_twin.rows.recipe import Recipe
from datahub_twin.rows.withheld import Withheld

log = logging.getLogger(__name__)

_FIRST_BATCHES = 10
_MOST_LEARNINGS = 4
_BATCHES_PER_ROUND = 3
_FOCUS_PER_BATCH = 8
_MOST_ROUNDS_IN_VAIN = 6


@dataclass(frozen=True)
class Generated:
    sources: Sources
    rows: Rows
    coverage: Coverage
    given_up: Mapping[str, str]
    """The readers that fail on any rows, and why."""
    withheld: Withheld


@dataclass(frozen=True)
class Generator:
    sources: Sources
    readers: Readers
    tests: Sequence[DataTest]
    dialect: str
    asset_of: Callable[[RelationName], str]
    places_rows: bool = True
    """Whether the rows that matter are moved to where a fault in a share of them hits."""

    def again(self, recipe: Recipe) -> Generated:
        """The rows of a finished recipe."""
        return self._generated(Drawing(Plan(self._learn(recipe), dict(recipe.mends)), self.readers), recipe)

    def generate(self, observer: Observer, recipe: Recipe, effort: int) -> Generated:
        """Complete a recipe, which has the SQL as it is without rows, and perhaps earlier batches."""
        mender, built = self._first_rows(observer, recipe)
        recipe.follows_clock |= mender.learnt.reads_clock
        found = Dependencies(observer, self.readers, self.sources, recipe, self.dialect)
        with slow_step("Generating rows: looking for witnesses, column by column") as step:
            found.look(step.over(found.possible), built.counts)
        in_vain, refused = 0, built.refused
        for number in range(1, effort + 1):
            self._report(found, f"round {number} of at most {effort}")
            if in_vain == _MOST_ROUNDS_IN_VAIN or (has_gained := self._round(mender, found, recipe)) is None:
                break
            in_vain = 0 if has_gained else in_vain + 1
        recipe.coverage = coverage_of(found, self.readers, mender.learnt, recipe, refused, self.asset_of)
        for name, reason in recipe.given_up.items():
            log.warning("Generating rows: giving up on %s: %s", name, reason)
        if effort and self.places_rows:
            mender.build(recipe.batches)
            observer.keep()
            rows = mender.drawing.rows(recipe.batches)
            recipe.placements = find_placements(observer, self.readers, found, mender.drawing.plan, rows, effort)
        return self._generated(mender.drawing, recipe)

    def _generated(self, drawing: Drawing, recipe: Recipe) -> Generated:
        assert recipe.coverage
        rows = placed(drawing.rows(recipe.batches), self.sources, recipe.placements)
        withheld = Withheld(drawing.plan, self.readers, recipe.sql)
        return Generated(self.sources, rows, recipe.coverage, recipe.given_up, withheld)

    def _first_rows(self, observer: Observer, recipe: Recipe) -> tuple[Mender, Built]:
        """A macro may write a model's SQL from rows. So where rows bring new SQL to light, that is learnt too."""
        first = recipe.batches or [batch(number) for number in range(_FIRST_BATCHES)]
        recipe.next_number = max(recipe.next_number, _FIRST_BATCHES)
        log.info("Generating rows for %s", counted(len(self.sources.generated), "table"))
        before = recipe.model_copy(deep=True)
        for turn in range(1, _MOST_LEARNINGS + 1):
            mender = Mender(observer, self.readers, self.tests, self._learn(recipe), recipe)
            is_last = turn == _MOST_LEARNINGS
            built = mender.build(first)
            if not is_last and (new := _new_sql(built, recipe)):
                recipe.sql |= new
                continue
            recipe.batches, built = mender.settle([], first, built)
            if is_last or not (new := _new_sql(built, recipe)):
                break
            recipe.sql |= new
            recipe.given_up, recipe.failing_tests = dict(before.given_up), list(before.failing_tests)
        return mender, built

    def _round(self, mender: Mender, found: Dependencies, recipe: Recipe) -> bool | None:
        """Try some more batches, and keep them if they show more. None if there is nothing left to try."""
        random = Random(recipe.next_number)
        room = max(_FOCUS_PER_BATCH, len(self.sources.rules) // 4)
        focus = found.next_focus(_BATCHES_PER_ROUND * room, random)
        if not focus:
            return None
        new = []
        for turn in range(_BATCHES_PER_ROUND):
            share = focus[turn::_BATCHES_PER_ROUND] or focus
            new.append(batch(recipe.next_number + turn, tuple(random.sample(share, len(share)))))
        recipe.next_number += len(new)
        batches, built = mender.settle(recipe.batches, new, mender.build([*recipe.batches, *new]))
        columns, filled = {each.column for each in focus}, {name for name in found.empty if built.counts.get(name)}
        slots = [s for s in found.possible if str(s) in columns or not filled.isdisjoint(found.not_shown(s))]
        has_gained = batches != recipe.batches and found.look(slots, built.counts)
        if has_gained:
            recipe.batches = batches
        return has_gained

    def _learn(self, recipe: Recipe) -> Learnt:
        return learn(self.sources, self.readers.ordered, recipe.sql, self.tests, self.dialect, recipe.today)

    def _report(self, found: Dependencies, stage: str) -> None:
        with_rows = sum(map(bool, found.counts.values()))
        total = len(self.readers.ordered)
        log.info(
            "Generating rows, %s: %s of %s have rows, %s of %s dependencies are shown",
            stage,
            with_rows,
            total,
            found.count_shown(),
            found.count_possible(),
        )


def _new_sql(built: Built, recipe: Recipe) -> dict[str, tuple[str, ...]]:
    return {name: sql for name, sql in built.sql.items() if _words(sql) - _words(recipe.sql.get(name, ()))}


def _words(statements: Sequence[str]) -> set[str]:
    """Without numbers, since SQL that differs only in a date or a count teaches nothing new."""
    return set(re.findall(r"(?<![\w-])[^\W\d]\w*(?![\w-])", " ".join(statements)))
