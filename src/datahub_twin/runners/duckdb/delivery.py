"""DuckDB's part of the SQL that delivers a table anew: types and edits of JSON."""

import re
from functools import lru_cache

import duckdb

from datahub_twin.runners.duckdb.source import OFFLINE
from datahub_twin.runners.duckdb.text import literal
from datahub_twin.runners.json_edits import JsonSql
from datahub_twin.runners.type_checks import TypeRules


@lru_cache(maxsize=256)
def _spelt(text: str) -> str | None:
    try:
        with duckdb.connect(config={**OFFLINE, "enable_external_access": False}) as empty:
            return str(empty.sqltype(text))
    except duckdb.Error:
        return None


def _wide_decimal(old_type: str) -> str:
    """A bare `decimal` is DECIMAL(18,3) here."""
    scale = re.fullmatch(r"DECIMAL\(\d+,(\d+)\)", old_type)
    return f"DECIMAL(38,{scale[1] if scale else 10})"


TYPES = TypeRules(_spelt, _wide_decimal, bare_decimals=("decimal", "numeric"))

# DuckDB cannot set a key of a JSON object, so the object is taken apart into a map and put together again.
_ENTRIES = "map_entries(cast({document} as map(varchar, json)))"
_ENTRY = "twin_entry_{depth}"
_KEY, _VALUE = f"{_ENTRY}.key", f"{_ENTRY}.value"


def _each_entry(key: str, value: str) -> str:
    return f"list_transform({_ENTRIES}, lambda {_ENTRY}: struct_pack(key := {key}, value := {value}))"


JSON = JsonSql(
    "duckdb",
    literal,
    member=_VALUE,
    replace=_each_entry(_KEY, f"if({_KEY} = {{key}}, {{value}}, {_VALUE})"),
    rename=_each_entry(f"if({_KEY} = {{key}}, {{new_key}}, {_KEY})", _VALUE),
    remove=f"list_filter({_ENTRIES}, lambda {_ENTRY}: {_KEY} <> {{key}})",
    if_present="if(json_type({document}) = 'OBJECT', to_json(map_from_entries({edited})), {document})",
    null="null",
)
