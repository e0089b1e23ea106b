"""Workspaces over a real warehouse, with an estate that the test states itself."""

from contextlib import contextmanager

import yaml

from datahub_twin.api.experimenter import experiment_inputs, open_experimenter
from datahub_twin.api.workspace import Workspace
from datahub_twin.config import parse_config
from datahub_twin.conformance.dbt import write_project as conformance_project
from datahub_twin.conformance.harness import workspace_of
from datahub_twin.estate.model import Asset, AssetKind, ColumnEdge, Estate, Scope, TableEdge
from datahub_twin.experiment.experimenter import open_experimenter as open_for_question
from datahub_twin.experiment.scenarios import question_of
from datahub_twin.experiment.trial import try_fault
from datahub_twin.faults.kinds import parse_fault
from datahub_twin.names import RelationName


def estate_of(edges=(), column_edges=(), others=(), **fields):
    """`edges` are pairs of names; `column_edges` are pairs of `schema.table.column`."""
    columns = [ColumnEdge(*up.rsplit(".", 1), *down.rsplit(".", 1)) for up, down in column_edges]
    tables = {TableEdge(*pair) for pair in edges} | {TableEdge(edge.upstream, edge.downstream) for edge in columns}
    assets = {
        name: Asset(name, relation=RelationName(*name.split(".", 1))) if "." in name else Asset(name, AssetKind.CHART)
        for edge in tables
        for name in (edge.upstream, edge.downstream)
    } | {asset.name: asset for asset in others}
    return Estate(
        Scope("postgres"), dict(sorted(assets.items())), tuple(sorted(tables)), tuple(sorted(columns)), **fields
    )


def write_project(folder, files, *, project=None, output=None):
    """A dbt project whose profile builds into `public` as the role `builder`, with a password that is not set."""
    connection = {"type": "postgres", "host": "{{ env_var('NOT_SET_HOST') }}", "port": 5432, "user": "builder"}
    connection |= {"password": "{{ env_var('NOT_SET_PASSWORD') }}", "dbname": "x", "schema": "public", **(output or {})}
    files = {
        "dbt_project.yml": yaml.safe_dump({"name": "shop", "profile": "shop", "version": "1.0", **(project or {})}),
        "profiles.yml": yaml.safe_dump({"shop": {"target": "prod", "outputs": {"prod": connection}}}),
        **files,
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


@contextmanager
def workspace_on(source, root, estate=None, **sections):
    config = parse_config({"warehouse": source.warehouse, **sections}, root, "the test")
    with Workspace(config, root) as workspace:
        workspace.estate = estate or estate_of()
        yield workspace


@contextmanager
def experimenter_on(source, root, estate=None, rebuild=None, **sections):
    with (
        workspace_on(source, root, estate, **sections) as workspace,
        open_experimenter(workspace, rebuild) as experimenter,
    ):
        yield experimenter


def run(experimenter, kind, asset, column=None, **parameters):
    asset = asset if "." in asset else f"public.{asset}"
    fault, relation = experimenter.job(parse_fault({"kind": kind, "asset": asset, "column": column, **parameters}))
    return experimenter.grader.grade(try_fault(experimenter.prepared, fault, relation), "")


def damage(experiment):
    """The damaged assets' outcomes, by their names without `public.`."""
    assert experiment.status == "ran", experiment.detail
    return {name.removeprefix("public."): str(experiment.observed[name].outcome) for name in experiment.damaged}


def check_a_narrow_shadow(harness, root):
    """On plain models of the dbt conformance suite, a shadow for one fault builds less, and gives the same outcomes."""
    whole, source = harness.run("null_column", "custs", "region"), harness.source
    project = conformance_project(source, root / "project", None, ("wide", "ids", "eph", "mart", "regions"))
    with workspace_of({"warehouse": dict(source.warehouse), "dbt": {"project_dir": str(project)}}, root) as workspace:
        inputs, fault = experiment_inputs(workspace), parse_fault(whole.fault)
        with open_for_question(inputs, question_of(inputs, [fault])) as narrow:
            experiment = narrow.grader.grade(try_fault(narrow.prepared, *narrow.job(fault)), "")
            built = [key.table.lower() for key in narrow.prepared.control.baselines]
    assert built == ["regions"], built
    assert whole.damaged
    assert (experiment.observed, experiment.noticed) == (whole.observed, whole.noticed), experiment.observed
