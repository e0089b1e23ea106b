"""Learning from a whole estate: each reader's SQL in order, then the tables' constraints and the project's tests."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from itertools import islice

from sqlglot import exp
from sqlglot.errors import SqlglotError

from datahub_twin.names import RelationName
from datahub_twin.project.model import DataTest
from datahub_twin.rows.learn.comparisons import compare, is_true
from datahub_twin.rows.learn.expressions import evaluate
from datahub_twin.rows.learn.learnt import Learnt, Reference, Rule
from datahub_twin.rows.learn.queries import query
from datahub_twin.rows.learn.scopes import Rowset, Scope
from datahub_twin.rows.learn.values import TRUE, Choice, Origin, Value, single
from datahub_twin.rows.model import Reader, Slot, Sources
from datahub_twin.sql_parsing import parse_all, parse_one

log = logging.getLogger(__name__)

# Rows can still be drawn without what one statement would have taught, so no oddity of a syntax tree stops the rest.
NOT_UNDERSTOOD = (SqlglotError, RecursionError, ArithmeticError, LookupError, ValueError, TypeError, AttributeError)


def learn(
    sources: Sources,
    readers: Sequence[Reader],
    sql: Mapping[str, Sequence[str]],
    tests: Sequence[DataTest],
    dialect: str,
    today: datetime,
) -> Learnt:
    """`readers` come after their inputs. `sql` has each one's statements by its name, the one that builds it first."""
    learner = _Learner(Learnt(sources, today), dialect)
    for reader in readers:
        learner.read(reader, sql.get(reader.name, ()))
    for relation in sources.generated:
        learner.constrain(relation)
    for test in tests:
        with _passing_over(test.name):
            learner.obey(test)
    return learner.learnt


@contextmanager
def _passing_over(name: str) -> Iterator[None]:
    try:
        yield
    except NOT_UNDERSTOOD:
        log.debug("Generated rows take no guidance from %s", name, exc_info=True)


