"""One estate's writes to the catalog: what it should hold, and sending, proving or removing that."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

from datahub_twin.answers.knowledge import Knowledge
from datahub_twin.answers.outline import outline_of
from datahub_twin.config import Config
from datahub_twin.errors import TwinError, WorkspaceError
from datahub_twin.estate.mcp_client import McpClient
from datahub_twin.estate.model import Estate, Scope
from datahub_twin.evidence.ledger import EXPERIMENT, Ledger
from datahub_twin.evidence.records import Experiment
from datahub_twin.experiment.missing_edges import MissingEdge
from datahub_twin.ghosts.store import Store
from datahub_twin.phrases import counted
from datahub_twin.publish import proof, removal
from datahub_twin.publish.assertions import BREAKER_WARNING
from datahub_twin.publish.dataset_pages import dataset_pages
from datahub_twin.publish.documents import Document
from datahub_twin.publish.gateway import Gateway
from datahub_twin.publish.identity import estate_id
from datahub_twin.publish.lineage import EdgesWritten, write_edges
from datahub_twin.publish.memory import Memory
from datahub_twin.publish.old_edges import OldEdges, review_old_edges, settle_old_edges
from datahub_twin.publish.plan import Baseline, Plan, make_plan
from datahub_twin.publish.publication import Publication, compose, standing
from datahub_twin.publish.withdrawals import refuse_unfounded
from datahub_twin.publish.writer import carry_out, define
from datahub_twin.rank.model import Ranking

log = logging.getLogger(__name__)


class Publisher:
    """`estate` and `basis` are functions, since they are costly and not every write needs them."""

    def __init__(
        self,
        gateway: Gateway,
        ledger: Ledger,
        config: Config,
        scope: Scope,
        estate: Callable[[], Estate],
        basis: Callable[[], Mapping[str, str]],
    ) -> None:
        self._gateway, self._ledger, self._config = gateway, ledger, config
        self._estate, self._basis = estate, basis
        self._estate_id = estate_id(scope)
        self._memory = Memory(ledger, self._estate_id)
        self._takes_incidents = cache(lambda entity_type: bool(gateway.supports(entity_type, "incidentsSummary")))

    def publication(self, ranking: Ranking) -> Publication:
        """All that the catalog should hold: scores, scenarios' evidence, datasets' Documents, features' findings."""
        estate = self._estate()
        named = list(self._ledger.scenario_experiments())
        experiments = standing(estate, named, self._basis()) if named else []
        emulated = bool(self._config.warehouse and self._config.warehouse.dialect)
        scores = compose(estate, ranking, experiments, self._config.publish, self._takes_incidents, emulated=emulated)
        pages = self._dataset_pages(estate, emulated=emulated)
        return self._with_findings(replace(scores, entities=(*scores.entities, *pages)))

    def _dataset_pages(self, estate: Estate, *, emulated: bool) -> Iterator[Document]:
        if self._config.publish.documents and self._ledger.last_id(EXPERIMENT):
            basis = self._basis()
            knowledge = Knowledge(outline_of(estate), self._ledger.experiments(basis), basis)
            yield from dataset_pages(estate, knowledge, emulated=emulated)

    def plan(self, ranking: Callable[[], Ranking], baseline: Baseline, *, definitions_first: bool = False) -> Plan:
        """Return what a write would send. With `definitions_first`, the property definitions are sent now.

        A catalog that is too old is refused before `ranking` is called.
        """
        if baseline != "nothing":
            self._gateway.require_writable()
        plan = self._plan(self.publication(ranking()), baseline)
        if assertions := plan.summary().entities_written.get("assertion"):
            log.warning("This write holds %s. %s", counted(assertions, "assertion"), BREAKER_WARNING)
        if definitions_first:
            define(self._gateway, plan)
        return plan

    def write(self, ranking: Callable[[], Ranking], baseline: Baseline) -> Plan:
        """Send what differs from `baseline`, and return the plan that was carried out."""
        plan = self.plan(ranking, baseline)
        self._carry_out(plan)
        if plan.gone:
            gone = counted(len(plan.gone), "dataset that has", "datasets that have")
            log.warning("Skipped %s left the catalog, such as %s.", gone, plan.gone[0])
        return plan

    def old_edges(self) -> OldEdges:
        """The edges that release 0.1.0 wrote, held against the evidence."""

        def holding() -> Iterator[Experiment]:
            basis = self._basis()
            return (experiment for experiment in self._ledger.experiments(basis) if not experiment.lapsed_by(basis))

        return review_old_edges(self._gateway, self._estate_id, self._estate(), holding)

    def settle_old_edges(self) -> OldEdges:
        """Withdraw those of `old_edges` that are not proven, and mark the rest."""
        self._gateway.require_writable()
        edges = self.old_edges()
        self._require_whole_ledger()
        settle_old_edges(self._gateway, edges)
        return edges

    def write_edges(self, edges: Sequence[MissingEdge]) -> EdgesWritten:
        return write_edges(self._gateway, self._memory, self._estate(), edges)

    def write_findings(self) -> Plan:
        """Send only the Documents and incidents for the features as last checked. It reads no estate."""
        self._gateway.require_writable()
        plan = self._plan(self._with_findings(Publication({}, {}, has_scores=False)), "catalog")
        self._carry_out(plan)
        return plan

    def prove(self, mcp: McpClient, ranking: Ranking) -> proof.Proof:
        return proof.prove(mcp, self._gateway, self._memory, self.publication(ranking))

    def unwrite(self, *, dry_run: bool) -> removal.Unwritten:
        try:
            estate = self._estate()
        except TwinError as error:
            # An estate whose datasets have all been soft-deleted must still be cleaned up.
            log.warning("%s Going by Twin's marks in the catalog alone.", error.cause)
            estate = None
        return removal.unwrite(self._gateway, self._memory, estate, dry_run=dry_run)

    def _carry_out(self, plan: Plan) -> None:
        carry_out(self._gateway, self._memory, plan, lambda: self._plan(plan.publication, "catalog"))

    def _require_whole_ledger(self) -> None:
        if self._ledger.damaged:
            # What a lost entry had published would be withdrawn.
            raise WorkspaceError("Nothing was written.", " ".join(self._ledger.warnings()))

    def _plan(self, publication: Publication, baseline: Baseline) -> Plan:
        self._require_whole_ledger()
        plan = make_plan(self._gateway, self._memory, publication, baseline)
        refuse_unfounded(self._gateway, self._ledger, self._memory, self._config.publish, plan)
        return plan

    def _with_findings(self, publication: Publication) -> Publication:
        scan = Store(self._ledger, self._estate_id).latest()
        incidents = self._config.ghosts.incidents
        return publication.with_findings(scan, self._estate_id, self._takes_incidents, incidents=incidents)
