"""From the damage that the `twin` predictor found, and its causes, to each victim's outcome, columns and path."""

from collections.abc import Mapping
from typing import NamedTuple

from datahub_twin.evidence.records import Outcome
from datahub_twin.predict.model import Hop, Victim
from datahub_twin.predict.sql.flow import ROWS, Difference, Harm
from datahub_twin.predict.sql.shapes import Damage

FAILS = Damage(None, Difference(Harm.ERROR))
EVERYTHING = tuple(Damage(None, Difference(harm)) for harm in (Harm.LOST, Harm.GAINED, Harm.ALTERED))
BREAKS = (Harm.GONE, Harm.RENAMED, Harm.RETYPED)
_ROWS_THAT = {
    Harm.LOST: "lost",
    Harm.GAINED: "new",
    Harm.REPEATED: "more or fewer",
    Harm.THINNED: "fewer",
    Harm.DUPLICATED: "repeated",
}


class AssetDamage(NamedTuple):
    asset: str
    damage: Damage


Step = tuple[AssetDamage, str]
"""The damage at the other end of one step, and why the one leads to the other."""
Causes = Mapping[AssetDamage, Step | None]
"""All damage that a fault does, each with the step back to what first caused it; None at the faulted asset."""


def column_of(damage: Damage) -> str | None:
    """The damaged column. If the catalog does not list it, its name is the first step of the path."""
    path = damage.difference.path
    return damage.column or (path[0] if path else None)


def changes_a_column(damage: Damage) -> bool:
    return damage.difference.harm in BREAKS and not damage.difference.path


def damage_everything(name: str, why: str) -> list[Step]:
    return [(AssetDamage(name, damage), why) for damage in EVERYTHING]


def subject(name: str, damage: Damage) -> str:
    """What is damaged, in words, such as "lost rows of orders"."""
    if damage.difference.harm in ROWS:
        return f"{_ROWS_THAT[damage.difference.harm]} rows of {name}"
    return ".".join(filter(None, (name, damage.column, *damage.difference.path)))


def victim(name: str, damages: list[Damage], blocker: Step | None, causes: Causes, first: Hop, via: set[str]) -> Victim:
    """The asset `name` as a victim. `blocker` is an input whose build fails, and `first` is the fault's own hop."""
    failed = FAILS in damages
    here = AssetDamage(name, FAILS if failed else damages[0])
    if not failed:
        outcome, step = Outcome.CHANGED, causes[here]
    elif blocker and not _comes_through(name, blocker[0], causes):
        outcome, step = Outcome.BLOCKED, blocker
    else:
        outcome, step = Outcome.FAILED, causes[here]
    hops = []
    while step is not None:
        cause, why = step
        hops.append(Hop(here.asset, here.damage.column, why))
        here, step = cause, causes[cause]
    whole = failed or any(damage.column is None and damage.difference.harm in ROWS for damage in damages)
    columns = () if whole else tuple(sorted(set(filter(None, map(column_of, damages)))))
    return Victim(outcome, (first, *reversed(hops)), columns, tuple(sorted(via)))


def _comes_through(name: str, found: AssetDamage, causes: Causes) -> bool:
    """Whether the way from the fault to `found` leads through the asset `name`, as it does in a cycle."""
    while found.asset != name:
        step = causes[found]
        if step is None:
            return False
        found = step[0]
    return True
