"""What reads the models: the queries behind charts and dashboards, and those that the catalog holds."""

from collections import defaultdict
from dataclasses import dataclass

import sqlglot
from sqlglot import exp

from datahub_twin.config import Config
from datahub_twin.errors import InputError
from datahub_twin.estate.model import AssetKind, Estate
from datahub_twin.sql_parsing import parse_one
from datahub_twin.yaml_files import read_text


@dataclass(frozen=True)
class Consumer:
    """The queries behind a chart or a dashboard, or one of the catalog's queries."""

    name: str
    statements: tuple[str, ...]
    is_asset: bool

    def __str__(self) -> str:
        return self.name


def mapped_consumers(config: Config, estate: Estate) -> list[Consumer]:
    """The charts and dashboards that the config gives SQL files for."""
    statements: dict[str, list[str]] = defaultdict(list)
    for name, files in config.consumers.items():
        try:
            asset = estate.find(name)
        except InputError as error:
            raise InputError(f"consumers: {error.cause}", error.fix) from None
        if asset.kind is AssetKind.DATASET:
            raise InputError(f"consumers: {name} is a dataset.", "Map SQL files to charts and dashboards.")
        statements[asset.name] += map(read_text, files)
    return [Consumer(name, tuple(texts), is_asset=True) for name, texts in sorted(statements.items()) if texts]


def catalog_queries(estate: Estate, dialect: str) -> list[Consumer]:
    """The catalog's queries that only read. One that cannot be parsed is tried: the shadow refuses any write."""
    consumers: dict[str, Consumer] = {}
    for query in estate.queries:
        try:
            parsed = parse_one(query.sql, dialect)
        except (sqlglot.errors.SqlglotError, RecursionError):
            parsed = exp.Select()
        if isinstance(parsed, exp.Query | exp.Pivot):
            name = query.urn if not query.name or query.name in consumers else query.name
            consumers[name] = Consumer(name, (query.sql,), is_asset=False)
    return list(consumers.values())
