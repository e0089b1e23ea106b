"""Running again the experiments whose evidence has lapsed. The ledger is their queue, so none can be lost."""

import logging
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from datahub_twin.errors import InputError
from datahub_twin.evidence.records import Experiment
from datahub_twin.evidence.scenarios import latest_by_scenario
from datahub_twin.faults.base import Fault
from datahub_twin.faults.kinds import parse_fault
from datahub_twin.hashing import digest
from datahub_twin.watch.job import Job

log = logging.getLogger(__name__)


class Lapsed(NamedTuple):
    fault: Fault
    key: str
    state: str
    """A hash of the fault and of today's definitions of what it rested on."""


class Reverifier:
    """Remembers the experiments that could not be run, and leaves them alone until their assets change again."""

    def __init__(self) -> None:
        self._set_aside: frozenset[str] = frozenset()

    def queued(self, job: Job) -> list[Lapsed]:
        """The lapsed experiments whose table and column the catalog still has."""
        if next(job.ledger.experiments(), None) is None:
            return []
        basis, found = job.basis(), {}
        for experiment in (*latest_by_scenario(job.ledger.scenario_experiments(), basis), *_lapsed(job, basis)):
            if experiment.lapsed_by(basis) and (fault := _still_possible(job, experiment)):
                state = digest(experiment.key, [basis.get(name) for name in sorted(experiment.basis)])
                found[experiment.key] = Lapsed(fault, experiment.key, state)
        return [lapsed for lapsed in found.values() if lapsed.state not in self._set_aside]

    def run(self, job: Job, budget: float, ran_one: Callable[[], None]) -> int:
        """Run the most telling first, on one shadow, and return how many are left."""
        _renew_scenarios(job)
        if not (queued := self.queued(job)):
            return 0
        faults = [lapsed.fault for lapsed in queued]

        def progress(done: int, _total: int) -> None:
            if done:
                ran_one()

        result = job.sweep(faults, budget, progress)
        _renew_scenarios(job)
        for experiment in result.errors:
            log.warning("An experiment on %s could not be run again: %s", experiment.asset, experiment.detail)
        remaining, failed = self.queued(job), {experiment.key for experiment in result.errors}
        given_up = {lapsed.state for lapsed in remaining if lapsed.key in failed or not result.left}
        self._set_aside |= given_up
        return len(remaining) - len(given_up)


def _lapsed(job: Job, basis: Mapping[str, str]) -> Iterator[Experiment]:
    return (experiment for experiment in job.ledger.experiments(basis) if experiment.lapsed_by(basis))


def _renew_scenarios(job: Job) -> None:
    """Record a new result of a lapsed scenario's fault under its name, so that its assertion and incidents follow."""
    basis = job.basis()
    for earlier in latest_by_scenario(job.ledger.scenario_experiments(), basis):
        latest = job.ledger.experiment(earlier.key, basis=basis)
        if latest and earlier.lapsed_by(basis) and not latest.lapsed_by(basis):
            name = {"scenario": earlier.scenario, "title": earlier.title, "swept": False}
            job.ledger.record(latest.model_copy(update=name))


def _still_possible(job: Job, experiment: Experiment) -> Fault | None:
    try:
        fault = parse_fault(experiment.fault)
        assert isinstance(fault, Fault)
        if fault.asset not in job.estate.assets:
            return None
        job.resolve_fault(fault)
    except InputError:
        return None
    return fault
