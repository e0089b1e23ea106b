"""Where the project's YAML and SQL disagree with what the warehouse and the experiments show."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

from sqlglot import exp
from sqlglot.errors import SqlglotError

from datahub_twin.column_types import Family, family_of
from datahub_twin.dbt.manifest import Manifest, ManifestNode
from datahub_twin.experiment.naming import Naming
from datahub_twin.experiment.prepared import PreparedShadow
from datahub_twin.names import RelationName
from datahub_twin.project.model import Contents
from datahub_twin.repair.data_tests import is_inert
from datahub_twin.repair.findings import Advice, Declaration
from datahub_twin.repair.placement import Placer
from datahub_twin.repair.yaml_edit import CannotEdit, Named, Step

_HIDDEN = re.compile(r"--[^\n]*|/\*.*?\*/|\{#.*?#\}|\{\{.*?\}\}", re.DOTALL)


def nodes_by_relation(contents: Contents, manifest: Manifest) -> dict[RelationName, ManifestNode]:
    """Where several nodes mean one table, the project's own come before a package's, and models before sources."""
    known = [(node.relation, manifest.datasets[node.id]) for node in contents.nodes]
    known.sort(key=lambda pair: (pair[1].package_name == manifest.project_name, pair[1].resource_type == "model"))
    # A seed that stands in for a source is read through the source.
    read = {parent for node in manifest.datasets.values() for parent in node.depends_on.nodes}
    known.sort(key=lambda pair: pair[1].resource_type != "seed" or pair[1].unique_id in read)
    return {relation: node for relation, node in known if not node.is_ephemeral}


@dataclass
class Review:
    """`nodes` gains the sources that are to be declared."""

    prepared: PreparedShadow
    naming: Naming
    manifest: Manifest
    nodes: dict[RelationName, ManifestNode]
    models_folder: str
    declarations: list[tuple[RelationName, Declaration]] = field(default_factory=list)
    advice: list[Advice] = field(default_factory=list)

    def look_at_references(self) -> None:
        """The warehouse says what each model really reads; dbt knows only what it names with `ref()` or `source()`."""
        for name, model in sorted(self.prepared.graph.models.items()):
            sql = "\n".join(self.prepared.queries(name)).casefold()
            for read in sorted(
                self.prepared.relations.keys() & self.prepared.graph.known_inputs(name) - set(model.inputs)
            ):
                if not re.search(_word(read.table), sql, re.IGNORECASE):
                    continue
                node = self.manifest.datasets[model.id]
                if read not in self.nodes and self._is_own(node) and is_inert(str(read)):
                    self._declare_source(read)
                self.advice.append(
                    Advice(
                        kind="no_ref",
                        asset=self.naming.asset(name),
                        subject=self.naming.asset(read),
                        place=self._place(node, read),
                        detail=f"{{{{ {self.nodes[read].call} }}}}" if read in self.nodes else "",
                    )
                )

    def look_at_columns(self, relied_on: Collection[tuple[RelationName, str]]) -> None:
        """A source is to declare the columns whose faults did damage. Any declared type must be the real one."""
        for name, node in sorted(self.nodes.items()):
            if name not in self.prepared.relations or name in self.prepared.control.broken or not self._is_own(node):
                continue
            asset, columns = self.naming.asset(name), self.prepared.relations[name].columns
            for column in (column for column in columns if is_inert(column.name) and is_inert(column.type)):
                found = Declaration(kind="column", asset=asset, column=column.name, value=column.type)
                known = node.column(column.name)
                if known and types_differ(known.data_type, column.type, self.prepared.dialect):
                    self.declarations.append((name, found.model_copy(update={"kind": "type", "was": known.data_type})))
                elif not known and node.resource_type == "source" and (name, column.name) in relied_on:
                    self.declarations.append((name, found))
            real = [node.column(column.name) for column in columns]
            self.advice += [
                Advice(kind="no_such_column", asset=asset, subject=column.name, place=node.properties_file)
                for column in node.columns.values()
                if column not in real and not re.search(r"[.(|]", column.name)
            ]

    def _is_own(self, node: ManifestNode) -> bool:
        return node.package_name == self.manifest.project_name

    def _place(self, node: ManifestNode, read: RelationName) -> str:
        path = node.original_file_path if self._is_own(node) else f"{node.package_name}: {node.original_file_path}"
        code = _HIDDEN.sub(lambda hidden: "\n" * hidden[0].count("\n"), node.raw_code)
        named = re.search(rf"(?:\b(?:from|join)\s+|[.,]\s*)[\"`]?({_word(read.table)})", code, re.IGNORECASE)
        return f"{path}:{1 + code.count(chr(10), 0, named.start(1))}" if named else path

    def _declare_source(self, table: RelationName) -> None:
        """Under a source of the same schema if there is one. It would pass its freshness check on, so not that."""
        own = [n for n in (*self.manifest.sources.values(), *self.nodes.values()) if n.source_name and self._is_own(n)]
        homes = {node.unique_id: (name.database, name.schema) for name, node in self.nodes.items()}
        homes |= {node.id: (node.relation.database, node.relation.schema) for node in self.prepared.contents.nodes}
        alike = [n for n in own if homes.get(n.unique_id) == (table.database, table.schema) and not n.stale_after]
        name = _plain(table.table)
        taken = {(node.source_name, node.name) for node in own}
        home = next((node for node in alike if (node.source_name, name) not in taken), None)
        files = Counter(node.original_file_path for node in own).most_common(1) or [
            (f"{self.models_folder}/sources.yml", 0)
        ]
        source = home.source_name if home else next(_free(_plain(table.schema), {pair[0] for pair in taken}))
        node = self.nodes[table] = ManifestNode.model_validate(
            {
                "unique_id": f"source.{self.manifest.project_name}.{source}.{name}",
                "resource_type": "source",
                "package_name": self.manifest.project_name,
                "original_file_path": home.original_file_path if home else files[0][0],
                "source_name": source,
                "name": name,
                "schema": table.schema,
                "identifier": table.table,
            }
        )
        self.declarations.append((table, Declaration(kind="source", asset=self.naming.asset(table), value=node.call)))


def write_declaration(placer: Placer, table: RelationName, declaration: Declaration) -> str:
    """Return the file that got it, or raise `CannotEdit`."""
    node = placer.nodes[table]
    if declaration.kind != "source":
        path, keys = placer.column(node, declaration.column)
        placer.draft.yaml(path).put([*keys, "data_type"], declaration.value)
        return path
    file = placer.draft.yaml(node.original_file_path)
    source: list[Step] = ["sources", Named(node.source_name)]
    if file.get([*source, "tables", Named(node.name)]):
        raise CannotEdit("the source has a table of this name, which is disabled")
    if file.get(source) is None:
        if table.database:
            file.put([*source, "database"], table.database)
        file.put([*source, "schema"], table.schema)
    file.append(
        [*source, "tables"], {"name": node.name} | ({"identifier": table.table} if node.name != table.table else {})
    )
    return node.original_file_path


def is_declared(
    table: RelationName, declaration: Declaration, node: ManifestNode | None, relations: Mapping[str, RelationName]
) -> bool:
    """Whether dbt, having parsed the patched project, says about `node` what the warehouse does."""
    if node is None or relations.get(node.unique_id) != table:
        return False
    column = node.column(declaration.column)
    return declaration.kind == "source" or (column is not None and column.data_type == declaration.value)


def types_differ(declared: str, real: str, dialect: str) -> bool:
    """Another spelling of a type is no difference, nor is one that cannot be classified."""
    families = family_of(declared), family_of(real)
    if Family.OTHER in families or families[0] is not families[1]:
        return Family.OTHER not in families
    try:
        ours, theirs = (exp.DataType.build(text, dialect=dialect) for text in (declared, real))
    except SqlglotError:
        return False
    if families[0] is Family.INTEGER:
        return bool(ours.this != theirs.this)
    return bool(ours.expressions and theirs.expressions and ours.expressions != theirs.expressions)


def _word(name: str) -> str:
    return rf"(?<!\w){re.escape(name)}(?!\w)"


def _plain(name: str) -> str:
    return re.sub(r"\W+", "_", name)


def _free(name: str, taken: Collection[str]) -> Iterator[str]:
    names = (name, *(f"{name}_{number}" for number in range(2, len(taken) + 2)))
    return (candidate for candidate in names if candidate not in taken)
