"""Counts and shortened lists, worded alike wherever Twin writes to a person."""

from collections.abc import Callable, Iterable
from typing import TypeVar

Item = TypeVar("Item")

_UNITS = (("d", 86400), ("h", 3600), ("m", 60), ("s", 1))


def counted(number: int, noun: str, plural: str = "") -> str:
    """`1 test`, `1,200 tests`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def and_more(total: int, shown: int) -> str:
    """`and 7 more` if 3 of 10 are shown, and nothing if all are."""
    return f"and {total - shown:,} more" if total > shown else ""


def listed(items: Iterable[Item], most: int = 3, show: Callable[[Item], str] = str) -> str:
    """`a, b, c and 7 more`."""
    every = list(items)
    return f"{', '.join(map(show, every[:most]))} {and_more(len(every), most)}".rstrip()


def duration(seconds: float) -> str:
    """`1h 30m`, or `0s`."""
    parts, left = [], round(seconds)
    for unit, size in _UNITS:
        amount, left = divmod(left, size)
        if amount:
            parts.append(f"{amount}{unit}")
    return " ".join(parts) or "0s"


def emulated_notice(warehouse: str) -> str:
    return f"Warehouse: {warehouse} was emulated on DuckDB, with generated rows."
