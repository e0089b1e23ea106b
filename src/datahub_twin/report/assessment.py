"""The scorecard of the ledger's experiments, for a ranking that is to be stored."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import astuple

from datahub_twin.errors import WorkspaceError
from datahub_twin.estate.model import Estate
from datahub_twin.evidence.ledger import Ledger
from datahub_twin.evidence.records import RULES
from datahub_twin.experiment.scorecard import Edge, scorecard
from datahub_twin.report.stored import Assessment, StoredRanking


def assess(
    ledger: Ledger,
    estate: Estate,
    current_basis: Callable[[], Mapping[str, str]],
    latest: StoredRanking | None,
    through: int,
    dangling: Sequence[Edge] | None,
) -> Assessment:
    """Return the scorecard of the evidence that still holds; that of `latest` if nothing has changed since.

    `through` is the id of the last experiment. Without `dangling`, the earlier dangling edges that the catalog still
    claims are kept.
    """
    before = None
    basis = dict(sorted(current_basis().items())) if through else {}
    with suppress(WorkspaceError):
        before = latest.assessment() if latest else None
    same_inputs = latest and (latest.summary.through, latest.summary.fingerprint) == (through, estate.fingerprint)
    if same_inputs and before and (before.basis, before.rules) == (basis, RULES) and not ledger.damaged:
        card = before.scorecard
    else:
        card = scorecard((e for e in ledger.experiments(basis) if not e.lapsed_by(basis)), estate, {})
        if dangling is None and before:
            dangling = (*card.dangling_edges, *_still_claimed(estate, before.scorecard.dangling_edges))
    if dangling is not None:
        card = card.model_copy(update={"dangling_edges": tuple(dict.fromkeys(dangling))})
    return Assessment(basis=basis, scorecard=card, rules=RULES)


def _still_claimed(estate: Estate, edges: Sequence[Edge]) -> list[Edge]:
    ends = {(e.upstream, e.upstream_column or "", e.downstream, e.downstream_column or ""): e for e in edges}
    touched = {edge.downstream for edge in edges}
    claimed = {astuple(edge) for edge in estate.column_edges if edge.downstream in touched}
    return [edge for key, edge in ends.items() if key in claimed]
