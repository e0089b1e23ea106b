"""The CSV files."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence

from datahub_twin.predict.model import PREDICTORS
from datahub_twin.rank.model import PARTS
from datahub_twin.report.content import Content

Rows = Iterator[Sequence[object]]


def csv_files(content: Content) -> Iterator[tuple[str, str]]:
    """Each file's name and text. All are written every time, so that none is left over from an earlier report."""
    tables = {"ranking": _ranking, "experiments": _experiments, "edges": _edges, "ghosts": _ghosts, "attempts": _runs}
    tables["coverage"] = _coverage
    for name, rows in tables.items():
        text = io.StringIO()
        csv.writer(text).writerows(map(_cell, row) for row in rows(content))
        yield f"{name}.csv", text.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    # A spreadsheet runs what starts like a formula, unless an apostrophe marks it as text.
    if isinstance(value, str) and (value.lstrip().startswith(("=", "+", "-", "@")) or value.startswith(("\t", "\r"))):
        return f"'{value}"
    return value


def _joined(names: Iterable[str]) -> str:
    # Not a semicolon: where that is the spreadsheet's separator, it would start a new cell.
    return " | ".join(names)


def _ranking(content: Content) -> Rows:
    fields = (
        *("rank", "asset", "kind", "fragility", "verification", "single_point_of_failure", "blast_radius"),
        *("blast_cost", "bus_factor", "experiments", "silent_share", "catalog_precision", "catalog_recall"),
    )
    yield (*fields, *PARTS, *(f"{part}_basis" for part in PARTS), "confidence", "owners", "urns", "datahub")
    for score in content.ranking.assets:
        yield (
            *(getattr(score, field) for field in fields),
            *(score.parts[part].value for part in PARTS),
            *(score.parts[part].basis for part in PARTS),
            score.confidence.value,
            _joined(content.owners(score.asset)),
            _joined(score.urns),
            content.link(score.asset),
        )


def _experiments(content: Content) -> Rows:
    yield (
        *("fault", "asset", "column", "parameters", "result", "lapsed", "at", "damaged", "consumers_at_risk"),
        *(f"{predictor}_{what}" for predictor in PREDICTORS for what in ("hits", "missed", "false_alarms")),
        *("missed_by_catalog", "caught_by", "copied", "detail"),
    )
    for r in content.results:
        yield (
            *(r.kind, r.asset, r.column, r.parameters, r.verdict, bool(r.lapsed_by)),
            *(r.at.isoformat(timespec="seconds"), r.damaged, len(r.at_risk)),
            *(number for predictor in PREDICTORS for number in r.grades.get(predictor, (None, None, None))),
            *(_joined(r.missed), _joined(r.caught_by), _joined(r.copied), r.detail),
        )


def _edges(content: Content) -> Rows:
    card = content.scorecard
    yield ("problem", "upstream", "upstream_column", "downstream", "downstream_column", "why", "replay", "group")
    for m in card.missing_edges:
        ends = (m.upstream, _joined(m.upstream_columns), m.downstream, _joined(m.downstream_columns))
        yield ("missing", *ends, m.why, m.replay, m.group)
    others = {"dangling": card.dangling_edges, "false": card.false_edges, "unexercised": card.unexercised_edges}
    for problem, edges in others.items():
        for edge in edges:
            names = (edge.upstream, edge.upstream_column, edge.downstream, edge.downstream_column)
            yield (problem, *names, edge.why, "", "")


def _coverage(content: Content) -> Rows:
    yield ("problem", "asset", "column", "victim", "reason", "hint")
    if coverage := content.coverage:
        yield from (("no_rows", model.asset, "", "", model.reason, model.hint) for model in coverage.without_rows)
        yield from (("not_shown", p.asset, p.column, p.victim, p.reason, p.hint) for p in coverage.not_shown)


def _ghosts(content: Content) -> Rows:
    yield ("feature", "status", "since", "detail", "models", "models_in_production", "urn")
    for finding in content.scan.features if content.scan else ():
        models = _joined(model.name for model in finding.models)
        live = _joined(model.name for model in finding.models if model.in_production)
        since = finding.since.isoformat(timespec="seconds")
        yield (finding.name, finding.status, since, finding.detail, models, live, finding.feature)


def _runs(content: Content) -> Rows:
    yield ("started_at", "command", "result", "seconds", "detail")
    for run in content.runs:
        yield (run.started_at.isoformat(timespec="seconds"), run.command, run.verdict, run.seconds, run.detail)
