"""For each dataset that experiments have reached, one Document on its silent columns and its threats."""

from collections.abc import Iterator, Sequence

from datahub_twin.answers.knowledge import Knowledge
from datahub_twin.answers.model import Target, Threat, by_source
from datahub_twin.answers.why import in_order, silent_columns, tested_threats
from datahub_twin.answers.words import WHOLE_TABLE, faults_by_place, grounds_text
from datahub_twin.estate.model import Estate
from datahub_twin.evidence.records import Noticed
from datahub_twin.hashing import digest
from datahub_twin.markdown import code, some_code, table
from datahub_twin.phrases import counted
from datahub_twin.publish.documents import Document
from datahub_twin.publish.identity import estate_id, urn_prefix

_MARK = "dataset-"
_MOST_ROWS = 50


def page_urn(estate: str, asset: str) -> str:
    return urn_prefix("document", estate) + _MARK + digest(asset)


def dataset_pages(estate: Estate, knowledge: Knowledge, *, emulated: bool = False) -> Iterator[Document]:
    """They hold no clock time, so a sweep that finds the same changes none."""
    identity = estate_id(estate.scope)
    where = "an emulation of the warehouse" if emulated else "a copy of the warehouse"
    for asset in estate.datasets:
        has_run = any(tried.has_run for tried in knowledge.within.get(asset.name, ()))
        if asset.urns and (has_run or asset.name in knowledge.reaching):
            title = f"What can damage {asset.name}"
            yield Document(page_urn(identity, asset.name), asset.urns, title, _text(knowledge, asset.name, where))


def _text(knowledge: Knowledge, asset: str, where: str) -> str:
    threats = in_order(tested_threats(knowledge, Target(asset)))
    tried = (*knowledge.within.get(asset, ()), *knowledge.reaching.get(asset, ()))
    if threats:
        basis = f"Faults that reach it or lie in it: {grounds_text(threats)}."
    else:
        basis = f"None is known to do damage: {grounds_text(each.threat() for each in tried if each.has_run)}."
    lines = [
        f"Twin applied these faults to {where}; none of them has happened. {basis} "
        "Faults that were not tried, or whose evidence has lapsed, are not here.",
        "",
        "## Silent columns",
        "",
    ]
    if columns := silent_columns(knowledge, asset):
        lines += ["These can go wrong while every build and every test passes.", ""]
        lines += table(("Column", "Silent faults", "From"), map(_column_row, columns.items()), _MOST_ROWS)
    else:
        lines += ["No fault that was tried is known to damage it silently.", ""]
    if unknown := sum(threat.noticed is Noticed.UNKNOWN for threat in threats):
        lines += [f"{counted(unknown, 'other fault')} may be silent: not all that could notice was run.", ""]
    if threats:
        header = ("Source", "Silent", "Unknown", "Caught", "Loud", "Silent in")
        lines += ["## Threats", "", *table(header, map(_source_row, by_source(threats).items()), _MOST_ROWS)]
    lines.append("`twin why` lists each fault, and `twin impact` says what depends on this dataset.")
    return "\n".join(lines)


def _column_row(entry: tuple[str | None, Sequence[Threat]]) -> tuple[object, ...]:
    column, threats = entry
    places = sorted({str(Target(each.fault["asset"], each.fault.get("column"))) for each in threats})
    return code(column) if column else "all, through its rows", len(threats), some_code(places)


def _source_row(entry: tuple[str, Sequence[Threat]]) -> tuple[object, ...]:
    source, threats = entry
    order = (Noticed.SILENT, Noticed.UNKNOWN, Noticed.CAUGHT, Noticed.LOUD)
    places = faults_by_place(threat for threat in threats if threat.noticed is Noticed.SILENT)
    columns = some_code([place for place in places if place != WHOLE_TABLE], 5)
    silent_in = ", ".join(filter(None, ("its rows" if WHOLE_TABLE in places else "", columns)))
    return code(source), *(sum(threat.noticed is noticed for threat in threats) for noticed in order), silent_in
