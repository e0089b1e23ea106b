"""Matching the warehouse's relations with the catalog's assets."""

from collections import Counter
from collections.abc import Iterable

from datahub_twin.errors import InputError, suggest
from datahub_twin.estate.model import Estate
from datahub_twin.experiment.graph import Key
from datahub_twin.names import RelationName, matching
from datahub_twin.project.consumers import Consumer
from datahub_twin.runners.protocol import Runner
from datahub_twin.runners.registry import facts_of


def own_database(runner: Runner) -> str | None:
    """The database in which a name without one lies."""
    return runner.database or facts_of(runner).default_database


class Naming:
    """A relation that the catalog lacks goes by `schema.table`, with its database only if that is needed."""

    def __init__(self, estate: Estate, database: str | None, relations: Iterable[RelationName]) -> None:
        self._estate, self._database = estate, database
        known = set(relations)
        self._spellings = Counter(str(relation).casefold() for relation in known)
        places = {(relation.database, _short(relation).casefold()) for relation in known}
        self._databases_with = Counter(short for _, short in places)
        self._cataloged = {name.casefold() for name in estate.assets}
        self._assets = {relation: self._lookup(relation) for relation in known}
        self.relations = {asset: relation for relation, asset in sorted(self._assets.items())}

    def asset(self, key: Key) -> str:
        return key.name if isinstance(key, Consumer) else self._assets.get(key) or self._lookup(key)

    def reader(self, key: Key) -> str:
        """As `asset`, but one of the catalog's queries is `query:NAME`, so that it cannot pass for an asset."""
        return f"query:{key}" if isinstance(key, Consumer) and not key.is_asset else self.asset(key)

    def find(self, name: str) -> RelationName | None:
        """The relation that a person means by an asset's name, or by `database.schema.table`."""
        by_path = {self._path(relation): relation for relation in self._assets}
        for known in (self.relations, by_path):
            found = matching(name, known)
            if len(found) > 1:
                raise InputError(f"The name {name} is ambiguous in the warehouse.", f"Use one of {', '.join(found)}.")
            if found:
                return known[found[0]]
        return None

    def relation(self, asset: str) -> RelationName:
        """As `find`, but it says why there is no such relation."""
        if found := self.find(asset):
            return found
        known = self._estate.assets.get(asset)
        if known and (known.relation is None or known.is_inlined):
            what = "an ephemeral model" if known.relation else f"a {known.kind.replace('_', ' ')}"
            raise InputError(f"{asset} is {what}, so there is nothing to break.", "Name a table or a view.")
        fix = suggest(asset, self.relations) or ("Ingest the catalog again." if known else "")
        raise InputError(f"The warehouse has no table or view named {asset}.", fix)

    def _path(self, relation: RelationName) -> str:
        return str(relation if relation.database else relation.in_database(self._database))

    def _lookup(self, relation: RelationName) -> str:
        dataset = self._estate.dataset_at(relation, self._database)
        if dataset and (
            dataset.relation == relation.in_database(None) or self._spellings[str(relation).casefold()] < 2
        ):
            return dataset.name
        short = _short(relation)
        is_in_catalog, has_namesake = short.casefold() in self._cataloged, self._databases_with[short.casefold()] > 1
        if relation.database is None:
            # It gives up its short name only to the catalog's table in another database.
            return self._path(relation) if is_in_catalog and has_namesake else short
        return self._path(relation) if is_in_catalog or has_namesake else short


def _short(relation: RelationName) -> str:
    return str(relation.in_database(None))
