"""Sources that are files. SQL names one by its location: `'orders.csv'`, or `read_csv('orders/*.txt', delim = ';')`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Protocol, runtime_checkable

import sqlglot
from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from datahub_twin.names import RelationName

_READER = re.compile(r"read_\w+|(parquet|delta|iceberg)_scan|st_read", re.IGNORECASE)
_FILE_NAME = re.compile(r".*\.(csv|tsv|parquet|json|jsonl|ndjson)(\.gz|\.zst)?", re.IGNORECASE)
_TEXTS = (TokenType.STRING, TokenType.IDENTIFIER)
_BEFORE_A_TABLE = {"from", "join", "describe", "summarize", "pivot", "unpivot"}
_AFTER_THE_TABLES = {"select", "where", "group by", "having", "qualify", "window", "order by", "limit", "set", "values"}


@runtime_checkable
class ReadsFiles(Protocol):
    """The capability of a shadow to hold files as tables, so that they can be faulted."""

    @property
    def files_not_held(self) -> Mapping[RelationName, str]:
        """The sources that are files and that no table stands for, and why."""

    def files_of(self, name: RelationName) -> frozenset[str]:
        """The files that a source stands for."""

    def files_read_by(self, sql: str) -> frozenset[str]:
        """The files that a query reads by itself, and not through a table that stands for them."""


def paths_in(query: str) -> list[Token]:
    """Return the texts in a query that name files."""
    tokens, found = _tokens(query), []
    for start in _table_positions(tokens):
        first = tokens[start]
        if first.token_type is TokenType.STRING or (_is_text(first) and _FILE_NAME.fullmatch(first.text)):
            found.append(first)
        elif _READER.fullmatch(first.text) and [_word(token) for token in tokens[start + 1 : start + 2]] == ["("]:
            found += filter(_is_text, _first_argument(tokens[start + 2 :]))
    return found


def with_tables(sql: str, locations: Mapping[RelationName, str]) -> str:
    """Return SQL that names each of these sources where it read the source's location. The first of equals counts.

    With `raw.orders` at `'orders.csv'`, `from 'orders.csv' as o` becomes `from "raw"."orders" as o`.
    """
    wanted = {name: _tokens(location) for name, location in locations.items() if _may_hold(sql, location)}
    if not wanted:
        return sql
    tokens, parts, done = _tokens(sql), [], 0
    for start in _table_positions(tokens):
        for name, location in wanted.items():
            here = tokens[start : start + len(location)]
            if tokens[start].start >= done and list(map(_word, here)) == list(map(_word, location)):
                table = ".".join(exp.to_identifier(part, quoted=True).sql("duckdb") for part in name)
                parts += [sql[done : here[0].start], table]
                done = here[-1].end + 1
                break
    return "".join([*parts, sql[done:]])


def _may_hold(sql: str, location: str) -> bool:
    texts = (token.text for token in _tokens(location) if _is_text(token))
    return bool(_tokens(location)) and next(texts, "").partition("'")[0] in sql


@lru_cache(maxsize=1024)
def _tokens(sql: str) -> Sequence[Token]:
    try:
        return sqlglot.tokenize(sql, "duckdb")
    except sqlglot.errors.SqlglotError:
        return ()


def _is_text(token: Token) -> bool:
    return token.token_type in _TEXTS


def _word(token: Token) -> str:
    """A stored view writes `'orders.csv'` as `"orders.csv"`, so both come out alike."""
    return f"'{token.text}" if _is_text(token) else token.text.lower()


def _table_positions(tokens: Sequence[Token]) -> Iterator[int]:
    """The places at which a table can begin."""
    words = list(map(_word, tokens))
    lists_tables = [False]
    for i, word in enumerate(words[:-1]):
        # As in `is distinct from 'a.csv'`, and `copy orders from 'a.csv'`.
        if word == "from" and (words[i - 1 : i] == ["distinct"] or (words[0] == "copy" and len(lists_tables) == 1)):
            continue
        if word in ("(", "[", "{"):
            lists_tables.append(False)
        elif word in (")", "]", "}") and len(lists_tables) > 1:
            lists_tables.pop()
        elif word == "from" or word in _AFTER_THE_TABLES:
            lists_tables[-1] = word == "from"
        if word in _BEFORE_A_TABLE or (word == "," and lists_tables[-1]):
            yield i + 1


def _first_argument(tokens: Sequence[Token]) -> Iterator[Token]:
    depth = 0
    for token in tokens:
        if depth == 0 and _word(token) in (",", ")"):
            return
        if _word(token) in ("(", "["):
            depth += 1
        elif _word(token) in (")", "]"):
            depth -= 1
        yield token
