"""What a pull request does to one model or snapshot."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass, field

from datahub_twin.check.contracts import Contract
from datahub_twin.check.differences import Differences
from datahub_twin.check.model import ChangeKind, Doubt, Problem, ProjectChange, Step
from datahub_twin.check.old_hashes import old_hashes
from datahub_twin.check.outline import Query
from datahub_twin.check.queries import QueryChange, query_change
from datahub_twin.check.resolving import without_layout
from datahub_twin.check.risks import annotate, keeps_its_type, risks
from datahub_twin.check.settings import judge_settings, reading_hooks, setting_problems
from datahub_twin.check.sides import CONTRACT, Side
from datahub_twin.check.tables import Tables
from datahub_twin.dbt.constraints import enforced_on
from datahub_twin.dbt.manifest import ManifestNode
from datahub_twin.hashing import digest
from datahub_twin.names import matching
from datahub_twin.project.model import Enforced


@dataclass
class Edit:
    """All that happens to one resource."""

    key: str
    asset: str
    changes: list[ProjectChange] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    is_indirect: bool = False
    """Its own file is as it was, so whoever reads the pull request may not expect it to change."""
    is_provable: bool = True
    """Whether it is shown to be harmless if both versions build the same from today's rows."""
    is_unread: bool = False
    """Its SQL differs, and its columns could not be told apart."""
    is_outlined: bool = False
    """Its query was compared on its inputs' columns before and after."""
    old_definitions: dict[str, str] = field(default_factory=dict)
    """As `QueryChange` has them."""
    of_unknown_type: set[str] = field(default_factory=set)
    """The changed columns that are not known to keep their type."""
    not_stored: list[str] = field(default_factory=list)
    """The new columns that its table gets only in a full refresh."""

    def add(self, kind: ChangeKind, column: str = "", **details: str) -> None:
        self.changes.append(ProjectChange(kind=kind, asset=self.asset, column=column, **details))

    @property
    def changed_columns(self) -> list[str] | None:
        """Those that are gone or whose values may differ; None if all may."""
        if any(change.kind is ChangeKind.CHANGED and not change.column for change in self.changes):
            return None
        return [change.column for change in self.changes if change.column and change.kind is not ChangeKind.ADDED]


