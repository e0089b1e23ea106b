"""Finding the secrets that a workspace can meet: in its config, its dbt profiles and the environment."""

import base64
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from urllib.parse import unquote, urlsplit

from pydantic import BaseModel, SecretStr

from datahub_twin.config import CatalogConnection, Config, DbtConfig
from datahub_twin.config.url_passwords import names_in, passwords_in
from datahub_twin.errors import InputError
from datahub_twin.scrubbing import keep_names, register
from datahub_twin.yaml_files import load_document

_SECRET_VARIABLE = re.compile(r"DBT_ENV_SECRET.*|PGPASSWORD|DATAHUB_GMS_TOKEN|DATAHUB_SYSTEM_CLIENT_SECRET")
_SECRET_KEY = re.compile(
    r"(?i)pass|webhook|(.*[_.-])?(password|passphrase|pwd|token|secret|(private|access|api|secret).key)"
)
_ENV_VAR = re.compile(r"""env_var\(\s*['"](?P<name>\w+)['"]\s*(?:,\s*(['"])(?P<default>.*?)\2)?""")
_PASSWORDS = (
    re.compile(r"(?<=://)[^/:@]*(?P<whole>:(?P<secret>.*))@(?=[^@]*$)"),
    re.compile(r"(?<=[?&])(?P<whole>password=(?P<secret>[^&]*)&?)"),
    re.compile(r"(?P<whole>;token=(?P<secret>[^;?]*))"),
    re.compile(r"(?:^|(?<=\s))(?P<whole>password\s*=\s*(?P<secret>'(?:\\.|[^'])*'|\S*)\s*)"),
)


def split_password(url: str) -> tuple[str, str | None]:
    """Return the URL without its password, and the password: `db://me:a%40b@host` gives `db://me@host` and `a@b`."""
    secret = None
    for pattern in _PASSWORDS:
        if found := pattern.search(url):
            url, secret = url[: found.start("whole")] + url[found.end("whole") :], unquote(found["secret"])
    return url.strip().rstrip("?&"), secret


def register_secrets(config: Config, catalog: CatalogConnection | None = None) -> None:
    """Have every secret that goes with this config scrubbed from what Twin says and stores."""
    for warehouse in filter(None, (config.warehouse, *config.ghosts.warehouses)):
        keep_names((*names_in(warehouse.url), *warehouse.schemas, *warehouse.databases))
    register(*secrets_in(config))
    register(*(value for name, value in os.environ.items() if _SECRET_VARIABLE.fullmatch(name)))
    if config.nightly.webhook:
        # HTTP libraries name the host and the path apart.
        webhook = urlsplit(config.nightly.webhook.get_secret_value())
        register(*(part for part in (webhook.path, webhook.query) if re.search(r"\d", part)))
    if config.dbt:
        register(*_profile_secrets(config.dbt))
    if catalog:
        register(*passwords_in(catalog.url))
        for hidden in (getattr(catalog, field.name) for field in fields(catalog) if not field.repr):
            for value in hidden.values() if isinstance(hidden, Mapping) else [hidden]:
                register(*credentials_in(value) if isinstance(value, str) else ())


def is_secret_key(key: object) -> bool:
    """Whether what stands under this key is a secret as a whole, such as `password`, `api_key` or `webhook`."""
    return _SECRET_KEY.fullmatch(str(key).strip()) is not None


def secrets_in(value: object, key: object = "") -> Iterator[str]:
    """Yield each secret in a config or a part of one. A password in a URL comes both as written and decoded."""
    if isinstance(value, SecretStr):
        yield from (value.get_secret_value(), *passwords_in(value.get_secret_value()))
    elif isinstance(value, str) and str(key).lower() == "authorization":
        yield from credentials_in(value)
    elif isinstance(value, str):
        yield from [value] if is_secret_key(key) else passwords_in(value)
    elif isinstance(value, BaseModel | Mapping):
        for name, item in dict(value).items():
            yield from secrets_in(item, name)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from secrets_in(item)


def credentials_in(authorization: str) -> Iterator[str]:
    """Yield the secrets in a token or an Authorization header: `Basic id:word` gives `id:word`, `word` and Base64."""
    scheme, _, credential = authorization.strip().rpartition(" ")
    yield credential
    if scheme.lower() == "basic":
        with suppress(ValueError):
            credential = base64.b64decode(credential, validate=True).decode()
        yield from (credential.partition(":")[2], base64.b64encode(credential.encode()).decode())


def _profile_secrets(dbt: DbtConfig) -> Iterator[str]:
    """The secrets of every profile that dbt might use. A file that cannot be read is for the dbt stage to refuse."""
    named = (dbt.profiles_dir, os.environ.get("DBT_ENGINE_PROFILES_DIR"), os.environ.get("DBT_PROFILES_DIR"))
    for folder in [*(str(folder) for folder in named if folder), str(dbt.project_dir), ".", "~/.dbt"]:
        with suppress(InputError, RuntimeError):
            profiles = load_document(Path(folder, "profiles.yml").expanduser(), typed=None)
            yield from secrets_in(profiles.map_text(_with_variables).data)


def _with_variables(text: str, _: str) -> str:
    """`{{ env_var('NAME', 'default') }}` as its value. Other Jinja gives nothing."""

    def value_of(expression: re.Match[str]) -> str:
        call = _ENV_VAR.search(expression[0])
        return os.environ.get(call["name"], call["default"] or "") if call else ""

    return re.sub(r"\{\{.*?\}\}", value_of, text)
