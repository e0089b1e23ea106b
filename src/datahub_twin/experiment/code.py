"""The SQL that lives outside the catalog: the project's, and the consumers'."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial

from datahub_twin.config import Config
from datahub_twin.errors import WarehouseError
from datahub_twin.estate.model import Estate
from datahub_twin.experiment.naming import Naming
from datahub_twin.predict.model import Code, Constraints, Definition, Render
from datahub_twin.project.consumers import mapped_consumers
from datahub_twin.project.declared import Declared
from datahub_twin.project.protocol import Project
from datahub_twin.project.rendering import CannotRender, ColumnChange
from datahub_twin.runners.file_sources import with_tables

log = logging.getLogger(__name__)


def gather_code(config: Config, estate: Estate, project: Project | None, dialect: str, database: str | None) -> Code:
    definitions = {consumer.name: Definition(consumer.statements) for consumer in mapped_consumers(config, estate)}
    if project is None:
        return Code(dialect, database, definitions)
    naming = _naming(estate, database, project)
    try:
        compiled = project.compiled()
    except WarehouseError as error:
        log.warning("dbt's SQL cannot be compiled, so its models are predicted from the catalog. %s", error.cause)
        compiled = {}
    declared = declared_by(project, estate, database)
    definitions |= {name: Definition(statements) for name, statements in declared.statements.items()}
    as_tables = partial(with_tables, locations=project.contents.file_sources)
    definitions = {name: Definition(tuple(map(as_tables, each.statements))) for name, each in definitions.items()}
    for node in project.contents.nodes:
        if model := compiled.get(node.id):
            definitions[naming.asset(node.relation)] = Definition(
                statements=(as_tables(model.sql),),
                materialization=node.materialization,
                template=node.template,
                inspects=tuple(map(naming.asset, model.inspects)),
                queries=tuple(map(as_tables, model.queries)),
                declared_inputs=tuple(map(naming.asset, node.inputs)),
                constraints=Constraints(**node.enforced.model_dump()),
                versioned_by=node.versioned_by,
            )
    keys = defaultdict(set)
    for test in project.contents.tests:
        if test.unique_columns and len(test.inputs) == 1:
            keys[naming.asset(test.inputs[0])].add(test.unique_columns)
    unique = {name: tuple(sorted(found)) for name, found in keys.items()}
    return Code(
        dialect,
        database,
        definitions,
        unique,
        builder=project.role,
        render=_render(project, naming),
        declared=declared,
        source_of={naming.asset(name): source for name, source in project.contents.source_of.items()},
        macro_words=project.contents.macro_words,
    )


def declared_by(project: Project, estate: Estate, database: str | None) -> Declared:
    """The project's exposures, semantic models, metrics and saved queries."""
    consumers = project.contents.consumers
    return Declared.of(consumers, estate, _naming(estate, database, project).asset) if consumers else Declared()


def _render(project: Project, naming: Naming) -> Render:
    nodes = {naming.asset(node.relation): node for node in project.contents.nodes}

    def render(model: str, changes: Sequence[tuple[str, ColumnChange]]) -> str | None:
        # A macro may look at a relation that the project does not declare.
        inspected = project.compiled()[nodes[model].id].inspects
        relations = {**naming.relations, **{naming.asset(relation): relation for relation in inspected}}
        if any(asset not in relations for asset, _ in changes):
            raise CannotRender("the project does not declare its input")
        sql = project.rendered(nodes[model], [(relations[asset], change) for asset, change in changes])
        return sql and with_tables(sql, project.contents.file_sources)

    return render


def code_signatures(
    config: Config, estate: Estate, project: Project | None, database: str | None
) -> Mapping[str, list[str]]:
    """For each asset, what the project and the config say about it, and which models read it."""
    signatures = defaultdict(list, {c.name: list(c.statements) for c in mapped_consumers(config, estate)})
    if project:
        naming = _naming(estate, database, project)
        for node in project.contents.nodes:
            signatures[naming.asset(node.relation)].append(node.signature)
            for relation in node.inputs:
                signatures[naming.asset(relation)].append(node.id)
        declared = declared_by(project, estate, database)
        for name, statements in declared.statements.items():
            signatures[name] += statements
        for edge in declared.edges:
            signatures[edge.upstream].append(edge.downstream)
            signatures[edge.downstream].append(edge.upstream)
    return signatures


def _naming(estate: Estate, database: str | None, project: Project) -> Naming:
    return Naming(estate, database, (node.relation for node in project.contents.nodes))
