"""The tables that `warehouse.rows.keep` names, which keep their real rows among generated ones."""

from collections.abc import Sequence

from sqlglot import exp

from datahub_twin.errors import InputError, WarehouseError, suggest
from datahub_twin.experiment.naming import own_database
from datahub_twin.names import RelationName, matching
from datahub_twin.runners.protocol import RelationKind, Runner, StatementError

MOST_KEPT_ROWS = 10_000
_KEY = "warehouse.rows.keep"


def kept_tables(names: Sequence[str], runner: Runner) -> frozenset[RelationName]:
    """Return the tables that the names mean, or raise if one is unknown, is a view, or is too large to keep."""
    if not names:
        return frozenset()
    relations, database = runner.describe(), own_database(runner)
    by_name = {str(relation): relation for relation in relations}
    by_path = {str(relation.in_database(relation.database or database)): relation for relation in relations}
    kept = set()
    for name in names:
        found = [by_name[match] for match in matching(name, by_name)]
        found = found or [by_path[match] for match in matching(name, by_path)]
        if not found:
            raise InputError(f"{_KEY}: the warehouse has no table named {name}.", suggest(name, by_name))
        if len(found) > 1:
            raise InputError(f"{_KEY}: the name {name} is ambiguous.", f"Use one of {', '.join(map(str, found))}.")
        if relations[found[0]].kind is not RelationKind.TABLE:
            raise InputError(f"{_KEY}: {found[0]} is a view.", "Name the tables that it reads.")
        kept.add(found[0])
    _refuse_large(sorted(kept), runner)
    return frozenset(kept)


def _refuse_large(tables: Sequence[RelationName], runner: Runner) -> None:
    with runner.reader() as reader:
        for table in tables:
            name = exp.table_(table.table, table.schema, table.database, quoted=True).sql(runner.dialect)
            try:
                answer = reader.execute(
                    f"select count(*) from (select 1 from {name} limit {MOST_KEPT_ROWS + 1}) t", None
                )
            except StatementError as error:
                fix = "Grant SELECT on it, or leave it out."
                raise WarehouseError(f"{_KEY}: Twin cannot read {table}: {error}", fix) from error
            if answer.rows[0][0] > MOST_KEPT_ROWS:
                raise InputError(
                    f"{_KEY}: {table} has more than {MOST_KEPT_ROWS:,} rows, which is the most that Twin keeps.",
                    "Leave it out, and give the values that matter in warehouse.rows.values.",
                )
