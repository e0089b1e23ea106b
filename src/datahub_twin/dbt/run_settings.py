"""What running dbt needs of the manifest, beyond the project's contents."""

import re
from collections import Counter
from collections.abc import Sequence

from pydantic import BaseModel

from datahub_twin.dbt.manifest import Manifest, ManifestNode


class RunSettings(BaseModel):
    """Nodes go by their ids."""

    selectors: dict[str, str]
    """For each node, what selects it alone on dbt's command line."""
    start_hooks: tuple[str, ...]
    """The `on-run-start` hooks, in dbt's order: the packages' first."""
    microbatches: tuple[str, ...]
    """The models that dbt builds in microbatches."""
    costly: dict[str, str]
    """For each model that the project marks as costly to rebuild, the setting that does."""

    @classmethod
    def of(cls, manifest: Manifest, compute_settings: Sequence[str]) -> "RunSettings":
        """`compute_settings` are those with which a model can ask for compute of its own."""
        nodes = manifest.nodes.values()
        hooks = [node for node in nodes if node.resource_type == "operation" and "on-run-start" in node.tags]
        hooks.sort(key=lambda hook: (hook.package_name == manifest.project_name, hook.package_name, hook.index))
        batched = (node.unique_id for node in nodes if node.config.get("incremental_strategy") == "microbatch")
        return cls(
            selectors={node.unique_id: _selector(node) for node in nodes}
            | {key: f"unit_test:{test.name}" for key, test in manifest.unit_tests.items()},
            start_hooks=tuple(hook.unique_id for hook in hooks),
            microbatches=tuple(batched),
            costly=_costly([node for node in nodes if node.resource_type in ("model", "snapshot")], compute_settings),
        )


def _costly(models: Sequence[ManifestNode], compute_settings: Sequence[str]) -> dict[str, str]:
    costly: dict[str, str] = {}
    for setting in compute_settings:
        # What most models have is the project's ordinary compute. In a tie, that is none.
        counts = Counter[object]({None: 0})
        counts.update(model.config.get(setting) for model in models)
        ordinary = counts.most_common(1)[0][0]
        costly |= {m.unique_id: setting for m in models if m.config.get(setting) not in (None, ordinary)}
    for model in models:
        if model.config.get("full_refresh") is False and model.config.get("materialized") == "incremental":
            costly[model.unique_id] = "full_refresh: false"
    return costly


def _selector(node: ManifestNode) -> str:
    # A name also selects the folder of that name, so the file is named too. Spaces and commas are operators.
    fqn, file = (re.sub(r"[\s,\[\]]", "?", text) for text in (".".join(node.fqn), node.original_file_path))
    return f"fqn:{fqn},file:{file.rpartition('/')[2]},resource_type:{node.resource_type}"
