"""The witness of an experiment on generated rows: a few rows of each changed victim, before and after.

It is only shown. It is no part of the `Experiment`, so it reaches neither the ledger nor the catalog.
"""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

from sqlglot import exp

from datahub_twin.evidence.records import Observation, Outcome
from datahub_twin.experiment.graph import Key
from datahub_twin.experiment.naming import Naming
from datahub_twin.experiment.pairing import Pair, TextRow, differing_rows
from datahub_twin.experiment.prepared import PreparedShadow
from datahub_twin.experiment.results import Baseline
from datahub_twin.experiment.shown_columns import ShownColumns
from datahub_twin.experiment.stalls import apply_fault
from datahub_twin.experiment.trial import Trial
from datahub_twin.faults.changes import NotApplicable
from datahub_twin.project.consumers import Consumer
from datahub_twin.project.methods import CannotReplay
from datahub_twin.rows.json_values import json_value
from datahub_twin.runners.loading import Loadable
from datahub_twin.runners.protocol import StatementError

_ROWS = 3
_IDENTIFYING = 3
_MOST_FETCHED = 20_000
_WITHHELD = "its values may come from a table in warehouse.rows.keep, and are withheld"

_Results = list[list[TextRow]]
"""The rows of each of a victim's queries. A relation has one."""


@dataclass(frozen=True)
class WitnessRow:
    before: Mapping[str, Any] | None
    """None for a row that is new."""
    after: Mapping[str, Any] | None
    """None for a row that is lost."""


@dataclass(frozen=True)
class Witness:
    asset: str
    rows: tuple[WitnessRow, ...] = ()
    identifying: tuple[str, ...] = ()
    changed: tuple[str, ...] = ()
    withheld: int = 0
    """How many columns may come from a kept table. They are not named, since a pivot makes names of values."""
    detail: str | None = None
    """Why it has no rows."""


def find_witnesses(prepared: PreparedShadow, naming: Naming, trial: Trial) -> list[Witness]:
    """Repeat a trial's fault, and leave the shadow as it was. There are none unless the rows are generated.

    Charts and dashboards come first, then models and views from the furthest down, then the catalog's queries.
    """
    changed = {key for key, seen in trial.observed.items() if seen.outcome is Outcome.CHANGED}
    victims = [key for key in reversed(prepared.graph.order()) if key in changed]
    if not prepared.generated or not victims:
        return []
    victims.sort(key=lambda key: (0 if key.is_asset else 2) if isinstance(key, Consumer) else 1)
    shadow, relation = prepared.shadow, trial.relation
    before = {key: _fetch(prepared, key, trial.observed[key]) for key in victims}
    try:
        apply_fault(prepared, trial.fault, relation).rebuild_below(relation, only=prepared.graph.above(victims))
        after = {key: _fetch(prepared, key, trial.observed[key]) for key in victims}
    except (StatementError, CannotReplay, NotApplicable):
        after = dict.fromkeys(victims)
    finally:
        shadow.reset()
    shown, witnesses = ShownColumns(prepared, prepared.generated, naming, trial.fault), []
    for key in victims:
        name, old, new = naming.reader(key), before[key], after[key]
        if old is None or new is None:
            witnesses.append(Witness(name, detail="its rows are too many, or cannot be fetched"))
            continue
        columns = _columns([row for rows in (*old, *new) for row in rows[:1]])
        baseline, seen = prepared.control.baselines[key], trial.observed[key]
        witnesses.append(_witness(name, old, new, baseline, seen, set(columns) - shown.of(key, columns)))
    return witnesses


def _fetch(prepared: PreparedShadow, key: Key, seen: Observation) -> _Results | None:
    """Without the unstable columns. None if not all rows can be had."""
    if isinstance(key, Consumer):
        statements = key.statements
    else:
        table = exp.table_(key.table, key.schema, key.database, quoted=True).sql(prepared.dialect)
        statements = (f"select * from {table}",)
    unstable = {*prepared.control.baselines[key].masked, *seen.unstable_columns}
    results: _Results = []
    for number, sql in enumerate(statements, 1):
        try:
            answer = cast(Loadable, prepared.shadow).fetch(sql, _MOST_FETCHED + 1)
        except StatementError:
            return None
        if len(answer.rows) > _MOST_FETCHED:
            return None
        prefix = f"query {number}: " if len(statements) > 1 else ""
        names = [prefix + column[0] for column in answer.description or ()]
        stable = {name: place for place, name in enumerate(names) if name not in unstable and names.count(name) == 1}
        results.append([{name: _text(row[place]) for name, place in stable.items()} for row in answer.rows])
    return results


def _text(value: Any) -> str:
    # The last digits of a float depend on the order in which it was summed.
    return json.dumps(json_value(float(f"{value:.10g}") if isinstance(value, float) else value), sort_keys=True)


def _witness(
    name: str, before: _Results, after: _Results, baseline: Baseline, seen: Observation, withheld: Collection[str]
) -> Witness:
    """Of the first query in which something that may be shown differs."""
    if baseline.rows_vary:
        return Witness(name, detail="its rows differ between builds without a fault too")
    for old, new in zip(before, after, strict=True):
        if baseline.pairing_varies:
            # Its values combine anew in each build, so that only a column by itself can be compared.
            old, new = ([_only(row, seen.columns[:1]) for row in rows] for rows in (old, new))
        columns = _columns([*old[:1], *new[:1]])
        steady = [column for column in columns if column not in seen.columns]
        shown = [column for column in columns if column not in withheld]
        pairs = [pair for pair in differing_rows(old, new, steady) if _shows_a_change(pair, shown)][:_ROWS]
        if pairs:
            changed = [c for c in shown if any(a and b and a.get(c) != b.get(c) for a, b in pairs)]
            identifying = _identifying([column for column in shown if column not in changed], old or new, changed)
            rows = (WitnessRow(*(_values(row, [*identifying, *changed]) for row in pair)) for pair in pairs)
            return Witness(name, tuple(rows), identifying, tuple(changed), len(withheld))
    detail = _WITHHELD if withheld else "no stable value differs after a full rebuild"
    return Witness(name, withheld=len(withheld), detail=detail)


def _shows_a_change(pair: Pair, shown: Sequence[str]) -> bool:
    before, after = (_only(row or {}, shown) for row in pair)
    return before != after


def _identifying(columns: Sequence[str], rows: Sequence[TextRow], changed: Sequence[str]) -> tuple[str, ...]:
    """The first few that tell the rows apart. Where whole rows are lost or new, simply the first few."""
    if not changed:
        return tuple(columns[: 2 * _IDENTIFYING])
    chosen, told_apart = list[str](), 0
    for column in columns:
        distinct = len({tuple(map(row.get, (*chosen, column))) for row in rows})
        if distinct > told_apart and len(chosen) < _IDENTIFYING:
            chosen, told_apart = [*chosen, column], distinct
    return tuple(chosen)


def _columns(rows: Sequence[TextRow]) -> list[str]:
    return list(dict.fromkeys(column for row in rows for column in row))


def _only(row: TextRow, columns: Sequence[str]) -> TextRow:
    return {column: row[column] for column in columns if column in row}


def _values(row: TextRow | None, columns: Sequence[str]) -> dict[str, Any] | None:
    return None if row is None else {column: json.loads(text) for column, text in _only(row, columns).items()}
