"""What else in a dbt project could notice a fault. Twin runs none of it."""

import re
from collections.abc import Callable, Iterator, Mapping

from datahub_twin.dbt.manifest import Manifest, ManifestNode
from datahub_twin.faults.kinds import KINDS
from datahub_twin.names import RelationName
from datahub_twin.project.model import OtherCheck

_SCHEMA_FAULTS = tuple(kind for kind, fault in KINDS.items() if fault.effect.breaks_builds)


def other_checks(
    manifest: Manifest,
    relations: Mapping[str, RelationName],
    inputs_of: Callable[[ManifestNode], tuple[RelationName, ...]],
) -> Iterator[OtherCheck]:
    """`relations` are by the nodes' ids."""
    inputs: tuple[RelationName, ...]
    for key, source in sorted(manifest.sources.items()):
        if source.stale_after and not source.loaded_at_field:
            name, inputs = source.freshness_check, (relations[key],)
            if source.loaded_at_query:
                yield OtherCheck(name=name, why="Twin does not run a loaded_at_query", inputs=inputs)
            else:
                why = "it asks the warehouse when the table was last written"
                yield OtherCheck(name=name, why=why, inputs=inputs, kinds=("freeze", "stall_source", "miss_load"))
    for _, test in sorted(manifest.unit_tests.items()):
        # A unit test has rows of its own, and takes only their columns and types from the model's inputs.
        models = (manifest.nodes[key] for key in test.depends_on.nodes if key in manifest.nodes)
        inputs = tuple(name for model in models for name in inputs_of(model))
        yield OtherCheck(name=test.name, why="Twin does not run unit tests", inputs=inputs, kinds=_SCHEMA_FAULTS)
    for _, hook in sorted(manifest.nodes.items()):
        if hook.resource_type == "operation":
            macros = manifest.macros_of(hook.depends_on.macros).values()
            code = " ".join([hook.raw_code, *(m.macro_sql for m in macros if m.package_name == manifest.project_name)])
            words = set(re.findall(r"\w+", code.casefold()))
            named = {relations[key] for key in manifest.datasets if relations[key].table.casefold() in words}
            inputs = tuple(sorted(named.union(inputs_of(hook))))
            is_at_end = "on-run-end" in hook.tags
            what = "on-run-end hooks" if is_at_end else "on-run-start hooks under a fault"
            if is_at_end or inputs:
                yield OtherCheck(name=hook.name, why=f"only --rebuild dbt runs {what}", inputs=inputs, is_hook=True)
