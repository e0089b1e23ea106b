"""Writing a test into the project: into its YAML where that is possible, else as a singular test."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from datahub_twin.dbt.manifest import ManifestNode
from datahub_twin.names import RelationName
from datahub_twin.repair.data_tests import CandidateKind, CandidateTest, escaped
from datahub_twin.repair.draft import Draft
from datahub_twin.repair.packages import GenericTest, packaged_test
from datahub_twin.repair.probe import Probe
from datahub_twin.repair.yaml_edit import CannotEdit, Inline, Named, Step

_LONGEST_NAME = 100
_CLAIMS = {
    CandidateKind.NOT_NULL: "this column is never null",
    CandidateKind.UNIQUE: "this column is unique",
    CandidateKind.RELATIONSHIPS: "this column always has its parent row",
    CandidateKind.ACCEPTED_VALUES: "this column holds only the known values",
    CandidateKind.UNIQUE_COMBINATION: "the combination of these columns is unique",
    CandidateKind.NOT_NULL_PROPORTION: "this column has no more nulls than usual",
    CandidateKind.AT_LEAST_ONE: "this column has a value in some row",
    CandidateKind.ACCEPTED_RANGE: "this column's values are of their usual size",
    CandidateKind.DISTINCT_COUNT: "this column has no more different values than so far",
    CandidateKind.ROWS_EVERY_DAY: "each of the latest days has rows",
    CandidateKind.ROW_COUNT: "the table still has its rows. Raise the number as it grows",
}


@dataclass(frozen=True)
class Placer:
    draft: Draft
    nodes: Mapping[RelationName, ManifestNode]
    probe: Probe

    def place(self, test: CandidateTest) -> str:
        """Return the file that got the test, or raise `CannotEdit`."""
        if test.kind is CandidateKind.FRESHNESS:
            return self._freshness(test)
        packaged = packaged_test(test, self.draft.manifest, self.probe.spelt)
        if packaged or test.kind.is_built_in:
            with suppress(CannotEdit):
                return self._generic(test, packaged or self._built_in(test))
        return self._singular(test)

    def column(self, node: ManifestNode, name: str) -> tuple[str, list[Step]]:
        """The file and the way to a column's entry, which is told to quote the name if SQL needs that."""
        path, keys = self.draft.entry(node)
        known = node.column(name)
        keys += ["columns", Named(known.name if known else name)]
        if known and self.draft.yaml(path).get(keys) is None:
            raise CannotEdit("the column's name in the file is computed")
        if self.probe.needs_quotes(name) and not (known and (known.quote or known.name != name)):
            self.draft.yaml(path).put([*keys, "quote"], True)
        return path, keys

    def _built_in(self, test: CandidateTest) -> GenericTest:
        arguments: dict[str, Any] = {}
        if test.parent:
            arguments = {"to": self.nodes[test.parent[0]].call, "field": self.probe.spelt(test.parent[1])}
        elif test.values:
            arguments = {"values": tuple(escaped(v) if isinstance(v, str) else v for v in test.values)}
            arguments |= {} if isinstance(test.values[0], str) else {"quote": False}
        return GenericTest(test.kind.value, arguments)

    def _generic(self, test: CandidateTest, generic: GenericTest) -> str:
        node, arguments = self.nodes[test.relation], dict(generic.arguments)
        if arguments and self.draft.nests_arguments:
            arguments = {"arguments": arguments}
        if test.kind.has_margin:
            arguments["config"] = Inline(severity="warn")
        path, keys = self.column(node, test.columns[0]) if len(test.columns) == 1 else self.draft.entry(node)
        file = self.draft.yaml(path)
        # dbt refuses an entry that has both keys.
        present = [key for key in ("tests", "data_tests") if key in (file.get(keys) or {})]
        key = present[0] if present else self.draft.tests_key(path)
        file.append([*keys, key], {generic.name: arguments} if arguments else generic.name)
        return path

    def _freshness(self, test: CandidateTest) -> str:
        node = self.nodes[test.relation]
        path, keys = self.draft.entry(node)
        file = self.draft.yaml(path)
        entries = (file.get(place) or {} for place in (keys, [*keys, "config"], keys[:2], [*keys[:2], "config"]))
        if any("freshness" in entry for entry in entries):
            raise CannotEdit("the source turns its freshness check off")
        period, length = ("hour", 3600) if test.stale_after % 86400 else ("day", 86400)
        # These settings moved under `config` in dbt 1.10.
        settings = keys if self.draft.manifest.is_older_than(1, 10) else [*keys, "config"]
        file.put([*settings, "freshness", "error_after"], Inline(count=test.stale_after // length, period=period))
        if not node.loaded_at_field:
            file.put([*settings, "loaded_at_field"], test.loaded_at)
        return path

    def _singular(self, test: CandidateTest) -> str:
        node = self.nodes[test.relation]
        if node.unique_id not in self.draft.manifest.datasets:
            raise CannotEdit("its source is not declared yet")
        dialect = self.probe.prepared.dialect
        sql = test.failures(lambda name: f"{{{{ {self.nodes[name].call} }}}}", self.probe.spelt, dialect)
        head = "{{ config(severity='warn') }}\n-- Warns" if test.kind.has_margin else "-- Fails"
        words = (test.kind, node.source_name, node.name, *(() if test.columns[1:] else test.columns))
        name = re.sub(r"\W+", "_", "_".join(filter(None, words)), flags=re.ASCII).lower()[:_LONGEST_NAME]
        return self.draft.add_test_file(name, f"{head} unless {_CLAIMS[test.kind]}.\n{sql}\n")
