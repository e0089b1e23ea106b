import pytest
from hypothesis import given
from hypothesis import strategies as st

from datahub_twin.repair.cover import cover
from datahub_twin.repair.declarations import types_differ


def test_reach_outweighs_the_number_of_faults():
    catches = {"many": {"a", "b"}, "far": {"c"}}
    assert cover(["many", "far"], catches, {"a": 1, "b": 1, "c": 9}) == ["far", "many"]


def test_a_test_that_later_ones_make_redundant_is_dropped():
    catches = {"middle": set("bcde"), "left": set("abc"), "right": set("def")}
    assert cover(list(catches), catches, dict.fromkeys("abcdef", 1)) == ["left", "right"]


@given(st.lists(st.sets(st.sampled_from("abcdefgh")), max_size=12))
def test_all_that_can_be_caught_is_and_every_test_is_needed(sets):
    catches, names = dict(enumerate(sets)), list(range(len(sets)))
    chosen = cover(names, catches, {fault: ord(fault) for fault in "abcdefgh"})
    assert set().union(*(catches[test] for test in chosen)) == set().union(*sets)
    for test in chosen:
        assert catches[test].difference(*(catches[other] for other in chosen if other != test))


@pytest.mark.parametrize(
    ("declared", "real", "differ"),
    [
        ("INT4", "integer", False),
        ("varchar", "text", False),
        ("timestamp", "timestamp without time zone", False),
        ("numeric", "numeric(10,2)", False),
        ("decimal(10, 2)", "numeric(10,2)", False),
        ("", "text", False),
        ("text", "order_status", False),
        ("int", "bigint", True),
        ("integer", "numeric", True),
        ("date", "timestamp without time zone", True),
        ("numeric(10,0)", "numeric(10,2)", True),
    ],
)
def test_only_another_type_is_a_wrong_type(declared, real, differ):
    assert types_differ(declared, real, "postgres") is differ
