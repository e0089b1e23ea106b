"""Driving the real engine over a `Source`, with a stated estate and no catalog."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest
from sqlglot import exp

from datahub_twin.api.experimenter import open_experimenter
from datahub_twin.api.workspace import Workspace
from datahub_twin.config import parse_config
from datahub_twin.conformance.source import Source
from datahub_twin.errors import InputError
from datahub_twin.estate.model import Estate, Query
from datahub_twin.evidence.amounts import Amounts
from datahub_twin.evidence.records import Experiment, Observation
from datahub_twin.experiment.amounts import measure_relations
from datahub_twin.experiment.experimenter import Experimenter
from datahub_twin.experiment.trial import try_fault
from datahub_twin.faults.base import Fault
from datahub_twin.faults.kinds import parse_fault
from datahub_twin.names import RelationName
from datahub_twin.runners.registry import runner_class
from datahub_twin.sql_parsing import parse_all

SHOP = """
create table orders(id int, cust int, amt decimal(10, 2), status text, note text);
insert into orders values (1, 10, 5, 'paid', 'a'), (2, 10, 7, 'void', 'b'), (3, 20, 9, 'paid', 'c');
create table custs(id int, region text);
insert into custs values (10, 'eu'), (20, 'us');
"""


def in_dialect(source: Source, script: str) -> list[str]:
    """Translate Postgres's SQL for the source, with every table in its schema."""
    dialect = runner_class(source.warehouse.get("type", "postgres")).dialect
    statements = []
    for statement in filter(None, parse_all(script, "postgres")):
        for table in statement.find_all(exp.Table):
            table.set("db", exp.to_identifier(source.schema))
        statements.append(statement.sql(dialect))
    return statements


def fill(source: Source, script: str) -> None:
    for statement in in_dialect(source, script):
        source.execute(statement)


def spelt(source: Source, name: str) -> str:
    """A name without quotes, as the warehouse stores it."""
    return name.upper() if source.traits.upper_case else name


def relation_of(source: Source, table: str) -> RelationName:
    return RelationName(source.schema, spelt(source, table))


def state_of(source: Source, workspace: Workspace) -> object:
    """All that the source's schema holds, to compare with later."""
    runner = workspace.runner
    relations = {n: r for n, r in runner.describe().items() if (n.database, n.schema) == (None, source.schema)}
    tables = [
        exp.table_(name.table, name.schema, quoted=True).sql(runner.dialect)
        for name, relation in relations.items()
        if relation.definition is None
    ]
    return relations, [sorted(map(repr, source.execute(f"select * from {table}"))) for table in tables]


@contextmanager
def workspace_of(config: Mapping[str, Any], root: Path, queries: Mapping[str, str] = {}) -> Iterator[Workspace]:
    with Workspace(parse_config(config, root, "the conformance suite"), root) as workspace:
        stated = tuple(Query(f"urn:li:query:{name}", name, sql, ()) for name, sql in queries.items())
        workspace.estate = Estate(workspace.scope, {}, queries=stated)
        yield workspace


def break_and_then(config: Mapping[str, Any], root: Path, end: Callable[[], None]) -> None:
    """Commit a fault to a shadow of `SHOP`, and call `end` while the shadow is open."""
    with workspace_of(config, root) as workspace, open_experimenter(workspace) as experimenter:
        prepared = experimenter.prepared
        asset = next(name for name, found in experimenter.naming.relations.items() if found.table.lower() == "orders")
        fault, relation = experimenter.job(_fault("null_column", asset, "amt", {}))
        prepared.shadow.apply(relation, fault.change(prepared.table(relation)), prepared.role)
        prepared.shadow.commit()
        end()


@dataclass(frozen=True)
class Harness:
    """A shadow with its control built. Tables are named without their schema, and in lower case."""

    source: Source
    workspace: Workspace
    experimenter: Experimenter
    before: object
    """The source's state before anything was copied."""

    def run(self, kind: str, table: str, column: str | None = None, **parameters: Any) -> Experiment:
        """Try a fault. If the runner declares it unsupported, see that it is refused, and skip the test."""
        named = _fault(kind, f"{self.source.schema}.{table}", column, parameters)
        if kind in self.workspace.runner.unsupported_faults:
            with pytest.raises(InputError, match=kind):
                self.experimenter.job(named)
            pytest.skip(f"{kind} is declared unsupported")
        return self.experimenter.grader.grade(try_fault(self.experimenter.prepared, *self.experimenter.job(named)), "")

    def amounts(self, kind: str, table: str, column: str | None = None, **parameters: Any) -> dict[str, Amounts]:
        """How much a fault changes each relation. Skip the test if the runner cannot measure that."""
        prepared = self.experimenter.prepared
        fault, relation = self.experimenter.job(_fault(kind, f"{self.source.schema}.{table}", column, parameters))
        if not measure_relations(prepared, [relation]):
            pytest.skip("it is not Measurable")
        trial = try_fault(prepared, fault, relation, measure=True)
        assert trial.status == "ran", trial.detail
        return {name.table.lower(): amounts for name, amounts in trial.amounts.items()}

    def damage(self, experiment: Experiment) -> dict[str, str]:
        assert experiment.status == "ran", experiment.detail
        observed = experiment.observed
        return {name.partition(".")[2].lower(): str(observed[name].outcome) for name in experiment.damaged}

    def seen(self, experiment: Experiment, table: str) -> Observation:
        return experiment.observed[str(relation_of(self.source, table))]

    def source_is_unchanged(self) -> bool:
        return state_of(self.source, self.workspace) == self.before


@contextmanager
def open_harness(source: Source, root: Path, queries: Mapping[str, str] = {}, **sections: Any) -> Iterator[Harness]:
    with workspace_of({"warehouse": source.warehouse, **sections}, root, queries) as workspace:
        before = state_of(source, workspace)
        with open_experimenter(workspace) as experimenter:
            yield Harness(source, workspace, experimenter, before)


def _fault(kind: str, asset: str, column: str | None, parameters: Mapping[str, Any]) -> Fault:
    fault = parse_fault({"kind": kind, "asset": asset, "column": column, **parameters})
    assert isinstance(fault, Fault)
    return fault
