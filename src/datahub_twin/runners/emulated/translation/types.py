"""A warehouse's column types as DuckDB holds them, and back."""

from functools import lru_cache

from sqlglot import exp
from sqlglot.errors import SqlglotError

from datahub_twin.runners.duckdb.text import quoted
from datahub_twin.runners.emulated.dialects import Dialect
from datahub_twin.runners.emulated.translation.results import Untranslatable

Type = exp.DType
_MOST_DIGITS = 38
_PLAIN = {
    "BOOLEAN": {Type.BOOLEAN},
    "DOUBLE": {Type.FLOAT, Type.DOUBLE, Type.DECFLOAT},
    "VARCHAR": {*exp.DataType.TEXT_TYPES, Type.BPCHAR, Type.UUID, Type.GEOGRAPHY, Type.GEOMETRY, Type.HLLSKETCH},
    "BLOB": {Type.BINARY, Type.VARBINARY, Type.BLOB},
    "DATE": {Type.DATE},
    "TIME": {Type.TIME, Type.TIMETZ},
    "TIMESTAMP": {Type.TIMESTAMP, Type.TIMESTAMPNTZ, Type.DATETIME},
    "TIMESTAMPTZ": {Type.TIMESTAMPTZ, Type.TIMESTAMPLTZ},
    "INTERVAL": {Type.INTERVAL},
    "JSON": {Type.JSON, Type.JSONB, Type.VARIANT, Type.SUPER, Type.OBJECT},
    "DOUBLE[]": {Type.VECTOR},
    "DECIMAL(38, 18)": {Type.BIGDECIMAL},
    "INTEGER": {Type.NULL},
}
_NARROW_INTEGERS = {Type.TINYINT: "TINYINT", Type.SMALLINT: "SMALLINT", Type.INT: "INTEGER"}
_BARE_DECIMAL = {"snowflake": (38, 0), "bigquery": (38, 9), "databricks": (10, 0), "redshift": (18, 0)}
# Spellings of catalogs and of BigQuery's API, which its SQL does not have.
_OTHER_SPELLINGS = {"record": "JSON", "struct": "JSON", "fixed": "BIGINT", "null": "INTEGER", "void": "INTEGER"}

_ORDER = ("snowflake", "bigquery", "databricks", "redshift")
_NATIVE = {
    "BOOLEAN": ("BOOLEAN", "BOOL", "boolean", "boolean"),
    "TINYINT": ("NUMBER(38,0)", "INT64", "tinyint", "smallint"),
    "SMALLINT": ("NUMBER(38,0)", "INT64", "smallint", "smallint"),
    "INTEGER": ("NUMBER(38,0)", "INT64", "int", "integer"),
    "BIGINT": ("NUMBER(38,0)", "INT64", "bigint", "bigint"),
    "DOUBLE": ("FLOAT", "FLOAT64", "double", "double precision"),
    "VARCHAR": ("VARCHAR", "STRING", "string", "character varying"),
    "BLOB": ("BINARY", "BYTES", "binary", "varbyte"),
    "DATE": ("DATE", "DATE", "date", "date"),
    "TIME": ("TIME", "TIME", "string", "time without time zone"),
    "TIMESTAMP": ("TIMESTAMP_NTZ", "DATETIME", "timestamp", "timestamp without time zone"),
    "TIMESTAMPTZ": ("TIMESTAMP_TZ", "TIMESTAMP", "timestamp", "timestamp with time zone"),
    "INTERVAL": ("VARCHAR", "INTERVAL", "interval day to second", "interval day to second"),
    "JSON": ("VARIANT", "JSON", "variant", "super"),
}


@lru_cache(maxsize=4096)
def duckdb_type(dialect: Dialect, native: str) -> str:
    """Return the type in which DuckDB holds a warehouse's type: `BIGINT[]` for BigQuery's `ARRAY<INT64>`."""
    if known := _OTHER_SPELLINGS.get(native.strip().lower()):
        return known
    try:
        return held_as(dialect, exp.DataType.build(native, dialect=dialect.sqlglot))
    except (SqlglotError, ValueError):
        raise Untranslatable(f"the type {native}") from None


