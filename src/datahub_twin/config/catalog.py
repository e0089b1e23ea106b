"""The `catalog` section."""

from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import BeforeValidator, SecretStr, field_validator

from datahub_twin.settings import Seconds, Settings
from datahub_twin.yaml_files import fold_word

LOCAL = "local"


class CatalogConfig(Settings):
    """Which DataHub to use, and which part of it is the estate."""

    server: str | None = None
    """The URL of DataHub's metadata service (GMS), or `local` for the local catalog."""
    token: SecretStr | None = None
    """A DataHub access token."""
    platform: str | None = None
    """The warehouse's platform in DataHub. Default: the one that belongs to `warehouse.type`."""
    platform_instance: str | None = None
    """The warehouse's platform instance in DataHub, if it was ingested with one."""
    env: str = "PROD"
    """The environment of the datasets."""
    max_age: Seconds | None = None
    """Reuse the estate from a DataHub server for this long, though it may have changed. Default: read each time."""
    fast_mcp: bool = True
    """Have the MCP server parse each GraphQL query once. It sends the same requests; `false` starts it as stock."""
    wide_lineage: Annotated[Literal["direct", "mcp"], BeforeValidator(fold_word)] = "direct"
    """How to read lineage that the MCP server cuts off: in one `direct` request, or over `mcp` column by column."""

    @field_validator("server")
    @classmethod
    def _url_or_local(cls, server: str) -> str:
        if server.casefold() == LOCAL:
            return LOCAL
        parts = urlsplit(server)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError("expected a URL such as http://localhost:8080, or the word local")
        if parts.password:
            raise ValueError("the URL must not hold a password; put an access token under `token`")
        return server.rstrip("/")

    @field_validator("env")
    @classmethod
    def _upper_case(cls, env: str) -> str:
        return env.upper()
