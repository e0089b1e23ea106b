"""The user's dbt profile, and Twin's own, which differs from it only in the connection."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml

from datahub_twin.config import DbtConfig
from datahub_twin.errors import DbtError, suggest
from datahub_twin.runners.facts import Facts
from datahub_twin.runners.profiles import plain_output
from datahub_twin.runners.protocol import DbtConnection
from datahub_twin.yaml_files import load_document

# The name that dbt's own `generate_schema_name_for_env` takes for production.
_PLAIN_TARGET = "prod"


@dataclass(frozen=True)
class Profile:
    name: str
    target: str
    output: Mapping[str, Any]
    """The target's settings, rendered, without those that say where to connect."""
    connection_setting: Callable[[str], Any]
    """Renders one of those that do, which may need a variable that is not set."""
    is_own: bool = True
    """Whether it is the user's."""

    def in_schema(self, schema: str | None) -> "Profile":
        return replace(self, output={**self.output, "schema": schema}) if schema else self

    def write(self, folder: Path, connection: DbtConnection) -> dict[str, str]:
        """Write a `profiles.yml` that leads to `connection`, and return the variables that hold its secrets."""
        variables = {key: f"DBT_ENV_SECRET_TWIN_{key.upper()}" for key in connection.secrets}
        output = {**self.output, **connection.settings}
        output |= {key: f"{{{{ env_var('{variable}') }}}}" for key, variable in variables.items()}
        output = {key: value for key, value in output.items() if value is not None}
        folder.mkdir(parents=True, exist_ok=True)
        content = {self.name: {"target": self.target, "outputs": {self.target: output}}}
        (folder / "profiles.yml").write_text(yaml.safe_dump(content), encoding="utf-8")
        return {variables[key]: secret for key, secret in connection.secrets.items()}


class OtherAdapter(DbtError):
    """The chosen target is for another kind of warehouse. `fitting` are the profile's targets for this one."""

    profile: str
    fitting: list[str]


def plain_profile(config: DbtConfig, name: str | None, output: Mapping[str, Any]) -> Profile:
    """The profile of a project that has none."""
    target = config.target or _setting("TARGET") or _PLAIN_TARGET
    return Profile(name or "twin", target, output, lambda _: None, is_own=False).in_schema(config.target_schema)


def load_profile(config: DbtConfig, project: Mapping[str, Any], adapter: str, facts: Facts) -> Profile:
    """Find the project's profile where dbt would. If there is none, make a plain one, whose `is_own` is False."""
    chosen = config.profiles_dir or _setting("PROFILES_DIR")
    folders = [Path(chosen)] if chosen else [config.project_dir, Path.cwd(), Path.home() / ".dbt"]
    file = next((folder / "profiles.yml" for folder in folders if (folder / "profiles.yml").is_file()), None)
    profiles = load_document(file).data if file else {}

    def render(value: Any) -> Any:
        return _render(value, config.vars, file or config.project_dir / "dbt_project.yml")

    name = _setting("PROFILE") or render(project.get("profile"))
    if not isinstance(profiles, dict) or not isinstance(profiles.get(name), dict):
        # A file elsewhere may be there for other projects alone.
        is_meant = chosen or (file and file.parent == config.project_dir)
        if not is_meant and (plain := plain_output(adapter)):
            return plain_profile(config, name, plain)
        if file:
            fix = "Set dbt.profiles_dir to the folder of the right file."
            raise DbtError(f"{file} has no profile named {name}.", fix)
        places = " or ".join(dict.fromkeys(map(str, folders)))
        raise DbtError(f"There is no profiles.yml in {places}.", "Set dbt.profiles_dir to the folder that holds it.")
    outputs = profiles[name].get("outputs") or {}
    target = config.target or _setting("TARGET") or render(profiles[name].get("target", "default"))
    if not isinstance(outputs.get(target), dict):
        fix = suggest(target, outputs) or f"Set dbt.target to one of {', '.join(outputs)}."
        raise DbtError(f"The profile {name} in {file} has no target named {target}.", fix)
    # An emulated warehouse needs so little of a profile that each setting is rendered only when it is asked for.
    kept = {"type"} if facts.emulates else outputs[target].keys() - facts.connection_keys
    output = {key: render(value) for key, value in outputs[target].items() if key in kept}
    if output.get("type") not in (adapter, *facts.other_dbt_adapters):
        error = OtherAdapter(
            f"The dbt target {target} is of type {output.get('type')}, but the warehouse needs {adapter}.",
            "Set dbt.target to the one that builds this warehouse.",
        )
        error.profile = name
        error.fitting = [key for key, each in outputs.items() if isinstance(each, dict) and each.get("type") == adapter]
        raise error
    profile = Profile(name, target, output, lambda key: _render_within(outputs[target].get(key), render))
    return profile.in_schema(config.target_schema)


def _render_within(value: Any, render: Callable[[Any], Any]) -> Any:
    if isinstance(value, list):
        return [_render_within(item, render) for item in value]
    if isinstance(value, dict):
        return {key: _render_within(item, render) for key, item in value.items()}
    return render(value)


def _setting(name: str) -> str | None:
    return os.environ.get(f"DBT_ENGINE_{name}") or os.environ.get(f"DBT_{name}")


def _render(value: Any, variables: Mapping[str, Any], file: Path) -> Any:
    if not isinstance(value, str) or "{" not in value:
        return value
    from jinja2 import TemplateError
    from jinja2.sandbox import SandboxedEnvironment

    def env_var(name: str, default: Any = None) -> Any:
        if name not in os.environ and default is None:
            raise DbtError(f"{file} needs the environment variable {name}, which is not set.", "Export it.")
        return os.environ.get(name, default)

    environment = SandboxedEnvironment()
    environment.filters |= dict.fromkeys(("as_number", "as_bool", "as_native", "as_text"), lambda kept: kept)
    try:
        text = environment.from_string(value).render(env_var=env_var, var=variables.get)
    except TemplateError as error:
        raise DbtError(f"A value in {file} does not render: {error}.") from None
    return (
        yaml.safe_load(text) if any(cast in value for cast in ("as_number", "as_bool", "as_native", "int }}")) else text
    )
