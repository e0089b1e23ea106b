"""The sources that a sweep could not fault, or had no need to."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from datahub_twin.evidence.records import Message, Record
from datahub_twin.experiment.candidates import matches
from datahub_twin.experiment.experimenter import Experimenter
from datahub_twin.experiment.file_readers import file_readers
from datahub_twin.experiment.unread_tables import NOTHING_READS_IT
from datahub_twin.faults.base import Fault
from datahub_twin.names import RelationName, is_in
from datahub_twin.phrases import listed
from datahub_twin.project.model import NodeKind
from datahub_twin.runners.file_sources import ReadsFiles


class NotSwept(Record):
    asset: str
    reason: Message


def not_swept(
    experimenter: Experimenter,
    faults: Collection[Fault],
    kinds: Sequence[str],
    select: Sequence[str],
    unread: Collection[RelationName] = (),
) -> list[NotSwept]:
    """Each source in scope, or each that `select` matches, on which none of `faults` lies.

    A source is what the project declares as one, a table that nothing rebuilds, or a dataset without a parent.
    """
    prepared, naming, estate = experimenter.prepared, experimenter.naming, experimenter.inputs.estate
    gaps = {gap.relation: gap.why for gap in prepared.shadow.gaps if gap.relation}
    if isinstance(prepared.shadow, ReadsFiles):
        gaps |= prepared.shadow.files_not_held
    declared = {node.relation for node in prepared.contents.nodes if node.kind is NodeKind.SOURCE}
    tables = {name for name in (*prepared.relations, *gaps) if not prepared.graph.is_rebuilt(name)}
    sources = {naming.asset(name): name for name in sorted(declared | tables)}
    for asset in estate.datasets:
        is_root = not estate.parents[asset.name] and not asset.is_inlined
        if asset.relation and is_root and asset.name not in naming.relations:
            sources.setdefault(asset.name, asset.relation)

    def reason(asset: str, name: RelationName) -> str | None:
        if asset not in naming.relations or name not in prepared.relations:
            return gaps.get(name, "the shadow has no such table or view")
        if error := prepared.control.broken.get(name):
            return f"it fails without any fault: {error}"
        if select:
            return None
        if name in unread:
            return NOTHING_READS_IT
        if prepared.graph.is_rebuilt(name):
            # A view or a model that the project takes as a source is damaged through what it reads.
            return None if prepared.graph.inputs(name) else "it is a view that reads no table; name it with --select"
        return f"none of the faults applies to it ({', '.join(kinds)})"

    def is_wanted(asset: str, name: RelationName) -> bool:
        if select:
            return any(matches(spelling, pattern) for spelling in (asset, name.table) for pattern in select)
        return is_in(estate.scope.schemas, name)

    faulted = {fault.asset for fault in faults}
    wanted = {asset: name for asset, name in sorted(sources.items()) if asset not in faulted and is_wanted(asset, name)}
    found = [NotSwept(asset=asset, reason=why) for asset, name in wanted.items() if (why := reason(asset, name))]
    return found if select else [*found, *_files_read_by_path(experimenter)]


def _files_read_by_path(experimenter: Experimenter) -> list[NotSwept]:
    """One entry for each model, view or consumer, since a pattern may match thousands of files."""
    files_by_reader = defaultdict(list)
    for file, readers in file_readers(experimenter.prepared).items():
        for reader in readers:
            files_by_reader[experimenter.naming.asset(reader)].append(Path(file).name)
    return [
        NotSwept(asset=listed(files, 2), reason=f"{reader} reads it by its path; have it read a dbt source or a view")
        for reader, files in sorted(files_by_reader.items())
    ]
