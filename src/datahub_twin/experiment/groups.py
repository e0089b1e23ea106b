"""Deciding the faults of many unread columns by a few experiments.

The columns are first dropped together. If that does nothing but take them out of the `select *` that shows them,
nothing reads them, so that no fault in one can cancel a fault in another. Each other kind of fault is then applied
to all of them at once, and each column's outcome is read from its own hashes. If anything else happens, the group is
halved, and in the end its faults are tried alone.
"""

import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from datahub_twin.evidence.records import Observation, Outcome, Status
from datahub_twin.experiment.graph import Key
from datahub_twin.experiment.prepared import PreparedShadow
from datahub_twin.experiment.trial import Execution, Job, Trial, as_it_was, change_of, execute
from datahub_twin.experiment.unread_columns import UnreadColumnFinder, UnreadColumns
from datahub_twin.faults.base import ColumnFault, Fault
from datahub_twin.faults.changes import NotApplicable, Replace
from datahub_twin.faults.schema import ChangeType, DropColumn, RenameColumn
from datahub_twin.faults.values import NullColumn, ScaleValues, UnseenValue
from datahub_twin.names import RelationName
from datahub_twin.project.methods import CannotReplay
from datahub_twin.runners.protocol import StatementError, Summary

_FEWEST_COLUMNS = 4
_KINDS = (DropColumn, NullColumn, RenameColumn, ChangeType, ScaleValues, UnseenValue)


@dataclass(frozen=True)
class Group:
    relation: RelationName
    faults: Sequence[ColumnFault]
    carriers: frozenset[Key]
    """What may show the columns as they are."""
    is_cleared: bool = False
    """Whether dropping the columns has shown that nothing reads them. The faults are then of one kind."""

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(fault.column for fault in self.faults))


Work = Job | Group


def grouped(prepared: PreparedShadow, jobs: Sequence[Job]) -> list[Work]:
    """The jobs in their order, with a relation's group in the place of its first member."""
    finder, places = UnreadColumnFinder(prepared), dict[RelationName, list[int]]()
    for place, (fault, relation) in enumerate(jobs):
        if _may_be_grouped(fault):
            places.setdefault(relation, []).append(place)
    work: dict[int, Work] = dict(enumerate(jobs))
    for relation, own in places.items():
        faults = {place: fault for place in own if isinstance(fault := jobs[place][0], ColumnFault)}
        is_wide = len({fault.column for fault in faults.values()}) >= _FEWEST_COLUMNS
        unread = finder.find(relation, _FEWEST_COLUMNS) if is_wide else UnreadColumns()
        names, columns = unread.names, prepared.relations[relation].columns
        if names and len(names) == len(columns):
            # Not every warehouse has tables without columns.
            names -= {columns[0].name}
        members = {place: fault for place, fault in faults.items() if fault.column in names}
        group = Group(relation, list(members.values()), unread.carriers)
        if len(group.columns) >= _FEWEST_COLUMNS:
            for place in members:
                del work[place]
            work[min(members)] = group
    return [work[place] for place in sorted(work)]


def try_group(prepared: PreparedShadow, group: Group) -> tuple[list[Trial], list[Work]]:
    """Run one experiment, and return the trials that it decides and the work that is left."""
    if not group.is_cleared:
        return _clear(prepared, group)
    changes = _changes(prepared, group.relation, group.faults)
    alone: list[Work] = [(fault, group.relation) for fault in group.faults if fault not in changes]
    group = replace(group, faults=list(changes))
    if len(changes) < 2:
        return [], alone + _alone(group)
    trials = _try_together(prepared, group, changes)
    return trials or [], alone if trials else alone + _halves(group)


def _may_be_grouped(fault: Fault) -> bool:
    return type(fault) in _KINDS and fault.to_json().keys() == {"kind", "asset", "column"}


def _clear(prepared: PreparedShadow, group: Group) -> tuple[list[Trial], list[Work]]:
    """Drop the columns, whether or not that is among the faults."""
    drops = [DropColumn(asset=group.faults[0].asset, column=column) for column in group.columns]
    trials = _try_together(prepared, group, {drop: Replace(drop.column, drop=True) for drop in drops})
    if trials is None:
        return [], _halves(group)
    by_kind = defaultdict(list)
    for fault in group.faults:
        by_kind[type(fault)].append(fault)
    wanted = set(by_kind.pop(DropColumn, ()))
    rest: list[Work] = [replace(group, faults=faults, is_cleared=True) for faults in by_kind.values()]
    return [trial for trial in trials if trial.fault in wanted], rest


