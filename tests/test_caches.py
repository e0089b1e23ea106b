from datahub_twin.caches import cache_key
from datahub_twin.predict.model import Code, Definition


def test_a_key_does_not_depend_on_the_order_of_a_set():
    one, other = frozenset([0, 8]), frozenset([8, 0])
    assert list(one) != list(other)
    assert cache_key((), Code(macro_words=one)) == cache_key((), Code(macro_words=other))


def test_a_key_tells_apart_whatever_differs():
    codes = [
        Code(),
        Code(database="None"),
        Code(macro_words=frozenset()),
        Code(macro_words=frozenset(["id"])),
        Code(definitions={"a": Definition(("select 1",))}),
        Code(definitions={"a": Definition(("select 2",))}),
        Code(definitions={"b": Definition(("select 2",))}),
    ]
    assert len({cache_key((), code) for code in codes}) == len(codes)
    assert cache_key(("rank",)) != cache_key(("faults",))
