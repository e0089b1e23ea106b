"""An entry of the ledger as SQLite holds it, and telling a whole one from a damaged one."""

import json
import sqlite3
import zlib
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from datahub_twin.evidence.records import Experiment, Grade, Observation, Record
from datahub_twin.scrubbing import may_hold_a_secret, scrub_data

FORMAT_VERSION = 1
EXPERIMENT, EXPERIMENT_ERROR = "experiment", "experiment_error"
BEGUN, ENDED = "attempt", "attempt_ended"
_LONGEST_WAIT = 60

NO_UPDATE = """create trigger if not exists no_update before update on entries
    begin select raise(abort, 'the ledger is append-only'); end"""
SCHEMA = f"""
begin immediate;
create table if not exists entries (
    id integer primary key,
    kind text not null,
    key text not null,
    at text not null,
    body text not null,
    checksum integer
);
create index if not exists entries_by_key on entries (kind, key, id);
{NO_UPDATE};
create trigger if not exists no_delete before delete on entries
    begin select raise(abort, 'the ledger is append-only'); end;
pragma user_version = {FORMAT_VERSION};
commit;
"""
_AS_TEXT = "cast(? as text)"
INSERT = f"insert into entries (id, kind, key, at, body, checksum) values (?, {', '.join([_AS_TEXT] * 4)}, ?)"

# An entry without a checksum is held to the keys that release 0.1.0 always wrote.
_REQUIRED_KEYS = {
    BEGUN: {"command"},
    ENDED: {"error", "summary"},
    "ghost_schema": {"schemas"},
    "published_urns": {"urns"},
    "ranking": {"version"},
    "ranking_part": {"zlib"},
}


@dataclass(frozen=True)
class Entry:
    id: int
    kind: str
    key: str
    at: datetime
    body: dict[str, Any]


class Row(NamedTuple):
    """Its text is bytes, since a damaged one need not be UTF-8."""

    id: int
    kind: bytes
    key: bytes
    at: bytes
    body: bytes
    checksum: int | None = None
    """None where release 0.1.0 wrote it. That release reads and writes a ledger with this column too."""

    @property
    def has_its_types(self) -> bool:
        return all(isinstance(text, bytes) for text in (self.kind, self.key, self.at, self.body))

    @property
    def fits_its_checksum(self) -> bool:
        return self.has_its_types and self.checksum in (None, checksum(self.kind, self.key, self.at, self.body))

    def entry(self) -> Entry | None:
        """None if it is damaged."""
        if not self.fits_its_checksum:
            return None
        try:
            at = datetime.fromisoformat(self.at.decode())
            entry = Entry(self.id, self.kind.decode(), self.key.decode(), at, json.loads(self.body.decode()))
            if self.checksum is None and not _looks_whole(entry):
                return None
        except ValueError:
            return None
        if may_hold_a_secret(self.body.decode()):
            entry.body.update(scrub_data(entry.body))
        return entry


def checksum(*texts: bytes) -> int:
    return zlib.crc32(b"\0".join(texts))


def connect(target: str, *, timeout: float = _LONGEST_WAIT, uri: bool = False) -> sqlite3.Connection:
    """Open a ledger's database, to read `Row`s from it."""
    database = sqlite3.connect(target, timeout=timeout, uri=uri, isolation_level=None, check_same_thread=False)
    database.text_factory = bytes
    return database


def add_checksum_column(database: sqlite3.Connection) -> None:
    """Give a ledger of release 0.1.0 the column, unless it has it. No entry changes."""
    try:
        database.execute("alter table entries add column checksum integer")
    except sqlite3.OperationalError as error:
        if "duplicate column" not in str(error):
            raise


def _looks_whole(entry: Entry) -> bool:
    body = entry.body
    if not isinstance(body, dict) or not entry.at.tzinfo or not body.keys() >= _REQUIRED_KEYS.get(entry.kind, set()):
        return False
    if entry.kind not in (EXPERIMENT, EXPERIMENT_ERROR):
        return True
    if Experiment.model_validate(body).key != entry.key:
        return False
    # A key with a changed letter would be ignored, and with `observed` all the damage would be gone.
    parts: list[tuple[type[Record], Any]] = [(Experiment, body)]
    for key, model in (("observed", Observation), ("queries", Observation), ("grades", Grade)):
        parts += [(model, part) for part in body.get(key, {}).values()]
    return all(part.keys() <= model.model_fields.keys() for model, part in parts)
