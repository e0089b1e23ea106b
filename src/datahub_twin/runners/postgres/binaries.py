"""Finding Postgres programs of the right version: the machine's own, else conda-forge's, cached."""

import asyncio
import fcntl
import logging
import os
import re
import shutil
import subprocess
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from datahub_twin.errors import WarehouseError

log = logging.getLogger(__name__)

OLDEST = 14
"""An older source gets a shadow of this version."""
_DEFAULT = 17
_PROGRAMS = ("postgres", "initdb", "pg_dump", "pg_restore", "psql")
# conda-forge's packages, by the extensions that they bring.
_PACKAGES = {
    "vector": "pgvector",
    **dict.fromkeys(("postgis", "postgis_raster", "postgis_topology", "postgis_tiger_geocoder"), "postgis"),
}
_USUAL_PLACES = ("usr/lib/postgresql/*/bin", "usr/pgsql-*/bin", "opt/homebrew/opt/postgresql@*/bin")


@dataclass(frozen=True)
class Binaries:
    directory: Path
    major: int

    def __getitem__(self, program: str) -> str:
        return str(self.directory / program)

    def lacking(self, extensions: Collection[str]) -> set[str]:
        """Those of the extensions that a server run from these programs cannot create."""
        try:
            shared = subprocess.run([self["pg_config"], "--sharedir"], capture_output=True, text=True, check=True)
            folder = Path(shared.stdout.strip(), "extension")
        except (OSError, subprocess.CalledProcessError):
            folder = self.directory.parent / "share" / "extension"
        return {name for name in extensions if not (folder / f"{name}.control").exists()}


def installed_binaries(major: int | None = None) -> Binaries | None:
    """Return the programs for a server version if they are here already; None asks for any version."""
    return next(_installed(major), None)


def find_binaries(major: int | None = None, extensions: Collection[str] = ()) -> Binaries:
    """Return the programs for a server version, with as many of the extensions as can be had.

    They are installed from conda-forge when the machine has none, or lacks an extension that conda-forge has.
    """
    if (chosen := os.environ.get("TWIN_POSTGRES_BIN")) and not _inspect(Path(chosen)):
        log.warning("TWIN_POSTGRES_BIN is not used, since %s lacks one of %s.", chosen, ", ".join(_PROGRAMS))
    version = max(major or _DEFAULT, OLDEST)
    if not (fetchable := _PACKAGES.keys() & set(extensions)):
        return installed_binaries(major) or _install(version)
    found = list(_installed(major))
    if all(binaries.lacking(fetchable) for binaries in found):
        packages = sorted({_PACKAGES[name] for name in fetchable})
        try:
            found.append(_install(version, packages))
        except WarehouseError as error:
            log.warning("%s could not be installed from conda-forge: %s", " and ".join(packages), error.__cause__)
    return min(found, key=lambda binaries: len(binaries.lacking(extensions))) if found else _install(version)


def _installed(major: int | None) -> Iterator[Binaries]:
    for directory in _directories():
        found = _inspect(directory)
        if found and (found.major == max(major, OLDEST) if major else found.major >= OLDEST):
            yield found


def cache_folder() -> Path:
    if override := os.environ.get("TWIN_CACHE_DIR"):
        return Path(override).resolve()
    # Root runs the server as another user, who cannot enter root's home.
    return Path("/var/cache/datahub-twin") if os.geteuid() == 0 else user_cache_path("datahub-twin")


def _directories() -> Iterator[Path]:
    if (chosen := os.environ.get("TWIN_POSTGRES_BIN")) is None:
        if on_path := shutil.which("initdb"):
            yield Path(on_path).resolve().parent
        for pattern in _USUAL_PLACES:
            yield from sorted(Path("/").glob(pattern), reverse=True)
    elif chosen:
        yield Path(chosen)
    yield from (done.parent / "bin" for done in sorted(cache_folder().glob("postgresql-*/.complete"), reverse=True))


def _inspect(directory: Path) -> Binaries | None:
    if not all(os.access(directory / program, os.X_OK) for program in _PROGRAMS):
        return None
    printed = subprocess.run([directory / "postgres", "--version"], capture_output=True, text=True, check=False)
    version = re.search(r"\) (\d+)", printed.stdout)
    return Binaries(directory, int(version[1])) if version else None


def _install(major: int, packages: Collection[str] = ()) -> Binaries:
    prefix = cache_folder() / "-".join([f"postgresql-{major}", *packages])
    mask = os.umask(0o022)
    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with (prefix.parent / "install.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (prefix / ".complete").exists():
                wanted = ", ".join([f"Postgres {major}", *packages])
                log.info("Installing %s from conda-forge into %s (once)", wanted, prefix)
                shutil.rmtree(prefix, ignore_errors=True)
                asyncio.run(_download(major, packages, prefix))
                (prefix / ".complete").touch()
    except Exception as error:  # rattler's errors share no base class
        raise WarehouseError(
            f"This machine has no Postgres {major} server, and installing one from conda-forge failed: {error}.",
            f"Install the Postgres {major} server package, or set TWIN_POSTGRES_BIN to the folder of its programs.",
        ) from error
    finally:
        os.umask(mask)
    return Binaries(prefix / "bin", major)


async def _download(major: int, packages: Collection[str], prefix: Path) -> None:
    from rattler import Gateway, VirtualPackage, install, solve

    downloads = prefix.parent / "downloads"
    records = await solve(
        ["conda-forge"],
        [f"postgresql {major}.*", *packages],
        gateway=Gateway(cache_dir=downloads / "index"),
        virtual_packages=VirtualPackage.detect(),
    )
    await install(records, target_prefix=prefix, cache_dir=downloads / "packages", show_progress=False)
