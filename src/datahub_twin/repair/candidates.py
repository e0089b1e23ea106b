"""The tests worth trying: they pass on the control, and state something that is likely meant to hold."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from datahub_twin.column_types import Family
from datahub_twin.dbt.manifest import Manifest, ManifestNode
from datahub_twin.experiment.table import ShadowTable
from datahub_twin.experiment.workers import Job
from datahub_twin.faults.base import is_identifier
from datahub_twin.faults.changes import NotApplicable
from datahub_twin.faults.rows import Freeze
from datahub_twin.faults.values import UnseenValue
from datahub_twin.names import RelationName
from datahub_twin.repair.data_tests import CandidateKind, CandidateTest, is_inert
from datahub_twin.repair.probe import Probe

ValuesOf = Callable[[RelationName, str], Sequence[object] | None]
"""A column's distinct values, or None where the user has not allowed them into a patch."""

_HOUR, _DAY = 3600, 86400
_LIMITS = (*(hours * _HOUR for hours in (1, 2, 3, 6, 12)), *(days * _DAY for days in (1, 2, 3, 5, 7, 14, 21, 30, 62)))
# Fewer loads than this do not show a rhythm.
_FEWEST_LOADS = 10
_UNGROUPABLE = (Family.JSON, Family.ARRAY, Family.OTHER)
# dbt evaluates an argument that looks like one of its calls.
_CALL = re.compile(r"\s*(env_var|ref|var|source|doc)\s*\(")


