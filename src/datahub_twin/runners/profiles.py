"""What a dbt profile must say, beside its connection, for a project that has no `profiles.yml`."""

from typing import Any

_ROLE = "twin_builder"
_PLAIN_OUTPUTS: dict[str, dict[str, Any]] = {
    "bigquery": {},
    "databricks": {},
    "duckdb": {"schema": "main"},
    "postgres": {"schema": "public", "user": _ROLE},
    "redshift": {"user": _ROLE},
    "snowflake": {"schema": "PUBLIC", "user": _ROLE},
    "spark": {"schema": "default"},
}


def plain_output(adapter: str) -> dict[str, Any] | None:
    """A target that builds in the warehouse's default schema; None for an adapter that Twin does not know."""
    return {"type": adapter, "threads": 1, **_PLAIN_OUTPUTS[adapter]} if adapter in _PLAIN_OUTPUTS else None
