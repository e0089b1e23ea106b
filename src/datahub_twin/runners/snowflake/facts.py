"""What the rest of Twin needs to know about Snowflake."""

from datahub_twin.runners.facts import Facts

FACTS = Facts(
    unquoted_case="upper",
    several_databases=True,
    incremental_strategy="merge",
    costly_settings=("snowflake_warehouse",),
    keeps_row_order=False,
)
