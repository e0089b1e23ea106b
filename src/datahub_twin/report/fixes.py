"""What to fix first: the stored findings, grouped by remedy. What is broken now comes before what could break."""

import shlex
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from datahub_twin.evidence.records import RowKind
from datahub_twin.experiment.missing_edges import EdgeGroup, MissingEdge
from datahub_twin.phrases import counted, listed
from datahub_twin.rank.model import Verification
from datahub_twin.report.content import Content
from datahub_twin.report.links import link
from datahub_twin.report.results import Result, key_of

_TOP_TENTH_AT_LEAST = 10


@dataclass(frozen=True)
class Item:
    subject: str
    text: str
    link: str | None = None
    """Into DataHub."""
    experiment: str | None = None
    """The key of the one that shows it best."""


@dataclass(frozen=True)
class Fix:
    kind: str
    title: str
    advice: str
    command: str
    items: Sequence[Item]
    """Worst first."""


def fixes_of(content: Content) -> list[Fix]:
    found = (_ghosts, _silent, _unknown_inputs, _joins_and_filters, _single_points, _lapsed, _untested)
    return [fix for find in found if (fix := find(content)).items]


def _ghosts(content: Content) -> Fix:
    items = []
    for finding in filter(None, (each.problem for each in (content.scan.features if content.scan else ()))):
        models = [model.name + (" (in production)" if model.in_production else "") for model in finding.models]
        at_risk = f" At risk: {listed(models)}." if models else ""
        items.append(Item(finding.name, finding.detail + at_risk, link(content.datahub_url, [finding.feature])))
    return Fix(
        "ghosts",
        f"Mend {counted(len(items), 'ML feature')} whose source is gone or retyped",
        "These are broken now. Restore the column, or point the feature at the new one.",
        "twin ghosts",
        items,
    )


def _silent(content: Content) -> Fix:
    by_asset: dict[str, list[Result]] = defaultdict(list)
    for result in content.standing:
        if result.verdict == "silent":
            by_asset[result.asset].append(result)
    consumers = {asset: sorted({c for r in results for c in r.at_risk}) for asset, results in by_asset.items()}
    worst = {asset: max(results, key=lambda r: (len(r.at_risk), r.damaged)) for asset, results in by_asset.items()}
    items = []
    for asset in sorted(by_asset, key=lambda a: (-len(consumers[a]), -worst[a].damaged, -len(by_asset[a]), a)):
        result = worst[asset]
        reach = f", reaching {counted(len(consumers[asset]), 'consumer')}" if consumers[asset] else ""
        fault = result.kind + (f" on {result.column}" if result.column else "")
        text = (
            f"{counted(len(by_asset[asset]), 'silent fault')}{reach}. "
            f"The worst, {fault}, changes {counted(result.damaged, 'asset')}{_on(result)}.{_owned(content, asset)}"
        )
        items.append(Item(asset, text, content.link(asset), result.key))
    return Fix(
        "silent",
        f"Add tests for {counted(content.verdicts['silent'], 'fault')} that nothing would notice",
        "Data changes downstream, yet every build and every test passes, so a consumer would be the first to see it.",
        "twin repair --out repairs",
        items,
    )


def _unknown_inputs(content: Content) -> Fix:
    edges = content.missing_edges[EdgeGroup.UNKNOWN_INPUT]
    return Fix(
        "lineage",
        f"Add {counted(len(edges), 'edge')} from {EdgeGroup.UNKNOWN_INPUT.heading}",
        "The catalog's lineage is wrong here. Ingest it again, or mend the SQL that hides the input, or add the edges.",
        "twin repair --write-lineage",
        _edge_items(content, edges),
    )


def _joins_and_filters(content: Content) -> Fix:
    edges = content.missing_edges[EdgeGroup.JOIN_OR_FILTER]
    return Fix(
        "joins",
        f"Add {counted(len(edges), 'edge')} from {EdgeGroup.JOIN_OR_FILTER.heading}",
        "DataHub's parser leaves these out. Damage travels along them, so whoever follows a column misses victims.",
        "twin repair --write-lineage",
        _edge_items(content, edges),
    )


