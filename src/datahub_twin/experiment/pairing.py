"""Telling which row became which, between two results of one query."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import chain, zip_longest

TextRow = Mapping[str, str]
"""Each value as JSON, by its column."""
Pair = tuple[TextRow | None, TextRow | None]
"""A row before and after. A lost row has no second, and a new one no first."""

_MOST_TRIED = 30


def differing_rows(before: Sequence[TextRow], after: Sequence[TextRow], steady: Collection[str]) -> list[Pair]:
    """Some rows that changed, then lost and new ones in turn. `steady` are the columns that the fault left alone.

    Two rows are one if they agree in columns that tell it from all others, or else in all that are steady.
    """
    lost, new = _without(before, after), _without(after, before)
    uses = Counter(cell for row in before for cell in row.items())
    has_same_size = len(before) == len(after)
    changed: list[Pair] = []
    unpaired: list[Pair] = []
    for row in lost[:_MOST_TRIED]:
        # A rare value in common says more than a frequent one.
        scores = [sum(1 / uses[cell] for cell in sorted(row.items() & other.items())) for other in new]
        best = scores.index(max(scores)) if new else None
        common = set() if best is None else row.items() & new[best].items()
        identifies = all(other == row for other in before if common <= other.items())
        if best is not None and (identifies or (has_same_size and dict(common).keys() >= set(steady))):
            changed.append((row, new.pop(best)))
        else:
            unpaired.append((row, None))
    # The rows that are left may belong to lost ones that were not tried.
    added = [(None, row) for row in new] if len(lost) <= _MOST_TRIED or not changed else []
    return [*changed, *filter(None, chain.from_iterable(zip_longest(unpaired, added)))]


def _without(rows: Sequence[TextRow], others: Sequence[TextRow]) -> list[TextRow]:
    """In an order that does not depend on the warehouse's, with those that have the fewest nulls first."""
    left = Counter(tuple(row.items()) for row in rows) - Counter(tuple(row.items()) for row in others)
    ordered = sorted(left.elements(), key=lambda cells: (sum(value == "null" for _, value in cells), cells))
    return list(map(dict, ordered))
