"""Translations that are kept for as long as the columns that they rest on stay as they were."""

from collections.abc import Callable
from dataclasses import replace

from datahub_twin.runners.emulated.dialects import Dialect
from datahub_twin.runners.emulated.places import Places
from datahub_twin.runners.emulated.translation import Translation, Untranslatable, translate
from datahub_twin.runners.emulation import Columns, Undecided

_LATEST_KEPT = 4
_MOST_STATEMENTS = 20_000
_Parts = tuple[str, ...]


class TranslationCache:
    """A shadow shares it with its clones."""

    def __init__(self, dialect: Dialect, places: Places) -> None:
        self._dialect, self._places = dialect, places
        self._known: dict[str, list[tuple[dict[_Parts, Columns | None], Translation]]] = {}

    def of(self, sql: str, columns_of: Callable[[_Parts], Columns | None]) -> Translation:
        """Translate a statement for the shadow. `columns_of` gives DuckDB's types."""
        known = self._known.get(sql, [])
        for rests_on, translation in known:
            if all(columns_of(parts) == columns for parts, columns in rests_on.items()):
                return translation
        asked: dict[_Parts, Columns | None] = {}
        try:
            translation = translate(sql, self._dialect, lambda parts: asked.setdefault(parts, columns_of(parts)))
        except Untranslatable as error:
            raise Undecided(f"Twin cannot emulate {error.construct}") from None
        translation = replace(translation, sql=self._places.relocated(translation.sql))
        if len(self._known) > _MOST_STATEMENTS:
            self._known = {}
        self._known[sql] = [*known[:1], *known[1:][-_LATEST_KEPT:], (asked, translation)]
        return translation
