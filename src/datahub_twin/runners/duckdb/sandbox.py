"""The settings that keep a connection inside the shadow."""

from pathlib import Path

from datahub_twin.runners.duckdb.text import literal

MEANINGFUL_SETTINGS = (
    "TimeZone",
    "Calendar",
    "default_collation",
    "default_null_order",
    "default_order",
    "ieee_floating_point_ops",
    "integer_division",
    "old_implicit_casting",
    "preserve_identifier_case",
    "scalar_subquery_error_on_multiple_rows",
    "schema",
    "search_path",
)
"""The settings that change what a query means."""
UNLOCKED_SETTINGS = (*MEANINGFUL_SETTINGS, "current_transaction_invalidation_policy")
"""No other can be changed in the shadow. DuckDB itself sets the last, around a `PIVOT` in a transaction."""


def locks(folder: Path) -> list[str]:
    """Return the statements after which a connection can open files in `folder` alone."""
    return [
        f"set allowed_directories = [{literal(str(folder))}]",
        f"set allowed_configs = [{', '.join(map(literal, UNLOCKED_SETTINGS))}]",
        "set python_enable_replacements = false",
        "set enable_progress_bar = false",
        "set enable_external_access = false",
        "set lock_configuration = true",
    ]
