"""Reading other people's SQL just far enough to run it safely inside Twin's transaction."""

import re
from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

from datahub_twin.runners.clock import Clock
from datahub_twin.runners.postgres.system_catalog import OWN_PREFIX
from datahub_twin.runners.protocol import StatementError
from datahub_twin.runners.splitting import Token, split_statements

CLOCK_SCHEMA = f"{OWN_PREFIX}clock"
CLOCK_FUNCTIONS = {
    "now": "timestamptz",
    "current_timestamp": "timestamptz",
    "transaction_timestamp": "timestamptz",
    "statement_timestamp": "timestamptz",
    "clock_timestamp": "timestamptz",
    "localtimestamp": "timestamp",
    "current_date": "date",
    "current_time": "timetz",
    "localtime": "time",
}

RUNS_ITS_TEXT = re.compile(r"(query|cursor|table|schema|database)_to_xml\w*|ts_stat|ts_rewrite")
"""The names of Postgres's own functions that read whatever their argument says."""

_OPAQUE = re.compile(
    r"""--[^\n\r]* | /\* | (?<![\w$])[eE]'(?:[^'\\]|\\.|'' | '[ \t]*(?:(?:--[^\n\r]*)?[\n\r][ \t]*)+')*'
        | '[^']*' | "[^"]*"
        | (?<![\w$])(?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?P=tag)""",
    re.VERBOSE | re.DOTALL,
)
_TOKEN = re.compile(r"[\w$]+|\S")
# Postgres takes any character beyond ASCII for a letter.
_NAME_OR_MARK = re.compile(
    r'(?P<word>[A-Za-z_\x80-\U0010ffff][\w$\x80-\U0010ffff]*)|"(?P<quoted>(?:[^"]|"")*)"|(?P<mark>[^ \t\n\r\f\v])'
)
_STATEMENT_OR_SEMICOLON = re.compile(r"[^;\s][^;]*|;")
_AROUND_CLOCK = re.compile(
    rf"(?:\.\s*|(?<![\w$])(?:pg_catalog\s*\.\s*|as\s+)?)(?:{'|'.join(CLOCK_FUNCTIONS)})(?![\w$])(?:\s*\(\s*\d?\s*\))?",
    re.IGNORECASE,
)
_LEFT_OUT = re.compile(
    r"\s*(begin|start\s+transaction|commit|end|abort|rollback(?!\s+(\w+\s+)?to\b)|prepare\s+transaction|vacuum"
    r"|set\s+((local|session)\s+)?statement_timeout)\b",
    re.IGNORECASE,
)
_LOOKUP = re.compile(
    r"(?i)\s*(select \* from \(\s*)?select\b[^*()]*\bfrom\s+((\?+\.)?information_schema\.columns|pg_tables)\s+where\b"
)


class Name(NamedTuple):
    """A word or a quoted name. In `raw.total(x)`, `total` is called and has `raw` before it."""

    text: str
    before: str | None
    """None without a dot, and empty where the dot follows something that is no name."""
    is_called: bool


def _opaque_spans(sql: str) -> Iterator[tuple[int, int]]:
    position = 0
    while found := _OPAQUE.search(sql, position):
        position = found.end()
        if found[0] == "/*":
            depth, position = 1, len(sql)
            for mark in re.compile(r"/\*|\*/").finditer(sql, found.end()):
                depth += 1 if mark[0] == "/*" else -1
                if not depth:
                    position = mark.end()
                    break
        yield found.start(), position


def code_of(sql: str, *, keep_names: bool = False) -> str:
    """Return the text at its own length, with comments as spaces, and strings and (unless kept) quoted names as `?`."""
    parts, position = [], 0
    for start, end in _opaque_spans(sql):
        if keep_names and sql[start] == '"':
            continue
        is_comment = sql.startswith(("--", "/*"), start)
        filler = " " if is_comment else "?"
        parts += [sql[position:start], filler * (end - start)]
        position = end
    return "".join([*parts, sql[position:]])


def names_in(sql: str) -> Iterator[Name]:
    """Every word outside strings and comments, keywords too, folded as Postgres folds it."""
    nothing = ("", "")
    tokens = [nothing, nothing]
    for word, quoted, mark in _NAME_OR_MARK.findall(code_of(sql, keep_names=True)):
        tokens.append((word.encode().lower().decode() or quoted.replace('""', '"'), mark))
    tokens.append(nothing)
    for (before, _), (_, left), (name, _), (_, right) in zip(tokens, tokens[1:], tokens[2:], tokens[3:], strict=False):
        if name:
            yield Name(name, before if left == "." else None, right == "(")


def _tokens(code: str, pattern: re.Pattern[str], start: int, end: int) -> list[Token]:
    return [Token(found.start(), found.end(), found[0].lower()) for found in pattern.finditer(code, start, end)]


def _clock_tokens(sql: str) -> list[Token]:
    """Only those around the clock's names, since listing all of a long statement's takes much longer."""
    code = code_of(sql)
    return [token for near in _AROUND_CLOCK.finditer(code) for token in _tokens(code, _TOKEN, *near.span())]


_CALLED = frozenset({"now", "transaction_timestamp", "statement_timestamp", "clock_timestamp"})
CLOCK = Clock(
    _clock_tokens, keywords=frozenset(CLOCK_FUNCTIONS) - _CALLED, functions=_CALLED, system_schema="pg_catalog"
)


def split(sql: str) -> list[str]:
    # Single words matter only in the body of a `begin atomic` function, and take much longer to list.
    pattern = _TOKEN if "atomic" in sql.lower() else _STATEMENT_OR_SEMICOLON
    return split_statements(sql, _tokens(code_of(sql), pattern, 0, len(sql)), atomic_bodies=True)


def subquery(sql: str) -> str:
    """Return one query in brackets. Raises `StatementError` for more statements, or none."""
    found = split(sql)
    if len(found) != 1:
        raise StatementError(f"expected one query, found {len(found)} statements", "42601")
    return f"({found[0]}\n)"


@lru_cache(maxsize=4096)
def is_lookup(sql: str) -> bool:
    """Whether it is one query of the kind with which dbt lists columns or relations."""
    return bool(_LOOKUP.match(code_of(sql))) and len(split(sql)) == 1 and not CLOCK.is_read_by(sql)


def pinned_clock(instant: datetime) -> str:
    """Return the statements that make Twin's clock, which always answers `instant`."""
    functions = (
        f'create or replace function {CLOCK_SCHEMA}."{function}"() returns {type_name}'
        f" language sql stable as $$select '{instant.isoformat()}'::timestamptz::{type_name}$$"
        for function, type_name in CLOCK_FUNCTIONS.items()
    )
    return ";".join([f"create schema if not exists {CLOCK_SCHEMA}", *functions])


@lru_cache(maxsize=4096)
def with_pinned_clock(sql: str) -> str:
    """Call Twin's clock in place of Postgres's. Each function keeps its name, and so an unnamed column keeps its."""
    for reading in reversed(list(CLOCK.readings(sql))):
        sql = f'{sql[: reading.start]}{CLOCK_SCHEMA}."{reading.word}"(){sql[reading.end :]}'
    return sql


@lru_cache(maxsize=4096)
def within_transaction(sql: str) -> str:
    """Leave out what would end a transaction or lift its time limit, and VACUUM, which cannot run in one."""
    return "\n;".join(statement for statement in split(sql) if not _LEFT_OUT.match(code_of(statement)))
