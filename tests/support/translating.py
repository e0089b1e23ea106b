"""Running a warehouse's SQL on DuckDB, and the cases that say what it must give.

A case is a line `SQL => answer`. An answer is rows, as `1, a | 2, null`, or else `rejected` (before it runs), `fails`
(while it runs), `untranslatable` or `uncertain`. An expression stands for `select` and it, on the first row of `t`.
"""

import re
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import duckdb

from datahub_twin.runners.emulated.translation import Rejected, Untranslatable, prepare, translate

_CASES = Path(__file__).parents[1] / "runners/emulated/translation/cases"
ROWS = """
create table t as select * from (values
  (1::bigint, 'ann', 10.50::decimal(10, 2), date '2024-01-31', timestamp '2024-03-10 14:05:09', null::bigint, '7'),
  (2, 'bob', 4.00, date '2024-02-29', timestamp '2024-03-11 01:00:00', 5, '8'),
  (3, null, 1.25, null, null, 0, '9')
) as t(id, name, amount, born, seen, n, digits);
create table u as select * from (values (1::bigint, 'x', 10::bigint), (1, 'y', 20), (4, 'x', 30)) as u(id, kind, qty);
create table nested as select 1::bigint as id, ['a', 'b'] as tags, {city: 'Oslo', geo: {lat: 59::bigint}} as place,
  [{sku: 'p', qty: 2::bigint}, {sku: 'q', qty: 3::bigint}] as items, map {'k': 1::bigint} as attrs,
  '{"a": {"b": [1, 2]}, "s": "text", "z": null, "l": [{"k": "x"}, {"k": "y"}]}'::json as doc
  union all select 2, [], null, [], null, null;
create schema d;
create table d."events_*" as select * from (values (1::bigint, '20240101'), (2, '20240102')) as e(id, _TABLE_SUFFIX);
"""


def cases(*files):
    lines = [line for file in files for line in (_CASES / f"{file}.txt").read_text().splitlines()]
    pairs = [line.rpartition(" => ") for line in lines if line and not line.startswith("#")]
    return [(_statement(sql), answer) for sql, _, answer in pairs]


def _statement(sql):
    if re.match(r"\(?(select|with|merge|insert|update|delete|create|alter)\s", sql):
        return sql
    return f"select {sql} from t where t.id = 1"


class Warehouse:
    def __init__(self, dialect):
        self.dialect, self.connection = dialect, duckdb.connect(config={"threads": 1})
        prepare(self.connection)
        self.connection.execute(ROWS)

    def columns_of(self, parts):
        name = ".".join(f'"{part}"' for part in parts)
        try:
            relation = self.connection.sql(f"from {name}")
        except duckdb.Error:
            return None
        fold = str.upper if self.dialect.unquoted_case == "upper" else str
        return {fold(name): str(kind) for name, kind in zip(relation.columns, relation.types, strict=True)}

    def translate(self, sql):
        return translate(sql, self.dialect, self.columns_of)

    def answer(self, script):
        """What the last statement of a case gives. Nothing that the case does is kept."""
        self.connection.execute("begin")
        try:
            for sql in script.split("; "):
                translation = self.translate(sql)
                if translation.uncertain and not translation.stand_ins:
                    return "uncertain"
                rows = self.connection.execute(translation.sql).fetchall()
            return f"stands in for {', '.join(translation.stand_ins)}" if translation.stand_ins else shown_rows(rows)
        except Rejected:
            return "rejected"
        except Untranslatable:
            return "untranslatable"
        except (duckdb.DataError, duckdb.InvalidInputException):
            return "fails"
        finally:
            self.connection.execute("rollback")


def shown_rows(rows):
    return " | ".join(", ".join(map(_shown, row)) for row in rows) or "no rows"


def _shown(value):
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    if isinstance(value, float | Decimal):
        return f"{float(value):.4f}".rstrip("0").rstrip(".")
    if isinstance(value, datetime) and value.tzinfo:
        return str(value.astimezone(UTC).replace(tzinfo=None))
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_shown(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_shown, value))}]"
    return "''" if value == "" else str(value)
