"""What dbt and the warehouse do for an incremental model beyond running its query."""

import re
from collections.abc import Sequence

from datahub_twin.dbt.manifest import Manifest, ManifestNode
from datahub_twin.dbt.worker_client import Recipe
from datahub_twin.names import RelationName
from datahub_twin.runners.beside.statements import one_query
from datahub_twin.runners.emulated.shadow import EmulatedShadow
from datahub_twin.runners.emulation import lookup
from datahub_twin.runners.protocol import StatementError

# Only a key that the table holds once counts, since generated rows may repeat a key without any fault.
_MATCHED_TWICE = """
select 1 from (select {named} from ({query}) as twin_new group by {places} having count(*) > 1) as twin_repeated
join (select {named} from {table} as twin_old group by {places} having count(*) = 1) as twin_held on {equal} limit 1
"""


def require_runnable(node: ManifestNode, name: RelationName, recipe: Recipe, shadow: EmulatedShadow) -> None:
    """Raise `StatementError` if the ordinary run fails before it writes a row. The shadow holds the model's table."""
    dialect, config = shadow.shared.dialect, node.config
    if config.get("materialized") != "incremental" or recipe.pre_hooks:
        return
    query = one_query(recipe.query, dialect.sqlglot).text
    if recipe.replaces_by is None:
        # However the rows are merged, the query has to run.
        shadow.query(query)
    if config.get("on_schema_change") == "fail":
        held = shadow.ask(lookup("result", f"select * from {shadow.name_of(name)}")).rows
        if _bare(held) != _bare(shadow.ask(lookup("result", query)).rows):
            raise StatementError("its columns have changed, and it has on_schema_change: fail")
    keys = config.get("unique_key") or []
    keys = [keys] if isinstance(keys, str) else keys
    strategy = config.get("incremental_strategy") or dialect.incremental_strategy
    if strategy == "merge" and keys and not (config.get("incremental_predicates") or config.get("predicates")):
        places = range(1, len(keys) + 1)
        matched_twice = _MATCHED_TWICE.format(
            named=", ".join(f"{key} as twin_key_{place}" for place, key in zip(places, keys, strict=True)),
            query=query,
            table=shadow.name_of(name),
            places=", ".join(map(str, places)),
            equal=" and ".join(f"twin_repeated.twin_key_{place} = twin_held.twin_key_{place}" for place in places),
        )
        if shadow.ask(matched_twice).rows:
            raise StatementError(f"several new rows have one row's unique key, and {dialect.title} refuses that MERGE")


def in_one_batch(sql: str, node: ManifestNode, manifest: Manifest) -> str:
    """A microbatch model's SQL, with the filters of a batch that spans all time. dbt puts one on each input's time."""
    # `ref(...).render()` goes without the filter.
    if node.config.get("incremental_strategy") != "microbatch" or ".render()" in node.raw_code:
        return sql
    for key in node.depends_on.nodes:
        parent = manifest.datasets.get(key)
        if parent and parent.relation_name and (time := parent.config.get("event_time")):
            batch = f"(select * from {parent.relation_name} where {time} is not null)"
            sql = batch.join(re.split(rf"{re.escape(parent.relation_name)}(?![\w.])", sql))
    return sql


def _bare(columns: Sequence[Sequence[str]]) -> set[tuple[str, str]]:
    return {(name.lower(), kind.partition("(")[0]) for name, kind in columns}
