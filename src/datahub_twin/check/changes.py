"""Finding all that differs between two versions of a dbt project. What is not shown to be the same is a change."""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property

import networkx as nx

from datahub_twin.check.differences import Differences
from datahub_twin.check.edits import Edit, ModelEdits, keeps_state
from datahub_twin.check.fields import PLACE
from datahub_twin.check.model import ChangeKind, ProjectChange
from datahub_twin.check.other_resources import OtherEdits
from datahub_twin.check.seeds import of_seed_or_source
from datahub_twin.check.semantics import consumers_of, semantic_edits
from datahub_twin.check.sides import Side, follows_variables, sql_names
from datahub_twin.check.tables import Tables
from datahub_twin.dbt.manifest import ManifestNode
from datahub_twin.dbt.spelling import Spelling
from datahub_twin.estate.model import Estate
from datahub_twin.experiment.naming import Naming
from datahub_twin.graphs import reachable
from datahub_twin.hashing import digest
from datahub_twin.names import RelationName, matching
from datahub_twin.project.model import DeclaredConsumer


class Comparison:
    """Nodes are paired by dbt's id, so the two manifests may be for different targets."""

    def __init__(
        self,
        base: Side,
        head: Side,
        estate: Estate,
        configured: Mapping[str, RelationName],
        dialect: str,
        spelling: Spelling,
    ) -> None:
        """`configured` says where the configured project puts each of its nodes."""
        self.base, self.head = base, head
        self._old, self._new = base.manifest.datasets, head.manifest.datasets
        self.differences = Differences(base.version, head.version)
        self.tables = Tables(estate, dialect, spelling)
        self.tables.locate(base, head, self.differences, configured)
        self.naming = Naming(estate, spelling.own_database, (*base.relations.values(), *head.relations.values()))
        names = sql_names(head.relations | base.relations, dialect)
        self._models = ModelEdits(base, head, self.differences, self.tables, names)
        self.unknown_variables: list[str] = []
        """The models that use variables, and whose values in the two versions could not be compared."""
        self.known_by_compiled_sql: set[str] = set()
        """The ids of those in which only the manifests' compiled SQL shows that a variable has changed."""

    @cached_property
    def edits(self) -> list[Edit]:
        """Those of the datasets, each after its inputs', and then the others."""
        order: nx.DiGraph[str] = nx.DiGraph()
        order.add_nodes_from(self._old.keys() | self._new.keys())
        order.add_edges_from((parent, key) for key, node in self._new.items() for parent in node.depends_on.nodes)
        keys = nx.lexicographical_topological_sort(order) if nx.is_directed_acyclic_graph(order) else sorted(order)
        of_datasets = [edit for key in keys for edit in self._edits_of(key) if edit.changes]
        return [*of_datasets, *semantic_edits(self._models), *self._others]

    @cached_property
    def changes(self) -> dict[ProjectChange, Edit]:
        return {change: edit for edit in self.edits for change in edit.changes}

    @property
    def old_definitions(self) -> dict[ProjectChange, str]:
        """As `GateResult` has them. Release 0.1.0 gave a hash only to what it called changed."""
        found = {}
        for change, edit in self.changes.items():
            if change.kind is not ChangeKind.CHANGED:
                found[change] = ""
            elif change.column in edit.old_definitions:
                found[change] = edit.old_definitions[change.column]
        return found

    def inputs(self, key: str) -> list[str]:
        """The datasets that one of the head's resources reads, through ephemeral models too."""
        parents = self.differences.parents
        found = reachable(parents(key), lambda k: parents(k) if k in self._new and self._new[k].is_ephemeral else ())
        return [parent for parent in found if parent in self._new and not self._new[parent].is_ephemeral]

    def head_sql(self, node: ManifestNode, *, at_any_cost: bool) -> str | None:
        """With the names that the warehouse will have."""
        names = self._head_names
        return self.head.rendered(node, names) or self.head.compiled(node, names, at_any_cost=at_any_cost)

    def head_consumers(self) -> list[DeclaredConsumer]:
        """Its exposures, semantic models, metrics and saved queries."""
        return list(consumers_of(self.head, self._head_names).values())

    @cached_property
    def _head_names(self) -> dict[str, str]:
        return sql_names(self.head.relations, self.tables.dialect)

    @cached_property
    def _others(self) -> list[Edit]:
        return list(OtherEdits(self._models).edits())

    def _edits_of(self, key: str) -> Iterator[Edit]:
        old, new = self._old.get(key), self._new.get(key)
        had, has = (node is not None and not node.is_ephemeral for node in (old, new))
        asset = self.naming.asset(self.head.relations[key]) if has else ""
        if old and had and old.resource_type != "source" and (not has or self.has_moved(key)):
            # Another model may take its name over, as when a file is renamed and keeps its alias.
            heirs = [other for other, name in self.head.relations.items() if name == self.base.relations[key]]
            if all(self._new[other].is_ephemeral or self._new[other].resource_type == "source" for other in heirs):
                gone = Edit(key, self.naming.asset(self.base.relations[key]))
                gone.add(ChangeKind.RENAMED if has else ChangeKind.REMOVED, to=asset)
                yield gone
        if not (new and has):
            return
        edit = Edit(key, asset)
        is_source = new.resource_type == "source" or new.is_of_other_project
        namesakes = (self._old[k] for k, name in self.base.relations.items() if name == self.head.relations[key])
        old = old or next((node for node in namesakes if node.resource_type == new.resource_type), None)
        if is_source or new.resource_type == "seed":
            of_seed_or_source(old, new, edit, self._models)
        elif old is None:
            self._models.of_new(new, edit)
        else:
            self._of_model(old, new, edit)
        if not is_source and self._replaces_another_table(old, new):
            self._of_replaced(new, edit)
        elif keeps_state(new) and self.has_moved(key):
            # Under its new name it starts afresh, and today's rows need not show what it loses by that.
            edit.add(ChangeKind.CHANGED, definition=digest(asset))
            edit.is_provable = False
        yield edit

    def _replaces_another_table(self, old: ManifestNode | None, new: ManifestNode) -> bool:
        """Whether its name was that of a source, of another node or of a table that dbt does not know."""
        table = self.head.relations[new.unique_id]
        if old and not old.is_ephemeral and self.base.relations[old.unique_id] == table:
            return False
        if any(name == table and not self._old[key].is_ephemeral for key, name in self.base.relations.items()):
            return True
        cataloged = self.tables.asset(table)
        return cataloged is not None and not cataloged.is_inlined and cataloged.dbt_id != new.unique_id

    def _of_replaced(self, new: ManifestNode, edit: Edit) -> None:
        table = self.head.relations[new.unique_id]
        for name in self.tables.columns_before(table):
            if not matching(name, self.tables.columns_after(table)):
                edit.add(ChangeKind.REMOVED, self.tables.spelt(table, name))
        definition = self.differences.stamp(new.unique_id, ["raw_code", "content"])
        edit.add(ChangeKind.CHANGED, definition=digest(new.unique_id, definition))

    def _of_model(self, old: ManifestNode, new: ManifestNode, edit: Edit) -> None:
        key, differences = new.unique_id, self.differences
        fields = differences.between(old.unique_id, key)
        functions = self._changed_functions(new)
        is_rewritten = old.unique_id != key or bool(fields) or differences.calls_a_changed_macro(key)
        may_differ = old.unique_id != key or differences.may_compile_otherwise(key) or self._variable_changed(old, new)
        if may_differ and not is_rewritten:
            # Only a variable or an ephemeral model may have reached it.
            texts = [self._models.texts(old, new, incremental=each) for each in self._kinds_of_run(new)]
            may_differ = is_rewritten = not all(pair[0] and pair[0] == pair[1] for pair in texts)
        if is_rewritten or functions:
            self._models.of_changed(old, new, edit, fields, sql=may_differ, functions=functions)
            if not edit.changes and (edit.problems or not self.has_moved(key) or fields - {PLACE, "raw_code"}):
                edit.add(ChangeKind.EDITED, definition=differences.stamp(key, {*fields, "raw_code"}))
        if not edit.is_outlined and any(self.tables.is_reshaped(self.head.relations[k]) for k in self.inputs(key)):
            self._models.follow(old, new)

    def _kinds_of_run(self, node: ManifestNode) -> list[bool]:
        return [False, True] if node.config.get("materialized") == "incremental" else [False]

    def _changed_functions(self, node: ManifestNode) -> list[str]:
        """The hashes of the changed dbt functions that it may call, by `function()` or by name."""
        changed = [edit for edit in self._others if edit.key.startswith("function.")]
        if not changed:
            return []
        parts = reachable([node.unique_id], self.differences.inlined)
        code = " ".join(self._new[key].raw_code for key in parts)
        words = set(re.findall(r"\w+", " ".join([code, *self.differences.macros.called_in(code)]).casefold()))
        resources = {**self.base.version.resources, **self.head.version.resources}
        return [
            edit.changes[0].definition
            for edit in changed
            if words & {str(resources[edit.key].get(part)).casefold() for part in ("name", "alias")}
        ]

    def has_moved(self, key: str) -> bool:
        return self.base.relations.get(key) not in (None, self.head.relations[key])

    def _variable_changed(self, old: ManifestNode, new: ManifestNode) -> bool:
        """A manifest does not hold the variables, so they show only in its compiled SQL."""
        if self.differences.same_target or not self.differences.uses_variables(new.unique_id):
            return False
        names = self._models.names
        before = follows_variables(new, self.head.manifest) and self.base.compiled(old, names, at_any_cost=False)
        after = before and self.head.compiled(new, names, at_any_cost=False)
        if not (before and after):
            self.unknown_variables.append(self.naming.asset(self.head.relations[new.unique_id]))
        elif before.split() != after.split():
            self.known_by_compiled_sql.add(new.unique_id)
        return new.unique_id in self.known_by_compiled_sql
