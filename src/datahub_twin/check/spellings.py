"""What a query's text has that its syntax tree does not show. The text is held against the tree, written out again."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import sqlglot
from sqlglot import Dialect, exp
from sqlglot.errors import ErrorLevel
from sqlglot.tokenizer_core import Token, TokenType

from datahub_twin.check.resolving import tokens_of
from datahub_twin.sql_parsing import parse_all

# sqlglot leaves these out when it writes SQL, or writes them another way.
_OPTIONAL = {"::", "!=", "(", ")", "INNER", "OUTER", "ASC", "NULLS", "FIRST", "LAST", "NOW", "NOT"}
_SYNONYMS = {"IFNULL", "NVL"}
# sqlglot takes these as names, although the standard reserves them and most warehouses do too.
_RESERVED = {
    *("all", "analyze", "any", "array", "asc", "both", "case", "cast", "check", "collate", "column", "constraint"),
    *("create", "cross", "default", "desc", "do", "end", "false", "fetch", "for", "foreign", "full", "grant", "group"),
    *("inner", "is", "leading", "left", "limit", "natural", "null", "offset", "only", "order", "outer", "primary"),
    *("references", "right", "some", "table", "to", "trailing", "true", "unique", "user", "values", "window"),
}


class _Rewritten(NamedTuple):
    given: list[Token]
    again: list[Token]
    names: set[str]
    """Those without quotes, and without a table or a schema in front."""


def doubtful_spellings(sql: str, dialect: str) -> Iterator[str]:
    """sqlglot reads the words of every dialect, stray commas and keywords as names. A warehouse may not."""
    text = _rewritten(sql, dialect)
    given, again = (list(map(_word, tokens)) for tokens in (text.given, text.again))
    yield from (f"its `{word}` may not be valid here" for word in sorted(set(given) - set(again) - _OPTIONAL))
    yield from ("it has a stray comma" for _ in range(given.count(",") - again.count(",")))
    reserved = _RESERVED | Dialect.get_or_raise(dialect).generator_class.RESERVED_KEYWORDS
    yield from (f"`{name}` may be a reserved word" for name in sorted(text.names & reserved))


def unparsed_words(sql: str, dialect: str) -> Counter[str]:
    """The names and values that its tree lacks, such as the zone in Postgres's `date_trunc('day', at, 'CET')`."""
    text = _rewritten(sql, dialect)
    given, again = (Counter(filter(None, map(_name_or_value, tokens))) for tokens in (text.given, text.again))
    return given - again


@lru_cache(maxsize=8)
def _rewritten(sql: str, dialect: str) -> _Rewritten:
    [tree, *others] = parse_all(sql, dialect)
    written = tree.sql(dialect, comments=False, unsupported_level=ErrorLevel.IGNORE) if tree and not others else ""
    identifiers = tree.find_all(exp.Identifier) if tree else ()
    names = {each.name.lower() for each in identifiers if not each.quoted and not _is_qualified(each)}
    return _Rewritten(tokens_of(sql, dialect) or [], tokens_of(written, dialect) or [], names)


def _is_qualified(name: exp.Identifier) -> bool:
    return isinstance(name.parent, exp.Column | exp.Table) and name is not name.parent.parts[0]


def _is_value(token: Token) -> bool:
    return token.token_type is TokenType.NUMBER or "STRING" in token.token_type.name


def _word(token: Token) -> str:
    if token.token_type in sqlglot.parser.Parser.TYPE_TOKENS:
        return token.token_type.name
    return "(" if _is_value(token) or token.token_type is TokenType.IDENTIFIER else token.text.upper()


def _name_or_value(token: Token) -> str:
    if _is_value(token):
        return repr(token.text)
    word = token.text.upper()
    return word if token.token_type is TokenType.VAR and word not in _OPTIONAL and word not in _SYNONYMS else ""
