"""What a fault asks of the query that delivers its table anew."""

from sqlglot import exp

from datahub_twin.faults.changes import ROW_NUMBER, KeyEdit, Replace
from datahub_twin.runners.type_checks import TypeRules, parsed_type


def needs_row_numbers(change: Replace) -> bool:
    value = change.value.null_where if isinstance(change.value, KeyEdit) else change.value
    parts = (part for part in (value, change.keep, change.twice, change.order) if part is not None)
    return any(column.name == ROW_NUMBER for part in parts for column in part.find_all(exp.Column))


def type_rules(dialect: str) -> TypeRules:
    def spelt(text: str) -> str | None:
        # A fault that widens a column means a decimal with room to spare, which a bare one is not everywhere.
        return parsed_type("decimal(38, 9)" if text == "decimal" else text, dialect)

    return TypeRules(spelt)
