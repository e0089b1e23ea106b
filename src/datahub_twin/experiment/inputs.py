"""All that experiments start from."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from datahub_twin.config import Config
from datahub_twin.estate.model import Estate
from datahub_twin.evidence.records import EMULATED
from datahub_twin.experiment.code import declared_by
from datahub_twin.experiment.naming import own_database
from datahub_twin.experiment.needs import needs_of
from datahub_twin.names import RelationName
from datahub_twin.project.consumers import Consumer, catalog_queries, mapped_consumers
from datahub_twin.project.protocol import Project
from datahub_twin.runners.protocol import Needs, Relation, Runner


@dataclass(frozen=True)
class ExperimentInputs:
    config: Config
    runner: Runner
    project: Project
    estate: Estate
    state_dir: Path
    rebuild: str | None = None
    """Overrides the config's `experiment.rebuild`."""
    rows_of: frozenset[RelationName] | None = None
    """The only relations whose real rows are needed, where that is fewer than all in scope."""

    @property
    def may_replay(self) -> bool:
        return (self.rebuild or self.config.experiment.rebuild) != "dbt"

    @cached_property
    def consumers(self) -> list[Consumer]:
        declared = declared_by(self.project, self.estate, own_database(self.runner)).consumers
        return [
            *mapped_consumers(self.config, self.estate),
            *declared,
            *catalog_queries(self.estate, self.runner.dialect),
        ]

    @cached_property
    def relations(self) -> Mapping[RelationName, Relation]:
        """As the source has them."""
        return self.runner.describe()

    @cached_property
    def needs(self) -> Needs:
        assert self.config.warehouse
        needs = needs_of(self.config.warehouse, self.runner, self.project, self.state_dir, self.consumers, self.estate)
        return needs if self.rows_of is None else replace(needs, rows_of=self.rows_of)

    @property
    def copied(self) -> tuple[str, ...]:
        """How the shadow is less than a full copy, in the words of `Experiment.copied`."""
        assert self.config.warehouse
        words: list[str] = []
        if self.config.warehouse.rows.mode != "full":
            words.append(self.config.warehouse.rows.mode)
        if self.needs.personal:
            words.append("masked")
        if self.config.warehouse.dialect:
            words.append(EMULATED)
        return tuple(words)
