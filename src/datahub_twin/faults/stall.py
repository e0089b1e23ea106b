"""The fault that hits several tables at once."""

from collections.abc import Iterable, Sequence

from sqlglot import exp

from datahub_twin.column_types import TIMES
from datahub_twin.faults.changes import NotApplicable, Replace, Table, TableColumn, column_of
from datahub_twin.faults.rows import Freeze
from datahub_twin.names import RelationName, singulars


class StallSource(Freeze):
    """The table is frozen, and the other tables of its dbt source, or else of its schema, stop at the same time."""

    kind: str = "stall_source"

    @classmethod
    def why_not_narrowed(cls) -> str | None:
        return "stall_source hits whole tables"

    def suits(self, table: Table) -> bool:
        return any(table.count(column.name) for column in table.columns if column.family in TIMES)

    def other_changes(self, table: Table, others: Iterable[Table]) -> dict[RelationName, Replace]:
        """What happens to the `others`. Apply them in this order and before the table's own, since they read it.

        One with a time column loses the rows from the time at which `table` stops. One without loses the rows that
        belong to withheld ones, as an order's items do. Any other stays as it is.
        """
        self.require_a_time(self.time_column(table))
        timed, timeless = [(table, self.time_column(table))], []
        for other in others:
            if column := _time_of(other):
                timed.append((other, column))
            elif other.rows:
                timeless.append(other)
        changes = {}
        for other in timeless:
            conditions = []
            for parent, time in timed:
                if link := link_between(other.columns, parent.name.table, parent.columns):
                    own, key = map(column_of, link)
                    is_withheld = exp.and_(exp.not_(self.arrived(time, table)), exp.not_(key.is_(exp.null())))
                    withheld = exp.select(key).from_(parent.reference).where(is_withheld)
                    conditions.append(exp.or_(own.is_(exp.null()), exp.not_(own.isin(query=withheld))))
            if conditions:
                changes[other.name] = Replace(keep=exp.and_(*conditions))
        return changes | {other.name: Replace(keep=self.arrived(time, table)) for other, time in timed[1:]}


def link_between(
    columns: Sequence[TableColumn], parent: str, parent_columns: Sequence[TableColumn]
) -> tuple[str, str] | None:
    """A column that is named after a parent table, and the parent's key: `order_id`, and the `id` of `raw_orders`."""
    keys, referring = {column.name.casefold(): column for column in parent_columns}, names_referring_to(parent)
    for column in columns:
        name = column.name.casefold()
        if name in referring:
            key = keys.get(name) or keys.get("id")
            if key and key.family is column.family:
                return column.name, key.name
    return None


def names_referring_to(table: str) -> set[str]:
    """For `raw_orders`, these include `raw_order_id` and `order_id`."""
    stems = [stem.split("_") for stem in singulars(table)]
    return {"_".join((*words[start:], "id")) for words in stems for start in range(len(words))}


def _time_of(table: Table) -> TableColumn | None:
    try:
        column = Freeze(asset=str(table.name)).time_column(table)
    except NotApplicable:
        return None
    return column if column.family in TIMES else None
