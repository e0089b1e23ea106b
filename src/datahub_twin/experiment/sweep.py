"""The sweep: many experiments on one control, side by side, as far as the ledger lacks them."""

import logging
import os
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace

from datahub_twin.estate.model import Estate
from datahub_twin.evidence.coverage import Coverage
from datahub_twin.evidence.emulation import Emulation
from datahub_twin.evidence.ledger import Ledger
from datahub_twin.evidence.records import Experiment, Noticed, RowKind, Status
from datahub_twin.experiment.confirming import Confirmation
from datahub_twin.experiment.experimenter import Experimenter
from datahub_twin.experiment.generated import coverage_after
from datahub_twin.experiment.groups import Work, grouped
from datahub_twin.experiment.not_swept import NotSwept
from datahub_twin.experiment.prepared import PreparedShadow
from datahub_twin.experiment.scorecard import Scorecard, scorecard
from datahub_twin.experiment.shares import FewNulls, with_few_nulls
from datahub_twin.experiment.stalls import stall_fingerprint
from datahub_twin.experiment.trial import Job
from datahub_twin.experiment.workers import try_faults
from datahub_twin.faults.base import Fault
from datahub_twin.faults.stall import StallSource
from datahub_twin.faults.values import NullColumn
from datahub_twin.hashing import digest
from datahub_twin.phrases import counted
from datahub_twin.progress import slow_step

log = logging.getLogger(__name__)

_MOST_WORKERS = 8
# A second shadow and its dbt take about as long to start as this many experiments take to run.
_ROLLED_BACK_PER_WORKER = 60
_COMMITTED_PER_WORKER = 2

Progress = Callable[[int, int], None]
"""Told how many experiments are done, and how many there are."""


def no_progress(done: int, total: int) -> None:
    pass


@dataclass(frozen=True)
class Budget:
    seconds: float
    """No experiment but the first starts after this time."""
    order: Callable[[Sequence[Fault]], list[Fault]]
    """Puts the most telling faults first."""


@dataclass(frozen=True)
class Sweep:
    """Its experiments stay in the ledger, so that memory does not grow with their number."""

    keys: Sequence[str]
    errors: Sequence[Experiment]
    """Those that could not be carried out."""
    ran: int
    reused: int
    left: int
    """Those that the budget did not reach."""
    seconds: float
    """The time of the experiments, without the copy and the control."""
    rebuild: str
    notes: Sequence[str]
    scorecard: Scorecard
    _ledger: Ledger
    not_swept: Sequence[NotSwept] = ()
    """The sources that could not be faulted, or that nothing reads."""
    rows: RowKind = RowKind.FULL
    coverage: Coverage | None = None
    """None unless the rows were generated."""
    confirmations: Sequence[Confirmation] | None = None
    """None unless they were asked for."""
    emulation: Emulation | None = None
    """None unless the warehouse is emulated."""
    few_nulls: Sequence[FewNulls] = ()
    """For each whole null column that a test caught, what came of a small share."""

    def experiments(self) -> Iterator[Experiment]:
        yield from _stored(self._ledger, self.keys, self.rows)
        yield from self.errors


def run_sweep(
    experimenter: Experimenter,
    ledger: Ledger,
    faults: Sequence[Fault],
    *,
    budget: Budget | None = None,
    fresh: bool = False,
    progress: Progress = no_progress,
    few_nulls: Collection[Noticed] = (),
) -> Sweep:
    """Run and record each fault's experiment, unless the ledger has one that still holds and `fresh` is not set.

    Each whole null column that is noticed in one of the ways in `few_nulls` is then tried in a small share of the rows.
    """
    prepared, run = experimenter.prepared, _SweepRun(experimenter, ledger, budget, progress, fresh=fresh)
    needed = run.lacking_evidence(faults)
    needed = budget.order(needed) if budget and needed else _by_column(needed)
    reused = len(faults) - len(needed)
    log.info("Sweeping: %s to run, %s reused from earlier evidence", counted(len(needed), "experiment"), reused)
    with slow_step("Finding the columns that nothing reads"):
        work = grouped(prepared, run.jobs(needed))
    started = time.monotonic()
    with ExitStack() as stack:
        with slow_step("Copying the shadow for each worker"):
            shadows = [prepared, *stack.enter_context(prepared.clones(_worker_count(experimenter, len(work)) - 1))]
        run.try_all(needed, work, shadows, started)
        nulls = run.with_result(fault for fault in faults if few_nulls and isinstance(fault, NullColumn))
        smaller = with_few_nulls(run.stored(nulls), few_nulls)
        if smaller and (more := run.lacking_evidence(smaller)):
            run.try_all(more, run.jobs(more), shadows, started)
        seconds = time.monotonic() - started
    keys = run.with_result([*faults, *smaller])
    with slow_step("Making the scorecard") as step:
        card = _scorecard(experimenter, step.counting(run.stored(keys), len(keys)))
        coverage = _coverage(experimenter, run.stored(keys))
    return Sweep(
        keys=keys,
        emulation=prepared.emulation,
        errors=run.errors,
        ran=run.done,
        reused=len(faults) + len(smaller) - run.done - len(run.left),
        left=len(run.left),
        seconds=seconds,
        rebuild=prepared.rebuilder.name,
        notes=prepared.notes,
        scorecard=card,
        _ledger=ledger,
        rows=run.rows,
        coverage=coverage,
        few_nulls=list(map(FewNulls.of, run.stored(run.with_result(smaller)))),
    )


