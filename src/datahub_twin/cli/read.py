"""`twin read`."""

from __future__ import annotations

from collections import Counter
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from datahub_twin.cli.common import Invocation, command
from datahub_twin.phrases import counted

if TYPE_CHECKING:
    from rich.console import Console

    from datahub_twin.estate.reader import Reading


@command()
def read(invocation: Invocation) -> None:
    """Read the estate from the catalog, and count what is in it."""
    from datahub_twin.api import reading as stage

    reading = stage.read(invocation.workspace)
    invocation.show(document(reading), lambda out: render(out, reading))


def document(reading: Reading) -> dict[str, Any]:
    estate = reading.estate
    return {
        "fingerprint": estate.fingerprint,
        "scope": asdict(estate.scope),
        "counts": _counts(reading),
        "dangling": [asdict(edge) for edge in estate.dangling],
        "warnings": list(estate.warnings),
        "mcp_calls": reading.mcp_calls,
        "mcp_calls_by_tool": reading.calls,
        "direct_requests": reading.direct_requests,
    }


def render(out: Console, reading: Reading) -> None:
    out.print(f"Estate {reading.estate.fingerprint}", style="bold")
    for name, count in _counts(reading).items():
        if count or name in ("table_edges", "column_edges"):
            out.print(f"{count:>9,}  {_label(name, count)}")
    out.print(
        f"Read in {reading.seconds:.1f} s: {counted(reading.mcp_calls, 'MCP call')}, "
        f"and {counted(reading.direct_requests, 'direct request')} for what MCP cannot give."
    )


def _label(name: str, count: int) -> str:
    plural = name.replace("_", " ").replace("ml ", "ML ")
    return plural.replace("queries", "query").removesuffix("s") if count == 1 else plural


def _counts(reading: Reading) -> dict[str, int]:
    """`table_edges` and `column_edges` count only those between datasets."""
    from datahub_twin.estate.model import DECLARED_KINDS, AssetKind

    estate = reading.estate
    kinds = Counter(asset.kind for asset in estate.assets.values())
    datasets = {asset.name for asset in estate.datasets}
    table_edges = sum(edge.upstream in datasets and edge.downstream in datasets for edge in estate.table_edges)
    return {
        "datasets": len(datasets),
        "columns": sum(len(asset.columns) for asset in estate.datasets),
        "table_edges": table_edges,
        "column_edges": sum(edge.downstream in datasets for edge in estate.column_edges),
        **{f"{kind}s": kinds[kind] for kind in AssetKind if kind not in (AssetKind.DATASET, *DECLARED_KINDS)},
        "consumer_edges": len(estate.table_edges) - table_edges,
        "queries": len(estate.queries),
        "assertions": sum(len(asset.assertions) for asset in estate.datasets),
        "dangling_edges": len(estate.dangling),
    }
