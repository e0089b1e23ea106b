"""dbt's processes, forked from one that has imported dbt and has built the base once.

A child still reads and parses every file of its project. What it inherits is dbt's modules, and the results of pure
functions of a text: Jinja's syntax trees and compiled templates.
"""

import gc
import os
import signal
import subprocess
import sys
from contextlib import ExitStack
from multiprocessing import Pipe, get_context
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle, send_handle
from pathlib import Path
from unittest.mock import patch

import dbt_extractor

from datahub_twin.processes import child_environment, collect_seldom


class ForkedDbt:
    def __init__(self):
        self._channel, theirs = Pipe()
        with theirs:
            self._server = subprocess.Popen(
                [sys.executable, "-m", __name__, str(theirs.fileno())],
                cwd=Path(__file__).parents[2],
                env=child_environment(),
                pass_fds=[theirs.fileno()],
            )
        self.cpu_seconds = 0.0
        """Of the children that have ended."""

    def close(self):
        self._channel.close()
        self._server.wait()

    def warm_up(self, arguments):
        """As `run`, but in the process that the others are forked from."""
        self._channel.send(("warm up", arguments))
        return self._channel.recv()

    def run(self, arguments):
        """Run the dbt program, and return the ids of the nodes that fail, or `dbt` if it stops altogether."""
        ours, theirs = Pipe()
        with theirs:
            child = self._fork("program", theirs.fileno(), arguments, Path.cwd(), child_environment())
        with ours:
            failed = ours.recv()
        child.wait()
        return failed

    def start_worker(self, descriptor, arguments, project, environment):
        """It takes the place of `worker_client.start_worker`."""
        return self._fork("worker", descriptor, arguments, project, environment)

    def wait_for(self, pid):
        self._channel.send(("wait", pid))
        status, seconds = self._channel.recv()
        self.cpu_seconds += seconds
        return status

    def _fork(self, role, descriptor, arguments, folder, environment):
        self._channel.send(("fork", (role, list(arguments), folder, dict(environment))))
        send_handle(self._channel, descriptor, self._server.pid)
        return _Child(self, self._channel.recv())


class _Child:
    def __init__(self, parent, pid):
        self._parent, self._pid, self._status = parent, pid, None

    def kill(self):
        if self._status is None:
            os.kill(self._pid, signal.SIGKILL)

    def wait(self):
        if self._status is None:
            self._status = self._parent.wait_for(self._pid)
        return self._status


def _run_program(arguments):
    from dbt.cli.main import dbtRunner

    outcome = dbtRunner().invoke(arguments)
    results = getattr(outcome.result, "results", ())
    failed = [result.node.unique_id for result in results if str(result.status) in ("error", "fail", "runtime error")]
    return failed or ([] if outcome.success else ["dbt"])


def _extract(source):
    return dbt_extractor.py_extract_from_source(source)


def _warm_up(arguments):
    """dbt's static parser starts threads, for which a child would wait for ever. So here it runs in another process."""
    from dbt.adapters.factory import reset_adapters

    name, extract = "py_extract_from_source", dbt_extractor.py_extract_from_source
    users = [each for key, each in sys.modules.items() if key.startswith("dbt.") and vars(each).get(name) is extract]
    with get_context("fork").Pool(1) as pool, ExitStack() as stack:
        for module in users:
            stack.enter_context(patch.object(module, name, lambda source: pool.apply(_extract, [source])))
        failed = _run_program(arguments)
    reset_adapters()
    gc.freeze()
    return failed


def _be_child(descriptor, role, arguments, folder, environment):
    from datahub_twin.dbt import worker

    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.path[:0] = filter(None, environment.get("PYTHONPATH", "").split(os.pathsep))
    if role == "worker":
        sys.argv[1:] = [str(descriptor), *arguments]
        worker.main()
    else:
        Connection(descriptor).send(_run_program(arguments))


def _serve(channel):
    from dbt_common.clients.jinja import MacroFuzzEnvironment

    from datahub_twin.dbt import shortcuts, worker  # noqa: F401 The children need it.

    parse, trees = MacroFuzzEnvironment.parse, {}

    def parse_once(environment, source):
        if source not in trees:
            trees[source] = parse(environment, source)
        return trees[source]

    MacroFuzzEnvironment.parse = parse_once
    shortcuts.reuse_compiled_templates()
    while True:
        try:
            request, details = channel.recv()
        except EOFError:
            return
        if request == "warm up":
            channel.send(_warm_up(details))
        elif request == "wait":
            _, status, usage = os.wait4(details, 0)
            channel.send((os.waitstatus_to_exitcode(status), usage.ru_utime + usage.ru_stime))
        else:
            descriptor = recv_handle(channel)
            if not (pid := os.fork()):
                try:
                    channel.close()
                    _be_child(descriptor, *details)
                finally:
                    os._exit(0)
            os.close(descriptor)
            channel.send(pid)


if __name__ == "__main__":
    collect_seldom()
    _serve(Connection(int(sys.argv[1])))
