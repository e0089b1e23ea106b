"""The promise that the source's tables can be profiled."""

from pathlib import Path

from datahub_twin.api.profiling import take_profile
from datahub_twin.conformance.harness import fill, relation_of, workspace_of
from datahub_twin.conformance.source import Source

_LOADS = """
create table loads(id int, amt decimal(10, 2), note text, loaded_at timestamp);
insert into loads values
    (1, 100, 'a', cast('2024-01-01 10:00:00' as timestamp)), (2, 100, null, cast('2024-01-01 11:00:00' as timestamp)),
    (4, 100, 'a', cast('2024-01-03 10:00:00' as timestamp));
"""


class ProfileConformance:
    """For a runner that has a source."""

    def test_a_table_is_measured_and_held_against_its_profile(self, source: Source, tmp_path: Path) -> None:
        fill(source, _LOADS)
        asset = str(relation_of(source, "loads"))
        with workspace_of({"warehouse": source.warehouse}, tmp_path) as workspace:
            before = take_profile(workspace, only={asset})
            fill(source, "insert into loads select * from loads where id < 3")
            after = take_profile(workspace, earlier=before)
        assert (before.unprofiled, after.unprofiled) == ({}, {})
        key, amount, note, time = before.tables[asset].columns
        assert (key.density, amount.magnitude, note.values, note.distinct) == (0.75, 2, 2, 1)
        assert (time.span_hours, time.days, time.empty_days) == (48, 2, 1)
        now = after.tables[asset]
        assert (now.rows, now.duplicates, now.columns[-1].earlier_values) == (5, 2, 5)
        assert [(day.rows, day.duplicates, day.skipped_keys) for day in now.days] == [(4, 2, None), (1, 0, 1)]
