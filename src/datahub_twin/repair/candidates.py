"""The tests worth trying for a fault: each is about what the fault hits, passes today, and is likely meant to hold."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache, partial

from datahub_twin.dbt.manifest import Manifest, ManifestNode
from datahub_twin.evidence.records import RowKind
from datahub_twin.experiment.stalls import loaded_with
from datahub_twin.experiment.trial import Job
from datahub_twin.faults.base import Effect, Fault
from datahub_twin.faults.changes import NotApplicable
from datahub_twin.faults.rows import DropRows, Freeze, MissLoad
from datahub_twin.faults.stall import StallSource
from datahub_twin.faults.values import ScaleValues
from datahub_twin.names import RelationName
from datahub_twin.repair.bounds import Bounds
from datahub_twin.repair.data_tests import CandidateKind, CandidateTest, is_inert
from datahub_twin.repair.findings import FEW_ROWS
from datahub_twin.repair.keys import Keys
from datahub_twin.repair.probe import Probe
from datahub_twin.repair.tracing import Place, Tracing

ValuesOf = Callable[[RelationName, str], Sequence[object] | None]
"""A column's distinct values, or None where the user has not allowed them into a patch."""
Proposal = Callable[[], CandidateTest]
"""Gives a test, or raises `NotApplicable` with the reason that there is none."""

# dbt evaluates an argument that looks like one of its calls.
_CALL = re.compile(r"\s*(env_var|ref|var|source|doc)\s*\(")
_UNKNOWN_TABLE = "the dbt project does not know the table"


