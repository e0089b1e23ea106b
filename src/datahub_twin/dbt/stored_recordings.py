"""Recordings that outlast a command, so that the next one need not start dbt."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from datahub_twin.dbt.cache import Parsed
from datahub_twin.dbt.recordings import Recording, Recordings, Request
from datahub_twin.files import write_whole
from datahub_twin.hashing import digest
from datahub_twin.scrubbing import may_hold_a_secret, scrub_document

_LATEST_STORED = 2
_NAME_OF_A_SECRET = re.compile(r"pass|pwd|secret|token|key|credential", re.IGNORECASE)


class _Stored(BaseModel):
    key: str
    recordings: list[tuple[Request, list[Recording]]]


@contextmanager
def open_recordings(file: Path, parsed: Parsed) -> Iterator[Recordings]:
    """Those of the project as it is now. New ones are stored at the end, if the file can be written."""
    flags = {name: value for name, value in os.environ.items() if name.startswith("DBT_") and "_ENV_" not in name}
    key, recordings = digest(parsed.version, parsed.key, parsed.environment, flags), Recordings()
    with suppress(OSError, ValidationError):
        if (stored := _Stored.model_validate_json(file.read_bytes())).key == key:
            recordings = Recordings(dict(stored.recordings))
    yield recordings
    if recordings.have_grown:
        # A hook may write a secret of its own into a statement.
        secrets = [value for name in filter(_NAME_OF_A_SECRET.search, parsed.environment) if (value := os.getenv(name))]
        kept = []
        for request, known in list(recordings.known.items()):
            if lasting := [recording for recording in known if _may_be_stored(recording, secrets)]:
                kept.append((request, [lasting[0], *lasting[1:][-_LATEST_STORED:]]))
        with suppress(OSError):
            write_whole(file, _Stored(key=key, recordings=kept).model_dump_json())


def _may_be_stored(recording: Recording, secrets: Collection[str]) -> bool:
    """Not if a macro ran a query of its own, since it may have put values from rows into the statements."""
    if recording.is_of_this_run or any(step.answer and not step.is_lookup for step in recording.steps):
        return False
    texts = [str(recording.result), *(step.sql for step in recording.steps)]
    if any(secret in text for secret in secrets for text in texts):
        return False
    return not any(may_hold_a_secret(text) and scrub_document(text) != text for text in texts)
