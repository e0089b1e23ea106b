"""All that is learnt from an estate's SQL, constraints and tests."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal

from datahub_twin.names import RelationName
from datahub_twin.rows.forms import Form
from datahub_twin.rows.learn.values import Compare, Condition, Order, Origin, Value
from datahub_twin.rows.model import Slot, Sources


@dataclass(frozen=True, eq=False)
class Step:
    """A condition in some SQL."""

    reader: str
    cte: str
    """The innermost CTE that it stands in, if any."""
    condition: Condition
    filters: bool
    """Whether rows must meet it, as in a WHERE. Otherwise it chooses among values, as in a CASE."""
    reads: frozenset[Slot]
    """The slots of the condition, and of the values that it chooses among."""


@dataclass(frozen=True, eq=False)
class Rule:
    """What every row should meet."""

    condition: Condition
    reads: frozenset[Slot]
    is_certain: bool
    """It is stated for the source itself. Otherwise it is inferred from a test further down."""


@dataclass(frozen=True)
class Reference:
    """Each value of `child` is one of `parent`."""

    child: tuple[Slot, ...]
    parent: tuple[Slot, ...]


@dataclass
class Learnt:
    sources: Sources
    today: datetime
    """What the clock is taken to say."""
    reads_clock: bool = False
    steps: list[Step] = field(default_factory=list)
    comparisons: dict[Compare, None] = field(default_factory=dict)
    equalities: dict[tuple[Origin, Origin], None] = field(default_factory=dict)
    orders: dict[Order, None] = field(default_factory=dict)
    forms: dict[tuple[Origin, Form], None] = field(default_factory=dict)
    parts: set[Slot] = field(default_factory=set)
    """The places within documents that are read."""
    keys: set[Slot] = field(default_factory=set)
    """Slots that are joined in a way that is not understood, or that rows are grouped by."""
    repeated: set[Slot] = field(default_factory=set)
    """Slots by which a table's own rows are grouped, so that their values should repeat."""
    divisors: dict[Slot, Decimal] = field(default_factory=dict)
    measured: set[Slot] = field(default_factory=set)
    """Numbers that are compared with something unknown, so that their size matters."""
    listed: set[Slot] = field(default_factory=set)
    """Slots whose values a macro asks for, and may write into SQL."""
    dates: set[datetime] = field(default_factory=set)
    """Those that the SQL spells out."""
    parsed: dict[str, set[Slot]] = field(default_factory=lambda: defaultdict(set))
    """For each reader, the slots that it casts or hands to a function that could refuse them."""
    columns: dict[str, dict[str, Value]] = field(default_factory=dict)
    """For each reader whose SQL is understood, its columns by their names in folded case."""
    rules: list[Rule] = field(default_factory=list)
    unique: dict[RelationName, dict[tuple[str, ...], None]] = field(default_factory=lambda: defaultdict(dict))
    references: dict[Reference, None] = field(default_factory=dict)

    def steps_by_reader(self) -> defaultdict[str, list[Step]]:
        found = defaultdict(list)
        for step in self.steps:
            found[step.reader].append(step)
        return found
