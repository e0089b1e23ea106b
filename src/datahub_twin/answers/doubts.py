"""What keeps Twin from calling something unused, although it knows of no use."""

from collections.abc import Iterable, Iterator

from datahub_twin.answers.knowledge import Knowledge
from datahub_twin.answers.model import Dependant, Target
from datahub_twin.answers.tried import Tried, is_consumer
from datahub_twin.evidence.records import RowKind
from datahub_twin.phrases import counted, listed


def doubts_about(
    knowledge: Knowledge, target: Target, proof: Tried | None, unobserved: Iterable[Dependant]
) -> Iterator[str]:
    """`proof` is the experiment in which the target was gone and nothing was harmed for it."""
    outline = knowledge.outline
    asset = outline.asset(target.asset)
    if is_consumer(outline, target.asset):
        yield "No other asset reads it, and Twin cannot see who looks at it."
        return
    if proof is None:
        hint = "" if asset.is_inlined else " `twin impact --verify` runs one."
        yield f"No reader of it is known, but no experiment has shown that there is none.{hint}"
    elif proof.target == target:
        yield from _limits_of(proof, asset.queries)
    elif unplaced := [name for name in proof.unseen if name not in outline.inputs]:
        yield f"Twin could not rebuild these, and does not know what they read: {listed(unplaced)}."
    if names := sorted(victim.asset for victim in unobserved):
        yield f"Twin cannot tell for {listed(names)}."
    if asset.query_count:
        count = counted(asset.query_count, "recent query", "recent queries")
        yield f"The catalog counts {count} on {target.asset}, and Twin cannot tell which columns they read."
    if asset.has_unread_queries:
        yield f"The catalog has more queries on {target.asset} than Twin reads."
    if not (asset.is_source or outline.knows_readers or knowledge.readers(target.asset)):
        yield "It ends a pipeline, and the catalog records no consumer, query or usage of any asset."
    yield from outline.shortfalls


def _limits_of(proof: Tried, queries: Iterable[str]) -> Iterator[str]:
    if proof.expected_in_vain:
        names = listed(proof.expected_in_vain)
        yield f"These came out the same on {proof.rows.words}, but their SQL reads it or is not understood: {names}."
    if proof.not_run:
        yield f"These might need it, and were not run: {listed(proof.not_run)}."
    if proof.rows is not RowKind.FULL and (unharmed := sorted(proof.unharmed_queries.intersection(queries))):
        yield f"These queries came out the same, but only on {proof.rows.words}: {listed(unharmed)}."
