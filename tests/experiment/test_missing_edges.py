"""A missing edge is named only where the SQL, or an experiment on that input alone, proves it."""

import pytest

from datahub_twin.experiment.scorecard import scorecard
from datahub_twin.rank.findings import gather_findings
from tests.support.experiments import estate_of, experimenter_on, run
from tests.support.postgres import create_source

SQL = """
create table trips (id int, km int, day date);
insert into trips values (1, 5, '2024-03-01'), (2, 8, '2024-03-02');
create view logbook as select id, km, day, day + 1 as due from trips;
create view dated as select id, day from trips;
create view late as select l.id, l.km from logbook l join dated d on d.id = l.id where d.day > '2024-03-01';
create view bills as select id, due - 1 as sent from logbook;
create view same_day as select l.id, d.id as other from logbook l left join dated d on d.day = '2024-03-01';
create view counted as select count(*) as n from (select id, day from trips) t;
create view unlisted as select id, day as since from dated;
create view sampled as select l.id from logbook l, dated d, trips t tablesample system (100) where d.day = t.day;
create function days() returns bigint language sql as 'select count(day) from public.trips';
create view called as select 1 as one, days() as days;
"""
COPIES = "trips.id logbook.id, trips.day logbook.day, trips.day logbook.due, trips.id dated.id, trips.day dated.day"
OTHERS = (
    "logbook.id late.id, dated.id late.id, logbook.id bills.id, logbook.id same_day.id, dated.id same_day.other, "
    "trips.id counted.n, logbook.id sampled.id, trips.id called.one"
)
ESTATE = estate_of(
    column_edges=[[f"public.{end}" for end in pair.split()] for pair in f"{COPIES}, {OTHERS}".split(", ")]
)


@pytest.fixture(scope="module")
def experiments(postgres, tmp_path_factory):
    with experimenter_on(create_source(postgres, SQL), tmp_path_factory.mktemp("edges"), ESTATE) as experimenter:
        return [run(experimenter, kind, "trips", "day") for kind in ("null_column", "drop_column")]


def test_only_what_is_read_is_blamed_with_the_columns_that_it_feeds(experiments):
    assert experiments[0].observed["public.sampled"].outcome == "changed"
    edges = scorecard(experiments, ESTATE, {}).missing_edges
    assert {str(edge).replace("public.", ""): (edge.group, edge.feeds) for edge in edges} == {
        "dated.day -> late": ("join_or_filter", {"day": None}),
        "dated.day -> same_day": ("join_or_filter", {"day": ("other",)}),
        "trips.day -> counted": ("join_or_filter", {"day": ()}),
        "logbook.due -> bills": ("unknown_input", {"due": ("sent",)}),
        "dated.day -> unlisted": ("unknown_input", {"day": ("since",)}),
        "trips.day -> called": ("unknown_input", {"day": ("days",)}),
    }


def test_the_queue_takes_the_same_edges_as_settled(experiments):
    basis = experiments[0].basis | experiments[1].basis
    gaps = gather_findings(ESTATE, experiments[:1], basis).gaps
    assert {(gap.upstream, gap.column) for gap in gaps if gap.downstream == "public.late" and gap.column} == {
        ("public.dated", "day")
    }
    assert not [gap for gap in gaps if gap.downstream == "public.sampled"]
