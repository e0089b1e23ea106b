"""What reads a file by its path, so that no fault on a source reaches it."""

from datahub_twin.experiment.graph import Key
from datahub_twin.experiment.prepared import PreparedShadow
from datahub_twin.names import RelationName
from datahub_twin.runners.file_sources import ReadsFiles


def file_readers(prepared: PreparedShadow) -> dict[str, list[Key]]:
    """Return, for each file, the models, views and consumers that read it by its path."""
    shadow, readers = prepared.shadow, dict[str, list[Key]]()
    if isinstance(shadow, ReadsFiles):
        for key in prepared.graph.order():
            for file in sorted({file for sql in prepared.queries(key) for file in shadow.files_read_by(sql)}):
                readers.setdefault(file, []).append(key)
    return readers


def readers_of_same_files(prepared: PreparedShadow) -> dict[RelationName, set[Key]]:
    """Return, for each table that stands for files, what reads one of them without going through the table."""
    shadow, readers = prepared.shadow, file_readers(prepared)
    if not readers or not isinstance(shadow, ReadsFiles):
        return {}
    return {
        name: {key for file in shadow.files_of(name) for key in readers.get(file, ())} for name in prepared.relations
    }
