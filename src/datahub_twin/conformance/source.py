"""What a runner's author gives the suite: a warehouse to fill, and how it differs from others."""

import json
import os
import subprocess
import sys
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from datahub_twin.names import RelationName

_KILLED_RUN = """
import json, os, pathlib, signal, sys
from datahub_twin.conformance.harness import break_and_then
break_and_then(json.load(sys.stdin), pathlib.Path(sys.argv[1]), lambda: os.kill(os.getpid(), signal.SIGKILL))
"""


@dataclass(frozen=True)
class Traits:
    """Where warehouses rightly differ. The defaults are Postgres's."""

    upper_case: bool = False
    """Names without quotes are stored in upper case."""
    odd_table: str = 'Odd "name". %s'
    """The oddest name that a table may have."""
    odd_column: str = "a b;--'é"
    """The oddest name that a column may have."""
    case_tells_columns_apart: bool = True
    """One table can have both `"Rate"` and `"rate"`."""
    views_store_star: bool = True
    """A view's `select *` is expanded when the view is made, so the view fails when its input loses any column."""
    text_adds_up: bool = False
    """`sum` takes text that holds numbers."""
    json_type: str | None = "json"
    """sqlglot's name for the type in which faults can reach a key; None if there is none."""
    incremental_models: bool = True
    """dbt's incremental models can be run on what they hold, so that latent damage is told from the rest."""
    hook: str | None = "analyze {{ this }}"
    """A harmless dbt post-hook of a table; None if hooks are not run."""
    declares_keys: bool = True
    """A table can declare `not null`, and primary, unique and foreign keys."""
    keeps_row_order: bool = True
    """A small table gives its rows in the order in which they were written."""


class Source(ABC):
    """A source warehouse with one empty schema, which the suite fills."""

    traits: Traits = Traits()
    schema: str
    """That schema, as the warehouse spells it. It needs no quotes."""

    @property
    @abstractmethod
    def warehouse(self) -> Mapping[str, Any]:
        """The `warehouse` section of a config, as JSON could hold it."""

    @property
    @abstractmethod
    def dbt_output(self) -> Mapping[str, Any]:
        """The output of a dbt profile that builds into `schema`."""

    @abstractmethod
    def execute(self, sql: str) -> Sequence[Sequence[Any]]:
        """Run one statement in the warehouse's dialect as the schema's owner, commit, and return any rows."""

    @abstractmethod
    def objects(self) -> Collection[str]:
        """Name all that a run could leave behind outside the temporary folder: databases, schemas, roles, files."""

    def seal(self, table: RelationName) -> None:  # noqa: B027
        """Make any read of a table's rows by Twin fail, and leave its definition readable.

        With it, the suite proves that no row is read for generated rows. Without it, only that none shows.
        """

    def kill_a_run(self, config: Mapping[str, Any], root: Path, temporary: Path) -> None:
        """Have a process die in mid-experiment. Override it for a warehouse that a second process cannot reach."""
        done = subprocess.run(
            [sys.executable, "-c", _KILLED_RUN, str(root)],
            input=json.dumps(config),
            env={**os.environ, "TMPDIR": str(temporary)},
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode != -9:
            raise AssertionError(f"The run ended before it could be killed: {done.stderr}")
