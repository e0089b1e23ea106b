"""The ledger: one SQLite file to which rows are only ever added."""

import json
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, TextIO, TypeVar

from datahub_twin.errors import TwinError
from datahub_twin.evidence.entries import BEGUN, ENDED, EXPERIMENT, EXPERIMENT_ERROR, FORMAT_VERSION, Entry
from datahub_twin.evidence.file import LedgerFile
from datahub_twin.evidence.records import Experiment, Record, RowKind, preference
from datahub_twin.phrases import counted, listed

__all__ = ["EXPERIMENT", "EXPERIMENT_ERROR", "FORMAT_VERSION", "LEDGER_FILE", "REPAIR", "Attempt", "Entry", "Ledger"]

log = logging.getLogger(__name__)

LEDGER_FILE = "evidence.db"
REPAIR = "ledger_repair"
"""The kind of entry that names the `damaged` entries which a person has been told of, or says `is_incomplete`."""
_REDO = "Run `twin sweep`, or the command that wrote there, again; `twin clean --repair-ledger` then ends this warning."
_DOUBT = (
    "The evidence ledger has lost entries, which may have superseded {} from before its repair. "
    "Run `twin sweep` and your scenarios again."
)

R = TypeVar("R", bound=Record)


@dataclass(frozen=True)
class Attempt:
    """One try at a command."""

    command: str
    started_at: datetime
    ended_at: datetime | None
    """None while it runs, and for ever if it was killed."""
    error: str | None
    summary: Mapping[str, Any]


