"""Recovery: can an asset be rebuilt from upstream, or restored from a replica or a fallback?"""

from collections.abc import Mapping
from statistics import median

from datahub_twin.estate.model import REPORT_KINDS, Asset, AssetKind
from datahub_twin.rank.markers import Marks
from datahub_twin.rank.model import Basis, Part

UNRECOVERABLE = 1.0

_DEFINITION = (0.25, "It holds no data, so its definition brings it back.")
_REBUILT = (0.4, "It can be rebuilt in full from its definition.")
_OUTSIDE = (0.6, "It has inputs, but the catalog holds no definition to rebuild it from.")
_ORIGIN = (UNRECOVERABLE, "Nothing upstream can rebuild it, and no replica or fallback is marked.")
_REPLICA = (0.3, "It is marked as having a replica.")
_FALLBACK = (0.5, "It is marked as having a fallback.")
_BY_MATERIALIZATION = {
    "seed": (0.25, "It is a seed, kept in the dbt project."),
    "materialized_view": _REBUILT,
    "incremental": (0.7, "It is incremental: a full refresh brings back only what its inputs still hold."),
    "snapshot": (UNRECOVERABLE, "It is a snapshot, whose history cannot be rebuilt."),
}
_BY_KIND = {
    **dict.fromkeys(REPORT_KINDS, _DEFINITION),
    AssetKind.JOB: _DEFINITION,
    AssetKind.ML_FEATURE: (0.4, "It can be computed again from its sources."),
    AssetKind.ML_FEATURE_TABLE: (0.4, "It can be computed again from its sources."),
    AssetKind.ML_MODEL: (0.6, "It has to be trained again."),
}


def recovery(asset: Asset, marks: Marks, *, has_inputs: bool) -> Part:
    """Score the easiest way back."""
    ways = [_rebuilding(asset, has_inputs)]
    if marks.replica:
        ways.append(_REPLICA)
    if marks.fallback:
        ways.append(_FALLBACK)
    value, why = min(ways)
    inputs = {
        "materialization": asset.materialization,
        "has_inputs": _word(has_inputs),
        "replica_marked": _word(marks.replica),
        "fallback_marked": _word(marks.fallback),
    }
    return Part(value=value, basis=Basis.INFERRED, why=why, inputs=inputs)


def single_points_among(reach: Mapping[str, float], critical_share: float) -> tuple[set[str], str | None]:
    """Of the unrecoverable assets that have victims, those that stand out by their `reach`; and a note, if one is due.

    In a small estate every source reaches `critical_share`. To mark them all would tell none from another, so if more
    than half do, only those above the median are marked.
    """
    critical = {name for name, share in reach.items() if share >= critical_share}
    if len(reach) < 2 or 2 * len(critical) <= len(reach):
        return critical, None
    middle = median(reach.values())
    marked = {name for name in critical if reach[name] > middle}
    which = "only those that reach furthest are marked" if marked else "none is marked"
    many = f"{len(critical)} assets that cannot be rebuilt each reach much of the estate"
    return marked, f"{many}, so {which} as a single point of failure."


def is_derived(asset: Asset) -> bool:
    """Whether the catalog says that it is computed from something else."""
    if asset.kind is not AssetKind.DATASET or asset.sql or asset.template:
        return True
    built_by_dbt = (asset.dbt_id or "").startswith("model.")
    return built_by_dbt or asset.materialization not in (None, "table", "seed")


def _rebuilding(asset: Asset, has_inputs: bool) -> tuple[float, str]:
    if asset.kind in _BY_KIND:
        return _BY_KIND[asset.kind]
    if asset.is_computed_on_read:
        return _DEFINITION
    if asset.materialization in _BY_MATERIALIZATION:
        return _BY_MATERIALIZATION[asset.materialization]
    if asset.sql or asset.template or (asset.dbt_id or "").startswith("model."):
        return _REBUILT
    return _OUTSIDE if has_inputs else _ORIGIN


def _word(flag: bool) -> str:
    return "yes" if flag else "no"
