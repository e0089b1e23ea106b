"""The promise that experiments work on generated rows."""

from pathlib import Path

import pytest

from datahub_twin.conformance.harness import fill, open_harness
from datahub_twin.conformance.source import Source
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
        with open_harness(source, tmp_path, warehouse={**source.warehouse, "rows": {"mode": "generated"}}) as harness:
            # Only rows that both join and pass the filter can show this.
            experiment = harness.run("null_column", "orders", "status")
            assert harness.damage(experiment) == {"rev": "changed"}
            assert harness.seen(experiment, "notes").outcome == "unchanged"
            assert "generated" in experiment.copied
            assert harness.source_is_unchanged()
