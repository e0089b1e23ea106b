"""Writing a workspace's scores, evidence and findings to DataHub, proving that they are there, and taking them back."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace

from datahub_twin.api.ranking import rank_without_storing
from datahub_twin.api.storing import rank_and_store
from datahub_twin.api.workspace import Workspace, forget_kept_estate, require_current_estate
from datahub_twin.experiment.missing_edges import MissingEdge
from datahub_twin.progress import slow_step
from datahub_twin.publish.gateway import Gateway
from datahub_twin.publish.identity import estate_id
from datahub_twin.publish.lineage import EdgesWritten
from datahub_twin.publish.memory import Memory
from datahub_twin.publish.old_edges import OldEdges
from datahub_twin.publish.plan import Baseline, Plan, Written
from datahub_twin.publish.proof import Proof
from datahub_twin.publish.publisher import Publisher
from datahub_twin.publish.removal import Unwritten
from datahub_twin.rank.model import Ranking


def write(workspace: Workspace, ranking: Ranking | None = None, *, trust_ledger: bool = False) -> Written:
    """Bring the catalog up to date with the evidence, writing only what differs.

    With `trust_ledger` it compares with what it last published, not with the catalog. That is much quicker when
    few values have moved, but does not restore what somebody else has wiped.
    """
    return publish(workspace, ranking, trust_ledger=trust_ledger).summary()


def publish(workspace: Workspace, ranking: Ranking | None = None, *, trust_ledger: bool = False) -> Plan:
    """Like `write`, but return the plan that was carried out."""
    require_known_names(workspace)
    with workspace.ledger.attempt("write") as summary, open_publisher(workspace) as publisher:
        edges = OldEdges() if trust_ledger else publisher.settle_old_edges()
        if edges.withdrawn:
            forget_kept_estate(workspace)
        if edges.withdrawn and ranking is None:
            # The scores rest on the lineage.
            del workspace.estate
        with slow_step("Bringing the catalog up to date"):
            made = publisher.write(
                lambda: ranking or rank_and_store(workspace), "ledger" if trust_ledger else "catalog"
            )
        made = replace(made, old_edges=edges)
        summary.update(made.summary().model_dump(mode="json", exclude={"gone"}), gone=len(made.gone))
        return made


def write_findings(workspace: Workspace) -> Written:
    """Write only the Documents and incidents for the features as last checked. It reads no estate."""
    with workspace.ledger.attempt("write findings") as summary, open_publisher(workspace) as publisher:
        written = publisher.write_findings().summary()
        summary.update(written.model_dump(mode="json", include={"entities_written", "entities_retired"}))
        return written


def plan(workspace: Workspace, baseline: Baseline = "catalog", *, definitions_first: bool = False) -> Plan:
    """What a write would send. Nothing is sent, unless `definitions_first`: for a caller that sends the rest."""
    require_known_names(workspace)
    with open_publisher(workspace) as publisher, slow_step("Comparing the catalog with the evidence"):
        made = publisher.plan(lambda: rank_without_storing(workspace), baseline, definitions_first=definitions_first)
        return made if baseline == "ledger" else replace(made, old_edges=publisher.old_edges())


def write_lineage(workspace: Workspace, edges: Sequence[MissingEdge]) -> EdgesWritten:
    """Add these edges to the catalog, and withdraw those of release 0.1.0 that are not proven."""
    require_known_names(workspace)
    with open_publisher(workspace) as publisher:
        try:
            withdrawn = publisher.settle_old_edges().withdrawn
            return publisher.write_edges(edges).model_copy(update={"withdrawn": withdrawn})
        finally:
            forget_kept_estate(workspace)


def require_writable(workspace: Workspace) -> None:
    """Raise unless the catalog can be reached, and is recent enough to write to."""
    with open_gateway(workspace) as gateway:
        gateway.require_writable()


def prove(workspace: Workspace, ranking: Ranking | None = None) -> Proof:
    """Read everything back from the catalog, and compare it with the evidence."""
    with workspace.ledger.attempt("prove") as summary, open_publisher(workspace) as publisher:
        ranking = ranking or rank_without_storing(workspace)
        with slow_step("Reading back what Twin wrote"):
            proof = publisher.prove(workspace.mcp, ranking)
        summary.update(checked=proof.checked, mismatches=len(proof.mismatches))
        return proof


def unwrite(workspace: Workspace, *, dry_run: bool = False) -> Unwritten:
    """Remove all that Twin wrote for this estate, but for the property definitions."""
    if dry_run:
        with open_publisher(workspace) as publisher, slow_step("Finding what Twin wrote"):
            return publisher.unwrite(dry_run=True)
    with workspace.ledger.attempt("unwrite") as summary, open_publisher(workspace) as publisher:
        try:
            with slow_step("Removing what Twin wrote"):
                result = publisher.unwrite(dry_run=False)
        finally:
            forget_kept_estate(workspace)
        summary.update(result.model_dump(mode="json"))
        return result


@contextmanager
def open_publisher(workspace: Workspace) -> Iterator[Publisher]:
    require_current_estate(workspace)
    with open_gateway(workspace) as gateway:
        yield Publisher(
            gateway, workspace.ledger, workspace.config, workspace.scope, lambda: workspace.estate, workspace.basis
        )


@contextmanager
def open_gateway(workspace: Workspace) -> Iterator[Gateway]:
    # The SDK retries an unreachable server at length, and does not say that a token is wrong.
    workspace.mcp.direct.check()
    with closing(Gateway(workspace.catalog)) as gateway:
        yield gateway


def memory_of(workspace: Workspace) -> Memory:
    return Memory(workspace.ledger, estate_id(workspace.scope))


def require_known_names(workspace: Workspace) -> None:
    """Raise if a write would give a DataHub server names that an emulated warehouse has only guessed."""
    if workspace.emulated and not workspace.uses_local_catalog:
        from datahub_twin.api.emulating import refuse_guessed_names

        refuse_guessed_names(workspace.dbt)