class Candidates:
    def __init__(
        self, probe: Probe, manifest: Manifest, nodes: Mapping[RelationName, ManifestNode], values: ValuesOf
    ) -> None:
        self._probe, self._prepared, self._values = probe, probe.prepared, values
        usable = self._prepared.relations.keys() - self._prepared.control.broken.keys()
        self._nodes = {name: node for name, node in nodes.items() if name in usable}
        self._manifest = manifest
        self._existing = {
            (test.test_metadata.get("name"), parent, test.column_name.strip('"`').casefold())
            for test in manifest.tests
            for parent in test.depends_on.nodes
        }
        self.obstacles: dict[str, str] = {}
        """For a fault, as text, why the obvious test for it is no candidate."""

    def for_faults(self, jobs: Sequence[Job]) -> list[CandidateTest]:
        faulted = {relation for _, relation in jobs}
        reached = self._nodes.keys() & {*faulted, *self._prepared.graph.below(faulted)}
        tests = [test for name in sorted(reached) for test in self._on_columns(self._prepared.table(name))]
        tests += self._relationships(faulted)
        for fault, relation in jobs:
            if relation not in self._nodes:
                self.obstacles[str(fault)] = "the dbt project does not know the table, and no test below it fails"
            elif isinstance(fault, Freeze):
                tests += self._freshness(fault, self._prepared.table(relation))
            elif isinstance(fault, UnseenValue):
                tests += self._accepted_values(fault, relation)
        return [test for test in dict.fromkeys(tests) if self._is_new(test) and self._can_be_written(test)]

    def _is_new(self, test: CandidateTest) -> bool:
        """dbt refuses a second test of the same name, and one that is there but silent was narrowed on purpose."""
        return (test.kind, self._nodes[test.relation].unique_id, test.columns[0].casefold()) not in self._existing

    def _can_be_written(self, test: CandidateTest) -> bool:
        """A source that a patch has yet to declare can take only the tests that stand beside its declaration."""
        known = self._nodes[test.relation].unique_id in self._manifest.datasets
        return all(is_inert(column) for _, column in test.reads) and (known or test.kind.is_built_in)

    def _on_columns(self, table: ShadowTable) -> Iterator[CandidateTest]:
        baseline = self._prepared.control.baselines.get(table.name)
        if not table.rows or (baseline and baseline.rows_vary):
            return
        for column in table.summary.columns:
            if column.values and not (baseline and column.name in baseline.uncounted):
                kind = CandidateKind.NOT_NULL if column.values == table.rows else CandidateKind.AT_LEAST_ONE
                yield CandidateTest(kind, table.name, (column.name,))
        if key := self._key(table):
            yield key

    def _key(self, table: ShadowTable) -> CandidateTest | None:
        """The declared key, else a column that is named like one, else for an input all that is not its load time."""
        keys = [tuple(column.name for column in table.columns if column.is_key)]
        named = [column.name for column in table.columns if is_identifier(column) and table.count(column.name)]
        stems = {f"{stem}_id" for stem in _singulars(self._nodes[table.name].name)} | {"id"}
        # Any other identifier is likely another table's key, and unique here only by chance.
        keys += [(name,) for name in named if name.casefold() in stems]
        keys += [(name,) for name in named if name == table.columns[0].name]
        if not self._prepared.graph.is_rebuilt(table.name):
            keys.append(
                tuple(c.name for c in table.columns if c.family not in _UNGROUPABLE and c.name != table.loaded_at)
            )
        tests = (
            CandidateTest(CandidateKind.UNIQUE_COMBINATION if key[1:] else CandidateKind.UNIQUE, table.name, key)
            for key in keys
            if key
        )
        return next(filter(self._probe.passes, tests), None)

    def _relationships(self, faulted: Collection[RelationName]) -> Iterator[CandidateTest]:
        """Between inputs, where the names say so. Small whole numbers lie within each other too often by chance."""
        inputs = [name for name in sorted(self._nodes) if name in faulted or not self._prepared.graph.is_rebuilt(name)]
        for parent in inputs:
            node = self._nodes[parent]
            key = self._key(self._prepared.table(parent)) if parent in faulted else None
            if not key or key.kind is not CandidateKind.UNIQUE or node.unique_id not in self._manifest.datasets:
                continue
            name = key.columns[0].casefold()
            endings = [f"{stem}_{name}" for stem in _singulars(node.name)]
            if name not in ("id", "key", "code"):
                endings.append(name)
            for child in inputs:
                for column in self._prepared.relations[child].columns if child != parent else ():
                    if any(f"_{column.name.casefold()}".endswith(f"_{ending}") for ending in endings):
                        test = CandidateTest(
                            CandidateKind.RELATIONSHIPS, child, (column.name,), (parent, key.columns[0])
                        )
                        if self._probe.passes(test):
                            yield test

    def _accepted_values(self, fault: UnseenValue, relation: RelationName) -> Iterator[CandidateTest]:
        if self._prepared.generated:
            self.obstacles[str(fault)] = "an accepted_values test would list its real values, so it needs real rows"
            return
        found = self._values(relation, fault.column)
        texts = sorted(v for v in found or () if isinstance(v, str) and is_inert(v) and not _CALL.match(v))
        numbers = sorted(v for v in found or () if isinstance(v, int) and not isinstance(v, bool))
        values: tuple[str | int, ...] = (*texts, *numbers)
        test = CandidateTest(CandidateKind.ACCEPTED_VALUES, relation, (fault.column,), values=values)
        if found is None:
            self.obstacles[str(fault)] = "an accepted_values test would list its values, which needs --allow-values"
        elif values and len(values) == len(found) and self._probe.passes(test):
            yield test
        else:
            self.obstacles[str(fault)] = "its values cannot be listed safely in an accepted_values test"

    def _freshness(self, fault: Freeze, table: ShadowTable) -> Iterator[CandidateTest]:
        try:
            yield self._fresh(fault, table)
            self.obstacles[str(fault)] = "it withholds less than the table's usual pause between loads would allow"
        except NotApplicable as reason:
            self.obstacles[str(fault)] = str(reason)

    def _fresh(self, fault: Freeze, table: ShadowTable) -> CandidateTest:
        """Allow twice the longest pause that there has been between two loads."""
        node, column = self._nodes[table.name], fault.time_column(table)
        if node.resource_type != "source":
            raise NotApplicable("dbt checks the freshness of sources only")
        if node.stale_after or node.loaded_at_query:
            raise NotApplicable("the source has freshness settings of its own, which Twin leaves alone")
        if table.count(column.name, distinct=True) < _FEWEST_LOADS:
            raise NotApplicable("too few loads show how often the table is loaded")
        time = self._probe.spelt(column.name)
        time = node.loaded_at_field or (f"cast({time} as timestamp)" if column.family is Family.DATE else time)
        test = CandidateTest(CandidateKind.FRESHNESS, table.name, (column.name,), loaded_at=time)
        source = self._prepared.shadow.name_of(table.name)
        loads = f"select {time} as loaded, lag({time}) over (order by {time}) as earlier from {source}"
        for limit in _LIMITS:
            pauses = f"select 1 as pause from ({loads}) as loads where loaded > earlier + "
            if self._probe.finds(pauses + self._probe.interval(limit // 2)) is False:
                if not self._probe.passes(replace(test, stale_after=limit)):
                    raise NotApplicable("the table is stale already, so a freshness check would fail today")
                return replace(test, stale_after=limit)
        raise NotApplicable("the table is loaded too irregularly for a freshness check")


def is_allowed(asset: str, column: str, patterns: Sequence[str]) -> bool:
    """Whether a pattern names the column, or its table."""
    names = (asset.casefold(), f"{asset}.{column}".casefold())
    return any(fnmatchcase(name, pattern.casefold()) for name in names for pattern in patterns)


def _singulars(name: str) -> set[str]:
    name = name.casefold()
    return {name, name.removesuffix("s"), name.removesuffix("es"), re.sub("ies$", "y", name)}