@dataclass(frozen=True)
class ModelEdits:
    base: Side
    head: Side
    differences: Differences
    tables: Tables
    names: Mapping[str, str]
    """Each node's name in SQL. A model that has moved has its old one, so that its readers do not count as changed."""

    def of_new(self, new: ManifestNode, edit: Edit) -> None:
        after = self.tables.read(self.head_sql(new), after=True)
        edit.add(ChangeKind.ADDED, definition=self.differences.stamp(new.unique_id, ["raw_code"]))
        edit.problems += setting_problems(None, new, frozenset(), self.base.manifest)
        if after:
            self.tables.record(self.head.relations[new.unique_id], None, after, {})
            edit.problems += self.risks(None, after)
        else:
            edit.problems.append(self._why_unread(new))
        edit.problems += Contract(None, new, None, after, {}, self.tables.dialect).problems(None)
        self._of_hooks(None, new, edit)

    def of_changed(
        self,
        old: ManifestNode,
        new: ManifestNode,
        edit: Edit,
        fields: frozenset[str],
        *,
        sql: bool,
        functions: list[str],
    ) -> None:
        """`fields` differ, and with `sql` its compiled SQL may. `functions` are hashes of the changed ones it calls."""
        settings, table = judge_settings(old, new, fields), self.base.relations[old.unique_id]
        edit.is_indirect = old.raw_code.split() == new.raw_code.split()
        edit.is_provable = settings.is_provable
        whole = [self.differences.stamp(new.unique_id, settings.changing)] if settings.changing else []
        whole += functions
        before = after = None
        is_enforced = enforced_on(old) != Enforced() or enforced_on(new) != Enforced()
        if sql or (is_enforced and fields & {*CONTRACT, "indexes", "materialized"}):
            before, after, rows = self._of_query(old, new, edit, may_differ=sql)
            whole += rows
        if sql and old.config.get("materialized") == new.config.get("materialized") == "incremental":
            whole += self._of_increment(old, new, after, edit)
        contract = Contract(old, new, before, after, self.tables.types(table), self.tables.dialect)
        for name, stored in contract.recast().items():
            if not matching(name, [change.column for change in edit.changes]):
                edit.add(ChangeKind.CHANGED, self.tables.spelt(table, name), definition=digest(stored))
        if (order := contract.order()) and not any(c.kind is ChangeKind.REORDERED for c in edit.changes):
            edit.add(ChangeKind.REORDERED, definition=digest(order))
        if whole:
            edit.add(ChangeKind.CHANGED, definition=digest(whole))
        edit.problems += contract.problems(edit.changed_columns)
        edit.problems += setting_problems(old, new, settings.changing, self.base.manifest)
        self._of_state(old, new, edit)
        self._of_hooks(old, new, edit)

    def follow(self, old: ManifestNode, new: ManifestNode) -> None:
        """Note the columns of a model that is as it was, and whose inputs' columns are not."""
        sql, table = self.head_sql(new), self.base.relations[old.unique_id]
        if sql and "*" in sql:
            before, after = self.tables.read(sql, after=False), self.tables.read(sql, after=True)
            if before and after:
                self.tables.record(table, before, after, query_change(before, after, self.tables, table, "").renamed)

    def head_sql(self, node: ManifestNode) -> str | None:
        if node.language != "sql":
            return None
        rendered = None if self.head.is_checkout else self.head.rendered(node, self.names)
        return rendered or self.head.compiled(node, self.names, at_any_cost=True)

    def texts(self, old: ManifestNode, new: ManifestNode, *, incremental: bool = False) -> list[str | None]:
        """The SQL of both versions. Twin renders plain Jinja itself where dbt would have to be started."""
        pairs = (self.base, old), (self.head, new)
        if self.differences.same_target:
            return [side.compiled(node, self.names, at_any_cost=True, incremental=incremental) for side, node in pairs]
        rendered = [side.rendered(node, self.names, incremental=incremental) for side, node in pairs]
        if all(rendered):
            return rendered
        compiled = (side.compiled(node, self.names, at_any_cost=True, incremental=incremental) for side, node in pairs)
        return [one or other for one, other in zip(compiled, rendered, strict=True)]

    def are_equal(self, texts: list[str | None]) -> bool:
        old, new = (text and without_layout(text, self.tables.dialect) for text in texts)
        return bool(old) and old == new

    def _of_query(
        self, old: ManifestNode, new: ManifestNode, edit: Edit, *, may_differ: bool
    ) -> tuple[Query | None, Query | None, list[str]]:
        """Note the changes of columns. Return both queries, and a hash if the rows differ."""
        table = self.base.relations[old.unique_id]
        if "python" in (old.language, new.language):
            is_same = not may_differ or (_python(old) == _python(new) and old.depends_on.nodes == new.depends_on.nodes)
            return None, None, [] if is_same else [self._unread(old, new, None, edit)]
        texts = self.texts(old, new)
        before, after = self.tables.read(texts[0], after=False), self.tables.read(texts[1], after=True)
        if not (before and after):
            if not may_differ or self.are_equal(texts):
                return None, None, []
            return None, after, [self._unread(old, new, after, edit)]
        change = query_change(before, after, self.tables, table, edit.asset)
        self.tables.record(table, before, after, change.renamed)
        edit.changes += change.of_columns
        edit.old_definitions |= change.old_definitions
        edit.problems += self.risks(before, after)
        changed = {each.column for each in change.of_columns if each.kind is ChangeKind.CHANGED}
        for name in after.outline.columns:
            if (column := self.tables.spelt(table, name)) in changed and not keeps_its_type(before, after, name):
                edit.of_unknown_type.add(column)
        edit.is_outlined = True
        return before, after, [change.rows] if change.rows else []

    def _of_increment(self, old: ManifestNode, new: ManifestNode, full: Query | None, edit: Edit) -> list[str]:
        """A hash if an incremental run differs in more than a full build does. No new rows arrive in a shadow."""
        if new.language != "sql" or self.are_equal(texts := self.texts(old, new, incremental=True)):
            return []
        before, after = self.tables.read(texts[0], after=False), self.tables.read(texts[1], after=True)
        change = QueryChange(rows=self.differences.stamp(new.unique_id, ["raw_code"]))
        if before and after:
            change = query_change(before, after, self.tables, self.base.relations[old.unique_id], edit.asset)
            edit.problems += self.risks(before, after)
            if not change.rows and change.kinds <= {(each.kind, each.column) for each in edit.changes}:
                return []
        if "" in change.old_definitions and full and (hashes := old_hashes(full.resolved)):
            edit.old_definitions[""] = hashes.rows
        edit.is_provable = False
        return [digest(change.rows, [each.definition for each in change.of_columns])]

    def _unread(self, old: ManifestNode, new: ManifestNode, after: Query | None, edit: Edit) -> str:
        table = self.base.relations[old.unique_id]
        edit.is_unread = True
        edit.problems.append(self._why_unread(new))
        if old.raw_code != new.raw_code:
            edit.old_definitions[""] = digest(new.raw_code.split(), None if new.raw_code else new.checksum)
        if after:
            gone = [name for name in self.tables.columns_before(table) if not matching(name, after.outline.columns)]
            self.tables.record(table, None, after, {})
        else:
            # All that is known is what the YAML says.
            gone = [name for name in old.columns if new.columns and not matching(name, new.columns)]
        for name in gone:
            edit.add(ChangeKind.REMOVED, self.tables.spelt(table, name))
        return self.differences.stamp(new.unique_id, ["raw_code", "depends_on"])

    def _why_unread(self, new: ManifestNode) -> Problem:
        if error := self.head.errors.get(new.unique_id):
            return Problem(f"dbt cannot compile it against the warehouse as it is: {error}", Doubt.BUILD)
        return Problem(f"Twin cannot read its {'Python' if new.language == 'python' else 'SQL'}", Doubt.BUILD)

    def risks(self, before: Query | None, after: Query) -> list[Problem]:
        for query in filter(None, (before, after)):
            annotate(query, self.tables.types)
        return list(risks(before, after, self.tables.exists))

    def _of_state(self, old: ManifestNode, new: ManifestNode, edit: Edit) -> None:
        if not keeps_state(new):
            return
        on_schema_change = new.config.get("on_schema_change") or "ignore"
        for change in (change for change in edit.changes if change.column):
            if change.kind is ChangeKind.CHANGED:
                if change.column in edit.of_unknown_type:
                    edit.problems.append(Problem(f"{change.column} may no longer fit its table", Doubt.BUILD))
            elif on_schema_change == "fail":
                why = f"{change.column} is {change.kind}, and on_schema_change is fail"
                edit.problems.append(Problem(why, step=Step.MATERIALIZATION))
            elif change.kind is not ChangeKind.ADDED:
                edit.problems.append(Problem(f"the rows that it holds have {change.column} as it was", Doubt.BUILD))
            elif on_schema_change == "ignore" and new.resource_type == "model" and not old.is_ephemeral:
                edit.not_stored.append(change.column)

    def _of_hooks(self, old: ManifestNode | None, new: ManifestNode, edit: Edit) -> None:
        is_stored_alike = old is not None and old.config.get("materialized") == new.config.get("materialized")
        if reading_hooks(new) and (edit.changes or not is_stored_alike):
            edit.problems.append(Problem("its hooks have not run on it as it is now", Doubt.VALUES))


def keeps_state(node: ManifestNode) -> bool:
    """Whether an ordinary run adds to what its table holds."""
    materialized = node.config.get("materialized")
    return materialized == "snapshot" or (materialized == "incremental" and node.config.get("full_refresh") is not True)


def _python(node: ManifestNode) -> object:
    """Its code without layout and comments."""
    try:
        return ast.dump(ast.parse(node.raw_code)) if node.language == "python" else None
    except (SyntaxError, ValueError, RecursionError):
        return node.raw_code
