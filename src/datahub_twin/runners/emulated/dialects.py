"""The plain facts about each warehouse that can be emulated."""

from dataclasses import dataclass
from typing import Literal

from datahub_twin.errors import InputError, suggest


@dataclass(frozen=True)
class Dialect:
    name: str
    """As `twin init --emulate` takes it."""
    title: str
    """As its makers write it."""
    sqlglot: str
    platform: str
    """DataHub's name for it."""
    dbt_adapter: str
    """The `type` in a dbt profile."""
    unquoted_case: Literal["lower", "upper"] | None
    """The letter case in which a relation's name without quotes is stored. None where it is stored as written."""
    quotes_keep_case: bool
    """False where even a quoted name is stored in `unquoted_case`."""
    incremental_strategy: str
    """What the dbt adapter does for an incremental model that has a unique key and names no strategy."""
    columns_keep_case: bool = False
    """Whether a column's name is stored as it is written, and found in any letter case."""

    def stored(self, name: str, *, quoted: bool) -> str:
        """One part of a relation's name, without its quotes, as the warehouse stores it."""
        if self.unquoted_case is None or (quoted and self.quotes_keep_case):
            return name
        return name.upper() if self.unquoted_case == "upper" else name.lower()


SNOWFLAKE = Dialect(
    name="snowflake",
    title="Snowflake",
    sqlglot="snowflake",
    platform="snowflake",
    dbt_adapter="snowflake",
    unquoted_case="upper",
    quotes_keep_case=True,
    incremental_strategy="merge",
)
BIGQUERY = Dialect(
    name="bigquery",
    title="BigQuery",
    sqlglot="bigquery",
    platform="bigquery",
    dbt_adapter="bigquery",
    unquoted_case=None,
    quotes_keep_case=True,
    columns_keep_case=True,
    incremental_strategy="merge",
)
DATABRICKS = Dialect(
    name="databricks",
    title="Databricks",
    sqlglot="databricks",
    platform="databricks",
    dbt_adapter="databricks",
    unquoted_case="lower",
    quotes_keep_case=False,
    columns_keep_case=True,
    incremental_strategy="merge",
)
REDSHIFT = Dialect(
    name="redshift",
    title="Redshift",
    sqlglot="redshift",
    platform="redshift",
    dbt_adapter="redshift",
    unquoted_case="lower",
    quotes_keep_case=False,
    incremental_strategy="delete+insert",
)
DIALECTS = {dialect.name: dialect for dialect in (SNOWFLAKE, BIGQUERY, DATABRICKS, REDSHIFT)}


def dialect_named(name: str) -> Dialect:
    if dialect := DIALECTS.get(name.lower()):
        return dialect
    fix = f"{suggest(name, DIALECTS)} The choices are {', '.join(DIALECTS)}."
    raise InputError(f"Twin cannot emulate a warehouse named {name!r}.", fix.strip())
