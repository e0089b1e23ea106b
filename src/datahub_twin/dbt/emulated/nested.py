"""From a list in which nested fields stand beside their columns, to columns with whole types."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from sqlglot import exp

_CONTAINERS = ("record", "struct", "array", "repeated", "")
_FIELD = {"bigquery": "{} {}", "databricks": "{}:{}"}


class Field(NamedTuple):
    name: str
    """Dotted when nested: `geo.city`."""
    type: str
    is_repeated: bool = False


def is_repeated(path: str) -> bool:
    """Whether the last field in one of DataHub's paths is an array, as in `[type=array].[type=struct].items`."""
    return bool(re.search(r"\[type=array\](\.\[[^.]*\])*\.[^.\[]+$", path))


def whole_columns(fields: Sequence[Field], dialect: str) -> list[tuple[str, str]]:
    """In BigQuery, `geo RECORD` and `geo.city STRING` give `geo STRUCT<city STRING>`. An unknown type stays empty."""
    names = {field.name for field in fields}
    children: dict[str, list[Field]] = {}
    for field in fields:
        parent = field.name.rpartition(".")[0]
        if parent and parent not in names and dialect in _FIELD:
            # A project's YAML may list a nested field without the column that holds it.
            return whole_columns(_with_parent(fields, field, parent), dialect)
        children.setdefault(parent if parent in names else "", []).append(field)

    def type_of(field: Field) -> str:
        kind = field.type
        if dialect not in _FIELD or "<" in kind:
            return kind
        if field.name in children and kind.lower() in _CONTAINERS:
            parts = (
                _FIELD[dialect].format(_last_name(f, dialect), type_of(f) or "STRING") for f in children[field.name]
            )
            kind = f"STRUCT<{', '.join(parts)}>"
        elif kind.lower() in ("array", "repeated"):
            kind = "STRING"
        is_array = field.is_repeated or field.type.lower() in ("array", "repeated")
        return f"ARRAY<{kind}>" if is_array and kind else kind

    return [(field.name, type_of(field)) for field in children.get("", ())]


def _with_parent(fields: Sequence[Field], child: Field, parent: str) -> list[Field]:
    place = fields.index(child)
    return [*fields[:place], Field(parent, "struct"), *fields[place:]]


def _last_name(field: Field, dialect: str) -> str:
    return exp.to_identifier(field.name.rpartition(".")[2], quoted=True).sql(dialect)
