"""Damage to an asset whose SQL is missing or not modelled: from the catalog's edges, and the words in its text."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from datahub_twin.estate.model import AssetKind
from datahub_twin.predict.estate_sql import EstateSql
from datahub_twin.predict.lineage import TABLE_EDGE, Lineage, noted
from datahub_twin.predict.model import Hop
from datahub_twin.predict.sql.flow import ROWS, Difference, Harm
from datahub_twin.predict.sql.shapes import Damage
from datahub_twin.predict.victims import (
    BREAKS,
    FAILS,
    AssetDamage,
    Step,
    changes_a_column,
    column_of,
    damage_everything,
    subject,
)


class Fallback:
    def __init__(self, sql: EstateSql, lineage: Lineage) -> None:
        self._sql, self._lineage = sql, lineage
        self._left_to_catalog: dict[AssetDamage, list[str]] = {}
        self._beyond_catalog: dict[AssetDamage, set[str]] = {}

    def steps(self, source: AssetDamage, children: list[str]) -> list[Step]:
        """The damage that `source` causes in those of its children for which the SQL cannot say."""
        left = self._left_to_catalog[source] = [child for child in children if self._needs_catalog(source.asset, child)]
        by_catalog, by_text = list(self._by_catalog(source, left)), list(self._by_text(source, left))
        self._beyond_catalog[source] = {step[0].asset for step in by_text} - {step[0].asset for step in by_catalog}
        return [*by_catalog, *by_text]

    def notes(self, sources: Collection[AssetDamage], origin: str) -> tuple[str, ...]:
        """For each reason why the catalog's edges had to stand in for SQL, a note that names the assets."""
        left_to_catalog = {name for source in sources for name in self._left_to_catalog[source]} - {origin}
        beyond_catalog = {name for source in sources for name in self._beyond_catalog[source]}
        by_title = defaultdict(list)
        for name in filter(self._should_have_sql, left_to_catalog):
            if name in self._sql.unreadable:
                cause = f"Not modelled ({self._sql.unreadable[name]})"
            else:
                cause = "Reads a relation outside the estate" if self._sql.analysis(name) else "No SQL"
            if name in beyond_catalog:
                level = "to read every column that it could"
            elif self._lineage.lacks_column_edges(name):
                level = "at table level"
            else:
                level = "from the catalog's edges"
            by_title[f"{cause}, so taken {level}"].append(name)
        return tuple(note for title in sorted(by_title) for note in noted(title, by_title[title]))

    def _needs_catalog(self, parent: str, child: str) -> bool:
        """Whether the child's SQL leaves open what the parent means to it."""
        analysis = self._sql.analysis(child)
        if analysis is None:
            return True
        if parent in analysis.inputs or self._sql.asset(parent).is_inlined:
            return False
        if not self._is_dataset(parent):
            return not self._is_dataset(child)
        return child in self._sql.partly_read

    def _by_catalog(self, source: AssetDamage, children: list[str]) -> Iterator[Step]:
        if not children:
            return
        name, (column, difference, _) = source
        path = ".".join(filter(None, (column, *difference.path)))
        linked = {hop.asset for hop in self._lineage.hops(name, None)}
        hops = [*self._lineage.hops(name, self._lineage.spelling(name, path) if path else None)]
        # Without a column edge from this asset, or when its rows change, a child is taken at table level.
        whole = difference.harm in (*ROWS, Harm.ERROR)
        hops += [Hop(child, None, f"{TABLE_EDGE} from {name}") for child in children if whole or child not in linked]
        for hop in hops:
            if hop.asset not in children:
                continue
            if difference.harm is Harm.ERROR or (difference.harm in BREAKS and not difference.path):
                yield AssetDamage(hop.asset, FAILS), hop.why
            elif hop.column is None:
                yield from damage_everything(hop.asset, hop.why)
            else:
                shape = self._sql.shape(hop.asset)
                head, *inner = [hop.column] if hop.column in shape.columns else hop.column.split(".")
                altered = Difference(Harm.ALTERED, tuple(step.casefold() for step in inner))
                yield AssetDamage(hop.asset, Damage(head, altered)), hop.why

    def _by_text(self, source: AssetDamage, children: list[str]) -> Iterator[Step]:
        """Harm to a column harms all of each child whose SQL could read it, for a join or a filter has no edge."""
        name, damage = source
        if damage.difference.harm in (*ROWS, Harm.ERROR):
            return
        column, relation = column_of(damage), self._sql.asset(name).relation
        for child in children:
            sql = self._sql.unmodelled(child)
            if sql is None or (column and not sql.could_read(relation.table if relation else None, column)):
                continue
            why = f"{subject(name, damage)}, which its SQL could read"
            if changes_a_column(damage):
                yield AssetDamage(child, FAILS), why
            else:
                yield from damage_everything(child, why)

    def _is_dataset(self, name: str) -> bool:
        return self._sql.asset(name).kind is AssetKind.DATASET

    def _should_have_sql(self, name: str) -> bool:
        """False for consumers, and for an inlined model, whose SQL is read within each model that uses it."""
        return name in self._sql.unreadable or (self._is_dataset(name) and not self._sql.asset(name).is_inlined)