class Candidates:
    """`rows` are those of the shadow. With `on_few_rows`, a test may rest on a few of them."""

    def __init__(
        self,
        probe: Probe,
        manifest: Manifest,
        nodes: Mapping[RelationName, ManifestNode],
        values: ValuesOf,
        rows: RowKind,
        *,
        on_few_rows: bool,
    ) -> None:
        self._probe, self._prepared, self._manifest, self._values = probe, probe.prepared, manifest, values
        self._rows, self._on_few_rows = rows, on_few_rows
        usable = self._prepared.relations.keys() - self._prepared.control.broken.keys()
        self._nodes = {name: node for name, node in nodes.items() if name in usable}
        self._tracing = Tracing(self._prepared)
        self.keys = Keys(probe, self._tracing, self._nodes)
        self._bounds = cache(lambda name: Bounds(probe, self._prepared.table(name)))
        self._existing = {
            (test.test_metadata.get("name"), parent, test.column_name.strip('"`').casefold())
            for test in manifest.tests
            for parent in test.depends_on.nodes
        }

    def for_fault(self, job: Job) -> tuple[list[CandidateTest], str]:
        """The tests, and the first reason that kept one out."""
        tests, obstacles = [], []
        try:
            for propose in self._proposals(*job):
                try:
                    tests.append(self._accepted(propose()))
                except NotApplicable as reason:
                    obstacles.append(str(reason))
        except NotApplicable as reason:
            obstacles.append(str(reason))
        return tests, next(iter(obstacles), "")

    def _proposals(self, fault: Fault, relation: RelationName) -> Iterator[Proposal]:
        """A count of rows is no answer to a freeze: rows that never arrive do not lower it."""
        if fault.hit_column:
            yield from self._on_column(fault, self._place((relation, fault.hit_column)))
        elif fault.effect is Effect.ROWS_DUPLICATED:
            yield partial(self._key, relation)
        elif relation not in self._nodes:
            raise NotApplicable(_UNKNOWN_TABLE)
        elif isinstance(fault, StallSource):
            yield partial(self._freshness, fault, relation)
            for name in filter(self._nodes.__contains__, loaded_with(self._prepared, relation)):
                yield partial(self._freshness, Freeze(asset=str(name)), name)
        else:
            if isinstance(fault, Freeze):
                yield partial(self._freshness, fault, relation)
            elif isinstance(fault, MissLoad):
                time = fault.time_column(self._prepared.table(relation))
                yield lambda: self._of_all_rows(relation).rows_every_day(time)
            elif isinstance(fault, DropRows):
                yield lambda: self._of_all_rows(relation).row_count()
            if self._nodes[relation].unique_id in self._manifest.datasets:
                yield from (partial(_given, test) for test in self.keys.references_to(relation))

    def _on_column(self, fault: Fault, place: Place) -> Iterator[Proposal]:
        relation, column = place
        table = self._prepared.table(relation)
        if column not in (each.name for each in table.columns):
            raise NotApplicable("Twin proposes no test on a key within a document")
        if isinstance(fault, ScaleValues):
            yield lambda: self._of_real_rows(relation).value_range(column)
        elif fault.effect is not Effect.VALUES_NULLED:
            yield partial(self._accepted_values, relation, column)
            yield partial(self._distinct_count, relation, column)
        elif table.count(column) == table.rows:
            yield partial(CandidateTest, CandidateKind.NOT_NULL, relation, (column,))
        else:
            yield lambda: self._of_real_rows(relation).null_share(column)
            yield partial(CandidateTest, CandidateKind.AT_LEAST_ONE, relation, (column,))

    def _place(self, place: Place) -> Place:
        """The column itself; or where dbt does not know its table, the nearest that holds the same values."""
        if place[0] in self._nodes:
            return place
        if copy := next((each for each in self._tracing.copies(place) if each[0] in self._nodes), None):
            return copy
        raise NotApplicable(f"{_UNKNOWN_TABLE}, and no model carries the column unchanged")

    def _key(self, relation: RelationName) -> CandidateTest:
        key = self.keys.key(relation)
        if key is None:
            raise NotApplicable("it has no key, and some of its rows are alike even without the fault")
        places = [self._place((relation, column)) for column in key.columns]
        if len({name for name, _ in places}) > 1:
            raise NotApplicable(f"{_UNKNOWN_TABLE}, and no model carries its key unchanged")
        return replace(key, relation=places[0][0], columns=tuple(column for _, column in places))

    def _accepted_values(self, relation: RelationName, column: str) -> CandidateTest:
        if self._rows is RowKind.GENERATED:
            raise NotApplicable("an accepted_values test would list its real values, so it needs real rows")
        found = self._values(relation, column)
        if found is None:
            raise NotApplicable("an accepted_values test would list its values, which needs --allow-values")
        texts = sorted(v for v in found if isinstance(v, str) and is_inert(v) and not _CALL.match(v))
        numbers = sorted(v for v in found if isinstance(v, int) and not isinstance(v, bool))
        values: tuple[str | int, ...] = (*texts, *numbers)
        if not values or len(values) != len(found):
            raise NotApplicable("its values cannot be listed safely in an accepted_values test")
        if self._bounds(relation).has_new_values(column):
            raise NotApplicable("its newer rows hold values that the older ones do not, so no list would last")
        return CandidateTest(CandidateKind.ACCEPTED_VALUES, relation, (column,), values=values)

    def _distinct_count(self, relation: RelationName, column: str) -> CandidateTest:
        if self._tracing.joined_to((relation, column)):
            raise NotApplicable("it is joined to another table, which may gain rows")
        return self._of_real_rows(relation).distinct_count(column)

    def _freshness(self, fault: Freeze, relation: RelationName) -> CandidateTest:
        node = self._nodes[relation]
        if node.resource_type != "source":
            raise NotApplicable("dbt checks the freshness of sources only")
        if node.stale_after or node.loaded_at_query:
            raise NotApplicable("the source has freshness settings of its own, which Twin leaves alone")
        time = fault.time_column(self._prepared.table(relation))
        return self._of_real_rows(relation).freshness(time, node.loaded_at_field)

    def _of_real_rows(self, relation: RelationName) -> Bounds:
        if self._rows is RowKind.GENERATED:
            raise NotApplicable("its test would bound what real rows have done, so it needs real rows")
        return self._bounds(relation)

    def _of_all_rows(self, relation: RelationName) -> Bounds:
        if self._rows is not RowKind.FULL:
            raise NotApplicable("its test would count the rows, so it needs all the real ones")
        return self._bounds(relation)

    def _accepted(self, test: CandidateTest) -> CandidateTest:
        node, baseline = self._nodes[test.relation], self._prepared.control.baselines.get(test.relation)
        # dbt refuses a second test of the same name, and one that is there but silent was narrowed on purpose.
        if (test.kind, node.unique_id, "".join(test.columns[:1]).casefold()) in self._existing:
            raise NotApplicable(f"it has a test of the kind {test.kind} already, which does not notice this")
        if not all(map(is_inert, (*test.columns, test.parent[1] if test.parent else ""))):
            raise NotApplicable("dbt would not take the column's name as it is")
        if node.unique_id not in self._manifest.datasets and not test.kind.is_built_in:
            raise NotApplicable("its test needs the source, which a patch has yet to declare")
        if baseline and (baseline.rows_vary or set(test.columns) & set(baseline.uncounted)):
            raise NotApplicable("it differs from one build to the next")
        if self._rests_on_few_rows(test):
            raise NotApplicable(f"its test would rest on fewer than {FEW_ROWS} rows; --on-few-rows proposes it")
        if not self._probe.passes(test):
            raise NotApplicable(f"a test of the kind {test.kind} fails even without the fault")
        return test

    def _rests_on_few_rows(self, test: CandidateTest) -> bool:
        """What a primary key promises rests on no row, and generated rows confirm nothing in any number."""
        table = self._prepared.table(test.relation)
        if self._on_few_rows or self._rows is RowKind.GENERATED or test.kind is CandidateKind.FRESHNESS:
            return False
        key = {column.name for column in table.columns if column.is_key}
        if test.kind is CandidateKind.NOT_NULL and key.issuperset(test.columns):
            return False
        if test.kind in (CandidateKind.UNIQUE, CandidateKind.UNIQUE_COMBINATION) and key == set(test.columns):
            return False
        return self._probe.rows_behind(test) < FEW_ROWS


def _given(test: CandidateTest) -> CandidateTest:
    return test


def is_allowed(asset: str, column: str, patterns: Sequence[str]) -> bool:
    """Whether a pattern names the column, or its table."""
    names = (asset.casefold(), f"{asset}.{column}".casefold())
    return any(fnmatchcase(name, pattern.casefold()) for name in names for pattern in patterns)
