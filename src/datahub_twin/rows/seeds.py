"""The properties with which `dbt seed` loads the generated tables. Left to guess, it takes `007` for a number."""

from collections.abc import Mapping

import yaml
from sqlglot import exp

from datahub_twin.runners.loading import TableRules
from datahub_twin.runners.protocol import Relation
from datahub_twin.runners.value_types import ValueKind, ValueType

PROPERTIES_FILE = "twin_seeds.yml"
# The files hold these as JSON or in hexadecimal, and a type of the user's own may be missing in the target.
_AS_TEXT = (ValueKind.ARRAY, ValueKind.STRUCT, ValueKind.MAP, ValueKind.BINARY, ValueKind.OTHER)


def column_types(rules: TableRules, relation: Relation, dialect: str) -> dict[str, str]:
    """Each column's own type; or text, where the file's values are not that type's literals."""
    own, text = {column.name: column.type for column in relation.columns}, exp.DataType.build("text").sql(dialect)
    return {each.name: text if _needs_text(each.type, own[each.name]) else own[each.name] for each in rules.columns}


def _needs_text(values: ValueType, native: str) -> bool:
    is_variant = values.kind is ValueKind.JSON and not native.casefold().startswith("json")
    return values.kind in _AS_TEXT or bool(values.choices) or is_variant


def seed_properties(types_by_seed: Mapping[str, Mapping[str, str]]) -> str:
    seeds = [
        {"name": name, "config": {"quote_columns": True, "column_types": dict(types)}}
        for name, types in types_by_seed.items()
    ]
    return yaml.safe_dump({"version": 2, "seeds": seeds}, sort_keys=False, allow_unicode=True)
