"""HTTP: who may ask, how much they may send, and how a failure is told."""

import hmac
import json
import logging
import re
import socket
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any
from urllib.parse import parse_qs, urlsplit

from datahub_twin.local import routes
from datahub_twin.local.catalog import Catalog
from datahub_twin.local.wire import Refusal, Request

logger = logging.getLogger(__name__)

# The SDK keeps its batches under 15 MiB.
LARGEST_BODY_BYTES = 16 * 1024 * 1024
_LOOPBACK_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?", re.IGNORECASE)
_OPEN_PATHS = ("/health", "/config")
# What picking apart a request of the wrong shape raises.
_MALFORMED = (KeyError, TypeError, ValueError, AttributeError, OverflowError, RecursionError)


class Listener(ThreadingTCPServer):
    """Listens on the loopback interface, with a thread for each connection."""

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, port: int, catalog: Catalog, token: str | None, system_client: str | None) -> None:
        self.catalog = catalog
        self.token = token
        self.system_client = system_client
        self.connections: set[socket.socket] = set()
        super().__init__(("127.0.0.1", port), _Handler)

    def hang_up(self) -> None:
        """Close the connections that clients keep alive."""
        for connection in self.connections.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Handler(BaseHTTPRequestHandler):
    server: Listener
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    # An answer's head and body then go out together, and wake the client once.
    wbufsize = 64 * 1024

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        try:
            with suppress(ConnectionError):
                super().handle()
        finally:
            self.server.connections.discard(self.connection)

    def handle_expect_100(self) -> bool:
        super().handle_expect_100()
        self.wfile.flush()
        return True

    def finish(self) -> None:
        with suppress(ConnectionError):
            super().finish()

    def log_message(self, format: str, *args: Any) -> None:
        logger.debug(format, *args)

    def _respond(self) -> None:
        try:
            status, answer = 200, self._answer()
        except Refusal as refusal:
            status, answer = _failure(refusal.status, str(refusal))
        except _MALFORMED as error:
            logger.debug("Malformed request to %s", self.path, exc_info=True)
            status, answer = _failure(400, f"Malformed request: {type(error).__name__}: {error}")
        except ConnectionError:
            raise
        except Exception as error:
            logger.exception("The local catalog failed on %s", self.path)
            status, answer = _failure(500, f"The local catalog failed: {error}")
        body = json.dumps(answer, separators=(",", ":")).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        if self.close_connection:
            self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = do_OPTIONS = _respond

    def _answer(self) -> object:
        body = self._body()
        url = urlsplit(self.path)
        self._refuse_pages()
        is_system = self._is_system(url.path)
        query = parse_qs(url.query)
        handler, captures = routes.find(self.command, url.path, query.get("action", [""])[0])
        request = Request(captures, query, json.loads(body) if body else None, is_system)
        with self.server.catalog.transaction():
            return handler(self.server.catalog, request)

    def _body(self) -> bytes:
        length = self.headers.get("Content-Length", "0")
        if "Transfer-Encoding" in self.headers or not length.isdecimal():
            self.close_connection = True
            raise Refusal("A request needs a Content-Length", 411)
        if int(length) > LARGEST_BODY_BYTES:
            self.close_connection = True
            # A client that is still sending would see a reset in place of the answer.
            self.connection.settimeout(1)
            with suppress(TimeoutError):
                left = min(int(length), 4 * LARGEST_BODY_BYTES)
                while left and (chunk := self.rfile.read(min(left, 1 << 16))):
                    left -= len(chunk)
            raise Refusal(f"The request is larger than {LARGEST_BODY_BYTES} bytes", 413)
        return self.rfile.read(int(length))

    def _refuse_pages(self) -> None:
        # The catalog serves no pages, so any Origin is foreign; a foreign Host means DNS rebinding.
        from_page = "Origin" in self.headers or self.headers.get("Sec-Fetch-Site", "none") != "none"
        if from_page or not _LOOPBACK_HOST.fullmatch(self.headers.get("Host", "")):
            raise Refusal("The local catalog answers only programs on this machine, not web pages", 403)

    def _is_system(self, path: str) -> bool:
        """Return whether the request is the system user's, as all are without authentication. Refuse a stranger."""
        token, system_client = self.server.token, self.server.system_client
        # DataHub's system credentials are not encoded, unlike those of HTTP's own Basic scheme.
        if (token is None and system_client is None) or self._presents("Basic", system_client):
            return True
        if path in _OPEN_PATHS or self._presents("Bearer", token):
            return False
        raise Refusal("Unauthorized to perform this action.", 401)

    def _presents(self, scheme: str, secret: str | None) -> bool:
        given = self.headers.get("Authorization", "")
        return secret is not None and hmac.compare_digest(given.encode(), f"{scheme} {secret}".encode())


def _failure(status: int, message: str) -> tuple[int, object]:
    return status, {"status": status, "message": message}
