"""Reading a local path that a user wrote."""

from pathlib import Path


def path_from(base: Path, written: str) -> Path:
    """A relative path counts from `base`. A leading `~` that names no home, as in `~old.db`, is part of the name."""
    try:
        return base / Path(written).expanduser()
    except RuntimeError:
        return base / written
