"""sqlglot's parser, made to raise only its own errors."""

from collections.abc import Iterator
from contextlib import contextmanager

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError


@contextmanager
def only_parse_errors() -> Iterator[None]:
    """sqlglot builds each function from its arguments as it parses, and can fail in any way on unexpected ones."""
    try:
        yield
    except (ArithmeticError, AssertionError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise ParseError(f"sqlglot fails on it with {type(error).__name__}") from error


def parse_all(sql: str, dialect: str | None) -> list[exp.Expr | None]:
    """An empty statement gives None."""
    with only_parse_errors():
        return sqlglot.parse(sql, read=dialect)


def parse_one(sql: str, dialect: str | None) -> exp.Expr:
    with only_parse_errors():
        return sqlglot.parse_one(sql, read=dialect)
