"""Postgres's part of the SQL that delivers a table anew: types and edits of JSON."""

from datahub_twin.runners.json_edits import JsonSql
from datahub_twin.runners.postgres.text import literal
from datahub_twin.runners.type_checks import TypeRules, parsed_type

TYPES = TypeRules(lambda text: parsed_type(text, "postgres", user_defined=True))
JSON = JsonSql(
    "postgres",
    literal,
    of_column="{0}::jsonb",
    member="({document} #> array[{key}])",
    replace="jsonb_set({document}, array[{key}], {value})",
    rename="jsonb_set({document} #- array[{key}], array[{new_key}], {document} #> array[{key}])",
    remove="{document} #- array[{key}]",
    if_present="case when {document} #> array[{key}] is not null then {edited} else {document} end",
    null="'null'::jsonb",
)
