"""Finding the batches on which every model builds and every test passes, and mending what stands in the way."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from datahub_twin.project.model import DataTest
from datahub_twin.rows.batches import Batch, Style
from datahub_twin.rows.draw.plan import Mends, Plan
from datahub_twin.rows.draw.tables import Drawing
from datahub_twin.rows.form_search import find_forms
from datahub_twin.rows.forms import NO_VALUE
from datahub_twin.rows.learn.learnt import Learnt
from datahub_twin.rows.model import Rows
from datahub_twin.rows.observer import Built, Observer
from datahub_twin.rows.readers import Readers
from datahub_twin.rows.recipe import Recipe

log = logging.getLogger(__name__)

MOST_ROWS = 20_000
"""A reader with more has exploded, unless it cannot do with fewer."""
TOO_SLOW = "it takes too long even on a few generated rows"
_TOO_LARGE = "it has too many rows"
_FEWEST_BATCHES = 3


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
            if settled:
                new = self._one_by_one(settled, new, troubles)
                if not new:
                    return list(settled), built
            elif not self._mend_any(new, troubles, built):
                new = self._first_batches(new, troubles, built)
            built = self.build([*settled, *new])
        self._observer.keep()
        return [*settled, *new], built

    def _mend_any(self, batches: Sequence[Batch], troubles: list[Trouble], built: Built) -> bool:
        """Mend what fails or explodes on the first batch or the second. Give up at once where that is quickest."""
        # A macro that asks for values writes other SQL for other rows.
        fixed = [name for name in sorted(built.ill_formed) if len(self._recipe.sql.get(name, ())) < 2]
        if hopeless := [Trouble(name) for name in fixed]:
            self._put_up_with(hopeless, built)
            return True
        for batch in batches[:2] if troubles[0].reader else ():
            alone = self._probe([batch], troubles)
            # What builds on all the batches, and not on one, lacks a value from which a macro makes a column.
            lacking = alone.ill_formed & built.counts.keys()
            readers = [trouble.reader for trouble in self._troubles(alone) if trouble.reader not in lacking]
            if [reader for reader in readers if self._mend(reader, batch, alone)]:
                return True
            if alone.timed_out and batch == batches[0]:
                self._put_up_with([Trouble(name) for name in sorted(alone.timed_out)], alone)
                return True
        return False

    def _first_batches(self, batches: Sequence[Batch], troubles: list[Trouble], built: Built) -> Sequence[Batch]:
        """Leave out some batches, or put up with some troubles, so that each call brings the end nearer."""
        alone = {batch: self._troubles(self._probe([batch], troubles)) for batch in batches}
        plain = [batch for batch in batches if batch.style is Style.PLAIN] or batches
        kept, hopeless = list(batches), []
        for trouble in sorted(troubles, key=lambda each: sum(each in found for found in alone.values())):
            fewer = [batch for batch in kept if trouble not in alone[batch]]
            # A test that the plain batches fail would leave only those whose rows never reach it.
            is_too_hard = trouble.test and 2 * sum(trouble in alone[batch] for batch in plain) >= len(plain)
            if is_too_hard or len(fewer) < (1 if trouble.reader in built.errors else _FEWEST_BATCHES):
                hopeless.append(trouble)
            else:
                kept = fewer
        if not hopeless and len(kept) == len(batches):
            # The batches cause the trouble only together.
            kept = self._one_by_one([], batches, troubles)
            if len(kept) < (1 if built.errors else _FEWEST_BATCHES):
                kept, hopeless = list(batches), troubles
        if hopeless and hopeless[0].reader in built.counts and len(kept) > _FEWEST_BATCHES:
            return kept[:_FEWEST_BATCHES]
        self._put_up_with(hopeless, built)
        return kept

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

    def _mend(self, reader: str, batch: Batch, built: Built) -> bool:
        """Say whether forms were found with which a reader builds on a batch."""
        error = built.errors.get(reader, _TOO_LARGE)
        log.info("Generating rows: looking for values that %s accepts (%s)", reader, error)

        def error_with(mends: Mends) -> str | None:
            now = self._build(self._drawing_with(mends).rows([batch]), self._readers.above(reader), ())
            # A model that merely loses all its rows is not mended.
            is_hidden = NO_VALUE in mends.values() and not now.counts.get(reader)
            return now.errors.get(reader) or (error if self._troubles(now) or is_hidden else None)

        suspects = self.learnt.parsed[reader] - {*dict(self._recipe.mends), *self.learnt.sources.examples}
        is_large = reader in built.timed_out or reader not in built.errors
        found = find_forms(self.drawing.plan, suspects, error, error_with, is_large=is_large)
        if found:
            self._recipe.mends += sorted(found.items())
            self.drawing = self._drawing_with({})
        return bool(found)

    def _drawing_with(self, mends: Mends) -> Drawing:
        return Drawing(Plan(self.learnt, {**dict(self._recipe.mends), **mends}), self._readers)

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
