"""What a pull request does to semantic models, metrics and saved queries. `dbt build` runs none of them."""

from collections.abc import Iterator, Mapping
from typing import Any

from datahub_twin.check.edits import Edit, ModelEdits
from datahub_twin.check.fields import DESCRIPTION
from datahub_twin.check.model import ChangeKind, Doubt, Problem
from datahub_twin.check.other_resources import label_of
from datahub_twin.check.outline import Query
from datahub_twin.check.sides import Side
from datahub_twin.dbt.consumers import declared_consumers
from datahub_twin.estate.model import AssetKind
from datahub_twin.hashing import digest
from datahub_twin.phrases import listed
from datahub_twin.project.model import DeclaredConsumer

# What an expression means is seen in the SQL that Twin writes for it.
_SAYS_NOTHING_MORE = ("description", "label", "config", "metadata", "expr")


def consumers_of(side: Side, names: Mapping[str, str]) -> dict[str, DeclaredConsumer]:
    """By id, with these names for the models in their SQL."""
    return {
        found.id: found.model_copy(update={"statements": tuple(side.respelt(sql, names) for sql in found.statements)})
        for found in declared_consumers(side.manifest, side.relations)
    }


def semantic_edits(models: ModelEdits) -> Iterator[Edit]:
    """Call it once the models' columns are known."""
    old, new = (consumers_of(side, models.names) for side in (models.base, models.head))
    for key, consumer in new.items():
        fields = models.differences.of(key) - {DESCRIPTION, "node_relation"} if key in old else frozenset()
        if key in old and not fields and consumer.statements == old[key].statements:
            continue
        edit = Edit(key, label_of(key, models.head.version.resources[key]), is_provable=False)
        if consumer.kind is AssetKind.EXPOSURE:
            edit.add(ChangeKind.EDITED if key in old else ChangeKind.ADDED)
            yield edit
            continue
        if not consumer.statements and (key not in old or old[key].statements):
            edit.problems.append(Problem("Twin cannot find all that it names", Doubt.BUILD))
        before = [models.tables.read(sql, after=False) for sql in old[key].statements] if key in old else []
        after = [models.tables.read(sql, after=True) for sql in consumer.statements]
        known = {name for query in before if query for name in query.unknown}
        if unknown := sorted({name for query in after if query for name in query.unknown} - known):
            edit.problems.append(
                Problem(f"it names {listed(unknown)}, which its model is not known to have", Doubt.BUILD)
            )
        definition = models.differences.stamp(key, fields)
        if key in old and not fields:
            # A measure or a dimension that it uses is edited, perhaps in a semantic model that it only joins.
            if not edit.problems and _meanings(before) and _meanings(before) == _meanings(after):
                continue
            edit.is_indirect = True
            edit.add(ChangeKind.CHANGED, definition=digest(consumer.statements))
        elif key not in old:
            edit.add(ChangeKind.ADDED, definition=definition)
        elif consumer.kind is AssetKind.SEMANTIC_MODEL and _only_grows(models, key, fields, before, after):
            edit.add(ChangeKind.EDITED, definition=definition)
        else:
            edit.add(ChangeKind.CHANGED, definition=definition)
        yield edit


def _only_grows(
    models: ModelEdits, key: str, fields: frozenset[str], before: list[Query | None], after: list[Query | None]
) -> bool:
    """Whether each measure, dimension and entity that it had is still there, and means the same."""
    if not fields <= {"measures", "dimensions", "entities"} or not (before and all(before) and all(after)):
        return False
    old, new = (side.version.resources[key] for side in (models.base, models.head))
    for field in fields:
        kept = list(map(_meaning, new.get(field) or ()))
        if not all(_meaning(entry) in kept for entry in old.get(field) or ()):
            return False
    was, now = ({value.hash for q in side if q for value in q.outline.columns.values()} for side in (before, after))
    return was <= now


def _meanings(queries: list[Query | None]) -> list[str]:
    """Empty unless each could be read."""
    return [query.outline.named for query in queries if query] if all(queries) else []


def _meaning(entry: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in entry.items() if name not in _SAYS_NOTHING_MORE}
