"""From the name that a person gives to an asset, or to one of its columns."""

from datahub_twin.answers.knowledge import Knowledge
from datahub_twin.answers.model import Target
from datahub_twin.column_types import Family, family_of
from datahub_twin.errors import InputError, suggest
from datahub_twin.estate.model import Estate
from datahub_twin.faults.base import find_column
from datahub_twin.faults.changes import TableColumn
from datahub_twin.names import matching


class UnknownName(InputError):
    """No asset or column has the name."""


def find_target(estate: Estate, knowledge: Knowledge, name: str) -> Target:
    """The longest start of `name` that is an asset, and the rest as its column. Experiments may know more of both."""
    known = {*knowledge.outline.assets, *knowledge.within, *knowledge.reaching}
    parts = name.split(".")
    for length in range(len(parts), 0, -1):
        if asset := _asset(estate, known, ".".join(parts[:length])):
            if length == len(parts):
                return Target(asset)
            return Target(asset, _column(estate, knowledge, asset, ".".join(parts[length:])))
    titles = {each.partition(":")[2]: each for each in known if ":" in each}
    columns = (f"{asset}.{column}" for asset, each in knowledge.outline.assets.items() for column in each.columns)
    fix = suggest(name, known) or suggest(name, titles) or suggest(name, columns) or "`twin rank` lists the assets."
    raise UnknownName(f"There is no asset or column named {name} in scope.", fix)


def _asset(estate: Estate, known: set[str], name: str) -> str | None:
    if name in known:
        return name
    if estate.named(name):
        return estate.find(name).name
    found = matching(name, known)
    return found[0] if len(found) == 1 else None


def _column(estate: Estate, knowledge: Knowledge, asset: str, name: str) -> str:
    listed = estate.assets[asset].columns if asset in estate.assets else ()
    families = {column.name: family_of(column.native_type) for column in listed}
    tried = [each.target.column for each in knowledge.within.get(asset, ()) if each.target.column]
    seen = [
        knowledge.spelt(asset, column)
        for each in knowledge.reaching.get(asset, ())
        if asset in each.damaged
        for column in each.damaged[asset].columns
    ]
    # A renamed column shows in a `select *`, so what was only seen counts only where the catalog lists nothing.
    families = dict.fromkeys(tried if listed else [*tried, *seen], Family.OTHER) | families
    if not families:
        raise InputError(f"Twin knows no columns of {asset}.", f"Ask about {asset} as a whole.")
    columns = [TableColumn(column, "", family) for column, family in families.items()]
    head, _, path = name.partition(".")
    documents = [column for column, family in families.items() if family is Family.JSON]
    try:
        if path and not matching(name, families) and matching(head, documents):
            return f"{find_column(head, columns, asset).name}.{path}"
        return find_column(name, columns, asset).name
    except InputError as error:
        raise UnknownName(error.cause, error.fix) from None
