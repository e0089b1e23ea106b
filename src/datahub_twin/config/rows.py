"""The `warehouse.rows` section."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, ByteSize, Field

from datahub_twin.settings import Settings, as_list
from datahub_twin.yaml_files import fold_word

RowsMode = Literal["full", "sample", "schema", "generated"]


def _a_join(text: str) -> str:
    if not re.fullmatch(r"[^=]+\.[^=]+\.[^=]+=[^=]+\.[^=]+\.[^=]+", text):
        raise ValueError("write a join like raw.orders.buyer = raw.customers.id, with the key on the right")
    return text


def _a_column(text: str) -> str:
    if not re.fullmatch(r".+\..+\..+", text):
        raise ValueError("name a column like raw.orders.status, with its database in front where that is needed")
    return text


def _as_values(given: Any) -> Any:
    """Let one value stand for a list of one."""
    if given in (None, [], ()):
        raise ValueError("give at least one value")
    return given if isinstance(given, list | tuple) else [given]


_Column = Annotated[str, AfterValidator(_a_column)]
_Values = Annotated[tuple[Any, ...], BeforeValidator(_as_values)]


class RowsConfig(Settings):
    """Which rows the shadow holds."""

    mode: Annotated[RowsMode, BeforeValidator(fold_word)] = "full"
    """`full` copies every row, `sample` some with those that they join to, `schema` none; `generated` makes its own."""
    sample_size: int = Field(default=100_000, ge=1)
    """About how many rows a sample takes of a table. A table with no more than these is copied whole."""
    joins: Annotated[tuple[Annotated[str, AfterValidator(_a_join)], ...], BeforeValidator(as_list)] = ()
    """Joins to keep beside foreign keys and names like `customer_id`: `raw.orders.buyer = raw.customers.id`."""
    max_size: ByteSize = ByteSize(10 * 10**9)
    """The largest copy that Twin starts, such as `50GB`."""
    mask: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()
    """The tags or glossary terms that mark a column as personal in DataHub. Such columns are masked on the way."""
    values: dict[_Column, _Values] = Field(default_factory=dict)
    """Values for a column of generated rows to hold, such as `raw.orders.status: [paid, returned]`."""
    keep: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()
    """Small tables that keep their real rows among generated ones, such as `raw.currencies`. Each may have 10,000."""
    effort: int = Field(default=20, ge=1)
    """The most rounds in which generated rows are mended."""
