"""Finding the batches on which every model builds and every test passes, and mending what stands in the way."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from datahub_twin.project.model import DataTest
from datahub_twin.rows.batches import Batch, Style
from datahub_twin.rows.draw.plan import Plan
from datahub_twin.rows.draw.tables import Drawing
from datahub_twin.rows.forms import NO_VALUE, NUMBER_FORMS, TEXT_FORMS
from datahub_twin.rows.learn.learnt import Learnt
from datahub_twin.rows.model import NUMBERS, UNTYPED, Rows, Slot
from datahub_twin.rows.observer import Built, Observer
from datahub_twin.rows.readers import Readers
from datahub_twin.rows.recipe import Recipe

log = logging.getLogger(__name__)

MOST_ROWS = 20_000
"""A reader with more has exploded, unless it cannot do with fewer."""
TOO_SLOW = "it takes too long even on a few generated rows"
_FEWEST_BATCHES = 3
_MOST_MENDS = 6


@dataclass(frozen=True)
class Trouble:
    """A reader that fails or explodes, or a test that fails."""

    reader: str = ""
    test: DataTest | None = None


class Mender:
    """It writes into the recipe what it mends, and what it gives up on."""

    def __init__(
        self, observer: Observer, readers: Readers, tests: Sequence[DataTest], learnt: Learnt, recipe: Recipe
    ) -> None:
        self._observer, self._readers, self._tests, self._recipe = observer, readers, tests, recipe
        self._names = {reader.relation: reader.name for reader in readers.ordered}
        self.learnt = learnt
        self.drawing = self._drawing_with({})

    def build(self, batches: Sequence[Batch]) -> Built:
        """Build everything on these batches."""
        return self._build(self.drawing.rows(batches), [reader.name for reader in self._readers.ordered], self._tests)

    def settle(self, settled: Sequence[Batch], new: Sequence[Batch], built: Built) -> tuple[list[Batch], Built]:
        """Add those of the `new` batches that cause no trouble, and if there are any, keep the shadow built on them.

        `built` is the last `build`, on all of them. With no batch `settled` yet, trouble that most batches share is
        mended, or else put up with.
        """
        while troubles := self._troubles(built):
            new = self._fewer(settled, new, troubles) if settled else self._first_batches(new, troubles, built)
            if not new:
                return list(settled), built
            built = self.build([*settled, *new])
        self._observer.keep()
        return [*settled, *new], built

    def _first_batches(self, new: Sequence[Batch], troubles: list[Trouble], built: Built) -> Sequence[Batch]:
        if built.ill_formed:
            self._put_up_with([Trouble(name) for name in sorted(built.ill_formed)], built)
            return new
        first = self._probe(new[:1], troubles)
        if failing := [trouble for trouble in self._troubles(first) if trouble.reader in first.errors]:
            if [trouble for trouble in failing if self._mend(trouble, new[:1], first)]:
                return new
            if slow := [trouble for trouble in failing if trouble.reader in first.timed_out]:
                self._put_up_with(slow, first)
                return new
        alone = {batch: self._troubles(self._probe([batch], troubles)) for batch in new}
        good = {trouble: [batch for batch in new if trouble not in alone[batch]] for trouble in troubles}
        for trouble in troubles:
            bad = [batch for batch in new if batch not in good[trouble]]
            is_common = trouble.reader in built.errors and trouble not in failing and len(bad) > len(new) / 3
            if is_common and self._mend(trouble, bad[:1], self._probe(bad[:1], [trouble])):
                return new
        kept, hopeless = list(new), []
        plain = [batch for batch in new if batch.style is Style.PLAIN] or new
        for trouble in sorted(troubles, key=lambda each: -len(good[each])):
            fewer = [batch for batch in kept if batch in good[trouble]]
            # A test that the plain batches fail would leave only those whose rows never reach it.
            is_too_hard = trouble.test and 2 * len(set(plain) & set(good[trouble])) <= len(plain)
            if is_too_hard or len(fewer) < min(len(new), 1 if trouble.reader in built.errors else _FEWEST_BATCHES):
                hopeless.append(trouble)
            else:
                kept = fewer
        if not hopeless and len(kept) == len(new):
            kept = self._one_by_one([], new, troubles)
            if len(kept) < min(len(new), _FEWEST_BATCHES) and not (kept and built.errors):
                kept = list(new[:_FEWEST_BATCHES]) if troubles[0].reader else list(new)
                built, hopeless = self._probe(kept, troubles), troubles
        self._put_up_with(hopeless, built)
        return kept

    def _fewer(self, settled: Sequence[Batch], new: Sequence[Batch], troubles: list[Trouble]) -> list[Batch]:
        return self._one_by_one(settled, new, troubles) if len(new) > 1 else []

    def _one_by_one(self, settled: Sequence[Batch], new: Sequence[Batch], troubles: list[Trouble]) -> list[Batch]:
        """Fewer than all of `new`, which are known to cause trouble together."""
        kept: list[Batch] = []
        for batch in new:
            if len(kept) < len(new) - 1 and not self._troubles(self._probe([*settled, *kept, batch], troubles)):
                kept.append(batch)
        return kept

    def _put_up_with(self, troubles: Sequence[Trouble], built: Built) -> None:
        for trouble in troubles:
            if trouble.test:
                self._recipe.failing_tests.append(trouble.test.id)
            elif trouble.reader in built.timed_out:
                self._recipe.given_up[trouble.reader] = TOO_SLOW
            elif trouble.reader in built.errors:
                self._recipe.given_up[trouble.reader] = built.errors[trouble.reader]
            else:
                self._recipe.most_rows[trouble.reader] = max(2 * built.counts.get(trouble.reader, 0), MOST_ROWS)

    def _mend(self, trouble: Trouble, batches: Sequence[Batch], built: Built) -> bool:
        """Find forms for the columns behind a reader's error, and say whether it builds with them."""
        reader, found = trouble.reader, dict[Slot, str]()
        if reader in built.ill_formed:
            return False
        log.info("Generating rows: looking for values that %s accepts (%s)", reader, built.errors.get(reader))

        def error_with(mends: dict[Slot, str]) -> str | None:
            rows = self._drawing_with(found | mends).rows(batches)
            now = self._build(rows, self._readers.above(reader), ())
            # A model that merely loses all its rows is not mended.
            is_hidden = NO_VALUE in mends.values() and not now.counts.get(reader)
            return now.errors.get(reader) or (error if now.errors or is_hidden else None)

        error: str | None = built.errors.get(reader)
        for _ in range(_MOST_MENDS):
            tries = self._tries(reader, error or "", found, is_slow=reader in built.timed_out)
            step = next(((mends, now) for mends in tries if (now := error_with(mends)) != error), None)
            if step is None:
                return False
            better = step[1]
            found |= _fewest(step[0], lambda mends: error_with(mends) == better)  # noqa: B023
            error = better
            if error is None:
                self._recipe.mends += sorted(found.items())
                self.drawing = self._drawing_with({})
                return True
        return False

    def _tries(self, reader: str, error: str, found: dict[Slot, str], *, is_slow: bool) -> Iterator[dict[Slot, str]]:
        """Each gives one form to all the suspects that can take it. A form that the error names comes first."""
        plan, sources = self.drawing.plan, self.learnt.sources
        done = {*found, *dict(self._recipe.mends), *sources.examples}
        suspects = sorted(
            slot
            for slot in self.learnt.parsed[reader] - done
            if slot.relation not in sources.real and not plan[slot].children
        )
        texts = [slot for slot in suspects if plan[slot].type.kind in UNTYPED and not plan[slot].type.choices]
        numbers = [slot for slot in suspects if plan[slot].type.kind in NUMBERS and not plan[slot].key]
        if is_slow:
            yield from [dict.fromkeys(numbers, "small")] if numbers else []
            return
        unformed = [slot for slot in texts if not plan[slot].forms]
        names = sorted([*TEXT_FORMS, *NUMBER_FORMS], key=lambda name: name.split()[0] not in error.casefold())
        for name in names:
            groups = [numbers] if name in NUMBER_FORMS else [unformed, [slot for slot in texts if slot not in unformed]]
            yield from (dict.fromkeys(group, name) for group in groups if group)
        if nullable := [slot for slot in suspects if plan[slot].may_be_null]:
            yield dict.fromkeys(nullable, NO_VALUE)

    def _drawing_with(self, mends: dict[Slot, str]) -> Drawing:
        return Drawing(Plan(self.learnt, dict(self._recipe.mends) | mends), self._readers)

    def _probe(self, batches: Sequence[Batch], troubles: Sequence[Trouble]) -> Built:
        """Build only what the troubles need."""
        tests = [trouble.test for trouble in troubles if trouble.test]
        ends = [trouble.reader for trouble in troubles] + [self._names.get(n, "") for t in tests for n in t.inputs]
        needed = {name for end in ends for name in self._readers.above(end)}
        return self._build(
            self.drawing.rows(batches), [r.name for r in self._readers.ordered if r.name in needed], tests
        )

    def _build(self, rows: Rows, readers: Sequence[str], tests: Sequence[DataTest]) -> Built:
        recipe = self._recipe
        readers = [name for name in readers if name not in recipe.given_up]
        return self._observer.build(rows, readers, [test for test in tests if test.id not in recipe.failing_tests])

    def _troubles(self, built: Built) -> list[Trouble]:
        exploded = [n for n, count in built.counts.items() if count > self._recipe.most_rows.get(n, MOST_ROWS)]
        readers = list(built.errors) or exploded
        return [Trouble(name) for name in readers] or [Trouble(test=test) for test in built.failing_tests]


def _fewest(mends: dict[Slot, str], suffice: Callable[[dict[Slot, str]], bool]) -> dict[Slot, str]:
    """Leave out as many as can be, in ever smaller parts."""
    size = (len(mends) + 1) // 2
    while len(mends) > 1:
        slots = list(mends)
        for start in range(0, len(slots), size):
            rest = {slot: name for slot, name in mends.items() if slot not in slots[start : start + size]}
            if rest and suffice(rest):
                mends = rest
        if size == 1:
            break
        size = (size + 1) // 2
    return mends
