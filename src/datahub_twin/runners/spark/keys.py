"""The constraints that `DESCRIBE TABLE EXTENDED` lists, in a catalog that has any."""

import re
from collections.abc import Sequence
from itertools import dropwhile, takewhile
from typing import Any

from datahub_twin.names import RelationName
from datahub_twin.runners.beside.namespace import Namespace, name_of_path
from datahub_twin.runners.loading import ColumnRules, ForeignKey, TableRules

_PART = r"`(?:[^`]|``)*`|\w+"
_LIST = rf"\(((?:{_PART})(?:, *(?:{_PART}))*)\)"
_KEY = re.compile(rf"(PRIMARY KEY|UNIQUE) ?{_LIST}")
_FOREIGN_KEY = re.compile(rf"FOREIGN KEY ?{_LIST} REFERENCES ((?:{_PART})(?:\.(?:{_PART}))*) ?{_LIST}")
_CHECK = re.compile(r"CHECK ?\((.*)\)[A-Z ]*", re.DOTALL)


def with_constraints(
    columns: Sequence[ColumnRules], described: Sequence[tuple[Any, ...]], table: RelationName, catalog: str
) -> TableRules:
    """The rules of a table that was described with a section such as `# Constraints`, `pk  PRIMARY KEY (id)`."""
    section = list(dropwhile(lambda row: row[:2] != ("# Constraints", ""), described))[1:]
    unique: list[tuple[str, ...]] = []
    foreign_keys, checks = [], []
    for _, text, *_ in takewhile(lambda row: row[1], section):
        if key := _KEY.match(text):
            unique.insert(0 if key[1] == "PRIMARY KEY" else len(unique), _names(key[2]))
        elif key := _FOREIGN_KEY.match(text):
            if parent := name_of_path(_names(key[2].lower()), Namespace.of(table), catalog):
                foreign_keys.append(ForeignKey(_names(key[1]), parent, _names(key[3])))
        elif check := _CHECK.fullmatch(text):
            checks.append(check[1])
    return TableRules(tuple(columns), tuple(unique), tuple(foreign_keys), tuple(checks))


def _names(text: str) -> tuple[str, ...]:
    return tuple(part[1:-1].replace("``", "`") if part[0] == "`" else part for part in re.findall(_PART, text))
