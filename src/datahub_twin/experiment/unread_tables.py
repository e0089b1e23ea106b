"""The tables that nothing reads. A fault in one can damage nothing, so a sweep needs no experiment on it."""

from collections.abc import Iterator

from datahub_twin.experiment.experimenter import Experimenter
from datahub_twin.experiment.file_readers import readers_of_same_files
from datahub_twin.experiment.inputs import ExperimentInputs
from datahub_twin.experiment.prepared import PreparedShadow
from datahub_twin.experiment.question import Question, TooNarrow
from datahub_twin.experiment.stalls import apart_from_stalls
from datahub_twin.faults.schema import DropRelation
from datahub_twin.names import RelationName
from datahub_twin.predict.sql.unmodelled import words
from datahub_twin.project.model import Contents, NodeKind
from datahub_twin.runners.indirect import ReadsIndirectly, TellsPlainQueries
from datahub_twin.runners.protocol import Relation, ShowsFunctions

NOTHING_READS_IT = "nothing reads it: no model, view, test or consumer, and nothing in the catalog"


def question_of_a_sweep(inputs: ExperimentInputs) -> Question | None:
    """A question about all but the tables that no text names, whose rows then need no copy; None if there are none.

    It only saves work. Should one of them turn out to be read, `TooNarrow` has the sweep start again with everything.
    """
    if not isinstance(inputs.runner, TellsPlainQueries) or not inputs.may_replay or inputs.needs.generated:
        return None
    contents, estate, relations = inputs.project.contents, inputs.estate, inputs.relations
    texts = [*contents.macro_words, *(node.template for node in contents.nodes)]
    texts += [relation.definition or "" for relation in relations.values()]
    texts += [sql for consumer in inputs.consumers for sql in consumer.statements]
    texts += [asset.sql or "" for asset in estate.assets.values()]
    indirect = inputs.runner.indirect_sql({"": "\n;".join(texts)}) if isinstance(inputs.runner, ReadsIndirectly) else {}
    named = words(" ".join([*texts, *(text for each in indirect.values() for text in each.texts)]))
    kept = _declared_inputs(contents) | {parent for each in relations.values() for parent in each.inherits}
    kept |= {node.relation for node in contents.nodes if node.kind is not NodeKind.SOURCE}
    kept |= {asset.relation for asset in estate.datasets if asset.relation and estate.children[asset.name]}
    unnamed = {
        name
        for name, relation in relations.items()
        if not (name in kept or relation.definition or relation.inherits or _is_named(relation, named))
    }
    unnamed = apart_from_stalls(unnamed, relations)
    if not unnamed:
        return None
    everything = {*relations, *(node.relation for node in contents.nodes if not node.is_inlined)}
    return Question(frozenset(everything - unnamed), copies_models=True)


def unread_tables(experimenter: Experimenter) -> set[RelationName]:
    """By what the control's queries read. The catalog can only keep a table in, so that what it claims is graded."""
    prepared, unread = experimenter.prepared, _unread_tables(experimenter)
    for name in sorted(prepared.narrowing.unread - unread) if prepared.narrowing else ():
        if name in prepared.relations:
            raise TooNarrow(f"something may read {name}")
    return unread


def _unread_tables(experimenter: Experimenter) -> set[RelationName]:
    prepared, naming = experimenter.prepared, experimenter.naming
    graph = prepared.graph
    if graph.reading_anything:
        return set()
    read = {name for key in graph.order() for name in graph.inputs(key)}
    declared = _declared_inputs(prepared.contents).union(*(hook.inputs for hook in prepared.rebuilder.builder.left_out))
    read |= {each for name in declared for each in graph.sharing_rows(name)}
    read |= {name for name, readers in readers_of_same_files(prepared).items() if readers}
    unread = [name for name in prepared.relations if name not in read and not graph.is_rebuilt(name)]
    if not unread:
        return set()
    named = words(" ".join(_texts_with_unknown_inputs(prepared, experimenter.inputs)))
    return {
        name
        for name in unread
        if not _is_named(prepared.relations[name], named)
        if not experimenter.grader.expects_victims(DropRelation(asset=naming.asset(name)))
    }


def _is_named(relation: Relation, named: frozenset[str]) -> bool:
    return any(words(name.table) <= named for name in (relation.name, *(part.name for part in relation.partitions)))


def _declared_inputs(contents: Contents) -> set[RelationName]:
    """What a model, a test or another check says that it reads."""
    declared = {name for node in contents.nodes for name in node.inputs}
    declared |= {name for test in contents.tests for name in test.inputs}
    declared |= {name for check in contents.other_checks for name in check.inputs}
    return declared | {node.relation for node in contents.nodes if node.freshness}


def _texts_with_unknown_inputs(prepared: PreparedShadow, inputs: ExperimentInputs) -> Iterator[str]:
    """The code of which the warehouse has not said what it reads. Any table that it names may be read."""
    contents, shadow, broken = prepared.contents, prepared.shadow, prepared.control.broken
    untried = [
        node
        for node in contents.nodes
        if node.kind in (NodeKind.MODEL, NodeKind.SNAPSHOT) and not node.is_inlined
        if not node.is_built or node.keeps_state or node.hooks_may_read or node.relation in broken
    ]
    yield from (node.template for node in untried)
    for key in broken:
        yield from prepared.queries(key)
    missing = [gap.relation for gap in shadow.gaps if gap.relation and gap.relation not in prepared.relations]
    yield from (inputs.relations[name].definition or "" for name in missing if name in inputs.relations)
    for test in contents.tests:
        if not test.only_columns:
            yield prepared.rebuilder.builder.query_of(test) or " ".join(contents.macro_words)
    if untried:
        yield from contents.macro_words
    if (broken or untried or missing or contents.tests) and isinstance(shadow, ShowsFunctions):
        yield from (body for _, body in shadow.function_bodies())
    shadow.reset()
