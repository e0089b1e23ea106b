"""Names of relations and columns, and the rule for matching them across systems."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any, Self

from pydantic_core import CoreSchema, core_schema


class RelationName(tuple[str, ...]):
    """A table or view, spelt exactly as the warehouse spells it.

    In the runner's own database it has no `database`, and is the pair `(schema, table)`. In any other it is the triple
    `(database, schema, table)`. So one relation has one name, and `*name` is always its path in SQL.
    """

    __slots__ = ()
    __match_args__ = _fields = ("schema", "table")

    def __new__(cls, schema: str, table: str, database: str | None = None) -> Self:
        return super().__new__(cls, (schema, table) if database is None else (database, schema, table))

    @classmethod
    def from_path(cls, path: Sequence[str]) -> Self:
        """The opposite of `*name`."""
        if len(path) not in (2, 3):
            raise ValueError(f"a relation's name has two or three parts, not {len(path)}")
        return cls(path[-2], path[-1], *path[:-2])

    @property
    def database(self) -> str | None:
        return self[0] if len(self) == 3 else None

    @property
    def schema(self) -> str:
        return self[-2]

    @property
    def table(self) -> str:
        return self[-1]

    def in_database(self, database: str | None, own: str | None = None) -> Self:
        """This schema and table in `database`, which is left out if it is the runner's `own`."""
        is_own = not database or database.casefold() == (own or "").casefold()
        return type(self)(self.schema, self.table, None if is_own else database)

    def __str__(self) -> str:
        return ".".join(self)

    def __repr__(self) -> str:
        database = "" if self.database is None else f", database={self.database!r}"
        return f"RelationName(schema={self.schema!r}, table={self.table!r}{database})"

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.schema, self.table, self.database

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> CoreSchema:
        parts = core_schema.tuple_variable_schema(core_schema.str_schema())
        return core_schema.no_info_after_validator_function(cls.from_path, parts)

    # Runners may use a named tuple's methods on it.

    @classmethod
    def _make(cls, parts: Iterable[str]) -> Self:
        return cls.from_path(tuple(parts))

    def _replace(self, **parts: Any) -> Self:
        return type(self)(**{**self._asdict(), **parts})

    def _asdict(self) -> dict[str, str]:
        return dict(zip(("database", "schema", "table")[-len(self) :], self, strict=True))


def is_in(schemas: Collection[str], name: RelationName) -> bool:
    """Whether a relation lies in one of the schemas that a config names. To name none is to name all."""
    return not schemas or any(schema.casefold() == name.schema.casefold() for schema in schemas)


def matching(name: str, known: Iterable[str]) -> list[str]:
    """Return the exact match; else all that differ from `name` only in letter case; else in spaces at the ends too."""
    known = list(known)
    if name in known:
        return [name]
    folded = name.casefold()
    bare = folded.strip()
    alike = sorted(candidate for candidate in known if candidate.casefold().strip() == bare)
    return [candidate for candidate in alike if candidate.casefold() == folded] or alike


def singulars(table: str) -> set[str]:
    """What one row of a table may be called, in folded case: `categories` gives `category`, among others."""
    name = table.casefold()
    return {name, name.removesuffix("s"), name.removesuffix("es"), re.sub("ies$", "y", name)}
