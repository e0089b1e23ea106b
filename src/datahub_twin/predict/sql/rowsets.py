"""Holds what the other modules take and give: a `Rowset` for each step of a statement, a `Value` for each column."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

from datahub_twin.errors import TwinError
from datahub_twin.predict.sql.flow import AMONG_OTHERS, Vertex

VARIES = frozenset({-1})
"""`Value.reads` of what varies with more than the row's own columns: aggregates, subqueries, random numbers."""
_MOST_KEYS = 12


class Unsupported(TwinError):
    """The statement holds something whose meaning is not modelled. The cause names it, as in `PIVOT`."""


class UniqueKey(NamedTuple):
    """No two rows agree on these values, where none of them is null."""

    ids: frozenset[int]
    """The `Value.id` of each."""
    enforced: bool
    """The SQL makes it so, whatever it is fed. Otherwise only a test or a constraint on clean data says so."""


class Numbering(NamedTuple):
    """What `row_number()` was computed over."""

    rows: Vertex
    first: Vertex
    """Which row gets the number 1. Repeating rows does not change that."""


class Branches(NamedTuple):
    """A column of a union, or its rows, with the harm from each branch kept apart."""

    union: int
    """The union's id, which its rows and all its columns share."""
    whole: Vertex
    parts: tuple[Vertex, ...]
    """One for each branch. Each leads to `whole`."""
    labels: tuple[str | None, ...]
    """In each branch, the column's `Value.label`."""


class WholeAsset(NamedTuple):
    """Says that `rows` still holds every row of an input: none has been filtered out, or merged with another."""

    rows: Vertex
    origins: Mapping[int, tuple[str, str]]
    """By `Value.id`, the asset and its column."""


class Value(NamedTuple):
    """A column or an expression. Copies share the vertex, so passing a column along costs nothing."""

    vertex: Vertex
    id: int
    """Equal for values that are equal in every row. Keys are made of these."""
    reads: frozenset[int]
    """The ids of the columns that it is computed from; empty for a constant."""
    origin: tuple[str, str] | None = None
    """The asset and column of which it is an untouched copy."""
    picks_one: bool = False
    """It is `row_number() ... = 1`. It shares the row number's id, but is part of a key only where it is true."""
    numbering: Numbering | None = None
    """Set for `row_number()`, and for `row_number() ... = 1`."""
    rewritten: bool = False
    """A macro has written its entry in the select list differently, since an input's column has changed."""
    determined_by: tuple[UniqueKey, ...] = ()
    """The keys of the table that it came from, which go on deciding it after a join has repeated its rows."""
    hashes: frozenset[int] | None = None
    """For a hash or a concatenation, the ids that it is made of. If it is unique, so are they together."""
    label: str | None = None
    """Set for a text constant."""
    branches: Branches | None = None

    @property
    def intact_branches(self) -> Branches | None:
        """`branches`, if all harm to this value still comes through them; else None.

        With `u` as `select id, a as n from x union all select id, b from y`:

            select n from u                          -- intact
            select n from z left join u using (id)   -- None: harm to `z.id` reaches `n` too, from no branch
        """
        return self.branches if self.branches and self.branches.whole is self.vertex else None


class Field(NamedTuple):
    name: str | None
    """None stands for all columns that the catalog does not list. A difference's path then begins with the name."""
    value: Value
    table: str | None = None
    hidden: bool = False
    """USING has merged it with its namesake, so it is reached through its table only."""


