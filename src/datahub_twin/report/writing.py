"""Writing a report's files. They come from the ledger alone: no catalog, warehouse or dbt is touched."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from datahub_twin.answers.audit import audit
from datahub_twin.answers.knowledge import Knowledge
from datahub_twin.answers.outline import Outline
from datahub_twin.config import Config
from datahub_twin.errors import InputError, WorkspaceError
from datahub_twin.estate.model import Estate, Scope
from datahub_twin.evidence.ledger import Ledger
from datahub_twin.evidence.records import Experiment, RowKind
from datahub_twin.evidence.unread import stored_unread
from datahub_twin.experiment.scorecard import scorecard
from datahub_twin.ghosts.store import Store
from datahub_twin.paths import with_home
from datahub_twin.publish.identity import estate_id
from datahub_twin.rank.model import Ranking
from datahub_twin.report.content import Content
from datahub_twin.report.coverage import stored_coverage
from datahub_twin.report.fixes import Fix, fixes_of
from datahub_twin.report.history import Run
from datahub_twin.report.junit import junit_xml
from datahub_twin.report.links import datahub_url
from datahub_twin.report.markdown import latest_markdown
from datahub_twin.report.page import html_page
from datahub_twin.report.page_data import PageData
from datahub_twin.report.results import Result, read_results
from datahub_twin.report.stored import Assessment, Graph, Rankings
from datahub_twin.report.tables import csv_files
from datahub_twin.scrubbing import scrub_document

PAGE = "report.html"


@dataclass(frozen=True)
class Report:
    page: Path
    """The HTML page."""
    files: Sequence[Path]
    assets: int
    experiments: int
    newer: int
    """How many experiments ran after the stored ranking was made."""
    warnings: Sequence[str]
    fixes: Sequence[Fix]

    def to_json(self) -> dict[str, Any]:
        fixes = [{"kind": f.kind, "title": f.title, "command": f.command, "items": len(f.items)} for f in self.fixes]
        return {**vars(self), "page": str(self.page), "files": list(map(str, self.files)), "fixes": fixes}


def report_folder(config: Config, root: Path, out: str | Path | None) -> Path:
    """`out`, else `report.dir`, else `twin-report` in the workspace's folder `root`."""
    folder = with_home(out or config.report.dir or root / "twin-report").resolve()
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, and a report is a folder of several.", "Name a folder.")
    return folder


def title_of(config: Config, root: Path, scope: Scope) -> str:
    """`report.title`, or else one like `shop (duckdb eu PROD)`."""
    place = " ".join(filter(None, (scope.platform, scope.platform_instance, scope.env)))
    return config.report.title or f"{root.name} ({place})"


def write_report(
    folder: Path, title: str, config: Config, scope: Scope, ledger: Ledger, runs: Sequence[Run], *, local_catalog: bool
) -> Report:
    """Write the HTML page, `LATEST.md`, JUnit XML and CSV files of the estate in `scope`."""
    trend = list(Rankings(ledger, estate_id(scope)).history())
    nothing = Estate(scope, {})
    ranking, graph = Ranking(fingerprint="", assets=()), Graph.of(nothing)
    assessment, through = Assessment(basis={}, scorecard=scorecard((), nothing, {})), 0
    outline, unreadable = Outline(assets={}), []
    if trend:
        latest = trend[-1]
        try:
            ranking, graph, assessment = latest.ranking(), latest.graph(), latest.assessment()
            outline, through, local_catalog = latest.outline(), latest.summary.through, latest.summary.local_catalog
        except WorkspaceError as error:
            trend, unreadable = [], [str(error)]
    data, results = PageData(assessment.scorecard.missing_edges), list[Result]()

    def experiments() -> Iterator[Experiment]:
        for result, experiment in read_results(ledger, through, assessment.basis, outline):
            results.append(result)
            data.add(result, experiment)
            # What ran after the ranking has not lapsed, although it may rest on newer definitions.
            yield experiment.model_copy(update={"basis": {}}) if result.is_newer else experiment

    knowledge = Knowledge(outline, experiments(), assessment.basis, unread=stored_unread(ledger, estate_id(scope)))
    has_generated = any(result.rows is RowKind.GENERATED for result in results)
    coverage = stored_coverage(ledger, estate_id(scope)) if has_generated else None
    content = Content(
        title=title,
        made_at=datetime.now(UTC),
        local_catalog=local_catalog,
        datahub_url=datahub_url(config),
        trend=trend,
        ranking=ranking,
        graph=graph,
        scorecard=assessment.scorecard,
        results=results,
        scan=Store(ledger, estate_id(scope)).latest(),
        runs=runs,
        damage=[*ledger.warnings(), *unreadable],
        coverage=coverage,
        audit=audit(knowledge),
    )
    return _write_files(folder, content, data.blocks(content, knowledge))


def _write_files(folder: Path, content: Content, blocks: Sequence[str]) -> Report:
    if not (content.trend or content.results or content.runs or content.scan or content.damage):
        raise InputError("This workspace holds nothing to report yet.", "Run `twin rank` or `twin sweep` first.")
    fixes = fixes_of(content)
    files = [
        _save(folder / PAGE, html_page(content, fixes, blocks)),
        _save(folder / "LATEST.md", latest_markdown(content, fixes, PAGE)),
        _save(folder / "junit.xml", junit_xml(content)),
        *(_save(folder / name, text) for name, text in csv_files(content)),
    ]
    return Report(
        page=files[0],
        files=files,
        assets=len(content.ranking.assets),
        experiments=len(content.results),
        newer=content.newer,
        warnings=list(content.warnings()),
        fixes=fixes,
    )


def _save(path: Path, text: str) -> Path:
    """Replace the file in one step, so that whoever serves the folder never sees half of it."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(scrub_document(text).encode(errors="replace"))
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        fix = "Choose another folder with --out or report.dir."
        raise WorkspaceError(f"Cannot write {path}: {error.strerror}.", fix) from error
    return path
