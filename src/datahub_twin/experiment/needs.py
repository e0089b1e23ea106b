"""What a shadow needs of the source: the rows in scope and what they depend on, and which columns are personal."""

import re
import secrets
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from datahub_twin.config import WarehouseConfig
from datahub_twin.errors import InputError
from datahub_twin.estate.model import Estate
from datahub_twin.estate.urns import entity_id
from datahub_twin.experiment.kept import kept_tables
from datahub_twin.graphs import reachable
from datahub_twin.names import RelationName, is_in
from datahub_twin.predict.sql.unmodelled import words
from datahub_twin.project.consumers import Consumer
from datahub_twin.project.model import Contents
from datahub_twin.project.protocol import Project
from datahub_twin.runners.protocol import Needs, Relation, Runner


def needs_of(
    warehouse: WarehouseConfig,
    runner: Runner,
    project: Project,
    state_dir: Path,
    consumers: Sequence[Consumer] = (),
    estate: Estate | None = None,
) -> Needs:
    """Without an `estate`, as while the local catalog is being filled, no column is known to be personal.

    So no row is asked for then if any might be masked, nor are the tables that are kept among generated rows.
    """
    rows = warehouse.rows
    generated = rows.mode == "generated"
    masks = bool(rows.mask) and (bool(rows.keep) or not generated)
    if rows.mode != "full" and rows.mode not in runner.copy_options:
        modes = " or ".join(["full", *sorted(runner.copy_options - {"mask"})])
        fix = f"Set warehouse.rows.mode, or --rows, to {modes}."
        raise InputError(f"warehouse.rows: the {warehouse.type} runner has no `{rows.mode}`.", fix)
    if masks and "mask" not in runner.copy_options:
        raise InputError(f"warehouse.rows: the {warehouse.type} runner has no `mask`.", "Remove that setting.")
    if estate is None and (masks or generated):
        return Needs(frozenset(), generated=generated)
    rows_of = None
    if generated:
        rows_of = kept_tables(rows.keep, runner)
    elif warehouse.schemas:
        rows_of = _in_scope(warehouse.schemas, runner.describe(), project.contents, consumers)
    if estate is None or not masks:
        return Needs(rows_of, generated=generated)
    personal = personal_columns(estate, rows.mask)
    if not personal:
        raise InputError(
            f"warehouse.rows.mask: no column in the catalog is marked {' or '.join(rows.mask)}.",
            "Name a tag or a glossary term that columns have, or remove the setting to copy them as they are.",
        )
    rebuilt = frozenset(model.relation for model in project.contents.models)
    return Needs(rows_of, personal, _mask_key(state_dir / "mask.key"), rebuilt, generated)


def personal_columns(estate: Estate, markers: Iterable[str]) -> dict[RelationName, frozenset[str]]:
    """The marked columns, and those that the catalog says they are made from."""
    wanted = {marker.casefold() for marker in markers}

    def spellings(urn: str) -> set[str]:
        name = entity_id(urn).casefold()
        return {urn.casefold(), name, re.split("[.:]", name)[-1]}

    found = {
        (asset.name, column.name)
        for asset in estate.datasets
        for column in asset.columns
        if any(wanted & spellings(tag) for tag in column.tags)
    }
    sources = defaultdict(set)
    for edge in estate.column_edges:
        sources[edge.downstream, edge.downstream_column].add((edge.upstream, edge.upstream_column))
    columns = defaultdict(set)
    for asset, column in reachable(found, sources.__getitem__):
        if relation := estate.assets[asset].relation:
            columns[relation].add(column)
    return {relation: frozenset(names) for relation, names in columns.items()}


def _in_scope(
    schemas: Sequence[str],
    relations: Mapping[RelationName, Relation],
    contents: Contents,
    consumers: Sequence[Consumer],
) -> frozenset[RelationName]:
    """A model may name a table without `ref()`, so any table whose name stands in the SQL counts as read."""
    by_word = defaultdict(set)
    for name in relations:
        by_word[words(name.table)].add(name)

    def named_in(sql: str) -> set[RelationName]:
        named = words(sql)
        return {name for parts, names in by_word.items() if parts <= named for name in names}

    nodes = {node.relation: node for node in contents.nodes}

    def inputs(name: RelationName) -> set[RelationName]:
        read = set(relations[name].inputs) if name in relations else set()
        if node := nodes.get(name):
            read |= {*node.inputs, *named_in(node.template)}
        return read

    wanted = {name for name in (*relations, *nodes) if is_in(schemas, name)}
    wanted |= named_in(" ".join(sql for consumer in consumers for sql in consumer.statements))
    return frozenset(reachable(wanted, inputs))


def _mask_key(file: Path) -> str:
    """One key for the workspace, so that the same data masks alike each time, and its evidence can be reused."""
    if not file.exists() or not file.stat().st_size:
        file.touch(mode=0o600)
        file.write_text(secrets.token_hex(32))
    return file.read_text(errors="replace")
