"""The `external_location` of a source, as dbt-duckdb writes it into a model's SQL."""

from string import Template

from datahub_twin.dbt.manifest import ManifestNode
from datahub_twin.runners.file_sources import paths_in


def location_of(source: ManifestNode) -> str | None:
    """Return the SQL that reads a source's files, or None if it is not made of files."""
    settings = {**source.source_meta, **source.meta, **(source.config.get("meta") or {}), **source.config}
    template, formatter = settings.get("external_location"), settings.get("formatter", "newstyle")
    if not isinstance(template, str) or "plugin" in settings:
        return None
    values = {"name": source.name, "identifier": source.table, "schema": source.schema_name}
    values |= {"database": source.database, **settings}
    try:
        if formatter == "oldstyle":
            location = template % values
        elif formatter == "template":
            location = Template(template).substitute(values)
        else:
            location = template.format_map(values)
    except (LookupError, ValueError, TypeError, AttributeError):
        # dbt reports this for each model that reads the source.
        return None
    if "(" not in location and not location.startswith("'"):
        location = "'" + location.replace("'", "''") + "'"
    return location if paths_in(f"from {location}") else None
