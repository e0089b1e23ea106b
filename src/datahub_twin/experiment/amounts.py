"""Saying how much a relation has changed, from what is measured of it before and after.

A shadow holds one version at a time, so each is measured while it is there, in either order:

    before = measure_relations(prepared, names)  # while the shadow is as in the control
    ...  # build the change
    after = measure_relations(prepared, changed_names)
    amounts = amounts_between(before[name], after[name], observation.columns, prepared.control.baselines[name])

`evidence.amounts.amount_lines` puts the result in words, for a terminal or for Markdown.
"""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from datahub_twin.evidence.amounts import Amounts, ColumnAmounts, NoPercentage, Percentage
from datahub_twin.evidence.records import Observation, Outcome
from datahub_twin.experiment.graph import Key
from datahub_twin.experiment.prepared import PreparedShadow
from datahub_twin.experiment.results import Baseline
from datahub_twin.names import RelationName, matching
from datahub_twin.runners.measures import ColumnMeasures, Measurable, Measures
from datahub_twin.runners.protocol import StatementError

log = logging.getLogger(__name__)

_FEWEST_VALUES_IN_A_SUM = 3
# Floats that are added in another order give a sum that is off by less than this share of their magnitude.
_NOISE = 1e-11


def measure_relations(prepared: PreparedShadow, keys: Iterable[Key]) -> dict[RelationName, Measures]:
    """Measure relations as the shadow has them now, each by the key that it has in the control.

    Consumers are left out, and so is what cannot be read, and everything if the runner is not `Measurable`.
    """
    shadow, found = prepared.shadow, {}
    for name in keys:
        if isinstance(name, RelationName) and name in prepared.relations and isinstance(shadow, Measurable):
            try:
                if measures := shadow.measure(name, _key_of(prepared, name)):
                    found[name] = measures
            except StatementError as error:
                log.warning("How much %s has changed cannot be measured: %s", name, error)
    return found


def amounts_between(
    before: Measures, after: Measures, changed: Collection[str], baseline: Baseline | None = None
) -> Amounts:
    """How much `after` differs, with figures for the `changed` columns. `baseline` says what differs by itself."""
    if baseline and baseline.rows_vary:
        return Amounts()
    unstable = baseline.masked if baseline else frozenset()
    shared = [name for name in before.columns if name in after.columns]
    columns = {name: _column(before, after, name, name in unstable) for name in shared if name in changed}
    rows = _change(before.rows, after.rows)
    if not before.key or before.key != after.key or (baseline and baseline.pairing_varies):
        return Amounts(rows=rows, columns=columns)
    differing, is_estimate = _rows_differing(before, after, [name for name in shared if name not in unstable])
    return Amounts(rows=rows, columns=columns, key=before.key, rows_differing=differing, is_estimate=is_estimate)


class FaultAmounts:
    """The amounts of one trial. Make it while the shadow holds the fault, and ask it once that is reset."""

    def __init__(self, prepared: PreparedShadow, faulted: RelationName, observed: Mapping[Key, Observation]) -> None:
        self._prepared = prepared
        self._own: dict[Key, Observation] = {}
        for name in (faulted, *prepared.also_changed):
            try:
                baseline = prepared.control.baselines.get(name) or Baseline(prepared.table(name).summary)
                self._own[name] = baseline.judge(prepared.shadow.summarise(name, baseline.masked))
            except StatementError:
                log.debug("%s cannot be read under the fault", name)
        self._after = measure_relations(prepared, _changed({**self._own, **observed}))

    def of(self, observed: Mapping[Key, Observation]) -> dict[RelationName, Amounts]:
        """For the faulted relation, and then for each that is still held to have changed."""
        changed, baselines = _changed({**self._own, **observed}), self._prepared.control.baselines
        before = measure_relations(self._prepared, (key for key in changed if key in self._after))
        return {
            name: amounts_between(measures, self._after[name], changed[name].columns, baselines.get(name))
            for name, measures in before.items()
        }


