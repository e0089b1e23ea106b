"""The questions that people bring: can I drop this, what can damage it, what did, and what earns its keep?"""

from collections.abc import Callable
from pathlib import Path
from typing import Literal, TypeVar, overload

from datahub_twin.answers import audit as auditing
from datahub_twin.answers import impact as impacts
from datahub_twin.answers import why as threats
from datahub_twin.answers.model import Audit, Impact, Need, Reply, Suspects, Target, Threats
from datahub_twin.answers.suspects import RunOutcome, suspects
from datahub_twin.answers.targets import UnknownName
from datahub_twin.api.knowing import contents_of, knowledge_of, naming_of, predictor_of, target_named
from datahub_twin.api.profiling import require_source, take_profile
from datahub_twin.api.workspace import Workspace, last_estate
from datahub_twin.dbt.run_results import read_run_results
from datahub_twin.errors import InputError, WarehouseError
from datahub_twin.evidence.profile import stored_profile
from datahub_twin.evidence.records import Status
from datahub_twin.faults.scenario import Scenario
from datahub_twin.faults.values import NullColumn
from datahub_twin.phrases import duration
from datahub_twin.publish.identity import estate_id

R = TypeVar("R", bound=Reply)


def impact(workspace: Workspace, name: str, *, verify: bool = False) -> Impact:
    """Say what depends on an asset or `asset.column`. `verify` first drops it, and nulls a column, in a shadow."""

    def ask() -> Impact:
        knowledge = knowledge_of(workspace, predictor_of(workspace, renders=True))
        return impacts.impact(knowledge, target_named(workspace, knowledge, name))

    if verify:
        _verify(workspace, target_named(workspace, knowledge_of(workspace), name))
        return ask()
    # A new reader may have come since the catalog was read.
    return _on_last_estate(workspace, ask, needs_current=lambda answer: answer.verdict is Need.UNUSED)


def _verify(workspace: Workspace, target: Target) -> None:
    from datahub_twin.api.experiments import run_scenarios

    faults = [impacts.removal_of(target)]
    if target.column:
        faults.append(NullColumn(asset=target.asset, column=target.column))
    removal, *_ = run_scenarios(workspace, list(map(Scenario, faults)))
    if removal.status is Status.ERROR:
        raise WarehouseError(f"The experiment on {target} could not be carried out: {removal.detail}.")


@overload
def why(workspace: Workspace, name: str) -> Threats: ...
@overload
def why(workspace: Workspace, name: str, *, now: Literal[True], run_results: str | Path | None = None) -> Suspects: ...
def why(
    workspace: Workspace, name: str, *, now: bool = False, run_results: str | Path | None = None
) -> Threats | Suspects:
    """List the faults that can damage an asset or `asset.column`, the silent ones first.

    With `now`, hold the sources against their stored profile, and rank what has changed by whether it explains damage
    there, and the failures in dbt's `run_results`.
    """
    if now:
        return _on_last_estate(workspace, lambda: _why_now(workspace, name, run_results))
    if run_results:
        raise InputError("The results of a run only rank what has changed in the sources.", "Add --now.")

    def ask() -> Threats:
        # Rendering models for each column upstream would take minutes.
        knowledge = knowledge_of(workspace, predictor_of(workspace, renders=False))
        return threats.why(knowledge, target_named(workspace, knowledge, name))

    return _on_last_estate(workspace, ask)


def _why_now(workspace: Workspace, name: str, run_results: str | Path | None) -> Suspects:
    require_source(workspace)
    before = stored_profile(workspace.ledger, estate_id(workspace.scope))
    if before is None:
        fix = "Run `twin profile` while the sources are sound; a sweep on all the real rows stores one too."
        raise InputError("There is no stored profile of the sources to compare them with.", fix)
    run = _run_outcome(workspace, Path(run_results)) if run_results else None
    knowledge = knowledge_of(workspace, predictor_of(workspace, renders=False))
    target = target_named(workspace, knowledge, name)
    return suspects(knowledge, target, before, take_profile(workspace, earlier=before), run)


def audit(workspace: Workspace) -> Audit:
    """Say what each test catches, and which source columns and models nothing uses."""
    return _on_last_estate(workspace, lambda: auditing.audit(knowledge_of(workspace)))


def _on_last_estate(
    workspace: Workspace, ask: Callable[[], R], needs_current: Callable[[R], bool] = lambda _: False
) -> R:
    """Answer without reading a DataHub server again, and say how old the estate is; unless the answer needs a read."""
    with last_estate(workspace) as age:
        if age is None:
            return ask()
        old = f"The catalog was read {duration(age)} ago, and may have changed since. --refresh reads it now."
        try:
            answer = ask()
        except UnknownName as error:
            raise UnknownName(error.cause, f"{error.fix} {old}") from None
    if needs_current(answer):
        return ask()
    return answer.model_copy(update={"notes": (*answer.notes, old), "estate_age_seconds": round(age, 1)})


def _run_outcome(workspace: Workspace, file: Path) -> RunOutcome:
    results, contents, naming = read_run_results(file), contents_of(workspace), naming_of(workspace)
    names = {node.id: node.freshness.name if node.freshness else naming.asset(node.relation) for node in contents.nodes}
    names |= {test.id: test.name for test in contents.tests}
    known = [(names[node], has_failed) for node, has_failed in results.items() if node in names]
    if not known:
        fix = "Give the file of a `dbt build`, `dbt run` or `dbt test` of the project under `dbt` in the config."
        raise InputError(f"{file} names no model or test of this project.", fix)
    return RunOutcome(frozenset(name for name, _ in known), frozenset(name for name, failed in known if failed))
