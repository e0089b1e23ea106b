"""Reading a local path that a user wrote."""

from pathlib import Path


def with_home(written: str | Path) -> Path:
    """A leading `~` is the home folder. One that names no home, as in `~old.db`, is part of the name."""
    try:
        return Path(written).expanduser()
    except RuntimeError:
        return Path(written)


def path_from(base: Path, written: str | Path) -> Path:
    """A relative path counts from `base`."""
    return base / with_home(written)
