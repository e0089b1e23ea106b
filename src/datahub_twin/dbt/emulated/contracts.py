"""What dbt and the warehouse enforce of a model's contract."""

import re
from collections.abc import Iterator

from datahub_twin.column_types import NUMBERS, TIMES, Family, family_of
from datahub_twin.dbt.manifest import ManifestNode
from datahub_twin.names import RelationName
from datahub_twin.phrases import listed
from datahub_twin.runners.emulated.catalog import held_type
from datahub_twin.runners.emulated.dialects import BIGQUERY, DATABRICKS
from datahub_twin.runners.emulated.shadow import EmulatedShadow
from datahub_twin.runners.emulated.translation import native_type
from datahub_twin.runners.emulation import Undecided
from datahub_twin.runners.protocol import RelationKind, StatementError

_GROUPS = (NUMBERS, TIMES, {Family.TEXT}, {Family.BOOLEAN})
"""Within one of these, an expression's emulated type may differ from the warehouse's."""


class Contract:
    """That of one model, which the shadow holds."""

    def __init__(self, node: ManifestNode, name: RelationName, shadow: EmulatedShadow, *, has_guesses: bool) -> None:
        """`has_guesses` says whether some type above it may be a guess."""
        self._node, self._name, self._shadow, self._has_guesses = node, name, shadow, has_guesses
        self._dialect = shadow.shared.dialect

    def enforce(self, *, on_rows: bool) -> None:
        """Raise `StatementError` if the build would fail. The constraints count only `on_rows`."""
        relation = self._shadow.relation(self._name)
        built = {column.name.lower(): column.type for column in relation.columns}
        declared = {_folded(column.name): column.data_type for column in self._node.columns.values()}
        if wrong := sorted({name.partition(".")[0] for name in declared} ^ built.keys()):
            raise StatementError(f"the model breaks its contract in {listed(wrong)}")
        for column, kind in built.items():
            self._require_type(column, declared.get(column, ""), kind)
        if on_rows and relation.kind is not RelationKind.VIEW:
            self._require_constraints()

    def _require_type(self, column: str, declared: str, built: str) -> None:
        """Emulated types are not exactly the warehouse's, so the one that a column was first built with will do too."""
        promised, found = self._bare(declared), self._bare(built)
        first = self._shadow.shared.first_types.setdefault((self._name, column, promised), found)
        if found == promised:
            return
        groups = [next((group for group in _GROUPS if family_of(kind) in group), None) for kind in (promised, found)]
        is_clear = bool(declared) and None not in groups and groups[0] != groups[1]
        if found == first and (self._has_guesses or not is_clear):
            return
        if is_clear or self._shadow.sql.is_retyped:
            raise StatementError(f"the model breaks its contract in {column}, which is {found} and not {promised}")
        raise Undecided(f"Twin cannot tell whether {column} is still {promised}, as its contract has it")

    def _bare(self, kind: str) -> str:
        """dbt compares types without their lengths and scales."""
        return re.sub(r"\([\d, ]*\)", "", native_type(self._dialect, held_type(self._dialect, kind)))

    def _require_constraints(self) -> None:
        required: set[str] = set()
        for kind, columns, expression in self._constraints():
            # Only in BigQuery may a primary key be null, and only Databricks enforces a check.
            if kind == "not_null" or (kind == "primary_key" and self._dialect is not BIGQUERY):
                required.update(map(_folded, columns))
            elif kind == "check" and expression and self._dialect is DATABRICKS:
                breaking = f"select 1 from {self._shadow.name_of(self._name)} where not ({expression}) limit 1"
                if self._shadow.ask(breaking).rows:
                    raise StatementError(f"a row breaks the check constraint {expression}")
        if required:
            summary = self._shadow.summarise(self._name)
            if nulls := [c.name for c in summary.columns if c.name.lower() in required and c.values < summary.rows]:
                raise StatementError(f"a null breaks the not_null constraint on {listed(nulls)}")

    def _constraints(self) -> Iterator[tuple[str, tuple[str, ...], str]]:
        """Each one's type, columns and expression."""
        for constraint in self._node.constraints:
            yield constraint.type, constraint.columns, constraint.expression
        for column in self._node.columns.values():
            for constraint in column.constraints:
                yield constraint.type, (column.name,), constraint.expression


def _folded(name: str) -> str:
    return name.strip('"`').lower()