def _changes(
    prepared: PreparedShadow, relation: RelationName, faults: Iterable[ColumnFault]
) -> dict[ColumnFault, Replace]:
    """Without the faults that cannot be applied. Each of those says why when it is tried alone."""
    changes = {}
    for fault in faults:
        with suppress(NotApplicable, StatementError):
            if isinstance(change := change_of(prepared, fault, relation), Replace):
                changes[fault] = change
    return changes


def _try_together(prepared: PreparedShadow, group: Group, changes: dict[ColumnFault, Replace]) -> list[Trial] | None:
    """A trial for each fault; None if more happened than that the carriers show the changed columns."""
    started, relation, before = time.monotonic(), group.relation, prepared.table(group.relation).summary
    # Alone, each would get the same new name.
    applied = {
        fault: replace(change, rename_to=f"{change.rename_to}_{number}") if change.rename_to else change
        for number, (fault, change) in enumerate(changes.items())
    }
    names = {name for change in applied.values() for name in _names(change)}
    try:
        done = execute(prepared, next(iter(changes)), relation, Replace(together=tuple(applied.values())))
    except (NotApplicable, StatementError, CannotReplay):
        prepared.shadow.reset()
        return None
    assert done.delivered
    differing = {column.name for column in set(before.columns) ^ set(done.delivered.columns)}
    if not differing <= names or not _only_carried(prepared, done, group.carriers, names):
        return None
    damaged = {key: frozenset(seen.columns) for key, seen in done.rechecked.observed.items() if seen.damaged}
    seconds, trials = round((time.monotonic() - started) / len(changes), 3), []
    for fault, change in changes.items():
        if fault.column in differing:
            trial = _trial_of(
                prepared, done, fault, damaged, dict(zip(_names(applied[fault]), _names(change), strict=True))
            )
        else:
            trial = Trial(fault, relation, Status.NOT_APPLICABLE, as_it_was(before))
        trials.append(replace(trial, seconds=seconds, group_size=len(changes)))
    return trials


def _names(change: Replace) -> list[str]:
    return [name for name in (change.column, change.rename_to) if name]


def _only_carried(prepared: PreparedShadow, done: Execution, carriers: frozenset[Key], names: set[str]) -> bool:
    """Whether all was built from the control's SQL, no check did worse, and only the carriers' `names` differ."""
    control = prepared.control
    if done.checks.any_did_worse or done.ordinary.stateful:
        return False
    for name, compiled in done.full.compiled.items():
        if (compiled.inspects or compiled.queries) and compiled.sql != control.compiled[name].sql:
            return False
    for key, result in done.full.results.items():
        if not isinstance(result, Summary):
            return False
        seen = control.baselines[key].judge(result)
        is_carried = key in carriers and seen.outcome is Outcome.CHANGED and set(seen.columns) <= names
        if seen.damaged and not (is_carried and not seen.rows and not seen.detail):
            return False
        if seen.damaged and (seen != done.rechecked.observed[key] or names.intersection(seen.unstable_columns)):
            return False
    return True


def _trial_of(
    prepared: PreparedShadow, done: Execution, fault: Fault, damaged: dict[Key, frozenset[str]], own: dict[str, str]
) -> Trial:
    """One fault's part of what happened. `own` has its columns' names in the group, with those they have alone."""
    observed: dict[Key, Observation] = dict(done.rechecked.observed)
    undamaged = set(done.rechecked.undamaged)
    for key, columns in damaged.items():
        if hit := tuple(sorted(alone for name, alone in own.items() if name in columns)):
            observed[key] = observed[key].model_copy(update={"columns": hit})
        else:
            baseline = prepared.control.baselines[key]
            observed[key] = baseline.judge(baseline.summary)
            undamaged.add(key)
    rechecked = replace(done.rechecked, observed=observed, undamaged=frozenset(undamaged))
    return replace(done, rechecked=rechecked).trial(fault)


def _halves(group: Group) -> list[Work]:
    columns = group.columns
    if len(columns) < 2 * _FEWEST_COLUMNS:
        return _alone(group)
    halves = (set(columns[: len(columns) // 2]), set(columns[len(columns) // 2 :]))
    return [replace(group, faults=[fault for fault in group.faults if fault.column in half]) for half in halves]


def _alone(group: Group) -> list[Work]:
    return [(fault, group.relation) for fault in group.faults]
