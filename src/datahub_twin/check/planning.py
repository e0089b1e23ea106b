"""Which of a comparison's edits can be built, and what building them takes."""

import re
from collections.abc import Sequence

from datahub_twin.check.changes import Comparison
from datahub_twin.check.differences import BUILDING, HOOKS
from datahub_twin.check.edits import Edit
from datahub_twin.check.head import Plan, unit_tests_of
from datahub_twin.check.jinja import jinja_words
from datahub_twin.check.model import ChangeKind
from datahub_twin.check.settings import acting_hooks, reading_hooks
from datahub_twin.check.sides import CONTRACT
from datahub_twin.experiment.parts import Part
from datahub_twin.experiment.question import Question
from datahub_twin.names import RelationName

# dbt gives these to an on-run-end hook only after a whole run.
_OF_A_WHOLE_RUN = {"results", "schemas", "database_schemas"}
_WRITES = re.compile(r"\b(insert|update|delete|merge|truncate|create|alter|drop|call)\s+\w", re.IGNORECASE)
_TAKES_A_RELATION = (ChangeKind.REMOVED, ChangeKind.RENAMED)


def can_be_built(comparison: Comparison, edit: Edit) -> bool:
    base, head, key = comparison.base, comparison.head, edit.key
    if key in comparison.known_by_compiled_sql:
        # A change of a variable alone shows in a manifest, but cannot be taken from it.
        return False
    if key.startswith(("model.", "snapshot.")):
        # The base's contract changes no row that it lets through.
        return base.is_reproduced(key, CONTRACT) and head.is_reproduced(key)
    if key.startswith("source."):
        return base.is_reproduced(key) and head.is_reproduced(key)
    # The base's seed or function is the one that the warehouse holds.
    return head.is_reproduced(key)


def needs_a_shadow(comparison: Comparison) -> bool:
    """Not if only exposures are edited, or only tests and consumers go."""
    has, had = comparison.head.version.resources, comparison.base.relations
    return any(
        edit.problems or edit.key in had or (edit.key in has and not edit.key.startswith("exposure."))
        for edit in comparison.edits
    )


def plan_for(comparison: Comparison, edits: Sequence[Edit]) -> Plan:
    base, head = comparison.base, comparison.head
    assert head.project
    removed = {base.relations[edit.key] for edit in edits if _takes_its_relation(edit) and edit.key in base.relations}
    expected: dict[RelationName, Part] = dict.fromkeys(removed, Part(rows=True))
    for edit in edits:
        if edit.key in head.relations and not _takes_its_relation(edit):
            columns = edit.changed_columns
            if part := Part(frozenset(columns or ()), rows=columns is None):
                expected[head.relations[edit.key]] = part
    keys = {edit.key for edit in edits}
    hooks = [node for key, node in head.manifest.nodes.items() if key in keys and node.resource_type == "operation"]
    return Plan(
        project=head.project,
        keys=head.version.resources.keys(),
        touched=keys,
        removed=removed,
        expected=expected,
        start_hooks=[hook.unique_id for hook in hooks if "on-run-start" in hook.tags],
        end_hooks=[h.unique_id for h in hooks if "on-run-end" in h.tags and _stands_alone(comparison, h.raw_code)],
        functions=sorted(key for key in keys if key.startswith("function.") and key in head.version.resources),
        has_other_hooks=bool(hooks) or any(_may_write_elsewhere(comparison, edit) for edit in edits),
    )


def question_for(plan: Plan) -> Question | None:
    """None where the change may reach anything."""
    if plan.has_other_hooks or plan.functions:
        return None
    contents = plan.project.contents
    changed = {node.relation for node in contents.nodes if node.id in plan.touched and not node.is_inlined}
    tests = (test for test in (*contents.tests, *unit_tests_of(plan.project)) if test.id in plan.touched)
    changed |= {*plan.removed, *(name for test in tests for name in test.inputs)}
    return Question(frozenset(changed), plan.project, copies_models=True)


def _takes_its_relation(edit: Edit) -> bool:
    return any(change.kind in _TAKES_A_RELATION and not change.column for change in edit.changes)


def _stands_alone(comparison: Comparison, template: str) -> bool:
    texts = [template, *comparison.differences.macros.called_in(template)]
    return all(_OF_A_WHOLE_RUN.isdisjoint(jinja_words(text)) for text in texts)


def _may_write_elsewhere(comparison: Comparison, edit: Edit) -> bool:
    old, new = (side.manifest.datasets.get(edit.key) for side in (comparison.base, comparison.head))
    if not new:
        return False
    # The source refuses a macro that writes, so such a model does not compile against it.
    if edit.key in comparison.head.errors:
        texts = [new.raw_code, *comparison.differences.macros.called_in(new.raw_code)]
        if any(map(_WRITES.search, texts)):
            return True
    if not old:
        return bool(reading_hooks(new))
    fields = comparison.differences.of(edit.key)
    has_other_hooks = bool(fields & set(HOOKS)) and bool(acting_hooks(old) or acting_hooks(new))
    return has_other_hooks or bool(fields & {BUILDING, "sql_header"})
