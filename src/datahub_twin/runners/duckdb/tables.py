"""What the source's definitions say about its tables."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise

from datahub_twin.names import RelationName
from datahub_twin.runners.duckdb.system_catalog import STORED, SystemCatalog
from datahub_twin.runners.duckdb.text import tokens
from datahub_twin.runners.duckdb.values import loaded_type
from datahub_twin.runners.loading import ColumnRules, ForeignKey, TableRules

_PATH = "database_name, schema_name, table_name"
_TABLES = f"select {_PATH}, sql from duckdb_tables() where {STORED}"
_COLUMNS = f"""
select {_PATH}, column_name, data_type, not is_nullable from duckdb_columns()
where {STORED} and not internal and column_name is not null order by column_index
"""
_CONSTRAINTS = f"""
select {_PATH}, constraint_type, constraint_column_names, expression, referenced_table, referenced_column_names
from duckdb_constraints() where {STORED} order by constraint_type <> 'PRIMARY KEY', constraint_index
"""
_INDEXES = f"select {_PATH}, sql from duckdb_indexes() where {STORED} and is_unique order by index_name"


@dataclass
class Table:
    statement: str = ""
    """Its `CREATE TABLE`. It is empty for a view that the shadow holds as a table."""
    columns: list[tuple[str, str, bool]] = field(default_factory=list)
    """Each one's name and type, and whether it is never null."""
    keys: list[tuple[str, ...]] = field(default_factory=list)
    foreign_keys: list[ForeignKey] = field(default_factory=list)
    checks: list[str] = field(default_factory=list)
    unique_indexes: list[str] = field(default_factory=list)
    """Their statements."""

    def stored_columns(self) -> list[tuple[str, str, bool]]:
        """Return the columns that it does not compute itself."""
        parts = _listed(self.statement)
        computed = {i for i, part in enumerate(parts) if ("generated", "always") in pairwise(_words(part))}
        return [column for i, column in enumerate(self.columns) if i not in computed]

    def parts_without_foreign_keys(self) -> list[str]:
        return [part for part in _listed(self.statement) if _words(part)[:2] != ["foreign", "key"]]

    def rules(self) -> TableRules:
        columns = tuple(ColumnRules(name, loaded_type(kind).values, flag) for name, kind, flag in self.stored_columns())
        names = {column.name.lower(): column.name for column in columns}
        unique = list(self.keys)
        for statement in self.unique_indexes:
            parts = [part.removeprefix('"').removesuffix('"').replace('""', '"').lower() for part in _listed(statement)]
            if all(part in names for part in parts):
                unique.append(tuple(names[part] for part in parts))
        return TableRules(columns, tuple(dict.fromkeys(unique)), tuple(self.foreign_keys), tuple(self.checks))


def read_tables(catalog: SystemCatalog) -> dict[RelationName, Table]:
    """Describe every relation. A view has only columns."""
    tables: dict[RelationName, Table] = defaultdict(Table)
    for *path, statement in catalog.rows(_TABLES):
        tables[catalog.name(*path)].statement = statement
    for *path, column, kind, not_null in catalog.rows(_COLUMNS):
        tables[catalog.name(*path)].columns.append((column, kind, not_null))
    for *path, statement in catalog.rows(_INDEXES):
        tables[catalog.name(*path)].unique_indexes.append(statement)
    spelt = {name._replace(table=name.table.lower()): name for name in tables}
    for *path, kind, columns, condition, parent, parent_columns in catalog.rows(_CONSTRAINTS):
        name = catalog.name(*path)
        if kind in ("PRIMARY KEY", "UNIQUE"):
            tables[name].keys.append(tuple(columns))
        elif kind == "CHECK":
            tables[name].checks.append(condition)
        elif kind == "FOREIGN KEY" and (found := spelt.get(name._replace(table=parent.lower()))):
            tables[name].foreign_keys.append(ForeignKey(tuple(columns), found, tuple(parent_columns)))
    return dict(tables)


def _listed(statement: str) -> list[str]:
    """Return what the first brackets list: `a int` and `b text` for `create table t(a int, b text)`."""
    ends = []
    for token in tokens(statement):
        if (token.text, token.depth) in (("(", 0), (",", 1), (")", 0)):
            ends.append(token)
            if token.text == ")":
                break
    return [statement[before.end : after.start].strip() for before, after in pairwise(ends)]


def _words(part: str) -> list[str]:
    return [token.word for token in tokens(part) if token.depth == 0]
