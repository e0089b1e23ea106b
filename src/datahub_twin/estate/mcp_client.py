"""A synchronous client of DataHub's official MCP server."""

import json
import os
import textwrap
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from datahub_twin.config import CatalogConnection
from datahub_twin.errors import CatalogError
from datahub_twin.estate import direct
from datahub_twin.estate.access import SessionConnection, loopback_host
from datahub_twin.estate.forwarder import Forwarder
from datahub_twin.estate.mcp_process import ServerGoneError, ServerProcess
from datahub_twin.processes import child_environment, python_command
from datahub_twin.scrubbing import scrub

T = TypeVar("T")
R = TypeVar("R")

_SETTINGS = {
    # By default the server cuts its answers to fit a language model.
    "TOOL_RESPONSE_TOKEN_LIMIT": "100000000",
    "ENTITY_SCHEMA_TOKEN_BUDGET": "100000000",
    "QUERY_LENGTH_LIMIT": "10000000",
    "DATAHUB_MCP_DISABLE_DEFAULT_VIEW": "true",
    "SEMANTIC_SEARCH_ENABLED": "false",
    "TOOLS_IS_MUTATION_ENABLED": "false",
    "LOGURU_LEVEL": "CRITICAL",
    "FASTMCP_LOG_LEVEL": "CRITICAL",
    "DATAHUB_REST_EMITTER_DEFAULT_RETRY_MAX_TIMES": "1",
}
# An address or a login that the shell holds for another DataHub must not reach this one.
_FOREIGN_SETTINGS = ("DATAHUB_GMS_", "DATAHUB_AUTH_", "DATAHUB_SYSTEM_CLIENT_")


class McpClient:
    """Keeps one server process, from the first call until `close`, and replaces it if it dies.

    The functions of `estate.tools` and `estate.aspects` call its tools and check that the answers are whole.
    """

    def __init__(self, connection: CatalogConnection, *, fast: bool = False, deadline: float = 120) -> None:
        """`fast` starts the server through `fast_server`. `deadline` is the seconds that one call may take."""
        self.connection = connection
        self.direct = direct.Direct(connection)
        self.calls: Counter[str] = Counter()
        """How often each tool was called, retries included."""
        self._module = "datahub_twin.estate.fast_server" if fast else "mcp_server_datahub"
        self._deadline = deadline
        # Calls in flight hide the network, but not the server's own work.
        self._width = 2 if connection.is_local else 6
        self._lock = threading.Lock()
        self._process: ServerProcess | None = None
        self._forwarder: Forwarder | None = None
        self._closed = False

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    def close(self) -> None:
        self._closed = True
        self._stop()
        # A thread may have been about to start a new server. Once its own is stopped, it lets go of the lock.
        with self._lock:
            self._stop()
            if self._forwarder:
                self._forwarder.close()
        self.direct.close()

    def call(self, tool: str, /, problem: Callable[[Any], str | None] = lambda _: None, **arguments: Any) -> Any:
        """Return a tool's parsed answer. A failure, or an answer in which `problem` finds one, is tried again."""
        for pause in (*direct.PAUSES, None):
            answer, failure = self._attempt(tool, arguments)
            if not (failure := failure or problem(answer)):
                return answer
            if pause is not None:
                time.sleep(pause)
        self.direct.check()
        raise CatalogError(f"DataHub's MCP server failed in {tool}: {self._scrub(failure or '')}.", direct.TRY_LATER)

    def each(self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """Like `map`, with a few calls in flight and no more answers than that held at once."""
        pool = ThreadPoolExecutor(self._width, "twin-mcp")
        running: deque[Future[R]] = deque()
        try:
            for item in items:
                running.append(pool.submit(function, item))
                if len(running) > 2 * self._width:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _attempt(self, tool: str, arguments: dict[str, Any]) -> tuple[Any, str | None]:
        """Return the answer, or else why there is none."""
        try:
            process = self._running(tool)
            message = process.request("tools/call", {"name": tool, "arguments": arguments}, self._deadline)
        except ServerGoneError as error:
            return None, f"its process ended. {error}"
        except TimeoutError:
            self._stop()
            cause = f"DataHub's MCP server did not answer {tool} within {self._deadline:g} seconds."
            raise CatalogError(cause, f"Check the load on the catalog at {self.connection.url}.") from None
        if "error" in message:
            return None, str(message["error"].get("message"))
        text = "".join(part.get("text", "") for part in message["result"].get("content", ()))
        if message["result"].get("isError"):
            return None, text or "no reason given"
        try:
            return json.loads(text), None
        except ValueError:
            return None, "its answer is not JSON"

    def _running(self, tool: str) -> ServerProcess:
        with self._lock:
            if self._closed:
                raise CatalogError("The connection to the catalog has been closed.")
            self.calls[tool] += 1
            if self._process is None or self._process.gone:
                self._stop()
                process = self._process = ServerProcess(python_command(self._module), self._environment())
                try:
                    # While the server loads. Its own errors would come late, and name no cause.
                    self.direct.check()
                    process.initialize(max(self._deadline, 60))
                except BaseException:
                    process.stop()
                    raise
            return self._process

    def _stop(self) -> None:
        if self._process:
            self._process.stop()

    def _environment(self) -> dict[str, str]:
        connection = self.connection
        if isinstance(connection, SessionConnection):
            self._forwarder = self._forwarder or Forwarder(connection)
            connection = self._forwarder.entrance
        inherited = {name: v for name, v in child_environment().items() if not name.startswith(_FOREIGN_SETTINGS)}
        environment = {**inherited, **_SETTINGS, "DATAHUB_GMS_URL": connection.url}
        if host := loopback_host(connection.url):
            environment["no_proxy"] = host
        if connection.token:
            environment["DATAHUB_GMS_TOKEN"] = connection.token
            # The SDK would let a login in ~/.netrc replace the token.
            environment["NETRC"] = os.devnull
        return environment

    def _scrub(self, text: str) -> str:
        return textwrap.shorten(scrub(text), 400, placeholder=" [cut]").rstrip(".")
