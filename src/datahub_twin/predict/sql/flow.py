"""Takes harm at one vertex of a statement's graph, and gives all that it leads to.

A vertex stands for a column or a set of rows, and an edge has a rule that says what each harm becomes on the way.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Iterable, Mapping
from enum import IntEnum, auto
from typing import NamedTuple

from datahub_twin.column_types import NUMBERS, TIMES, Family, family_of


class Harm(IntEnum):
    """How a column, or a set of rows, may differ from the control's."""

    NULLED = auto()
    """Each value is the same, or null. A condition so harmed lets fewer rows through, never more."""
    EMPTIED = auto()
    """Every value is null. Wherever a rule does not name this, it counts as `NULLED`."""
    ALTERED = auto()
    """The values may be anything that the SQL can make."""
    OVERWRITTEN = auto()
    """The fault wrote the values, so even a key that the SQL guarantees may be unique no longer."""
    SCATTERED = auto()
    """The fault wrote some of the values, so rows that a join made of one row may no longer agree on them."""
    UNREADABLE = auto()
    """The fault wrote a text that is no number, date or document."""
    WIDENED = auto()
    """The same values, in another type of the same family."""
    RETYPED = auto()
    """The same values, in a type of another family."""
    GONE = auto()
    RENAMED = auto()
    LOST = auto()
    """Some rows are missing."""
    GAINED = auto()
    """Some rows are new."""
    REPEATED = auto()
    """The same rows as far as the unharmed columns go, but each perhaps more or less often."""
    THINNED = auto()
    """As `REPEATED`, but no row comes more often than it did. Rows that were unique are then as they were."""
    DUPLICATED = auto()
    """The fault repeated rows, so even a key that the SQL guarantees may be unique no longer."""
    REORDERED = auto()
    """The same rows in another order, which is no damage until something depends on the order."""
    ERROR = auto()
    """The statement fails."""


Rule = Mapping[Harm, tuple[Harm, ...]]
"""What each harm becomes along an edge. A harm that is left out stops there."""

OTHER_VALUES = (Harm.ALTERED, Harm.OVERWRITTEN, Harm.GONE, Harm.RENAMED)
"""A column that is gone counts too: where nothing fails on it, it is missing from whatever took all columns."""
VALUES = (Harm.NULLED, *OTHER_VALUES)
TYPES = (Harm.WIDENED, Harm.RETYPED)
MEMBERS = (Harm.LOST, Harm.GAINED)
"""Harm to which rows there are."""
COUNTS = (Harm.REPEATED, Harm.THINNED, Harm.DUPLICATED)
"""Harm to how often each row comes."""
ROWS = (*MEMBERS, *COUNTS)


def turn(harms: Iterable[Harm], *into: Harm) -> dict[Harm, tuple[Harm, ...]]:
    """The rule by which each of `harms` becomes all of `into`. With nothing to become, they stop."""
    return dict.fromkeys(harms, into)


def keep(*harms: Harm) -> dict[Harm, tuple[Harm, ...]]:
    """The rule that passes these harms on as they are."""
    return {harm: (harm,) for harm in harms}


SAME = keep(*Harm)
AMONG_OTHERS = SAME | turn((Harm.EMPTIED,), Harm.NULLED)
"""For a column that gets only some of its values from this one."""
MERGES = turn(VALUES, Harm.REPEATED) | turn((Harm.EMPTIED,), Harm.THINNED)
"""Other values may split groups or merge them. A column that is null throughout can only merge them."""


class Difference(NamedTuple):
    """A harm, with the details that some edges ask about."""

    harm: Harm
    path: tuple[str, ...] = ()
    """Where within a document or a struct, in folded case; empty for the whole value."""
    was: Family | None = None
    """The family of a retyped column before the fault."""
    to: str | None = None
    """The new name of a renamed column, or the new type of a retyped or widened one, where it is known."""


def retyped(old: Family | None, to: str) -> list[Difference]:
    """How a column of the family `old` differs once it has the type `to`."""
    new = family_of(to)
    if old is new and new in (Family.INTEGER, Family.TEXT):
        return [Difference(Harm.WIDENED, to=to)]
    if any(old in kin and new in kin for kin in (NUMBERS, TIMES)):
        # Operators still apply, but may round or divide differently.
        return [Difference(Harm.OVERWRITTEN), Difference(Harm.WIDENED, to=to)]
    return [Difference(Harm.RETYPED, was=None if old is Family.OTHER else old, to=to)]


class Edge(NamedTuple):
    target: Vertex
    rule: Rule
    clause: str | None = None
    """Where in the statement this happens, for people."""
    path: tuple[str, ...] | None = None
    """The part of the value that is taken as it is; None if the value is used as a whole."""
    restores: Collection[Family] = ()
    """For a cast, the families whose retyped values it turns into what it made of them before."""

    def carry(self, difference: Difference) -> list[Difference]:
        """What a difference at this edge's source becomes at its target; nothing if it stops here."""
        harm, path, was, to = difference
        if self.path is None:
            # A harmed part leaves a document that differs, but that is neither null nor gone.
            if path:
                harm, path = Harm.ALTERED, ()
        elif path[: len(self.path)] == self.path[: len(path)]:
            path = path[len(self.path) :]
        else:
            return []
        if harm is Harm.EMPTIED and harm not in self.rule:
            harm = Harm.NULLED
        if harm is Harm.RETYPED and was in self.restores:
            return []
        return [
            Difference(new, path, was, to) if new is harm else Difference(new, path) for new in self.rule.get(harm, ())
        ]


class Vertex:
    """One column, or the set of rows, at one step of a statement."""

    __slots__ = ("edges",)

    def __init__(self) -> None:
        self.edges: list[Edge] = []

    def take(
        self,
        source: Vertex,
        rule: Rule,
        clause: str | None = None,
        path: tuple[str, ...] | None = None,
        restores: Collection[Family] = (),
    ) -> Vertex:
        """Let harm to `source` reach this vertex, and return this vertex."""
        source.edges.append(Edge(self, rule, clause, path, restores))
        return self


def trace(start: Vertex, difference: Difference) -> dict[tuple[Vertex, Difference], str | None]:
    """Everything that a difference leads to, nearest first, each with the first clause on the shortest way to it."""
    reached: dict[tuple[Vertex, Difference], str | None] = {(start, difference): None}
    queue = deque(reached)
    while queue:
        vertex, difference = place = queue.popleft()
        for edge in vertex.edges:
            for carried in edge.carry(difference):
                if (edge.target, carried) not in reached:
                    reached[edge.target, carried] = reached[place] or edge.clause
                    queue.append((edge.target, carried))
    return reached
