"""The two versions of a dbt project that a pull request lies between, and their models' SQL."""

import logging
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from jinja2 import StrictUndefined
from jinja2.sandbox import SandboxedEnvironment
from sqlglot import exp

from datahub_twin.check.differences import Differences, Version
from datahub_twin.check.fields import DESCRIPTION
from datahub_twin.dbt.manifest import Manifest, ManifestNode
from datahub_twin.dbt.project import DbtProject
from datahub_twin.errors import WarehouseError
from datahub_twin.names import RelationName
from datahub_twin.project.methods import CannotReplay
from datahub_twin.runners.protocol import StatementError

log = logging.getLogger(__name__)

CONTRACT = frozenset({"contract", "columns", "constraints"})
"""The fields that make up a model's contract."""

# What makes one model compile differently from run to run, or from target to target.
_UNSTEADY = re.compile(r"run_query|statement\(|adapter\.get_|target\.|env_var|run_started_at|invocation_id|datetime")


def version_of(project: DbtProject) -> Version:
    return Version(project.manifest, project.document, project.settings, project.worker.call("variables"))


@dataclass
class Side:
    name: str
    """`base` or `head`."""
    version: Version
    open_project: Callable[[], DbtProject] | None = None
    """Opens a dbt project that is this side, or as near to it as can be had."""
    relations: dict[str, RelationName] = field(default_factory=dict)
    """Where each node stands in the warehouse, whatever target the manifest was written for."""
    errors: dict[str, str] = field(default_factory=dict)
    """Why dbt could not compile a node, by its id."""

    @property
    def manifest(self) -> Manifest:
        return self.version.manifest

    @property
    def is_checkout(self) -> bool:
        """Whether the project is the side itself, and the manifest came from it."""
        return self.version.settings is not None

    @cached_property
    def project(self) -> DbtProject | None:
        return self.open_project() if self.open_project else None

    def rendered(self, node: ManifestNode, names: Mapping[str, str], *, incremental: bool = False) -> str | None:
        """The SQL of a model whose Jinja needs nothing of dbt's but its names."""
        parents = [self.manifest.datasets[key] for key in self.manifest.datasets.keys() & node.depends_on.nodes]

        def name_of(*words: str, **version: Any) -> str:
            wanted = str(next(iter(version.values()), ""))
            [parent] = [each for each in parents if _is_called(each, words, wanted)]
            if not parent.is_ephemeral:
                return names[parent.unique_id]
            return f"({self.rendered(parent, names, incremental=incremental) or StrictUndefined()}\n)"

        macros = self.manifest.macros_of(node.depends_on.macros).values()
        own = "".join(macro.macro_sql for macro in macros if macro.package_name == node.package_name)
        context = {"ref": name_of, "source": name_of, "this": names.get(node.unique_id, StrictUndefined())}
        environment = SandboxedEnvironment(undefined=StrictUndefined, extensions=["jinja2.ext.do"])
        environment.globals |= {**context, "config": lambda *_, **__: "", "is_incremental": lambda: incremental}
        try:
            sql = environment.from_string(own + node.raw_code).render()
        except Exception:  # A template may raise anything.
            return None
        return sql if node.language == "sql" and sql.strip() else None

    def compiled(
        self, node: ManifestNode, names: Mapping[str, str], *, at_any_cost: bool, incremental: bool = False
    ) -> str | None:
        """dbt's own SQL. Where the manifest has none, it takes a dbt project, and perhaps the warehouse."""
        if node.compiled_code and not self.is_checkout and not incremental:
            sql, manifest = node.compiled_code, self.manifest
        elif (self.is_checkout or at_any_cost) and self.project and self.is_reproduced(node.unique_id, CONTRACT):
            sql, manifest = self._compile(self.project, node, incremental), self.project.manifest
        else:
            return None
        return self.respelt(sql, names, manifest) or None

    def respelt(self, sql: str, names: Mapping[str, str], manifest: Manifest | None = None) -> str:
        """The SQL with these names in place of those that its own manifest, or another, has for the nodes."""
        spelt = {
            n.relation_name: names[key]
            for key, n in (manifest or self.manifest).datasets.items()
            if n.relation_name in sql and key in names
        }
        spelt.pop("", None)
        pattern = "|".join(map(re.escape, sorted(spelt, key=len, reverse=True)))
        return re.sub(f"(?:{pattern})(?!\\w)", lambda name: spelt[name[0]], sql) if spelt else sql

    def is_reproduced(self, key: str, but_for: frozenset[str] = frozenset()) -> bool:
        """Whether `project` has this resource as the manifest does, `but_for` some fields; or the manifest lacks it."""
        if self.is_checkout or key not in self.version.resources:
            return True
        if not self.project or key not in self._as_parsed.resources:
            return False
        differences = self._from_parsed
        return differences.of(key) <= {DESCRIPTION, *but_for} and not differences.may_compile_otherwise(key)

    @cached_property
    def _as_parsed(self) -> Version:
        assert self.project
        return version_of(self.project)

    @cached_property
    def _from_parsed(self) -> Differences:
        return Differences(self.version, self._as_parsed)

    def _compile(self, project: DbtProject, node: ManifestNode, incremental: bool) -> str:
        log.debug("Compiling %s as the %s has it", node.name, self.name)
        try:
            return project.compile(node.unique_id, incremental=incremental).sql
        except (StatementError, CannotReplay, WarehouseError) as error:
            self.errors[node.unique_id] = error.cause
            return ""


def _is_called(node: ManifestNode, words: tuple[str, ...], version: str) -> bool:
    return (
        node.name == words[-1]
        and words[:-1] in ((), (node.source_name or node.package_name,))
        and version in ("", str(node.version))
    )


def sql_names(relations: Mapping[str, RelationName], dialect: str) -> dict[str, str]:
    return {
        key: exp.table_(name.table, name.schema, name.database, quoted=True).sql(dialect)
        for key, name in relations.items()
    }


def follows_variables(node: ManifestNode, manifest: Manifest) -> bool:
    """Whether a difference in its compiled SQL, with its text unchanged, means that a variable has changed."""
    code = node.raw_code + "".join(macro.macro_sql for macro in manifest.macros_of(node.depends_on.macros).values())
    return "var(" in code and node.config.get("materialized") != "incremental" and not _UNSTEADY.search(code)
