"""Proving a draft: dbt parses the patched project, and its own tests run on the control and under the faults."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from datahub_twin.dbt.manifest import Manifest, ManifestNode
from datahub_twin.dbt.project import DbtProject
from datahub_twin.experiment.trial import Job
from datahub_twin.names import RelationName
from datahub_twin.project.model import DataTest
from datahub_twin.repair.data_tests import CandidateKind, CandidateTest
from datahub_twin.repair.declarations import is_declared
from datahub_twin.repair.findings import Declaration
from datahub_twin.repair.packages import packaged_test
from datahub_twin.repair.probe import Probe


class Prover:
    def __init__(
        self,
        probe: Probe,
        nodes: Mapping[RelationName, ManifestNode],
        original: Manifest,
        patched: DbtProject,
        files: Mapping[CandidateTest, str],
    ) -> None:
        """`files` says where each test was written."""
        self._probe, self._nodes = probe, nodes
        self._manifest = patched.manifest
        self._relations = {node.id: node.relation for node in patched.contents.nodes}
        self._builder = probe.prepared.rebuilder.for_project(patched).builder
        new = {
            _identity(self._manifest.nodes[test.id]): test
            for test in patched.contents.tests
            if test.id not in original.nodes
        }
        self._loaded: dict[CandidateTest, DataTest | CandidateTest] = {
            test: loaded
            for test, file in files.items()
            if (
                loaded := self._freshness(test)
                if test.kind is CandidateKind.FRESHNESS
                else new.get(self._identity(test, file))
            )
        }

    def declares(self, table: RelationName, declaration: Declaration) -> bool:
        node = self._manifest.datasets.get(self._nodes[table].unique_id)
        return is_declared(table, declaration, node, self._relations)

    def refuted_by_control(self, tests: Sequence[CandidateTest]) -> dict[CandidateTest, str]:
        """The tests that do not pass without a fault, and why."""
        failing = self._failing([test for test in tests if test in self._loaded])
        self._probe.prepared.shadow.reset()
        return {
            test: "it does not pass on the control" if test in failing else "dbt does not enable it"
            for test in tests
            if test in failing or test not in self._loaded
        }

    def failing_under(self, job: Job, tests: Sequence[CandidateTest]) -> Collection[CandidateTest]:
        needed = self._probe.prepared.graph.above(relation for test in tests for relation in test.relations)
        with self._probe.under(job, needed):
            return self._failing(tests)

    def _failing(self, tests: Sequence[CandidateTest]) -> set[CandidateTest]:
        loaded = {test: self._loaded[test] for test in tests}
        statuses = self._builder.run_tests([each for each in loaded.values() if isinstance(each, DataTest)])
        return {
            test
            for test, each in loaded.items()
            if not (statuses.get(each.id) == "pass" if isinstance(each, DataTest) else self._probe.passes(each))
        }

    def _freshness(self, test: CandidateTest) -> CandidateTest | None:
        """The check with the field and the limit that dbt has understood."""
        node = self._manifest.sources.get(self._nodes[test.relation].unique_id)
        if node and node.stale_after:
            return replace(test, loaded_at=node.loaded_at_field, stale_after=node.stale_after)
        return None

    def _identity(self, test: CandidateTest, file: str) -> object:
        if file.endswith(".sql"):
            return file
        parents = frozenset(self._nodes[relation].unique_id for relation in test.relations)
        packaged = packaged_test(test, self._manifest, self._probe.spelt)
        name = packaged.name.rpartition(".")[2] if packaged else test.kind.value
        if not test.columns or test.columns[1:]:
            return name, parents, ""
        known = self._nodes[test.relation].column(test.columns[0])
        return name, parents, (known.name if known else test.columns[0]).strip('"`')


def _identity(test: ManifestNode) -> object:
    if not test.test_metadata:
        return test.original_file_path
    return test.test_metadata["name"], frozenset(test.depends_on.nodes), test.column_name.strip('"`')
