"""Generated rows on Spark: its own types, and the keys that some catalogs declare."""

from datetime import date, datetime, timedelta
from decimal import Decimal

import pytest

from datahub_twin.conformance.harness import relation_of, workspace_of
from datahub_twin.names import RelationName
from datahub_twin.runners.loading import ForeignKey
from datahub_twin.runners.protocol import Needs
from datahub_twin.runners.spark.keys import with_constraints

MOMENT = datetime.fromisoformat("2024-01-02 03:04:05.000006")
# For each type: its kind, a value, and another that is as empty as it can be.
TYPES = {
    "struct<`a b`: int, at: timestamp, inner: struct<v: variant>>": (
        "struct",
        {"a b": 1, "at": MOMENT, "inner": {"v": [1, "x"]}},
        {"a b": None, "at": None, "inner": None},
    ),
    "array<struct<price: decimal(5, 2)>>": ("array", [{"price": Decimal("1.50")}, None], []),
    "map<int, array<date>>": ("map", {1: [date(2024, 1, 2), None], 2: None}, {}),
    "variant": ("json", {"it's": ["${x}\\", None, 1.5]}, {}),
    "binary": ("binary", b"\x00'\xff", b""),
    "interval day to second": ("interval", timedelta(days=-400, microseconds=7), timedelta()),
    "timestamp_ntz": ("timestamp", MOMENT, None),
    "string collate utf8_lcase": ("text", "É", ""),
    "varchar(2)": ("text", "ab", ""),
}


@pytest.mark.spark
@pytest.mark.parametrize("way", ["local", "connect"])
def test_each_type_loads(cluster, source, tmp_path, way):
    columns = ", ".join(f"c{index} {kind}" for index, kind in enumerate(TYPES))
    source.execute(f"create table {source.schema}.{way}_types (months interval month, {columns}) using parquet")
    name = relation_of(source, f"{way}_types")
    kinds, *values = zip(*TYPES.values(), strict=True)
    rows = [(timedelta(days=60), *row) for row in (*values, (None,) * len(TYPES))]
    with (
        workspace_of({"warehouse": {"type": "spark", "url": cluster.urls[way]}}, tmp_path) as workspace,
        workspace.runner.shadow(Needs(frozenset(), generated=True)) as shadow,
    ):
        assert [column.type.kind for column in shadow.rules(name).columns] == ["interval", *kinds]
        assert shadow.load(name, [*rows, (*rows[0][:-1], "abc")]) == 3
        assert shadow.fetch(f"select * from {name}", 9).rows == [("INTERVAL '2' MONTH", *row[1:]) for row in rows]


def test_constraints_are_read_as_spark_and_databricks_list_them():
    described = [
        ("pk", "int", None),
        ("# Constraints", "", ""),
        ("one_code", "UNIQUE (code) NOT ENFORCED", ""),
        ("pk", "PRIMARY KEY (`id`, `a, ``b`)", ""),
        ("fk", "FOREIGN KEY (cust) REFERENCES `main`.`Shop`.`custs` (`id`) NOT ENFORCED RELY", ""),
        ("positive", "CHECK (abs(id) > 0) ENFORCED NORELY", ""),
        ("", "", ""),
        ("Comment", "UNIQUE (note)", ""),
    ]
    rules = with_constraints([], described, RelationName("raw", "orders"), "main")
    assert rules.unique == (("id", "a, `b"), ("code",))
    assert rules.foreign_keys == (ForeignKey(("cust",), RelationName("shop", "custs"), ("id",)),)
    assert rules.checks == ("abs(id) > 0",)
