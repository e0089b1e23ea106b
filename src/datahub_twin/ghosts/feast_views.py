"""From the views of a Feast registry to each feature's own columns, and to all else that Feast needs to read it."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from datahub_twin.estate.ml_sources import Claim, Need, NeedKind, Rule
from datahub_twin.ghosts.feast_sources import FeastSource

_PLATFORMS = {
    "BigQuerySource": "bigquery",
    "RedshiftSource": "redshift",
    "SnowflakeSource": "snowflake",
    "PostgreSQLSource": "postgres",
    "SparkSource": "spark",
    "TrinoSource": "trino",
    "AthenaSource": "athena",
    "MsSqlServerSource": "mssql",
    "ClickhouseSource": "clickhouse",
}
"""The kinds of source that lie in a warehouse. A `FileSource` lies in none, so no other workspace would check it."""


def registry_claims(registry: Mapping[str, Any], platform: str) -> dict[str, tuple[Claim, ...]]:
    """Return each feature's claims, by its URN. Only sources on `platform` are followed."""
    claims: dict[tuple[str, str], tuple[Claim, ...]] = {}
    for name, view in registry["views"].items():
        if view.get("platform") == platform:
            claims |= {(name, feature): found for feature, found in _view_claims(view).items()}
        else:
            claims |= {(name, feature): (_unfollowed(name, view["kind"], platform),) for feature in view["features"]}
    for name, view in registry["derived"].items():
        # Feast fetches every input of an on-demand view before it computes any feature.
        inputs = (claims.get((source, feature)) or [_unknown_input(source)] for source, feature in view["inputs"])
        if found := tuple(dict.fromkeys(claim for each in inputs for claim in each)):
            claims |= {(name, feature): found for feature in view["features"]}
    return {f"urn:li:mlFeature:({registry['project']}.{view},{name})": found for (view, name), found in claims.items()}


def _unfollowed(view: str, kind: str, platform: str) -> Need:
    is_elsewhere = _PLATFORMS.get(kind, platform) != platform
    why = f"Twin cannot tell what the Feast view {view} needs: it does not follow a {kind} on {platform}."
    return Need(Rule.FEAST, "", kind=NeedKind.ELSEWHERE if is_elsewhere else NeedKind.UNCLEAR, why=why)


def _unknown_input(view: str) -> Need:
    why = f"Twin cannot tell what its input from the Feast view {view} needs."
    return Need(Rule.FEAST, "", kind=NeedKind.UNCLEAR, why=why)


def _view_claims(view: Mapping[str, Any]) -> dict[str, tuple[Claim, ...]]:
    source = FeastSource(
        view["platform"],
        view["database"],
        view["schema"],
        view.get("table"),
        view.get("query"),
        quotes_table=view["quotes_table"],
    )
    columns = {field: column for column, field in view["field_mapping"].items()}

    def needs_of(field: str, purpose: str, *, typed: bool = True, type_name: str = "") -> list[Need]:
        return source.needs_of(columns.get(field, field), purpose, typed=typed, type_name=type_name) if field else []

    # Snowflake compares text with a timestamp too.
    timestamp_type = "timestamp" if view["platform"] == "postgres" else ""
    shared = _merged(
        *(needs_of(key, "the entity key") for key in view["keys"]),
        needs_of(view["timestamp"], "the event timestamp", type_name=timestamp_type),
        needs_of(view["created"], "the created timestamp"),
        source.needs(),
    )
    claims = {}
    for feature, type_name in view["features"].items():
        reads, is_plain = source.trace(columns.get(feature, feature))
        own = (Claim(Rule.FEAST, column, tables, type_name if is_plain else "") for tables, column in reads)
        # Feast reads the feature's column even where another rule names a different one.
        claims[feature] = (*own, *shared, *needs_of(feature, "the feature's value", typed=False))
    return claims


def _merged(*groups: Iterable[Need]) -> list[Need]:
    """Return one need, with all their purposes, for those that ask for the same thing."""
    merged: dict[Need, Need] = {}
    for need in (need for group in groups for need in group):
        key = replace(need, purposes=(), typed=False)
        earlier = merged.get(key, need)
        purposes = tuple(dict.fromkeys((*earlier.purposes, *need.purposes)))
        merged[key] = replace(need, purposes=purposes, typed=earlier.typed or need.typed)
    return list(merged.values())
