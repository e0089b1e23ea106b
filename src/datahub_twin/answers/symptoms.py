"""Holding the sources as they are now against their stored profile.

Tables grow, gain columns and have their types widened all the time. A symptom is what such change does not explain.
"""

from collections.abc import Iterator, Mapping

from datahub_twin.answers.lateness import stopped_loading
from datahub_twin.answers.row_symptoms import lost_rows, repeated_rows
from datahub_twin.answers.symptom import CERTAIN, LEAST_SHARE, LIKELY, POSSIBLE, Symptom, has_risen
from datahub_twin.column_types import NUMBERS, TIMES
from datahub_twin.evidence.profile import ColumnProfile, SourceProfile, TableProfile
from datahub_twin.faults.values import FEW_VALUES
from datahub_twin.phrases import counted

_LEAST_MAGNITUDE = 0.7
"""A factor of five."""
_ROWS_PER_VALUE = 10
"""With fewer, a new value in a table that has grown may be one that had just not come up yet."""


def symptoms(before: SourceProfile, now: SourceProfile, loaders: Mapping[str, str] | None = None) -> list[Symptom]:
    """For each fault, the strongest. A table that `now` could not measure has one only if it is gone or denied.

    `loaders` names the dbt source of each table that has one.
    """
    found = list(stopped_loading(before, now, loaders or {}))
    late = {symptom.asset for symptom in found if symptom.kind == "freeze" and symptom.strength >= LIKELY}
    for asset, old in before.tables.items():
        if new := now.tables.get(asset):
            found += _in_schema(asset, old, new)
            found += repeated_rows(asset, old, new)
            if asset not in late:
                found += lost_rows(asset, old, new)
            columns = {column.name: column for column in new.columns}
            for column in old.columns if old.rows and new.rows else ():
                if column.name in columns:
                    found += _in_values(asset, old, new, column, columns[column.name])
        elif (lost := now.unprofiled.get(asset)) and (lost.is_gone or lost.is_denied):
            found.append(Symptom("drop_relation" if lost.is_gone else "revoke", asset, None, lost.reason, CERTAIN))
    weakest_first = sorted(found, key=lambda symptom: symptom.strength)
    return list({(each.kind, each.asset, each.column): each for each in weakest_first}.values())


def _in_schema(asset: str, old: TableProfile, new: TableProfile) -> Iterator[Symptom]:
    columns, known = {column.name: column for column in new.columns}, {column.name for column in old.columns}
    added = [column for column in new.columns if column.name not in known]
    for column in old.columns:
        if now := columns.get(column.name):
            if now.family is not column.family:
                is_wider = any({now.family, column.family} <= kin for kin in (NUMBERS, TIMES))
                evidence = f"its type was {column.type}, and is {now.type}"
                yield Symptom("change_type", asset, column.name, evidence, POSSIBLE if is_wider else CERTAIN)
        elif alike := [each.name for each in added if _is_alike(column, old, each, new)]:
            evidence = f"it is gone, and the new column {alike[0]} looks like it"
            yield Symptom("rename_column", asset, column.name, evidence, CERTAIN)
        else:
            yield Symptom("drop_column", asset, column.name, "it is gone", CERTAIN)


def _is_alike(one: ColumnProfile, old: TableProfile, other: ColumnProfile, new: TableProfile) -> bool:
    """Whether they have one kind of type, about as many nulls, and a variety that the table's growth accounts for."""
    if one.family is not other.family or abs(one.values / max(1, old.rows) - other.values / max(1, new.rows)) > 0.15:
        return False
    growth = max(1, new.rows / max(1, old.rows))
    return 0.8 * (one.distinct or 0) <= (other.distinct or 0) <= 1.5 * growth * (one.distinct or 0)


def _in_values(
    asset: str, old: TableProfile, new: TableProfile, then: ColumnProfile, now: ColumnProfile
) -> Iterator[Symptom]:
    nulls_then, nulls_now = old.rows - then.values, new.rows - now.values
    is_emptied = bool(then.values) and not now.values
    if is_emptied or has_risen(nulls_then, old.rows, nulls_now, new.rows, least=LEAST_SHARE):
        evidence = f"{nulls_now / new.rows:.0%} of it is null; {nulls_then / old.rows:.0%} was"
        yield Symptom("null_column", asset, then.name, evidence, CERTAIN if is_emptied else LIKELY)
    shift = 0 if then.magnitude is None or now.magnitude is None else round(now.magnitude - then.magnitude, 1)
    if abs(shift) >= _LEAST_MAGNITUDE:
        evidence = f"its values are about {10 ** abs(shift):,.0f} times {'larger' if shift > 0 else 'smaller'}"
        yield Symptom("scale_values", asset, then.name, evidence, CERTAIN if abs(shift) >= 1.5 else LIKELY)
    if then.is_identifier or then.family in TIMES or not then.distinct or not now.distinct:
        return
    has_seen_all = then.values >= _ROWS_PER_VALUE * then.distinct or now.values == then.values
    if has_seen_all and then.distinct < now.distinct and then.distinct <= FEW_VALUES:
        evidence = f"it had {counted(then.distinct, 'distinct value')}, and has {now.distinct:,}"
        yield Symptom("unseen_value", asset, then.name, evidence, POSSIBLE)