def _changed(observed: Mapping[Key, Observation]) -> dict[Key, Observation]:
    return {key: seen for key, seen in observed.items() if seen.outcome is Outcome.CHANGED}


def _key_of(prepared: PreparedShadow, name: RelationName) -> tuple[str, ...]:
    """The first declared key that is made of stable columns, as the warehouse spells them."""
    baseline = prepared.control.baselines.get(name)
    stable = [c.name for c in prepared.relations[name].columns if not baseline or c.name not in baseline.masked]
    for key in _declared_keys(prepared, name):
        found = [matching(column.strip('"`'), stable) for column in key]
        if found and all(len(spellings) == 1 for spellings in found):
            return tuple(spellings[0] for spellings in found)
    return ()


def _declared_keys(prepared: PreparedShadow, name: RelationName) -> Iterator[Sequence[str]]:
    yield [column.name for column in prepared.relations[name].columns if column.is_key]
    nodes = [node for node in prepared.contents.nodes if node.relation == name]
    yield from (key for node in nodes for key in node.enforced.unique)
    yield from (test.unique_columns for test in prepared.contents.tests if test.inputs == (name,))
    yield from (node.unique_key for node in nodes)


def _column(before: Measures, after: Measures, name: str, is_unstable: bool) -> ColumnAmounts:
    old, new = before.columns[name], after.columns[name]
    nulls = _share(before.rows - old.values, before.rows), _share(after.rows - new.values, after.rows)
    if is_unstable:
        return ColumnAmounts(nulls=nulls)
    return ColumnAmounts(nulls=nulls, distinct=_change(old.distinct, new.distinct), sum=_change_of_sum(old, new))


def _change_of_sum(old: ColumnMeasures, new: ColumnMeasures) -> Percentage | None:
    """Whoever knows that 1 was added to a single value, or to equal ones, can work that value out from the change."""
    if old.sum is None or new.sum is None:
        return None
    if old.values and not new.values:
        return -100.0
    if old.distinct == 1 or any(0 < each.values < _FEWEST_VALUES_IN_A_SUM for each in (old, new)):
        return NoPercentage.WITHHELD
    if abs(new.sum - old.sum) <= _NOISE * max(old.magnitude, new.magnitude):
        return 0.0
    return _change(0 if abs(old.sum) <= _NOISE * old.magnitude else old.sum, new.sum)


def _rows_differing(before: Measures, after: Measures, columns: Sequence[str]) -> tuple[float, bool]:
    """The percentage of the keys whose rows differ in these columns, and whether only a sample was compared."""
    # The last key of a sample may have more rows than were fetched.
    end = min((each.keyed_rows[-1][0] for each in (before, after) if len(each.keyed_rows) < each.rows), default=None)
    old, new = (_rows_by_key(each, columns) for each in (before, after))
    every = old.keys() | new.keys()
    keys = [key for key in every if end is None or key < end] or every
    return _share(sum(old.get(key) != new.get(key) for key in keys), len(keys)), end is not None


def _rows_by_key(measures: Measures, columns: Sequence[str]) -> dict[int, list[list[int]]]:
    places = {name: place for place, name in enumerate(measures.columns, 1)}
    found = defaultdict(list)
    for row in measures.keyed_rows:
        found[row[0]].append([row[places[name]] for name in columns])
    return {key: sorted(rows) for key, rows in found.items()}


def _change(before: float, after: float) -> Percentage:
    if not before:
        return NoPercentage.FROM_ZERO if after else 0.0
    return _rounded(100 * ((after - before) / abs(before)))


def _share(part: int, whole: int) -> float:
    return _rounded(100 * (part / whole)) if whole else 0.0


def _rounded(percentage: float) -> float:
    """To two digits, so that no exact ratio of values is given. Only all is 100: 99.7 becomes 99."""
    rounded = float(f"{percentage:.2g}")
    if abs(rounded) == 100 and abs(percentage) < 100:
        return 99.0 if rounded > 0 else -99.0
    return rounded
