"""Folds the URNs that stand for one table into one named dataset."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from datahub_twin.estate.facts import DatasetFacts
from datahub_twin.estate.model import Scope
from datahub_twin.estate.scope import Place, dbt_place, names_place, places
from datahub_twin.estate.urns import dataset_key, is_dbt
from datahub_twin.graphs import reachable

Datasets = Mapping[str, DatasetFacts | None]


@dataclass
class Group:
    """The URNs of one dataset."""

    place: Place
    tables: list[str] = field(default_factory=list)
    """The warehouse's own URN first, then its other spellings. None for an ephemeral model."""
    nodes: list[str] = field(default_factory=list)
    """dbt's models and sources."""
    only_a_source: bool = False

    @property
    def urns(self) -> list[str]:
        return [*self.tables, *self.nodes]


@dataclass(frozen=True)
class Folding:
    groups: Mapping[str, Group]
    """By the dataset's name."""
    names: Mapping[str, str]
    """From every URN that means a dataset to its name."""
    missing: Mapping[str, Group]
    """By URN: the tables and dbt nodes that lineage may name, but that the catalog does not know."""
    warnings: tuple[str, ...]

    def name_of_missing(self, group: Group) -> str:
        """The name of one of `missing`, with its database if it could else be taken for a table in another."""
        database, relation = _folded(group.place)
        others = self._databases.get(relation, set()) - {database}
        if not group.tables:
            # What stands before the schema in a dbt node's name may be dbt's platform instance, and no database.
            others -= {""}
        return str(group.place if others else group.place.relation)

    @cached_property
    def _databases(self) -> Mapping[str, set[str]]:
        return _databases_by_relation([*self.groups.values(), *self.missing.values()])


def fold(scope: Scope, datasets: Datasets) -> Folding:
    warnings: list[str] = []
    groups, ambiguous = _tables(places(scope, datasets), datasets, warnings)
    _add_nodes(groups, datasets)
    ingested = {_schema_of(group) for group in groups if _has_schema(datasets[group.tables[0]])}
    present: list[Group] = []
    missing: dict[str, Group] = {}
    for group in groups:
        table = datasets[group.tables[0]]
        # DataHub creates an empty entity for the table of every dbt source, whether there is such a table or not.
        is_invented = group.only_a_source and not _has_schema(table) and _schema_of(group) in ingested
        if table is None or is_invented or group.tables[0] in ambiguous:
            missing.update(dict.fromkeys(group.urns, group))
        else:
            present.append(group)
    for urn, facts in datasets.items():
        if facts is None and is_dbt(urn):
            missing[urn] = Group(dbt_place(urn), nodes=[urn])
    warnings += _false_siblings(present, datasets)
    named = _named([*present, *_ephemerals(present, datasets)])
    names = {urn: name for name, group in named.items() for urn in group.urns}
    return Folding(named, names, missing, tuple(warnings))


def _has_schema(facts: DatasetFacts | None) -> bool:
    return bool(facts and facts.columns)


def _schema_of(group: Group) -> tuple[str, str]:
    return (group.place.database or "").casefold(), group.place.relation.schema.casefold()


def _folded(place: Place) -> tuple[str, str]:
    return (place.database or "").casefold(), str(place.relation).casefold()


def _databases_by_relation(groups: Iterable[Group]) -> dict[str, set[str]]:
    """By `schema.table`, the databases that have such a table, all in folded case."""
    found = defaultdict(set)
    for group in groups:
        if group.tables:
            database, relation = _folded(group.place)
            found[relation].add(database)
    return found


