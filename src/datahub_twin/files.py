"""Writing a file so that no reader, and no kill, ever meets half of it."""

import os
import threading
from pathlib import Path


def write_whole(file: Path, text: str) -> None:
    """Replace the file in one step. Only its owner may read it."""
    draft = file.with_name(f"{file.stem}.{os.getpid()}-{threading.get_ident()}{file.suffix}")
    try:
        draft.touch(mode=0o600)
        draft.write_text(text, encoding="utf-8")
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
