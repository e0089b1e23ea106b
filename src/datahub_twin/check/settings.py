"""What it means that a model's, a seed's or a source's settings differ. One that is not listed here changes it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from datahub_twin.check.differences import BUILDING, HOOKS
from datahub_twin.check.fields import DESCRIPTION, PLACE
from datahub_twin.check.model import Doubt, Problem, Step
from datahub_twin.check.sides import CONTRACT
from datahub_twin.dbt.manifest import Manifest, ManifestNode

_JUDGED_ELSEWHERE = {DESCRIPTION, PLACE, *CONTRACT, "indexes", "raw_code", "depends_on", "version"}
_RUN_BY_EVERY_SHADOW = {*HOOKS, "language", "content", "column_types", "delimiter", "quote_columns"}
_SHOWN_BY_A_BUILD = {*_RUN_BY_EVERY_SHADOW, BUILDING, "sql_header"}
_OF_THE_QUERY_ALONE = {"table", "view", "ephemeral"}
_THIS = r"\{\{\s*this\s*\}\}"
_DOES_NOTHING = re.compile(rf"\s*(analyze\s+{_THIS})?[\s;]*", re.IGNORECASE)
_READS_NOTHING = re.compile(
    rf"\s*(grant|revoke)\s([^;({{]|{_THIS}|\{{\{{\s*target\.\w+\s*\}}\}})*[\s;]*", re.IGNORECASE
)


class Settings(NamedTuple):
    changing: frozenset[str]
    """The fields that may change what the relation holds, or who may read it."""
    is_provable: bool
    """Whether a build of both versions shows all that they do."""


def judge_settings(old: ManifestNode, new: ManifestNode, fields: frozenset[str]) -> Settings:
    changing = set(fields - _JUDGED_ELSEWHERE)
    if {old.config.get("materialized"), new.config.get("materialized")} <= _OF_THE_QUERY_ALONE:
        changing.discard("materialized")
    if _timed_hooks(old) == _timed_hooks(new) and not _has_jinja(new):
        changing -= set(HOOKS)
    if _grants(old) <= _grants(new):
        changing.discard("grants")
    return Settings(frozenset(changing), changing <= _SHOWN_BY_A_BUILD)


def setting_problems(
    old: ManifestNode | None, new: ManifestNode, fields: frozenset[str], base: Manifest
) -> Iterator[Problem]:
    """`fields` are those that `judge_settings` found to be changing. A new model has none."""
    for name in sorted(fields - {"content"}):
        why = f"{name} has changed" if name == BUILDING else f"its `{name}` has changed"
        step = Step.QUERY if name in _RUN_BY_EVERY_SHADOW else Step.MATERIALIZATION
        yield Problem(why, Doubt.VALUES if name in HOOKS else Doubt.BUILD, step)
    known = {grant for node in base.datasets.values() for grant in _grants(node)}
    for privilege, role in sorted(_grants(new) - known):
        yield Problem(f"no other model grants {privilege} to {role}", Doubt.BUILD, Step.MATERIALIZATION)
    if old is None:
        hooks = {hook for node in base.datasets.values() for hook in acting_hooks(node)}
        kinds = {node.config.get("materialized") for node in base.datasets.values()} | {"table", "view", "seed"}
        if not hooks.issuperset(acting_hooks(new)) or new.config.get("sql_header") or new.config.get("column_types"):
            yield Problem("its hooks or its settings have not run yet", Doubt.VALUES)
        if new.config.get("materialized") not in kinds - {"incremental", "snapshot"}:
            yield Problem(f"it has not been built as {new.config.get('materialized')} yet", Doubt.BUILD)


def acting_hooks(node: ManifestNode) -> list[str]:
    """Its hooks' SQL, without those that are known to do nothing to any table."""
    return [sql for sql, *_ in _timed_hooks(node)]


def reading_hooks(node: ManifestNode) -> list[str]:
    """Those of its hooks, or the project's hook that it is, which may depend on a table's columns or rows."""
    hooks = [node.raw_code] if node.resource_type == "operation" else acting_hooks(node)
    return [sql for sql in hooks if not _READS_NOTHING.fullmatch(sql)]


def _timed_hooks(node: ManifestNode) -> list[tuple[str, str, bool]]:
    """Each that acts: its SQL, when it runs, and whether within the transaction."""
    hooks = ((str(h["sql"]), when, h.get("transaction", True)) for when in HOOKS for h in node.config.get(when) or ())
    return [hook for hook in hooks if not _DOES_NOTHING.fullmatch(hook[0])]


def _has_jinja(node: ManifestNode) -> bool:
    return any("{" in re.sub(_THIS, "", sql) for sql in acting_hooks(node))


def _grants(node: ManifestNode) -> set[tuple[str, str]]:
    grants = node.config.get("grants") or {}
    return {
        (str(privilege).lstrip("+"), str(role))
        for privilege, roles in grants.items()
        for role in (roles if isinstance(roles, list) else [roles])
    }
