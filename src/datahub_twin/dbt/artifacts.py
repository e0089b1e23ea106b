"""The manifest and catalog files that DataHub's dbt source reads."""

import json
import logging
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

from datahub_twin.dbt.builders.compiled import CompiledBuilder
from datahub_twin.dbt.project import DbtProject
from datahub_twin.errors import DbtError
from datahub_twin.project.methods import Method, methods_for
from datahub_twin.project.model import NodeKind
from datahub_twin.runners.adopting import adopt_profile
from datahub_twin.runners.file_sources import with_tables
from datahub_twin.runners.protocol import Needs, Relation, Runner, Shadow, StatementError

log = logging.getLogger(__name__)

_CATALOG_SCHEMA = "https://schemas.getdbt.com/dbt/catalog/v1.json"


def artifacts_folder(project: DbtProject, runner: Runner, needs: Needs) -> Path:
    """The user's own artifacts if they are whole and current, else new ones, generated against a shadow."""
    own = project.folder / str(project.settings.get("target-path", "target"))
    if _usable(own, project.changed_at):
        log.info("Using dbt's artifacts in %s", own)
        return own
    contents = project.contents
    with runner.shadow(needs) as shadow:
        if Method.PROGRAM not in methods_for(shadow):
            return _written_by_twin(project, shadow, runner.database)
        adopt_profile(shadow, project.profile.output)
        program, present = project.program(shadow), shadow.relations()
        shadow.commit()
        missing = [node for node in (*contents.seeds, *contents.models) if node.relation not in present]
        if missing:
            log.info("Building %s dbt nodes that the warehouse lacks, in the shadow", len(missing))
            command = ["build", "--exclude-resource-type=test", "--exclude-resource-type=unit_test"]
            program.run(command, [project.run_settings.selectors[node.id] for node in missing])
        log.info("Generating dbt's artifacts against the shadow")
        program.run(["docs", "generate"])
    if not (program.target / "catalog.json").exists():
        raise DbtError("`dbt docs generate` wrote no catalog.", f"Run it in {project.folder} to see why.")
    return program.target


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


def _written_by_twin(project: DbtProject, shadow: Shadow, database: str | None) -> Path:
    """dbt compiles each model, and the shadow describes it: as an empty table, if the warehouse lacks it."""
    log.info("Compiling dbt's models against the shadow")
    builder, present = CompiledBuilder(project, shadow, project.worker), shadow.relations()
    builder.load([seed for seed in project.contents.seeds if seed.relation not in present])
    models = {node.relation: node for node in project.contents.models}
    compiled = {}
    for name in TopologicalSorter({name: node.inputs for name, node in models.items()}).static_order():
        if name in models:
            try:
                recipe = builder.recipe(models[name])
                compiled[models[name].id] = recipe.compiled.sql
                if name not in present:
                    builder.make_empty(name, recipe.query)
            except StatementError as error:
                log.warning("%s cannot be described: %s", name, error)
    manifest = project.worker.call("document")
    for node_id, sql in compiled.items():
        manifest["nodes"][node_id] |= {"compiled": True, "compiled_code": sql}
    catalog: dict[str, Any] = {"nodes": {}, "sources": {}, "errors": None}
    catalog["metadata"] = {**manifest["metadata"], "dbt_schema_version": _CATALOG_SCHEMA}
    relations = shadow.relations()
    for node in project.contents.nodes:
        if found := relations.get(node.relation):
            catalog["sources" if node.kind is NodeKind.SOURCE else "nodes"][node.id] = _entry(node.id, found, database)
    folder = project.processes.new_folder()
    for file, content in (("manifest.json", manifest), ("catalog.json", catalog)):
        (folder / file).write_text(json.dumps(content, default=str), encoding="utf-8")
    return folder


def _entry(node_id: str, relation: Relation, database: str | None) -> dict[str, Any]:
    name = relation.name
    place = {"database": name.database or database, "schema": name.schema, "name": name.table}
    return {
        "unique_id": node_id,
        "metadata": {"type": str(relation.kind), **place, "comment": None},
        "columns": {
            column.name: {"name": column.name, "type": column.type, "index": index, "comment": None}
            for index, column in enumerate(relation.columns, 1)
        },
        "stats": {},
    }


def _usable(folder: Path, changed_at: float) -> bool:
    try:
        if min((folder / name).stat().st_mtime for name in ("manifest.json", "catalog.json")) < changed_at:
            return False
        nodes = json.loads((folder / "manifest.json").read_bytes())["nodes"].values()
    except (OSError, ValueError, KeyError):
        return False
    # A manifest from `dbt test` or `dbt parse` has no compiled SQL, and would give no column lineage.
    return all(node.get("compiled_code") for node in nodes if node.get("resource_type") == "model")
