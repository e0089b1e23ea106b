"""One of the demo's faults once more, on generated rows."""

from dataclasses import dataclass

from datahub_twin.api.experimenter import open_experimenter
from datahub_twin.api.workspace import Workspace, on_other_rows
from datahub_twin.evidence.coverage import Coverage
from datahub_twin.evidence.records import Experiment
from datahub_twin.experiment.trial import try_fault
from datahub_twin.experiment.witness import Witness, find_witnesses
from datahub_twin.faults.base import Fault

# The default would show a few more dependencies, and take twice as long.
_EFFORT = 1


@dataclass(frozen=True)
class OnGeneratedRows:
    experiment: Experiment
    witnesses: list[Witness]
    coverage: Coverage


def on_generated_rows(workspace: Workspace, fault: Fault) -> OnGeneratedRows:
    """It is not recorded, so that the demo's ranking and report rest on real rows alone."""
    with on_other_rows(workspace, "generated", _EFFORT) as other, open_experimenter(other) as experimenter:
        assert experimenter.coverage
        trial = try_fault(experimenter.prepared, *experimenter.job(fault))
        witnesses = find_witnesses(experimenter.prepared, experimenter.naming, trial)
        return OnGeneratedRows(experimenter.grader.grade(trial, ""), list(witnesses), experimenter.coverage)
