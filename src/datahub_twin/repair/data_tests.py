"""The tests that a repair can propose, and what each asks of the data."""

from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal
from enum import StrEnum

from sqlglot import exp

from datahub_twin.names import RelationName

RECENT_DAYS = 14
"""How far back `rows_every_day` looks, so that a gap stops warning once it is old news."""


class CandidateKind(StrEnum):
    """In order of preference."""

    NOT_NULL = "not_null"
    UNIQUE = "unique"
    FRESHNESS = "freshness"
    RELATIONSHIPS = "relationships"
    ACCEPTED_VALUES = "accepted_values"
    UNIQUE_COMBINATION = "unique_combination"
    """For a table whose key has several columns, or that has none."""
    NOT_NULL_PROPORTION = "not_null_proportion"
    AT_LEAST_ONE = "at_least_one"
    """For a column whose share of nulls is not steady enough for a bound."""
    ACCEPTED_RANGE = "accepted_range"
    DISTINCT_COUNT = "distinct_count"
    """For a column whose values may not be listed."""
    ROWS_EVERY_DAY = "rows_every_day"
    ROW_COUNT = "row_count"

    @property
    def is_built_in(self) -> bool:
        """Whether dbt has it. The others come from a package that the project has, or are written as SQL."""
        kinds = list(CandidateKind)
        return kinds.index(self) < kinds.index(CandidateKind.UNIQUE_COMBINATION)

    @property
    def has_margin(self) -> bool:
        """Whether it bounds what the data has done so far. Healthy data may pass the bound, so it only warns."""
        return self in _WITH_MARGIN


_WITH_MARGIN = (
    CandidateKind.NOT_NULL_PROPORTION,
    CandidateKind.ACCEPTED_RANGE,
    CandidateKind.DISTINCT_COUNT,
    CandidateKind.ROWS_EVERY_DAY,
    CandidateKind.ROW_COUNT,
)


@dataclass(frozen=True)
class CandidateTest:
    kind: CandidateKind
    relation: RelationName
    columns: tuple[str, ...]
    """Empty for `row_count`."""
    parent: tuple[RelationName, str] | None = None
    """The table and column that `relationships` points to."""
    values: tuple[str | int, ...] = field(default=(), repr=False)
    loaded_at: str = ""
    """For freshness, dbt's `loaded_at_field`, which is SQL."""
    stale_after: int = 0
    """For freshness, in seconds."""
    least: Decimal | None = None
    """The lower bound of a range, of the share of rows with a value, or of the number of rows."""
    most: Decimal | None = None

    @property
    def relations(self) -> list[RelationName]:
        return [self.relation, self.parent[0]] if self.parent else [self.relation]

    def failures(self, table: Callable[[RelationName], str], column: Callable[[str], str], dialect: str) -> str:
        """A query whose rows are the failures. Freshness has none."""
        names, source = ", ".join(map(column, self.columns)), table(self.relation)
        count = f"select count(*) as n_records\nfrom {source}\nhaving"
        if self.kind is CandidateKind.NOT_NULL:
            return f"select {names}\nfrom {source}\nwhere {names} is null"
        if self.kind is CandidateKind.AT_LEAST_ONE:
            return f"{count} count({names}) = 0 and count(*) > 0"
        if self.kind is CandidateKind.NOT_NULL_PROPORTION:
            return f"{count} count({names}) < {self.least:f} * count(*)"
        if self.kind is CandidateKind.ROW_COUNT:
            return f"{count} count(*) < {self.least:f}"
        if self.kind is CandidateKind.DISTINCT_COUNT:
            return f"{count} count(distinct {names}) > {self.most:f}"
        if self.kind is CandidateKind.ACCEPTED_RANGE:
            below = "" if self.least is None else f" or {names} < {self.least:f}"
            return f"select {names}\nfrom {source}\nwhere {names} > {self.most:f}{below}"
        if self.kind is CandidateKind.ROWS_EVERY_DAY:
            return days_after_a_gap(source, names, RECENT_DAYS, dialect)
        if self.kind is CandidateKind.ACCEPTED_VALUES:
            listed = ", ".join(f"'{escaped(v)}'" if isinstance(v, str) else str(v) for v in self.values)
            return f"select {names}\nfrom {source}\nwhere {names} not in ({listed})"
        if self.parent:
            child, key = f"child.{names}", f"parent.{column(self.parent[1])}"
            join = f"left join {table(self.parent[0])} as parent on {key} = {child}"
            return f"select {child}\nfrom {source} as child\n{join}\nwhere {child} is not null and {key} is null"
        present = f"\nwhere {names} is not null" if self.kind is CandidateKind.UNIQUE else ""
        return f"select {names}, count(*) as n_records\nfrom {source}{present}\ngroup by {names}\nhaving count(*) > 1"


def days_after_a_gap(table: str, time: str, recent: int, dialect: str) -> str:
    """A query of those among the `recent` latest days with rows that follow a day without any."""
    one_day = exp.Interval(this=exp.Literal.string(1), unit=exp.var("DAY")).sql(dialect)
    return (
        "select load_day\n"
        "from (\n"
        "    select load_day,\n"
        "        lag(load_day) over (order by load_day) as day_before,\n"
        "        row_number() over (order by load_day desc) as days_back\n"
        f"    from (select distinct cast({time} as date) as load_day from {table} where {time} is not null) as loads\n"
        ") as in_order\n"
        f"where days_back <= {recent} and load_day > day_before + {one_day}"
    )


def escaped(value: str) -> str:
    """A value as it stands between the quotes of a string in SQL."""
    return value.replace("'", "''")


def is_inert(text: str) -> bool:
    """Whether dbt takes a name or a value as it is. It renders YAML as Jinja, and puts it into SQL unescaped."""
    return text.isprintable() and not set(text) & set('{}"`\\')
