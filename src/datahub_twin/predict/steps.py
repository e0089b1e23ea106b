"""One step of the `twin` predictor: from damage to an asset, to the damage in those that read it."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property

from datahub_twin.estate.model import Estate
from datahub_twin.predict.constraints import broken_by
from datahub_twin.predict.estate_sql import EstateSql
from datahub_twin.predict.fallback import Fallback
from datahub_twin.predict.indirect import IndirectReaders
from datahub_twin.predict.lineage import Lineage, noted
from datahub_twin.predict.macros import Macros, column_change
from datahub_twin.predict.model import Code
from datahub_twin.predict.sql.shapes import Damage
from datahub_twin.predict.sql.unmodelled import words
from datahub_twin.predict.victims import (
    FAILS,
    AssetDamage,
    Step,
    changes_a_column,
    column_of,
    damage_everything,
    subject,
)


class Steps:
    def __init__(self, estate: Estate, code: Code, sql: EstateSql, lineage: Lineage) -> None:
        self._estate, self._code, self._sql = estate, code, sql
        self._fallback, self._macros = Fallback(sql, lineage), Macros(code, sql)
        self._indirect = IndirectReaders(code, sql)
        self._steps: dict[AssetDamage, tuple[Step, ...]] = {}

    def after(self, source: AssetDamage) -> tuple[Step, ...]:
        """The damage that this causes in the asset's direct readers."""
        if source not in self._steps:
            name = source.asset
            children = sorted({*self._children.get(name, ()), *self._sql.readers(name), *self._sql.dependants(name)})
            self._steps[source] = self._with_constraints(
                (*self._by_sql(source), *self._fallback.steps(source, children), *self._indirect.steps(source))
            )
        return self._steps[source]

    def together(self, sources: Collection[AssetDamage]) -> Iterator[tuple[AssetDamage, Step]]:
        """The damage to models whose macros see several of these changes at once, each with one of them as its cause.

        A union of two tables may fill in a column that one of them lacks, and leave out one that both lack.
        """
        for model, seen in self._seen_by_macros(sources).items():
            if len(seen) > 1:
                steps = tuple(self._in_reader(seen[0], model, self._macros.effects(model, seen)))
                yield from ((seen[0], step) for step in self._with_constraints(steps))

    def notes(self, sources: Collection[AssetDamage], origin: str) -> tuple[str, ...]:
        """Where the steps after this damage had to be taken coarsely."""
        by_cause = defaultdict(list)
        for model, seen in self._seen_by_macros(sources).items():
            for changes in (seen, *((source,) for source in seen)):
                if cause := self._macros.not_rendered.get((model, changes)):
                    by_cause[f"What its macros do with the change is unknown ({cause}), so taken to fail"].append(model)
        unknown = (note for title in sorted(by_cause) for note in noted(title, by_cause[title]))
        return (*self._fallback.notes(sources, origin), *self._indirect.notes(sources), *unknown)

    def _rendered_after(self, source: AssetDamage) -> list[str]:
        return self._macros.looking_at(source.asset) if column_change(source.damage) else []

    def _seen_by_macros(self, sources: Collection[AssetDamage]) -> dict[str, tuple[AssetDamage, ...]]:
        """By model, the changes of columns that its macros may see, one for each column."""
        seen: dict[str, dict[tuple[str, str | None], AssetDamage]] = defaultdict(dict)
        for source in sources:
            for model in self._rendered_after(source):
                seen[model].setdefault((source.asset, column_of(source.damage)), source)
        return {model: tuple(by_column.values()) for model, by_column in seen.items()}

    def _by_sql(self, source: AssetDamage) -> Iterator[Step]:
        name, damage = source
        if damage == FAILS:
            for reader in self._sql.readers(name):
                yield AssetDamage(reader, FAILS), f"reads {name}"
            if not self._sql.asset(name).is_inlined:
                for model in self._sql.dependants(name):
                    yield AssetDamage(model, FAILS), f"depends on {name}"
            return
        rendered = self._rendered_after(source)
        for reader in sorted({*self._sql.readers(name), *rendered}):
            if reader in rendered:
                yield from self._in_reader(source, reader, self._macros.effects(reader, (source,)))
            elif (analysis := self._sql.analysis(reader)) and name in analysis.inputs:
                yield from self._in_reader(source, reader, analysis.effects(name, damage))

    def _in_reader(self, source: AssetDamage, reader: str, effects: Mapping[Damage, str]) -> Iterator[Step]:
        """From the effects on a reader's query to those on the reader, which may keep earlier rows."""
        asset, what = self._sql.asset(reader), subject(*source)
        for effect, clause in effects.items():
            why = f"{what} in {clause}"
            yield AssetDamage(reader, effect), why
            for other in self._sql.other_names(reader, effect.column) if effect.column else ():
                yield AssetDamage(reader, effect._replace(column=other)), why
            if asset.keeps_history and self._changes_versions(reader, effect):
                yield from damage_everything(reader, why)
            if (asset.keeps_history or asset.is_incremental) and changes_a_column(effect):
                yield AssetDamage(reader, FAILS), f"{why}, and the rows that it holds have the old column"
        # The SQL at hand is that of a full build, and an incremental run may read more.
        if (
            asset.is_incremental
            and reader in self._sql.readers(source.asset)
            and changes_a_column(source.damage)
            and _names(asset.template or "", source.damage.column)
        ):
            yield AssetDamage(reader, FAILS), f"{what} in its incremental run"

    def _with_constraints(self, steps: tuple[Step, ...]) -> tuple[Step, ...]:
        failures = []
        for (name, damage), why in steps:
            definition = self._code.definitions.get(name)
            if definition and (broken := broken_by(damage, definition.constraints, self._sql.shape(name))):
                failures.append((AssetDamage(name, FAILS), f"{why}, which may break {broken}"))
        return (*steps, *failures)

    def _changes_versions(self, snapshot: str, damage: Damage) -> bool:
        """Whether damage to a snapshot's query may reach the ids and dates that the snapshot adds to its rows."""
        definition, column = self._code.definitions.get(snapshot), column_of(damage)
        if not (definition and definition.versioned_by and column):
            return True
        return words(column) <= words(" ".join(definition.versioned_by))

    @cached_property
    def _children(self) -> Mapping[str, set[str]]:
        children = defaultdict(set, {name: set(names) for name, names in self._estate.children.items()})
        for edge in self._estate.column_edges:
            children[edge.upstream].add(edge.downstream)
        return children


def _names(template: str, column: str | None) -> bool:
    """Whether a column's name stands where a model's text is for an incremental run alone."""
    _, _, rest = template.partition("is_incremental")
    return bool(column and re.search(rf"(?<!\w){re.escape(column)}(?!\w)", rest, re.IGNORECASE))
