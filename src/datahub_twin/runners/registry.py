"""Finding runners through their entry points."""

import re
import shlex
from collections.abc import Collection, Iterable
from importlib.metadata import Distribution, distribution, entry_points

from datahub_twin.errors import InputError, WarehouseError, suggest
from datahub_twin.runners.facts import Facts
from datahub_twin.runners.protocol import Runner
from datahub_twin.runners.snowflake import facts as snowflake
from datahub_twin.runners.spark import facts as spark

GROUP = "datahub_twin.runners"
_EXTRAS = ("bigquery", "databricks", "dbt", "duckdb", "emulated", "redshift", "snowflake", "spark")
_EXTRA_MARKER = re.compile(r"""extra\s*==\s*["']([^"']+)""")


def runner_class(name: str) -> type[Runner]:
    """Load the runner that `warehouse.type` names."""
    known = entry_points(group=GROUP)
    if name not in known.names:
        fix = suggest(name, known.names) or f"The installed ones are {', '.join(sorted(known.names))}."
        raise InputError(f"warehouse.type: there is no runner named {name}.", fix)
    entry = known[name]
    try:
        runner: type[Runner] = entry.load()
    except ImportError as error:
        if entry.module.startswith("datahub_twin."):
            fix = install_hint(name)
        else:
            needs = _requirements(entry.dist, entry.extras) if entry.dist else []
            fix = _pip_command(needs) if needs else f"Install what {entry.module} needs."
        raise WarehouseError(f"The {name} runner cannot be loaded: {error}.", fix) from error
    except AttributeError as error:
        fix = f"Its entry point names {entry.value}. Correct that, and install its package again."
        raise WarehouseError(f"The {name} runner cannot be loaded: {error}.", fix) from error
    return runner


def facts_of(runner: Runner | type[Runner]) -> Facts:
    """A runner that states none gets those that go with its dbt adapter."""
    by_adapter = {"snowflake": snowflake.FACTS, "spark": spark.FACTS}
    return getattr(runner, "facts", None) or by_adapter.get(runner.dbt_adapter, Facts())


def install_hint(name: str) -> str:
    """Give the command that installs what a warehouse's extra requires, or else the dbt adapter of that name.

    It never names Twin itself: on a package index, that name may be somebody else's.
    """
    extra = "dbt" if name == "postgres" else name
    if extra not in _EXTRAS:
        return _pip_command([f"dbt-{extra}"])
    return _pip_command(_requirements(distribution("datahub-twin"), [extra]))


def _requirements(package: Distribution, extras: Collection[str]) -> list[str]:
    """Return what these extras of an installed package require, such as `duckdb<2,>=1.5`."""
    found = []
    for line in package.requires or ():
        requirement, _, marker = line.partition(";")
        if (extra := _EXTRA_MARKER.search(marker)) and extra[1] in extras:
            found.append(requirement.strip())
    return found


def _pip_command(requirements: Iterable[str]) -> str:
    return f"Install it with: pip install {shlex.join(requirements)}"


def runner_for_url(url: str) -> str:
    """The name of the runner that a URL's scheme asks for. Without one, it is a DuckDB file's name, or libpq's."""
    if "://" not in url:
        is_duckdb = re.fullmatch(r".*\.(duckdb|ddb)|[^=]*\.db|md:.*", url, re.IGNORECASE)
        return "duckdb" if is_duckdb else "postgres"
    scheme = url.partition("://")[0].partition("+")[0].lower()
    return {"postgresql": "postgres", "sc": "spark"}.get(scheme, scheme)
