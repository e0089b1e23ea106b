"""Checking the name of a type, which a user may have written, before it goes into SQL."""

from collections.abc import Callable
from dataclasses import dataclass

import sqlglot
from sqlglot import exp

from datahub_twin.errors import InputError
from datahub_twin.runners.protocol import Relation
from datahub_twin.sql_parsing import parse_all


@dataclass(frozen=True)
class TypeRules:
    """How one warehouse names types."""

    spelt: Callable[[str], str | None]
    """The warehouse's spelling of a type, or None if the text names none. `parsed_type` serves most dialects."""
    wide_decimal: Callable[[str], str | None] = lambda old_type: None
    """A decimal with room for the values of a column of this type, where a bare `decimal` has too little."""
    bare_decimals: tuple[str, ...] = ("decimal",)
    """The names that ask for such a decimal."""

    def checked(self, text: str, relation: Relation, column: str | None) -> str:
        """Return the type that `text` names for a column, in a form that is safe to put into SQL."""
        types = {each.name: each.type for each in relation.columns}
        if text in types.values():
            return text
        wide = self.wide_decimal(types.get(column or "", "")) if text.lower() in self.bare_decimals else None
        if spelt := wide or self.spelt(text):
            return spelt
        raise InputError(f"{text!r} is not the name of a type.", "Use one such as text, bigint or decimal(10,2).")


def parsed_type(text: str, dialect: str, *, user_defined: bool = False) -> str | None:
    """Spell a type as sqlglot writes it in a dialect. A name that it does not know passes only if `user_defined`."""
    try:
        statements = parse_all(f"select cast(null as {text}\n)", dialect)
    except sqlglot.errors.SqlglotError:
        return None
    cast = statements[0].find(exp.Cast) if len(statements) == 1 and statements[0] else None
    if cast is None or statements[0] != exp.Select(expressions=[cast.copy()]) or cast.this != exp.null():
        return None
    if cast.to.this is exp.DType.USERDEFINED and not user_defined:
        return None
    return cast.to.sql(dialect, comments=False)