class _Learner:
    def __init__(self, learnt: Learnt, dialect: str) -> None:
        self.learnt, self._dialect = learnt, dialect
        self._rowsets: dict[RelationName, Rowset] = {}
        self._named: dict[str, list[RelationName]] = defaultdict(list)
        for relation, rules in sorted(learnt.sources.rules.items()):
            slots = [(Slot(relation, column.name), column.type.kind) for column in rules.columns]
            values = [Value((Choice(TRUE, Origin(slot, kind)),), frozenset([slot])) for slot, kind in slots]
            columns = tuple((slot.column.casefold(), value) for (slot, _), value in zip(slots, values, strict=True))
            self._define(relation, Rowset(columns, None, frozenset([relation]), frozenset([relation])))

    def read(self, reader: Reader, statements: Sequence[str]) -> None:
        named: set[RelationName] = set()

        def table(node: exp.Table) -> Rowset:
            relation = self._find(node, reader)
            named.update([relation] if relation else [])
            return self._rowsets[relation] if relation else Rowset(rest=Value())

        results = []
        for text in statements:
            with _passing_over(reader.name):
                trees = (tree for tree in parse_all(text, self._dialect) if isinstance(tree, exp.Query))
                for tree in islice(trees, 1):
                    results.append(query(tree, Scope(self.learnt, reader.name, table, query)))
        for answer in results[1:] if reader.relation else ():
            self.learnt.listed.update(slot for _, value in answer.columns for slot in value.reads)
        inputs = [self._rowsets[name] for name in sorted(reader.inputs) if name in self._rowsets]
        everything = single(None, *(rowset.whole() for rowset in inputs))
        if results and len(results) == len(statements):
            result = results[0]
            if len(results) == 1 and named.issuperset(reader.inputs):
                self.learnt.columns[reader.name] = dict(reversed(result.columns))
            else:
                # It reads through a function, or its SQL was written from rows.
                result = replace(result.mapped(lambda value: value.reading(everything)), rest=everything)
        else:
            result = Rowset(rest=everything)
            self.learnt.parsed[reader.name].update(everything.reads)
        if reader.relation:
            self._define(reader.relation, result)

    def constrain(self, relation: RelationName) -> None:
        rules = self.learnt.sources.rules[relation]
        self.learnt.unique[relation].update(dict.fromkeys(rules.unique))
        for key in rules.foreign_keys:
            if key.parent in self._rowsets:
                self._refer(relation, key.columns, key.parent, key.parent_columns)
        for check in rules.checks:
            with _passing_over(f"a check on {relation}"):
                self._require(relation, check)

    def obey(self, test: DataTest) -> None:
        subject = test.subject
        if subject is None or subject not in self._rowsets:
            return
        if test.condition:
            self._require(subject, test.condition)
        if test.references and test.references.parent in self._rowsets:
            key = test.references
            self._refer(subject, (key.column,), key.parent, (key.parent_column,))
        if test.unique_columns:
            self._make_unique(self._rowsets[subject], [self._value(subject, name) for name in test.unique_columns])

    def _define(self, relation: RelationName, rowset: Rowset) -> None:
        self._rowsets[relation] = rowset
        self._named[relation.table.casefold()].append(relation)

    def _find(self, node: exp.Table, reader: Reader) -> RelationName | None:
        schema, database = node.db.casefold(), node.catalog.casefold()
        found = [name for name in self._named[node.name.casefold()] if schema in ("", name.schema.casefold())]
        found.sort(key=lambda name: (name not in reader.inputs, (name.database or "").casefold() != database))
        return next(iter(found), None)

    def _value(self, relation: RelationName, text: str) -> Value:
        """Of a column's name, or else of an expression."""
        rowset = self._rowsets[relation]
        scope = Scope(self.learnt, "", lambda _: Rowset(rest=Value()), query, sources=((relation.table, rowset),))
        return rowset.column(text.casefold()) or evaluate(parse_one(text, self._dialect), scope)

    def _require(self, relation: RelationName, condition: str) -> None:
        value = self._value(relation, condition)
        is_certain = relation in self.learnt.sources.rules
        self.learnt.rules.append(Rule(is_true(self.learnt, value), value.reads, is_certain))

    def _refer(
        self, child: RelationName, columns: Sequence[str], parent: RelationName, parent_columns: Sequence[str]
    ) -> None:
        pairs = [(self._value(child, a), self._value(parent, b)) for a, b in zip(columns, parent_columns, strict=True)]
        for left, right in pairs:
            compare(self.learnt, left, "=", right)
        ends = [[_only_slot(value) for value in side] for side in zip(*pairs, strict=True)]
        if None not in ends[0] and None not in ends[1] and ends[0] != ends[1]:
            self.learnt.references[Reference(tuple(filter(None, ends[0])), tuple(filter(None, ends[1])))] = None

    def _make_unique(self, rowset: Rowset, values: Sequence[Value]) -> None:
        """Repeated rows of any table that no GROUP BY merges would repeat the key."""
        reads = sorted({slot for value in values for slot in value.reads if slot.relation in rowset.unmerged})
        relations = {slot.relation for slot in reads}
        is_union = all(len(value.origins) > 1 for value in values)
        keys = [
            [slot for slot in reads if slot.relation == name] for name in relations if len(relations) == 1 or is_union
        ]
        keys += [list(key) for key in rowset.joined_on if key[0].relation not in relations]
        for key in keys:
            if not any(slot.path for slot in key):
                self.learnt.unique[key[0].relation][tuple(dict.fromkeys(slot.column for slot in key))] = None


def _only_slot(value: Value) -> Slot | None:
    slots = {origin.slot for origin in value.origins}
    is_plain = all(origin.exact and not origin.slot.path and not origin.prefix for origin in value.origins)
    return slots.pop() if len(slots) == 1 and is_plain else None
