"""The promise that experiments work on generated rows."""

from pathlib import Path

import pytest

from datahub_twin.conformance.dbt import write_project
from datahub_twin.conformance.harness import Harness, fill, open_harness, relation_of, spelt
from datahub_twin.conformance.source import Source
from datahub_twin.experiment.trial import try_fault
from datahub_twin.experiment.witness import Witness, find_witnesses
from datahub_twin.faults.base import Fault
from datahub_twin.faults.values import ScaleValues
from datahub_twin.runners.registry import runner_class

_EMPTY_SHOP = """
create table orders(id int, cust int, amt decimal(10, 2), status text, note text);
create table custs(id int, region text);
create view rev as select region, sum(amt) as total from orders o join custs c on c.id = o.cust
    where status = 'paid' group by region;
create view notes as select note from orders;
"""


class GeneratedConformance:
    """It is skipped for a runner without `generated` among its `copy_options`."""

    def test_a_fault_has_the_right_victims_though_the_source_has_no_row(self, source: Source, tmp_path: Path) -> None:
        if "generated" not in runner_class(source.warehouse.get("type", "postgres")).copy_options:
            pytest.skip("the runner has no generated rows")
        fill(source, _EMPTY_SHOP)
        warehouse = {**source.warehouse, "rows": {"mode": "generated", "effort": 1}}
        project = {"project_dir": str(write_project(source, tmp_path / "project", None, ("eph", "mart")))}
        with open_harness(source, tmp_path, warehouse=warehouse, dbt=project) as harness:
            # Only rows that both join and pass the filter can show this.
            experiment = harness.run("null_column", "orders", "status")
            assert harness.damage(experiment) == {"rev": "changed"}
            assert harness.seen(experiment, "notes").outcome == "unchanged"
            assert "generated" in experiment.copied
            experiment = harness.run("null_column", "orders", "amt")
            assert harness.damage(experiment) == {"rev": "changed", "mart": "changed"}
            assert experiment.caught_by == ("not_null_mart_dbl",)
            rows = _witness(harness, "rev", ScaleValues(asset=f"{source.schema}.orders", column="amt")).rows
            total = spelt(source, "total")
            assert rows
            for row in rows:
                assert row.before
                assert row.after
                assert float(str(row.after[total])) == pytest.approx(100 * float(str(row.before[total])))
            assert harness.source_is_unchanged()


def _witness(harness: Harness, victim: str, fault: Fault) -> Witness:
    experimenter, name = harness.experimenter, str(relation_of(harness.source, victim))
    trial = try_fault(experimenter.prepared, *experimenter.job(fault))
    return next(
        each for each in find_witnesses(experimenter.prepared, experimenter.naming, trial) if each.asset == name
    )
