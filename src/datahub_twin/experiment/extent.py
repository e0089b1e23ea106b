"""How much of the warehouse a question needs: what lies below the change, and all that this is built from.

It is worked out before anything is copied, from the text of the SQL. Only a model or a view whose SQL is known, and
reads nothing that it does not name, can be left out. Every other is built, so that the shadow tells what it reads.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable

from datahub_twin.experiment.graph import BuildGraph, Key
from datahub_twin.experiment.inputs import ExperimentInputs
from datahub_twin.experiment.mentions import Mentions
from datahub_twin.experiment.naming import Naming, own_database
from datahub_twin.experiment.question import Question
from datahub_twin.graphs import reachable
from datahub_twin.names import RelationName
from datahub_twin.project.model import DataTest
from datahub_twin.project.protocol import Project
from datahub_twin.runners.indirect import ReadsIndirectly, TellsPlainQueries


class Extent:
    def __init__(self, inputs: ExperimentInputs, project: Project, question: Question) -> None:
        self.question, self._inputs = question, inputs
        self._projects = [project, *filter(None, [question.next_version])]
        relations = inputs.relations
        nodes = [node for each in self._projects for node in each.contents.nodes]
        self.names = {*relations, *(node.relation for node in nodes if not node.is_inlined)}
        partitions = ((part.name, name) for name, relation in relations.items() for part in relation.partitions)
        self.mentions = Mentions([*((name, name) for name in self.names), *partitions], own_database(inputs.runner))
        self._naming = Naming(inputs.estate, own_database(inputs.runner), (*relations, *(n.relation for n in nodes)))
        self.sql: dict[Key, list[str]] = defaultdict(list)
        """Of all that is rebuilt, as far as it is known."""
        self.may_read_anything = False
        self._reads: dict[Key, set[RelationName]] = defaultdict(set)
        self._declared: dict[Key, set[RelationName]] = defaultdict(set)
        self._uncertain: set[Key] = set()
        self._note_the_project()
        self._note_the_warehouse()
        self.below, self.keys = self._find()
        """What lies at or below the change; and that with all else which is copied or built."""

    def tests(self, tests: Iterable[DataTest]) -> list[DataTest]:
        """Those that could notice the change."""
        return [test for test in tests if not self.below.isdisjoint(test.inputs)]

    def rebuilt_first(self) -> set[RelationName]:
        """The models that the control builds before anything reads them, so that their rows need not be copied."""
        project = self._projects[0]
        compiled = project.compiled()
        # One that has no SQL failed the last time, and what fails is left as the source has it.
        models = {model.relation for model in project.contents.models if model.id in compiled}
        undeclared = (
            self._reads[key].difference(self._declared[key], [key]) for key in self.keys & self._declared.keys()
        )
        return (models & self.keys).difference(*undeclared)

    def lacking(self, graph: BuildGraph) -> set[Key]:
        """What is needed as well, going by what the control found that each query reads."""
        for key in graph.order():
            self._reads[key].update(name for name in graph.inputs(key) if isinstance(name, RelationName))
        below, keys = self._find()
        return (keys - self.keys) | (below - self.below)

    def _note_the_project(self) -> None:
        for project in self._projects:
            compiled = project.compiled()
            for node in project.contents.nodes:
                self._declared[node.relation].update(node.inputs)
                self._reads[node.relation].update(node.inputs)
                if node.is_built:
                    known = compiled.get(node.id)
                    self.sql[node.relation] += [known.sql, *known.queries] if known else [node.template]
                    self._reads[node.relation].update(known.inspects if known else ())
                    if not known or not known.is_self_contained:
                        self._uncertain.add(node.relation)
        # A macro that asks the warehouse could tell that a relation is missing, without naming it.
        if self._uncertain:
            seeds = (seed.relation for seed in self._projects[0].contents.seeds)
            self._uncertain |= {*self.sql, *seeds} - self._inputs.relations.keys()

    def _note_the_warehouse(self) -> None:
        runner, models = self._inputs.runner, {model.relation for model in self._projects[0].contents.models}
        for name, relation in self._inputs.relations.items():
            if relation.definition and name not in models:
                self.sql[name].append(relation.definition)
                self._reads[name] |= relation.inputs
                self._declared[name] |= relation.inputs
            for parent in relation.inherits:
                self._reads[parent].add(name)
                self._reads[name].add(parent)
        self.sql.update((consumer, list(consumer.statements)) for consumer in self._inputs.consumers)
        keys = {str(number): key for number, key in enumerate(self.sql)}
        texts = {number: "\n;".join(self.sql[key]) for number, key in keys.items()}
        indirect = runner.indirect_sql(texts) if isinstance(runner, ReadsIndirectly) else {}
        unnamed = runner.may_read_unnamed(texts) if isinstance(runner, TellsPlainQueries) else ()
        self.may_read_anything = any(found.is_computed for found in indirect.values())
        self._uncertain.update(keys[number] for number in (*indirect, *unnamed))
        for number, key in keys.items():
            run_too = indirect[number].texts if number in indirect else ()
            self._reads[key] |= self.mentions.of("\n".join([texts[number], *run_too]))

    def _find(self) -> tuple[set[Key], set[Key]]:
        below = self._below(self.question.changed)
        tests = (test for each in self._projects for test in each.contents.tests if not below.isdisjoint(test.inputs))
        wanted: list[Key] = [*below, *self._uncertain, *(name for test in tests for name in test.inputs)]
        return below, set(reachable(wanted, lambda key: self._reads.get(key, ())))

    def _below(self, changed: Collection[RelationName]) -> set[Key]:
        """The catalog's edges count too, since what they lead to is given an outcome."""
        estate, keys, readers = self._inputs.estate, defaultdict(list), defaultdict(set)
        for key in {*changed, *self.names, *self._reads}:
            keys[self._naming.reader(key)].append(key)
            for name in self._reads.get(key, ()):
                readers[self._naming.asset(name)].add(self._naming.reader(key))
        for edge in estate.table_edges:
            readers[edge.upstream].add(edge.downstream)
        for column_edge in estate.column_edges:
            readers[column_edge.upstream].add(column_edge.downstream)
        return {key for name in reachable(map(self._naming.asset, changed), readers.__getitem__) for key in keys[name]}
