"""The gate for a pull request."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from datahub_twin.api.experimenter import experiment_inputs
from datahub_twin.api.workspace import Workspace
from datahub_twin.check.baseline import judged_against, load_baseline
from datahub_twin.check.gate import Gate
from datahub_twin.check.model import GateResult
from datahub_twin.check.opening import Opening, both_sides
from datahub_twin.config.repair import CheckConfig
from datahub_twin.errors import InputError
from datahub_twin.experiment.code import gather_code
from datahub_twin.experiment.links import with_links
from datahub_twin.experiment.naming import own_database
from datahub_twin.predict.model import Code
from datahub_twin.project.protocol import Project


def check(
    workspace: Workspace,
    *,
    base: Path | None = None,
    head: Path | None = None,
    changed: Sequence[str] = (),
    removed: Sequence[str] = (),
    verify: bool = False,
    update_baseline: bool = False,
    settings: CheckConfig | None = None,
    rebuild: str | None = None,
) -> GateResult:
    """Find what a change hurts. The gate has failed if the result has `blocking` findings.

    `base` and `head` are dbt manifests or project folders; `head` defaults to the configured project. Without them,
    `changed` and `removed` name assets or columns. `settings` replaces the config's `check` section.
    """
    settings = settings or workspace.config.check
    if bool(base) == bool(changed or removed) or (head and not base):
        fix = "Give --base MANIFEST [--head MANIFEST], or --changed NAME and --removed NAME."
        raise InputError("Say what has changed, in one of two ways.", fix)
    file = baseline_file(workspace, settings)
    baseline = load_baseline(file)
    with workspace.ledger.attempt("check") as summary, ExitStack() as stack:
        if base and verify and not workspace.dbt:
            raise InputError("--verify builds the change with dbt.", "Add a `dbt` section to the config.")
        # dbt parses both sides while the catalog is read.
        given = {"base": base, "head": head} if base else {}
        opening = [Opening(name, stack, workspace.dbt, path) for name, path in given.items()]
        gate = gate_of(workspace, verify=verify, rebuild=rebuild)
        result = gate.between(*both_sides(*opening)) if opening else gate.of_named(changed, removed)
        result = judged_against(result, baseline, settings, update=file if update_baseline else None)
        summary.update(changes=len(result.changes), findings=len(result.findings), blocking=len(result.blocking))
        return result


def gate_of(workspace: Workspace, *, verify: bool, rebuild: str | None = None) -> Gate:
    runner = workspace.runner if workspace.config.warehouse else None
    inputs = partial(experiment_inputs, workspace, rebuild) if verify else None
    return Gate(workspace.estate, runner, workspace.dbt, partial(_code_of, workspace), inputs)


def _code_of(workspace: Workspace, project: Project | None) -> Code:
    if project is None:
        return workspace.code()
    estate, runner = workspace.estate, workspace.runner
    code = gather_code(workspace.config, estate, project, runner.dialect, own_database(runner))
    return with_links(code, estate, runner)


def baseline_file(workspace: Workspace, settings: CheckConfig) -> Path:
    return settings.baseline or workspace.root / "twin-baseline.json"
