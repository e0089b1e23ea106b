"""Masking personal columns inside the source's own query, so that their values never leave it.

A mask depends on the value and the key alone. So equal values stay equal, in whichever table, and nulls stay null.
"""

import hashlib
import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

import networkx as nx

from datahub_twin.column_types import Family
from datahub_twin.faults.changes import TableColumn
from datahub_twin.names import RelationName
from datahub_twin.runners.postgres.joins import Join
from datahub_twin.runners.postgres.text import literal, quoted
from datahub_twin.runners.protocol import Relation

_INTEGERS = ("smallint", "integer", "bigint")
# The numbers of each range are permuted among themselves. So keys stay unique, and fit their type.
_RANGES = ((0, 2**15), (2**15, 2**31), (-(2**15), 0), (-(2**31), -(2**15)))
_WIDTH = re.compile(r"character(?: varying)?\((\d+)\)")
_HASH_WIDTH = 32


def columns_to_mask(
    personal: Mapping[RelationName, frozenset[str]], tables: Mapping[RelationName, Relation], joins: Sequence[Join]
) -> dict[RelationName, dict[str, int]]:
    """The personal columns as the warehouse spells them, those that join to them, and those of the same name.

    Each comes with the length of a text's mask, which must fit all the columns that it may be joined to.
    """
    alike: nx.Graph[Any] = nx.Graph()
    for name, table in tables.items():
        for column in table.columns:
            alike.add_node((name, column.name))
            if column.name.casefold() != "id":
                alike.add_edge((name, column.name), (column.name.casefold(), column.family))
    for join in joins:
        alike.add_edges_from(((join.child, c), (join.parent, k)) for c, k in zip(join.columns, join.keys, strict=True))
    # A catalog may have lower-cased its names, and may name a key inside a JSON column.
    marked = {
        (str(name).casefold(), spelling.casefold())
        for name, columns in personal.items()
        for column in columns
        for spelling in (column, column.partition(".")[0])
    }
    widths = {
        (name, column.name): int(declared[1]) if (declared := _WIDTH.fullmatch(column.type)) else _HASH_WIDTH
        for name, table in tables.items()
        for column in table.columns
    }
    masked: dict[RelationName, dict[str, int]] = defaultdict(dict)
    for group in nx.connected_components(alike):
        members = [member for member in group if member in widths]
        if any((str(name).casefold(), column.casefold()) in marked for name, column in members):
            narrowest = min(widths[member] for member in members)
            for name, column_name in members:
                masked[name][column_name] = narrowest
    return dict(masked)


def mask_of(column: TableColumn, key: str, width: int) -> str | None:
    """The expression that masks a column; None for a type that has no room for a mask, such as an enum."""
    value = quoted(column.name)
    text = f"trim_scale({value})" if column.family is Family.DECIMAL else value
    hashed = f"md5({literal(key)} || {text}::text)"
    number = f"('x' || left({hashed}, 15))::bit(60)::int8"
    mask: str | None
    if column.type in _INTEGERS:
        ranges = " ".join(_permuted(value, start, end, key) for start, end in _RANGES)
        mask = f"case {ranges} else {number} + {2**31} end"
    else:
        by_family = {
            Family.TEXT: f"left({hashed}, {width})",
            Family.DECIMAL: f"{value} * (0.1 + {number} % 900000 / 1e6)",
            Family.FLOAT: f"{value} * (0.1 + {number} % 900000 / 1e6)",
            Family.DATE: f"{value} - (1 + {number} % 3650)::int",
            Family.TIMESTAMP: f"{value} - (86400 + {number} % 315360000) * interval '1 second'",
            Family.JSON: f"to_json({hashed})",
            Family.ARRAY: f"{value}[1:0]",
        }
        by_type = {"uuid": hashed, "bytea": f"decode({hashed}, 'hex')", "inet": f"'fd00::'::inet + {number}"}
        mask = by_family.get(column.family) or by_type.get(column.type)
    # The type is as Postgres itself printed it.
    return mask and f"cast({mask} as {column.type})"


def _permuted(value: str, start: int, end: int, key: str) -> str:
    size = end - start
    draw, offset = (int(hashlib.sha256(f"{key}{start}{salt}".encode()).hexdigest(), 16) % size for salt in "ab")
    factor = next(number for number in count(draw + 2) if math.gcd(number, size) == 1)
    moved = f"(({value}::int8 - ({start})) * {factor} + {offset}) % {size} + ({start})"
    return f"when {value} between {start} and {end - 1} then {moved}"
