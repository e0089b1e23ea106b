"""`twin rank`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from datahub_twin.cli.common import Invocation, command
from datahub_twin.errors import InputError

if TYPE_CHECKING:
    from rich.console import Console


_ROWS = 20


@command()
@click.option("--top", type=click.IntRange(min=1), metavar="N", help=f"Show N assets (default: {_ROWS}; all as JSON).")
@click.option("--explain", metavar="ASSET", help="Show what went into each part of one asset's score.")
@click.option("--refresh-usage", is_flag=True, help="First take a new snapshot of the warehouse's query counts.")
def rank(call: Invocation, top: int | None, explain: str | None, refresh_usage: bool) -> None:
    """Rank the assets by fragility."""
    from datahub_twin import api
    from datahub_twin.api.declared import with_declared_consumers
    from datahub_twin.cli.rank_view import render_ranking, render_score

    workspace = call.workspace
    if refresh_usage and workspace.config.rank.usage != "warehouse":
        raise InputError("--refresh-usage reads the warehouse's query counts.", "Set rank.usage to warehouse first.")
    name = None if explain is None else with_declared_consumers(workspace).find(explain).name
    if refresh_usage:
        api.refresh_usage(workspace)
    ranking = api.rank(workspace)
    shown = ranking.assets[:top] if name is None else tuple(s for s in ranking.assets if s.asset == name)

    def render(out: Console) -> None:
        if name is None:
            render_ranking(out, ranking, top or _ROWS)
        else:
            render_score(out, ranking, shown[0])

    call.show(ranking.model_copy(update={"assets": shown}).to_json() if call.as_json else {}, render, timeless=True)
