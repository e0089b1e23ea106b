"""How two versions of a dbt project are written differently, before any SQL is looked at."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from datahub_twin.check.fields import DESCRIPTION, PLACE, Resource, code_of, differing_fields, values_of
from datahub_twin.check.jinja import (
    ANYTHING,
    COMPUTED_MACRO,
    OWN_SETTINGS,
    Macros,
    changed_variables,
    jinja_words,
    names_of,
)
from datahub_twin.dbt.locations import location_of
from datahub_twin.dbt.manifest import Manifest, ManifestNode
from datahub_twin.hashing import digest

HOOKS = ("pre-hook", "post-hook")
BUILDING = "how dbt builds"
"""Stands among a model's fields for its materialization's macros, and for the project's own settings."""

_NOT_RESOURCES = {
    "metadata",
    "macros",
    "docs",
    "groups",
    "selectors",
    "disabled",
    "parent_map",
    "child_map",
    "group_map",
}
# What these keys of dbt_project.yml do shows in the manifest, or nowhere in the warehouse.
_ACCOUNTED_FOR = re.compile(
    r"name|version|config-version|require-dbt-version|clean-targets|restrict-access|dbt-cloud|.*-paths?|on-run-.*|vars"
    r"|models|seeds|snapshots|sources|analyses|(data_|unit_)?tests|exposures|metrics|semantic-models|saved-queries"
    r"|functions"
)


@dataclass(frozen=True)
class Version:
    manifest: Manifest
    document: Mapping[str, Any]
    settings: Mapping[str, Any] | None = None
    """Its dbt_project.yml. It and the `variables` are known only of a folder, parsed for the configured target."""
    variables: Sequence[Mapping[str, Any]] = ()

    @cached_property
    def resources(self) -> Mapping[str, Resource]:
        """By id, also those of a kind that Twin does not know."""
        sections = (each for name, each in self.document.items() if name not in _NOT_RESOURCES)
        found = (pair for section in sections if isinstance(section, Mapping) for pair in section.items())
        return {key: resource for key, resource in found if isinstance(resource, Mapping)}

    @property
    def default_selector(self) -> object:
        """What a bare `dbt build` selects, if selectors.yml says. It may rest on any other selector there."""
        selectors = self.document.get("selectors") or {}
        definitions = {name: each.get("definition") for name, each in selectors.items()}
        default = next((name for name, each in selectors.items() if each.get("default")), None)
        return default and (definitions if "'selector'" in str(definitions[default]) else definitions[default])

    @cached_property
    def usual_database(self) -> str:
        counts = Counter(node.database for node in self.manifest.nodes.values())
        return counts.most_common(1)[0][0] if counts else ""


