"""Which relations a text may name. It goes by words alone, so it finds too many and never too few."""

import re
from collections import defaultdict
from collections.abc import Iterable

from datahub_twin.names import RelationName

# Each word, and the one that stands before it with a dot and nothing else but quotes between them.
_WORD = re.compile(r'(["`]?\.["`]?)?(\w+)')
_LONGEST_NAME = 63


class Mentions:
    """`orders` and `raw.orders` may name raw.orders, and `marts.orders` or `o.orders` may not."""

    def __init__(self, names: Iterable[tuple[RelationName, RelationName]], database: str | None) -> None:
        """Each name comes with the relation that it stands for, as a partition's does for its table."""
        self._by_word = defaultdict(list)
        for name, relation in names:
            words = _words(name.table)
            places = {None, *_words(name.schema)[-1:], *_words(name.database or database or "")[-1:]}
            is_one_word = words == [name.table.casefold()]
            self._by_word[words[0] if words else ""].append((relation, set(words), places if is_one_word else None))

    def of(self, text: str) -> set[RelationName]:
        before: dict[str, set[str | None]] = defaultdict(set)
        last, end = None, -1
        for found in _WORD.finditer(text.casefold()):
            place = last if found[1] and found.start() == end else None
            last, end = found[2], found.end()
            before[last].add(place)
            # A warehouse may cut a long name short.
            before[last.encode()[:_LONGEST_NAME].decode(errors="ignore")].add(place)
        return {
            relation
            for word in ("", *before)
            for relation, words, places in self._by_word.get(word, ())
            if words <= before.keys() and (places is None or not places.isdisjoint(before[word]))
        }


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())
