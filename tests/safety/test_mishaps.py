"""A full disk, a shadow that dies, a signal, and two Twins in one workspace."""

import os
import shutil
import signal
import subprocess
import time
from contextlib import closing, contextmanager

import pytest

from datahub_twin import api
from datahub_twin.api.experimenter import open_experimenter
from datahub_twin.errors import WarehouseError, WorkspaceError
from datahub_twin.evidence.ledger import EXPERIMENT, Ledger
from datahub_twin.experiment.sweep import run_sweep
from tests.support.actions import until
from tests.support.commands import open_folder, processes_in
from tests.support.experiments import run, workspace_on
from tests.support.postgres import SHOP, create_source

IDS = "create view ids as select id from orders; create view counted as select count(*) from custs;"
NULLS = ["null_column"]


@contextmanager
def small_disk(megabytes):
    with open_folder() as folder:
        command = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m,mode=1777", "tmpfs", folder]
        if not shutil.which("mount") or subprocess.run(command, capture_output=True).returncode:
            pytest.skip("a really full disk needs the right to mount a tmpfs")
        try:
            yield folder
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


def fill(folder):
    with (folder / "ballast").open("wb", buffering=0) as file, pytest.raises(OSError, match="No space"):
        while True:
            file.write(bytes(4096))
    return folder / "ballast"


@pytest.mark.slow
def test_a_full_disk_under_the_ledger_stops_the_sweep_and_loses_nothing(postgres):
    source = create_source(postgres, SHOP + IDS)
    with small_disk(4) as disk:
        with workspace_on(source, disk) as workspace, pytest.raises(WorkspaceError, match=r"disk.*free disk space"):
            api.sweep(workspace, kinds=NULLS, progress=lambda done, total: done == 3 and fill(disk))
        (disk / "ballast").unlink()
        with workspace_on(source, disk) as workspace:
            result = api.sweep(workspace, kinds=NULLS)
            assert (result.reused, result.ran) == (3, 4)


def test_a_full_disk_under_the_shadow_is_no_damage(postgres, tmp_path, monkeypatch):
    source = create_source(postgres, SHOP + IDS)
    with small_disk(200) as disk:
        monkeypatch.setattr("tempfile.tempdir", str(disk))
        with workspace_on(source, tmp_path) as workspace, open_experimenter(workspace) as experimenter:
            ballast = fill(disk)
            with pytest.raises(WarehouseError, match="free memory and disk space"):
                run(experimenter, "null_column", "orders", "id")
        assert list(disk.iterdir()) == [ballast]


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.slow
def test_a_shadow_that_dies_is_no_damage_and_the_next_sweep_goes_on(postgres, tmp_path, workers):
    source = create_source(postgres, SHOP + IDS)
    with workspace_on(source, tmp_path, experiment={"workers": workers}) as workspace:
        with (
            pytest.raises(WarehouseError, match="the evidence so far is kept"),
            open_experimenter(workspace) as experimenter,
        ):
            server = experimenter.prepared.shadow._server.folder

            def crash(done, total):
                if done == 2:
                    os.kill(int((server / "data/postmaster.pid").read_text().split()[0]), signal.SIGQUIT)
                    until(lambda: "postgres" not in processes_in(server).values())

            run_sweep(experimenter, workspace.ledger, experimenter.candidates(NULLS), progress=crash)
        assert not server.exists()
        result = api.sweep(workspace, kinds=NULLS)
        assert result.reused >= 2
        assert [e.fault["column"] for e in result.experiments() if e.damaged] == ["id"]


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
def test_a_signal_ends_a_sweep_with_nothing_left_behind(twin, temporary, number):
    with closing(Ledger(twin.folder / ".twin/evidence.db")) as ledger:
        process = twin.start("sweep")
        while not ledger.last_id(EXPERIMENT) and process.poll() is None:
            time.sleep(0.002)
        process.send_signal(number)
        assert twin.finish(process, 128 + number).endswith("Interrupted.\n")
        assert list(ledger.attempts())[-1].error == "KeyboardInterrupt"
    assert list(temporary.iterdir()) == []
    until(lambda: not processes_in(temporary))


@pytest.mark.slow
def test_two_twins_share_a_workspace_and_clean_leaves_them_alone(twin, temporary):
    processes = [twin.start("sweep", "--faults", kinds) for kinds in ("null_column", "null_column,drop_column")]
    until(lambda: list(temporary.glob("twin-pg-*/data")))
    assert str(temporary) not in twin.run("clean")
    for process in processes:
        twin.finish(process)
    counts = twin.json("sweep", "--faults", "null_column,drop_column")["counts"]
    assert counts == {"ran": 0, "reused": 18, "left": 0, "errors": 0}
