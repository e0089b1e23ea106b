"""A person leaves. This happens in the graph only, so the result is simulated and never verified."""

from dataclasses import replace
from typing import Any, Literal

from datahub_twin.errors import InputError, suggest
from datahub_twin.estate.model import Estate
from datahub_twin.estate.urns import entity_id
from datahub_twin.evidence.records import Record
from datahub_twin.names import matching
from datahub_twin.rank.model import Ranking


class Shift(Record):
    """How one asset's score moves. Each pair is before and after."""

    asset: str
    rank: tuple[int, int]
    fragility: tuple[float, float]
    bus_factor: tuple[int | None, int | None]


class Departure(Record):
    owner: str
    """The owner's URN."""
    status: Literal["simulated"] = "simulated"
    owned: tuple[str, ...]
    orphaned: tuple[str, ...]
    """The assets left with no active owner, the most fragile first."""
    shifts: tuple[Shift, ...]
    """The assets whose fragility moves, in their new order."""
    notes: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        return {"fault": {"kind": "owner_departure", "owner": self.owner}, **self.model_dump(mode="json")}


def find_owner(estate: Estate, name: str) -> str:
    """Return the URN of the owner that a person means by a URN, a user name or an e-mail address's first part."""
    names = {o.urn: entity_id(o.urn) for asset in estate.assets.values() for o in asset.owners}
    if not names:
        raise InputError("The catalog records no owner in scope, so nobody can leave.", "Add owners in DataHub.")
    logins = {urn: spelling.partition("@")[0] for urn, spelling in names.items()}
    for spellings in ({urn: urn for urn in names}, names, logins):
        alike = matching(name, spellings.values())
        found = sorted(urn for urn, spelling in spellings.items() if spelling in alike)
        if len(found) > 1:
            raise InputError(f"The owner {name} is ambiguous.", f"Use one of {', '.join(found)}.")
        if found:
            return found[0]
    short = entity_id(name)
    fix = suggest(short, names.values()) or suggest(short, logins.values())
    fix = fix or f"The owners include {', '.join(sorted(names.values())[:10])}."
    raise InputError(f"No asset in scope is owned by {name}.", fix)


def without_owner(estate: Estate, urn: str) -> Estate:
    """The owner stays on record but inactive, as after a real departure."""
    assets = {
        name: replace(asset, owners=tuple(replace(o, active=False) if o.urn == urn else o for o in asset.owners))
        for name, asset in estate.assets.items()
    }
    return replace(estate, assets=assets)


def compare(estate: Estate, urn: str, before: Ranking, after: Ranking) -> Departure:
    old = {score.asset: score for score in before.assets}
    pairs = [(old[new.asset], new) for new in after.assets]
    owners = {owner for asset in estate.assets.values() for owner in asset.owners}
    notes = []
    if not any(owner.active for owner in owners if owner.urn == urn):
        notes.append("The catalog already lists this owner as inactive.")
    if any(owner.urn.startswith("urn:li:corpGroup:") and owner.urn != urn for owner in owners):
        notes.append("Groups keep their size, since Twin does not know who is in them.")
    return Departure(
        owner=urn,
        owned=tuple(s.asset for s in after.assets if any(o.urn == urn for o in estate.assets[s.asset].owners)),
        orphaned=tuple(new.asset for was, new in pairs if was.bus_factor and not new.bus_factor),
        shifts=tuple(
            Shift(
                asset=new.asset,
                rank=(was.rank, new.rank),
                fragility=(was.fragility, new.fragility),
                bus_factor=(was.bus_factor, new.bus_factor),
            )
            for was, new in pairs
            if (was.fragility, was.bus_factor) != (new.fragility, new.bus_factor)
        ),
        notes=tuple(notes),
    )
