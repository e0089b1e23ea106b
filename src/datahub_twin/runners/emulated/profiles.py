"""What each dbt adapter needs in a profile before it parses a project. None of it leads anywhere."""

from collections.abc import Mapping
from typing import Any

_NO_HOST = "emulated.invalid"
PLACEHOLDERS: Mapping[str, Mapping[str, Any]] = {
    "snowflake": {"account": "emulated", "password": "none"},
    "bigquery": {"method": "oauth-secrets", "token": "none"},
    "databricks": {"host": _NO_HOST, "http_path": "/sql/1.0/warehouses/emulated", "token": "none"},
    "redshift": {"host": _NO_HOST, "port": 5439, "password": "none", "ra3_node": True},
}
