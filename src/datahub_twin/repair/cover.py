"""Choosing few tests that catch much: a greedy cover, from which whatever became redundant is dropped."""

import heapq
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence, Set
from typing import TypeVar

Test = TypeVar("Test", bound=Hashable)


def cover(tests: Sequence[Test], catches: Mapping[Test, Set[str]], weights: Mapping[str, int]) -> list[Test]:
    """The tests, those that add the most weight first. A tie goes to the earlier test."""
    chosen = _greedy(tests, catches, weights)
    times = Counter(fault for test in chosen for fault in catches[test])
    for test in chosen[::-1]:
        if all(times[fault] > 1 for fault in catches[test]):
            times.subtract(catches[test])
            chosen.remove(test)
    return _greedy(chosen, catches, weights)


def _greedy(tests: Sequence[Test], catches: Mapping[Test, Set[str]], weights: Mapping[str, int]) -> list[Test]:
    caught: set[str] = set()

    def entry(index: int) -> tuple[int, int]:
        return -sum(weights[fault] for fault in catches[tests[index]] - caught), index

    # A test's gain only ever falls, so it is worked out again only when the test comes to the top.
    heap, chosen = sorted(map(entry, range(len(tests)))), []
    while heap and heap[0][0]:
        known = heapq.heappop(heap)
        if (present := entry(known[1])) == known:
            chosen.append(tests[known[1]])
            caught |= catches[chosen[-1]]
        else:
            heapq.heappush(heap, present)
    return chosen
