"""Confirming what generated rows showed, on a second shadow that holds real ones."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from datahub_twin.api.experimenter import experiment_inputs
from datahub_twin.api.workspace import Workspace, on_other_rows
from datahub_twin.config import Config
from datahub_twin.errors import InputError, TwinError
from datahub_twin.evidence.records import RowKind
from datahub_twin.experiment.confirming import Claim, Confirmation
from datahub_twin.experiment.experimenter import open_experimenter
from datahub_twin.experiment.sweep import Progress, run_sweep
from datahub_twin.faults.base import Fault
from datahub_twin.faults.kinds import parse_fault
from datahub_twin.hashing import digest
from datahub_twin.names import RelationName
from datahub_twin.phrases import counted

log = logging.getLogger(__name__)


def require_generated(config: Config) -> None:
    if config.warehouse and config.warehouse.dialect:
        raise InputError("--confirm needs real rows, and an emulated warehouse has none.", "Leave --confirm out.")
    if config.warehouse is None or config.warehouse.rows.mode != "generated":
        cause = "--confirm repeats on real rows what generated rows showed, and this sweep has no generated rows."
        raise InputError(cause, "Add --rows generated, or leave --confirm out.")


def confirm_claims(
    workspace: Workspace,
    claims: Sequence[Claim],
    rows_of: frozenset[RelationName] | None,
    rebuild: str | None,
    fresh: bool,
    progress: Progress,
) -> list[Confirmation]:
    """Run and record the claims' experiments on the config file's rows if those are a sample, else on all rows."""
    rows = RowKind.SAMPLE if workspace.configured_rows == "sample" else RowKind.FULL
    if not claims:
        return []
    log.info("Confirming %s on real rows", counted(len(claims), "finding"))
    faults: dict[str, Fault] = {}
    refused: dict[str, str] = {}
    try:
        with (
            on_other_rows(workspace, rows.value) as real,
            open_experimenter(replace(experiment_inputs(real, rebuild), rows_of=rows_of)) as experimenter,
        ):
            for claim in claims:
                fault = parse_fault(claim.fault)
                assert isinstance(fault, Fault)
                try:
                    experimenter.job(fault)
                    faults[digest(claim.fault)] = fault
                except InputError as error:
                    refused[digest(claim.fault)] = error.cause
            done = run_sweep(experimenter, workspace.ledger, [*faults.values()], fresh=fresh, progress=progress)
    except TwinError as error:
        # The sweep on generated rows stands, even where real ones may not be read or are too many.
        log.warning("%s", error)
        return [claim.not_tried(rows, error.cause) for claim in claims]
    found = {experiment.key: experiment for experiment in done.experiments()}
    return [
        claim.against(found[key]) if (key := digest(claim.fault)) in found else claim.not_tried(rows, refused[key])
        for claim in claims
    ]
