"""What rechecks have learnt about a control. It only saves work: an experiment comes out the same without it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from datahub_twin.experiment.graph import Key
from datahub_twin.experiment.influence import Influence
from datahub_twin.names import RelationName
from datahub_twin.runners.protocol import Summary


@dataclass(frozen=True)
class UnfaultedBuild:
    summaries: Mapping[Key, Summary]
    """What came out otherwise than in the control."""
    failing: frozenset[str]
    """The ids of the tests that pass in the control, and did not on this."""


@dataclass
class Learnt:
    """The workers of a sweep share it."""

    influence: Influence | None = None
    reordered: dict[Key, Sequence[UnfaultedBuild]] = field(default_factory=dict)
    """By the one whose inputs had their rows in other orders."""
    built_again: dict[Key, UnfaultedBuild] = field(default_factory=dict)
    """For each that has moved since the control, the latest build that showed it."""
    never_stalled: Collection[RelationName] = ()
    """The tables that a sweep has found to play no part in a `stall_source`."""
