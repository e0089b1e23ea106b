"""The columns of a warehouse that nobody can ask: from DataHub, else dbt's `catalog.json`, else the project's YAML."""

import json
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from datahub_twin.dbt.emulated.guessed_types import guessed_type
from datahub_twin.dbt.emulated.nested import Field, is_repeated, whole_columns
from datahub_twin.dbt.manifest import Manifest
from datahub_twin.dbt.spelling import Spelling
from datahub_twin.errors import InputError
from datahub_twin.estate.model import Asset, Estate
from datahub_twin.names import RelationName
from datahub_twin.project.model import Contents, Node, NodeKind
from datahub_twin.runners.emulation import MARKER, Columns, Definition, Definitions, Lack

NO_COLUMNS = (
    "its columns are not known; ingest it into DataHub, give a catalog.json from `dbt docs generate` "
    "(dbt.catalog), or list them in the project's YAML"
)
_NO_TYPE = ("", "unknown", "null", "none")


class KnownColumns:
    def __init__(
        self, manifest: Manifest, catalog_file: Path | None, estate: Estate | None, spelling: Spelling, dialect: str
    ) -> None:
        self._manifest, self._file, self._estate = manifest, catalog_file, estate
        self._spelling, self._own, self._dialect = spelling, spelling.own_database, dialect

    def definitions(self, contents: Contents) -> Definitions:
        built = {node.relation for node in contents.nodes if node.is_built or node.kind is NodeKind.SEED}
        relations: dict[RelationName, Definition] = {}
        missing, guessed = set(), []
        for node in contents.nodes:
            if node.relation in built or node.relation in relations or node.is_inlined:
                continue
            if not (columns := self.of(node)):
                missing.add(node.relation)
                continue
            guessed += [f"{node.relation}.{name}" for name, kind in columns if not kind]
            asset = self._asset(node.relation)
            query = asset.sql if asset and node.kind is NodeKind.SOURCE else None
            relations[node.relation] = Definition(self.typed(columns), query, is_cataloged=asset is not None)
        declared = {asset.name for node in contents.nodes if (asset := self._asset(node.relation))}
        for asset in self._estate.datasets if self._estate else ():
            if asset.relation and asset.name not in declared and _describes(asset):
                name = name_of(asset.relation, asset.database, self._spelling)
                relations.setdefault(name, Definition(self.typed(self._of_asset(asset)), asset.sql, is_cataloged=True))
        gaps = [Lack(str(name), NO_COLUMNS, name) for name in sorted(missing - relations.keys())]
        return Definitions(dict(sorted(relations.items())), gaps, guessed)

    def of(self, node: Node) -> Columns:
        """A type that nothing gives is empty."""
        return self.observed(node) or self.documented(node)

    def observed(self, node: Node) -> Columns:
        """What the warehouse was seen to have, by DataHub or by dbt."""
        asset = self._asset(node.relation)
        return self._of_asset(asset) if asset else self._in_file.get(node.id, ())

    def documented(self, node: Node) -> Columns:
        fields = [
            Field(self.stored(column.name, quoted=column.quote), column.data_type)
            for column in self._manifest.datasets[node.id].columns.values()
        ]
        return self._whole(fields)

    def typed(self, columns: Columns) -> Columns:
        return tuple((name, kind or guessed_type(name, self._dialect)) for name, kind in columns)

    def stored(self, column: str, *, quoted: bool) -> str:
        return self._spelling.facts.stored(column, quoted=quoted)

    def _asset(self, name: RelationName) -> Asset | None:
        asset = self._estate.dataset_at(name, self._own) if self._estate else None
        return asset if asset and _describes(asset) else None

    def _of_asset(self, asset: Asset) -> Columns:
        return self._whole(
            [Field(_stored(c.name, self._spelling), c.native_type, is_repeated(c.path)) for c in asset.columns]
        )

    def _whole(self, fields: list[Field]) -> Columns:
        fields = [field._replace(type="") if field.type.lower() in _NO_TYPE else field for field in fields]
        return tuple({name.lower(): (name, kind) for name, kind in whole_columns(fields, self._dialect)}.values())

    @cached_property
    def _in_file(self) -> Mapping[str, Columns]:
        """By a node's id."""
        if self._file is None:
            return {}
        fix = "Give the target/catalog.json that `dbt docs generate` writes."
        try:
            document = json.loads(self._file.read_bytes())
            return {
                key: self._whole(
                    [
                        Field(column["name"], column["type"] or "")
                        for column in sorted(entry["columns"].values(), key=lambda column: column.get("index") or 0)
                    ]
                )
                for key, entry in {**document["sources"], **document.get("nodes", {})}.items()
            }
        except OSError as error:
            raise InputError(f"Cannot read {self._file}: {error.strerror}.", fix) from None
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise InputError(f"{self._file} is not a catalog of dbt's.", fix) from None


def name_of(relation: RelationName, database: str | None, spelling: Spelling) -> RelationName:
    """A dataset's name as the warehouse stores it."""
    parts = (_stored(part, spelling) for part in (database or "", relation.schema, relation.table))
    return spelling.facts.relation(next(parts), next(parts), next(parts), spelling.own_database)


def _stored(name: str, spelling: Spelling) -> str:
    """DataHub's sources write Snowflake's names in lower case."""
    return spelling.facts.stored(name, quoted=not name.islower())


def _describes(asset: Asset) -> bool:
    """Whether an asset's columns came from a warehouse, and neither from Twin nor from documentation alone."""
    has_types = any(column.native_type.lower() not in _NO_TYPE for column in asset.columns)
    return has_types and MARKER not in asset.properties and not asset.is_inlined
