"""Each asset's statements, parsed, and the datasets that they name. Nothing is parsed until it is asked for."""

import re
from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property

from datahub_twin.estate.model import Estate
from datahub_twin.predict.model import Code
from datahub_twin.predict.sql.analysis import ParsedSql, parse
from datahub_twin.predict.sql.rowsets import Unsupported
from datahub_twin.predict.sql.unmodelled import UnmodelledSql
from datahub_twin.predict.table_names import TableNames, tables_in
from datahub_twin.runners.python_jobs import is_python_model

_WORD = re.compile(r"\w+")


class Statements:
    def __init__(self, estate: Estate, code: Code) -> None:
        self._estate, self._code = estate, code
        self.names = TableNames(estate, code)
        self.unreadable: dict[str, str] = {}
        """For each asset whose SQL could not be used, what stood in the way."""
        self._parsed: dict[str, ParsedSql] = {}
        self._reads: dict[str, tuple[str, ...]] = {}
        self._unmodelled: dict[str, UnmodelledSql | None] = {}

    def mentioning(self, table: str) -> list[str]:
        """The assets whose SQL has the first word of a table's name. Only those can read the table."""
        return self._mentions.get(_first_word(table), [])

    def take(self, name: str) -> ParsedSql | None:
        """Hand over an asset's parsed SQL, which is large, and forget it. None if it has none that parses."""
        self.inputs(name)
        return self._parsed.pop(name, None)

    def inputs(self, name: str) -> tuple[str, ...]:
        """The datasets that an asset's SQL names."""
        if name not in self._reads:
            try:
                sql = self._parse(name)
            except Unsupported as error:
                sql = None
                self.unreadable[name] = str(error)
            found: set[str | None] = set()
            if sql:
                self._parsed[name] = sql
                for query in (*sql.statements, *sql.lookups):
                    found.update(self.names.dataset(name, table) for table in tables_in(query))
            self._reads[name] = tuple(sorted(filter(None, found)))
        return self._reads[name]

    def unmodelled(self, name: str) -> UnmodelledSql | None:
        """What can be said of an asset's SQL without its meaning; None if it has no SQL."""
        if name not in self._unmodelled:
            definition, view = self._code.definitions.get(name), self._view(name)
            texts = [view] if view else []
            if definition and definition.statements:
                texts = [*definition.statements, *filter(self._may_name_a_dataset, definition.queries)]
            self._unmodelled[name] = UnmodelledSql(texts, self._code.dialect) if texts else None
        return self._unmodelled[name]

    @cached_property
    def _mentions(self) -> Mapping[str, list[str]]:
        words = set(map(_first_word, self.names.by_table))
        index = defaultdict(list)
        for name in sorted(self._estate.assets.keys() | self._code.definitions.keys()):
            definition, asset = self._code.definitions.get(name), self._estate.assets.get(name)
            texts = (*definition.statements, *definition.queries) if definition else ()
            if text := " ".join((*texts, (asset and asset.sql) or "")).strip():
                for word in words.intersection(("", *_WORD.findall(text.casefold()))):
                    index[word].append(name)
        return index

    def _parse(self, name: str) -> ParsedSql | None:
        definition, view = self._code.definitions.get(name), self._view(name)
        if definition and definition.statements:
            if is_python_model(definition.statements[0]):
                raise Unsupported("a Python model")
            parsed = ParsedSql(
                parse(definition.statements, self._code.dialect),
                parse([sql for sql in definition.queries if self._may_name_a_dataset(sql)], self._code.dialect),
            )
        elif view:
            parsed = ParsedSql(parse([view], self._code.dialect), stored=True)
        else:
            return None
        if not parsed.statements:
            raise Unsupported("no query")
        return parsed

    def _may_name_a_dataset(self, sql: str) -> bool:
        """False for the statements on system catalogs that compiling a model also runs, which need not parse."""
        folded = sql.casefold()
        return any(table in folded for table in self.names.by_table) and not folded.lstrip().startswith(
            ("show", "desc")
        )

    def _view(self, name: str) -> str | None:
        asset = self._estate.assets.get(name)
        return asset.sql if asset else None


def _first_word(table: str) -> str:
    word = _WORD.search(table.casefold())
    return word[0] if word else ""
