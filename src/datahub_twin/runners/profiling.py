"""Measuring a source table with one query that only reads. Any runner's `SourceReader` can run it."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, date, datetime, timedelta
from typing import Any

from sqlglot import exp

from datahub_twin.column_types import NUMBERS, TIMES, Family
from datahub_twin.evidence.profile import ColumnProfile, Day, TableProfile
from datahub_twin.faults.base import is_identifier
from datahub_twin.faults.changes import TableColumn, column_of
from datahub_twin.faults.rows import load_time_rank
from datahub_twin.names import matching
from datahub_twin.runners.protocol import Relation, SourceReader

PROFILE_MARK = "twin_measure_"
"""Names the query's results, so that a count of the table's readers can leave it out."""
_COMPARABLE = frozenset({*NUMBERS, *TIMES, Family.TEXT, Family.BOOLEAN})
_HOUR = timedelta(hours=1)
_MOST_DAYS = 90
_MOST_SELECTED = 1600
"""Postgres takes 1,664 entries in a select list."""


def profile_table(
    reader: SourceReader,
    dialect: str,
    relation: Relation,
    now: datetime,
    *,
    location: str | None = None,
    loaded_at: str | None = None,
    earlier: TableProfile | None = None,
) -> TableProfile:
    """Profile a table, or raise `StatementError`. With an `earlier` profile, also count its rows by their age.

    `location` is the SQL that reads a source which is a file.
    """
    columns = relation.columns
    cutoffs = _cutoffs(earlier) if earlier else {}
    wanted = {(i, key): sql for i, column in enumerate(columns) for key, sql in _aggregates(column, cutoffs)}
    # In a very wide table each column's count of values comes first, and the last columns get nothing more.
    kept = sorted(wanted, key=lambda place: (place[1] != "values", place[0]))[:_MOST_SELECTED]
    path = [exp.to_identifier(part, quoted=True) for part in relation.name]
    table = exp.Table(this=path[-1], db=path[-2], catalog=path[0] if len(path) == 3 else None)
    if location:
        table = exp.Table(this=exp.Var(this=location))
    comparable = [column_of(column.name) for column in columns if column.family in _COMPARABLE]
    # Rows that differ only in what cannot be compared would pass for duplicates, but no more of them than before.
    different = exp.select(*comparable).distinct().from_(table.copy()).subquery("different")
    unique = exp.select(_count_rows()).from_(different).subquery() if comparable else _count_rows()
    selected = (_count_rows(), unique, *(wanted[place] for place in kept))
    query = exp.select(*(each.as_(f"{PROFILE_MARK}{i}") for i, each in enumerate(selected)), copy=False).from_(
        table, copy=False
    )
    time = _shared_time(earlier, columns, loaded_at) if earlier else None
    if earlier and time:
        days = _latest_days(table, comparable, time, _shared_key(earlier, columns)).subquery("days")
        query = exp.select("*").from_(query.subquery("measures", copy=False), copy=False)
        query = query.join(days, on=exp.true(), join_type="left", copy=False)
    result = reader.execute(query.sql(dialect), None).rows
    rows, unique_rows, *values = result[0][: len(selected)]
    found: list[dict[str, Any]] = [{} for _ in columns]
    for (i, key), value in zip(kept, values, strict=True):
        found[i][key] = value
    profiles = tuple(_column(column, each, now) for column, each in zip(columns, found, strict=True))
    return TableProfile(
        at=now,
        rows=rows,
        duplicates=rows - unique_rows,
        columns=profiles,
        loaded_at=time or _load_time(profiles, loaded_at),
        days=tuple(_days(row[len(selected) :] for row in result)) if time else (),
    )


def _shared_time(earlier: TableProfile, columns: Sequence[TableColumn], declared: str | None) -> str | None:
    """Of the time columns that the table had and has, the likeliest to tell when a row was loaded."""
    times = {column.name for column in columns if column.family in TIMES}
    return _load_time([column for column in earlier.columns if column.name in times], declared or earlier.loaded_at)


def _shared_key(earlier: TableProfile, columns: Sequence[TableColumn]) -> TableColumn | None:
    key = earlier.key
    return next((each for each in columns if key and (each.name, each.family) == (key.name, key.family)), None)


def _latest_days(table: exp.Table, comparable: Sequence[exp.Column], time: str, key: TableColumn | None) -> exp.Select:
    """For each: the day, its rows, how many of them differ, and the least and the greatest of a numeric key."""
    day = exp.cast(_real(column_of(time)), "date")
    is_numbered = key is not None and key.family in (Family.INTEGER, Family.DECIMAL)
    number = column_of(key.name) if key and is_numbered else exp.cast(exp.null(), "int")
    copies = exp.select(day.as_("twin_day"), _count_rows().as_("twin_copies"), number.as_("twin_key"))
    copies = copies.from_(table.copy()).group_by(*([day, column_of(key.name)] if key else comparable))
    measures = {
        "twin_rows": exp.Sum(this=exp.column("twin_copies")),
        "twin_different": _count_rows(),
        "twin_least": exp.Min(this=exp.column("twin_key")),
        "twin_greatest": exp.Max(this=exp.column("twin_key")),
    }
    days = exp.select("twin_day", *(measure.as_(name) for name, measure in measures.items()))
    days = days.from_(copies.subquery("copies")).where(exp.not_(exp.column("twin_day").is_(exp.null())))
    return days.group_by("twin_day").order_by(exp.column("twin_day").desc()).limit(_MOST_DAYS)


def _days(result: Iterable[Sequence[Any]]) -> Iterator[Day]:
    """A table without a dated row gives one row of nulls."""
    last_key = None
    for day, rows, different, least, greatest in sorted(tuple(row) for row in result if row[0] is not None):
        skipped = None if last_key is None or least is None else int(least - last_key - 1)
        yield Day(day=day, rows=int(rows), duplicates=int(rows - different), skipped_keys=skipped)
        last_key = greatest


def _count_rows() -> exp.Expr:
    return exp.Count(this=exp.Star())


def _count_distinct(value: exp.Expr) -> exp.Expr:
    return exp.Count(this=exp.Distinct(expressions=[value]))


def _aggregates(column: TableColumn, cutoffs: Mapping[str, datetime]) -> Iterator[tuple[str, exp.Expr]]:
    def value() -> exp.Column:
        return column_of(column.name)

    yield "values", exp.Count(this=value())
    if column.family in _COMPARABLE:
        yield "distinct", _count_distinct(value())
    if column.family in NUMBERS and not is_identifier(column):
        yield "size", exp.Avg(this=exp.Abs(this=exp.cast(value(), "double")))
    elif column.family in (Family.INTEGER, Family.DECIMAL):
        yield "range", exp.cast(exp.Max(this=value()), "double") - exp.cast(exp.Min(this=value()), "double")
    elif column.family in TIMES:
        real = _real(value())
        yield "oldest", exp.Min(this=real.copy())
        yield "newest", exp.Max(this=real.copy())
        yield "days", _count_distinct(exp.cast(real, "date"))
        if cutoff := cutoffs.get(column.name):
            earlier = _if_between(value(), None, f"{cutoff:%Y-%m-%d %H:%M:%S}")
            yield "earlier", exp.Count(this=earlier.copy())
            yield "earlier_days", _count_distinct(exp.cast(earlier, "date"))


def _real(time: exp.Column) -> exp.Expr:
    """A driver cannot make a time of `infinity`, and 9999-12-31 means "never". Both become null."""
    return _if_between(time, "1900-01-01", "2900-01-01")


def _if_between(time: exp.Column, start: str | None, end: str) -> exp.Expr:
    condition: exp.Expr = time <= exp.cast(exp.Literal.string(end), "timestamp")
    if start:
        condition = exp.and_(condition, time >= exp.cast(exp.Literal.string(start), "timestamp"))
    return exp.case().when(condition, time)


def _cutoffs(earlier: TableProfile) -> dict[str, datetime]:
    """By time column, an instant just after its newest value then. It allows for the session's time zone."""
    dated = ((column.name, column.age_hours) for column in earlier.columns if column.age_hours is not None)
    return {name: earlier.at.astimezone(UTC) - (age - 14) * _HOUR for name, age in dated}


