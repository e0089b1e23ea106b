"""Changes and failures that are not the fault's doing, beside real damage to the same models."""

import pytest

from datahub_twin.conformance.harness import fill, open_harness
from tests.runners.duckdb.source import DuckdbFile
from tests.support.experiments import damage, experimenter_on, run, write_project
from tests.support.postgres import create_source
from tests.support.ties import TIES, assert_ties_are_unstable

# A sequence outlives a rollback. So it stands for what moves between experiments: the time, and the server's load.
WAREHOUSE = """
create sequence minutes minvalue 0;
grant all on all sequences in schema public to public;
create function minute() returns bigint language sql as 'select last_value from public.minutes';
create function coin() returns float language sql as 'select random()';
create function lucky() returns bool language sql as 'select public.coin() < 1e-9';

create table timed as select i as id, i as amt, 'n' as note from generate_series(1, 4) i;
create materialized view stamped as select id, amt, minute() as at from timed;
create view newest as select max(at) as at from stamped;
create view recent as select id from timed where id > minute();
create view per_minute as select id / (1 - minute()) as rate from timed;

create table drawn as select i as id, i as amt, 'n' as note from generate_series(1, 100) i;
create view rare as select count(*) filter (where random() < 0.004) as n from drawn;
create view rare_in_function as select count(*) filter (where public.lucky()) as n, sum(amt) as total from drawn;
create view rare_rows as select id, amt from drawn where random() > 1e-9;
create view below_rare as select n > 50 as many from rare;
create view shuffled as select id, 'random()' as word from drawn order by random();

create table visits as select i % 3 as uid, i / 7 as day, 'kind ' || i as kind, -i as note, i as amt
    from generate_series(1, 12) i;
create materialized view by_note as select * from visits order by note;
create view latest as select distinct on (uid) uid, kind, note from by_note order by uid, day desc;
create view kinds as select kind, count(*) from latest group by 1;
create materialized view numbered as
    select kind, note, day, row_number() over (partition by uid order by day desc) as n from by_note;
create view first_kinds as select kind from numbered where n = 1;
"""
BUSY = """
create sequence load minvalue 0; create sequence burst minvalue 0;
grant all on all sequences in schema public to public;
create function queue() returns text language sql as 'select pg_sleep(last_value)::text from public.load';
create function queue_once() returns text language sql as
    $$ select pg_sleep(case when nextval('public.burst') = 100 then 9 else 0 end)::text $$;
create table busy as select 1 as id, 1 as amt, 'n' as note;
create materialized view queued as select id, queue() from busy;
create view below_queued as select id from queued;
create view notes as select note from busy;
create table costly as select 1 as id, 0.02 as seconds, 'n' as note;
create materialized view slowed as select pg_sleep(seconds)::text from costly;
create materialized view in_a_burst as select id, queue_once() from costly;
"""


def move(experimenter, sequence, value):
    with experimenter.prepared.shadow.savepoint():
        experimenter.prepared.shadow.execute(f"select setval('public.{sequence}', {value})", None)
    experimenter.prepared.shadow.reset()


def seen(experiment, name):
    found = experiment.observed[f"public.{name}"]
    return str(found.reason or found.outcome), found.columns, found.unstable_columns


@pytest.fixture(scope="module")
def opened(postgres, tmp_path_factory):
    source, root = create_source(postgres, WAREHOUSE), tmp_path_factory.mktemp("false")
    with experimenter_on(source, root) as experimenter:
        yield experimenter


@pytest.fixture
def experimenter(opened):
    yield opened
    move(opened, "minutes", 0)


def test_a_clock_inside_a_function_is_no_damage(experimenter):
    move(experimenter, "minutes", 1)
    first, again = (run(experimenter, "null_column", "timed", "note") for _ in range(2))
    assert (damage(first), first.noticed) == ({}, None)
    assert seen(first, "stamped") == ("unchanged", (), ("at",))
    assert [seen(first, name)[0] for name in ("newest", "recent", "per_minute")] == ["unstable", "unstable", "broken"]
    assert "without the fault" in first.observed["public.recent"].detail
    assert again.observed == first.observed


def test_real_damage_shows_beside_a_clock(experimenter):
    move(experimenter, "minutes", 2)
    experiment = run(experimenter, "scale_values", "timed", "amt")
    assert (damage(experiment), seen(experiment, "stamped")) == ({"stamped": "changed"}, ("changed", ("amt",), ("at",)))
    assert damage(run(experimenter, "drop_column", "timed", "amt")) == {"stamped": "failed", "newest": "blocked"}


