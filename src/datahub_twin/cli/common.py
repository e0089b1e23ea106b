"""What every command shares: `--config`, `--json`, progress on stderr, and the way it ends."""

from __future__ import annotations

import functools
import io
import logging
import signal
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, NoReturn, ParamSpec

import click

from datahub_twin.cli.exits import COULD_NOT_RUN, exit_unread, exit_with, failure_message, is_failure
from datahub_twin.cli.output import scrubbed_renderable
from datahub_twin.phrases import emulated_notice
from datahub_twin.scrubbing import scrubbed_json

if TYPE_CHECKING:
    from rich.console import Console

    from datahub_twin.api.workspace import Workspace

P = ParamSpec("P")
JSON_VERSION = 1
LOCAL_NOTICE = "Catalog: Twin's local catalog, not a DataHub server."


@dataclass
class Invocation:
    """One run of a command."""

    config_file: Path
    as_json: bool
    resources: ExitStack
    rows: str | None = None
    has_printed: bool = False
    refresh: bool = False

    @functools.cached_property
    def workspace(self) -> Workspace:
        from datahub_twin.api.workspace import Workspace

        return self.resources.enter_context(Workspace.open(self.config_file, rows=self.rows, refresh=self.refresh))

    def document(self, result: Mapping[str, Any], *, timeless: bool = False) -> dict[str, Any]:
        """Add the keys that every command's JSON has. A `timeless` one gives the limit of the estate's age, not it."""
        workspace: Workspace | None = vars(self).get("workspace")
        local = workspace is not None and workspace.uses_local_catalog
        document = {"version": JSON_VERSION, **result, "local_catalog": local}
        if workspace and workspace.emulated:
            document["emulated"] = workspace.emulated.lower()
        if workspace and "ledger" in vars(workspace) and (damage := workspace.ledger.warnings()):
            document["ledger_damage"] = damage
        if workspace and "estate" in vars(workspace) and not local and workspace.config.catalog.max_age:
            document["estate_max_age_seconds"] = workspace.config.catalog.max_age
            if workspace.estate_age is not None and not timeless:
                document["estate_age_seconds"] = round(workspace.estate_age, 1)
        return document

    def show(self, document: Mapping[str, Any], render: Callable[[Console], None], *, timeless: bool = False) -> None:
        """Print the result: the document with `--json`, else whatever `render` draws."""
        document = self.document(document, timeless=timeless)
        if self.as_json:
            click.echo(scrubbed_json(document, indent=1))
            self.has_printed = True
            return
        out = console()
        render(out)
        if document["local_catalog"]:
            out.print(LOCAL_NOTICE, style="dim")
        workspace: Workspace | None = vars(self).get("workspace")
        if workspace and workspace.emulated:
            out.print(emulated_notice(workspace.emulated), style="dim")
        if workspace and workspace.estate_age is not None:
            from datahub_twin.api.estates import age_notice

            out.print(age_notice(workspace.estate_age), style="yellow")


def console(*, stderr: bool = False) -> Console:
    """A console on which text stays text: style it with `rich.text.Text`, never with markup."""
    from rich.console import Console

    on_terminal = (sys.stderr if stderr else sys.stdout).isatty()

    class TwinConsole(Console):
        def on_broken_pipe(self) -> None:
            # rich would exit with 1, which means that a gate failed.
            exit_unread()

        def render(self, renderable: Any, options: Any = None) -> Any:
            # Before a line is wrapped or cut, which would hide a secret from the search for it.
            return super().render(scrubbed_renderable(renderable), options)

    return TwinConsole(stderr=stderr, markup=False, emoji=False, highlight=False, width=None if on_terminal else 120)


def command(
    name: str | None = None, *, reads: bool = True
) -> Callable[[Callable[Concatenate[Invocation, P], None]], click.Command]:
    """Make a command of a function that takes an `Invocation` before its own options.

    One that `reads` the catalog gets `--refresh`.
    """

    def decorate(function: Callable[Concatenate[Invocation, P], None]) -> click.Command:
        @functools.wraps(function)
        def run(
            config_file: Path, as_json: bool, rows: str | None = None, refresh: bool = False, **options: Any
        ) -> None:
            invocation = Invocation(config_file, as_json, ExitStack(), rows, refresh=refresh)
            call: Callable[..., None] = function
            try:
                with invocation.resources:
                    call(invocation, **options)
            except BaseException as error:
                if not is_failure(error):
                    raise
                message = failure_message(error, vars(invocation).get("workspace"))
                if as_json and not invocation.has_printed:
                    click.echo(scrubbed_json({"version": JSON_VERSION, "status": "error", "error": message}))
                exit_with(f"Error: {message}", COULD_NOT_RUN)

        built = click.command(name or function.__name__)(run)
        if reads:
            built.params.append(
                click.Option(["--refresh"], is_flag=True, help="Read the catalog, even if the kept estate would do.")
            )
        built.params += [
            click.Option(
                ["--config", "config_file"],
                type=click.Path(path_type=Path),
                default="twin.yml",
                metavar="FILE",
                help="The config file (default: ./twin.yml).",
            ),
            click.Option(["--json", "as_json"], is_flag=True, help="Print one JSON document on stdout."),
        ]
        return built

    return decorate


class TwinGroup(click.Group):
    """Turns errors and signals into one message and an exit code, after everything has been cleaned up."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        _log_to_stderr()
        if isinstance(sys.stdout, io.TextIOWrapper):
            # A name may hold a character that the terminal's encoding lacks.
            sys.stdout.reconfigure(errors="backslashreplace")
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, _stop)
        try:
            return super().invoke(ctx)
        except (KeyboardInterrupt, click.Abort) as interruption:
            exit_with("Interrupted.", 128 + (interruption.args[0] if interruption.args else signal.SIGINT))
        except BaseException as error:
            if is_failure(error):
                exit_with(f"Error: {failure_message(error, None)}", COULD_NOT_RUN)
            if isinstance(error, BrokenPipeError):
                exit_unread()
            raise


def _stop(number: int, _: object) -> NoReturn:
    # As an interrupt, it also makes psycopg cancel the running statement.
    raise KeyboardInterrupt(number)


class _ProgressHandler(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._started = time.time()

    def emit(self, record: logging.LogRecord) -> None:
        label = "warning: " if record.levelno >= logging.WARNING else ""
        # sys.stderr is looked up each time, since a progress bar replaces it.
        print(f"[{record.created - self._started:5.1f}s] {label}{record.getMessage()}", file=sys.stderr)


def _log_to_stderr() -> None:
    logger = logging.getLogger("datahub_twin")
    logger.handlers = [_ProgressHandler()]
    logger.setLevel(logging.INFO)
    logger.propagate = False
    logging.getLogger("sqlglot").setLevel(logging.ERROR)
