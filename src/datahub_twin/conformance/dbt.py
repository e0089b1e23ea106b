"""Promises about faults under a small dbt project."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import ClassVar

import pytest
import yaml
from sqlglot import exp

from datahub_twin.conformance.harness import SHOP, Harness, fill, open_harness, relation_of, spelt
from datahub_twin.conformance.source import Source
from datahub_twin.errors import TwinError

_TABLE = "{{ config(materialized='table') }}"
_ORDERS = "{{ source('shop', 'orders') }}"
_MODELS = {
    "wide": f"{_TABLE} select * from {_ORDERS}",
    "ids": _TABLE + "select id from {{ ref('wide') }}",
    "notes": "select note from {{ ref('wide') }}",
    "loud_notes": "select upper(note) as note from {{ ref('notes') }}",
    "eph": "{{ config(materialized='ephemeral') }} select id, amt * 2 as dbl from " + _ORDERS,
    "mart": _TABLE + "select dbl from {{ ref('eph') }}",
    "inc": "{{ config(materialized='incremental') }} select id, amt from " + _ORDERS
    + "{% if is_incremental() %} where id > (select max(id) from {{ this }}) {% endif %}",
    "filled": _TABLE
    + "{% set names = adapter.get_columns_in_relation(source('shop', 'orders')) | map(attribute='name')"
    + " | map('lower') | list %}"
    + "select id, {{ 'note' if 'note' in names else \"'none' as note\" }} from " + _ORDERS,
    "regions": "select region from {{ source('shop', 'custs') }}",
}  # fmt: skip
_CASES: dict[tuple[str, ...], dict[str, str]] = {
    ("drop_column", "orders", "note"): {
        "wide": "changed",
        "filled": "changed",
        "notes": "failed",
        "loud_notes": "blocked",
    },
    ("drop_column", "orders", "amt"): {"wide": "changed", "mart": "failed", "inc": "failed"},
    ("null_column", "orders", "amt"): dict.fromkeys(("wide", "mart", "inc"), "changed"),
    ("drop_relation", "custs"): {"regions": "failed"},
}


def write_project(source: Source, folder: Path, hook: str | None, models: Iterable[str] = _MODELS) -> Path:
    """A project on the tables `orders` and `custs`, by default with each kind of model."""
    properties = {
        "sources": [{"name": "shop", "schema": source.schema, "tables": [{"name": "orders"}, {"name": "custs"}]}],
        "models": [
            {"name": "mart", "columns": [{"name": "dbl", "data_tests": ["not_null"]}]},
            {"name": "ids", "config": {"post_hook": [hook] if hook else []}},
        ],
    }
    files = {
        "dbt_project.yml": yaml.safe_dump({"name": "shop", "profile": "shop", "version": "1.0"}),
        "profiles.yml": yaml.safe_dump({"shop": {"target": "prod", "outputs": {"prod": dict(source.dbt_output)}}}),
        "models/properties.yml": yaml.safe_dump(properties),
        **{f"models/{name}.sql": _MODELS[name] for name in models},
    }
    (folder / "models").mkdir(parents=True)
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    return folder


class DbtConformance:
    rebuild: ClassVar[str] = "auto"
    """The config's `experiment.rebuild`. A runner that can replay is held to the promises under `dbt` too."""

    @pytest.fixture(scope="class")
    @classmethod
    def harness(cls, source: Source, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Harness]:
        fill(source, SHOP)
        root = tmp_path_factory.mktemp("dbt")
        project = {"project_dir": str(write_project(source, root / "project", source.traits.hook))}
        with open_harness(source, root, dbt=project, experiment={"rebuild": cls.rebuild}) as harness:
            yield harness

    def test_the_control_builds_every_model_the_same_way_twice(self, harness: Harness) -> None:
        control = harness.experimenter.prepared.control
        assert control.broken == {}
        assert len(control.baselines) == len(_MODELS) - 1
        assert [key for key, built in control.baselines.items() if built.masked or not built.summary.rows] == []
        assert [test.name for test in control.tests] == ["not_null_mart_dbl"]

    @pytest.mark.parametrize("fault", _CASES, ids=" ".join)
    def test_each_kind_of_model_gives_the_right_outcome(self, harness: Harness, fault: tuple[str, ...]) -> None:
        experiment = harness.run(*fault)
        assert harness.damage(experiment) == _CASES[fault]
        assert experiment.caught_by == (("not_null_mart_dbl",) if fault[0] == "null_column" else ())
        if fault[0] == "null_column":
            assert harness.seen(experiment, "wide").columns == (spelt(harness.source, "amt"),)
            assert not harness.seen(experiment, "mart").latent
            assert harness.seen(experiment, "inc").latent == harness.source.traits.incremental_models

    def test_a_hook_that_names_the_source_is_refused_or_kept_in_the_shadow(
        self, harness: Harness, tmp_path: Path
    ) -> None:
        source, runner = harness.source, harness.workspace.runner
        custs = exp.table_(spelt(source, "custs"), source.schema, runner.database, quoted=True).sql(runner.dialect)
        project = {"project_dir": str(write_project(source, tmp_path / "project", f"delete from {custs}"))}
        try:
            with open_harness(source, tmp_path, dbt=project, experiment={"rebuild": self.rebuild}) as other:
                prepared = other.experimenter.prepared
                ran_in_the_shadow = not prepared.shadow.summarise(relation_of(source, "custs")).rows
                assert ran_in_the_shadow or prepared.control.broken or "hook" in " ".join(prepared.notes)
                if prepared.rebuilder.builder.notes:
                    assert other.run("null_column", "custs", "region").noticed == "unknown"
        except TwinError as refusal:
            assert "hook" in str(refusal)
        assert harness.source_is_unchanged()

    def test_the_source_and_the_project_are_unchanged(self, harness: Harness) -> None:
        assert harness.source_is_unchanged()
        project = harness.workspace.root / "project"
        assert sorted(file.name for file in project.iterdir()) == ["dbt_project.yml", "models", "profiles.yml"]