def test_rare_randomness_is_unstable_every_time(experimenter):
    for _ in range(8):
        experiment = run(experimenter, "null_column", "drawn", "note")
        assert [seen(experiment, name)[0] for name in ("rare", "rare_rows", "below_rare")] == ["unstable"] * 3
        assert seen(experiment, "rare_in_function") == ("unchanged", (), ("n",))
        assert seen(experiment, "shuffled") == ("unchanged", (), ())
    assert "random()" in experiment.observed["public.rare"].detail


def test_real_damage_shows_beside_randomness(experimenter):
    experiment = run(experimenter, "scale_values", "drawn", "amt")
    assert damage(experiment) == {"rare_in_function": "changed", "rare_rows": "changed"}
    assert seen(experiment, "rare_in_function") == ("changed", ("total",), ("n",))


def test_what_depends_on_ties_is_unstable(experimenter):
    experiment = run(experimenter, "null_column", "visits", "note")
    assert damage(experiment) == {"by_note": "changed", "latest": "changed", "numbered": "changed"}
    assert seen(experiment, "latest") == ("changed", ("note",), ("kind",))
    for name in ("kinds", "first_kinds"):
        assert seen(experiment, name)[0] == "unstable"
        assert "another order" in experiment.observed[f"public.{name}"].detail


@pytest.mark.parametrize("column", ["day", "kind"])
def test_real_damage_shows_where_ties_were_found_before(experimenter, column):
    run(experimenter, "null_column", "visits", "note")
    assert {"latest", "kinds", "first_kinds"} <= damage(run(experimenter, "null_column", "visits", column)).keys()


@pytest.mark.slow
def test_a_time_out_counts_only_if_the_fault_causes_it(postgres, tmp_path):
    limits = {"statement_timeout": "1s"}
    with experimenter_on(create_source(postgres, BUSY), tmp_path, experiment=limits) as experimenter:
        slowed = run(experimenter, "scale_values", "costly", "seconds")
        assert (damage(slowed), slowed.noticed) == ({"slowed": "failed"}, "loud")

        move(experimenter, "burst", 99)
        assert damage(run(experimenter, "null_column", "costly", "note")) == {}

        move(experimenter, "load", 9)
        shared = run(experimenter, "null_column", "busy", "note")
        assert (damage(shared), shared.noticed, list(shared.not_run)) == (
            {"notes": "changed"},
            "unknown",
            ["public.queued"],
        )
        assert [seen(shared, name)[0] for name in ("queued", "below_queued")] == ["broken", "broken"]


TIED = """
create table visits as select 1 as uid, 'kind ' || i as kind, -i as note from generate_series(1, 2) i;
create materialized view by_note as select * from visits order by note;
"""
PROJECT = {
    "models/latest.sql": "{{ config(materialized='table') }} select distinct on (uid) kind, note from public.by_note",
    "models/kinds.sql": "{{ config(materialized='table') }} select kind from {{ ref('latest') }}",
    "tests/on_damaged.sql": "select * from {{ ref('latest') }} where kind <> 'kind 2'",
    "tests/on_undamaged.sql": "select * from {{ ref('kinds') }} where kind <> 'kind 2'",
    "tests/has_note.sql": "select * from {{ ref('latest') }} where note is null",
}


def test_a_test_that_fails_on_a_tie_catches_nothing(postgres, tmp_path):
    dbt = {"project_dir": write_project(tmp_path / "project", PROJECT)}
    with experimenter_on(create_source(postgres, TIED), tmp_path, dbt=dbt) as experimenter:
        experiment = run(experimenter, "null_column", "visits", "note")
    assert damage(experiment) == {"by_note": "changed", "latest": "changed"}
    assert (experiment.caught_by, list(experiment.not_run)) == (("has_note",), ["on_damaged"])


@pytest.mark.parametrize("rebuild", ["auto", "dbt"])
def test_ties_and_a_random_macro_on_duckdb(tmp_path, rebuild):
    fill(source := DuckdbFile(tmp_path), TIES)
    source.execute("create macro lucky() as random() < 1e-9")
    source.execute("create view rare as select count(*) filter (where lucky()) as n from visits")
    with open_harness(source, tmp_path, experiment={"rebuild": rebuild}) as harness:
        experiment = assert_ties_are_unstable(harness)
        assert harness.seen(experiment, "rare").reason == "unstable"
