"""Columns as BigQuery's client describes them to dbt's adapter."""

from typing import Any

from google.cloud.bigquery import SchemaField
from sqlglot import exp

_API_NAMES = {"BOOL": "BOOLEAN"}


def field_of(name: str, kind: str) -> Any:
    """`ARRAY<STRUCT<a INT64>>` gives a repeated `RECORD` with the field `a`."""
    if not kind.upper().startswith(("ARRAY<", "STRUCT<")):
        plain = kind.upper().partition("(")[0]
        return SchemaField(name, _API_NAMES.get(plain, plain))
    parsed = exp.DataType.build(kind, dialect="bigquery")
    if parsed.is_type("array"):
        element = field_of(name, parsed.expressions[0].sql("bigquery"))
        return SchemaField(name, element.field_type, "REPEATED", fields=element.fields)
    fields = [field_of(part.name, part.args["kind"].sql("bigquery")) for part in parsed.expressions]
    return SchemaField(name, "RECORD", fields=fields)
