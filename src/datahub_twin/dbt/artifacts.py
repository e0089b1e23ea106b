"""The manifest and catalog files that DataHub's dbt source reads."""

import json
import logging
from collections.abc import Collection, Iterable, Mapping
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

from datahub_twin.dbt.builders.compiled import CompiledBuilder
from datahub_twin.dbt.program import Program
from datahub_twin.dbt.project import DbtProject
from datahub_twin.dbt.row_queries import NeedsRows, compiled_on_source, querying_rows, require_fixed_columns
from datahub_twin.errors import DbtError
from datahub_twin.names import RelationName
from datahub_twin.project.methods import Method, methods_for
from datahub_twin.project.model import Node, NodeKind
from datahub_twin.runners.adopting import adopt_profile
from datahub_twin.runners.protocol import Needs, Relation, Runner, Shadow, StatementError, Transactional

log = logging.getLogger(__name__)

_CATALOG_SCHEMA = "https://schemas.getdbt.com/dbt/catalog/v1.json"


def artifacts_folder(project: DbtProject, runner: Runner, needs: Needs, *, may_copy_rows: bool = False) -> Path:
    """The user's own artifacts if they are whole and current, else new ones, generated against a shadow.

    With `may_copy_rows`, `needs` asks for rows. They are copied only if a model's SQL depends on rows and the source
    cannot answer its macros.
    """
    own = project.folder / str(project.settings.get("target-path", "target"))
    if _usable(own, project.changed_at):
        log.info("Using dbt's artifacts in %s", own)
        return own
    if may_copy_rows and "generated" in runner.copy_options:
        try:
            return _generated(project, runner, Needs(frozenset(), generated=True), asks_source=True)
        except NeedsRows as reason:
            log.warning("Rows are copied after all, since %s", reason.cause)
    return _generated(project, runner, needs, asks_source=False)


def _generated(project: DbtProject, runner: Runner, needs: Needs, *, asks_source: bool) -> Path:
    """If it `asks_source`, the shadow is empty, and a model whose macros query rows is compiled against the source."""
    with runner.shadow(needs) as shadow:
        if Method.PROGRAM not in methods_for(shadow):
            return _written_by_twin(project, shadow, runner.database, asks_source)
        adopt_profile(shadow, project.profile.output)
        program, present = project.program(shadow), shadow.relations()
        shadow.commit()
        _build_missing(project, program, present, is_empty=asks_source)
        from_source = {}
        if asks_source and isinstance(shadow, Transactional):
            log.info("Looking for dbt models whose macros query rows")
            querying = querying_rows(project, shadow, shadow.dbt_role(project.profile.output))
            shadow.commit()
            from_source = {node: compiled_on_source(project, node, present) for node in querying}
        log.info("Generating dbt's artifacts against the shadow")
        try:
            _generate_docs(project, program, from_source)
        except DbtError:
            if asks_source:
                # A test, an analysis or a hook may query rows as well.
                raise NeedsRows("`dbt docs generate` fails without them") from None
            raise
    if from_source:
        _add_models(program.target, from_source, present, runner.database)
    return program.target


def _build_missing(project: DbtProject, program: Program, present: Collection[RelationName], *, is_empty: bool) -> None:
    contents = project.contents
    missing = [node for node in (*contents.seeds, *contents.models) if node.relation not in present]
    if not missing:
        return
    log.info("Building %s dbt nodes that the warehouse lacks, in the shadow", len(missing))
    command = ["build", "--exclude-resource-type=test", "--exclude-resource-type=unit_test"]
    results = program.run(command, [project.run_settings.selectors[node.id] for node in missing])
    for node in missing if is_empty else ():
        if result := results.get(node.id):
            if result.status == "error":
                raise NeedsRows(f"the warehouse lacks {node.relation}, which fails to build without them")
            require_fixed_columns(project, node, result.sql or "")


def _generate_docs(project: DbtProject, program: Program, left_out: Iterable[Node]) -> None:
    excluded = [f"--exclude={project.run_settings.selectors[node.id]}" for node in left_out]
    program.run(["docs", "generate", *excluded])
    if not (program.target / "catalog.json").exists():
        raise DbtError("`dbt docs generate` wrote no catalog.", f"Run it in {project.folder} to see why.")


def _add_models(
    folder: Path, models: Mapping[Node, str], relations: Mapping[RelationName, Relation], database: str | None
) -> None:
    """Enter the SQL and the columns of the models that dbt left out into its artifacts."""
    manifest, catalog = (json.loads((folder / name).read_bytes()) for name in ("manifest.json", "catalog.json"))
    for node, sql in models.items():
        manifest["nodes"][node.id] |= {"compiled": True, "compiled_code": sql}
        if not node.is_inlined:
            catalog["nodes"][node.id] = _entry(node.id, relations[node.relation], database)
    _write(folder, manifest, catalog)


def _write(folder: Path, manifest: Any, catalog: Any) -> None:
    for file, content in (("manifest.json", manifest), ("catalog.json", catalog)):
        (folder / file).write_text(json.dumps(content, default=str), encoding="utf-8")


def _written_by_twin(project: DbtProject, shadow: Shadow, database: str | None, asks_source: bool) -> Path:
    """dbt compiles each model, and the shadow describes it: as an empty table, if the warehouse lacks it."""
    log.info("Compiling dbt's models against the shadow")
    builder, present = CompiledBuilder(project, shadow, project.worker), shadow.relations()
    builder.load([seed for seed in project.contents.seeds if seed.relation not in present])
    models = {node.relation: node for node in project.contents.models}
    compiled = {}
    for name in TopologicalSorter({name: node.inputs for name, node in models.items()}).static_order():
        if (model := models.get(name)) is None:
            continue
        try:
            recipe = builder.recipe(model)
            compiled[model.id] = recipe.compiled.sql
            if name not in present:
                if asks_source:
                    require_fixed_columns(project, model, recipe.query)
                builder.make_empty(name, recipe.query)
            needs_source = bool(recipe.compiled.queries)
        except StatementError as error:
            # It may have failed for want of rows, or of a file.
            needs_source = True
            if not asks_source:
                log.warning("%s cannot be described: %s", name, error)
        if asks_source and needs_source:
            compiled[model.id] = compiled_on_source(project, model, present)
    return write_artifacts(project, compiled, shadow.relations(), database)


def write_artifacts(
    project: DbtProject, compiled: Mapping[str, str], relations: Mapping[RelationName, Relation], database: str | None
) -> Path:
    """Write a manifest with each model's SQL, by its id, and a catalog of `relations`, into a new folder."""
    manifest = project.worker.call("document")
    for node_id, sql in compiled.items():
        manifest["nodes"][node_id] |= {"compiled": True, "compiled_code": sql}
    catalog: dict[str, Any] = {"nodes": {}, "sources": {}, "errors": None}
    catalog["metadata"] = {**manifest["metadata"], "dbt_schema_version": _CATALOG_SCHEMA}
    for node in project.contents.nodes:
        if found := relations.get(node.relation):
            catalog["sources" if node.kind is NodeKind.SOURCE else "nodes"][node.id] = _entry(node.id, found, database)
    folder = project.processes.new_folder()
    _write(folder, manifest, catalog)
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
