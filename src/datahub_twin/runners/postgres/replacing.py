"""Delivering a table anew, together with the tables that share its rows."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

from datahub_twin.errors import InputError
from datahub_twin.faults.changes import NotApplicable, Replace, column_of
from datahub_twin.names import RelationName
from datahub_twin.runners.delivery import delivery_query, needs_row_numbers, numbered
from datahub_twin.runners.postgres.delivery import JSON, TYPES
from datahub_twin.runners.postgres.families import Family, rows_before
from datahub_twin.runners.postgres.session import Session
from datahub_twin.runners.postgres.system_catalog import OWN_PREFIX, columns_of
from datahub_twin.runners.postgres.text import quoted
from datahub_twin.runners.protocol import Relation, StatementError

_DELIVERED = f"{OWN_PREFIX}delivered"
_INDEXES = """
select coalesce('alter table ' || name || ' add ' || pg_get_constraintdef(c.oid),
                replace(pg_get_indexdef(i.indexrelid), ' ON ONLY ', ' ON '))
from unnest(%s::text[]) name join pg_index i on i.indrelid = to_regclass(name)
left join pg_constraint c on c.conindid = i.indexrelid and c.contype in ('p', 'u') order by i.indexrelid
"""


class Replacement:
    """Each member of the family becomes a plain table without constraints, and they are linked by inheritance.

    The old family stays whole, so the views on it go on showing the control's rows.
    """

    def __init__(
        self, session: Session, relation: Relation, family: Family, target: RelationName, change: Replace | None
    ) -> None:
        """The `change` hits `target` and all below it. Without one, those are not delivered at all."""
        self._session, self._relation, self._family, self._change = session, relation, family, change
        self._hit = family.at_or_below(target)
        self._members = [name for name in family.in_reading_order(session) if change or name not in self._hit]
        self._columns = {relation.name: relation.columns}
        self._rows_before: Mapping[RelationName, int] = {}
        if len(family.parents) > 1:
            self._columns = columns_of(session.connection, self._members)
            self._rows_before = rows_before(session, target)

    def statements(self) -> list[str]:
        """Show what `apply` runs, with retiring shown as the drop that it stands for."""
        kind = self._relation.kind.replace("_", " ")
        return [
            *self._creations(self._types()[0]),
            f"drop {kind} {', '.join(quoted(*name) for name in self._family.parents)}",
            *self._renamings(),
            *(_inheriting(child, parent) for child, parent in self._heirs()),
            *self._indexes(),
            *self._analyses(),
        ]

    def apply(self) -> list[str]:
        """Carry it out, and return any remarks."""
        indexes = self._indexes()
        # All are made before any is retired, since a fault's subqueries read the table as it was.
        self._create()
        for name in self._family.parents:
            self._session.retire(name)
        for statement in self._renamings():
            self._session.run(statement)
        remarks = [
            f"{child} no longer fits the columns of {parent}, so it stopped inheriting, and {parent} lost its rows."
            for child, parent in self._heirs()
            if not self._inherits(child, parent)
        ]
        # Keys and indexes that the new rows still fit are kept, so that plans, and `group by` a key, stay as they were.
        for statement in indexes:
            with suppress(StatementError), self._session.savepoint():
                self._session.run(statement)
        for statement in self._analyses():
            self._session.run(statement)
        return remarks

    def _create(self) -> None:
        for new_type in self._types():
            try:
                with self._session.savepoint():
                    for statement in self._creations(new_type):
                        self._session.run(statement)
                return
            except StatementError as error:
                if error.sqlstate == "42704":
                    raise InputError(f"The warehouse has no type named {new_type}.") from None
                if not (error.sqlstate or "").startswith(("22", "42846")):
                    raise
                refusal = error
        raise NotApplicable(f"the values cannot be delivered as {new_type}: {refusal}")

    def _inherits(self, child: RelationName, parent: RelationName) -> bool:
        try:
            with self._session.savepoint():
                self._session.run(_inheriting(child, parent))
        except StatementError as error:
            if error.sqlstate != "42804":
                raise
            return False
        return True

    def _types(self) -> list[str | None]:
        """The types to try for the column, or only None if it keeps its own."""
        change = self._change or Replace()
        return [TYPES.checked(text, self._relation, change.column) for text in change.types] or [None]

    def _creations(self, new_type: str | None) -> Iterator[str]:
        for name, delivered in self._delivered():
            change, table = self._change_to(name), self._family.own_rows(name)
            rows = f"select * from {table}"
            if needs_row_numbers(change):
                rows = numbered(table, self._rows_before.get(name, 0))
            member = replace(self._relation, columns=self._columns[name])
            query = delivery_query(member, change, new_type, rows, "postgres", JSON.edited, TYPES)
            yield f"create table {delivered} as {query}"

    def _change_to(self, name: RelationName) -> Replace:
        change = self._change or Replace()
        if name in self._hit:
            return change
        # A column that is widened for its new values, or loses its domain, does so in the whole family.
        alike = {(c.name, c.type) for c in self._relation.columns} & {(c.name, c.type) for c in self._columns[name]}
        if change.column in dict(alike) and change.value not in (None, column_of(change.column or "")):
            return Replace(change.column)
        return Replace()

    def _delivered(self) -> Iterator[tuple[RelationName, str]]:
        """Each member, with the name that its new table has at first."""
        for number, name in enumerate(self._members):
            yield name, quoted(name.schema, f"{_DELIVERED}{number or ''}")

    def _renamings(self) -> list[str]:
        return [f"alter table {delivered} rename to {quoted(name.table)}" for name, delivered in self._delivered()]

    def _heirs(self) -> list[tuple[RelationName, RelationName]]:
        return [(child, parent) for child, parent in self._family.heirs() if child in self._columns]

    def _indexes(self) -> list[str]:
        with self._session.savepoint({"search_path": "''"}) as mark:
            mark.undo()
            return [statement for (statement,) in self._session.rows(_INDEXES, [quoted(*n) for n in self._members])]

    def _analyses(self) -> list[str]:
        return [f"analyze {quoted(*name)}" for name in self._members]


def _inheriting(child: RelationName, parent: RelationName) -> str:
    return f"alter table {quoted(*child)} inherit {quoted(*parent)}"
