"""From dbt's manifest to the project's contents. It needs neither dbt nor the project's files."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from datahub_twin.dbt.constraints import enforced_on
from datahub_twin.dbt.consumers import declared_consumers
from datahub_twin.dbt.locations import location_of
from datahub_twin.dbt.manifest import Manifest, ManifestNode
from datahub_twin.dbt.other_checks import other_checks
from datahub_twin.dbt.row_conditions import condition_of
from datahub_twin.dbt.spelling import Spelling
from datahub_twin.graphs import reachable
from datahub_twin.hashing import digest
from datahub_twin.names import RelationName
from datahub_twin.project.model import Contents, DataTest, Freshness, Node, NodeKind, Relationship

_VARIABLE = re.compile(r"""\b(env_var|var)\(\s*(?:['"](\w+)['"]\s*[,)])?""")
_VOLATILE = re.compile(r"invocation_id|run_started_at|datetime\.(now|utcnow)|\.today\(|\brandom\b")
_READS_NO_ROWS = re.compile(r"\s*(grant|revoke|analyze|comment)\s[^;(]*;?\s*", re.IGNORECASE)
# What describes a node without changing what it does.
_COSMETIC = ("meta", "tags", "docs", "group", "access")


def contents_of(
    manifest: Manifest, spelling: Spelling, variables: Sequence[Mapping[str, Any]] = (), *, run_python: bool = True
) -> Contents:
    """`variables` are the scopes in which `var()` looks, as far as they are known."""
    return _Reading(manifest, spelling, variables, run_python).contents()


class _Reading:
    def __init__(
        self, manifest: Manifest, spelling: Spelling, variables: Sequence[Mapping[str, Any]], run_python: bool
    ) -> None:
        self._manifest, self._variables, self._facts = manifest, variables, spelling.facts
        self._runs_python = run_python and spelling.facts.runs_python_models
        self._all = dict(sorted((manifest.nodes | manifest.sources).items()))
        self._relations = {key: spelling.name_of_node(node, manifest) for key, node in self._all.items()}

    def contents(self) -> Contents:
        by_type = defaultdict(list)
        for node in self._all.values():
            by_type[node.resource_type].append(node)
        tests_on = defaultdict(list)
        for test in by_type["test"]:
            signature = self._signature(test, self._code(test))
            for relation in self._inputs(test):
                tests_on[relation].append(signature)
        others = tuple(other_checks(self._manifest, self._relations, self._inputs))
        for check in others:
            for relation in check.inputs:
                tests_on[relation].append(check.name)
        nodes = (
            self._node(node, tests_on[self._relations[node.unique_id]]) for kind in NodeKind for node in by_type[kind]
        )
        tests = tuple(map(self._test, by_type["test"]))
        return Contents(
            nodes=tuple(nodes),
            tests=tests,
            other_checks=others,
            macro_words=self._macro_words(),
            consumers=tuple(declared_consumers(self._manifest, self._relations)),
        )

    def _macro_words(self) -> frozenset[str]:
        nodes = self._manifest.nodes.values()
        macros = self._manifest.macros_of(name for node in nodes for name in node.depends_on.macros)
        texts = {macro.macro_sql for macro in macros.values()} | {str(scope) for scope in self._variables}
        texts |= {node.raw_code for node in nodes if node.is_ephemeral}
        texts |= {str(value) for node in nodes if node.resource_type == "model" for value in node.config.values()}
        return frozenset(re.findall(r"\w+", " ".join(texts).casefold()))

    def _node(self, node: ManifestNode, test_signatures: Iterable[str]) -> Node:
        kind = NodeKind.SOURCE if node.is_of_other_project else NodeKind(node.resource_type)
        code, freshness = self._code(node), _freshness(node)
        signed: list[object] = [self._signature(node, code), sorted(test_signatures)]
        if freshness:
            signed.append(freshness.model_dump())
        location = location_of(node) if node.resource_type == "source" and self._facts.reads_files else None
        if location:
            signed.append(location)
        materialization = None if node.is_of_other_project else node.config.get("materialized")
        return Node(
            id=node.unique_id,
            kind=kind,
            relation=self._relations[node.unique_id],
            materialization=materialization,
            is_built=kind in (NodeKind.MODEL, NodeKind.SNAPSHOT)
            and (node.language != "python" or self._runs_python)
            and not node.is_ephemeral,
            is_inlined=node.is_ephemeral,
            keeps_state=materialization in ("incremental", "snapshot"),
            is_volatile=any(map(_VOLATILE.search, code)),
            inputs=self._inputs(node),
            template=node.raw_code,
            signature=digest(*signed),
            loaded_at=node.loaded_at_field.strip('"') or None,
            freshness=freshness,
            enforced=enforced_on(node),
            unique_key=_unique_key(node) if kind is NodeKind.MODEL else (),
            versioned_by=_versioned_by(node),
            source=f"{node.package_name}.{node.source_name}" if node.source_name else "",
            location=location,
            hooks_may_read=not all(map(_READS_NO_ROWS.fullmatch, _hooks(node))),
        )

    def _test(self, test: ManifestNode) -> DataTest:
        name, arguments = str(test.test_metadata.get("name")), test.test_metadata.get("kwargs") or {}
        parents = [self._relations[key] for key in self._parents(test.unique_id)]
        subject = self._relations.get(test.attached_node) or self._named_in(test, str(arguments.get("model")))
        references = None
        if name.startswith("relationships") and subject and arguments.get("field"):
            parent = next((relation for relation in parents if relation != subject), subject)
            column = str(arguments.get("column_name"))
            references = Relationship(column=column, parent=parent, parent_column=str(arguments["field"]))
        return DataTest(
            id=test.unique_id,
            name=test.name,
            inputs=self._inputs(test),
            only_warns=str(test.config.get("severity")).lower() == "warn",
            unique_columns=tuple(str(column).strip('"') for column in _unique_columns(test)),
            only_columns=_only_columns(test),
            subject=subject,
            condition="" if test.config.get("where") else condition_of(name, arguments),
            references=references,
        )

    def _named_in(self, test: ManifestNode, call: str) -> RelationName | None:
        """The input that a call such as `source('shop', 'orders')` ends in. dbt attaches no test to a source."""
        names = re.findall(r"""['"]([^'"]+)['"]""", call)
        return next(
            (self._relations[k] for k in self._parents(test.unique_id) if [self._all[k].name] == names[-1:]), None
        )

    def _parents(self, key: str) -> list[str]:
        return [parent for parent in self._all[key].depends_on.nodes if parent in self._all and parent != key]

    def _with_inlined(self, node: ManifestNode) -> list[str]:
        """The ids of a node and of the ephemeral models that dbt puts into it."""
        return reachable([node.unique_id], lambda key: (p for p in self._parents(key) if self._all[p].is_ephemeral))

    def _inputs(self, node: ManifestNode) -> tuple[RelationName, ...]:
        parents = (parent for part in self._with_inlined(node) for parent in self._parents(part))
        return tuple(sorted({self._relations[parent] for parent in parents if not self._all[parent].is_ephemeral}))

    def _code(self, node: ManifestNode) -> list[str]:
        """All the Jinja that goes into a node: its own, its ephemeral inputs', its hooks' and its macros'."""
        parts = [self._all[key] for key in self._with_inlined(node)]
        macros = self._manifest.macros_of(name for part in parts for name in part.depends_on.macros)
        return [
            *sorted(part.raw_code for part in parts),
            *_hooks(node),
            *(macro.macro_sql for macro in macros.values()),
        ]

    def _signature(self, node: ManifestNode, code: list[str]) -> str:
        """Stored evidence rests on this hash, so a change to what goes into it makes all evidence lapse."""
        settings = {key: value for key, value in node.config.items() if key not in _COSMETIC}
        used = sorted({found for text in code for found in _VARIABLE.findall(text)})
        values = [list(self._values(function, name)) for function, name in used]
        arguments, relation = node.test_metadata.get("kwargs"), self._relations[node.unique_id]
        return digest(code, settings, arguments, values, node.loaded_at_field or None, relation)

    def _values(self, function: str, name: str) -> Iterator[Any]:
        if function == "env_var":
            yield None if name.startswith("DBT_ENV_SECRET") else os.environ.get(name)
            return
        for scope in self._variables:
            if name:
                yield [inner.get(name) for inner in (scope, *scope.values()) if isinstance(inner, Mapping)]
            else:
                # A variable whose name is computed could be any of them.
                yield scope


def _hooks(node: ManifestNode) -> list[str]:
    return [hook["sql"] for key in ("pre-hook", "post-hook") for hook in node.config.get(key) or ()]


def _unique_columns(test: ManifestNode) -> Sequence[object]:
    name, arguments = test.test_metadata.get("name"), test.test_metadata.get("kwargs") or {}
    if test.config.get("where"):
        return ()
    if name == "unique":
        return [arguments.get("column_name")]
    return arguments.get("combination_of_columns", ()) if name == "unique_combination_of_columns" else ()


def _only_columns(test: ManifestNode) -> tuple[str, ...]:
    """The columns of one of dbt's own four tests, unless it has a filter or a threshold, or tests an expression."""
    name, arguments = test.test_metadata.get("name"), test.test_metadata.get("kwargs") or {}
    thresholds = {str(test.config.get(key, "!= 0")).replace(" ", "") for key in ("warn_if", "error_if")}
    if f"macro.dbt.test_{name}" not in test.depends_on.macros or test.config.get("where") or thresholds != {"!=0"}:
        return ()
    columns = [str(arguments[key]) for key in ("column_name", "field") if key in arguments]
    is_plain = all(re.fullmatch(r'\w+|"[^"]+"', column) for column in columns)
    return tuple(column.strip('"') for column in columns) if is_plain else ()


def _versioned_by(node: ManifestNode) -> tuple[str, ...]:
    if node.resource_type != "snapshot" or node.config.get("strategy") not in ("check", "timestamp"):
        return ()
    updated_at = node.config.get("updated_at")
    return (*_unique_key(node), str(updated_at)) if updated_at else _unique_key(node)


def _unique_key(node: ManifestNode) -> tuple[str, ...]:
    key = node.config.get("unique_key")
    return tuple(str(part) for part in (key if isinstance(key, list) else [key]) if part)


def _freshness(node: ManifestNode) -> Freshness | None:
    warn_after, error_after = node.freshness_limit("warn_after"), node.freshness_limit("error_after")
    if not node.loaded_at_field or (warn_after is None and error_after is None):
        return None
    return Freshness(
        name=node.freshness_check,
        loaded_at=node.loaded_at_field,
        filter=node.freshness.get("filter"),
        warn_after=warn_after,
        error_after=error_after,
    )
