"""Making a table anew from its definition, with generated rows."""

import logging
import re
from collections.abc import Sequence
from functools import cache

from pyspark.sql.types import StructField

from datahub_twin.errors import TwinError
from datahub_twin.names import RelationName
from datahub_twin.runners.beside.rewriting import Path
from datahub_twin.runners.beside.statements import quoted
from datahub_twin.runners.loading import ColumnRules, Row, TableRules
from datahub_twin.runners.spark.engine import SparkEngine
from datahub_twin.runners.spark.keys import with_constraints
from datahub_twin.runners.spark.session import Session
from datahub_twin.runners.spark.source import DIALECT, Description
from datahub_twin.runners.spark.values import spelt, values_of, written
from datahub_twin.runners.value_types import value_type

log = logging.getLogger(__name__)


class SparkTables:
    """A `TableWriter`. Its tables have no partitions and no constraint, and each is one file."""

    def __init__(self, session: Session, engine: SparkEngine, source: Description) -> None:
        self._session, self._engine, self._source = session, engine, source
        self._fields = cache(self._read_fields)
        self._made: set[Path] = set()
        self._has_told = False

    def rules(self, name: RelationName) -> TableRules:
        bounded, columns = self._bounded_texts(name), []
        for field in self._fields(name):
            kind = value_type(bounded[field.name], DIALECT) if field.name in bounded else values_of(field.dataType)
            columns.append(ColumnRules(field.name, kind, not field.nullable))
        described = self._session.rows(f"describe table extended {self._in_source(name)}")
        return with_constraints(columns, described, name, self._source.catalog)

    def write(self, name: RelationName, place: Path, rows: Sequence[Row]) -> None:
        fields, bounded = self._fields(name), self._bounded_texts(name)
        if place not in self._made:
            declared = (f"{quoted((f.name,), DIALECT)} {bounded.get(f.name) or spelt(f.dataType)}" for f in fields)
            self._engine.create_empty(place, ", ".join(declared))
            self._made.add(place)
            if not rows:
                return
        self._engine.run(f"insert overwrite {quoted(place, DIALECT)}\n{_query_of(fields, rows)}", "fault")

    def copy(self, name: RelationName, place: Path) -> None:
        self._engine.create(place, f"select * from {self._in_source(name)}", "fault", as_view=False, view=None)

    def _read_fields(self, name: RelationName) -> list[StructField]:
        """Spark only resolves these queries. It runs neither."""
        try:
            return self._session.fields(f"select * from {self._in_source(name)}")
        except TwinError as error:
            if not self._has_told:
                lacking = "Such a table is made from its description, which does not say what may be null"
                log.info("Spark does not resolve a query of %s (%s). %s.", name, error.cause.rstrip("."), lacking)
                self._has_told = True
        columns = self._source.relations[name].columns
        nulls = ", ".join(f"cast(null as {column.type}) as {quoted((column.name,), DIALECT)}" for column in columns)
        return self._session.fields(f"select {nulls}")

    def _bounded_texts(self, name: RelationName) -> dict[str, str]:
        """The types of the columns that a query shows as `string`, though they have a length."""
        columns = self._source.relations[name].columns
        return {column.name: column.type for column in columns if re.fullmatch(r"(var)?char\(\d+\)", column.type)}

    def _in_source(self, name: RelationName) -> str:
        return quoted(self._source.paths[name], DIALECT)


def _query_of(fields: Sequence[StructField], rows: Sequence[Row]) -> str:
    """One task unpacks the array, so the rows keep their order. `VALUES` would be spread over several."""
    kinds = [field.dataType for field in fields]
    casts = ", ".join(f"cast(col{index} as {spelt(kind)})" for index, kind in enumerate(kinds, 1))
    listed = ",\n".join(f"struct({', '.join(map(written, row, kinds))})" for row in rows or [(None,) * len(kinds)])
    return f"select {casts} from (select inline(array(\n{listed}))){'' if rows else ' where false'}"
