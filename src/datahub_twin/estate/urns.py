"""Takes DataHub's URNs and field paths apart."""

import re
import sys
from functools import lru_cache
from typing import NamedTuple

DBT = "dbt"
OWN_PROPERTY = "twin."
"""What the names of Twin's properties and tags start with."""
OWN_ENTITY = "twin-"
"""What the ids of Twin's assertions, incidents and Documents start with."""
_DATASET = re.compile(r"urn:li:dataset:\(urn:li:dataPlatform:([^,]+),(.+),(\w+)\)", re.DOTALL)
_FIELD = "urn:li:schemaField:("
# A dataset's URN ends with its environment. Its name may hold brackets that nobody escaped, and so may the path.
_FIELD_PARTS = re.compile(
    r"urn:li:schemaField:\((urn:li:dataset:\([^,]+,.+?,\w+\)|urn:li:(?!dataset:)\w+:\(.+?\)),(.+)\)", re.DOTALL
)
_ESCAPES = {"%28": "(", "%29": ")", "%2C": ",", "%E2%90%9F": "\u241f"}
_ANNOTATION = re.compile(r"(?<![^.])\[(?:version|type|key)=(?:[^\[\]]|\[[^\[\]]*\])*+\](?:\.|\Z)")
_PART = r"[^(),\u241f]+"
_WELL_FORMED = re.compile(
    rf"urn:li:\w+:(?:{_PART}|\((?:urn:li:\w+:\({_PART}(?:,{_PART})+\)|{_PART})(?:,{_PART})+\))(?<!\s)"
)
_COMMAS = {"dataset": 2, "chart": 1, "dashboard": 1, "dataJob": 3, "mlFeature": 1, "mlFeatureTable": 1, "mlModel": 2}


class DatasetKey(NamedTuple):
    platform: str
    name: str
    """With the platform instance in front, if there is one."""
    env: str


def entity_type(urn: str) -> str:
    parts = urn.split(":", 3)
    return parts[2] if len(parts) == 4 else ""


def entity_id(urn: str) -> str:
    return urn.split(":", 3)[-1]


def is_well_formed(urn: str) -> bool:
    """Whether the MCP server takes it as it is. A catalog may also hold the likes of `corpGroup:Sales, EMEA`."""
    commas = urn.count(",")
    return _WELL_FORMED.fullmatch(urn) is not None and commas == _COMMAS.get(entity_type(urn), commas)


@lru_cache(maxsize=4096)
def dataset_key(urn: str) -> DatasetKey:
    """Return the parts of a dataset's URN; they are empty for anything else."""
    match = _DATASET.fullmatch(urn)
    return DatasetKey(match[1], unescape(match[2]), match[3]) if match else DatasetKey("", "", "")


def is_dbt(urn: str) -> bool:
    return dataset_key(urn).platform == DBT


def split_field(urn: str) -> tuple[str, str] | None:
    """Return the parent's URN and the plain name of a schema field, or None for anything else."""
    match = _FIELD_PARTS.fullmatch(urn)
    # An estate repeats the same few names very often.
    return (sys.intern(match[1]), plain_name(unescape(match[2]))) if match else None


def field_urn(dataset: str, path: str) -> str:
    for escape, character in _ESCAPES.items():
        path = path.replace(character, escape)
    return f"{_FIELD}{dataset},{path})"


def plain_name(path: str) -> str:
    """Turn `[version=2.0].[type=struct].geo.[type=string].city` into `geo.city`."""
    if not path.startswith("[version="):
        return sys.intern(path)
    name = _ANNOTATION.sub("", path)
    # The path of a union's member ends with its type.
    return sys.intern(name.removesuffix(".") if path.endswith("]") else name)


def unescape(text: str) -> str:
    """DataHub writes `(` as `%28` but leaves a `%28` as it is, so two names can give one result."""
    if "%" in text:
        for escape, character in _ESCAPES.items():
            text = text.replace(escape, character)
    return text
