"""Running the dbt program against a shadow."""

import json
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from datahub_twin.dbt.messages import node_error, project_error
from datahub_twin.errors import DbtError
from datahub_twin.paths import with_home
from datahub_twin.processes import python_command


@dataclass(frozen=True)
class NodeResult:
    status: str
    """dbt's word: `success`, `error` or `skipped`, and for tests `pass`, `warn` or `fail`."""
    error: str | None
    sql: str | None


@dataclass(frozen=True)
class Program:
    """dbt, set up for one copy of a project and one connection."""

    executable: str | None
    project: Path
    original: Path
    target: Path
    arguments: Sequence[str]
    environment: Mapping[str, str]

    def run(self, command: Sequence[str], selectors: Sequence[str] = ()) -> dict[str, NodeResult]:
        """Run a command and return each node's result. A node's failure is a result, not an exception."""
        results = self.target / "run_results.json"
        results.unlink(missing_ok=True)
        select = [word for selector in selectors for word in ("--select", selector)]
        done = subprocess.run(
            [*self._executable(), *command, *self.arguments, "--write-json", "--log-level=error", *select],
            cwd=self.project,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
        if not results.exists():
            raise project_error((done.stdout or done.stderr)[-2000:], self.project, self.original)
        return {
            result["unique_id"]: NodeResult(
                result["status"],
                node_error(result["message"] or "") if result["status"] == "error" else None,
                result.get("compiled_code"),
            )
            for result in json.loads(results.read_text(encoding="utf-8"))["results"]
        }

    def _executable(self) -> list[str]:
        if self.executable is None:
            return python_command("datahub_twin.dbt.quick_start")
        if found := shutil.which(with_home(self.executable)):
            return [str(Path(found).absolute())]
        raise DbtError(f"dbt.executable: there is no program {self.executable}.", "Give its full path.")
