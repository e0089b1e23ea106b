"""The kind of fault that docs/architecture.md adds needs nothing but its class and its registration."""

import json
import re
from pathlib import Path

from datahub_twin.api import Workspace
from datahub_twin.faults import kinds, values
from tests.support.experiments import estate_of
from tests.support.generated import command_line, duckdb_config

PAGE = Path(__file__).parents[2] / "docs" / "architecture.md"
TABLES = """
create table orders as select n as id, n * 1.5 as amount, n % 3 as items, 'a' as note from range(1, 9) t(n);
create view revenue as select sum(amount) as total from orders;
create view notes as select note from orders;
"""


def test_it_is_predicted_run_swept_and_stored(tmp_path, monkeypatch):
    names = dict(vars(values))
    exec(re.search(r"(?s)```python\n(.*?)```", PAGE.read_text())[1], names)
    # These are worked out from `_FAULTS` on import.
    monkeypatch.setitem(kinds.KINDS, "negate_values", names["NegateValues"])
    monkeypatch.setitem(kinds._ALL, "negate_values", names["NegateValues"])
    twin = command_line(tmp_path, duckdb_config(tmp_path, TABLES), monkeypatch)
    edges = [("main.orders.amount", "main.revenue.total"), ("main.orders.note", "main.notes.note")]
    monkeypatch.setattr(Workspace, "estate", estate_of(column_edges=edges))
    flags = ("--fault=negate_values", "--asset=main.orders", "--json")

    ran = json.loads(twin("run", *flags, "--column=amount"))
    assert {name: seen["outcome"] for name, seen in ran["observed"].items()} == {
        "main.revenue": "changed",
        "main.notes": "unchanged",
    }
    assert (ran["grades"]["twin"]["precision"], ran["grades"]["twin"]["recall"]) == (1, 1)
    assert json.loads(twin("run", *flags, "--column=note"))["status"] == "not_applicable"
    swept = json.loads(twin("sweep", "--faults=negate_values", "--json"))
    assert [each["fault"]["column"] for each in swept["experiments"]] == ["amount", "items"]
    assert (swept["counts"]["reused"], swept["counts"]["ran"]) == (1, 1)
