"""The environment of the programs that Twin starts, and how the Python ones among them start."""

import atexit
import gc
import os
import runpy
import sys
from collections.abc import Mapping

NO_TELEMETRY = {
    "DATAHUB_TELEMETRY_ENABLED": "false",
    "DBT_SEND_ANONYMOUS_USAGE_STATS": "false",
    "DO_NOT_TRACK": "1",
    "FASTMCP_CHECK_FOR_UPDATES": "off",
}
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def silence_telemetry() -> None:
    """Turn telemetry off in this process. DataHub's SDK reads the setting when it is first imported."""
    os.environ.update(NO_TELEMETRY)


def child_environment(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    """Return this process's environment with telemetry off and `extra` laid over it."""
    return {**os.environ, **NO_TELEMETRY, **(extra or {})}


def collect_seldom() -> None:
    """Have this process look for garbage less often, and not at its end. It is for a process that is Twin's own.

    The libraries make many lasting objects as they load, and walking those would take a quarter of each start.
    """
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)


def python_command(module: str, *arguments: str) -> list[str]:
    """The command that runs a module as `python -P -m` does, after `collect_seldom`."""
    return [sys.executable, "-P", "-m", "datahub_twin.processes", module, *arguments]


if __name__ == "__main__":
    collect_seldom()
    runpy.run_module(sys.argv.pop(1), run_name="__main__", alter_sys=True)
