"""Noticing that a table of the source has been loaded during a run."""

import logging
from collections.abc import Callable, Mapping

from datahub_twin.errors import WarehouseError
from datahub_twin.hashing import digest
from datahub_twin.names import RelationName
from datahub_twin.runners.beside.rewriting import Path
from datahub_twin.runners.beside.statements import quoted
from datahub_twin.runners.loading import GENERATED_ROWS
from datahub_twin.runners.protocol import StatementError, Summary
from datahub_twin.runners.spark.session import Session

log = logging.getLogger(__name__)

# In these, every change of rows changes the list of files. Delta Lake, for one, can delete rows and keep their file.
_PLAIN_FORMATS = ("avro", "csv", "hive", "json", "orc", "parquet", "text")


class Loads:
    """A table's state is its list of files where that is known to be enough, and else a checksum of its rows."""

    def __init__(
        self, session: Session, paths: Mapping[RelationName, Path], summarise: Callable[[str], Summary]
    ) -> None:
        self._session, self._paths, self._summarise = session, paths, summarise
        self._states: dict[RelationName, str] = {}
        self._plain: set[RelationName] = set()
        self._read: set[RelationName] = set()
        self._has_warned = False

    def note_read(self, name: RelationName) -> None:
        if name not in self._states:
            if self._format(name) in _PLAIN_FORMATS:
                self._plain.add(name)
            elif self._plain >= self._states.keys():
                slow = "is read in full after each experiment, to see that nothing has loaded it"
                log.info("%s %s. If that is slow, %s.", name, slow, GENERATED_ROWS)
            self._states[name] = self._state(name)
        self._read.add(name)

    def check(self) -> None:
        """Raise `WarehouseError` if a table that was read since the last check has changed since it was first read."""
        for name in sorted(self._read):
            if self._has_changed(name):
                cause = f"{name} changed during the run, and its changes would be taken for damage."
                raise WarehouseError(
                    cause, f"Run again when nothing loads it, or {GENERATED_ROWS}: the evidence so far is kept."
                )
        self._read.clear()

    def _format(self, name: RelationName) -> str:
        rows = self._session.rows(f"describe table extended {quoted(self._paths[name], 'spark')}")
        # A column may have the same name, but comes first.
        return str({row[0]: row[1] for row in rows}.get("Provider")).lower()

    def _state(self, name: RelationName) -> str:
        table = quoted(self._paths[name], "spark")
        try:
            self._session.refresh(table)
            if name in self._plain and (files := self._session.files(table)):
                return digest(files)
        except StatementError as error:
            if not self._has_warned:
                instead = (
                    f"Twin checksums such a table after each experiment, which reads all of it; or {GENERATED_ROWS}."
                )
                log.warning("Spark does not refresh or list the files of %s: %s. %s", name, error, instead)
                self._has_warned = True
        # This reads the table as the experiments do, so it sees each load that they see, even without a refresh.
        return digest(repr(self._summarise(f"select * from {table}")))

    def _has_changed(self, name: RelationName) -> bool:
        try:
            return self._state(name) != self._states[name]
        except StatementError:
            # It could be read before.
            return True
