"""From the evidence to proven patches, and to what they leave uncaught."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cache

from sqlglot import exp

from datahub_twin.config.repair import RepairConfig
from datahub_twin.dbt.project import DbtProject
from datahub_twin.errors import InputError
from datahub_twin.evidence.records import Experiment, RowKind
from datahub_twin.experiment.candidates import applicable_kinds
from datahub_twin.experiment.experimenter import Experimenter
from datahub_twin.experiment.scorecard import scorecard
from datahub_twin.experiment.sweep import Progress
from datahub_twin.faults.base import Fault
from datahub_twin.faults.kinds import KINDS, parse_fault
from datahub_twin.faults.values import FEW_VALUES
from datahub_twin.hashing import digest
from datahub_twin.names import RelationName
from datahub_twin.repair.candidates import ValuesOf, is_allowed
from datahub_twin.repair.figures import UNNOTICED, Damaging, figures
from datahub_twin.repair.findings import Findings, Uncaught
from datahub_twin.repair.patches import Patch, make_patches
from datahub_twin.repair.planner import FaultToCatch, Planner, reach_of
from datahub_twin.runners.protocol import Runner, StatementError


def kinds_to_repair(named: Sequence[str], runner: Runner) -> list[str]:
    """By default, the kinds of fault that break no build: only those can be silent."""
    return applicable_kinds(named, (kind for kind, fault in KINDS.items() if not fault.effect.breaks_builds), runner)


@dataclass
class _Evidence:
    """What a repair keeps of the experiments, which may be too many to hold."""

    keys: set[str] = field(default_factory=set)
    damaging: list[Damaging] = field(default_factory=list)
    silent: dict[str, FaultToCatch] = field(default_factory=dict)
    relied_on: set[tuple[RelationName, str]] = field(default_factory=set)

    def taking(self, experimenter: Experimenter, experiments: Iterable[Experiment]) -> Iterator[Experiment]:
        """Note each experiment whose fault still applies, and pass it on."""
        for experiment in experiments:
            fault = parse_fault(experiment.fault)
            assert isinstance(fault, Fault)
            try:
                job = experimenter.job(fault)
            except InputError:
                continue
            self.keys.add(experiment.key)
            if experiment.noticed:
                self.damaging.append(Damaging(experiment.key, fault.kind, experiment.noticed, reach_of(experiment)))
                self.relied_on.add((job[1], job[0].hit_column or ""))
            if experiment.noticed in UNNOTICED:
                self.silent[experiment.key] = FaultToCatch.of(experiment, job, experimenter.naming)
            yield experiment


@dataclass(frozen=True)
class Repairer:
    experimenter: Experimenter
    project: DbtProject | None
    settings: RepairConfig
    progress: Progress

    def repair(
        self, experiments: Iterable[Experiment], faults: Sequence[Fault], *, only_those: bool
    ) -> tuple[Findings, list[Patch]]:
        """Use the `experiments` that have not lapsed. `faults` are in scope; `only_those` leaves out all others."""
        experimenter, evidence = self.experimenter, _Evidence()
        wanted = {digest(fault.to_json()) for fault in faults}
        standing = (
            experiment
            for experiment in experiments
            if (experiment.key in wanted or not only_those) and not experiment.lapsed_by(experimenter.basis)
        )
        card = scorecard(evidence.taking(experimenter, standing), experimenter.inputs.estate, {})
        if not evidence.keys:
            fix = "Run `twin sweep`, or `twin repair` without --no-sweep." if wanted else "Check --faults and --select."
            raise InputError("There is no evidence to repair from: none was gathered, or all of it has lapsed.", fix)
        findings = Findings(
            experiments=len(evidence.keys),
            not_run=len(wanted - evidence.keys),
            missing_edges=card.missing_edges,
            rows=card.rows,
            notes=experimenter.prepared.notes,
            copied=experimenter.inputs.copied,
        )
        if self.project:
            findings, patches, uncaught = self._patch(self.project, findings, evidence)
        else:
            patches = []
            uncaught = {
                key: Uncaught(fault=fault.job[0].to_json(), reach=fault.reach, why="the config names no dbt project")
                for key, fault in evidence.silent.items()
            }
        total, by_kind = figures(evidence.damaging, uncaught)
        left = tuple(sorted(uncaught.values(), key=lambda each: (-each.reach, str(each.fault))))
        return findings.model_copy(update={"figures": total, "figures_by_kind": by_kind, "uncaught": left}), patches

    def _patch(
        self, project: DbtProject, findings: Findings, evidence: _Evidence
    ) -> tuple[Findings, list[Patch], dict[str, Uncaught]]:
        planner = Planner(self.experimenter.prepared, self.experimenter.naming, project, evidence.silent)
        with ExitStack() as stack:
            planner.survey(evidence.relied_on, self._values_of(stack), self.progress)
        drafted = planner.prove(self.settings.max_tests, self.progress)
        declarations = (found.model_copy(update={"file": file}) for (_, found), file in drafted.declarations.items())
        confirmed = RowKind.GENERATED not in findings.copied
        tests = (test.model_copy(update={"confirmed": confirmed}) for test in planner.proposed(drafted))
        parts = {"tests": tests, "declarations": declarations, "advice": planner.advice}
        findings = findings.model_copy(update={name: tuple(part) for name, part in parts.items()})
        return findings, make_patches(drafted.draft.before, drafted.draft.after), planner.uncaught(drafted)

    def _values_of(self, stack: ExitStack) -> ValuesOf:
        """Nothing reads a value from the shadow, so those that the user allows come from the source."""
        runner = self.experimenter.inputs.runner
        reader = cache(lambda: stack.enter_context(runner.reader()))

        def values(table: RelationName, column: str) -> Sequence[object] | None:
            if not is_allowed(self.experimenter.naming.asset(table), column, self.settings.allow_values):
                return None
            name, source = (
                exp.column(column, quoted=True),
                exp.table_(table.table, table.schema, table.database, quoted=True),
            )
            query = exp.select(name).distinct().from_(source).where(exp.not_(name.is_(exp.null())))
            try:
                return [
                    value for (value,) in reader().execute(query.limit(FEW_VALUES + 1).sql(runner.dialect), None).rows
                ]
            except StatementError:
                return ()

        return values
