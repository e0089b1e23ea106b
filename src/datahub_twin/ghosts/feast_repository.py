"""The source columns that a Feast repository knows, and that DataHub's Feast source leaves out."""

import json
import logging
import shutil
import subprocess
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import yaml

from datahub_twin.config.ghosts import FeastRepository
from datahub_twin.errors import InputError
from datahub_twin.estate.ml_sources import Claim
from datahub_twin.files import write_whole
from datahub_twin.ghosts.feast_views import registry_claims
from datahub_twin.hashing import digest
from datahub_twin.processes import child_environment
from datahub_twin.scratch import scratch_folder

log = logging.getLogger(__name__)

_CACHE_VERSION = 3
_REMOTE_SECONDS = 600
_TIME_LIMIT = 300
_PROGRAM = Path(__file__).with_name("feast_registry.py")
_OWN_PYTHON_FIX = "Name the Python that has your Feast: ghosts.feast: {path: FOLDER, python: FOLDER/.venv/bin/python}."


def feast_claims(
    repositories: Iterable[Path | FeastRepository], platform: str, state: Path, *, fresh: bool
) -> dict[str, tuple[Claim, ...]]:
    """Return each feature's source columns and other needs, by the URN that DataHub's Feast source gives it.

    Only sources on `platform` are followed. Each registry is cached in the folder `state`.
    """
    claims: dict[str, tuple[Claim, ...]] = {}
    for repository in repositories:
        folder, python = (repository, None) if isinstance(repository, Path) else (repository.path, repository.python)
        registry = _registry(folder, python, state / f"feast-{digest(folder)}.json", fresh=fresh)
        claims |= registry_claims(registry, platform)
    return claims


def _registry(repository: Path, python: Path | None, cache: Path, *, fresh: bool) -> Any:
    """A registry in a file is read again once it changes; any other when `fresh`, and after ten minutes."""
    settings = repository / "feature_store.yaml"
    if not settings.is_file():
        raise InputError(f"ghosts.feast: {repository} holds no feature_store.yaml.", "Name the repository's folder.")
    file = _registry_file(settings)
    stamps = [(stat.st_mtime_ns, stat.st_size) for stat in map(Path.stat, filter(None, (settings, file)))]
    key = digest(_CACHE_VERSION, stamps, python)
    with suppress(OSError, ValueError, KeyError, TypeError):
        kept = json.loads(cache.read_text(encoding="utf-8"))
        if kept["key"] == key and (file or (not fresh and time.time() - kept["at"] < _REMOTE_SECONDS)):
            return kept["registry"]
    registry = _ask_feast(repository, python)
    kept = {"version": _CACHE_VERSION, "key": key, "at": time.time(), "registry": registry}
    write_whole(cache, json.dumps(kept))
    return registry


def _registry_file(settings: Path) -> Path | None:
    with suppress(yaml.YAMLError, AttributeError, TypeError, KeyError, OSError, ValueError):
        registry = yaml.safe_load(settings.read_bytes())["registry"]
        file = settings.parent / str(registry if isinstance(registry, str) else registry["path"])
        return file if file.is_file() else None
    return None


def _ask_feast(repository: Path, python: Path | None) -> Any:
    if python is None and find_spec("feast") is None:
        raise InputError("ghosts.feast needs Feast, which Twin's own Python lacks.", _OWN_PYTHON_FIX)
    log.info("Reading the Feast registry of %s", repository.name)
    fix = "Check that `feast feature-views list` works there."
    if python is None:
        fix += f" {_OWN_PYTHON_FIX}"
    with scratch_folder("feast") as scratch:
        answer = scratch / "registry.json"
        # A copy, since Python puts a program's folder on its path, and Twin's modules there could hide others.
        program = shutil.copy(_PROGRAM, scratch)
        command = [python or sys.executable, program, repository, answer]
        environment = child_environment({"FEAST_USAGE": "False", "PYTHONDONTWRITEBYTECODE": "1"})
        try:
            done = subprocess.run(command, env=environment, cwd=repository, capture_output=True, timeout=_TIME_LIMIT)
        except subprocess.TimeoutExpired:
            raise InputError(f"Feast did not read {repository} within {_TIME_LIMIT} seconds.", fix) from None
        except OSError as error:
            cause = f"ghosts.feast: {command[0]} cannot be run: {error.strerror}."
            raise InputError(cause, "Set `python` to the path of a Python that has Feast.") from None
        if done.returncode or not answer.exists():
            raise InputError(f"Feast could not read the registry of {repository}: {_failure(done.stderr)}.", fix)
        registry = json.loads(answer.read_text(encoding="utf-8"))
    if not registry["views"]:
        raise InputError(f"The Feast registry of {repository} has no feature view.", "Run `feast apply` there.")
    return registry


def _failure(traceback: bytes) -> str:
    """The name of the exception alone: its message can quote the repository's settings, passwords included."""
    heads = (line.partition(":")[0] for line in reversed(traceback.decode(errors="replace").splitlines()))
    names = (head.rpartition(".")[2] for head in heads if head.replace(".", "").isidentifier())
    return next((name for name in names if name.endswith(("Error", "Exception")) or "Feast" in name), "it failed")
