"""Which values each of Postgres's types can hold."""

import re
from dataclasses import dataclass, replace

from datahub_twin.runners.postgres.connection import Connection
from datahub_twin.runners.postgres.statements import code_of
from datahub_twin.runners.postgres.text import quoted
from datahub_twin.runners.value_types import ValueKind, ValueType, value_type

_TYPE = """
select typname, typtype, format_type(t.oid, %(modifier)s::int), typbasetype, typtypmod, typnotnull,
       case when typcategory = 'A' and typlen = -1 then typelem else 0 end, typdelim,
       (select rngsubtype from pg_range r where t.oid in (rngtypid, (to_jsonb(r) ->> 'rngmultitypid')::oid)),
       array(select enumlabel::text from pg_enum where enumtypid = t.oid order by enumsortorder),
       array(select pg_get_expr(conbin, 0) from pg_constraint where contypid = t.oid and contype = 'c' order by conname)
from pg_type t where t.oid = %(oid)s::oid
"""
_FIELDS = """
select attname, atttypid, atttypmod from pg_attribute join pg_type t on typrelid = attrelid
where t.oid = %s::oid and attnum > 0 and not attisdropped order by attnum
"""
_LIKE = {"citext": "text", "name": "varchar(63)", "char": "char(1)", "oid": "integer"}
_NUMBERS = ("1", "2", "3")
_CHOICES = {
    "inet": ("192.0.2.1", "192.0.2.2", "10.1.2.3", "2001:db8::1"),
    "cidr": ("192.0.2.0/24", "10.0.0.0/8", "10.1.0.0/16", "2001:db8::/32"),
    "macaddr": ("00:00:5e:00:53:01", "00:00:5e:00:53:02", "02:00:5e:00:53:03"),
    "macaddr8": ("00:00:5e:ef:10:00:00:01", "00:00:5e:ef:10:00:00:02", "02:00:5e:ef:10:00:00:03"),
    "point": ("(0,0)", "(1,2)", "(30,40)"),
    "line": ("{1,-1,0}", "{0,1,2}", "{1,1,-3}"),
    "lseg": ("[(0,0),(1,1)]", "[(0,1),(2,0)]", "[(30,40),(50,50)]"),
    "box": ("(2,2),(0,0)", "(4,5),(1,1)", "(50,50),(30,40)"),
    "path": ("[(0,0),(1,1),(2,0)]", "((0,0),(3,0),(3,3))", "[(30,40),(50,50)]"),
    "polygon": ("((0,0),(2,0),(2,2))", "((0,0),(4,0),(4,4),(0,4))", "((30,40),(50,40),(50,50))"),
    "circle": ("<(0,0),1>", "<(1,2),3>", "<(30,40),5>"),
    "tsvector": ("red:1 fox:2", "blue:1 fox:2", "green:1"),
    "tsquery": ("fox", "red & fox", "blue | green"),
    "xml": ("<a>1</a>", '<a b="2"><c>x</c></a>', "<d/>"),
    "money": ("1", "25", "300", "0"),
    "jsonpath": ("$.a", "$.b", "$[0]"),
    "hstore": ("a=>1", "a=>2, b=>x", "c=>NULL"),
    "ltree": ("a", "a.b", "a.b.c", "d"),
    "lquery": ("a.*", "*.b", "d"),
    "ltxtquery": ("a", "a & b", "c | d"),
    "cube": ("(0,0)", "(1,2)", "(0,0),(3,4)"),
    "seg": ("1 .. 2", "1.5 .. 4", "7"),
    "pg_lsn": ("0/1", "0/A0", "1/0"),
    "tid": ("(0,1)", "(0,2)", "(1,1)"),
    "xid": _NUMBERS,
    "xid8": _NUMBERS,
    "cid": _NUMBERS,
    "regclass": ("pg_class", "pg_type", "pg_proc"),
    "regtype": ("integer", "text", "date"),
    "regconfig": ("simple", "english"),
}
_SHAPES = {
    "point": "POINT({0} 1)",
    "linestring": "LINESTRING(0 0, {0} 1)",
    "polygon": "POLYGON((0 0, {0} 0, {0} 2, 0 0))",
    "multipoint": "MULTIPOINT(({0} 1))",
    "multilinestring": "MULTILINESTRING((0 0, {0} 1))",
    "multipolygon": "MULTIPOLYGON(((0 0, {0} 0, {0} 2, 0 0)))",
}
_DAYS = ("2000-01-01", "2020-01-01", "2024-01-01", "2100-01-01")
_RISING = {
    ValueKind.DATE: _DAYS,
    ValueKind.TIMESTAMP: _DAYS,
    ValueKind.TIME: ("01:00", "08:00", "12:00", "23:00"),
}


