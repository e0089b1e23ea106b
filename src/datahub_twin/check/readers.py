"""Whom a new or a moved column harms: those who read by star or by position, or who have a column of that name.

Each reader's SQL is read twice, on its inputs' columns before and after. The predictor does not follow such a change.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from datahub_twin.check.changes import Comparison
from datahub_twin.check.model import ChangeKind, Doubt, ProjectChange
from datahub_twin.check.outline import Query
from datahub_twin.check.queries import query_change
from datahub_twin.estate.model import AssetKind, Estate
from datahub_twin.graphs import reachable
from datahub_twin.names import RelationName
from datahub_twin.phrases import listed
from datahub_twin.predict.model import Code, Definition
from datahub_twin.predict.sql.unmodelled import words

_GIVES_A_NAME = (ChangeKind.ADDED, ChangeKind.RENAMED)
_TAKES_ALL_COLUMNS = re.compile(r"(select|distinct|,|\.|\))\s*\*|\b(natural|columns|pivot|unpivot)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Harmed:
    reader: str
    causes: Sequence[ProjectChange]
    via: tuple[str, ...]
    why: str
    fails: bool = False
    passes_on: Sequence[ProjectChange] = ()
    """What changes in it, as if it had been edited."""
    doubt: Doubt | None = None


class Readers:
    def __init__(self, comparison: Comparison, estate: Estate, code: Code) -> None:
        self._comparison, self._tables, self._estate = comparison, comparison.tables, estate
        self._edits = {edit.key: edit for edit in comparison.edits}
        self._definitions = {asset.name: Definition((asset.sql,)) for asset in estate.datasets if asset.sql}
        self._definitions |= code.definitions

    def harmed(self) -> Iterator[Harmed]:
        comparison, head = self._comparison, self._comparison.head
        causes = {table: found for key, table in head.relations.items() if (found := self._causes(key))}
        if not causes:
            return
        outlined = {edit.asset for edit in comparison.edits if edit.is_outlined}
        inputs = {
            comparison.naming.asset(head.relations[key]): {head.relations[k] for k in comparison.inputs(key)}
            for key, node in head.manifest.datasets.items()
            if node.resource_type in ("model", "snapshot") and not node.is_ephemeral
        }
        for name in sorted(self._definitions.keys() | inputs.keys()):
            definition = self._definitions.get(name, Definition(()))
            text = " ".join((*definition.statements, *definition.queries)).casefold()
            read = [t for t in causes if t in inputs.get(name, ()) or t.table.casefold() in text]
            read = [table for table in read if comparison.naming.asset(table) != name]
            if read:
                own = tuple(dict.fromkeys(change for table in read for change in causes[table]))
                unharmed = Harmed(name, own, tuple(map(comparison.naming.asset, read)), "")
                yield from self._of(unharmed, definition, is_compared=name in outlined)

    def _causes(self, key: str) -> list[ProjectChange]:
        """The changes by which one of the head's datasets has new columns, or has them in another order."""
        comparison, relations = self._comparison, self._comparison.head.relations
        edits = self._edits

        def passing(name: str) -> list[str]:
            is_followed = self._tables.is_reshaped(relations[name]) and not (name in edits and edits[name].is_outlined)
            return comparison.inputs(name) if is_followed else []

        return [
            change
            for name in reachable([key], passing)
            for change in (edits[name].changes if name in edits else ())
            if change.kind is ChangeKind.REORDERED or (change.column and change.kind in _GIVES_A_NAME)
        ]

    def _of(self, found: Harmed, definition: Definition, *, is_compared: bool) -> Iterator[Harmed]:
        whole, inputs = [ProjectChange(kind=ChangeKind.CHANGED, asset=found.reader)], listed(found.via)
        if set(found.via) & set(definition.inspects) or any("information_schema" in q for q in definition.queries):
            yield replace(
                found, why=f"its macros list the columns of {inputs}", passes_on=whole, doubt=Doubt.TABLE_EDGE
            )
        elif not definition.statements:
            yield replace(found, why=f"it reads {inputs}, and has no SQL", passes_on=whole, doubt=Doubt.TABLE_EDGE)
        new_names = [change.to or change.column for change in found.causes if change.column]
        for sql in () if is_compared else definition.statements:
            before = self._tables.read(sql, after=False)
            if before:
                yield from self._between(found, before, self._tables.read(sql, after=True), definition)
            elif _TAKES_ALL_COLUMNS.search(sql) or any(words(name) <= words(sql) for name in new_names):
                why = f"its SQL could read all columns of {inputs}"
                yield replace(found, why=why, passes_on=whole, doubt=Doubt.TABLE_EDGE)

    def _between(self, found: Harmed, before: Query, after: Query | None, definition: Definition) -> Iterator[Harmed]:
        asset = self._estate.assets.get(found.reader)
        is_dataset = asset is None or asset.kind is AssetKind.DATASET
        if after is None:
            yield replace(found, why="it gets a column twice, or a union of unequal widths", fails=is_dataset)
        elif lost := sorted(after.unknown.keys() - before.unknown.keys()):
            yield replace(found, why=f"{listed(lost)} is now in none of its inputs, or in several", fails=True)
        elif before.outline.named != after.outline.named:
            change = query_change(before, after, self._tables, RelationName("", ""), found.reader)
            passes_on = [*change.of_columns]
            if change.rows or (asset and asset.dbt_id is None and not definition.materialization):
                passes_on.append(ProjectChange(kind=ChangeKind.CHANGED, asset=found.reader))
            if definition.constraints.contract and before.outline.columns.keys() != after.outline.columns.keys():
                yield replace(found, why="it gets a column that its contract lacks", fails=True)
            elif passes_on:
                yield replace(found, why=f"it reads all columns of {listed(found.via)}", passes_on=passes_on)
