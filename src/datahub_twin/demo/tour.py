"""Every stage of Twin, in order, on a demo estate."""

import logging
from contextlib import closing
from dataclasses import dataclass

from datahub_twin.api import publishing
from datahub_twin.api.cataloging import ingest_catalog
from datahub_twin.api.experiments import run_scenarios
from datahub_twin.api.reading import read
from datahub_twin.api.reporting import report
from datahub_twin.api.storing import rank_and_store
from datahub_twin.api.workspace import Workspace
from datahub_twin.demo.description import DemoEstate
from datahub_twin.demo.generated import OnGeneratedRows, on_generated_rows
from datahub_twin.demo.metadata import Activity, proposals
from datahub_twin.demo.migration import MigrationResult, run_migration
from datahub_twin.estate.reader import Reading
from datahub_twin.evidence.records import Experiment, Noticed, Status
from datahub_twin.faults.kinds import parse_fault
from datahub_twin.faults.scenario import load_scenario
from datahub_twin.faults.values import NullColumn
from datahub_twin.publish.gateway import Gateway
from datahub_twin.publish.plan import Written
from datahub_twin.publish.proof import Proof
from datahub_twin.rank.model import Ranking
from datahub_twin.report.writing import Report

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Tour:
    reading: Reading
    experiments: tuple[Experiment, ...]
    generated: OnGeneratedRows | None
    """The first silent null again. None if there is none."""
    ranking: Ranking
    """Made after the experiments, so it rests on their evidence."""
    migration: MigrationResult | None
    """None for an estate without machine learning."""
    written: Written
    proof: Proof
    report: Report

    @property
    def errors(self) -> list[Experiment]:
        """The experiments that could not be carried out."""
        return [experiment for experiment in self.experiments if experiment.status is Status.ERROR]


def fill_catalog(workspace: Workspace, estate: DemoEstate, activity: Activity) -> None:
    """Run DataHub's standard sources, then add what the company's people and other tools would."""
    ingest_catalog(workspace)
    log.info("Adding owners, tiers, dashboards and usage to the catalog")
    with closing(Gateway(workspace.catalog)) as gateway:
        gateway.send(proposals(estate, activity))


def take_tour(workspace: Workspace, estate: DemoEstate) -> Tour:
    """Read, predict, break, grade, write back and report, with the estate's own scenarios."""
    reading = read(workspace)
    experiments = run_scenarios(workspace, [load_scenario(file) for file in estate.scenario_files])
    silent = [each for each in experiments if each.noticed is Noticed.SILENT]
    fault = next((f for each in silent if isinstance(f := parse_fault(each.fault), NullColumn)), None)
    generated = on_generated_rows(workspace, fault) if fault else None
    log.info("Ranking the assets")
    ranking = rank_and_store(workspace)
    migration = (
        run_migration(workspace, (estate.folder / estate.ml.migration).read_text("utf-8")) if estate.ml else None
    )
    log.info("Writing the scores and the evidence to the catalog")
    written = publishing.write(workspace, ranking)
    log.info("Reading everything back")
    proof = publishing.prove(workspace, ranking)
    log.info("Writing the report")
    return Tour(reading, tuple(experiments), generated, ranking, migration, written, proof, report(workspace))