def held_as(dialect: Dialect, kind: exp.Expr) -> str:
    """The same for a type that sqlglot has parsed."""
    name, inner = kind.this, kind.expressions
    if isinstance(name, exp.Interval):
        return "INTERVAL"
    if name is Type.ARRAY:
        return f"{held_as(dialect, inner[0])}[]" if inner else "JSON[]"
    if name is Type.MAP and len(inner) == 2:
        return f"MAP({held_as(dialect, inner[0])}, {held_as(dialect, inner[1])})"
    if name is Type.STRUCT and inner:
        fields = (f"{quoted(field)} {held_as(dialect, part)}" for field, part in fields_of(kind))
        return f"STRUCT({', '.join(fields)})"
    if name is Type.RANGE and inner:
        return f'STRUCT("start" {held_as(dialect, inner[0])}, "end" {held_as(dialect, inner[0])})'
    if name is Type.DECIMAL:
        digits, scale = _digits(kind) or _BARE_DECIMAL[dialect.name]
        # Snowflake has no other integer, and DuckDB takes no decimal where a function wants one.
        if dialect.name == "snowflake" and not scale:
            return "BIGINT"
        return f"DECIMAL({min(digits, _MOST_DIGITS)}, {min(scale, _MOST_DIGITS - 1)})"
    if name in exp.DataType.INTEGER_TYPES:
        return _NARROW_INTEGERS.get(name, "BIGINT") if dialect.name in ("databricks", "redshift") else "BIGINT"
    if dialect.name == "databricks" and name in _PLAIN["TIMESTAMPTZ"]:
        return "TIMESTAMP"
    if plain := _plain(name):
        return plain
    raise Untranslatable(f"the type {kind.sql(dialect.sqlglot)}")


@lru_cache(maxsize=4096)
def native_type(dialect: Dialect, duckdb: str) -> str:
    """Return the warehouse's name for a type of DuckDB's: `ARRAY<INT64>` in BigQuery for `BIGINT[]`."""
    return _native(dialect, parsed(duckdb))


@lru_cache(maxsize=4096)
def parsed(duckdb: str) -> exp.DataType:
    """A type as DuckDB writes it. The tree is shared, so copy it before putting it into another."""
    if duckdb == '"NULL"':
        return exp.DataType.build("NULL")
    try:
        return exp.DataType.build(duckdb, dialect="duckdb", udt=True)
    except (SqlglotError, ValueError):
        return exp.DataType.build("UNKNOWN")


def fields_of(struct: exp.Expr) -> list[tuple[str, exp.DataType]]:
    """The names and types of a struct's fields. One without a name is called after its place."""
    return [
        (field.name, field.args["kind"]) if isinstance(field, exp.ColumnDef) else (f"_field_{place}", field)
        for place, field in enumerate(struct.expressions, 1)
    ]


def _native(dialect: Dialect, kind: exp.DataType) -> str:
    name = kind.this
    if name in (Type.ARRAY, Type.LIST, Type.STRUCT, Type.MAP):
        return _native_nested(dialect, kind)
    if name is Type.DECIMAL:
        digits, scale = _digits(kind) or (18, 3)
        if dialect.name == "bigquery":
            return "NUMERIC" if scale <= 9 else "BIGNUMERIC"
        word = {"snowflake": "NUMBER", "databricks": "decimal", "redshift": "numeric"}[dialect.name]
        return f"{word}({digits},{scale})"
    if name in exp.DataType.INTEGER_TYPES:
        plain = _NARROW_INTEGERS.get(name, "BIGINT")
    else:
        plain = _plain(name) or ("TIMESTAMP" if name in exp.DataType.TEMPORAL_TYPES else "VARCHAR")
    return _NATIVE.get(plain, _NATIVE["VARCHAR"])[_ORDER.index(dialect.name)]


def _native_nested(dialect: Dialect, kind: exp.DataType) -> str:
    if dialect.name == "redshift":
        return "super"
    if dialect.name == "snowflake":
        return "OBJECT" if kind.this in (Type.STRUCT, Type.MAP) else "ARRAY"
    is_bigquery = dialect.name == "bigquery"
    if kind.this is Type.STRUCT:
        fields = [(_backticked(name), _native(dialect, part)) for name, part in fields_of(kind)]
        if is_bigquery:
            return f"STRUCT<{', '.join(f'{name} {part}' for name, part in fields)}>"
        return f"struct<{','.join(f'{name}:{part}' for name, part in fields)}>"
    parts = ",".join(_native(dialect, part) for part in kind.expressions)
    if kind.this is Type.MAP:
        return "JSON" if is_bigquery else f"map<{parts}>"
    return f"ARRAY<{parts}>" if is_bigquery else f"array<{parts}>"


def _plain(name: exp.DType) -> str | None:
    return next((plain for plain, names in _PLAIN.items() if name in names), None)


def _digits(decimal: exp.Expr) -> tuple[int, int] | None:
    numbers = [int(part.name) for part in decimal.expressions if part.name.isdigit()]
    return (numbers[0], numbers[1] if len(numbers) > 1 else 0) if numbers else None


def _backticked(name: str) -> str:
    return name if name.isidentifier() else f"`{name}`"