@dataclass(frozen=True)
class ColumnValues:
    type: ValueType
    not_null: bool = False
    checks: tuple[str, ...] = ()
    """What its domains ask of it. In these conditions the value is named `VALUE`."""

    def checks_on(self, value: str) -> tuple[str, ...]:
        """Return the checks as conditions on an expression."""
        return tuple(_with_value(check, value) for check in self.checks)


class Types:
    """The types of one database. The connection must have an empty search path."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._known: dict[tuple[int, int], ColumnValues] = {}

    def values(self, oid: int, modifier: int) -> ColumnValues:
        if (oid, modifier) not in self._known:
            self._known[oid, modifier] = self._read(oid, modifier)
        return self._known[oid, modifier]

    def _read(self, oid: int, modifier: int) -> ColumnValues:
        row = self._connection.execute(_TYPE, {"oid": oid, "modifier": modifier}).fetchall()[0]
        name, kind, written, base, base_modifier, not_null, element, delimiter, bound, labels, checks = row
        if kind == "d":
            inner = self.values(base, base_modifier)
            return ColumnValues(inner.type, not_null or inner.not_null, (*inner.checks, *checks))
        if kind == "e":
            return ColumnValues(ValueType(ValueKind.TEXT if labels else ValueKind.OTHER, choices=tuple(labels)))
        if kind == "c":
            return self._composite(oid)
        if bound:
            ranges = _ranges(self.values(bound, -1).type)
            return ColumnValues(_one_of(*(f"{{{each}}}" if kind == "m" else each for each in ranges)))
        if element:
            return _array(self.values(element, modifier), delimiter)
        return ColumnValues(_plain(name, written, modifier))

    def _composite(self, oid: int) -> ColumnValues:
        fields = {name: self.values(*type_) for name, *type_ in self._connection.execute(_FIELDS, [oid]).fetchall()}
        checks = [check for name, field in fields.items() for check in field.checks_on(f"(VALUE).{quoted(name)}")]
        types = tuple((name, field.type) for name, field in fields.items())
        return ColumnValues(ValueType(ValueKind.STRUCT, fields=types), checks=tuple(checks))


def _array(element: ColumnValues, delimiter: str) -> ColumnValues:
    if delimiter != ",":
        # Boxes and PostGIS's shapes have another mark between them, which a list of values cannot tell.
        return ColumnValues(_one_of(*(f'{{"{choice}"}}' for choice in element.type.choices)))
    checks = [
        f"not exists (select from generate_subscripts(VALUE, 1) as i where not {check})"
        for check in element.checks_on("(VALUE)[i]")
    ]
    return ColumnValues(ValueType(ValueKind.ARRAY, element=element.type), checks=tuple(checks))


def _plain(name: str, written: str, modifier: int) -> ValueType:
    if name in _CHOICES:
        return _one_of(*_CHOICES[name])
    if name in ("bit", "varbit"):
        length = modifier if modifier > 0 else 4
        return _one_of("0" * length, "1" * length, ("10" * length)[:length])
    if name in ("vector", "halfvec"):
        length = modifier if modifier > 0 else 3
        return _one_of(*(str([first] + [1] * (length - 1)) for first in (1, 2, -3)))
    if name in ("geometry", "geography"):
        shape = re.search(r"\((\w+)", written)
        return _one_of(*map(_SHAPES.get(shape[1].lower() if shape else "", _SHAPES["point"]).format, _NUMBERS))
    found = value_type(_LIKE.get(name, written), "postgres")
    return replace(found, size=None) if written == "bpchar" else found


def _ranges(bound: ValueType) -> list[str]:
    """Some that overlap, and some that do not."""
    if bound.choices:
        return [f'["{choice}","{choice}"]' for choice in bound.choices] + ["(,)"]
    first, second, third, last = _RISING.get(bound.kind, ("1", "3", "5", "9"))
    return [f"[{first},{second})", f"[{second},{last})", f"[{third},{last})", f"[{first},)"]


def _one_of(*choices: str) -> ValueType:
    return ValueType(ValueKind.OTHER, choices=tuple(dict.fromkeys(choices)))


def _with_value(check: str, value: str) -> str:
    for found in reversed(list(re.finditer(r"\bVALUE\b", code_of(check)))):
        check = check[: found.start()] + value + check[found.end() :]
    return check