class Ledger:
    """Experiments, attempts, and whatever else a stage must remember. Threads and processes may share it.

    A damaged entry is left out with a warning, and the one that it superseded does not take its place.
    """

    def __init__(self, path: Path) -> None:
        self._file = LedgerFile(path)
        self.damaged: set[int] = set()
        """The ids of the damaged entries that were met so far, and that no repair has noted."""
        self._noted: set[int] = set()
        self._incomplete_before = 0
        self._doubtful: set[str] = set()
        if self._file.damage:
            log.warning("%s", self._file.damage)
        for repair in self._select("kind = ?", REPAIR):
            self._noted.update(repair.body["damaged"])
            if repair.body["is_incomplete"]:
                self._incomplete_before = repair.id

    def close(self) -> None:
        self._file.close()

    @property
    def is_damaged(self) -> bool:
        """Whether the file as a whole is damaged, so that it can only be read."""
        return self._file.damage is not None

    @property
    def has_entries(self) -> bool:
        return next(self._file.rows("1"), None) is not None

    def find_damage(self) -> list[int]:
        """Read every entry, and return the ids of the damaged ones that no repair has noted."""
        return [row.id for row in self._file.rows("1") if row.id not in self._noted and row.entry() is None]

    def warnings(self) -> list[str]:
        """What a reader must know about the damage that was met so far."""
        found = [self._file.damage] if self._file.damage else []
        if self.damaged:
            ids = listed([str(number) for number in sorted(self.damaged)])
            entries = counted(len(self.damaged), "damaged entry", "damaged entries")
            found.append(f"The evidence ledger has {entries}, left out here: {ids}. {_REDO}")
        if self._doubtful:
            found.append(_DOUBT.format(counted(len(self._doubtful), "experiment")))
        return found

    def append(self, kind: str, body: Mapping[str, Any], key: str = "") -> int:
        """Add an entry, without the known secrets, and return its id. Later ones of its kind and key supersede it."""
        return self._file.append(kind, key, body)

    def parsed(self, entry: Entry | None, model: type[R]) -> R | None:
        """The entry's body as a record; None if there is no entry, or if it does not fit and so is damaged."""
        if entry is None:
            return None
        try:
            return model.model_validate(entry.body)
        except ValueError:
            self._note_damage(entry.id)
            return None

    def latest(self, kind: str, key: str = "") -> Entry | None:
        newest = "id = (select max(id) from entries where kind = ? and key = ?)"
        return next(self._select(newest, kind, key), None)

    def last_id(self, kind: str) -> int:
        """The id of the newest entry of a kind, whatever its key; 0 when there is none."""
        return self._file.last_id(kind)

    def history(self, kind: str) -> Iterator[Entry]:
        """Every entry of a kind, oldest first."""
        return self._select("+kind = ?", kind)

    def current(self, kind: str) -> Iterator[Entry]:
        """The latest entry for each key of a kind, oldest first."""
        newest = "id = (select max(id) from entries later where later.kind = entries.kind and later.key = entries.key)"
        return map(self._doubted, self._select(f"+kind = ? and {newest}", kind))

    def record(self, experiment: Experiment) -> int:
        """Add an experiment. One that could not be carried out supersedes no earlier result."""
        body = experiment.model_dump(mode="json", exclude_defaults=True, exclude_computed_fields=True)
        body["rules"] = experiment.rules
        kind = EXPERIMENT_ERROR if experiment.status == "error" else EXPERIMENT
        return self.append(kind, body, _entry_key(experiment.key, experiment.rows))

    def experiment(
        self, key: str, rows: RowKind | None = None, basis: Mapping[str, str] | None = None
    ) -> Experiment | None:
        """The latest result of one fault on one kind of `rows`; or else the best, as `experiments` chooses it."""
        # One from before a loss of entries is not known to be the latest, so a sweep must not reuse it.
        entries = (e for e in self._results(key, [rows] if rows else RowKind) if e.id > self._incomplete_before)
        found = (Experiment.model_validate(entry.body) for entry in entries)
        # Release 0.1.0 kept every kind of rows under one key.
        fitting = (each for each in found if rows in (None, each.rows))
        return min(fitting, key=lambda each: preference(each, _holds(basis, each)), default=None)

    def experiments(self, basis: Mapping[str, str] | None = None) -> Iterator[Experiment]:
        """One result of each fault that was ever tried: of the latest on each kind of rows, the best that holds.

        Without a `basis`, only what was judged by earlier rules is known to have lapsed.
        """
        return (experiment for _, experiment in self.best(lambda _, experiment: _holds(basis, experiment)))

    def best(self, holds: Callable[[Entry, Experiment], bool]) -> Iterator[tuple[Entry, Experiment]]:
        """As `experiments`, with their entries, and with the caller's own test of what holds."""
        on_other_rows = {key.partition(":")[0] for key in self._file.keys(EXPERIMENT, "%:%")}
        done = set()
        for entry in self.current(EXPERIMENT):
            key = entry.key.partition(":")[0]
            if key not in on_other_rows:
                yield entry, Experiment.model_validate(entry.body)
            elif key not in done:
                done.add(key)
                found = [(each, Experiment.model_validate(each.body)) for each in self._results(key, RowKind)]
                yield from sorted(found, key=lambda pair: preference(pair[1], holds(*pair)))[:1]

    def scenario_experiments(self) -> Iterator[Experiment]:
        """For each fault and kind of rows, the latest run from a scenario file, even if it was swept since."""
        latest: dict[bytes, Entry] = {}
        for row in self._file.rows("+kind = ?", EXPERIMENT):
            if row.fits_its_checksum and b'"scenario":' not in row.body:
                continue
            if (entry := row.entry()) is None:
                # It may have been a scenario's. If it was the latest of all, `experiments` warns of it.
                if latest.pop(row.key, None):
                    self._note_damage(row.id)
            elif entry.body.get("scenario"):
                latest[row.key] = entry
        return (Experiment.model_validate(self._doubted(entry).body) for entry in latest.values())

    @contextmanager
    def attempt(self, command: str) -> Iterator[dict[str, Any]]:
        """Record a command's start at once and its end later, with whatever it puts into the yielded summary."""
        key = str(self.append(BEGUN, {"command": command}))
        summary: dict[str, Any] = {}
        try:
            yield summary
        except BaseException as error:
            # Only Twin's own messages are known to hold no value and no secret.
            reason = error.cause if isinstance(error, TwinError) else type(error).__name__
            self.append(ENDED, {"error": reason, "summary": summary}, key)
            raise
        self.append(ENDED, {"error": None, "summary": summary}, key)

    def attempts(self) -> Iterator[Attempt]:
        for begun in self.history(BEGUN):
            ended = self.latest(ENDED, str(begun.id))
            body = ended.body if ended else {}
            ended_at = ended.at if ended else None
            yield Attempt(begun.body["command"], begun.at, ended_at, body.get("error"), body.get("summary", {}))

    def export(self, out: TextIO) -> int:
        """Write every entry as JSON Lines, and return how many there were."""
        count = 0
        for entry in self._select("1"):
            line = {"version": FORMAT_VERSION, **vars(entry), "at": entry.at.isoformat()}
            out.write(json.dumps(line) + "\n")
            count += 1
        return count

    def _results(self, key: str, kinds: Iterable[RowKind]) -> Iterator[Entry]:
        return filter(None, (self.latest(EXPERIMENT, _entry_key(key, rows)) for rows in kinds))

    def _select(self, condition: str, *values: str) -> Iterator[Entry]:
        for row in self._file.rows(condition, *values):
            if entry := row.entry():
                yield entry
            else:
                self._note_damage(row.id)

    def _note_damage(self, number: int) -> None:
        if number not in self.damaged and number not in self._noted:
            self.damaged.add(number)
            log.warning("Entry %d of the ledger %s is damaged and left out. %s", number, self._file.path, _REDO)

    def _doubted(self, entry: Entry) -> Entry:
        """Return the entry, and warn if it is an experiment that a lost one may have superseded."""
        if entry.kind == EXPERIMENT and entry.id < self._incomplete_before:
            if not self._doubtful:
                log.warning("%s", _DOUBT.format("experiments"))
            self._doubtful.add(entry.key)
        return entry


def _entry_key(fault: str, rows: RowKind) -> str:
    """A result supersedes only that of the same fault on the same kind of rows."""
    return fault if rows is RowKind.FULL else f"{fault}:{rows}"


def _holds(basis: Mapping[str, str] | None, experiment: Experiment) -> bool:
    return not experiment.lapsed_by(experiment.basis if basis is None else basis)
