"""Writing a first `twin.yml`."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Protocol

import yaml

from datahub_twin.config import LOCAL, Config, parse_config
from datahub_twin.config.secrets import split_password
from datahub_twin.config.url_passwords import passwords_in
from datahub_twin.errors import InputError

PASSWORD_VARIABLE = "TWIN_WAREHOUSE_PASSWORD"
_VARIABLE = re.compile(r"\$\{\w+(:-)?\}")

Section = Mapping[str, Any]


class Urls(Protocol):
    """What the warehouse's runner knows about its own URLs."""

    @property
    def other_password_source(self) -> str | None: ...

    def with_path(self, url: str, change: Callable[[Path], str]) -> str: ...

    def check(self, config: Config) -> None: ...


def write_first_config(
    file: Path, catalog: Section, warehouse: Section, dbt: Section, urls: Urls, *, force: bool
) -> list[str]:
    """Write the given sections, without any password, and return what the person should know."""
    if file.exists() and not force:
        raise InputError(f"{file} exists already.", "Edit it, or pass --force to replace it.")
    base = file.resolve().parent
    catalog, warehouse, dbt = _given(catalog), _given(warehouse), _given(dbt)
    remarks = []
    url, password = split_password(warehouse.get("url", ""))
    if any(
        secret and not _VARIABLE.fullmatch(secret) for each in (url, catalog["server"]) for secret in passwords_in(each)
    ):
        cause = "A URL holds a token or a passphrase, and Twin does not store secrets."
        raise InputError(cause, "Put a variable in its place, such as '${MY_TOKEN}', in single quotes.")
    if url:
        # A relative path counts from the current folder on the command line, and in the config from its own folder.
        warehouse["url"] = urls.with_path(url, lambda path: _relative(path, base))
    if password and _VARIABLE.fullmatch(password):
        warehouse["password"] = password
    elif password:
        warehouse["password"] = f"${{{PASSWORD_VARIABLE}:-}}"
        otherwise = f", or use {urls.other_password_source}" if urls.other_password_source else ""
        remarks.append(f"The password was not stored. Export it as {PASSWORD_VARIABLE}{otherwise}.")
    if catalog["server"].casefold() != LOCAL:
        catalog["token"] = "${DATAHUB_GMS_TOKEN:-}"
        remarks.append("If DataHub needs an access token, export it as DATAHUB_GMS_TOKEN.")
    content = {"version": 1, "catalog": catalog, "warehouse": warehouse}
    if dbt:
        content["dbt"] = _dbt_section(dbt, base)
    # A drill's assertion can trip the circuit breaker of a real pipeline.
    content["publish"] = {"assertions": False}
    # A server that comes from a variable is checked when it is used.
    server = LOCAL if "${" in catalog["server"] else catalog["server"]
    urls.check(parse_config({**content, "catalog": {**catalog, "server": server}}, base, "twin init"))
    base.mkdir(parents=True, exist_ok=True)
    file.write_text(yaml.safe_dump(content, sort_keys=False, allow_unicode=True, width=1000), encoding="utf-8")
    return remarks


def _given(section: Section) -> dict[str, Any]:
    return {key: value for key, value in section.items() if value}


def _dbt_section(dbt: Section, base: Path) -> dict[str, Any]:
    if "manifest" in dbt:
        if not dbt["manifest"].is_file():
            raise InputError(f"There is no file {dbt['manifest']}.", "Pass the manifest.json that dbt wrote.")
    elif "project_dir" not in dbt:
        raise InputError("--profiles-dir, --target and --vars need --dbt-project.")
    elif not (dbt["project_dir"] / "dbt_project.yml").is_file():
        raise InputError(f"There is no dbt_project.yml in {dbt['project_dir']}.", "Pass the folder that holds it.")
    return {key: _relative(value, base) if isinstance(value, Path) else value for key, value in dbt.items()}


def _relative(path: Path, base: Path) -> str:
    """Near the config, a relative path survives a move of both; far from it, an absolute one is clearer."""
    relative = os.path.relpath(path.resolve(), base)
    return str(path.resolve()) if relative.startswith("../../") else relative
