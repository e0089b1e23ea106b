"""`twin clean --purge-secrets`, on a ledger into which release 0.1.0 wrote parts of passwords."""

import base64
import gzip
import json
import re
import sqlite3
import subprocess
import sys
import zlib
from contextlib import closing
from pathlib import Path

import pytest

from datahub_twin import scrubbing
from datahub_twin.evidence.ledger import Ledger
from tests.support.secrets import no_known_secrets  # noqa: F401

CONFIG = "warehouse: {url: 'postgresql://twin:${PW}@127.0.0.1:1/shop'}"


@pytest.fixture
def path(twin, tmp_path, monkeypatch):
    """Of the three passwords, the config still knows the one whose piece has no @."""
    monkeypatch.setenv("PW", "Head2@marked-middle/rest")
    (tmp_path / "twin.yml").write_text(CONFIG)
    path = tmp_path / ".twin/evidence.db"
    with closing(sqlite3.connect(path)) as database:
        database.executescript(Path(__file__).with_name("leaked_by_0.1.0.sql").read_text())
    return path


def entries(path):
    """Each entry as text, with its compressed part unpacked."""
    with closing(sqlite3.connect(path)) as database:
        rows = database.execute("select id, kind, key, at, body from entries").fetchall()
    bodies = [json.loads(row[4]) for row in rows]
    bodies = [json.loads(zlib.decompress(base64.b64decode(b["zlib"]))) if "zlib" in b else b for b in bodies]
    return [json.dumps([row[:4], body]) for row, body in zip(rows, bodies, strict=True)]


def files_with_a_secret(folder):
    found = []
    for file in filter(Path.is_file, folder.rglob("*")):
        content = file.read_bytes()
        content += b"".join(gzip.decompress(base64.b64decode(b)) for b in re.findall(rb"H4sI[\w+/=]+", content))
        if b"marked-" in content:
            found.append(file.name)
    return sorted(found)


def test_it_takes_out_the_pieces_and_nothing_else(twin, path, tmp_path):
    assert twin("report").exit_code == 0
    (path.parent / "twin-crash-1.log").write_text("WarehouseError: login Head2%40marked-middle%2Frest refused\n")
    (path.parent / "dbt-cache.json").write_text('{"sql": "select \'Head2@marked-middle/rest\'"}')
    before = entries(path)
    assert {"evidence.db", "report.html", "LATEST.md"} <= set(files_with_a_secret(tmp_path))

    purged = json.loads(twin("clean", "--purge-secrets", "--json").stdout)["purged"]

    assert purged["entries"] == sum("marked-" in entry for entry in before) >= 6
    assert entries(path) == [re.sub(r"marked-\w+", "********", entry) for entry in before]
    assert files_with_a_secret(tmp_path) == []
    assert (path.parent / "twin-crash-1.log").read_text() == "WarehouseError: login ******** refused\n"
    assert not (path.parent / "dbt-cache.json").exists()
    report = json.loads(twin("report", "--json").stdout)
    assert (report["assets"], "ledger_damage" in report) == (4, False)
    assert "Changed 0 entries" in twin("clean", "--purge-secrets").stdout
    with closing(sqlite3.connect(path)) as database, pytest.raises(sqlite3.IntegrityError, match="append-only"):
        database.execute("update entries set body = '{}'")


def test_a_patch_that_holds_a_secret_is_named_and_left_as_it_is(twin, path):
    (path.parent / "repair").mkdir()
    for name, text in (("01-a.patch", " login: Head2@marked-middle/rest\n"), ("02-b.patch", "+ - not_null\n")):
        (path.parent / "repair" / name).write_text(text)
    [patch] = json.loads(twin("clean", "--purge-secrets", "--json").stdout)["purged"]["not_purged"]
    assert "marked-middle" in Path(patch).read_text()


def test_it_reaches_the_log_and_free_pages_of_a_ledger_that_is_open_elsewhere(twin, path, tmp_path, monkeypatch):
    with closing(Ledger(path)) as other:
        other.append("note", {"error": "refused marked-token-1", "padding": "x" * 9000})
        with closing(sqlite3.connect(path)) as database:
            database.executescript(
                "pragma secure_delete = off; create table old as select * from entries; drop table old;"
            )
        assert "evidence.db-wal" in files_with_a_secret(tmp_path)
        monkeypatch.setenv("DBT_ENV_SECRET_X", "marked-token-1")
        assert twin("clean", "--purge-secrets").exit_code == 0
        assert files_with_a_secret(tmp_path) == []
        assert (other.latest("note").body["error"], other.find_damage()) == ("refused ********", [])


@pytest.mark.parametrize("password", ["twin", "1", "public", "orders", "postgres"])
def test_a_password_that_is_also_a_name_or_a_number_changes_no_entry(twin, path, monkeypatch, password):
    twin("clean", "--purge-secrets")
    before = entries(path)
    monkeypatch.setenv("PW", password)
    assert "Changed 0 entries" in twin("clean", "--purge-secrets").stdout
    assert (password in scrubbing.known_secrets(), entries(path)) == (True, before)


KILLED_AT = """
import os, signal, sqlite3, sys
from pathlib import Path
from datahub_twin.evidence.purge import purge_ledger
connect = sqlite3.connect
def traced(*arguments, **options):
    database = connect(*arguments, **options)
    database.set_trace_callback(lambda sql: sql.startswith(sys.argv[2]) and os.kill(os.getpid(), signal.SIGKILL))
    return database
sqlite3.connect = traced
purge_ledger(Path(sys.argv[1]))
"""


@pytest.mark.parametrize("statement", ["create trigger", "vacuum", "pragma wal_checkpoint"])
def test_after_a_kill_the_ledger_is_whole_and_the_next_purge_finishes(twin, path, tmp_path, statement):
    before = entries(path)
    assert subprocess.run([sys.executable, "-c", KILLED_AT, path, statement]).returncode == -9
    with closing(sqlite3.connect(path)) as database, pytest.raises(sqlite3.IntegrityError, match="append-only"):
        database.execute("update entries set body = '{}'")
    assert twin("clean", "--purge-secrets").exit_code == 0
    assert entries(path) == [re.sub(r"marked-\w+", "********", entry) for entry in before]
    assert files_with_a_secret(tmp_path) == []
