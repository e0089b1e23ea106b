"""What the warehouse's definitions add to the predictor's knowledge: shared rows, and SQL that functions run."""

import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from datahub_twin.caches import Cache, cache_key
from datahub_twin.config import WarehouseConfig
from datahub_twin.errors import WarehouseError
from datahub_twin.estate.model import Estate
from datahub_twin.experiment.naming import Naming, own_database
from datahub_twin.names import RelationName
from datahub_twin.predict.model import Code
from datahub_twin.runners.indirect import IndirectSql, ReadsIndirectly
from datahub_twin.runners.protocol import Runner

# psql's commands that bring in another file, or a program's output.
_REACHES_OUT = re.compile(rb"\\(?:ir?|include|include_relative|getenv|!)\s|\\set\s.*`")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Links:
    """The fields of `Code` that have these names."""

    partitions: Mapping[str, RelationName]
    shown_by: Mapping[str, tuple[str, ...]]
    indirect: Mapping[str, IndirectSql]


def with_links(code: Code, estate: Estate, runner: Runner) -> Code:
    """Return the code with its `partitions`, `shown_by` and `indirect`, where the runner can tell them."""
    links = _read(_queries(code, estate), estate, runner)
    return replace(code, **vars(links)) if links else code


def with_kept_links(code: Code, estate: Estate, runner: Runner, warehouse: WarehouseConfig, file: Path) -> Code:
    """As `with_links`. A dump is restored only if it has changed; a live warehouse cannot show that, so is asked."""
    dump = warehouse.dump
    if dump is None or not dump.is_file():
        return with_links(code, estate, runner)
    queries, stat = _queries(code, estate), dump.stat()
    version = (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    key = cache_key(("experiment", "runners"), dump, version, warehouse.url, queries, estate.fingerprint)
    cache = Cache(file, key, _Links)
    if (links := cache.load()) is None:
        links = _read(queries, estate, runner)
        if links and _stands_alone(dump):
            cache.store(links)
    return replace(code, **vars(links)) if links else code


def _stands_alone(dump: Path) -> bool:
    with dump.open("rb") as lines:
        return not any(map(_REACHES_OUT.search, lines))


def _queries(code: Code, estate: Estate) -> dict[str, str]:
    queries = {asset.name: asset.sql for asset in estate.datasets if asset.sql}
    queries |= {name: "\n;".join((*each.statements, *each.queries)) for name, each in code.definitions.items()}
    return dict(sorted(queries.items()))


def _read(queries: Mapping[str, str], estate: Estate, runner: Runner) -> _Links | None:
    if not isinstance(runner, ReadsIndirectly):
        return None
    try:
        relations, indirect = runner.describe(), runner.indirect_sql(queries)
    except WarehouseError as error:
        log.warning("Reads through partitions, inheritance and functions cannot be predicted. %s", error.cause)
        return None
    partitions = [partition for relation in relations.values() for partition in relation.partitions]
    asset = Naming(estate, own_database(runner), (*relations, *(partition.name for partition in partitions))).asset
    shown_by = {asset(name): tuple(map(asset, each.inherits)) for name, each in relations.items() if each.inherits}
    shown_by |= {asset(partition.name): (asset(partition.parent),) for partition in partitions}
    by_name = {asset(partition.name): partition.name for partition in partitions}
    return _Links(by_name, shown_by, indirect)
