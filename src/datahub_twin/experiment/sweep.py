"""The sweep: many experiments on one control, side by side, as far as the ledger lacks them."""

import logging
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from datahub_twin.errors import InputError
from datahub_twin.estate.model import Estate
from datahub_twin.evidence.coverage import Coverage
from datahub_twin.evidence.ledger import Ledger
from datahub_twin.evidence.records import Experiment, RowKind, Status
from datahub_twin.experiment.confirming import Confirmation
from datahub_twin.experiment.experimenter import Experimenter
from datahub_twin.experiment.generated import coverage_after
from datahub_twin.experiment.not_swept import NotSwept, not_swept
from datahub_twin.experiment.scorecard import Scorecard, scorecard
from datahub_twin.experiment.workers import Job, try_faults
from datahub_twin.faults.base import Fault
from datahub_twin.hashing import digest
from datahub_twin.phrases import listed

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
    """The sources that could not be faulted."""
    rows: RowKind = RowKind.FULL
    coverage: Coverage | None = None
    """None unless the rows were generated."""
    confirmations: Sequence[Confirmation] | None = None
    """None unless they were asked for."""

    def experiments(self) -> Iterator[Experiment]:
        yield from _stored(self._ledger, self.keys, self.rows)
        yield from self.errors


def faults_to_sweep(
    experimenter: Experimenter, kinds: Sequence[str], select: Sequence[str], named: Sequence[Fault] | None
) -> tuple[list[Fault], list[NotSwept]]:
    """Those of the `named` faults that still apply; or else all candidates of `kinds`, and the sources without any."""
    if named is None:
        faults = experimenter.candidates(kinds, select)
        left_out = not_swept(experimenter, faults, kinds, select)
        if not faults:
            why = listed(left_out, 5, lambda source: f"{source.asset} ({source.reason})")
            cause = "There is nothing to sweep: these faults apply to no table in scope."
            raise InputError(cause, f"Not swept: {why}." if why else "")
        return faults, left_out
    faults = []
    for fault in named:
        try:
            faults.append(experimenter.job(fault)[0])
        except InputError as error:
            # A fault that was queued earlier may name what the warehouse has since lost.
            log.warning("Skipping %s. %s", fault, error.cause)
    return faults, []


def run_sweep(
    experimenter: Experimenter,
    ledger: Ledger,
    faults: Sequence[Fault],
    *,
    budget: Budget | None = None,
    fresh: bool = False,
    progress: Progress = no_progress,
) -> Sweep:
    """Run and record each fault's experiment, unless the ledger has one that still holds and `fresh` is not set."""
    prepared, naming = experimenter.prepared, experimenter.naming
    controls = {asset: prepared.fingerprint(naming.relations[asset]) for asset in {fault.asset for fault in faults}}
    prepared.shadow.reset()
    todo = [fault for fault in faults if fresh or not _holds(experimenter, ledger, fault, controls[fault.asset])]
    if budget and todo:
        todo = budget.order(todo)
    reused, left = len(faults) - len(todo), set(map(_key, todo))
    log.info("Sweeping: %s experiments to run, %s reused from earlier evidence", len(todo), reused)
    errors, started = [], time.monotonic()

    def jobs() -> Iterator[Job]:
        for fault in todo:
            if budget and len(left) < len(todo) and time.monotonic() - started >= budget.seconds:
                return
            yield fault, naming.relations[fault.asset]

    progress(0, len(todo))
    with prepared.clones(_worker_count(experimenter, len(todo)) - 1) as clones:
        with closing(try_faults([prepared, *clones], jobs())) as trials:
            for trial in trials:
                experiment = experimenter.grader.grade(trial, controls[trial.fault.asset])
                ledger.record(experiment.model_copy(update={"swept": True}))
                if experiment.status is Status.ERROR:
                    errors.append(experiment)
                left.discard(experiment.key)
                progress(len(todo) - len(left), len(todo))
        seconds = time.monotonic() - started
    without_result = left | {experiment.key for experiment in errors}
    keys = [key for key in map(_key, faults) if key not in without_result]
    schema = {naming.asset(name): [c.name for c in relation.columns] for name, relation in prepared.relations.items()}
    rows, coverage = RowKind.of(experimenter.inputs.copied), experimenter.coverage
    sources = {asset for asset, name in naming.relations.items() if not prepared.graph.is_rebuilt(name)}
    return Sweep(
        keys=keys,
        errors=errors,
        ran=len(todo) - len(left),
        reused=reused,
        left=len(left),
        seconds=seconds,
        rebuild=prepared.rebuilder.name,
        notes=prepared.notes,
        scorecard=scorecard(_stored(ledger, keys, rows), _without_edges_of_partitions(experimenter), schema),
        _ledger=ledger,
        rows=rows,
        coverage=coverage_after(coverage, _stored(ledger, keys, rows), sources) if coverage else None,
    )


def _without_edges_of_partitions(experimenter: Experimenter) -> Estate:
    """The catalog has no dataset for a partition, but an edge from one is no edge to what does not exist."""
    estate, relations = experimenter.inputs.estate, experimenter.prepared.relations.values()
    partitions = {str(partition.name).casefold() for relation in relations for partition in relation.partitions}
    dangling = tuple(edge for edge in estate.dangling if edge.upstream.casefold() not in partitions)
    return estate if dangling == estate.dangling else replace(estate, dangling=dangling)


def _holds(experimenter: Experimenter, ledger: Ledger, fault: Fault, control: str) -> bool:
    """Whether the ledger has this fault's experiment, on the same kind of rows, definitions and data."""
    known = ledger.experiment(_key(fault), RowKind.of(experimenter.inputs.copied))
    method = experimenter.prepared.rebuilder.method
    # Replay accepts what a slower method found. Whoever uses a slower one wants that one's answer.
    if known is None or (method.commits and known.rebuild != method):
        return False
    return known.control == control and not known.lapsed_by(experimenter.basis)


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
