"""Which Jinja a changed macro or variable can reach. It goes by names, and so errs toward too much."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache, cached_property
from typing import Any

from jinja2 import TemplateError
from jinja2.sandbox import SandboxedEnvironment

from datahub_twin.dbt.manifest import Macro, Manifest
from datahub_twin.graphs import reachable

COMPUTED_VARIABLE, COMPUTED_MACRO, OWN_SETTINGS, ANYTHING = "<variable>", "<macro>", "<settings>", "<anything>"
"""Stand among a text's words for a name that it works out as it runs, for its node's settings, and for any text."""

_TAG = re.compile(r"""\{#.*?#\}|\{[{%]((?:'[^'\n]*'|"[^"\n]*"|.)*?)[%}]\}""", re.DOTALL)
_STRING = re.compile(r"""'[^'\n]*'|"[^"\n]*\"""")
_NOT_CODE = ("data", "comment")
_INDIRECT = {
    COMPUTED_VARIABLE: re.compile(r"""\bvar\b(?!\s*\(\s*(['"])[^'"]*\1\s*[,)])"""),
    COMPUTED_MACRO: re.compile(r"""\bcontext\b|\brender\s*\(|\bdispatch\s*\((?!\s*(['"])\w+\1\s*[,)])"""),
    OWN_SETTINGS: re.compile(r"\bmodel\s*[.\[]|\bconfig\s*\."),
}
_NAMING_MACROS = {"generate_schema_name", "generate_alias_name", "generate_database_name"}


@cache
def jinja_words(text: str) -> frozenset[str]:
    """The words within a template's tags: of `select {{ cents('amt') }} from t`, `cents` and `amt`."""
    tags = _TAG.findall(text)
    # The end of a dictionary may look like the end of a tag, and only Jinja can tell them apart.
    code = _lexed(text) if any("{" in _STRING.sub("", tag) for tag in tags) else " ".join(tags)
    indirect = (word for word, pattern in _INDIRECT.items() if pattern.search(code))
    return frozenset((*re.findall(r"\w+", code), *indirect, ANYTHING))


def _lexed(text: str) -> str:
    try:
        return "".join(" " if kind in _NOT_CODE else value for _, kind, value in SandboxedEnvironment().lex(text))
    except TemplateError:
        return text


def changed_variables(before: Iterable[Mapping[str, Any]], after: Iterable[Mapping[str, Any]]) -> set[str]:
    """The words for the variables whose values differ in any scope, and for those that are made of such."""
    old, new = _values(before), _values(after)
    changed = [name for name in old.keys() | new.keys() if old.get(name) != new.get(name)]
    found = reachable(changed, lambda name: (other for other in new if name in str(new[other])))
    return {COMPUTED_VARIABLE, *(word for name in found for word in re.findall(r"\w+", name)[-1:])} if found else set()


def _values(scopes: Iterable[Mapping[str, Any]]) -> dict[str, list[object]]:
    """A variable may stand at the top of a project's `vars`, or under a package's name."""
    found: dict[str, list[object]] = defaultdict(list)
    for scope in scopes:
        for name, value in scope.items():
            found[str(name)].append(repr(value))
            for inner, its in value.items() if isinstance(value, Mapping) else ():
                found[str(inner)].append((name, repr(its)))
    return found


class Macros:
    """Those of two versions of a project. dbt's own are left out, since they vary only with its version."""

    def __init__(self, base: Manifest, head: Manifest, settings: Mapping[str, Any]) -> None:
        """`settings` are the head's dbt_project.yml, as far as it is known."""
        orders = (each for each in settings.get("dispatch") or () if each.get("macro_namespace") == "dbt")
        self._may_override = {head.project_name, *(name for each in orders for name in each.get("search_order") or ())}
        own_packages = ("dbt", f"dbt_{head.metadata.get('adapter_type')}")
        self._of_dbt = {_stem(key): m for key, m in head.macros.items() if m.package_name in own_packages}
        self._old, self._new = (
            {key: macro for key, macro in side.macros.items() if macro.package_name not in own_packages}
            for side in (base, head)
        )
        keys = self._old.keys() | self._new.keys()
        self.changed = sorted(key for key in keys if _text(self._old.get(key)) != _text(self._new.get(key)))

    def reached_by(self, words: Iterable[str], keys: Iterable[str] = ()) -> set[str]:
        """The ids of the macros that use one of these words, or call one that does or that is among `keys`."""
        starts = [*keys, *(key for word in words for key in self._users.get(word, ()))]
        return set(reachable(starts, lambda key: (user for n in names_of([key]) for user in self._users.get(n, ()))))

    def called_in(self, text: str) -> list[str]:
        """The texts of the head's macros that a template may come to call."""

        def callees(code: str) -> list[str]:
            return [macro for word in sorted(jinja_words(code)) for macro in self._by_name.get(word, ())]

        return reachable(callees(text), callees)

    def overriding(self, keys: Iterable[str], *, same_target: bool) -> tuple[list[str], bool]:
        """Of these, the ones that replace a part of how dbt builds; and whether any replaces one that writes SQL."""
        building, writes_sql = [], False
        for key in sorted(keys):
            original = self._of_dbt.get(_stem(key))
            is_called_by_name = _stem(key).startswith(("test_", "materialization_"))
            if key.split(".")[1] not in self._may_override or not original or is_called_by_name:
                continue
            if "/utils/" in original.original_file_path:
                writes_sql = True
            elif not (same_target and _stem(key) in _NAMING_MACROS):
                building.append(key)
        return building, writes_sql

    @cached_property
    def _users(self) -> Mapping[str, set[str]]:
        users = defaultdict(set)
        for key, macro in (*self._old.items(), *self._new.items()):
            for word in jinja_words(macro.macro_sql):
                users[word].add(key)
        return users

    @cached_property
    def _by_name(self) -> Mapping[str, list[str]]:
        texts = defaultdict(list)
        for key, macro in sorted(self._new.items()):
            for name in names_of([key]):
                texts[name].append(_text(macro))
        return texts


def names_of(keys: Iterable[str]) -> set[str]:
    """The words by which these macros can be called: `postgres__cents` also as `cents`."""
    return {name for key in keys for name in (key.rpartition(".")[2], _stem(key))}


def _stem(key: str) -> str:
    return key.rpartition(".")[2].split("__", 1)[-1]


def _text(macro: Macro | None) -> str:
    return macro.macro_sql.replace("\r\n", "\n").strip() if macro else ""
