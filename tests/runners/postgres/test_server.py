"""The private server, and where its programs come from."""

import signal
import subprocess
import sys

import psycopg
import pytest

from datahub_twin.errors import WarehouseError
from datahub_twin.runners.postgres import binaries
from datahub_twin.runners.postgres.empty_server import kept_files
from datahub_twin.runners.postgres.server import private_server
from tests.support.actions import until
from tests.support.commands import open_folder, processes_in

HOLDER = """
import time
from datahub_twin.runners.postgres.binaries import find_binaries
from datahub_twin.runners.postgres.server import private_server
with private_server(find_binaries()) as server:
    print(server.folder, flush=True)
    time.sleep(600)
"""


def test_only_its_owner_can_reach_it(postgres):
    assert postgres.folder.stat().st_mode & 0o077 == 0
    with postgres.address.connect() as connection:
        assert connection.execute("show listen_addresses").fetchone() == ("",)
    with pytest.raises(psycopg.OperationalError, match="password"):
        psycopg.connect(postgres.address.changed("a guess").conninfo)


def test_an_empty_servers_files_are_kept_and_made_anew_if_damaged(postgres, monkeypatch):
    def start():
        with private_server(postgres.binaries) as server, server.address.connect() as connection:
            return server.address.password, connection.execute("select * from pg_control_system()").fetchone()[2]

    with open_folder() as cache:
        monkeypatch.setenv("TWIN_CACHE_DIR", str(cache))
        (password, made), (other_password, copied) = start(), start()
        assert (copied, password != other_password) == (made, True)
        (kept_files(postgres.binaries) / "global/pg_control").unlink()
        assert start()[1] != made


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name)
def test_it_goes_with_its_process_however_that_ends(monkeypatch, number):
    with open_folder() as folder:
        monkeypatch.setenv("TMPDIR", str(folder))
        with subprocess.Popen([sys.executable, "-c", HOLDER], stdout=subprocess.PIPE, text=True) as holder:
            assert holder.stdout.readline().startswith(str(folder))
            assert "postgres" in processes_in(folder).values()
            holder.send_signal(number)
        until(lambda: not processes_in(folder) and not list(folder.iterdir()))


@pytest.mark.slow
def test_a_machine_without_postgres_gets_conda_forges_once(monkeypatch):
    with open_folder() as cache:
        monkeypatch.setenv("TWIN_CACHE_DIR", str(cache))
        monkeypatch.setenv("TWIN_POSTGRES_BIN", "")
        assert binaries.installed_binaries() is None
        installed = binaries.find_binaries(17)
        assert binaries.installed_binaries(17) == installed
        with private_server(installed) as server, server.address.connect() as connection:
            assert connection.info.server_version // 10_000 == 17


def test_a_cache_that_cannot_be_written_names_the_way_out(monkeypatch, tmp_path):
    (tmp_path / "a file").touch()
    monkeypatch.setenv("TWIN_CACHE_DIR", str(tmp_path / "a file"))
    monkeypatch.setenv("TWIN_POSTGRES_BIN", "")
    with pytest.raises(WarehouseError, match=r"no Postgres 16 server.*set TWIN_POSTGRES_BIN"):
        binaries.find_binaries(16)


def test_a_chosen_folder_without_the_programs_is_reported(monkeypatch, tmp_path, caplog):
    (tmp_path / "a file").touch()
    monkeypatch.setenv("TWIN_CACHE_DIR", str(tmp_path / "a file"))
    monkeypatch.setenv("TWIN_POSTGRES_BIN", str(tmp_path))
    with pytest.raises(WarehouseError):
        binaries.find_binaries(16)
    assert f"TWIN_POSTGRES_BIN is not used, since {tmp_path} lacks" in caplog.text
