"""The estate's SQL: who reads whom, and each asset's analysis. Nothing is parsed until a fault comes near it."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from functools import partial

import networkx as nx
from sqlglot import exp

from datahub_twin.estate.model import Asset, Estate
from datahub_twin.graphs import reachable
from datahub_twin.predict.model import Code
from datahub_twin.predict.sql.analysis import Analysis, ParsedSql
from datahub_twin.predict.sql.rowsets import Unsupported
from datahub_twin.predict.sql.shapes import Shape
from datahub_twin.predict.sql.unmodelled import UnmodelledSql
from datahub_twin.predict.statements import Statements


class EstateSql:
    """Answers questions about any asset's SQL, by the asset's name, and keeps the answers."""

    def __init__(self, estate: Estate, code: Code) -> None:
        self._estate, self._code = estate, code
        self._statements = Statements(estate, code)
        self.unreadable = self._statements.unreadable
        """For each asset whose SQL could not be used, what stood in the way."""
        self.partly_read: set[str] = set()
        """The assets whose SQL names a relation that is not in the estate."""
        self._assets: dict[str, Asset] = {}
        self._analyses: dict[str, Analysis | None] = {}
        self._shapes: dict[str, Shape] = {}
        self._readers: dict[str, list[str]] = {}
        self._dependants: dict[str, list[str]] = defaultdict(list)
        for name, definition in sorted(code.definitions.items()):
            for parent in definition.declared_inputs:
                self._dependants[parent].append(name)

    def asset(self, name: str) -> Asset:
        """The catalog's asset, or an empty one, with the materialization and the template that the code gives it."""
        if name not in self._assets:
            asset = self._estate.assets.get(name) or Asset(name)
            if definition := self._code.definitions.get(name):
                materialization = definition.materialization or asset.materialization
                asset = replace(asset, materialization=materialization, template=definition.template or asset.template)
            self._assets[name] = asset
        return self._assets[name]

    def readers(self, name: str) -> list[str]:
        """The assets whose SQL names this one."""
        if name not in self._readers:
            asset = self._estate.assets.get(name)
            mentions = self._statements.mentioning(asset.relation.table) if asset and asset.relation else ()
            self._readers[name] = [other for other in mentions if other != name and self._may_read(other, name)]
        return self._readers[name]

    def unmodelled(self, name: str) -> UnmodelledSql | None:
        """What can be said of an asset's SQL without its meaning; None if it has no SQL."""
        return self._statements.unmodelled(name)

    def other_names(self, name: str, column: str) -> list[str]:
        """What the warehouse may call a column that the SQL leaves unnamed or names twice: `(a + 1)`, or `id_1`."""
        analysis = self.analysis(name)
        made = [each.casefold() for each in analysis.shape.columns] if analysis else []
        listed, folded = self.asset(name).columns, column.casefold()
        if made.count(folded) > 1 and folded != "?column?":
            pattern = rf"{re.escape(folded)}[_:]\d+"
        elif not any(each.name.casefold() == folded for each in listed):
            pattern = r".*[(\[].*"
        else:
            return []
        return [c.name for c in listed if re.fullmatch(pattern, c.name.casefold()) and c.name.casefold() not in made]

    def dependants(self, name: str) -> list[str]:
        """The models that are skipped if this one fails, whether their SQL reads it or not."""
        return self._dependants.get(name, [])

    def analysis(self, name: str) -> Analysis | None:
        """None for an asset that has no SQL that can be used."""
        if name not in self._analyses:
            # It rests on the shapes of its inputs, and a chain of models can be too deep to recurse into.
            for group in self._inputs_first(name):
                for member in sorted(group):
                    self._analyses[member] = self._analyse(member, group)
        return self._analyses[name]

    def analyse(self, name: str, sql: ParsedSql) -> Analysis:
        """Analyse other SQL as if it were this asset's. Raises `Unsupported`."""
        return Analysis(sql, partial(self._statements.names.dataset, name), self.shape)

    def shape(self, name: str) -> Shape:
        """What its readers may rely on: what its SQL makes, with what is declared of it."""
        if name not in self._shapes:
            declared, analysis = self._declared_shape(name), self.analysis(name)
            made = analysis.shape if analysis and not self.asset(name).keeps_history else Shape()
            # The SQL knows the order and the spelling; the catalog may know more columns.
            folded = {column.casefold() for column in made.columns}
            columns = (*made.columns, *(c for c in declared.columns if c.casefold() not in folded))
            self._shapes[name] = replace(made, columns=columns).with_keys(declared.keys)
        return self._shapes[name]

    def unique_keys(self, name: str, depth: int = 3) -> list[frozenset[str]]:
        """The sets of columns that tell the asset's rows apart before any fault, in folded case.

        Tests are often on the marts only. A key of a reader that keeps all rows of this asset is a key of it too.
        """
        shape = self.shape(name)
        keys = [frozenset(map(str.casefold, key)) for key, _ in shape.keys if shape.flags.isdisjoint(key)]
        if depth == 0:
            return keys
        for reader in self.readers(name):
            origins = self.shape(reader).full_copies.items()
            copies = {own.casefold(): column.casefold() for own, (asset, column) in origins if asset == name}
            # A reader that merges new rows into its old ones may be unique for that reason alone.
            if copies and not self.asset(reader).is_incremental:
                found = (key for key in self.unique_keys(reader, depth - 1) if key <= copies.keys())
                keys += [frozenset(copies[column] for column in key) for key in found]
        return keys

    def _may_read(self, reader: str, name: str) -> bool:
        if name in self._statements.inputs(reader):
            return True
        if self.analysis(reader) is not None:
            return False
        sql, relation = self.unmodelled(reader), self.asset(name).relation
        return bool(sql and relation and sql.hides_its_tables and sql.names(relation.table))

    def _inputs_first(self, name: str) -> list[set[str]]:
        """An asset and what it rests on that is not yet analysed, in groups: each is one asset, or a whole cycle."""

        def waiting(reader: str) -> list[str]:
            return [parent for parent in self._statements.inputs(reader) if parent not in self._analyses]

        if not waiting(name):
            return [{name}]
        graph: nx.DiGraph[str] = nx.DiGraph()
        graph.add_edges_from((reader, parent) for reader in reachable([name], waiting) for parent in waiting(reader))
        # Tarjan's algorithm finishes a component only after all those that it leads to.
        return list(nx.strongly_connected_components(graph))

    def _analyse(self, name: str, cycle: Collection[str]) -> Analysis | None:
        """Of the inputs in the asset's own `cycle`, only what is declared can be known."""
        sql = self._statements.take(name)
        if sql is None:
            return None

        def shape_of(parent: str) -> Shape:
            return self._declared_shape(parent) if parent in cycle else self.shape(parent)

        try:
            return Analysis(sql, partial(self._input, name), shape_of)
        except Unsupported as error:
            self.unreadable[name] = str(error)
            return None

    def _declared_shape(self, name: str) -> Shape:
        """The top-level columns that the catalog lists, and the keys that it and the tests declare."""
        listed = self.asset(name).columns
        names = {column.name for column in listed}
        columns = [column for column in listed if column.name.rpartition(".")[0] not in names]
        primary = tuple(column.name for column in columns if column.is_key)
        keys = sorted(key for key in (primary, *self._code.unique_keys.get(name, ())) if key)
        return Shape(tuple(dict.fromkeys(c.name for c in columns)), tuple((key, False) for key in keys))

    def _input(self, reader: str, table: exp.Table) -> str | None:
        found = self._statements.names.dataset(reader, table)
        if found is None:
            self.partly_read.add(reader)
        return found
