"""Whether the SQL lets a test on a model fail although nothing is wrong with the sources.

Today's rows may lack the case that breaks it, such as a customer without an order. So the test is tried on generated
rows that are made to obey what the real ones do.
"""

from collections.abc import Iterator, Sequence
from typing import Any, cast

from datahub_twin.experiment.prepared import PreparedShadow
from datahub_twin.names import RelationName
from datahub_twin.repair.data_tests import CandidateKind, CandidateTest
from datahub_twin.repair.keys import Keys
from datahub_twin.repair.probe import Probe
from datahub_twin.runners.loading import Loadable
from datahub_twin.runners.protocol import Summary

Record = dict[str, Any]
Tables = dict[RelationName, list[Record]]

_ABOUT_SQL = (
    CandidateKind.NOT_NULL,
    CandidateKind.UNIQUE,
    CandidateKind.UNIQUE_COMBINATION,
    CandidateKind.RELATIONSHIPS,
)


def depends_on_sql(test: CandidateTest, real: PreparedShadow) -> bool:
    """The other tests are on a source, or state what real values have done, which generated ones cannot judge."""
    return test.kind in _ABOUT_SQL and any(map(real.graph.is_rebuilt, test.relations))


class HealthyRows:
    """`generated` is a shadow with generated rows, and `keys` are those of the `real` one."""

    def __init__(self, real: PreparedShadow, keys: Keys, generated: PreparedShadow) -> None:
        assert generated.generated
        self._real, self._keys, self._generated, self._probe = real, keys, generated, Probe(generated)
        self._sources, self._rows = generated.generated.sources, generated.generated.rows

    def objection_to(self, test: CandidateTest) -> str | None:
        """None if the test passed on all the rows that were tried, and its model had some."""
        above, had_rows = self._generated.graph.above(test.relations), False
        tables = {name: self._filled(name) for name in self._rows if name in above}
        references = [each for name in tables for each in self._keys.references_to(name) if each.relation in tables]
        for variant in _variants(tables):
            try:
                if (rows := self._rows_on(_without_orphans(variant, references), test)) is not None:
                    had_rows |= rows > 0
                    if not self._probe.passes(test):
                        return "the model's SQL lets its test fail on healthy data, as where a parent has no children"
            finally:
                self._generated.shadow.reset()
        return None if had_rows else "its test is on a model that Twin could not try on other rows than today's"

    def _filled(self, name: RelationName) -> list[Record]:
        """A column without nulls in the real rows gets none here."""
        real, columns = self._real.table(name), [slot.column for slot in self._sources.slots(name)]
        rows = [dict(zip(columns, row, strict=True)) for row in self._rows[name]]
        for column in (column for column in columns if real.rows and real.count(column) == real.rows):
            values = [row[column] for row in rows if row[column] is not None]
            for position, row in enumerate(rows if values else ()):
                if row[column] is None:
                    row[column] = values[position % len(values)]
        return rows

    def _rows_on(self, tables: Tables, test: CandidateTest) -> int | None:
        """Load the tables, and rebuild as far as the test reads. None if something does not build."""
        prepared = self._generated
        for name, rows in tables.items():
            cast(Loadable, prepared.shadow).load(name, [tuple(row.values()) for row in rows])
        above = prepared.graph.above(test.relations)
        keys = [key for key in prepared.graph.order() if key in above]
        results = prepared.rebuilder.rebuild(keys, changed=keys).results
        if not all(isinstance(result, Summary) for result in results.values()):
            return None
        return prepared.shadow.summarise(test.relation).rows


def _variants(tables: Tables) -> Iterator[Tables]:
    """All the rows, and then each table with half of its own, which leaves parents without children."""
    yield tables
    for name, rows in tables.items():
        yield tables | {name: rows[: len(rows) // 2]}


def _without_orphans(tables: Tables, references: Sequence[CandidateTest]) -> Tables:
    kept, has_lost = dict(tables), True
    while has_lost:
        has_lost = False
        for reference in references:
            assert reference.parent
            child, (parent, key) = reference.relation, reference.parent
            known = {str(row[key]) for row in kept[parent]}
            values = (row[reference.columns[0]] for row in kept[child])
            rows = [row for row, value in zip(kept[child], values, strict=True) if value is None or str(value) in known]
            has_lost |= len(rows) < len(kept[child])
            kept[child] = rows
    return kept
