"""The tests and the hooks that are as they were, and that a changed model may now make fail."""

from collections.abc import Iterator

from datahub_twin.check.changes import Comparison
from datahub_twin.check.edits import Edit
from datahub_twin.check.fields import DESCRIPTION
from datahub_twin.check.model import ChangeKind, Doubt, Finding, Problem, ProjectChange
from datahub_twin.check.other_resources import label_of
from datahub_twin.check.settings import reading_hooks
from datahub_twin.dbt.manifest import ManifestNode
from datahub_twin.predict.sql.unmodelled import words

_READ_ONLY_WHAT_THEY_NAME = {
    *("unique", "not_null", "accepted_values", "relationships", "unique_combination_of_columns", "accepted_range"),
    *("expression_is_true", "not_null_proportion", "not_accepted_values", "relationships_where", "not_empty_string"),
}
_OF_SHAPE = (ChangeKind.ADDED, ChangeKind.REORDERED)
_TAKES_A_NAME = (ChangeKind.REMOVED, ChangeKind.RENAMED)


def checks_at_risk(comparison: Comparison) -> Iterator[Finding]:
    """Only those on the changed models themselves: whatever lies further below is a victim already."""
    head = comparison.head.manifest
    edits = {edit.key: edit for edit in comparison.edits if edit.key in head.datasets}
    for key, node in sorted(head.nodes.items()):
        if node.resource_type == "test":
            for edit in filter(None, map(edits.get, comparison.inputs(key))):
                for change in edit.changes:
                    if problem := _for_test(node, edit, change):
                        yield Finding.of_problem(change, f"test:{node.name}", problem)
        elif hooks := reading_hooks(node):
            yield from _for_hooks(comparison, node, " ".join(hooks))
    for key in sorted(head.unit_tests):
        yield from _for_unit_test(comparison, key, edits)


def _alters_its_relation(change: ProjectChange) -> bool:
    return bool(change.column) or change.kind in (ChangeKind.CHANGED, ChangeKind.REORDERED)


def _for_test(test: ManifestNode, edit: Edit, change: ProjectChange) -> Problem | None:
    if not _alters_its_relation(change):
        return None
    arguments, is_direct = test.test_metadata.get("kwargs") or {}, edit.key in test.depends_on.nodes
    if test.test_metadata:
        text = str([arguments, test.config.get("where")])
        reads_more = test.test_metadata.get("name") not in _READ_ONLY_WHAT_THEY_NAME
        sees_shape = reads_more and not test.column_name
    else:
        text = test.raw_code
        reads_more = sees_shape = "*" in text or bool(test.depends_on.macros)
    is_named = bool(change.column) and words(change.column) <= words(text)
    if change.kind in _OF_SHAPE:
        could_notice = sees_shape or (is_named and len(test.depends_on.nodes) > 1)
    else:
        could_notice = is_named or reads_more or not is_direct or not change.column
    if not could_notice:
        return None
    is_its_column = test.attached_node == edit.key and words(test.column_name) == words(change.column)
    if change.kind in _TAKES_A_NAME and is_its_column:
        return Problem(f"it tests {change.subject}", Doubt.BUILD if edit.is_unread else None)
    if change.kind is ChangeKind.CHANGED and str(test.config.get("severity")).lower() == "warn":
        return None
    return Problem(f"it reads {change.subject}", Doubt.VALUES)


def _for_hooks(comparison: Comparison, node: ManifestNode, sql: str) -> Iterator[Finding]:
    named = words(" ".join([sql, *comparison.differences.macros.called_in(sql)]))
    relation = comparison.head.relations.get(node.unique_id)
    resource = comparison.head.version.resources[node.unique_id]
    victim = comparison.naming.asset(relation) if relation else label_of(node.unique_id, resource)
    for edit in comparison.edits:
        read = comparison.base.manifest.datasets.get(edit.key)
        if read and edit.key != node.unique_id and (words(read.name) <= named or words(read.table) <= named):
            for change in edit.changes:
                if change.kind is not ChangeKind.EDITED:
                    yield Finding.of_problem(change, victim, Problem(f"a hook names {edit.asset}", Doubt.VALUES))


def _for_unit_test(comparison: Comparison, key: str, edits: dict[str, Edit]) -> Iterator[Finding]:
    """It has rows of its own, and takes only their columns and types from the model's inputs."""
    resource = comparison.head.version.resources[key]
    victim = label_of(key, resource)
    for model in comparison.differences.parents(key):
        if edit := edits.get(model):
            is_new = model not in comparison.base.manifest.datasets
            fields = frozenset() if is_new else comparison.differences.of(model) - {DESCRIPTION}
            # What it mocks is called in another way, or it expects whole rows.
            sees_any_edit = "depends_on" in fields or any((resource.get("overrides") or {}).values())
            sees_shape = (resource.get("expect") or {}).get("format") == "sql"
            for change in edit.changes:
                is_of_shape = change.kind in _OF_SHAPE
                if (sees_any_edit and fields) or (_alters_its_relation(change) and (sees_shape or not is_of_shape)):
                    yield Finding.of_problem(change, victim, Problem(f"it is a unit test of {edit.asset}", Doubt.BUILD))
        for inlined in filter(comparison.differences.became_inlined, comparison.differences.parents(model)):
            for change in edits[inlined].changes if inlined in edits else ():
                why = f"its rows for {change.asset} must now be given as SQL"
                yield Finding.of_problem(change, victim, Problem(why, Doubt.BUILD))
        given = words(str(resource.get("given")))
        for edit in filter(None, map(edits.get, comparison.inputs(model))):
            for change in edit.changes:
                if change.column and change.kind is not ChangeKind.ADDED and words(change.column) <= given:
                    yield Finding.of_problem(change, victim, Problem(f"it gives rows of {change.subject}", Doubt.BUILD))
