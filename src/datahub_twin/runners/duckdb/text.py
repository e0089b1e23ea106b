"""Writing names and values into DuckDB's SQL, and reading other people's with DuckDB's own tokenizer."""

import re
from datetime import datetime
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import duckdb

from datahub_twin.runners.clock import Clock
from datahub_twin.runners.splitting import split_statements

_TOKEN = re.compile(r"""'(?:[^']|'')*'|"(?:[^"]|"")*"|\w+|\S""")
_CLOCK_KEYWORDS = ("current_timestamp", "current_time", "localtimestamp", "localtime")
# `current_timestamp` and its kin are calls of these, and a temporary macro goes before a function of the same name.
_CLOCK_TYPES = {
    **dict.fromkeys(("now", "get_current_timestamp", "transaction_timestamp"), "timestamptz"),
    **dict.fromkeys(("current_date", "today"), "date"),
    "current_localtimestamp": "timestamp",
    "get_current_time": "timetz",
    "current_localtime": "timestamp::time",
}


class Token(NamedTuple):
    start: int
    text: str
    depth: int
    """How many brackets are open around it."""

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def word(self) -> str:
        return self.text.lower()

    @property
    def content(self) -> str | None:
        """What a string or a quoted name holds."""
        quote = self.text[0]
        return self.text[1:-1].replace(quote * 2, quote) if quote in "'\"" else None


def quoted(*parts: str) -> str:
    return ".".join('"' + part.replace('"', '""') + '"' for part in parts)


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


@lru_cache(maxsize=256)
def tokens(sql: str) -> tuple[Token, ...]:
    """Comments are left out. Of a token that is no word, plain string or quoted name, only the start is given."""
    encoded, found = sql.encode(), []
    start = depth = 0
    # The tokenizer counts bytes.
    for before, offset in pairwise([0, *(offset for offset, _ in duckdb.tokenize(sql))]):
        start += len(encoded[before:offset].decode())
        if match := _TOKEN.match(sql, start):
            if match[0] == ")":
                depth -= 1
            found.append(Token(start, match[0], depth))
            if match[0] == "(":
                depth += 1
    return tuple(found)


def split(sql: str) -> list[str]:
    return split_statements(sql, tokens(sql))


def view_query(statement: str) -> str:
    """The query of a stored `CREATE VIEW`, with any column names that the statement gives it."""
    head = [token for token in tokens(statement) if token.depth == 0]
    position = next(i for i, token in enumerate(head) if token.word == "as")
    query = statement[head[position].end :].strip().removesuffix(";")
    if head[position - 1].text != ")":
        return query
    return f"SELECT * FROM ({query}) AS named{statement[head[position - 2].start : head[position - 1].end]}"


def pinned_clock(instant: datetime) -> str:
    """Return the statements that make `now()` and its kin answer `instant` on a connection."""
    now = f"{literal(instant.isoformat())}::timestamptz"
    return ";".join(f"create temp macro {name}() as {now}::{kind}" for name, kind in _CLOCK_TYPES.items())


CLOCK = Clock(tokens, any_mention=frozenset({*_CLOCK_KEYWORDS, *_CLOCK_TYPES}))
