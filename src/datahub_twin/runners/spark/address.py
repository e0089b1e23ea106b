"""Where Spark is, as `warehouse.url` says it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self
from urllib.parse import quote, unquote

from datahub_twin.config import WarehouseConfig
from datahub_twin.errors import InputError, suggest
from datahub_twin.paths import path_from

_FORMS = "Write sc://HOST:PORT for Spark Connect, or spark+local://FOLDER for a session in Twin's own process."
_SERVER = re.compile(r"(?P<host>[\w.-]+|\[[\da-fA-F:]+\])(?P<port>:\d{1,5})?/?(?P<rest>(?:;\w[\w-]*=[^;]*)*)")
_OWN_OPTIONS = ("master", "location")


@dataclass(frozen=True)
class Address:
    remote: str | None = field(repr=False)
    """Spark Connect's connection string, with any token."""
    folder: Path | None
    """The folder that holds a local session's `metastore_db`."""
    master: str | None
    location: str | None
    """Under which the shadow's tables are stored."""
    settings: Mapping[str, str] = field(repr=False)

    @classmethod
    def parse(cls, config: WarehouseConfig) -> Self:
        for key in ("dump", "shadow"):
            if getattr(config, key):
                raise InputError(
                    f"warehouse.{key} is not for Spark, whose shadow lies beside the source.", "Remove it."
                )
        url, _, query = config.url.partition("?")
        scheme, separator, rest = url.partition("://")
        options = _options(query)
        master, location = (options.pop(key, None) for key in _OWN_OPTIONS)
        if separator and scheme.lower() == "spark+local":
            folder = path_from(config.base, rest).resolve() if rest else None
            return cls(None, folder, master, location, options)
        found = _SERVER.fullmatch(rest)
        if scheme.lower() != "sc" or not found:
            raise InputError("warehouse.url does not say where Spark is.", _FORMS)
        if master:
            raise InputError("warehouse.url: a Spark Connect server has its own master.", "Remove `master`.")
        token = config.password and config.password.get_secret_value()
        parameters = found["rest"] + (f";token={quote(token, safe='')}" if token else "")
        return cls(f"sc://{found['host']}{found['port'] or ''}/{parameters}", None, None, location, options)

    def __str__(self) -> str:
        if self.remote:
            return self.remote.partition(";")[0].rstrip("/")
        return f"a local session on {self.folder}" if self.folder else "a local session"


def _options(query: str) -> dict[str, str]:
    options = {}
    for pair in filter(None, query.split("&")):
        key, equals, value = map(unquote, pair.partition("="))
        if not equals or not (key in _OWN_OPTIONS or key.startswith("spark.")):
            fix = suggest(key, _OWN_OPTIONS) or "Give master=, location= or any of Spark's own settings, spark.*=."
            raise InputError(f"warehouse.url has an unknown option {key}.", fix)
        options[key] = value
    return options
