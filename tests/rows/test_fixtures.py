import json
from dataclasses import replace

import duckdb
import pytest

from datahub_twin.api.experimenter import open_experimenter
from datahub_twin.api.fixtures import write_rows
from datahub_twin.conformance.harness import workspace_of
from datahub_twin.errors import InputError
from datahub_twin.names import RelationName
from datahub_twin.rows.fixtures import file_names, write_fixtures
from tests.support.generated import duckdb_config

TABLES = """
create table typed(
    note text, n int, price decimal(20, 8), ratio double, ok boolean, day date, seen timestamp, hour time,
    span interval, key uuid, doc json, tags text[], place struct(city text, since date), body blob
);
create table "../odd name"(id int);
create view notes as select note from typed;
"""
ALWAYS = (".twin-rows.json", "twin_seeds.yml")
NOTES = ["", 'a "b", c', "two\nlines", " é\\ "]


@pytest.fixture(scope="module")
def estate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fixtures")
    return duckdb_config(folder, TABLES, effort=1, values={"main.typed.note": NOTES}), folder


@pytest.fixture(scope="module")
def prepared(estate):
    config, folder = estate
    warehouse = config["warehouse"] | {"rows": config["warehouse"]["rows"] | {"mode": "generated"}}
    with workspace_of({"warehouse": warehouse}, folder) as workspace, open_experimenter(workspace) as experimenter:
        return experimenter.prepared


@pytest.fixture
def generated(prepared):
    return prepared.generated


@pytest.fixture
def write(prepared):
    return lambda folder, generated: write_fixtures(folder, generated, prepared.relations, prepared.dialect)


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_a_warehouse_reads_back_each_value(generated, write, tmp_path):
    write(tmp_path, generated)
    with duckdb.connect() as connection:
        connection.execute(TABLES)
        read = connection.execute(
            """
            insert into typed select * replace (tags::json as tags, place::json as place, unhex(body) as body)
            from read_csv(?, header = true, all_varchar = true, allow_quoted_nulls = false) returning *
            """,
            [str(tmp_path / "main__typed.csv")],
        ).fetchall()
    rows = [(*row[:9], row[9] and str(row[9]), row[10] and json.loads(row[10]), *row[11:]) for row in read]
    assert rows == generated.rows[RelationName("main", "typed")]
    assert {row[0] for row in rows} >= set(NOTES)
    assert any(None in row for row in rows)


def test_the_bytes_are_the_same_from_a_workspace_of_real_rows(estate, generated, write, tmp_path):
    write(tmp_path / "first", generated)
    (estate[1] / ".twin" / "rows.json").unlink()
    with workspace_of(*estate) as workspace:
        write_rows(workspace, tmp_path / "second")
    assert contents(tmp_path / "first") == contents(tmp_path / "second")
    assert contents(tmp_path / "first").keys() == {*ALWAYS, "main__typed.csv", "main_____odd_name.csv"}


def test_only_its_own_files_are_replaced_or_removed(generated, write, tmp_path):
    (tmp_path / "mine.csv").write_text("mine")
    write(tmp_path, generated)
    fewer = replace(generated, rows={RelationName("main", "typed"): []})
    write(tmp_path, fewer)
    assert contents(tmp_path).keys() == {*ALWAYS, "main__typed.csv", "mine.csv"}
    assert contents(tmp_path)["main__typed.csv"].count(b"\n") == 1
    (tmp_path / "main__typed.csv").write_text("edited")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=r"main__typed\.csv, which Twin did not write"):
        write(tmp_path, generated)
    assert contents(tmp_path) == before
    write(tmp_path, replace(generated, rows={}))
    assert contents(tmp_path)["main__typed.csv"] == b"edited"


def test_names_stay_apart_and_short():
    names = file_names([RelationName("raw", table) for table in ("a b", "a_b", "A_B", "x" * 300, "x" * 301)])
    assert len(set(names.values())) == 5
    assert max(len(name.removesuffix(".csv")) for name in names.values()) == 63
