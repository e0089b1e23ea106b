"""The `twin` command. Its modules parse, call and print, and import the stages only once a command runs."""

import click

from datahub_twin import __version__
from datahub_twin.cli.answers import audit, impact, profile, why
from datahub_twin.cli.catalog import catalog
from datahub_twin.cli.check import check
from datahub_twin.cli.clean import clean
from datahub_twin.cli.common import TwinGroup
from datahub_twin.cli.demo import demo
from datahub_twin.cli.export import export
from datahub_twin.cli.ghosts import ghosts
from datahub_twin.cli.mcp import mcp
from datahub_twin.cli.next import next_command
from datahub_twin.cli.nightly import nightly, status
from datahub_twin.cli.predict import predict
from datahub_twin.cli.publish import prove, unwrite, write
from datahub_twin.cli.rank import rank
from datahub_twin.cli.read import read
from datahub_twin.cli.repair import repair
from datahub_twin.cli.report import report
from datahub_twin.cli.rows import rows
from datahub_twin.cli.run import run
from datahub_twin.cli.setup import doctor, init
from datahub_twin.cli.sweep import sweep
from datahub_twin.processes import collect_seldom, silence_telemetry

_BY_PURPOSE = {
    "Get started": (demo, init, doctor, catalog),
    "Break a copy of the warehouse": (sweep, run, rows),
    "Ask a question": (impact, why, profile, audit, ghosts, mcp),
    "Look without breaking anything": (read, rank, predict, next_command),
    "Act on the findings": (report, repair, check),
    "Publish to DataHub": (write, prove, unwrite),
    "Keep it running": (nightly, status, export, clean),
}


class _GroupedByPurpose(TwinGroup):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for purpose, commands in _BY_PURPOSE.items():
            with formatter.section(purpose):
                formatter.write_dl([(str(each.name).ljust(width), _summary(each)) for each in commands])


def _summary(command: click.Command) -> str:
    """The first line of its help. click's own summary cuts a long one off."""
    return (command.help or "").partition("\n")[0]


@click.group(
    cls=_GroupedByPurpose,
    commands=[command for commands in _BY_PURPOSE.values() for command in commands],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="twin")
def twin() -> None:
    """Break a disposable copy of your warehouse, to learn what depends on what and which failures no test notices.

    Exit codes: 0 done, 1 a gate or a proof failed, 2 could not run.
    """


def main() -> None:
    silence_telemetry()
    collect_seldom()
    twin(prog_name="twin")
