"""The evidence, read once and indexed, so that each answer costs about as much as it says."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cache

from datahub_twin.answers.model import Target
from datahub_twin.answers.outline import Outline
from datahub_twin.answers.tried import Tried, tried_from
from datahub_twin.evidence.records import Experiment, Status
from datahub_twin.evidence.unread import UnreadTables
from datahub_twin.faults.base import Fault
from datahub_twin.faults.kinds import KINDS
from datahub_twin.faults.rows import DropRows, DuplicateRows
from datahub_twin.faults.schema import DropColumn, DropRelation
from datahub_twin.faults.values import NullColumn
from datahub_twin.graphs import reachable
from datahub_twin.names import matching
from datahub_twin.predict.model import Prediction

Predict = Callable[[Fault], Prediction]


class Knowledge:
    """Make one, and ask `impact`, `why` and `audit` about as many targets as you like.

    `basis` tells which experiments have lapsed. `predict` is asked, once for each fault, only about what no experiment
    covers. Without it those answers go by the catalog's edges, or are unknown.
    """

    def __init__(
        self,
        outline: Outline,
        experiments: Iterable[Experiment],
        basis: Mapping[str, str],
        predict: Predict | None = None,
        unread: UnreadTables | None = None,
    ) -> None:
        self.outline = outline
        self.predict = cache(predict) if predict else None
        self.spelt = cache(self._spelt)
        self.untried = cache(self._untried)
        self.standing: list[Tried] = []
        """The experiments whose evidence holds. Only `lapsed_on` has others."""
        self.on: dict[Target, list[Tried]] = {}
        """By the place of the fault."""
        self.lapsed_on: dict[Target, list[Tried]] = {}
        self.lapsed_within: Counter[str] = Counter()
        self.within: dict[str, list[Tried]] = {}
        """By the faulted asset."""
        self.reaching: dict[str, list[Tried]] = {}
        """By each asset that it damaged or may have, and each table that stalled with the faulted one."""
        self._readers: dict[str, set[str]] = defaultdict(set)
        self._inputs: dict[str, set[str]] = defaultdict(set)
        for experiment in experiments:
            if experiment.status is not Status.ERROR and experiment.fault["kind"] in KINDS:
                self._add(tried_from(experiment, outline, basis, self.spelt))
        self.unread: dict[str, Tried] = {}
        """For each table that a sweep found nothing to read, what dropping it would have come to."""
        if unread:
            holding = (name for name, signature in unread.basis.items() if basis.get(name, "") == signature)
            self.unread = {name: Tried.without_victims(name, unread.rows, unread.at) for name in holding}

    def readers(self, name: str) -> list[str]:
        """Those that read an asset directly, by the catalog, the project or an experiment."""
        return sorted(self._readers.get(name, set()).union(self.outline.asset(name).readers))

    def upstream(self, name: str) -> list[str]:
        """All that an asset reads, however indirectly."""
        inputs = self.outline.inputs
        return sorted(reachable([name], lambda each: (*inputs.get(each, ()), *self._inputs.get(each, ())))[1:])

    def _add(self, tried: Tried) -> None:
        if tried.lapsed_by:
            self.lapsed_on.setdefault(tried.target, []).append(tried)
            self.lapsed_within[tried.target.asset] += 1
            return
        self.standing.append(tried)
        self.on.setdefault(tried.target, []).append(tried)
        self.within.setdefault(tried.target.asset, []).append(tried)
        for name in (*tried.damaged, *tried.unseen, *tried.inlined, *tried.also_faulted):
            self.reaching.setdefault(name, []).append(tried)
        for name, seen in tried.damaged.items():
            for read in seen.via:
                self._readers[read].add(name)
                self._inputs[name].add(read)

    def _untried(self, source: str) -> list[Fault]:
        """Of the faults that suit any table or column, those of a source for which no experiment holds."""
        if source in self.unread and not self.readers(source):
            return []
        on_source = (tried for tried in self.within.get(source, ()) if "partition" not in tried.fault)
        done = {(tried.fault["kind"], tried.target.column) for tried in on_source}
        usual: list[Fault] = [DropRows(asset=source), DuplicateRows(asset=source), DropRelation(asset=source)]
        for column in self.outline.asset(source).columns:
            usual += (NullColumn(asset=source, column=column), DropColumn(asset=source, column=column))
        return [fault for fault in usual if (fault.kind, fault.hit_column) not in done]

    def _spelt(self, asset: str, column: str) -> str:
        found = matching(column, self.outline.asset(asset).columns)
        return found[0] if len(found) == 1 else column
