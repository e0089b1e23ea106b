"""Writing and reading dates and times by a format, in each warehouse's own language for formats."""

import re
from collections.abc import Iterator

from datahub_twin.runners.emulated.dialects import BIGQUERY, DATABRICKS, REDSHIFT, Dialect
from datahub_twin.runners.emulated.translation.casts import cast
from datahub_twin.runners.emulated.translation.results import Untranslatable
from datahub_twin.runners.emulated.translation.scopes import Scope
from datahub_twin.runners.emulated.translation.values import (
    TEXT,
    Kind,
    NoEquivalent,
    Value,
    compose,
    kind_of,
    slots,
    text,
)

# What `strftime` lacks is SQL, which can only write.
_QUARTER, _SECONDS = "quarter({0})", "cast(floor(epoch({0})) as bigint)"
_SQL_STYLE = {"YYYY": "%Y", "YY": "%y", "IYYY": "%G", "MMMM": "%B", "MONTH": "%B", "MON": "%b", "MM": "%m", "DDD": "%j"}
_SQL_STYLE |= {"DD": "%d", "DAY": "%A", "DY": "%a", "D": "dayofweek({0}) + 1", "HH24": "%H", "HH12": "%I", "HH": "%H"}
_SQL_STYLE |= {"MI": "%M", "SS": "%S", "AM": "%p", "PM": "%p", "TZH:TZM": "%z", "TZHTZM": "%z", "TZH": "%z", "OF": "%z"}
_SQL_STYLE |= {"FF3": "%g", "FF6": "%f", "FF9": "%n", "FF": "%f", "MS": "%g", "US": "%f", "Q": _QUARTER, "IW": "%V"}
_SQL_STYLE |= {"WW": "(dayofyear({0}) + 6) // 7", "TZ": "%Z", "FM": "", "T": "T", "Z": "Z"}
_JAVA_STYLE = {"yyyy": "%Y", "yy": "%y", "y": "%Y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%-m", "dd": "%d"}
_JAVA_STYLE |= {"d": "%-d", "DDD": "%j", "D": "%-j", "EEEE": "%A", "EEE": "%a", "E": "%a", "HH": "%H", "H": "%-H"}
_JAVA_STYLE |= {"hh": "%I", "h": "%-I", "mm": "%M", "m": "%-M", "ss": "%S", "s": "%-S", "SSSSSS": "%f", "SSS": "%g"}
_JAVA_STYLE |= {"a": "%p", "XXX": "%z", "X": "%z", "Z": "%z", "z": "%Z", "Q": _QUARTER, "q": _QUARTER}
_PERCENT_STYLE = {f"%{letter}": f"%{letter}" for letter in "AaBbdGHIjMmpSUuVWwYyZz%"}
_PERCENT_STYLE |= {"%F": "%Y-%m-%d", "%T": "%H:%M:%S", "%X": "%H:%M:%S", "%R": "%H:%M", "%D": "%m/%d/%y", "%h": "%b"}
_PERCENT_STYLE |= {"%x": "%m/%d/%y", "%e": "%-d", "%k": "%-H", "%l": "%-I", "%E4Y": "%Y", "%Ez": "%z", "%Q": _QUARTER}
_PERCENT_STYLE |= {"%E*S": "%S.%f", "%E6S": "%S.%f", "%E3S": "%S.%g", "%s": _SECONDS, "%c": "%a %b %-d %H:%M:%S %Y"}


def written(time: Value, pattern: Value, dialect: Dialect, *, sql_style: bool = False) -> Value:
    if time.kind is Kind.TIME:
        time = compose("date '1970-01-01' + {0}", time)
    parts, plain = [], ""
    for piece, is_sql in [*_pieces(pattern, dialect, sql_style, writes=True), ("", True)]:
        if not is_sql:
            plain += piece
            continue
        if plain:
            parts.append(compose("strftime({0}, {1})", time, text(plain)))
        if piece:
            parts.append(compose(f"cast({piece} as varchar)", time))
        plain = ""
    if not parts:
        raise NoEquivalent
    return compose(slots(len(parts), " || "), *parts, type=TEXT)


def read(value: Value, pattern: Value, to: str, dialect: Dialect, *, safe: bool, sql_style: bool = False) -> Value:
    pieces = list(_pieces(pattern, dialect, sql_style, writes=False))
    if pieces == [(_SECONDS, True)]:
        return cast(dialect, compose("to_timestamp({0})", cast(dialect, value, "BIGINT", safe=safe)), to)
    if any(is_sql for _, is_sql in pieces):
        raise NoEquivalent
    plain = "".join(piece for piece, _ in pieces)
    # A fraction of a second may be missing.
    forms = [text(form) for form in dict.fromkeys([plain, re.sub(r"\.%[fgn]", "", plain)])]
    template = f"{'try_strptime' if safe else 'strptime'}({{0}}, [{slots(len(forms), start=1)}])"
    return cast(dialect, compose(template, value, *forms), to)


def cast_with_format(scope: Scope, value: Value, to: str, pattern: Value, *, safe: bool) -> Value:
    if value.kind in (Kind.DATE, Kind.TIMESTAMP, Kind.TIME) and to == TEXT:
        return written(value, pattern, scope.dialect, sql_style=True)
    if value.kind is Kind.TEXT and kind_of(to) in (Kind.DATE, Kind.TIMESTAMP, Kind.TIME):
        return read(value, pattern, to, scope.dialect, safe=safe, sql_style=True)
    raise Untranslatable("CAST with a FORMAT between such types")


def _pieces(pattern: Value, dialect: Dialect, sql_style: bool, *, writes: bool) -> Iterator[tuple[str, bool]]:
    """Yield each piece of a format as `strftime` or SQL has it, and whether it is SQL."""
    if pattern.constant is None:
        raise NoEquivalent
    table, quote, unknown, flags = _SQL_STYLE, '"', "[A-Za-z]", re.IGNORECASE
    if dialect is BIGQUERY and not sql_style:
        table, quote, unknown, flags = _PERCENT_STYLE, "\0", "%", re.NOFLAG
    elif dialect is DATABRICKS:
        table, quote, flags = _JAVA_STYLE, "'", re.NOFLAG
    words = "|".join(map(re.escape, sorted(table, key=len, reverse=True)))
    for quoted, word, other in re.findall(f"{quote}([^{quote}]*){quote}|({words})|(.)", pattern.constant, flags | re.S):
        if re.fullmatch(unknown, other):
            raise NoEquivalent
        piece = table[word.upper() if flags else word] if word else (quoted or other).replace("%", "%%")
        if word and writes and dialect is REDSHIFT:
            piece = _as_redshift_writes(word, piece)
        yield piece, bool(word) and "{0}" in piece


def _as_redshift_writes(word: str, piece: str) -> str:
    """Its `HH` counts to twelve, and a name follows the format's letter case: `MON` gives `JAN`."""
    if word.upper() == "HH":
        return "%I"
    if piece in ("%B", "%b", "%A", "%a", "%p") and (word.isupper() or word.islower()):
        return f"{'upper' if word.isupper() else 'lower'}(strftime({{0}}, '{piece}'))"
    return piece
