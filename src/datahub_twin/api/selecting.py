"""`--select` with dbt's selectors."""

from collections.abc import Mapping, Sequence

from datahub_twin.api.workspace import Workspace
from datahub_twin.dbt.selectors import looks_like_selector
from datahub_twin.errors import InputError
from datahub_twin.experiment.candidates import Selected, matches
from datahub_twin.experiment.naming import Naming, own_database
from datahub_twin.names import RelationName
from datahub_twin.runners.protocol import Relation


def with_selectors_resolved(workspace: Workspace, select: Sequence[str]) -> list[str]:
    """The patterns, with each of dbt's selectors replaced by the names of the tables and views that it selects.

    A word that matches a table or a column as a pattern stays one, such as `raw.people.age_65+`.
    """
    if not any(map(looks_like_selector, select)):
        return list(select)
    relations, project = workspace.runner.describe(), workspace.dbt
    nodes = [node for node in project.contents.nodes if not node.is_inlined] if project else []
    naming = Naming(workspace.estate, own_database(workspace.runner), (*relations, *(node.relation for node in nodes)))
    resolved: list[str] = []
    for word in select:
        parts = [part.strip() for part in word.split(",")]
        if not looks_like_selector(word):
            resolved.append(word)
        elif all(_names_something(part, naming, relations) for part in parts):
            resolved += parts
        elif project is None:
            fix = "Set dbt.project_dir, or name tables like raw.orders or raw.*."
            raise InputError(f"--select {word} is a dbt selector, and the config names no dbt project.", fix)
        else:
            ids = project.selected(word)
            names = sorted({naming.asset(node.relation) for node in nodes if node.id in ids})
            if not names:
                cause = f"--select {word} selects no source, seed, model or snapshot that has a table or a view."
                raise InputError(cause, "`dbt ls --select` shows what it selects.")
            resolved += map(Selected, names)
    return resolved


def _names_something(pattern: str, naming: Naming, relations: Mapping[RelationName, Relation]) -> bool:
    for asset, name in naming.relations.items():
        columns = relations[name].columns if name in relations else ()
        if any(matches(each, pattern) for each in (asset, name.table, *(f"{asset}.{c.name}" for c in columns))):
            return True
    return False