def _tables(found: Mapping[str, Place], datasets: Datasets, warnings: list[str]) -> tuple[list[Group], set[str]]:
    """dbt lowers the case of URNs. Its empty entity joins the real table when only one table could be meant."""
    alike = defaultdict(list)
    for urn, place in found.items():
        alike[str(place).casefold()].append(urn)
    groups: list[Group] = []
    ambiguous: set[str] = set()
    for spellings in alike.values():
        real = [urn for urn in spellings if _has_schema(datasets[urn])]
        empty = [urn for urn in spellings if urn not in real]
        if len(real) == 1:
            groups.append(Group(found[real[0]], [*real, *empty]))
            continue
        groups += [Group(found[urn], [urn]) for urn in spellings]
        for urn in empty if real else ():
            ambiguous.add(urn)
            if datasets[urn]:
                candidates = " or ".join(str(found[other]) for other in real)
                warnings.append(f"The catalog's {found[urn]} is ambiguous: it could be {candidates}.")
    return groups, ambiguous


def _add_nodes(groups: list[Group], datasets: Datasets) -> None:
    """A dbt node belongs to a table when the catalog links the two, and the node names that table."""
    nodes = {
        urn: facts
        for urn, facts in datasets.items()
        if facts and is_dbt(urn) and not _is_ephemeral(urn, datasets) and not _is_semantic_model(urn)
    }
    pointing = defaultdict(set)
    for urn, facts in nodes.items():
        for table in (*facts.upstreams, *facts.siblings):
            pointing[table].add(urn)
    taken: set[str] = set()
    # The node `lake.shop.orders` also ends like a `shop.orders` that has no database, so those choose last.
    for group in sorted(groups, key=lambda group: group.place.database is None):
        tables = list(filter(None, map(datasets.get, group.tables)))
        builders = {urn for facts in tables for urn in facts.upstreams}
        linked = builders.union(*(facts.siblings for facts in tables), *(pointing[urn] for urn in group.tables))
        group.nodes = sorted(urn for urn in linked - taken if urn in nodes and names_place(urn, group.place))
        taken.update(group.nodes)
        group.only_a_source = bool(group.nodes) and all(
            urn not in builders and set(nodes[urn].upstreams) & set(group.tables) for urn in group.nodes
        )


def _false_siblings(groups: list[Group], datasets: Datasets) -> list[str]:
    return [
        f"The catalog makes {group.place} a sibling of dbt's {dataset_key(sibling).name}, which is another table. "
        "Twin keeps them apart."
        for group in groups
        for facts in filter(None, map(datasets.get, group.tables))
        for sibling in facts.siblings
        if is_dbt(sibling) and datasets.get(sibling) and not names_place(sibling, group.place)
    ]


def _is_semantic_model(urn: str) -> bool:
    """DataHub makes a dataset of one, named `semantic_model.package.name`, which may end like its table's name."""
    return dataset_key(urn).name.split(".")[-3:-2] == ["semantic_model"]


def _is_ephemeral(urn: str, datasets: Datasets) -> bool:
    facts = datasets.get(urn)
    return facts is not None and is_dbt(urn) and facts.labels.properties.get("materialization") == "ephemeral"


def _ephemerals(groups: list[Group], datasets: Datasets) -> list[Group]:
    """An ephemeral model has no table, so it belongs to the scope of the models that use it."""

    def ephemeral_inputs(urn: str) -> list[str]:
        reader = datasets[urn]
        return [upstream for upstream in reader.upstreams if _is_ephemeral(upstream, datasets)] if reader else []

    used = [upstream for group in groups for urn in group.urns for upstream in ephemeral_inputs(urn)]
    return [Group(dbt_place(urn), nodes=[urn]) for urn in sorted(reachable(used, ephemeral_inputs))]


def _named(groups: list[Group]) -> dict[str, Group]:
    """Each goes by `schema.table`; where two would, by `database.schema.table`; and failing that, by its URN."""
    databases = _databases_by_relation(groups)
    short = Counter(group.place.relation for group in groups)
    full = Counter(group.place for group in groups)
    named = {}
    for group in groups:
        place = group.place
        is_in_several = len(databases.get(str(place.relation).casefold(), ())) > 1
        if short[place.relation] == 1 and not is_in_several:
            named[str(place._replace(database=None))] = group
        else:
            named[str(place) if full[place] == 1 else group.urns[0]] = group
    return dict(sorted(named.items()))
