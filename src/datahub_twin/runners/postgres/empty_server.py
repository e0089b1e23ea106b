"""The files of an empty server, kept in the user's cache, since copying them is several times quicker than initdb."""

import shutil
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from datahub_twin.hashing import digest
from datahub_twin.runners.postgres.binaries import Binaries, cache_folder

_PREFIX = "empty-server-"
# initdb takes the machine's time zone and locales. What else it takes from there is at most a day old.
_READ_BY_INITDB = ("/etc/localtime", "/usr/lib/locale", "/usr/lib/locale/locale-archive")


def kept_files(binaries: Binaries) -> Path:
    """Where they are, if they have been kept."""
    paths = map(Path, (binaries["postgres"], *_READ_BY_INITDB))
    changed = [path.stat().st_mtime_ns for path in paths if path.exists()]
    today = datetime.now(UTC).date()
    return cache_folder() / f"{_PREFIX}{digest(binaries.directory)}-{digest(changed, today)}"


def keep_files(binaries: Binaries, data: Path) -> None:
    """Keep what initdb has just made, for everybody to read, if the cache can be written. Earlier files go."""
    kept = kept_files(binaries)
    draft = kept.with_name(f"{kept.name}.{data.parent.name}")
    with suppress(OSError):
        for earlier in kept.parent.glob(f"{_PREFIX}{digest(binaries.directory)}-*"):
            if not earlier.name.startswith(kept.name):
                shutil.rmtree(earlier, ignore_errors=True)
        shutil.copytree(data, draft, copy_function=shutil.copyfile)
        for path in (draft, *draft.rglob("*")):
            path.chmod(0o755 if path.is_dir() else 0o644)
        draft.rename(kept)
    shutil.rmtree(draft, ignore_errors=True)
