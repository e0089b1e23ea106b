"""Writing names and values into Postgres's SQL."""

from psycopg.sql import Identifier, Literal


def quoted(*parts: str) -> str:
    return Identifier(*parts).as_string()


def literal(text: str) -> str:
    return Literal(text).as_string()