@dataclass(frozen=True)
class Rowset:
    """The result of one step of a statement: an input, a join, a filter, a whole query."""

    fields: tuple[Field, ...]
    rows: Vertex
    keys: tuple[UniqueKey, ...] = ()
    branches: Branches | None = None
    whole_asset: WholeAsset | None = None

    @property
    def full_copies(self) -> Mapping[int, tuple[str, str]]:
        """By `Value.id`, the columns of an asset of which no row has been filtered out or merged."""
        return self.whole_asset.origins if self.whole_asset and self.whole_asset.rows is self.rows else {}

    @property
    def intact_branches(self) -> Branches | None:
        """`branches`, if all harm to the rows still comes through them; None once a filter or a join has had a say."""
        return self.branches if self.branches and self.branches.whole is self.rows else None

    @property
    def listed(self) -> list[Field]:
        """The fields whose names are known."""
        return [field for field in self.fields if field.name is not None]

    @property
    def unlisted(self) -> list[Field]:
        return [field for field in self.fields if field.name is None]

    def key_within(self, ids: Iterable[int]) -> UniqueKey | None:
        """A key made only of these values, an enforced one if there is any."""
        known = set(ids)
        return max((key for key in self.keys if key.ids <= known), key=lambda key: key.enforced, default=None)

    def named(self, table: str | None, columns: Sequence[str], new_ids: Iterator[int]) -> "Rowset":
        """The rowset as one entry of a FROM. It gets ids of its own, since it may be joined to itself."""
        fresh = {field.value.id: next(new_ids) for field in self.fields}

        @cache
        def moved(keys: tuple[UniqueKey, ...]) -> tuple[UniqueKey, ...]:
            kept = (key for key in keys if key.ids <= fresh.keys())
            return tuple(
                dict.fromkeys(UniqueKey(frozenset(fresh[old] for old in key.ids), key.enforced) for key in kept)
            )

        @cache
        def union(old: int) -> int:
            return next(new_ids)

        def renumbered(split: Branches | None) -> Branches | None:
            return split and split._replace(union=union(split.union))

        names = iter(columns)
        fields = []
        for field in self.fields:
            value_id, hashed = fresh[field.value.id], field.value.hashes
            value = field.value._replace(
                id=value_id,
                reads=frozenset({value_id} if field.value.reads else ()),
                determined_by=moved(self.keys + field.value.determined_by)[:_MOST_KEYS],
                hashes=frozenset(fresh[old] for old in hashed) if hashed and hashed <= fresh.keys() else None,
                branches=renumbered(field.value.intact_branches),
            )
            fields.append(Field(field.name and next(names, field.name), value, table))
        for name in names:
            value_id = next(new_ids)
            fields.append(
                Field(name, Value(either(f.value for f in self.unlisted), value_id, frozenset({value_id})), table)
            )
        origins = {fresh[old]: origin for old, origin in self.full_copies.items() if old in fresh}
        return Rowset(
            tuple(fields), self.rows, moved(self.keys), renumbered(self.intact_branches), WholeAsset(self.rows, origins)
        )

    def with_keys(self, keys: Iterable[UniqueKey], fixed: Iterable[int] = ()) -> "Rowset":
        """Set the keys, leaving out of each the constants and the values that are `fixed`."""
        needless = {field.value.id for field in self.fields if not field.value.reads}.union(fixed)
        shortest = sorted(
            {UniqueKey(key.ids - needless, key.enforced) for key in keys},
            key=lambda key: (len(key.ids), not key.enforced, sorted(key.ids)),
        )
        kept: list[UniqueKey] = []
        for key in shortest:
            if not any(other.ids <= key.ids and other.enforced >= key.enforced for other in kept):
                kept.append(key)
        return replace(self, keys=tuple(kept[:_MOST_KEYS]))


def either(values: Iterable[Value]) -> Vertex:
    """A vertex that is harmed as any of these is."""
    vertex = Vertex()
    for value in values:
        vertex.take(value.vertex, AMONG_OTHERS, path=())
    return vertex


def fields_named(name: str, fields: Sequence[Field]) -> list[Field]:
    """The fields of exactly this name, else those that differ from it only in letter case."""
    exact = [field for field in fields if field.name == name]
    folded = name.casefold()
    return exact or [field for field in fields if field.name and field.name.casefold() == folded]
