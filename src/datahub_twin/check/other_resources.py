"""What a pull request does to tests, hooks, functions, and kinds of resource that Twin does not know."""

from collections.abc import Iterator
from dataclasses import dataclass

from datahub_twin.check.edits import Edit, ModelEdits
from datahub_twin.check.fields import DESCRIPTION, Resource
from datahub_twin.check.model import ChangeKind, Doubt, Problem
from datahub_twin.check.sides import follows_variables
from datahub_twin.hashing import digest

# `dbt build` runs no SQL for these.
_NEVER_BUILT = ("analysis", "exposure", "metric", "semantic_model", "saved_query")
_PREFIXES = {"operation": "hook", "unit_test": "test"}
_ITS_TEXT = {"raw_code", "depends_on"}
_NOT_ITS_OUTCOME = {DESCRIPTION, "index", "store_failures", "store_failures_as"}


def label_of(key: str, resource: Resource) -> str:
    """Such as `test:unique_orders_id`."""
    kind = str(resource.get("resource_type") or key.partition(".")[0])
    return f"{_PREFIXES.get(kind, kind)}:{resource.get('name') or key}"


@dataclass(frozen=True)
class OtherEdits:
    models: ModelEdits

    def edits(self) -> Iterator[Edit]:
        base, head = self.models.base.version, self.models.head.version
        for key, resource in sorted(head.resources.items()):
            if key not in head.manifest.datasets and resource.get("resource_type") not in _NEVER_BUILT:
                edit = Edit(key, label_of(key, resource))
                self._of(key, resource, edit)
                if edit.changes:
                    yield edit
        for key, resource in sorted(base.resources.items()):
            if key not in head.resources and key not in base.manifest.datasets:
                yield from self._of_removed(key, resource)
        if base.default_selector != head.default_selector:
            edit = Edit("selector.default", "selector:default", is_provable=False)
            edit.add(ChangeKind.CHANGED, definition=digest(head.default_selector))
            edit.problems.append(Problem("a bare `dbt build` may now leave models out", Doubt.BUILD))
            yield edit

    def _of_removed(self, key: str, resource: Resource) -> Iterator[Edit]:
        """A test or a consumer that goes has no victim, but a reviewer should see it; unless its model goes too."""
        edit = Edit(key, label_of(key, resource), is_provable=False)
        edit.add(ChangeKind.REMOVED)
        if resource.get("resource_type") not in (*_NEVER_BUILT, "test", "unit_test"):
            edit.problems.append(Problem("what it did may be needed", Doubt.BUILD))
        parents = (resource.get("depends_on") or {}).get("nodes") or ()
        if edit.problems or all(parent in self.models.head.version.resources for parent in parents):
            yield edit

    def _of(self, key: str, resource: Resource, edit: Edit) -> None:
        differences, kind = self.models.differences, resource.get("resource_type")
        is_new = key not in self.models.base.version.resources
        fields = frozenset() if is_new else differences.of(key)
        may_differ = is_new or differences.may_compile_otherwise(key) or self._variable_changed(key)
        if not (may_differ or fields):
            return
        definition = differences.stamp(key, {*fields, "raw_code", "test_metadata", "given", "expect"})
        settings = fields - _NOT_ITS_OUTCOME - _ITS_TEXT
        if kind == "test" and str((resource.get("config") or {}).get("severity")).lower() == "warn":
            settings -= {"severity"}
        if not is_new and not settings and not (may_differ and self._sql_differs(key)):
            if fields or differences.calls_a_changed_macro(key):
                edit.add(ChangeKind.EDITED, definition=definition)
            return
        edit.add(ChangeKind.ADDED if is_new else ChangeKind.CHANGED, definition=definition)
        doubt = Doubt.VALUES if kind in ("test", "operation") else Doubt.BUILD
        edit.problems.append(Problem("it is new" if is_new else "it has changed", doubt))

    def _variable_changed(self, key: str) -> bool:
        """Between manifests, as far as their compiled SQL shows."""
        models, sides = self.models, (self.models.base, self.models.head)
        node = models.head.manifest.nodes.get(key)
        if models.differences.same_target or not node or not follows_variables(node, models.head.manifest):
            return False
        texts = [side.compiled(side.manifest.nodes[key], models.names, at_any_cost=False) for side in sides]
        return all(texts) and not models.are_equal(texts)

    def _sql_differs(self, key: str) -> bool:
        sides = self.models.base, self.models.head
        old, new = (side.manifest.nodes.get(key) for side in sides)
        if key.startswith("unit_test."):
            # Its model's changes are held against it apart from this, but an ephemeral model has none of its own.
            pairs = ([side.manifest.nodes[k] for side in sides] for k in self.models.differences.inlined(key))
            return not all(self.models.are_equal(self.models.texts(*pair)) for pair in pairs)
        if not (old and new and new.resource_type == "test"):
            return True
        texts = self.models.texts(old, new)
        if self.models.are_equal(texts):
            return False
        before, after = (self.models.tables.read(sql, after=False) for sql in texts)
        if not (before and after):
            return True
        return before.outline.named != after.outline.named or bool(self.models.risks(before, after))
