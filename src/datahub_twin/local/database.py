"""The catalog's file: its tables, its format version, and how it is opened."""

import os
import sqlite3
from pathlib import Path

from datahub_twin.errors import WorkspaceError

FORMAT = 1
APPLICATION_ID = int.from_bytes(b"Twin")

_TABLES = f"""
BEGIN IMMEDIATE;
-- What was written. The highest version of an aspect is the current one.
CREATE TABLE aspects (urn, name, version, time, metadata, value, UNIQUE (urn, name, version));
CREATE TABLE timeseries (urn, name, time, identity, metadata, value, UNIQUE (urn, name, time, identity));
CREATE TABLE changes (id INTEGER PRIMARY KEY AUTOINCREMENT, topic, time, event);
CREATE INDEX changes_by_topic ON changes (topic, id);
-- Every structured property ever defined, by its field in the search index. Deleting one frees no name.
CREATE TABLE property_names (field PRIMARY KEY, urn) WITHOUT ROWID;

-- The search and graph indexes, and the writes that have yet to reach them.
CREATE TABLE unindexed (id INTEGER PRIMARY KEY, due, urn, aspect, value);
CREATE TABLE unlisted_schemas (urn PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE entities (id INTEGER PRIMARY KEY, urn TEXT UNIQUE, type TEXT);
CREATE INDEX entities_by_type ON entities (type, urn);
CREATE TABLE terms (entity INTEGER, field, value, aspect, PRIMARY KEY (entity, field, value, aspect))
    WITHOUT ROWID;
CREATE INDEX terms_by_value ON terms (field, value);
-- `flow` is 1 when the target is upstream of the source, -1 when downstream, and 0 outside lineage.
CREATE TABLE edges (source, aspect, name, target, flow, PRIMARY KEY (source, aspect, name, target))
    WITHOUT ROWID;
CREATE INDEX edges_by_target ON edges (target, name);
-- One row holds all the column pairs that one aspect states between two datasets.
CREATE TABLE column_edges (source, aspect, upstream, downstream, pairs);
CREATE INDEX column_edges_by_source ON column_edges (source);
CREATE INDEX column_edges_by_upstream ON column_edges (upstream);
CREATE INDEX column_edges_by_downstream ON column_edges (downstream);
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT};
COMMIT;
"""


def connect(path: Path) -> sqlite3.Connection:
    """Open the catalog at `path`, or create it for its owner alone. Any other file is left as it is."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.exists():
            os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
        db = sqlite3.connect(path, check_same_thread=False)
        try:
            _prepare(db, path)
        except BaseException:
            db.close()
            raise
    except (OSError, sqlite3.Error) as error:
        # SQLite raises this very class for a file that is damaged, or no database.
        is_damaged = type(error) is sqlite3.DatabaseError
        remedy = "It is damaged: move" if is_damaged else "Check its permissions, or move"
        cause = f"The local catalog {path} cannot be opened: {error}."
        raise WorkspaceError(cause, f"{remedy} it away and run `twin catalog ingest`.") from error
    return db


def _prepare(db: sqlite3.Connection, path: Path) -> None:
    if not db.execute("SELECT 1 FROM sqlite_master").fetchone():
        db.executescript(_TABLES)
    if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise WorkspaceError(f"{path} is not a local catalog of Twin's.", "Move it away.")
    if (found := db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
        raise WorkspaceError(
            f"The local catalog {path} has format {found}, and this Twin reads up to format {FORMAT}.",
            "Upgrade datahub-twin.",
        )
    db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -65536;")
