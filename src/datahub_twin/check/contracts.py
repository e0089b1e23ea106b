"""A model's contract, constraints and indexes, held against its query without building it."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from sqlglot import exp

from datahub_twin.check.model import Doubt, Problem, Step
from datahub_twin.check.outline import Query
from datahub_twin.check.risks import parsed_type, type_of
from datahub_twin.column_types import Family, family_of
from datahub_twin.dbt.constraints import enforced_on
from datahub_twin.dbt.manifest import ManifestNode
from datahub_twin.names import matching
from datahub_twin.phrases import listed
from datahub_twin.predict.sql.unmodelled import words


@dataclass(frozen=True)
class Contract:
    old: ManifestNode | None
    new: ManifestNode
    before: Query | None
    after: Query | None
    """Both are annotated. They are None if the SQL is as it was, or cannot be read."""
    cataloged: Mapping[str, str]
    """The types of the columns that it has in the warehouse."""
    dialect: str

    def problems(self, changed: Collection[str] | None) -> list[Problem]:
        """`changed` are the columns whose values may differ; None for all."""
        return [problem._replace(step=Step.CONTRACT) for problem in self._problems(changed)]

    def recast(self) -> dict[str, str]:
        """The columns that a table stores as another type than it did, which may round them; with the new type."""
        was, now = (self._stored(node) for node in (self.old, self.new))
        found = {}
        for name in sorted(was.keys() | now.keys()):
            before = parsed_type(was.get(name) or self._cataloged(name), self.dialect)
            after = parsed_type(now[name], self.dialect) if name in now else exp.DataType(this=before.this)
            if self.old and (name in was or self._cataloged(name)) and before != after:
                found[name] = after.sql()
        return found

    def order(self) -> list[str]:
        """A table has its columns in the order of its contract. Empty unless that differs from what it had."""
        query = self.after.outline.columns if self.after else self.cataloged
        was = list(self._stored(self.old) or map(str.casefold, self.before.outline.columns if self.before else query))
        now = list(self._stored(self.new) or map(str.casefold, query))
        is_the_same = [name for name in now if name in was] == [name for name in was if name in now]
        return [] if is_the_same or not (self._stored(self.old) or self._stored(self.new)) else now

    def _problems(self, changed: Collection[str] | None) -> Iterator[Problem]:
        columns = list(self.after.outline.columns if self.after else self._declared(self.old) or self.cataloged)
        if declared := self._declared(self.new):
            yield from self._against(declared, columns)
        was, now = enforced_on(self.old) if self.old else None, enforced_on(self.new)
        if missing := [name for name in now.indexed if columns and not matching(name.strip('"'), columns)]:
            yield Problem(f"it has an index on {listed(missing)}, which it lacks", Doubt.BUILD)
        elif not all(map(self._is_plain, self._new_indexes())):
            yield Problem("its new index may not fit its column", Doubt.BUILD)
        rules = [*now.not_null, *now.checks, *(" ".join(key) for key in now.unique)]
        is_stricter = not was or any(
            not set(getattr(now, kind)) <= set(getattr(was, kind)) for kind in ("not_null", "checks", "unique")
        )
        for rule in rules:
            if is_stricter or changed is None or any(words(name) <= words(rule) for name in changed):
                yield Problem(f"its rows may not meet its constraint on {rule}", Doubt.VALUES)

    def _against(self, declared: Mapping[str, str], columns: Collection[str]) -> Iterator[Problem]:
        if not columns:
            yield Problem("its columns are not known, so its contract cannot be checked", Doubt.BUILD)
            return
        # The catalog may be older than the SQL.
        doubt = None if self.after or self._declared(self.old) else Doubt.BUILD
        if extra := [name for name in columns if not matching(name, declared)]:
            yield Problem(f"its contract lacks {listed(extra)}", doubt)
        if missing := [name for name in declared if not matching(name, columns)]:
            yield Problem(f"its contract has {listed(missing)}, and its query does not", doubt)
        for name in columns:
            for spelt in matching(name, declared)[:1]:
                yield from self._type_problems(name, parsed_type(declared[spelt], self.dialect), declared[spelt])

    def _type_problems(self, name: str, wanted: exp.DataType, written: str) -> Iterator[Problem]:
        native = self._query_type(name)
        actual = parsed_type(native, self.dialect)
        families = family_of(wanted.sql()), family_of(actual.sql())
        if Family.OTHER not in families and families[0] is not families[1]:
            yield Problem(f"its contract has {name} as {written}, and its query gives {native.lower()}")
        elif not native or (native != written and (actual.this != wanted.this or actual.is_type("unknown"))):
            yield Problem(f"its contract has {name} as {written}, which its query is not known to give", Doubt.BUILD)
        elif wanted.expressions and (name in self.recast() or self._has_changed(name)):
            yield Problem(f"the values of {name} may not fit {written}", Doubt.VALUES)

    def _query_type(self, name: str) -> str:
        """Empty if it is not known. sqlglot is trusted only to say that a type is as it was."""
        earlier = self._declared(self.old).get(name.casefold()) or self._cataloged(name)
        if not self.after or not self._has_changed(name):
            return earlier
        if cast := self.after.outline.columns[name].cast:
            return exp.DataType.build(cast, udt=True).sql(self.dialect)
        was, now = (type_of(query, name) for query in (self.before, self.after))
        return earlier if was and was == now and not was.is_type("unknown") else ""

    def _has_changed(self, name: str) -> bool:
        if not self.after:
            return False
        return not self.before or self.before.outline.columns.get(name) != self.after.outline.columns[name]

    def _new_indexes(self) -> list[object]:
        was = (self.old.config.get("indexes") or ()) if self.old and enforced_on(self.old).indexed else ()
        return [index for index in self.new.config.get("indexes") or () if index not in was]

    def _is_plain(self, index: object) -> bool:
        if not isinstance(index, Mapping) or not index.get("columns") or not index.keys() <= {"columns", "unique"}:
            return False
        families = {family_of(self._query_type(str(name))) for name in index["columns"]}
        return isinstance(index["columns"], list) and families.isdisjoint((Family.OTHER, Family.JSON))

    def _cataloged(self, name: str) -> str:
        return next((self.cataloged[found] for found in matching(name, self.cataloged)), "")

    def _declared(self, node: ManifestNode | None) -> dict[str, str]:
        if not node or not enforced_on(node).contract:
            return {}
        return {column.name.strip('"`').casefold(): column.data_type for column in node.columns.values()}

    def _stored(self, node: ManifestNode | None) -> dict[str, str]:
        return self._declared(node) if node and node.config.get("materialized") != "view" else {}
