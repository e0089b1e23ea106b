"""--verify in a shadow that builds from compiled SQL, and so runs none of dbt's materializations."""

import pytest

from datahub_twin.api.checking import check
from datahub_twin.api.workspace import Workspace
from datahub_twin.config import parse_config
from tests.support.emulation import need_adapter
from tests.support.experiments import estate_of, write_project


@pytest.mark.slow
def test_a_setting_that_only_the_materialization_reads_is_not_cleared(tmp_path):
    need_adapter("snowflake")
    files = {f"models/{name}.sql": "{{ config(materialized='table') }} select 1 as id" for name in ("kept", "tidied")}
    edited = {
        "models/kept.sql": "{{ config(materialized='table', cluster_by=['absent']) }} select 1 as id",
        "models/tidied.sql": "{{ config(materialized='table') }} select 1 as id, ifnull(2, 3) as more",
    }
    for name, texts in (("base", files), ("head", edited)):
        (write_project(tmp_path / name, texts) / "profiles.yml").unlink()
    warehouse = {"type": "emulated", "dialect": "snowflake", "database": "dwh", "rows": {"effort": 1}}
    sections = {"warehouse": warehouse, "dbt": {"project_dir": "head", "target_schema": "core"}}
    with Workspace(parse_config(sections, tmp_path, "the test"), tmp_path) as workspace:
        workspace.estate = estate_of()
        result = check(workspace, base=tmp_path / "base", verify=True)
    assert [(found.victim.lower(), found.doubt) for found in result.blocking] == [("core.kept", "build")]
    assert "does not try that" in result.blocking[0].why
