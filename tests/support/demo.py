"""The demo estates as `twin demo` leaves them: built once in a test run, and copied for each user.

Building one takes most of a minute, so its users are marked slow. To keep the builds from one run to the next
while you work on something else, name a folder in TWIN_TEST_DEMOS. If TWIN_TEST_INSTALLS names the folder that
`.ci/installs` has filled, each estate is built by its own install of Twin there.
"""

import fcntl
import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import yaml

from datahub_twin.local.session import locked
from tests.support.commands import TWIN
from tests.support.relay import dead_proxy


@dataclass(frozen=True)
class Demo:
    """A workspace of one's own, with the catalog filled and the scenarios' evidence written to it."""

    folder: Path
    printed: dict
    """What `twin demo --json` printed."""

    @property
    def config(self):
        return self.folder / "twin.yml"

    def configure(self, section, **settings):
        config = yaml.safe_load(self.config.read_text())
        config.setdefault(section, {}).update(settings)
        self.config.write_text(yaml.safe_dump(config, sort_keys=False))


def copy_of_demo(tmp_path_factory, name="commerce"):
    built, printed = _build(_shared_folder(tmp_path_factory), name)
    return Demo(shutil.copytree(built, tmp_path_factory.mktemp(name) / "workspace"), printed)


def run_twin(*arguments, cwd=None, twin=TWIN):
    """Return what a command prints. It must succeed, although the shell names a proxy that is down."""
    with dead_proxy() as proxy:
        done = subprocess.run([twin, *arguments], cwd=cwd, env=os.environ | proxy, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def installed_twin(name):
    """The program of the install that is named after this estate, or else the checkout's."""
    installs = os.environ.get("TWIN_TEST_INSTALLS")
    return Path(installs, name, "bin/twin") if installs else TWIN


def _shared_folder(tmp_path_factory):
    base = tmp_path_factory.getbasetemp()
    of_this_run = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    folder = Path(os.environ.get("TWIN_TEST_DEMOS") or of_this_run / "demos").resolve()
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _build(shared, name):
    folder, printed = shared / name, shared / f"{name}.json"
    with locked(shared / f"{name}.lock", fcntl.LOCK_EX):
        if not printed.exists():
            shutil.rmtree(folder, ignore_errors=True)
            printed.write_text(run_twin("demo", name, "--dir", folder, "--json", cwd=shared, twin=installed_twin(name)))
    return folder, json.loads(printed.read_text())
