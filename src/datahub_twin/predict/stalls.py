"""A prediction for `stall_source`: that for a freeze of each table that stalls."""

from collections import defaultdict
from collections.abc import Callable

from datahub_twin.column_types import TIMES, family_of
from datahub_twin.estate.model import Asset, Estate
from datahub_twin.evidence.records import Outcome
from datahub_twin.faults.base import Fault
from datahub_twin.faults.changes import TableColumn
from datahub_twin.faults.rows import Freeze
from datahub_twin.faults.stall import StallSource, link_between, names_referring_to
from datahub_twin.predict.model import Code, Prediction, Victim

_WORST_FIRST = (Outcome.BLOCKED, Outcome.FAILED, Outcome.CHANGED)


def over_all_tables(fault: Fault, predict: Callable[[Fault], Prediction], estate: Estate, code: Code) -> Prediction:
    """What `predict` says of a fault, or of each table that it stalls. A victim of several has the worst outcome."""
    if not isinstance(fault, StallSource):
        return predict(fault)
    tables = [fault.asset, *_stalled_with(fault.asset, estate, code)]
    predictions = [predict(Freeze(asset=name)) for name in tables]
    victims: dict[str, Victim] = {}
    for prediction in predictions:
        for name, victim in prediction.victims.items():
            victims[name] = _joined(victims[name], victim) if name in victims else victim
    notes = dict.fromkeys(note for prediction in predictions for note in prediction.notes)
    return Prediction({name: victims[name] for name in sorted(victims.keys() - tables)}, tuple(notes))


def _joined(one: Victim, other: Victim) -> Victim:
    columns = {*one.columns, *other.columns} if one.columns and other.columns else ()
    worse = min(one, other, key=lambda victim: _WORST_FIRST.index(victim.outcome))
    return Victim(worse.outcome, worse.path, tuple(sorted(columns)), tuple(sorted({*one.via, *other.via})))


def _stalled_with(name: str, estate: Estate, code: Code) -> list[str]:
    """As `StallSource.other_changes` chooses them. A table whose columns are not known may have a time."""
    own = estate.assets.get(name) or Asset(name)
    if name in code.source_of:
        names = [other for other, source in code.source_of.items() if source == code.source_of[name]]
        others = [estate.assets.get(other) or Asset(other) for other in names]
    else:
        others = [
            asset
            for asset in estate.datasets
            if _schema_of(asset) == _schema_of(own) and asset.materialization in (None, "table")
            if asset.name not in code.definitions and not asset.template
        ]
    columns = {a.name: [TableColumn(c.name, "", family_of(c.native_type)) for c in a.columns] for a in (own, *others)}
    timed = [a for a in (own, *others) if not a.columns or any(c.family in TIMES for c in columns[a.name])]
    parents = defaultdict(list)
    for asset in timed:
        for column in names_referring_to(asset.relation.table) if asset.relation else ():
            parents[column].append(asset)
    stalled = {asset.name for asset in timed}
    for asset in others:
        named = (parent for column in columns[asset.name] for parent in parents.get(column.name.casefold(), ()))
        if any(p.relation and link_between(columns[asset.name], p.relation.table, columns[p.name]) for p in named):
            stalled.add(asset.name)
    return sorted(stalled - {name})


def _schema_of(asset: Asset) -> tuple[str | None, str]:
    return asset.database, asset.relation.schema if asset.relation else asset.name.rpartition(".")[0]
