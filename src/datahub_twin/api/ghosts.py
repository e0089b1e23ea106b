"""Checking the ML features against their source columns."""

from collections.abc import Collection

from datahub_twin.api.workspace import Workspace, feature_rules
from datahub_twin.ghosts.checking import check
from datahub_twin.ghosts.findings import Scan
from datahub_twin.ghosts.store import Store
from datahub_twin.publish.identity import estate_id


def check_features(
    workspace: Workspace, *, touched: Collection[str] | None = None, accept: Collection[str] = ()
) -> Scan:
    """Check the features in scope against the warehouse as it is now, store the findings, and return them all.

    With `touched`, only the features that these URNs concern are checked again, unless the last check met an
    outage. `accept` names features whose columns are to be taken as they are now. A warehouse that cannot be read
    makes its features unverifiable. Without a warehouse, or with an emulated one, the catalog's schemas take its place.
    """
    return check(
        workspace.config,
        workspace.mcp,
        workspace.scope,
        workspace.runner if workspace.config.warehouse and not workspace.emulated else None,
        workspace.ledger,
        _store(workspace),
        lambda fresh: feature_rules(workspace, fresh=fresh),
        touched=touched,
        accept=accept,
    )


def latest_scan(workspace: Workspace) -> Scan | None:
    """The stored findings, from the ledger alone; None if the features have never been checked."""
    return _store(workspace).latest()


def _store(workspace: Workspace) -> Store:
    return Store(workspace.ledger, estate_id(workspace.scope))
