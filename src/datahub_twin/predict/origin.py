"""What a fault does to the asset that it hits, in the terms of `sql.flow`."""

from datahub_twin.column_types import Family, family_of
from datahub_twin.estate.model import Estate
from datahub_twin.faults.base import Effect, Fault
from datahub_twin.faults.values import UnseenValue
from datahub_twin.names import matching
from datahub_twin.predict.sql.flow import Difference, Harm, retyped
from datahub_twin.predict.sql.shapes import Damage, Shape

_HARMS = {
    Effect.COLUMN_GONE: Harm.GONE,
    Effect.COLUMN_RENAMED: Harm.RENAMED,
    Effect.COLUMN_RETYPED: Harm.RETYPED,
    Effect.VALUES_NULLED: Harm.NULLED,
    Effect.VALUES_CHANGED: Harm.OVERWRITTEN,
    Effect.ROWS_LOST: Harm.LOST,
    Effect.ROWS_DUPLICATED: Harm.DUPLICATED,
    Effect.RELATION_GONE: Harm.ERROR,
    Effect.ACCESS_DENIED: Harm.ERROR,
}


def first_damage(fault: Fault, estate: Estate, shape: Shape) -> list[Damage]:
    """The damage at the faulted asset itself, whose `shape` is given."""
    harm = _HARMS[fault.effect]
    if fault.hit_column is None:
        return [Damage(None, Difference(harm))]
    column, *inner = [fault.hit_column] if matching(fault.hit_column, shape.columns) else fault.hit_column.split(".")
    path = tuple(step.casefold() for step in inner)
    asset = estate.assets.get(fault.asset)
    types = {c.name: c.native_type for c in asset.columns} if asset else {}
    family = next((family_of(types[name]) for name in matching(column, types)), None)
    to = getattr(fault, "to", None)

    if path and fault.effect.breaks_builds and (family is Family.JSON or not matching(fault.hit_column, types)):
        # A document has no schema: a key that is missing reads as null, and one that is new as a value.
        paths = [path]
        if to and harm is Harm.RENAMED:
            paths.append((*path[:-1], to.casefold()))
        return [Damage(column, Difference(Harm.ALTERED, keys)) for keys in paths]
    if harm is Harm.RETYPED:
        return [Damage(column, each._replace(path=path)) for each in retyped(family, to or "text")]
    if harm is Harm.RENAMED:
        return [Damage(column, Difference(harm, path, to=to))]
    some_rows = harm in (Harm.NULLED, Harm.OVERWRITTEN) and getattr(fault, "share", 1) < 1
    if harm is Harm.NULLED and not (some_rows or path):
        harm = Harm.EMPTIED
    harms = [harm]
    if some_rows and matching(column, shape.determined_by):
        harms.append(Harm.SCATTERED)
    if isinstance(fault, UnseenValue) and family is Family.TEXT:
        harms.append(Harm.UNREADABLE)
    return [Damage(column, Difference(each, path)) for each in harms]
