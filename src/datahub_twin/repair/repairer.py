"""From the evidence to proven patches, and to what they leave uncaught."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from functools import cache

from sqlglot import exp

from datahub_twin.config.repair import RepairConfig
from datahub_twin.dbt.project import DbtProject
from datahub_twin.errors import DbtError, InputError, TwinError
from datahub_twin.estate.urns import entity_id
from datahub_twin.evidence.records import Experiment, Noticed, RowKind
from datahub_twin.experiment.candidates import applicable_kinds
from datahub_twin.experiment.experimenter import Experimenter
from datahub_twin.experiment.not_swept import NotSwept
from datahub_twin.experiment.prepared import PreparedShadow
from datahub_twin.experiment.scorecard import scorecard
from datahub_twin.experiment.shares import in_small_share
from datahub_twin.experiment.sweep import Progress
from datahub_twin.faults.base import Fault
from datahub_twin.faults.kinds import KINDS, parse_fault
from datahub_twin.faults.values import FEW_VALUES
from datahub_twin.hashing import digest
from datahub_twin.names import RelationName
from datahub_twin.phrases import counted, listed
from datahub_twin.repair.candidates import Candidates, ValuesOf, is_allowed
from datahub_twin.repair.figures import UNNOTICED, Damaging, figures
from datahub_twin.repair.findings import Findings, Uncaught
from datahub_twin.repair.harm import FaultToCatch, fault_reader, reach_of
from datahub_twin.repair.healthy import HealthyRows
from datahub_twin.repair.keys import Keys
from datahub_twin.repair.patches import Patch, make_patches
from datahub_twin.repair.planner import Planner
from datahub_twin.repair.yaml_edit import CannotEdit
from datahub_twin.runners.protocol import Runner, StatementError

log = logging.getLogger(__name__)


def kinds_to_repair(named: Sequence[str], runner: Runner) -> list[str]:
    """By default, the kinds of fault that break no build: only those can be silent."""
    return applicable_kinds(named, (kind for kind, fault in KINDS.items() if not fault.effect.breaks_builds), runner)


@dataclass
class _Evidence:
    """What a repair keeps of the experiments, which may be too many to hold."""

    keys: set[str] = field(default_factory=set)
    damaging: list[Damaging] = field(default_factory=list)
    unnoticed: dict[str, FaultToCatch] = field(default_factory=dict)
    relied_on: set[tuple[RelationName, str]] = field(default_factory=set)

    def taking(self, experimenter: Experimenter, experiments: Iterable[Experiment]) -> Iterator[Experiment]:
        """Note each experiment whose fault still applies, and pass it on."""
        to_catch = fault_reader(experimenter)
        for experiment in experiments:
            try:
                # A newer release may have stored a kind of fault that this one lacks.
                fault = parse_fault(experiment.fault)
                assert isinstance(fault, Fault)
                job = experimenter.job(fault)
            except InputError:
                continue
            self.keys.add(experiment.key)
            if experiment.noticed:
                milder = digest(few.to_json()) if (few := in_small_share(experiment.fault)) else None
                reach = reach_of(experiment)
                self.damaging.append(Damaging(experiment.key, fault.kind, experiment.noticed, reach, milder))
                self.relied_on.add((job[1], job[0].hit_column or ""))
            if experiment.noticed in UNNOTICED:
                self.unnoticed[experiment.key] = to_catch(experiment, job)
            yield experiment


@dataclass(frozen=True)
class Repairer:
    experimenter: Experimenter
    project: DbtProject | None
    settings: RepairConfig
    progress: Progress
    on_generated_rows: Callable[[], AbstractContextManager[PreparedShadow]]
    """Opens a second shadow. It is needed only where a test would stand on a model."""

    def repair(
        self,
        experiments: Iterable[Experiment],
        faults: Sequence[Fault],
        not_swept: Sequence[NotSwept],
        *,
        only_those: bool,
    ) -> tuple[Findings, list[Patch]]:
        """Use the `experiments` that have not lapsed. `faults` are in scope; `only_those` leaves out all others."""
        experimenter, evidence = self.experimenter, _Evidence()
        wanted = {digest(fault.to_json()) for fault in faults}
        milder = {digest(few.to_json()) for fault in faults if (few := in_small_share(fault.to_json()))}
        in_scope = wanted | milder
        standing = (
            experiment
            for experiment in experiments
            if (experiment.key in in_scope or not only_those) and not experiment.lapsed_by(experimenter.basis)
        )
        card = scorecard(evidence.taking(experimenter, standing), experimenter.inputs.estate, {})
        if not evidence.keys and not faults and not_swept:
            why = listed(not_swept, 5, lambda source: f"{source.asset} ({source.reason})")
            raise InputError("There is nothing to repair: no source in scope gets a fault.", f"Not swept: {why}.")
        if not evidence.keys:
            fix = "Run `twin sweep`, or `twin repair` without --no-sweep." if wanted else "Check --faults and --select."
            raise InputError("There is no evidence to repair from: none was gathered, or all of it has lapsed.", fix)
        wanted |= milder & {each.milder for each in evidence.damaging if each.noticed is not Noticed.LOUD}
        findings = Findings(
            experiments=len(evidence.keys),
            not_run=len(wanted - evidence.keys),
            not_swept=tuple(not_swept),
            missing_edges=card.missing_edges,
            rows=card.rows,
            notes=experimenter.prepared.notes,
            copied=experimenter.inputs.copied,
        )
        try:
            findings, patches, uncaught = self._patch(findings, evidence)
        except CannotEdit as error:
            findings, patches = findings.model_copy(update={"not_patched": error.cause}), []
            uncaught = {key: fault.uncaught(error.cause) for key, fault in evidence.unnoticed.items()}
        total, by_kind = figures((each for each in evidence.damaging if each.milder not in evidence.keys), uncaught)
        whole_nulls, _ = figures((each for each in evidence.damaging if each.milder in evidence.keys), uncaught)
        left = tuple(sorted(uncaught.values(), key=lambda each: (-each.reach, str(each.fault))))
        counts = {"figures": total, "figures_by_kind": by_kind, "whole_nulls": whole_nulls, "uncaught": left}
        return findings.model_copy(update=counts), patches

    def _patch(self, findings: Findings, evidence: _Evidence) -> tuple[Findings, list[Patch], dict[str, Uncaught]]:
        """Raises `CannotEdit` for a project that can take no patch at all."""
        project, settings, rows = self.project, self.settings, RowKind.of(findings.copied)
        if project is None:
            raise CannotEdit("the config names no dbt project")
        planner = Planner(self.experimenter.prepared, self.experimenter.naming, project, evidence.unnoticed)
        planner.review.look_at_references()
        planner.review.look_at_columns(evidence.relied_on if settings.declare_columns else ())
        with ExitStack() as stack:
            nodes, values = planner.review.nodes, self._values_of(stack)
            candidates = Candidates(
                planner.probe, project.manifest, nodes, values, rows, on_few_rows=settings.on_few_rows
            )
            planner.screen(candidates, self.progress, everything=settings.all_faults)
        if rows is not RowKind.GENERATED:
            self._try_on_healthy_rows(planner, candidates.keys)
        try:
            drafted = planner.prove(settings.max_tests, self.progress)
        except DbtError as error:
            raise CannotEdit(f"dbt does not take the patched project: {error.cause}") from None
        declarations = (found.model_copy(update={"file": file}) for (_, found), file in drafted.declarations.items())
        tests = (
            test.model_copy(update={"confirmed": rows is not RowKind.GENERATED, "owners": self._owners(test.hurt)})
            for test in planner.proposed(drafted)
        )
        parts = {"tests": tests, "declarations": declarations, "advice": planner.advice}
        findings = findings.model_copy(update={name: tuple(part) for name, part in parts.items()})
        return findings, make_patches(drafted.draft.before, drafted.draft.after), planner.uncaught(drafted)

    def _try_on_healthy_rows(self, planner: Planner, keys: Keys) -> None:
        if not (tests := planner.tests_on_models()):
            return
        log.info("Trying %s on generated rows", counted(len(tests), "test on a model", "tests on models"))
        try:
            with self.on_generated_rows() as generated:
                healthy = HealthyRows(self.experimenter.prepared, keys, generated)
                objections = {test: healthy.objection_to(test) for test in tests}
        except TwinError as error:
            objections = dict.fromkeys(tests, f"its test is on a model, and needs generated rows: {error.cause}")
        for test, objection in objections.items():
            if objection:
                planner.rule_out(test, objection)

    def _owners(self, names: Iterable[str]) -> tuple[str, ...]:
        assets = self.experimenter.inputs.estate.assets
        owners = (owner for name in names if name in assets for owner in assets[name].owners if owner.active)
        return tuple(sorted({entity_id(owner.urn) for owner in owners}))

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
