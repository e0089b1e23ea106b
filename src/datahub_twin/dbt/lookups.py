"""Within the worker process: finding one relation without listing its whole schema.

dbt lists a schema once for a run. Here each request starts afresh, since a fault may have changed anything, and so
a list for each model would cost the square of their number.
"""

import re
from collections.abc import Callable
from typing import Any

from dbt.adapters.sql.impl import SQLAdapter

_PLAIN_NAME = re.compile(r"\w+", re.ASCII)
_ONE_QUERY = re.compile(r"\s*select\b[^;]*", re.IGNORECASE)
# A materialization looks for these too, right after the model itself.
_SUFFIXES = ("", "__dbt_tmp", "__dbt_backup")


class Lookups:
    def __init__(self, adapter: Any, on_asking: Callable[[], None]) -> None:
        self.all_in_lower_case = False
        """Whether the warehouse's names are known to be, so that its index of them can be used."""
        self.wanted: frozenset[str] | None = None
        """While a relation is looked for: the only names, in lower case, that a list need have."""
        self._adapter, self._on_asking = adapter, on_asking
        self._lists_by_a_query = (
            type(adapter).list_relations_without_caching is SQLAdapter.list_relations_without_caching
        )
        self._asked_for = ""
        self._cached: set[tuple[Any, Any, str]] = set()
        """The names that dbt's cache knows about, where it holds only a part of a schema."""
        self._replace_methods()

    def forget(self) -> None:
        self._adapter.cache.clear()
        self._cached.clear()

    def narrowed(self, listing: str) -> str:
        """Keep dbt's query for a schema's relations to those that are wanted. Its second column is the name."""
        if self.wanted is None or not _ONE_QUERY.fullmatch(listing):
            return listing
        names = ", ".join(f"'{name}'" for name in sorted({*self.wanted, self._asked_for}))
        name = "twin_name" if self.all_in_lower_case else "lower(twin_name)"
        return f"select * from ({listing}\n) as twin_listed (twin_database, twin_name) where {name} in ({names})"

    def _replace_methods(self) -> None:
        owner = type(self._adapter)
        get_relation, list_relations = owner.get_relation, owner.list_relations

        def get_one(adapter: Any, database: Any, schema: Any, identifier: Any) -> Any:
            is_listed_by_twin = "list_relations_without_caching" in vars(adapter)
            can_narrow = self._lists_by_a_query or is_listed_by_twin
            if not can_narrow or not isinstance(identifier, str) or not _PLAIN_NAME.fullmatch(identifier):
                return get_relation(adapter, database, schema, identifier)
            self.wanted, self._asked_for = frozenset(identifier.lower() + end for end in _SUFFIXES), identifier
            if (database, schema, identifier.lower()) not in self._cached:
                self.forget()
                self._cached.update((database, schema, name) for name in self.wanted)
            try:
                return get_relation(adapter, database, schema, identifier)
            finally:
                self.wanted = None

        def list_all(adapter: Any, database: Any, schema: Any) -> Any:
            self._on_asking()
            if self.wanted is None and self._cached:
                self.forget()
            return list_relations(adapter, database, schema)

        owner.get_relation, owner.list_relations = get_one, list_all
