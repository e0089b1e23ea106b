"""Reading the output of a `COPY` in large blocks. psycopg yields each row, which costs more than both servers do."""

from collections.abc import Iterator

import psycopg
from psycopg import pq
from psycopg.errors import error_from_result

_BLOCK_BYTES = 64 * 1024
_ENDED, _NOT_YET = -1, 0


def blocks_of(rows: psycopg.Copy) -> Iterator[bytearray]:
    """Yield all that a `COPY TO STDOUT` sends, or raise the error that ends it."""
    connection = rows.connection.pgconn
    block = bytearray()
    while True:
        size, row = connection.get_copy_data(1)
        if size == _ENDED:
            _finish(rows)
            break
        # psycopg waits for the row, in a way that an interrupt can cancel.
        if size == _NOT_YET and not (row := rows.read()):  # type: ignore[assignment]
            break
        block += row
        if len(block) >= _BLOCK_BYTES:
            yield block
            block = bytearray()
    yield block


def _finish(rows: psycopg.Copy) -> None:
    for result in list(iter(rows.connection.pgconn.get_result, None)):
        if result.status != pq.ExecStatus.COMMAND_OK:
            raise error_from_result(result, encoding=rows.connection.info.encoding)
