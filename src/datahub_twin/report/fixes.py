"""What to fix first: the findings by remedy. What is broken now comes first, then what harms consumers."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from datahub_twin.evidence.records import RowKind
from datahub_twin.experiment.missing_edges import EdgeGroup, MissingEdge
from datahub_twin.phrases import counted, listed
from datahub_twin.rank.model import Score, Verification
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
    in_full: Sequence[str] = ()
    """A list that the text cuts short."""
    asset: str | None = None
    """The one that the subject stands for, if it has another name."""


@dataclass(frozen=True)
class Fix:
    kind: str
    title: str
    advice: str
    command: str
    items: Sequence[Item]
    """Worst first."""
    consumers: int = 0
    """How many charts, dashboards, jobs and ML assets an experiment showed to be at risk for want of it."""


def fixes_of(content: Content) -> list[Fix]:
    """Remedies that protect equally many consumers keep their order here."""
    found = (_silent, _unknown_inputs, _joins_and_filters, _single_points, _lapsed, _untested)
    by_harm = sorted((find(content) for find in found), key=lambda fix: -fix.consumers)
    return [fix for fix in (_ghosts(content), *by_harm) if fix.items]


def _if_cut(names: Sequence[str], most: int) -> Sequence[str]:
    return names if len(names) > most else ()


def _ghosts(content: Content) -> Fix:
    items = []
    for finding in filter(None, (each.problem for each in (content.scan.features if content.scan else ()))):
        serving = [f"{model.name} (in production)" for model in finding.models if model.in_production]
        models = [*serving, *(model.name for model in finding.models if not model.in_production)]
        most = max(3, len(serving))
        text = finding.detail + (f" At risk: {listed(models, most)}." if models else "")
        feature = link(content.datahub_url, [finding.feature])
        asset = content.asset_at.get(finding.feature)
        items.append(Item(finding.name, text, feature, in_full=_if_cut(models, most), asset=asset))
    return Fix(
        "ghosts",
        f"Mend {counted(len(items), 'ML feature')} whose source is gone or retyped",
        "These are broken now. Restore the column, or point the feature at the new one.",
        "twin ghosts",
        items,
    )


def _silent(content: Content) -> Fix:
    # A stall of several tables is not the fault of the one that names it, so it stands by itself.
    by_tables: dict[tuple[str, ...], list[Result]] = defaultdict(list)
    silent = [result for result in content.standing if result.verdict == "silent"]
    # A few nulls are no further finding where the whole null column is silent too.
    keys = {result.key for result in silent}
    silent = [result for result in silent if result.default_share_key not in keys]
    for result in silent:
        by_tables[result.asset, *result.also_faulted].append(result)
    consumers = {tables: {c for r in results for c in r.at_risk} for tables, results in by_tables.items()}
    worst = {tables: max(results, key=lambda r: (len(r.at_risk), r.damaged)) for tables, results in by_tables.items()}
    items = []
    for tables in sorted(by_tables, key=lambda t: (-len(consumers[t]), -worst[t].damaged, -len(by_tables[t]), t)):
        result = worst[tables]
        reach = f", reaching {counted(len(consumers[tables]), 'consumer')}" if consumers[tables] else ""
        if result.also_faulted:
            others = counted(len(result.also_faulted), "other table")
            text = f"Its whole source can stall, with {others}{reach}. That changes"
        else:
            fault = result.kind + (f" on {result.column}" if result.column else "")
            text = f"{counted(len(by_tables[tables]), 'silent fault')}{reach}. The worst, {fault}, changes"
        text += f" {counted(result.damaged, 'asset')}{_on(result)}.{_owned(content, result.asset)}"
        items.append(Item(result.asset, text, content.link(result.asset), result.key, _if_cut(tables, 1)))
    return Fix(
        "silent",
        f"Add tests for {counted(len(silent), 'fault')} that nothing would notice",
        "Data changes downstream, yet every build and every test passes, so a consumer would be the first to see it.",
        "twin repair --out repairs",
        items,
        len({name for names in consumers.values() for name in names}),
    )


def _unknown_inputs(content: Content) -> Fix:
    edges = content.missing_edges[EdgeGroup.UNKNOWN_INPUT]
    items = _edge_items(content, edges)
    return Fix(
        "lineage",
        f"Add {counted(len(edges), 'edge')} from {counted(len(items), 'input')} that the catalog does not know",
        "The catalog's lineage is wrong here. Ingest it again, or mend the SQL that hides the input, or add the edges.",
        "twin repair --write-lineage",
        items,
        len(_missed_consumers(_proofs(content, edges))),
    )


def _joins_and_filters(content: Content) -> Fix:
    edges = content.missing_edges[EdgeGroup.JOIN_OR_FILTER]
    items = _edge_items(content, edges)
    columns = counted(len(items), "column that only joins or filters", "columns that only join or filter")
    return Fix(
        "joins",
        f"Add {counted(len(edges), 'edge')} from {columns}",
        "DataHub's parser leaves these out. Damage travels along them, so whoever follows a column misses victims.",
        "twin repair --write-lineage",
        items,
        len(_missed_consumers(_proofs(content, edges))),
    )


def _proofs(content: Content, edges: Iterable[MissingEdge]) -> list[Result]:
    return list(filter(None, (content.by_key.get(key_of(edge.fault)) for edge in edges)))


def _missed_consumers(proofs: Iterable[Result]) -> set[str]:
    """Those at risk in these experiments that the catalog would not have named."""
    return {name for result in proofs for name in set(result.missed).intersection(result.at_risk)}


def _edge_items(content: Content, missing: Sequence[MissingEdge]) -> list[Item]:
    """One for each table or column at which edges start."""
    by_source: dict[tuple[bool, str], list[MissingEdge]] = defaultdict(list)
    for edge in missing:
        columns = () if edge.table_edge_missing else edge.upstream_columns
        by_source[not edge.table_edge_missing, ".".join((edge.upstream, *columns))].append(edge)
    weighed = []
    for (linked, source), edges in by_source.items():
        readers = sorted({edge.downstream for edge in edges})
        proofs = _proofs(content, edges)
        worst = max(proofs, key=lambda result: len(result.missed), default=None)
        text = f"No {'column edge' if linked else 'edge at all'} to {listed(readers, 1)}."
        if worst:
            text += f" The catalog missed {counted(len(worst.missed), 'victim')} of {worst.kind}{_on(worst)}."
        item = Item(source, text, content.link(edges[0].upstream), worst.key if worst else None, _if_cut(readers, 1))
        weighed.append((-len(_missed_consumers(proofs)), linked, -len(worst.missed) if worst else 0, item))
    return [item for *_, item in sorted(weighed, key=lambda entry: entry[:3])]


def _single_points(content: Content) -> Fix:
    scores = _by_consumers(score for score in content.ranking.assets if score.single_point_of_failure)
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
        items.append(Item(asset, text, content.link(asset), results[0].key, _if_cut(changed, 3)))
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
        for s in _by_consumers(top)
        if s.verification is Verification.INFERRED
    ]
    return Fix(
        "untested",
        f"Test {counted(len(items), 'fragile dataset')} that no fault has reached",
        "Their scores rest on what the catalog claims.",
        "twin sweep --budget 10m",
        items,
    )


def _by_consumers(scores: Iterable[Score]) -> list[Score]:
    """Those that can damage most consumers come first, and equals stay in the order of their rank."""
    return sorted(scores, key=lambda score: -int(score.parts["blast"].inputs.get("not_datasets") or 0))


def _on(result: Result) -> str:
    return "" if result.rows is RowKind.FULL else f" on {result.rows.words}"


def _owned(content: Content, asset: str) -> str:
    if owners := content.owners(asset):
        return f" Owner: {listed(owners, len(owners))}."
    return " It has no active owner." if content.graph.owners else ""
