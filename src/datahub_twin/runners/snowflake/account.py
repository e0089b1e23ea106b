"""Reading `warehouse.url`, and logging in."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self
from urllib.parse import parse_qsl, unquote, urlsplit

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization

from datahub_twin.config import WarehouseConfig
from datahub_twin.errors import InputError, suggest
from datahub_twin.paths import path_from
from datahub_twin.runners.snowflake.text import stored
from datahub_twin.settings import parse_duration

_EXAMPLE = "Write it like snowflake://twin@myorg-myaccount/SHOP?role=TWIN&warehouse=SMALL&private_key_file=twin.p8"
_FOR_THE_CONNECTOR = (
    *("role", "warehouse", "authenticator", "host", "port", "protocol"),
    *("workload_identity_provider", "workload_identity_entra_resource"),
    *("oauth_client_id", "oauth_scope", "oauth_authorization_url", "oauth_token_request_url", "oauth_redirect_uri"),
)
_SWITCHES = ("client_store_temporary_credential", "client_request_mfa_token")
_IMPERSONATION = "workload_identity_impersonation_path"
_OPTIONS = (
    *_FOR_THE_CONNECTOR,
    *_SWITCHES,
    _IMPERSONATION,
    "private_key_file",
    "token_file_path",
    "max_warehouse_time",
)
# The connector's argument that takes the secret, where it is no password. These logins need no user's name.
_SECRET_ARGUMENTS = {
    "oauth": "token",
    "programmatic_access_token": "token",
    "workload_identity": "token",
    "oauth_authorization_code": "oauth_client_secret",
    "oauth_client_credentials": "oauth_client_secret",
}


@dataclass(frozen=True)
class Account:
    database: str
    schema: str
    """Where a consumer's query looks for a name without a schema."""
    most_seconds: float
    """How long one shadow may keep the warehouse busy."""
    settings: dict[str, Any]
    key_file: Path | None
    secret: str | None = field(repr=False)
    """The key's passphrase, a token, an OAuth client's secret, or a password."""
    token_file: Path | None = None

    @classmethod
    def of(cls, warehouse: WarehouseConfig) -> Self:
        try:
            url = urlsplit(warehouse.url)
            options = {key.lower(): value for key, value in parse_qsl(url.query)}
            most_seconds = parse_duration(options.get("max_warehouse_time", "1h"))
            port = {"port": int(options["port"])} if "port" in options else {}
        except ValueError:
            fix = "Write port as a number, and max_warehouse_time like 30m or 2h."
            raise InputError("warehouse.url cannot be read.", fix) from None
        path = [stored(unquote(part)) for part in url.path.strip("/").split("/")]
        has_user = url.username or options.get("authenticator", "").lower() in _SECRET_ARGUMENTS
        if url.scheme != "snowflake" or not (url.hostname and has_user and path[0]) or path[2:]:
            raise InputError("warehouse.url must name a Snowflake user, account and database.", _EXAMPLE)
        if unknown := sorted(options.keys() - set(_OPTIONS)):
            fix = suggest(unknown[0], _OPTIONS) or f"Its options are {', '.join(_OPTIONS)}."
            raise InputError(f"warehouse.url has no option {unknown[0]}.", fix)
        if options.get("protocol", "https") != "https" and options.get("host") not in ("localhost", "127.0.0.1"):
            raise InputError("warehouse.url: a login to another machine needs https.", "Remove `protocol`.")
        settings: dict[str, Any] = {
            "account": url.hostname.removesuffix(".snowflakecomputing.com"),
            "user": unquote(url.username or ""),
            **{key: options[key] for key in _FOR_THE_CONNECTOR if key in options},
            **{key: _switch(key, options[key]) for key in _SWITCHES if key in options},
            **port,
        }
        if _IMPERSONATION in options:
            settings[_IMPERSONATION] = options[_IMPERSONATION].split(",")
        secret = warehouse.password.get_secret_value() if warehouse.password else unquote(url.password or "")
        key_file, token_file = (
            path_from(warehouse.base, options[key]) if key in options else None
            for key in ("private_key_file", "token_file_path")
        )
        schema = path[1] if len(path) > 1 else "PUBLIC"
        return cls(path[0], schema, most_seconds, settings, key_file, secret or None, token_file)

    def login(self) -> dict[str, Any]:
        """The connector's arguments."""
        if self.key_file:
            return {**self.settings, "authenticator": "SNOWFLAKE_JWT", "private_key": self._key(self.key_file)}
        authenticator = self.settings.get("authenticator", "").lower()
        if not self.secret and not authenticator:
            fix = "Add private_key_file=PATH or authenticator=NAME to warehouse.url, or set warehouse.password."
            raise InputError("The config gives Snowflake neither a key nor a password.", fix)
        if self.token_file:
            return {**self.settings, "token": _token(self.token_file)}
        return {**self.settings, _SECRET_ARGUMENTS.get(authenticator, "password"): self.secret}

    def _key(self, file: Path) -> bytes:
        try:
            text = file.read_bytes()
            passphrase = self.secret.encode() if self.secret and b"ENCRYPTED" in text else None
            key = serialization.load_pem_private_key(text, passphrase)
        except OSError as error:
            raise InputError(f"Cannot read the private key {file}: {error.strerror}.") from None
        except (ValueError, TypeError, UnsupportedAlgorithm):
            fix = "It must be in PEM format. Give its passphrase, if it has one, as warehouse.password."
            raise InputError(f"The private key {file} cannot be opened.", fix) from None
        return key.private_bytes(
            serialization.Encoding.DER, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )


def _switch(key: str, value: str) -> bool:
    if value.lower() not in ("true", "false"):
        raise InputError(f"warehouse.url: {key} cannot be {value}.", "Write true or false.")
    return value.lower() == "true"


def _token(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8-sig", errors="replace").strip()
    except OSError as error:
        raise InputError(f"Cannot read the token in {file}: {error.strerror}.") from None