def _column(column: TableColumn, found: Mapping[str, Any], now: datetime) -> ColumnProfile:
    facts: dict[str, Any] = {"values": found.get("values", 0), "distinct": found.get("distinct")}
    if 0 < (size := float(found.get("size") or 0)) < math.inf:
        facts["magnitude"] = round(math.log10(size), 1)
    if found.get("range") is not None and math.isfinite(extent := float(found["range"])):
        facts["density"] = round(found["distinct"] / (extent + 1), 6)
    oldest, newest = _instant(found.get("oldest")), _instant(found.get("newest"))
    if oldest and newest:
        facts |= {"age_hours": (now - newest) // _HOUR, "span_hours": (newest - oldest) // _HOUR}
        if days := found.get("days"):
            facts |= {"days": days, "empty_days": max(0, (newest.date() - oldest.date()).days + 1 - days)}
    return ColumnProfile(
        name=column.name,
        type=column.type,
        family=column.family,
        is_identifier=is_identifier(column),
        earlier_values=found.get("earlier"),
        earlier_days=found.get("earlier_days"),
        **facts,
    )


def _instant(value: object) -> datetime | None:
    """A time without a zone is taken to be in UTC. Only differences between two profiles matter."""
    if isinstance(value, str):
        value = datetime.fromisoformat(value)
    if isinstance(value, datetime):
        return value if value.tzinfo else value.replace(tzinfo=UTC)
    return datetime(value.year, value.month, value.day, tzinfo=UTC) if isinstance(value, date) else None


def _load_time(columns: Sequence[ColumnProfile], declared: str | None) -> str | None:
    """As a freeze chooses its column."""
    dated = {column.name: column for column in columns if column.age_hours is not None}
    if declared and len(found := matching(declared, dated)) == 1:
        return found[0]
    ranks = {name: load_time_rank(name, column.family, column.distinct or 0) for name, column in dated.items()}
    return min(ranks, key=ranks.__getitem__, default=None)
