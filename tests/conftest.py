import re
import signal

import pytest
from hypothesis import settings

from datahub_twin.processes import collect_seldom, silence_telemetry
from datahub_twin.runners.postgres.binaries import find_binaries
from datahub_twin.runners.postgres.server import private_server
from tests.support.git import git
from tests.support.postgres import create_roles
from tests.support.programs import command_of

silence_telemetry()
collect_seldom()
# A shell's background job ignores SIGINT, and so would the programs that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("twin", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("twin")


_NEEDED_BY_FIXTURE = {"browser": "chromium", "cluster": "java"}
# Cases of the conformance suite, which cannot be marked where they are written. Each starts the dbt program.
_REPEATS = re.compile(r"test_third_party_runner.py::TestDbt::.*(\[drop_|test_a_hook)")
# Started last, one of these would keep a single core at work for minutes.
_LONGEST = ("tests/demo/", "tests/runners/test_loop.py", "tests/safety/", "tests/plugin/", "tests/local/test_own")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark the tests that reach an outside program through a fixture, or whose module imports the `git` helper.

    Also mark the repeats, and put the longest files first.
    """
    items.sort(key=lambda item: not item.nodeid.startswith(_LONGEST))
    for item in items:
        if _REPEATS.search(item.nodeid):
            item.add_marker(pytest.mark.repeats)
        for fixture in _NEEDED_BY_FIXTURE.keys() & item.fixturenames:
            item.add_marker(pytest.mark.needs(_NEEDED_BY_FIXTURE[fixture]))
        if getattr(item.module, "git", None) is git:
            item.add_marker(pytest.mark.needs("git"))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    for marker in item.iter_markers("needs"):
        for program in marker.args:
            command_of(program)


@pytest.fixture(scope="session")
def postgres():
    """A real server for source warehouses; see `tests.support.postgres.create_source`."""
    with private_server(find_binaries()) as server:
        create_roles(server)
        yield server
