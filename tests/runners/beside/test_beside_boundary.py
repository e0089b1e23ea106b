"""What a shadow reads of the source, with a boundary and without one."""

import duckdb
import pytest

from datahub_twin.names import RelationName
from datahub_twin.runners.beside.databases import Boundary
from datahub_twin.runners.beside.shadow import BesideShadow
from datahub_twin.runners.protocol import Answer, Relation, RelationKind, StatementError

TABLE, VIEW, CIRCLE = (RelationName("main", name) for name in ("t", "v", "circle"))
RELATIONS = {
    TABLE: Relation(TABLE, RelationKind.TABLE, ()),
    VIEW: Relation(VIEW, RelationKind.VIEW, (), "select * from t", frozenset({TABLE})),
    CIRCLE: Relation(CIRCLE, RelationKind.VIEW, (), "select * from circle", frozenset({CIRCLE})),
}


class CopyingEngine:
    """As much of an engine as a query needs. The source's table has been loaded again since it was copied."""

    dialect, database, default_schema, home = "duckdb", "memory", "main", ("twin",)

    def __init__(self):
        self.connection = duckdb.connect()
        self.connection.execute(
            "create schema twin; create table twin.t as select 'copied'; create table t as select 'live';"
            "create view v as from t; attach ':memory:' as other; create table other.main.t as select 'other'"
        )

    def original(self, relation):
        return relation.name if relation.definition else ("twin", relation.name.table)

    def create(self, place, query, purpose, *, as_view, view):
        self.connection.execute(f"create view {'.'.join(place)} as {query}")

    def run(self, sql, purpose):
        return Answer(None, self.connection.execute(sql).fetchall())


def test_without_a_boundary_the_engine_decides_and_other_databases_are_read():
    shadow = BesideShadow(CopyingEngine(), RELATIONS)
    assert shadow.ask("select * from t, v, other.main.t as o").rows == [("copied", "live", "other")]


def test_with_a_boundary_only_the_copy_is_read():
    shadow = BesideShadow(CopyingEngine(), RELATIONS, boundary=Boundary())
    assert shadow.ask("select * from t, v").rows == [("copied", "copied")]
    with pytest.raises(StatementError, match=r"add other to warehouse\.databases"):
        shadow.ask("select * from other.main.t")
    with pytest.raises(StatementError, match="reads itself"):
        shadow.ask("select * from circle")


def test_a_query_with_the_text_of_a_view_reads_what_the_view_reads():
    assert BesideShadow(CopyingEngine(), RELATIONS).reads("select * from t") == {TABLE}


def test_views_of_one_text_in_two_schemas_do_not_get_each_others_inputs():
    table, view = RelationName("other", "t"), RelationName("other", "v")
    other = Relation(view, RelationKind.VIEW, (), "select * from t", frozenset({table}))
    assert BesideShadow(CopyingEngine(), {**RELATIONS, view: other}).reads("select * from t") == set()
