"""The faults that `--faults` and `--select` ask for."""

from collections.abc import Collection, Iterable, Sequence

from datahub_twin.errors import InputError, suggest
from datahub_twin.estate.model import Estate
from datahub_twin.faults.base import Fault
from datahub_twin.faults.kinds import KINDS, known_kind
from datahub_twin.rank.queue import possible_faults


def chosen_kinds(kinds: Sequence[str], unsupported: Collection[str]) -> list[str]:
    """The kinds that are named, or else all that the runner can apply."""
    if kinds:
        return [known_kind(kind, "--faults") for kind in kinds]
    return [kind for kind in KINDS if kind not in unsupported]


def selected_faults(
    estate: Estate, kinds: Sequence[str], select: Sequence[str], without: Collection[str] = ()
) -> Iterable[Fault]:
    """The faults of these kinds on what `select` matches, or on the sources. Each pattern must match something."""
    for pattern in select:
        if next(possible_faults(estate, select=[pattern]), None) is None:
            fix = suggest(pattern, estate.assets) or "Write it like raw.orders, raw.* or raw.orders.status."
            raise InputError(f"--select {pattern} matches no table, view or column in scope.", fix)
    return possible_faults(estate, kinds, select, without)
