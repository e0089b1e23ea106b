"""Parsing a statement so that the functions which Twin translates itself keep their names and arguments."""

import re
from collections.abc import Sequence
from functools import lru_cache

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from datahub_twin.runners.emulated.dialects import Dialect
from datahub_twin.runners.emulated.translation.functions import FUNCTIONS
from datahub_twin.runners.emulated.translation.results import Untranslatable
from datahub_twin.runners.emulated.translation.table_functions import TABLE_FUNCTIONS
from datahub_twin.sql_parsing import only_parse_errors

# sqlglot reorders, wraps and drops the arguments of the functions that it knows. It does not know a marked name.
_MARK = "twin\0"
_NO_FUNCTION_FOLLOWS = (TokenType.ALIAS, TokenType.DCOLON, TokenType.INTO, TokenType.R_PAREN)
_NOT_NAMES = (TokenType.STRING, TokenType.IDENTIFIER, TokenType.RAW_STRING)


@lru_cache(maxsize=1024)
def statement(sql: str, dialect: Dialect) -> tuple[exp.Expr, frozenset[str]]:
    """Return the tree, which nothing may change, and the words of the text that the parser left out of it."""
    reader = sqlglot.Dialect.get_or_raise(dialect.sqlglot)
    try:
        tokens = _marked(reader.tokenize(sql), dialect)
        with only_parse_errors():
            parsed = reader.parser().parse(tokens, sql)
    except SqlglotError as error:
        raise Untranslatable(_unreadable(error)) from None
    trees = [tree for tree in parsed if tree and not isinstance(tree, exp.Semicolon)]
    if len(trees) != 1:
        raise Untranslatable("a script of several statements" if trees else "an empty statement")
    kept = set()
    for node in trees[0].walk():
        if isinstance(node.this, str):
            if _MARK in node.this:
                node.set("this", node.this.replace(_MARK, ""))
            kept.update(re.findall(r"\w+", node.this.lower()))
    return trees[0], frozenset(_arguments_named(tokens) - kept)


def _marked(tokens: list[Token], dialect: Dialect) -> list[Token]:
    for place, token in enumerate(tokens[:-2]):
        key = (dialect.name, token.text.lower())
        if (key in FUNCTIONS or key in TABLE_FUNCTIONS) and _is_called(tokens, place):
            token.token_type, token.text = TokenType.VAR, _MARK + token.text
    # Redshift's `APPROXIMATE COUNT(DISTINCT x)` may as well be exact.
    return [
        token
        for token, after in zip(tokens, [*tokens[1:], *tokens[-1:]], strict=True)
        if not (token.text.lower() == "approximate" and after.text.startswith(_MARK))
    ]


def _is_called(tokens: Sequence[Token], place: int) -> bool:
    """Not so in `AS string(5)`, `* REPLACE (...)`, `count(*) FILTER (...)` or `EXISTS (...)`."""
    word, before = tokens[place].text.lower(), [token.token_type for token in tokens[max(place - 2, 0) : place]]
    if tokens[place + 1].token_type is not TokenType.L_PAREN or tokens[place].token_type in _NOT_NAMES:
        return False
    if word == "exists" or (word == "array" and tokens[place + 2].token_type in (TokenType.SELECT, TokenType.WITH)):
        return False
    if word == "replace" and before[-1:] == [TokenType.STAR]:
        return before[0] not in (TokenType.SELECT, TokenType.DISTINCT, TokenType.COMMA, TokenType.DOT, TokenType.STRUCT)
    is_after_exclude = word == "replace" and place > 1 and tokens[place - 2].text.lower() == "exclude"
    return bool(before) and before[-1] not in _NO_FUNCTION_FOLLOWS and not is_after_exclude


def _arguments_named(tokens: Sequence[Token]) -> set[str]:
    """The words that stand alone as a later argument, which is what sqlglot drops when it gets one too many."""
    ends = (TokenType.COMMA, TokenType.R_PAREN)
    return {
        token.text.lower()
        for before, token, after in zip(tokens, tokens[1:], tokens[2:], strict=False)
        if token.token_type in (TokenType.VAR, TokenType.IDENTIFIER)
        and before.token_type in (TokenType.COMMA, TokenType.DOT)
        and after.token_type in ends
        and re.fullmatch(r"\w+", token.text)
    }


def _unreadable(error: SqlglotError) -> str:
    if isinstance(error, ParseError) and error.errors:
        first = error.errors[0]
        return f"the syntax at `{first['highlight']}` in line {first['line']}"
    return (
        "a statement that does not parse"
        if isinstance(error, ParseError)
        else "a statement with an unclosed quote or comment"
    )
