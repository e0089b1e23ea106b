"""Finding the columns behind a model's error, and the forms with which it builds."""

from collections.abc import Callable, Collection, Iterator

from datahub_twin.rows.draw.plan import Mends, Plan
from datahub_twin.rows.forms import NO_VALUE, NUMBER_FORMS, TEXT_FORMS
from datahub_twin.rows.model import NUMBERS, UNTYPED, Slot

_MOST_STEPS = 6


def find_forms(
    plan: Plan, suspects: Collection[Slot], error: str, error_with: Callable[[Mends], str | None], *, is_large: bool
) -> dict[Slot, str]:
    """Forms with which `error_with` gives None, or nothing if none are found. Another error counts as a step on.

    For a model that `is_large` or slow, only small numbers are tried.
    """
    found: dict[Slot, str] = {}

    def error_beside(mends: Mends) -> str | None:
        return error_with({**found, **mends})

    for _ in range(_MOST_STEPS):
        for mends in _tries(plan, sorted(set(suspects) - found.keys()), error, is_large=is_large):
            if (better := error_beside(mends)) != error:
                break
        else:
            return {}
        found |= _fewest(mends, error_beside, better)
        if better is None:
            return found
        error = better
    return {}


def _tries(plan: Plan, suspects: list[Slot], error: str, *, is_large: bool) -> Iterator[dict[Slot, str]]:
    """Each gives one form to all the suspects that can take it. A form that the error names comes first."""
    suspects = [slot for slot in suspects if slot.relation not in plan.sources.real and not plan[slot].children]
    texts = [slot for slot in suspects if plan[slot].type.kind in UNTYPED and not plan[slot].type.choices]
    numbers = [slot for slot in suspects if plan[slot].type.kind in NUMBERS and not plan[slot].key]
    formed = [slot for slot in texts if plan[slot].forms]
    names = sorted([*TEXT_FORMS, *NUMBER_FORMS], key=lambda name: name.split()[0] not in error.casefold())
    for name in ["small"] if is_large else names:
        groups = [numbers] if name in NUMBER_FORMS else [[slot for slot in texts if slot not in formed], formed]
        yield from (dict.fromkeys(group, name) for group in groups if group)
    if not is_large and (nullable := [slot for slot in suspects if plan[slot].may_be_null]):
        yield dict.fromkeys(nullable, NO_VALUE)


def _fewest(mends: dict[Slot, str], error_with: Callable[[Mends], str | None], error: str | None) -> dict[Slot, str]:
    """Leave out as many as can be for the same `error`, in ever smaller parts."""
    size = (len(mends) + 1) // 2
    while len(mends) > 1:
        slots = list(mends)
        for start in range(0, len(slots), size):
            rest = {slot: name for slot, name in mends.items() if slot not in slots[start : start + size]}
            if rest and error_with(rest) == error:
                mends = rest
        if size == 1:
            break
        size = (size + 1) // 2
    return mends
