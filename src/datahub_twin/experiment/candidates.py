"""The faults that a sweep tries."""

from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase

from datahub_twin.config import Config
from datahub_twin.errors import InputError, suggest
from datahub_twin.experiment.naming import Naming
from datahub_twin.experiment.prepared import PreparedShadow
from datahub_twin.faults.base import Fault
from datahub_twin.faults.kinds import KINDS, known_kind
from datahub_twin.names import is_in
from datahub_twin.runners.protocol import Runner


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
    prepared: PreparedShadow, naming: Naming, kinds: Sequence[str], select: Sequence[str], schemas: Sequence[str]
) -> Iterator[Fault]:
    """For every source table, or for whatever the patterns in `select` match: `raw.*`, `marts.revenue.total`."""
    unmatched = dict.fromkeys(select)
    for asset, name in naming.relations.items():
        if name not in prepared.relations or name in prepared.control.broken:
            continue
        if not select and (prepared.graph.is_rebuilt(name) or not is_in(schemas, name)):
            continue
        has_generated_rows = prepared.generated is not None and name in prepared.generated.rows
        for kind in kinds:
            for fault in KINDS[kind].candidates(asset, prepared.relations[name].columns):
                spellings = (asset, name.table, f"{asset}.{fault.hit_column}" if fault.hit_column else asset)
                matched = [p for p in select if any(matches(spelling, p) for spelling in spellings)]
                for pattern in matched:
                    unmatched.pop(pattern, None)
                # Generated rows cannot tell whether the real ones would suit a fault.
                if (matched or not select) and (has_generated_rows or fault.suits(prepared.table(name))):
                    yield fault
    for pattern in unmatched:
        fix = suggest(pattern, naming.relations) or "Write it like raw.orders, raw.* or raw.orders.status."
        raise InputError(f"--select {pattern} matches nothing that these faults apply to.", fix)


def matches(name: str, pattern: str) -> bool:
    return name == pattern or fnmatchcase(name.casefold().strip(), pattern.casefold().strip())
