"""Faults that hit only a share of the rows."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from pydantic import TypeAdapter, ValidationError

from datahub_twin.errors import InputError
from datahub_twin.evidence.records import Experiment, Noticed, Record
from datahub_twin.faults.base import Fault, Share
from datahub_twin.faults.kinds import KINDS
from datahub_twin.faults.values import NullColumn

SMALL_SHARE = 0.05


class FewNulls(Record):
    """A column that a test guards when it is all null."""

    asset: str
    column: str
    share: float
    noticed: Noticed | None
    """When only that share of it is null. None if that does no damage."""

    @classmethod
    def of(cls, experiment: Experiment) -> "FewNulls":
        fault = experiment.fault
        return cls(asset=experiment.asset, column=fault["column"], share=fault["share"], noticed=experiment.noticed)


def checked_share(share: float | str | None, kinds: Sequence[str]) -> float | None:
    """`--share` as a number. It may be written as `0.05` or `5%`, and one of the `kinds` must take it."""
    if share is None:
        return None
    try:
        number: float = TypeAdapter(Share).validate_python(share)
    except ValidationError:
        raise InputError(
            f"--share {share} is no share of the rows.", "Give one above 0 and up to 1, or like 5%."
        ) from None
    if not any(_takes_a_share(KINDS[kind]) for kind in kinds):
        takers = ", ".join(kind for kind, fault in KINDS.items() if _takes_a_share(fault))
        raise InputError("None of these faults takes --share.", f"Those that do are {takers}.")
    return number


def with_share(faults: Sequence[Fault], share: float | None) -> list[Fault]:
    """The faults, with this share in each that has one."""
    if share is None:
        return list(faults)
    return [fault.model_copy(update={"share": share}) if _takes_a_share(type(fault)) else fault for fault in faults]


def in_small_share(fault: Mapping[str, Any]) -> NullColumn | None:
    """For a column that is all null, the same fault in a small share of the rows."""
    is_whole_null = fault["kind"] == "null_column" and "share" not in fault
    return NullColumn.model_validate({**fault, "share": SMALL_SHARE}) if is_whole_null else None


def with_few_nulls(experiments: Iterable[Experiment], noticed: Collection[Noticed]) -> list[NullColumn]:
    """A small share of each whole null column that was noticed in one of these ways."""
    return list(filter(None, (in_small_share(each.fault) for each in experiments if each.noticed in noticed)))


def _takes_a_share(kind: type[Fault]) -> bool:
    return "share" in kind.model_fields
