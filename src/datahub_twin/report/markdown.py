"""`LATEST.md`: the short report, for a repository, a job summary or a terminal."""

import re
from collections.abc import Iterable, Iterator, Sequence

from datahub_twin.markdown import code, table
from datahub_twin.phrases import and_more, counted
from datahub_twin.rank.model import PARTS
from datahub_twin.report.content import Content
from datahub_twin.report.fixes import Fix
from datahub_twin.report.words import CODE, moment, percent

_ITEMS, _ROWS = 5, 15
_ACTIVE = re.compile(r"[\\`*\[\]<>~&$@#]|:(?! )|(?<![^\W_])_|_(?![^\W_])|(?<=www)\.")


def latest_markdown(content: Content, fixes: Sequence[Fix], page: str) -> str:
    blocks = (*_head(content, page), *_fixes(fixes), *_ranking(content), *_scorecard(content))
    return "\n\n".join((*blocks, *_coverage(content), *_ghosts(content), *_runs(content))) + "\n"


def _text(words: str) -> str:
    """Escape whatever could start markup, a link or a mention. An underscore within a word starts none."""
    return _ACTIVE.sub(r"\\\g<0>", re.sub(r"\s+", " ", words))


def _sentence(words: str) -> str:
    """Escape one of Twin's own sentences, but keep the commands that it has between backticks."""
    return "".join(part if n % 2 else _text(part) for n, part in enumerate(CODE.split(words)))


def _linked(name: str, url: str | None) -> str:
    return f"[{code(name)}](<{url}>)" if url else code(name)


def _table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join(table(headings, rows)).rstrip()


def _head(content: Content, page: str) -> Iterator[str]:
    yield f"# Twin report: {_text(content.title)}"
    size = f"{counted(len(content.ranking.assets), 'asset')}, {counted(len(content.results), 'experiment')}"
    local = " The catalog is Twin's local one, not a DataHub server." if content.local_catalog else ""
    yield f"{moment(content.made_at)}. {size}. The whole report is [{page}]({page}).{local}"
    for warning in content.warnings():
        yield f"> **Warning:** {_sentence(warning)}"


def _fixes(fixes: Sequence[Fix]) -> Iterator[str]:
    yield "## What to fix first"
    if not fixes:
        yield "The stored evidence shows nothing to fix. It says nothing of faults that were not tried."
    for number, fix in enumerate(fixes, 1):
        yield f"### {number}. {fix.title}"
        yield f"{fix.advice} Run {code(fix.command)}."
        lines = [f"- {_linked(item.subject, item.link)}: {_text(item.text)}" for item in fix.items[:_ITEMS]]
        if more := and_more(len(fix.items), _ITEMS):
            lines.append(f"- {more}")
        yield "\n".join(lines)


def _ranking(content: Content) -> Iterator[str]:
    if not content.ranking.assets:
        return
    yield "## The most fragile assets"
    rows = (
        (
            *(score.rank, _linked(score.asset, content.link(score.asset)), f"{score.fragility:.1f}"),
            *(f"{score.parts[part].value:.2f}" for part in PARTS),
            score.verification,
        )
        for score in content.ranking.assets[:_ROWS]
    )
    yield _table(("Rank", "Asset", "Fragility", *map(str.capitalize, PARTS), "Evidence"), rows)
    if notes := (*content.ranking.notes, *content.graph.warnings):
        yield "\n".join(f"- Note: {_sentence(note)}" for note in notes)


def _scorecard(content: Content) -> Iterator[str]:
    card = content.scorecard
    yield "## The catalog's scorecard"
    if not card.grades:
        yield "No experiment that still holds has been counted, so the catalog is ungraded."
        return
    rows = (
        (p, percent(g.precision), percent(g.recall), g.hits, g.missed, g.false_alarms) for p, g in card.grades.items()
    )
    yield _table(("Predictor", "Precision", "Recall", "Hits", "Missed", "False alarms"), rows)
    yield from card.caveats
    shares = ", ".join(f"{number:,} {word}" for word, number in card.noticed.items())
    missing = "; ".join(f"{group.heading}: {len(edges):,}" for group, edges in content.missing_edges.items())
    yield (
        f"Of {counted(sum(card.noticed.values()), 'damaging fault')}: {shares}. Edges: {len(card.missing_edges):,} "
        f"missing ({missing}), {len(card.dangling_edges):,} to what does not exist, {len(card.false_edges):,} false, "
        f"{len(card.unexercised_edges):,} never exercised."
    )


def _coverage(content: Content) -> Iterator[str]:
    if not (coverage := content.coverage):
        return
    yield "## What the generated rows cover"
    yield f"{coverage} A dependency that is not shown may still be real."
    for heading, entries in (("Model without rows", coverage.without_rows), ("Not shown", coverage.not_shown)):
        if entries:
            rows = ((code(entry), _text(entry.reason), _text(entry.hint)) for entry in entries[:_ITEMS])
            yield _table((heading, "Why", "What would help"), rows)
        if more := and_more(len(entries), _ITEMS):
            yield f"... {more}, in `coverage.csv`."


def _ghosts(content: Content) -> Iterator[str]:
    yield "## Ghost features"
    scan = content.scan
    if scan is None:
        yield "Never checked. Run `twin ghosts`."
    elif not scan.features:
        yield f"No ML feature had a source in scope on {moment(scan.at)}."
    else:
        counts = ", ".join(f"{number:,} {status}" for status, number in scan.counts.items() if number)
        yield f"Checked against the {scan.against} on {moment(scan.at)}: {counts}."


def _runs(content: Content) -> Iterator[str]:
    if content.runs:
        yield "## The latest attempts"
        newest_first = reversed(content.runs[-_ROWS:])
        rows = ((moment(run.started_at), run.command, run.verdict, _sentence(run.detail)) for run in newest_first)
        yield _table(("Started", "Command", "Result", "Detail"), rows)
