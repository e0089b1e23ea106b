"""DuckDB estates for experiments on generated rows."""

import duckdb
import yaml
from click.testing import CliRunner

from datahub_twin.api.workspace import Workspace
from datahub_twin.cli import twin
from tests.support.experiments import estate_of


def duckdb_config(folder, sql, **rows):
    with duckdb.connect(folder / "shop.duckdb") as connection:
        connection.execute(sql)
    return {"warehouse": {"type": "duckdb", "url": "shop.duckdb", "rows": rows}}


def command_line(folder, config, monkeypatch):
    """Return a function that runs `twin` in this process, on an empty catalog, and gives all that it printed."""
    (folder / "twin.yml").write_text(yaml.safe_dump({"version": 1, **config}))
    monkeypatch.setattr(Workspace, "estate", estate_of())
    # The command would keep the logger and the signals to itself, for all later tests.
    monkeypatch.setattr("datahub_twin.cli.common._log_to_stderr", lambda: None)
    monkeypatch.setattr("datahub_twin.cli.common.signal.signal", lambda *_: None)

    def run(*arguments, exits=0):
        result = CliRunner().invoke(twin, [*map(str, arguments), "--config", str(folder / "twin.yml")])
        assert result.exit_code == exits, result.output
        return result.stdout

    return run
