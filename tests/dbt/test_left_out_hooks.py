import pytest

from datahub_twin.dbt.builders.hooks import LeftOutHooks
from datahub_twin.names import RelationName

KNOWN = [RelationName("raw", "orders"), RelationName("marts", "revenue")]


@pytest.mark.parametrize(
    ("sql", "inputs"),
    [
        ("grant select on marts.revenue to role analyst;", []),
        ("grant select (total) on marts.revenue to analyst", ["marts.revenue"]),
        ('insert into audit.log select count(tier) from "RAW"."ORDERS"', ["raw.orders"]),
        ("insert into audit.log values (1)", []),
        ("call audit.check_all()", ["marts.revenue", "raw.orders"]),
        (None, ["marts.revenue", "raw.orders"]),
    ],
)
def test_what_a_refused_hook_could_have_noticed(sql, inputs):
    hooks = LeftOutHooks()
    hooks.add("hook", "A hook", "it writes elsewhere", sql, KNOWN)
    assert [str(name) for check in hooks.checks for name in check.inputs] == inputs
    assert hooks.notes == ["A hook was refused and did not run: it writes elsewhere."]