class _SweepRun:
    """A sweep while it runs: what it has yet to try, and what could not be carried out."""

    def __init__(
        self, experimenter: Experimenter, ledger: Ledger, budget: Budget | None, progress: Progress, *, fresh: bool
    ) -> None:
        self._experimenter, self._ledger = experimenter, ledger
        self._budget, self._progress, self._fresh = budget, progress, fresh
        self._controls: dict[tuple[str, bool], str] = {}
        self.rows = RowKind.of(experimenter.inputs.copied)
        self.done = 0
        self.left: set[str] = set()
        self.errors: list[Experiment] = []

    def lacking_evidence(self, faults: Sequence[Fault]) -> list[Fault]:
        with slow_step("Hashing the tables to be faulted") as step:
            controls = [self._control_of(fault) for fault in step.over(faults)]
            self._experimenter.prepared.shadow.reset()
            step.go_on("Looking for evidence that still holds")
            pairs = zip(step.over(faults), controls, strict=True)
            return [fault for fault, control in pairs if self._fresh or not self._holds(fault, control)]

    def jobs(self, faults: Iterable[Fault]) -> list[Job]:
        return [(fault, self._experimenter.naming.relations[fault.asset]) for fault in faults]

    def try_all(
        self, faults: Iterable[Fault], work: Iterable[Work], shadows: Sequence[PreparedShadow], started: float
    ) -> None:
        """Do the work that decides these faults, until the budget, counted from `started`, is spent."""

        def is_over() -> bool:
            return self._budget is not None and self.done > 0 and time.monotonic() - started >= self._budget.seconds

        self.left.update(map(_key, faults))
        self._progress(self.done, self.done + len(self.left))
        with closing(try_faults(shadows, work, is_over)) as trials:
            for trial in trials:
                experiment = self._experimenter.grader.grade(trial, self._control_of(trial.fault))
                self._ledger.record(experiment.model_copy(update={"swept": True}))
                if experiment.status is Status.ERROR:
                    self.errors.append(experiment)
                self.left.discard(experiment.key)
                self.done += 1
                self._progress(self.done, self.done + len(self.left))

    def with_result(self, faults: Iterable[Fault]) -> list[str]:
        """The keys of those for which the ledger has an experiment that holds."""
        without = self.left | {experiment.key for experiment in self.errors}
        return [key for key in map(_key, faults) if key not in without]

    def stored(self, keys: Iterable[str]) -> Iterator[Experiment]:
        return _stored(self._ledger, keys, self.rows)

    def _control_of(self, fault: Fault) -> str:
        """A hash of all that the fault's experiment rests on."""
        is_stall, prepared = isinstance(fault, StallSource), self._experimenter.prepared
        if (fault.asset, is_stall) not in self._controls:
            name = self._experimenter.naming.relations[fault.asset]
            found = stall_fingerprint(prepared, name) if is_stall else prepared.fingerprint(name)
            self._controls[fault.asset, is_stall] = found
        return self._controls[fault.asset, is_stall]

    def _holds(self, fault: Fault, control: str) -> bool:
        """Whether the ledger has this fault's experiment, on the same kind of rows, definitions and data."""
        known, method = self._ledger.experiment(_key(fault), self.rows), self._experimenter.prepared.rebuilder.method
        # Replay accepts what a slower method found. Whoever uses a slower one wants that one's answer.
        if known is None or (method.commits and known.rebuild != method):
            return False
        return known.control == control and not known.lapsed_by(self._experimenter.basis)


def _scorecard(experimenter: Experimenter, experiments: Iterable[Experiment]) -> Scorecard:
    relations, naming = experimenter.prepared.relations, experimenter.naming
    schema = {naming.asset(name): [column.name for column in relation.columns] for name, relation in relations.items()}
    return scorecard(experiments, _without_edges_of_partitions(experimenter), schema)


def _coverage(experimenter: Experimenter, experiments: Iterable[Experiment]) -> Coverage | None:
    if not experimenter.coverage:
        return None
    graph = experimenter.prepared.graph
    sources = {asset for asset, name in experimenter.naming.relations.items() if not graph.is_rebuilt(name)}
    return coverage_after(experimenter.coverage, experiments, sources)


def _by_column(faults: Sequence[Fault]) -> list[Fault]:
    """Put each column's faults side by side. They lead to the same SQL, of which only the latest is kept."""
    places = {place: n for n, place in enumerate(dict.fromkeys((f.asset, f.hit_column) for f in faults))}
    return sorted(faults, key=lambda fault: places[fault.asset, fault.hit_column])


def _without_edges_of_partitions(experimenter: Experimenter) -> Estate:
    """The catalog has no dataset for a partition, but an edge from one is no edge to what does not exist."""
    estate, relations = experimenter.inputs.estate, experimenter.prepared.relations.values()
    partitions = {str(partition.name).casefold() for relation in relations for partition in relation.partitions}
    dangling = tuple(edge for edge in estate.dangling if edge.upstream.casefold() not in partitions)
    return estate if dangling == estate.dangling else replace(estate, dangling=dangling)


def _worker_count(experimenter: Experimenter, experiments: int) -> int:
    per_worker = _COMMITTED_PER_WORKER if experimenter.prepared.rebuilder.method.commits else _ROLLED_BACK_PER_WORKER
    worthwhile = min(_cores(), _MOST_WORKERS, 1 + experiments // per_worker)
    return min(experimenter.inputs.config.experiment.workers or worthwhile, experiments)


def _key(fault: Fault) -> str:
    return digest(fault.to_json())


def _stored(ledger: Ledger, keys: Iterable[str], rows: RowKind) -> Iterator[Experiment]:
    return filter(None, (ledger.experiment(key, rows) for key in keys))


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
