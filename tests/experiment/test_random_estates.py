"""Random small estates: the sweep's early stops and hashes, against building everything anew and comparing rows."""

import random
from collections import Counter

import psycopg
import pytest

from datahub_twin.api import sweep
from tests.support.experiments import damage, workspace_on
from tests.support.postgres import create_source

ESTATES, VIEWS = 8, 7
COLUMNS = ("a", "b", "c")
QUERIES = (
    "select {x} as a, {y} as b, 1 as c from {one}",
    "select a, b, c from {one} where {x} > 1",
    "select a, b, c from {one} where {x} is null or {y} = 0",
    "select distinct {x} % 2 as a, coalesce({y}, 0) as b, 0 as c from {one}",
    "select {x} as a, count({y})::int as b, max({y}) as c from {one} group by 1",
    "select l.{x} as a, r.{y} as b, l.c from {one} l join {two} r on l.{y} = r.{x}",
    "select l.{x} as a, l.{y} as b, r.c from {one} l left join {two} r on l.{y} = r.{x}",
    "select {x} as a, {y} as b, 2 as c from {one} union select {y}, {x}, 2 from {two}",
    "select {x} as a, rank() over (order by {y})::int as b, 3 as c from {one}",
    "select {x} as a, 0 as b, 0 as c from {one} where {y} in (select r.{x} from {two} r)",
)
# The same faults, as a person would write them.
BY_HAND = {
    "null_column": "update {asset} set {column} = null",
    "scale_values": "update {asset} set {column} = {column} * 100",
    "drop_column": "alter table {asset} drop {column}",
    "rename_column": "alter table {asset} rename {column} to other",
    "change_type": "alter table {asset} alter {column} type text",
    "drop_relation": "drop table {asset}",
}


class RandomEstate:
    def __init__(self, seed):
        dice = random.Random(seed)
        self.tables, self.views = "", {}
        names = [f"t{seed}_{number}" for number in range(2)]
        for name in names:
            rows = ", ".join(f"({', '.join(dice.choices(['null', *'0123'], k=3))})" for _ in range(dice.randint(1, 6)))
            self.tables += f"create table {name}(a int, b int, c int); insert into {name} values {rows};"
        for number in range(VIEWS):
            (one, two), (x, y) = dice.choices(names, k=2), dice.sample(COLUMNS, 2)
            form, kind = dice.choice(QUERIES), dice.choice(["view", "materialized view"])
            names.append(f"v{seed}_{number}")
            self.views[names[-1]] = (
                kind,
                form.format(one=one, two=two, x=x, y=y),
                {one, two if "{two}" in form else one},
            )
        self.names = names

    @property
    def sql(self):
        return self.tables + "".join(f"create {kind} {name} as {q};" for name, (kind, q, _) in self.views.items())

    def rebuilt(self, connection, fault="select"):
        """Each view's columns and rows, or why it has none."""
        results = {}
        with connection.transaction(force_rollback=True):
            connection.execute(self.tables + fault)
            for name, (_, query, inputs) in self.views.items():
                if any(isinstance(results.get(other), str) for other in inputs):
                    results[name] = "blocked"
                    continue
                try:
                    with connection.transaction():
                        cursor = connection.execute(f"create table {name} as {query}; table {name}").set_result(-1)
                        results[name] = [column.type_code for column in cursor.description], Counter(cursor)
                except psycopg.Error:
                    results[name] = "failed"
        return results


@pytest.fixture(scope="module")
def experiments(postgres, tmp_path_factory):
    source = create_source(postgres, "".join(RandomEstate(seed).sql for seed in range(ESTATES)))
    with workspace_on(source, tmp_path_factory.mktemp("random")) as workspace:
        return list(sweep(workspace, kinds=list(BY_HAND)).experiments())


@pytest.mark.parametrize("seed", range(ESTATES))
def test_the_sweep_finds_what_a_rebuild_of_everything_finds(postgres, experiments, seed):
    estate = RandomEstate(seed)
    own = [found for found in experiments if found.asset.removeprefix("public.") in estate.names]
    read = {name for _, _, inputs in estate.views.values() for name in inputs}
    assert len(own) == len(read - estate.views.keys()) * (5 * len(COLUMNS) + 1)
    with create_source(postgres).as_role("builder").connect() as connection:
        control = estate.rebuilt(connection)
        for found in own:
            faulted = estate.rebuilt(connection, BY_HAND[found.fault["kind"]].format(**found.fault))
            expected = {n: r if isinstance(r, str) else "changed" for n, r in faulted.items() if r != control[n]}
            assert ({} if found.status == "not_applicable" else damage(found)) == expected, found.fault
