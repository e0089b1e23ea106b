"""Running named faults on a prepared shadow, and grading them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from datahub_twin.errors import InputError
from datahub_twin.evidence.basis import basis_of
from datahub_twin.evidence.coverage import Coverage
from datahub_twin.experiment.candidates import candidate_faults
from datahub_twin.experiment.code import code_signatures, gather_code
from datahub_twin.experiment.grader import Grader
from datahub_twin.experiment.inputs import ExperimentInputs
from datahub_twin.experiment.links import with_links
from datahub_twin.experiment.naming import Naming, own_database
from datahub_twin.experiment.partitions import on_parent, with_partition_spelt
from datahub_twin.experiment.prepared import PreparedShadow, prepare_shadow
from datahub_twin.experiment.question import Question
from datahub_twin.experiment.targets import locate, spelt_as
from datahub_twin.experiment.trial import Job
from datahub_twin.faults.base import Fault
from datahub_twin.names import RelationName
from datahub_twin.predict.predictors import Predictors


@dataclass(frozen=True)
class Experimenter:
    inputs: ExperimentInputs
    prepared: PreparedShadow
    naming: Naming
    grader: Grader
    basis: Mapping[str, str]
    """For each asset, a hash of the definitions that evidence about it rests on."""

    @property
    def coverage(self) -> Coverage | None:
        """Of generated rows, as the generator saw it."""
        return self.prepared.generated.coverage if self.prepared.generated else None

    def job(self, fault: Fault) -> Job:
        """The fault with its names as the warehouse spells them, and the relation that it hits."""
        fault = on_parent(fault, self.prepared.relations)
        asset, relation = locate(self.inputs.runner, self.inputs.estate, self.naming, fault)
        if error := self.prepared.control.broken.get(relation):
            raise InputError(f"{asset} fails without any fault: {error}.", "Mend it first.")
        if relation not in self.prepared.relations:
            raise InputError(f"The warehouse has no table or view named {asset}.", "Load it, or name another asset.")
        described = self.prepared.relations[relation]
        return with_partition_spelt(spelt_as(fault, asset, described.columns), described), relation

    def candidates(
        self, kinds: Sequence[str], select: Sequence[str] = (), without: Collection[RelationName] = ()
    ) -> list[Fault]:
        """The faults of these kinds on every source table in scope, or on what `select` matches."""
        warehouse = self.inputs.config.warehouse
        schemas = warehouse.schemas if warehouse else ()
        return list(candidate_faults(self.prepared, self.naming, kinds, select, schemas, without))


@contextmanager
def open_experimenter(inputs: ExperimentInputs, question: Question | None = None) -> Iterator[Experimenter]:
    """Copy the warehouse and build the control, as `prepare_shadow` does."""
    config, runner, project, estate = inputs.config, inputs.runner, inputs.project, inputs.estate
    with prepare_shadow(inputs, project, question) as prepared:
        missing = (gap.relation for gap in prepared.shadow.gaps if gap.relation)
        naming = Naming(estate, own_database(runner), (*prepared.relations, *prepared.graph.models, *missing))
        code = gather_code(config, estate, project, runner.dialect, own_database(runner))
        predictors = Predictors(estate, with_links(code, estate, runner))
        basis = basis_of(estate, code_signatures(config, estate, project, own_database(runner)))
        grader = Grader(prepared, estate, naming, predictors, basis, inputs.copied, code.declared)
        yield Experimenter(inputs, prepared, naming, grader, basis)
