"""Making a checkout of a dbt project match a manifest, which holds every model's and macro's text."""

import json
from collections import defaultdict
from pathlib import Path, PurePosixPath

from datahub_twin.check.fields import WITHOUT_CONTRACT
from datahub_twin.dbt.manifest import Manifest, ManifestNode
from datahub_twin.dbt.variants import is_own_file


def files_for(wanted: Manifest, present: Manifest, project: Path) -> dict[str, str | None]:
    """The files to write into a copy of `project`, whose manifest is `present`; None deletes one.

    Variables, packages, snapshots and what YAML configures stay as the checkout has them.
    """
    files: dict[str, str | None] = {}
    own = {key: node for key, node in wanted.datasets.items() if node.package_name == present.project_name}
    lacking = [node for key, node in own.items() if key not in present.datasets]
    # A model that is not wanted may stay, since an exposure may name it, unless it is in a wanted one's way.
    for key, node in present.datasets.items():
        if key not in wanted.datasets and node.resource_type == "model" and any(n.table == node.table for n in lacking):
            files[node.original_file_path] = None
    for key, node in own.items():
        have = present.datasets.get(key)
        if node.resource_type == "model" and (not have or have.raw_code != node.raw_code):
            code = node.raw_code
            if have and _has_contract(have) and have.columns != node.columns and node.language == "sql":
                code += WITHOUT_CONTRACT
            files[(have or node).original_file_path] = code
        elif node.resource_type == "seed" and not have:
            # It is only named, never loaded: the shadow has the warehouse's own copy.
            files[node.original_file_path] = "unused\n"
    if sources := [node for node in lacking if node.resource_type == "source"]:
        folder = PurePosixPath(sources[0].original_file_path).parent
        files[str(folder / "twin_earlier_sources.yml")] = json.dumps({"sources": list(map(_source, sources))})
    ours, theirs = _macro_files(wanted, present.project_name), _macro_files(present, present.project_name)
    files |= {path: "\n".join(texts) for path, texts in ours.items() if texts != theirs.get(path)}
    # A macro that has moved to another file must not be there twice.
    moved = (macro for key, macro in present.macros.items() if key in wanted.macros)
    files |= dict.fromkeys(
        {macro.original_file_path for macro in moved if macro.package_name == present.project_name} - ours.keys()
    )
    return {path: text for path, text in files.items() if is_own_file(project, path)}


def _has_contract(node: ManifestNode) -> bool:
    return bool((node.config.get("contract") or {}).get("enforced"))


def _source(node: ManifestNode) -> dict[str, object]:
    table = {"name": node.name, "identifier": node.table}
    database = {"database": node.database} if node.database else {}
    return {"name": node.source_name, **database, "schema": node.schema_name, "tables": [table]}


def _macro_files(manifest: Manifest, package: str) -> dict[str, list[str]]:
    files = defaultdict(list)
    for _, macro in sorted(manifest.macros.items()):
        if macro.package_name == package:
            files[macro.original_file_path].append(macro.macro_sql)
    return files
