"""The project that pull requests are made against: its files, and what dbt and the warehouse say about it."""

import io
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ruamel.yaml import YAML


class DoesNotApply(Exception):
    """This kind of edit finds nothing to work on here."""


@dataclass(frozen=True)
class Model:
    id: str
    name: str
    path: str
    """From the project's folder, also if it is in a package."""
    text: str
    relation: str
    config: dict
    fqn: list[str]
    columns: dict[str, str]
    """Their types, in their order."""
    properties: str | None
    """The YAML file that describes it."""


@dataclass(frozen=True)
class Project:
    folder: Path
    manifest: dict
    columns: dict[str, dict[str, str]]
    """By `schema.table`."""

    @cached_property
    def models(self):
        """The SQL models that have a relation."""
        nodes = (node for _, node in sorted(self.manifest["nodes"].items()) if node["resource_type"] == "model")
        return [
            Model(
                id=node["unique_id"],
                name=node["name"],
                path=(path := self.path_of(node)),
                text=self.read(path),
                relation=relation_of(node),
                config=node["config"],
                fqn=node["fqn"],
                columns=self.columns[relation_of(node)],
                properties=node["patch_path"] and self._in_package(*node["patch_path"].split("://")),
            )
            for node in nodes
            if node["language"] == "sql" and relation_of(node) in self.columns
        ]

    @cached_property
    def macros(self):
        """Those that a model calls, other than dbt's own."""
        nodes = (node for node in self.manifest["nodes"].values() if node["resource_type"] == "model")
        waiting, called = [key for node in nodes for key in node["depends_on"]["macros"]], set()
        for key in waiting:
            if key not in called:
                called.add(key)
                waiting += self.manifest["macros"][key]["depends_on"]["macros"]
        macros = (self.manifest["macros"][key] for key in sorted(called))
        return [macro for macro in macros if (self.folder / self.path_of(macro)).is_file()]

    def of_kind(self, kind):
        found = self.manifest["nodes"] | self.manifest["sources"]
        return [node for _, node in sorted(found.items()) if node["resource_type"] == kind]

    def first_folder(self, kind):
        """Where the project keeps its `model` or `macro` files."""
        return self.load("dbt_project.yml").get(f"{kind}-paths", [f"{kind}s"])[0]

    def path_of(self, resource):
        return self._in_package(resource["package_name"], resource["original_file_path"])

    def read(self, path):
        return (self.folder / path).read_text()

    def load(self, path):
        return YAML().load(self.read(path))

    def _in_package(self, package, path):
        return path if package == self.manifest["metadata"]["project_name"] else f"dbt_packages/{package}/{path}"


def relation_of(node):
    return f"{node['schema']}.{node.get('identifier') or node['alias']}"


def dumped(document):
    yaml, text = YAML(), io.StringIO()
    yaml.width = 10_000
    yaml.dump(document, text)
    return text.getvalue()


def one_of(rng, choices):
    if not (listed := list(choices)):
        raise DoesNotApply
    return rng.choice(listed)


def quoted(name):
    return json.dumps(name)
