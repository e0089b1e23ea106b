"""Where each node stands in the warehouse, and which columns it has before and after the change."""

from collections.abc import Mapping

from sqlglot import exp
from sqlglot.optimizer.normalize_identifiers import normalize_identifiers

from datahub_twin.check.differences import Differences
from datahub_twin.check.fields import PLACE
from datahub_twin.check.outline import Query, outlined
from datahub_twin.check.resolving import Columns, resolve
from datahub_twin.check.sides import Side
from datahub_twin.dbt.manifest import ManifestNode
from datahub_twin.dbt.spelling import Spelling
from datahub_twin.estate.model import Asset, Estate
from datahub_twin.names import RelationName, matching


class Tables:
    """The catalog says what a table was like, unless its SQL has been read."""

    def __init__(self, estate: Estate, dialect: str, spelling: Spelling) -> None:
        self.dialect, self._estate = dialect, estate
        self._spelling, self._database = spelling, spelling.own_database
        self._before: dict[RelationName, Columns] = {}
        self._after: dict[RelationName, Columns] = {}
        self._in_project: set[RelationName] = set()

    def locate(self, base: Side, head: Side, differences: Differences, configured: Mapping[str, RelationName]) -> None:
        """Fill in both sides' `relations`. `configured` says where the configured project puts each of its nodes."""
        cataloged = {
            asset.dbt_id: self.relation(asset.database or "", asset.relation.schema, asset.relation.table)
            for asset in self._estate.datasets
            if asset.relation
        }

        def place(side: Side, node: ManifestNode, *known: RelationName | None) -> RelationName:
            if side.is_checkout:
                return self._spelling.name_of_node(node, side.manifest)
            fitting = (name for name in known if name and name.table.casefold() == node.table.casefold())
            # A model's database depends on the target, and a source's does not.
            database = node.database if node.resource_type == "source" else ""
            return next(fitting, self.relation(database, node.schema_name, node.table))

        base.relations, head.relations = {}, {}
        for key, node in base.manifest.datasets.items():
            known = cataloged.get(key)
            fits = known and known.table.casefold() == node.table.casefold()
            base.relations[key] = known if known and fits else place(base, node, configured.get(key))
        for key, node in head.manifest.datasets.items():
            if key in base.relations and PLACE not in differences.of(key):
                head.relations[key] = base.relations[key]
            else:
                elsewhere = configured.get(key) != base.relations.get(key)
                head.relations[key] = place(head, node, configured.get(key) if elsewhere else None)
        self._in_project = {name for key, name in head.relations.items() if not key.startswith("source.")}

    def relation(self, database: str, schema: str, table: str) -> RelationName:
        return self._spelling.facts.relation(database, schema, table, self._database)

    def read(self, sql: str | None, *, after: bool) -> Query | None:
        """A query, on the tables as they are before the change or `after` it."""
        columns_of = self.columns_after if after else self.columns_before
        return outlined(resolve(sql, self.dialect, columns_of, self.relation)) if sql else None

    def record(self, table: RelationName, before: Query | None, after: Query, renamed: Mapping[str, str]) -> None:
        """Take a model's columns from its SQL. `renamed` has the earlier names, by the new."""
        # A snapshot or a hook adds columns that the query lacks.
        added = {n: n for n in self.columns_before(table) if n not in before.outline.columns} if before else {}
        if before:
            self._before[table] = {name: name for name in before.outline.columns} | added
        self._after[table] = {name: renamed.get(name, name) for name in after.outline.columns} | added

    def is_reshaped(self, table: RelationName) -> bool:
        return table in self._after and list(self._after[table]) != list(self.columns_before(table))

    def asset(self, table: RelationName) -> Asset | None:
        return self._estate.dataset_at(table, self._database)

    def exists(self, table: RelationName) -> bool:
        return table in self._in_project or self.asset(table) is not None

    def columns_before(self, table: RelationName) -> Columns:
        return self._before.get(table) or {name: name for name in self.types(table)}

    def columns_after(self, table: RelationName) -> Columns:
        return self._after.get(table) or self.columns_before(table)

    def types(self, table: RelationName) -> dict[str, str]:
        """The catalog's, by the columns' names as sqlglot has them."""
        # A catalog may write in lower case what the warehouse folds to upper.
        return {
            normalize_identifiers(exp.to_identifier(name, name != name.lower()), dialect=self.dialect).name: native
            for name, native in self._cataloged(table).items()
        }

    def spelt(self, table: RelationName, column: str) -> str:
        """As the catalog spells it."""
        found = matching(column, self._cataloged(table))
        return found[0] if len(found) == 1 else column

    def _cataloged(self, table: RelationName) -> dict[str, str]:
        asset = self.asset(table)
        types = {column.name: column.native_type for column in asset.columns} if asset else {}
        return {name: native for name, native in types.items() if name.rpartition(".")[0] not in types}
