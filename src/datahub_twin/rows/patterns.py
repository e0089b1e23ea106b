"""Texts that match a regular expression."""

import re
from functools import cache
from importlib import import_module
from random import Random
from string import ascii_lowercase, ascii_uppercase, digits
from typing import Any

# The standard library's own parser, which has no public name.
_PARSER = import_module("re._parser")
_POSIX_CLASSES = {"[:digit:]": "0-9", "[:alpha:]": "a-zA-Z", "[:alnum:]": "a-zA-Z0-9", "[:space:]": r"\s"}
_POSIX_CLASSES |= {"[:upper:]": "A-Z", "[:lower:]": "a-z"}
_LETTERS = ascii_lowercase + digits + ascii_uppercase + " -_.@"


def like_pattern(text: str) -> str:
    """The regular expression for a pattern of LIKE. A `_` stands for itself, which is how people mostly mean it."""
    parts = re.findall(r"\\.|.", text, re.DOTALL)
    return "^" + "".join({"%": ".*", "_": "[_]"}.get(part) or re.escape(part[-1]) for part in parts) + "$"


@cache
def usable(pattern: str) -> str | None:
    """The pattern as Python spells it, or None if Python cannot read it."""
    for posix, plain in _POSIX_CLASSES.items():
        pattern = pattern.replace(posix, plain)
    try:
        re.compile(pattern)
    except (re.error, OverflowError):
        return None
    return pattern


def example(pattern: str, random: Random) -> str:
    """A short text that is likely to match a `usable` pattern. Lookarounds and references are passed over."""
    return _text(_PARSER.parse(pattern), random)


def _text(items: Any, random: Random) -> str:
    return "".join(_item(str(code), argument, random) for code, argument in items)


def _item(code: str, argument: Any, random: Random) -> str:
    if code == "LITERAL":
        return chr(argument)
    if code in ("ANY", "NOT_LITERAL"):
        return random.choice(digits)
    if code == "IN":
        return _member(argument, random)
    if code == "BRANCH":
        return _text(random.choice(argument[1]), random)
    if code == "SUBPATTERN":
        return _text(argument[-1], random)
    if code.endswith("_REPEAT"):
        least, most, body = argument
        return "".join(_text(body, random) for _ in range(min(max(least, 3), most, 200)))
    return ""


def _member(items: Any, random: Random) -> str:
    allowed, is_negated = "", False
    for code, argument in items:
        match str(code):
            case "NEGATE":
                is_negated = True
            case "LITERAL":
                allowed += chr(argument)
            case "RANGE":
                allowed += "".join(map(chr, range(argument[0], min(argument[1], argument[0] + 25) + 1)))
            case _:
                allowed += {"CATEGORY_DIGIT": digits, "CATEGORY_SPACE": " "}.get(str(argument), ascii_lowercase)
    if is_negated:
        return next((letter for letter in _LETTERS if letter not in allowed), "~")
    return random.choice(allowed)
