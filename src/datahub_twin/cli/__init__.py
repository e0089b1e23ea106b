"""The `twin` command. Its modules parse, call and print, and import the stages only once a command runs."""

import click

from datahub_twin import __version__
from datahub_twin.cli.catalog import catalog
from datahub_twin.cli.check import check
from datahub_twin.cli.clean import clean
from datahub_twin.cli.common import TwinGroup
from datahub_twin.cli.demo import demo
from datahub_twin.cli.export import export
from datahub_twin.cli.ghosts import ghosts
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


@click.group(cls=TwinGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="twin")
def twin() -> None:
    """Chaos engineering for data platforms: break a copy of the warehouse, and grade what DataHub claims.

    Exit codes: 0 done, 1 a gate or a proof failed, 2 could not run.
    """


_SET_UP = (demo, init, doctor, catalog)
_STAGES = (read, rank, predict, next_command, run, sweep, ghosts, write, prove, unwrite)
_FINDINGS = (repair, report, check, nightly, status, rows, export, clean)
for _command in (*_SET_UP, *_STAGES, *_FINDINGS):
    twin.add_command(_command)


def main() -> None:
    silence_telemetry()
    collect_seldom()
    twin(prog_name="twin")
