"""The queue of experiments: what `twin next` shows, and what a sweep with a budget follows."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version

from datahub_twin.api.ranking import findings_of, rank_without_storing
from datahub_twin.api.workspace import Workspace
from datahub_twin.caches import Cache, cache_key
from datahub_twin.errors import DbtError, WarehouseError
from datahub_twin.evidence.unread import stored_unread
from datahub_twin.faults.base import Fault
from datahub_twin.predict.model import Code
from datahub_twin.predict.predictors import Predictors
from datahub_twin.progress import slow_step
from datahub_twin.publish.identity import estate_id
from datahub_twin.rank.doubt import Doubt
from datahub_twin.rank.queue import Entry, order
from datahub_twin.rank.selection import chosen_kinds, selected_faults
from datahub_twin.runners.registry import runner_class

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Queue:
    entries: list[Entry]
    unread: list[str]
    """The sources that are left out, since the last sweep found that nothing reads them."""


def next_experiments(workspace: Workspace, kinds: Sequence[str] = (), select: Sequence[str] = ()) -> list[Entry]:
    """Order every possible experiment: of all kinds and at the sources, unless `kinds` or `select` say otherwise.

    As in a sweep, a table that nothing reads gets none unless `select` names it.
    """
    return queue_of(workspace, kinds, select).entries


def queue_of(workspace: Workspace, kinds: Sequence[str], select: Sequence[str]) -> Queue:
    warehouse = workspace.config.warehouse
    unsupported = runner_class(warehouse.type).unsupported_faults if warehouse else frozenset()
    chosen = chosen_kinds(kinds, unsupported)
    unread = set() if select else _unread(workspace)
    return Queue(_entries(workspace, selected_faults(workspace.estate, chosen, select, unread)), sorted(unread))


def _unread(workspace: Workspace) -> set[str]:
    """What the sweep found lapses with a table's basis, which has its readers in it."""
    stored = stored_unread(workspace.ledger, estate_id(workspace.scope))
    if not (stored and stored.basis):
        return set()
    basis = workspace.basis()
    return {name for name, signature in stored.basis.items() if basis.get(name, "") == signature}


def ordered(workspace: Workspace, faults: Sequence[Fault]) -> list[Fault]:
    """Return the same faults in the queue's order. Those whose evidence still holds come last."""
    return [entry.fault for entry in _entries(workspace, faults)]


def _entries(workspace: Workspace, faults: Iterable[Fault]) -> list[Entry]:
    findings = findings_of(workspace)
    estate, code = workspace.estate, _code(workspace)
    ranking = rank_without_storing(workspace, findings)
    inputs = (estate.fingerprint, estate.scope, code, version("sqlglot"))
    key = cache_key(("faults", "predict", "rank"), *inputs)
    cache = Cache(workspace.state_dir / "doubts-cache.json", key, dict[str, Doubt])
    doubts = cache.load() or {}
    known = len(doubts)
    with slow_step("Predicting each fault, to order the experiments"):
        entries = order(faults, estate, ranking, findings, Predictors(estate, code).predict, doubts)
    if len(doubts) > known:
        cache.store(doubts)
    return entries


def _code(workspace: Workspace) -> Code:
    try:
        # Rendering models for thousands of faults would take minutes, and the order needs no exact prediction.
        return replace(workspace.code(), render=None)
    except (DbtError, WarehouseError) as error:
        log.warning("Ordering without the dbt models' SQL. %s", error)
        return Code()
