"""The faults that a sweep tries."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase

from datahub_twin.config import Config
from datahub_twin.errors import InputError, suggest
from datahub_twin.experiment.naming import Naming
from datahub_twin.experiment.prepared import PreparedShadow
from datahub_twin.experiment.stalls import loaded_with
from datahub_twin.faults.base import Fault
from datahub_twin.faults.kinds import KINDS, known_kind
from datahub_twin.faults.stall import StallSource
from datahub_twin.names import RelationName, is_in
from datahub_twin.runners.protocol import Runner


class Selected(str):
    """Among the patterns, an asset that a dbt selector chose. It matches only itself, and no fault need apply to it."""


def applicable_kinds(named: Sequence[str], default: Iterable[str], runner: Runner) -> list[str]:
    """The `named` kinds of fault, or else the `default` ones, without those that the runner cannot apply."""
    kinds = [known_kind(kind, "--faults") for kind in named] or default
    return [kind for kind in dict.fromkeys(kinds) if kind not in runner.unsupported_faults]


def kinds_to_sweep(named: Sequence[str], runner: Runner, config: Config) -> list[str]:
    """In a shadow without rows, only what breaks a build can show."""
    kinds = applicable_kinds(named, KINDS, runner)
    if config.warehouse and config.warehouse.rows.mode == "schema":
        return [kind for kind in kinds if KINDS[kind].effect.breaks_builds]
    return kinds


def candidate_faults(
    prepared: PreparedShadow,
    naming: Naming,
    kinds: Sequence[str],
    select: Sequence[str],
    schemas: Sequence[str],
    without: Collection[RelationName] = (),
) -> Iterator[Fault]:
    """For every source table, or for whatever the patterns in `select` match: `raw.*`, `marts.revenue.total`."""
    patterns = [pattern for pattern in select if not isinstance(pattern, Selected)]
    unmatched, selected = dict.fromkeys(patterns), {name for name in select if isinstance(name, Selected)}
    stalled: set[RelationName] = set()

    def is_whole(name: RelationName) -> bool:
        asset = naming.asset(name)
        return asset in selected or any(matches(each, p) for each in (asset, name.table) for p in patterns)

    def stands_for_its_source(name: RelationName) -> bool:
        """The first table does. Where only some are selected, the others stall only if nothing else is asked for."""
        if name in stalled or prepared.graph.is_rebuilt(name):
            return False
        others = loaded_with(prepared, name)
        stalled.update(others)
        return not select or len(kinds) == 1 or all(map(is_whole, others))

    for asset, name in naming.relations.items():
        if name not in prepared.relations or name in prepared.control.broken or name in without:
            continue
        if not select and (prepared.graph.is_rebuilt(name) or not is_in(schemas, name)):
            continue
        has_generated_rows = prepared.generated is not None and name in prepared.generated.rows
        for kind in kinds:
            for fault in KINDS[kind].candidates(asset, prepared.relations[name].columns):
                spellings = (asset, name.table, f"{asset}.{fault.hit_column}" if fault.hit_column else asset)
                matched = [p for p in patterns if any(matches(spelling, p) for spelling in spellings)]
                for pattern in matched:
                    unmatched.pop(pattern, None)
                # Generated rows cannot tell whether the real ones would suit a fault.
                is_wanted = matched or asset in selected or not select
                if not is_wanted or not (has_generated_rows or fault.suits(prepared.table(name))):
                    continue
                if not isinstance(fault, StallSource) or stands_for_its_source(name):
                    yield fault
    for pattern in unmatched:
        fix = suggest(pattern, naming.relations) or "Write it like raw.orders, raw.* or raw.orders.status."
        raise InputError(f"--select {pattern} matches nothing that these faults apply to.", fix)


def matches(name: str, pattern: str) -> bool:
    if isinstance(pattern, Selected):
        return name == pattern
    return name == pattern or fnmatchcase(name.casefold().strip(), pattern.casefold().strip())
