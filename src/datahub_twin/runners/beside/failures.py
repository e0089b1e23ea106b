"""Telling the failure of Twin's own statements from damage."""

from collections.abc import Iterator
from contextlib import contextmanager

from datahub_twin.errors import WarehouseError
from datahub_twin.runners.protocol import StatementError


@contextmanager
def reported(doing: str, fix: str = "`twin doctor` may say why.") -> Iterator[None]:
    """Raise `WarehouseError` for a statement that is refused within the block."""
    try:
        yield
    except StatementError as error:
        raise WarehouseError(f"{doing} failed: {str(error).rstrip('.')}.", fix) from None
