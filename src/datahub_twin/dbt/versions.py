"""The versions of dbt that Twin works with, and those that a project asks for."""

import logging
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from importlib.util import find_spec
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

from datahub_twin.errors import DbtError
from datahub_twin.runners.registry import install_hint

log = logging.getLogger(__name__)

OLDEST, NEWEST = (1, 8), (1, 12)


def check_installed(adapter: str, required: Any) -> None:
    """Raise unless Twin can drive the dbt beside it. `required` is the project's `require-dbt-version`."""
    try:
        installed = Version(version("dbt-core"))
    except PackageNotFoundError:
        raise DbtError("dbt-core is not installed beside Twin.", install_hint(adapter)) from None
    if not find_spec("dbt.adapters") or not find_spec(f"dbt.adapters.{adapter}"):
        raise DbtError(f"dbt-{adapter} is not installed beside Twin.", install_hint(adapter))
    known = f"{OLDEST[0]}.{OLDEST[1]} to {NEWEST[0]}.{NEWEST[1]}"
    if installed.release[:2] < OLDEST or installed.major > NEWEST[0]:
        raise DbtError(f"Twin cannot drive dbt-core {installed}.", f"Install it beside dbt-core {known}.")
    if installed.release[:2] > NEWEST:
        log.warning("dbt-core %s is newer than those that Twin was tested with, %s", installed, known)
    if not _allows(required, installed):
        log.warning("The project requires dbt %s. Twin uses the one installed beside it, %s", required, installed)


def installed_versions(adapter: str) -> dict[str, str]:
    """Of the packages that decide which SQL dbt writes."""
    versions = {}
    for package in ("dbt-core", "dbt-adapters", f"dbt-{adapter}"):
        with suppress(PackageNotFoundError):
            versions[package] = version(package)
    return versions


def _allows(required: Any, installed: Version) -> bool:
    """dbt takes a list or a text with commas, and `=1.9.0` or `1.9.0` for exactly that version."""
    texts = required if isinstance(required, list) else str(required or "").split(",")
    limits = (str(text).strip().lstrip("=") for text in texts)
    try:
        allowed = SpecifierSet(",".join(f"=={limit}" if limit[0].isdigit() else limit for limit in limits if limit))
    except InvalidSpecifier:
        return True  # dbt reports what it cannot read.
    return allowed.contains(installed, prereleases=True)
