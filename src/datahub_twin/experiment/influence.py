"""Which part of a result its SQL lets a part of an input, or a random value, decide. No row is read.

Take `select id, amt * 2 as double from orders where status = 'paid'`. The column `orders.amt` can decide `double`,
`orders.status` the whole result, and `orders.note` nothing.
"""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import product

import sqlglot
from sqlglot import exp

from datahub_twin.experiment.graph import BuildGraph, Key
from datahub_twin.experiment.input_names import input_named
from datahub_twin.experiment.parts import Part, whole
from datahub_twin.experiment.random_calls import RandomCalls
from datahub_twin.experiment.results import Baseline
from datahub_twin.names import RelationName, matching
from datahub_twin.predict.sql.analysis import Analysis, ParsedSql, parse
from datahub_twin.predict.sql.flow import ROWS, Difference, Harm
from datahub_twin.predict.sql.rowsets import Unsupported
from datahub_twin.predict.sql.shapes import Damage, Shape
from datahub_twin.predict.sql.unmodelled import UnmodelledSql
from datahub_twin.project.model import Compiled
from datahub_twin.runners.protocol import Relation, Summary

_RANDOM = "twin_random"
"""A table, and its one column, that stand for the random values in a query."""
_ANY_VALUES = (Difference(Harm.OVERWRITTEN), Difference(Harm.NULLED))


class Influence:
    """It goes by the control's SQL, and keeps its answers."""

    def __init__(
        self,
        graph: BuildGraph,
        baselines: Mapping[Key, Baseline],
        compiled: Mapping[RelationName, Compiled],
        relations: Mapping[RelationName, Relation],
        calls: RandomCalls,
        dialect: str,
    ) -> None:
        self._graph, self._baselines, self._compiled = graph, baselines, compiled
        self._relations, self._calls, self._dialect = relations, calls, dialect
        self._sql: dict[Key, _Sql] = {}
        self._random: dict[Key, Part] = {}
        for key in graph.order():
            if key in baselines and (part := self._own_random(key) | self.of_inputs(key, self._random)):
                self._random[key] = part

    def of_inputs(self, key: Key, parts: Mapping[Key, Part]) -> Part:
        """What these parts of its inputs can decide in `key`. Those of anything else are passed over."""
        found = Part()
        for name in self._graph.inputs(key):
            if isinstance(name, RelationName) and (part := parts.get(name)):
                if part.rows:
                    return whole(self._baselines[key].summary)
                for table, column in product(self._graph.sharing_rows(name), part.columns):
                    found |= self._sql_of(key).decided_by(table, column)
        return found

    def of_randomness(self, key: Key) -> Part:
        """What random values can decide in `key`, whether it draws them itself or reads them."""
        return self._random.get(key, Part())

    def analysis(self, key: Key) -> Analysis | None:
        """Of the SQL behind `key`, in which an input goes by its relation's name; None if it is not understood."""
        return self._sql_of(key).analysis

    def _own_random(self, key: Key) -> Part:
        queries = self._graph.queries(key, self._compiled)
        return self._sql_of(key).decided_at_random(self._calls) if any(map(self._calls.may_be_in, queries)) else Part()

    def _sql_of(self, key: Key) -> "_Sql":
        if key not in self._sql:
            queries = self._graph.queries(key, self._compiled)
            names = (name for name in self._graph.inputs(key) if isinstance(name, RelationName))
            inputs = [self._relations[name] for name in names if name in self._relations]
            own = 1 if key in self._graph.models else len(queries)
            summary = self._baselines[key].summary
            self._sql[key] = _Sql(queries[:own], queries[own:], inputs, summary, self._dialect)
        return self._sql[key]


