"""One check of the ML features: of all of them, or only of those that a change concerns."""

from collections.abc import Callable, Collection
from contextlib import ExitStack, closing
from functools import partial

from datahub_twin.config import Config
from datahub_twin.estate.mcp_client import McpClient
from datahub_twin.estate.ml_sources import Rules
from datahub_twin.estate.model import Scope
from datahub_twin.evidence.ledger import Ledger
from datahub_twin.ghosts.findings import Scan
from datahub_twin.ghosts.scanner import Scanner
from datahub_twin.ghosts.store import Store
from datahub_twin.progress import slow_step
from datahub_twin.runners.protocol import Runner
from datahub_twin.runners.registry import runner_class


def check(
    config: Config,
    mcp: McpClient,
    scope: Scope,
    runner: Runner | None,
    ledger: Ledger,
    store: Store,
    rules: Callable[[bool], Rules],
    *,
    touched: Collection[str] | None,
    accept: Collection[str],
) -> Scan:
    """Check the features against `runner` and `ghosts.warehouses`. `rules` is told whether to read Feast afresh.

    Only those that `touched` concerns are checked if it is given, nothing is to be accepted, and the last check met
    no outage. Any other check is of all features, and enters the ledger's history.
    """
    earlier = store.latest() if touched is not None and not accept else None
    with ExitStack() as stack:
        runners = [runner] if runner else []
        for warehouse in config.ghosts.warehouses:
            runners.append(stack.enter_context(closing(runner_class(warehouse.type)(warehouse, config.experiment))))
        scanner = partial(Scanner, mcp, scope, runners, store)
        if earlier and not earlier.outages:
            return scanner(rules(False)).rescan(earlier, touched or ())
        with ledger.attempt("ghosts") as summary, slow_step("Checking the ML features"):
            scan = scanner(rules(True)).scan(accept)
            summary.update({str(status): count for status, count in scan.counts.items()})
            return scan
