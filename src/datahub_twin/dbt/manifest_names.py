"""A manifest whose names are those of the tables' URNs, for DataHub's dbt source."""

import json
from pathlib import Path

from datahub_twin.dbt.project import DbtProject
from datahub_twin.project.model import NodeKind
from datahub_twin.runners.file_sources import with_tables


def manifest_naming_tables(project: DbtProject, artifacts: Path, *, keeps_case: bool) -> Path:
    """Return a copy of the manifest in which each name is spelt as in its table's URN.

    That is in lower case, or with `keeps_case` as the warehouse stores it: an unquoted `Orders` may be `orders`.
    DataHub's dbt source goes by `alias`. It ignores a source's `identifier`, and the setting for that is deprecated.
    """
    manifest = json.loads((artifacts / "manifest.json").read_bytes())
    # A project's hook has no table, and DataHub would warn of each.
    manifest["nodes"] = {key: node for key, node in manifest["nodes"].items() if node["resource_type"] != "operation"}
    # Another project's model is an input here, and DataHub would warn that it has no SQL.
    for node in project.contents.nodes:
        if node.kind is NodeKind.SOURCE and (model := manifest["nodes"].pop(node.id, None)):
            as_source = {"resource_type": "source", "source_name": model["package_name"], "identifier": model["alias"]}
            manifest["sources"][node.id] = model | as_source | {"config": {}}
    entries = manifest["nodes"] | manifest["sources"]
    for source in manifest["sources"].values():
        source["alias"] = source["identifier"]
    # Only a table's name with all three parts gives column lineage, and a file's path does not.
    locations = {
        node.relation.in_database(entries[node.id]["database"]): node.location
        for node in project.contents.nodes
        if node.location and node.relation in project.contents.file_sources and node.id in entries
    }
    for entry in entries.values():
        if code := entry.get("compiled_code"):
            entry["compiled_code"] = with_tables(code, locations)
    if keeps_case:
        for node in project.contents.nodes:
            if node.id in entries:
                entries[node.id] |= {"schema": node.relation.schema, "alias": node.relation.table}
    else:
        for entry in entries.values():
            entry |= {part: entry[part].lower() for part in ("database", "schema", "alias") if entry.get(part)}
    copy = project.processes.new_folder() / "manifest.json"
    copy.write_text(json.dumps(manifest), encoding="utf-8")
    return copy
