"""A hash of what a local catalog holds, taken from its file without starting it."""

import hashlib
import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from datahub_twin.estate.urns import OWN_ENTITY, OWN_PROPERTY
from datahub_twin.local.database import APPLICATION_ID, FORMAT

_OWN_DEFINITION = f"urn:li:structuredProperty:{OWN_PROPERTY}"
_OWN_ENTITIES = (_OWN_DEFINITION, *(f"urn:li:{kind}:{OWN_ENTITY}" for kind in ("assertion", "incident", "document")))
# SQLite takes `value` from the row that has the greatest version.
_CURRENT_ASPECTS = "select urn, name, cast(value as blob), max(version) from aspects group by urn, name"
_TIMESERIES = "select urn, name, cast(value as blob) from timeseries order by urn, name, time, identity"


def content_hash(path: Path) -> str | None:
    """Return a hash that changes with everything in the catalog, except what Twin publishes and no estate holds.

    Lineage that Twin adds is part of the estate, and counts. None means that the file cannot show what a read would
    give: it is missing, damaged or of another format, or search has yet to catch up with a write.
    """
    content = hashlib.sha256()
    try:
        # Not `ro`, which would leave SQLite's two side files behind.
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", uri=True)) as db:
            db.executescript("pragma query_only = on; begin")
            kind = [db.execute(f"pragma {name}").fetchone()[0] for name in ("application_id", "user_version")]
            if kind != [APPLICATION_ID, FORMAT] or db.execute("select 1 from unindexed limit 1").fetchone():
                return None
            for urn, name, value in _foreign_values(db):
                content.update(f"{len(urn)} {len(value)} {name} {urn}".encode())
                content.update(value)
    except (sqlite3.Error, ValueError):
        return None
    return content.hexdigest()


def _foreign_values(db: sqlite3.Connection) -> Iterator[tuple[str, str, bytes]]:
    for query in (_CURRENT_ASPECTS, _TIMESERIES):
        for urn, name, value, *_ in db.execute(query):
            # The catalog writes an asset's `incidentsSummary` in answer to an incident.
            if urn.startswith(_OWN_ENTITIES) or name == "incidentsSummary":
                continue
            if name != "structuredProperties":
                yield urn, name, value
                continue
            entries = json.loads(value).get("properties", ())
            for entry in sorted(entries, key=lambda entry: entry["propertyUrn"]):
                if not entry["propertyUrn"].startswith(_OWN_DEFINITION):
                    yield urn, name, json.dumps(entry, sort_keys=True).encode()