class _Sql:
    """The SQL of one model, view or consumer. `lookups` are the queries that a model runs in order to write it."""

    def __init__(
        self, texts: Sequence[str], lookups: Sequence[str], inputs: Sequence[Relation], result: Summary, dialect: str
    ) -> None:
        self._texts, self._lookups, self._inputs = texts, lookups, inputs
        self._result, self._dialect = result, dialect
        self._answers: dict[tuple[RelationName, str], Part] = {}
        self._spellings: dict[str, list[str]] = {}

    def decided_by(self, name: RelationName, column: str) -> Part:
        if (name, column) not in self._answers:
            self._answers[name, column] = self._decided_by(name, column)
        return self._answers[name, column]

    def decided_at_random(self, calls: RandomCalls) -> Part:
        """All of it, unless the SQL shows where the random values go."""
        with suppress(Unsupported):
            queries = parse(self._texts, self._dialect)
            found = [call for query in queries for call in calls.within(query)]
            if not found:
                return Part()
            if not any(isinstance(c, exp.TableSample) or isinstance(_qualified(c).parent, exp.Table) for c in found):
                for call in reversed(found):
                    _read_from_a_table(_qualified(call))
                return self._reached(self._analyse(queries), _RANDOM, _RANDOM)
        return whole(self._result)

    def _decided_by(self, name: RelationName, column: str) -> Part:
        if any(sql.names(name.table) and sql.could_read(name.table, column) for sql in self._unmodelled_lookups):
            return whole(self._result)
        if self.analysis and str(name) not in self.analysis.inputs and self._reads_in_a_string(name, column):
            return whole(self._result)
        if self.analysis:
            return self._reached(self.analysis, str(name), column)
        # Where the meaning is not modelled, a column that is not named explains only one of its own name.
        everything = whole(self._result)
        return everything if self._unmodelled.names(column) else Part(frozenset(matching(column, everything.columns)))

    def _reads_in_a_string(self, name: RelationName, column: str) -> bool:
        """Whether a string that is given to a function is a query which could read the column."""
        calls = (call for query in parse(self._texts, self._dialect) for call in query.find_all(exp.Anonymous))
        strings = (string.name for call in calls for string in call.find_all(exp.Literal, exp.RawString))
        queries = [UnmodelledSql([text], self._dialect) for text in strings if "select" in text.casefold()]
        return any(sql.names(name.table) and sql.could_read(name.table, column) for sql in queries)

    @cached_property
    def analysis(self) -> Analysis | None:
        try:
            return self._analyse(parse(self._texts, self._dialect))
        except Unsupported:
            return None

    @cached_property
    def _unmodelled(self) -> UnmodelledSql:
        return UnmodelledSql(self._texts, self._dialect)

    @cached_property
    def _unmodelled_lookups(self) -> list[UnmodelledSql]:
        # One that lists a table's columns reads the system's catalog, and none of the table's values.
        reading = (sql for sql in self._lookups if "information_schema" not in sql.casefold())
        return [UnmodelledSql([sql], self._dialect) for sql in reading]

    def _analyse(self, queries: tuple[exp.Expr, ...]) -> Analysis:
        shapes = {str(each.name): Shape(tuple(column.name for column in each.columns)) for each in self._inputs}
        shapes[_RANDOM] = Shape((_RANDOM,))
        return Analysis(ParsedSql(queries), self._input, shapes.__getitem__)

    def _input(self, table: exp.Table) -> str | None:
        if table.name.casefold() == _RANDOM:
            return _RANDOM
        tables = {each.name: each.name for each in self._inputs}
        tables |= {partition.name: each.name for each in self._inputs for partition in each.partitions}
        name = input_named(table, tables)
        return str(tables[name]) if name else None

    def _reached(self, analysis: Analysis, asset: str, column: str) -> Part:
        if asset not in analysis.inputs:
            return Part()
        effects = [e for values in _ANY_VALUES for e in analysis.effects(asset, Damage(column, values))]
        if any(effect.difference.harm in ROWS for effect in effects):
            return whole(self._result)
        reached = {effect.column for effect in effects if effect.difference.harm is not Harm.ERROR}
        return Part(self._in_result(reached, analysis.shape.columns)) if reached else Part()

    def _in_result(self, reached: Iterable[str | None], selected: Sequence[str]) -> frozenset[str]:
        """The result's own names for some of the `selected` columns, with those that the SQL does not name.

        They are such as the `count` of `count(*)`, and the `dbt_valid_from` of a snapshot.
        """
        names = whole(self._result).columns
        others = set(selected).difference(reached)
        for other in others - self._spellings.keys():
            self._spellings[other] = [other] if other in names else matching(other, names)
        return names.difference(*(self._spellings[other] for other in others))


def _qualified(call: exp.Expr) -> exp.Expr:
    """The call with the schema in front of it, if it has one."""
    return call.parent if isinstance(call.parent, exp.Dot) and call.arg_key == "expression" else call


def _read_from_a_table(call: exp.Expr) -> None:
    """Make `f(x)` into `coalesce((select twin_random from twin_random), f(x))`, which the analysis can follow."""
    both = exp.Coalesce(this=sqlglot.select(_RANDOM).from_(_RANDOM).subquery())
    call.replace(both)
    both.set("expressions", [call])
