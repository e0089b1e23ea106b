"""Building as a person would: commit, and run the dbt program on the shadow."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from datahub_twin.dbt.program import NodeResult
from datahub_twin.errors import DbtError
from datahub_twin.names import RelationName
from datahub_twin.project.model import Compiled, DataTest, Node, NodeKind
from datahub_twin.project.protocol import CheckStatus, OnlyInFull
from datahub_twin.runners.adopting import adopt_profile
from datahub_twin.runners.protocol import Shadow, StatementError

if TYPE_CHECKING:
    from datahub_twin.dbt.project import DbtProject

_ORDINARY_RUN = {NodeKind.MODEL: ["run"], NodeKind.SNAPSHOT: ["snapshot"]}
_FULL_BUILD = {NodeKind.MODEL: ["run", "--full-refresh"], NodeKind.SNAPSHOT: ["snapshot"]}
_STATUSES: dict[str, CheckStatus] = {"pass": "pass", "warn": "warn", "fail": "fail"}


class ProgramBuilder:
    notes = ()
    left_out = ()

    def __init__(self, project: "DbtProject", shadow: Shadow) -> None:
        adopt_profile(shadow, project.profile.output)
        self.role = shadow.dbt_role(project.profile.output)
        self._project, self._shadow = project, shadow
        self._program = project.program(shadow)

    def load(self, seeds: Sequence[Node]) -> Mapping[RelationName, str]:
        results = self._run(["seed", "--full-refresh"], seeds)
        return {seed.relation: error for seed in seeds if seed.id in results and (error := results[seed.id].error)}

    def start(self, *, again: bool) -> None:
        """The program runs its own hooks each time."""

    def build(self, models: Sequence[Node]) -> Mapping[RelationName, Compiled | StatementError]:
        results = self._run(_FULL_BUILD[models[0].kind], models)
        built: dict[RelationName, Compiled | StatementError] = {}
        for model in models:
            result = results.get(model.id)
            if result and result.status == "success":
                # The program does not say what a model's macros looked at, which is an input too.
                known = self._project.looked_at(model)
                built[model.relation] = known.model_copy(update={"sql": result.sql or ""})
            elif result and result.status != "skipped":
                built[model.relation] = StatementError(result.error or result.status)
        if not built:
            reason = next((result.error for result in results.values() if result.error), "it gave no reason")
            raise DbtError(f"dbt built none of the models that it was asked for: {reason}.", "Check its hooks.")
        return built

    def increment(self, model: Node) -> StatementError | None:
        result = self._run(_ORDINARY_RUN[model.kind], [model]).get(model.id)
        if result is None or result.status == "skipped":
            raise OnlyInFull("dbt skipped its ordinary run")
        return None if result.status == "success" else StatementError(result.error or result.status)

    def run_tests(self, tests: Sequence[DataTest]) -> Mapping[str, CheckStatus]:
        results = self._run(["test"], tests)
        return {test.id: _STATUSES.get(results[test.id].status, "error") for test in tests if test.id in results}

    def query_of(self, test: DataTest) -> None:
        """The program keeps it to itself."""

    def statements(self, model: Node, compiled: Compiled) -> list[str]:
        selector = self._project.run_settings.selectors[model.id]
        return [f"-- dbt {' '.join(_FULL_BUILD[model.kind])} --select {selector}\n{compiled.sql}"]

    def remember(self, compiled: Mapping[str, Compiled]) -> None:
        """The project has compiled every model already; see `build`."""

    def for_clone(self, shadow: Shadow) -> "ProgramBuilder":
        return ProgramBuilder(self._project, shadow)

    def _run(self, command: Sequence[str], nodes: Sequence[Node | DataTest]) -> dict[str, NodeResult]:
        if not nodes:
            # With no selector, dbt would run everything.
            return {}
        self._shadow.commit()
        selectors = [self._project.run_settings.selectors[node.id] for node in nodes]
        return self._program.run([*command, "--indirect-selection=empty"], selectors)
