"""The HTML page: one file, whose own policy forbids the browser to load anything else."""

import base64
import hashlib
import re
from collections.abc import Sequence
from functools import partial
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from datahub_twin import __version__
from datahub_twin.evidence.records import rows_text
from datahub_twin.phrases import counted
from datahub_twin.predict.model import PREDICTORS
from datahub_twin.rank.findings import CATALOG_PREDICTOR
from datahub_twin.report import words
from datahub_twin.report.content import Content
from datahub_twin.report.fixes import Fix
from datahub_twin.report.history import NIGHTLY, Run, RunStatus, nights_by_day
from datahub_twin.report.links import link
from datahub_twin.report.results import key_of
from datahub_twin.report.trend import charts_of

_SCRIPTS = (
    *("widgets", "data", "address", "search", "answers", "ranking"),
    *("layout", "graph", "experiment", "experiments", "matrix", "main"),
)
_STYLES = ("base", "sections", "answers", "narrow")
_DAYS, _MOST_RUNS = 42, 200
_AFTER_SEPARATOR = re.compile(r"(?<=[^_.][_.])(?!_)")


def html_page(content: Content, fixes: Sequence[Fix], blocks: Sequence[str]) -> str:
    """Return the whole page. `blocks` are its data, from `PageData`."""
    assets = files(__package__) / "web"
    script = "\n".join((assets / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)
    environment = Environment(
        loader=PackageLoader(__package__, "web"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {name: getattr(words, name) for name in ("moment", "percent", "span")}
    environment.filters |= {"counted": counted, "rows_text": rows_text}
    environment.filters |= {"prose": _prose, "pieces": _AFTER_SEPARATOR.split, "key": key_of, "number": "{:,}".format}
    environment.tests["named"] = content.is_named
    return environment.get_template("page.html").render(
        report=content,
        card=content.scorecard,
        fixes=fixes,
        charts=charts_of(content.trend),
        nights=nights_by_day(content.runs, content.made_at.date(), _DAYS),
        runs=_shown_runs(content.runs),
        predictors=PREDICTORS,
        catalog_predictor=CATALOG_PREDICTOR,
        link=partial(link, content.datahub_url),
        version=__version__,
        blocks=blocks,
        style=Markup("\n".join((assets / f"{name}.css").read_text("utf-8") for name in _STYLES)),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _prose(sentence: str) -> Markup:
    return Markup(words.CODE.sub(lambda found: f"<code>{found[0][1:-1]}</code>", str(escape(sentence))))


def _shown_runs(runs: Sequence[Run]) -> list[Run]:
    """Return the runs to list, newest first. If there are too many, nights and failures are kept before the rest."""
    newest = list(reversed(runs))
    kept = sorted(newest, key=lambda run: run.command != NIGHTLY and run.verdict is RunStatus.SUCCEEDED)[:_MOST_RUNS]
    return sorted(kept, key=lambda run: run.started_at, reverse=True)
