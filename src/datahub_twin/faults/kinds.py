"""Every kind of fault. A new one is a class, and a line in this list."""

from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import Field

from datahub_twin.errors import InputError, suggest
from datahub_twin.faults.base import AnyFault, Fault
from datahub_twin.faults.rows import DropRows, DuplicateRows, Freeze, MissLoad, RepeatLoad
from datahub_twin.faults.schema import ChangeType, DropColumn, DropRelation, RenameColumn, Revoke
from datahub_twin.faults.stall import StallSource
from datahub_twin.faults.values import NullColumn, ScaleValues, UnseenValue
from datahub_twin.yaml_files import Document, KeyPath, fold_keys, fold_word


class OwnerDeparture(AnyFault):
    """A person leaves. This happens in the graph only, so it is simulated and never verified."""

    kind: str = "owner_departure"
    owner: str = Field(min_length=1)

    def __str__(self) -> str:
        return f"{self.kind} {self.owner}"


_FAULTS: tuple[type[Fault], ...] = (
    DropColumn,
    NullColumn,
    RenameColumn,
    ChangeType,
    ScaleValues,
    UnseenValue,
    DropRelation,
    Revoke,
    Freeze,
    DuplicateRows,
    DropRows,
    StallSource,
    MissLoad,
    RepeatLoad,
)
KINDS: Mapping[str, type[Fault]] = {fault.model_fields["kind"].default: fault for fault in _FAULTS}
"""The faults that can be applied to a shadow."""
_ALL: Mapping[str, type[Fault] | type[OwnerDeparture]] = {**KINDS, "owner_departure": OwnerDeparture}


def known_kind(word: str, place: str, kinds: Iterable[str] = KINDS) -> str:
    """Return the kind that a person means by `word`."""
    kind: str = fold_word(word)
    if kind not in kinds:
        fix = suggest(kind, kinds) or f"The kinds are {', '.join(kinds)}."
        raise InputError(f"{place}: unknown fault kind {word}.", fix)
    return kind


def parse_fault(data: Mapping[str, Any], origin: str = "The fault") -> Fault | OwnerDeparture:
    """Build a fault from its keys."""
    return fault_in(Document(data, origin, {}), (), data)


def fault_in(document: Document, keys: KeyPath, data: Mapping[str, Any]) -> Fault | OwnerDeparture:
    """Build the fault whose keys, `data`, stand at `keys` in a document."""
    word = fold_keys(data).get("kind")
    if word is None:
        raise InputError(f"{document.where(keys)}: the fault has no kind.", f"The kinds are {', '.join(_ALL)}.")
    model = _ALL[known_kind(str(word), document.where((*keys, "kind")), _ALL)]
    fault: Fault | OwnerDeparture = document.validate(model, keys)
    return fault