class Differences:
    def __init__(self, base: Version, head: Version) -> None:
        self._base, self._head = base, head
        self.same_target = base.settings is not None and head.settings is not None
        self._same_dbt = base.manifest.metadata.get("dbt_version") == head.manifest.metadata.get("dbt_version")
        self.macros = Macros(base.manifest, head.manifest, head.settings or {})
        self._variables = changed_variables(base.variables, head.variables) if self.same_target else set()
        self._own: dict[str, frozenset[str]] = {}

    def of(self, key: str) -> frozenset[str]:
        """The fields that differ in a resource that both have, counting what its hooks and its building call."""
        return self.between(key, key)

    def between(self, old_key: str, key: str) -> frozenset[str]:
        """As `of`, for a resource that had another id in the base."""
        resource, found = self._head.resources[key], set(self._own_fields(key, old_key))
        config = resource.get("config") or {}
        for when in HOOKS:
            if any(self._is_reached(hook["sql"], bool(found)) for hook in config.get(when) or ()):
                found.add(when)
        if self._is_reached(str(config.get("sql_header")), bool(found)):
            found.add("sql_header")
        if resource.get("resource_type") in ("model", "snapshot", "seed") and self._building(resource):
            found.add(BUILDING)
        return frozenset(found)

    def may_compile_otherwise(self, key: str) -> bool:
        own = self._own_fields(key)
        resource = self._head.resources[key]
        arguments = str((resource.get("test_metadata") or {}).get("kwargs") or "")
        template = code_of(resource) + (f"{{{{ {arguments} }}}}" if arguments else "")
        if own & {"raw_code", "depends_on"} or self._is_reached(template, bool(own)):
            return True
        return any(map(self.may_compile_otherwise, self.inlined(key))) or any(
            self._how_to_read(parent, self._base) != self._how_to_read(parent, self._head)
            for parent in self.parents(key)
        )

    def became_inlined(self, key: str) -> bool:
        return key in self._base.resources and self._is_ephemeral(key, self._head) > self._is_ephemeral(key, self._base)

    def calls_a_changed_macro(self, key: str) -> bool:
        words = jinja_words(code_of(self._head.resources[key]))
        return not words.isdisjoint(self._changed_macros) or any(map(self.calls_a_changed_macro, self.inlined(key)))

    def uses_variables(self, key: str) -> bool:
        words = jinja_words(code_of(self._head.resources[key]))
        return not words.isdisjoint(self._reading_variables) or any(map(self.uses_variables, self.inlined(key)))

    def location(self, key: str) -> object:
        return _outside_location(self._head.manifest.datasets[key])

    def parents(self, key: str) -> list[str]:
        return list((self._head.resources.get(key, {}).get("depends_on") or {}).get("nodes") or ())

    def inlined(self, key: str) -> list[str]:
        """Its inputs that are ephemeral in both versions."""
        return [p for p in self.parents(key) if all(self._is_ephemeral(p, side) for side in (self._base, self._head))]

    def stamp(self, key: str, fields: Iterable[str]) -> str:
        """A hash of these fields as the head has them, and of the macros and variables that go into them."""
        resource, names = self._head.resources[key], frozenset(fields)
        values = values_of(resource, names)
        texts = [str(values), *self.macros.called_in(str(values))]
        used = self._variables.intersection(word for text in texts for word in jinja_words(text))
        inlined = [self.stamp(parent, names) for parent in self.inlined(key)] if "raw_code" in names else []
        building = self._building(resource) if BUILDING in names else []
        return digest([text.split() for text in texts], self._head.variables if used else None, inlined, building)

    def _own_fields(self, key: str, old_key: str = "") -> frozenset[str]:
        if key not in self._own:
            old, new = self._base.resources[old_key or key], self._head.resources[key]
            found = differing_fields(old, new, same_target=self.same_target, same_dbt=self._same_dbt)
            if node := self._head.manifest.datasets.get(key):
                found |= self._of_relation(self._base.manifest.datasets[old_key or key], node)
            self._own[key] = found
        return self._own[key]

    def _of_relation(self, old: ManifestNode, new: ManifestNode) -> set[str]:
        found = {PLACE} if self._place(old, self._base) != self._place(new, self._head) else set()
        if old.resource_type == "source" and _outside_location(old) != _outside_location(new):
            found.add("external_location")
        return found

    def _place(self, node: ManifestNode, version: Version) -> object:
        """What decides a node's name in the warehouse, apart from the target."""
        if self.same_target:
            return node.table, node.schema_name, node.database, node.is_ephemeral
        if node.resource_type == "source":
            resource = version.resources[node.unique_id]
            written = [resource.get(f"unrendered_{part}") or "" for part in ("database", "schema")]
            rendered = ["" if node.database == version.usual_database else node.database, node.schema_name]
            return node.table, [
                one if "target." in one else other for one, other in zip(written, rendered, strict=True)
            ]
        parts = ("schema", "database", "target_schema", "target_database")
        written = [node.unrendered_config.get(part) or "" for part in parts]
        settings = [
            one if "target." in one else node.config.get(part) for one, part in zip(written, parts, strict=True)
        ]
        return node.table, settings, node.is_ephemeral

    def _how_to_read(self, key: str, version: Version) -> object:
        """What a `ref` to it rests on, apart from its place."""
        return self._is_ephemeral(key, version), version.resources.get(key, {}).get("latest_version")

    def _is_ephemeral(self, key: str, version: Version) -> bool:
        return key in version.manifest.nodes and version.manifest.nodes[key].is_ephemeral

    def _is_reached(self, text: str, has_other_settings: bool) -> bool:
        words = jinja_words(text)
        if words == {ANYTHING}:
            return False
        return bool(words & self._changed_words) or (has_other_settings and bool(words & self._reading_settings))

    def _building(self, resource: Resource) -> list[object]:
        """What has changed in the macros and the settings by which dbt builds it."""
        start = f"materialization_{(resource.get('config') or {}).get('materialized')}_"
        own = [key for key in sorted(self._reached_macros) if key.rpartition(".")[2].startswith(start)]
        macros = [self._head.manifest.macros.get(key) for key in (*own, *self._overriding[0])]
        return [*(macro and macro.macro_sql for macro in macros), *self._project_settings]

    @cached_property
    def _project_settings(self) -> list[object]:
        if self._base.settings is None or self._head.settings is None:
            return []
        old, new = self._base.settings, self._head.settings
        names = sorted(name for name in {*old, *new} if not _ACCOUNTED_FOR.fullmatch(name))
        # A query's comment may come from a macro.
        differing = (
            n for n in names if old.get(n) != new.get(n) or jinja_words(str(new.get(n))) & self._changed_macros
        )
        return [(name, new.get(name)) for name in differing]

    @cached_property
    def _changed_macros(self) -> set[str]:
        return names_of(self.macros.reached_by((), self.macros.changed))

    @cached_property
    def _reached_macros(self) -> set[str]:
        return self.macros.reached_by(self._variables, self.macros.changed)

    @cached_property
    def _overriding(self) -> tuple[list[str], bool]:
        return self.macros.overriding(self._reached_macros, same_target=self.same_target)

    @cached_property
    def _changed_words(self) -> set[str]:
        """A template that has none of these compiles as it did."""
        words = set(self._variables)
        if self.macros.changed:
            words.add(COMPUTED_MACRO)
        if self._overriding[1]:
            words.add(ANYTHING)
        old, new = self._base.resources, self._head.resources
        if old.keys() != new.keys() or any(map(self._own_fields, new)):
            words.add("graph")
        return words | names_of(self.macros.reached_by(words, self.macros.changed))

    @cached_property
    def _reading_variables(self) -> set[str]:
        return {"var", *names_of(self.macros.reached_by(["var"]))}

    @cached_property
    def _reading_settings(self) -> set[str]:
        return {OWN_SETTINGS, *names_of(self.macros.reached_by([OWN_SETTINGS]))}


def _outside_location(source: ManifestNode) -> object:
    """dbt-duckdb takes from a source's `meta` where its rows are, and how to read them."""
    settings = {**source.source_meta, **source.meta, **(source.config.get("meta") or {}), **source.config}
    if "external_location" not in settings and "plugin" not in settings:
        return None
    return location_of(source) or {name: value for name, value in settings.items() if name != DESCRIPTION}