def _edge_items(content: Content, missing: Sequence[MissingEdge]) -> list[Item]:
    """One for each table or column at which edges start."""
    results = {result.key: result for result in content.results}
    by_source: dict[tuple[bool, str], list[MissingEdge]] = defaultdict(list)
    for edge in missing:
        columns = () if edge.table_edge_missing else edge.upstream_columns
        by_source[not edge.table_edge_missing, ".".join((edge.upstream, *columns))].append(edge)
    weighed = []
    for (linked, source), edges in by_source.items():
        readers = listed(sorted({edge.downstream for edge in edges}), 1)
        proofs = filter(None, (results.get(key_of(edge.fault)) for edge in edges))
        worst = max(proofs, key=lambda result: len(result.missed), default=None)
        text = f"No {'column edge' if linked else 'edge at all'} to {readers}."
        if worst:
            text += f" The catalog missed {counted(len(worst.missed), 'victim')} of {worst.kind}{_on(worst)}."
        item = Item(source, text, content.link(edges[0].upstream), worst.key if worst else None)
        weighed.append((linked, -len(worst.missed) if worst else 0, item))
    return [item for *_, item in sorted(weighed, key=lambda entry: entry[:2])]


def _single_points(content: Content) -> Fix:
    scores = [score for score in content.ranking.assets if score.single_point_of_failure]
    items = [
        Item(
            score.asset,
            f"Fragility {score.fragility:.0f}; a fault here can damage "
            f"{counted(score.blast_radius, 'asset')}.{_owned(content, score.asset)}",
            content.link(score.asset),
        )
        for score in scores
    ]
    return Fix(
        "recovery",
        f"Protect {counted(len(items), 'single point')} of failure",
        "Much depends on these, and nothing can rebuild them. Add a replica or a fallback, and mark it in DataHub.",
        shlex.join(["twin", "rank", "--explain", scores[0].asset]) if scores else "",
        items,
    )


def _lapsed(content: Content) -> Fix:
    by_asset: dict[str, list[Result]] = defaultdict(list)
    for result in content.results:
        if result.lapsed_by:
            by_asset[result.asset].append(result)
    items = []
    for asset, results in sorted(by_asset.items(), key=lambda pair: (-len(pair[1]), pair[0])):
        changed = sorted({name for result in results for name in result.lapsed_by})
        text = f"{counted(len(results), 'experiment')}. Changed since: {listed(changed)}."
        items.append(Item(asset, text, content.link(asset), results[0].key))
    return Fix(
        "lapsed",
        f"Repeat {counted(content.lapsed, 'experiment')} whose evidence has lapsed",
        "The definitions that they rest on have changed, so they no longer count.",
        "twin sweep",
        items,
    )


def _untested(content: Content) -> Fix:
    datasets = [score for score in content.ranking.assets if score.kind == "dataset" and score.blast_radius]
    top = datasets[: max(_TOP_TENTH_AT_LEAST, len(datasets) // 10)]
    items = [
        Item(s.asset, f"Rank {s.rank}; inferred to damage {counted(s.blast_radius, 'asset')}.", content.link(s.asset))
        for s in top
        if s.verification is Verification.INFERRED
    ]
    return Fix(
        "untested",
        f"Test {counted(len(items), 'fragile dataset')} that no fault has reached",
        "Their scores rest on what the catalog claims.",
        "twin sweep --budget 10m",
        items,
    )


def _on(result: Result) -> str:
    return "" if result.rows is RowKind.FULL else f" on {result.rows.words}"


def _owned(content: Content, asset: str) -> str:
    if owners := content.owners(asset):
        return f" Owner: {listed(owners, 2)}."
    return " It has no active owner." if content.graph.owners else ""
