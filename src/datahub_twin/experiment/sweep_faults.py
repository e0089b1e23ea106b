"""Which faults a sweep takes."""

import logging
from collections.abc import Sequence

from datahub_twin.errors import InputError
from datahub_twin.experiment.experimenter import Experimenter
from datahub_twin.experiment.not_swept import NotSwept, not_swept
from datahub_twin.experiment.stalls import apart_from_stalls
from datahub_twin.experiment.unread_tables import NOTHING_READS_IT, unread_tables
from datahub_twin.faults.base import Fault
from datahub_twin.phrases import listed
from datahub_twin.progress import slow_step

log = logging.getLogger(__name__)


def faults_to_sweep(
    experimenter: Experimenter, kinds: Sequence[str], select: Sequence[str], named: Sequence[Fault] | None
) -> tuple[list[Fault], list[NotSwept]]:
    """Those of the `named` faults that still apply; or else all candidates of `kinds`, and the sources without any."""
    if named is None:
        with slow_step("Finding the tables that nothing reads") as step:
            unread = set() if select else unread_tables(experimenter)
            prepared = experimenter.prepared
            prepared.control.learnt.never_stalled = apart_from_stalls(unread, prepared.relations)
            step.go_on("Listing the faults that suit each table")
            faults = experimenter.candidates(kinds, select, unread)
            left_out = not_swept(experimenter, faults, kinds, select, unread)
        if not faults and all(source.reason != NOTHING_READS_IT for source in left_out):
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
