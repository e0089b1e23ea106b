"""Reading the YAML files that people write, with errors that name the file and the line."""

import codecs
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError

from datahub_twin.errors import InputError, suggest

MAX_BYTES = 1_000_000
MAX_DEPTH = 32
MAX_VALUES = 100_000

_TAG = "tag:yaml.org,2002:"
_GUESSED = {_TAG + kind for kind in ("bool", "int", "float", "timestamp", "value")}

Model = TypeVar("Model", bound=BaseModel)
KeyPath = tuple[str | int, ...]


def read_text(path: Path) -> str:
    """Return a small text file's content, whether it was saved as UTF-8, UTF-16 or Windows-1252."""
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if len(raw) > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_BYTES:,} bytes.", "Is it the right file?")
    for encoding in _encodings(raw):
        try:
            return raw.decode(encoding).replace("\r\n", "\n").replace("\r", "\n")
        except UnicodeDecodeError:
            continue
    raise InputError(f"{path} is not a text file.", "Save it as UTF-8.")


def _encodings(raw: bytes) -> tuple[str, ...]:
    if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return ("utf-16",)
    if b"\0" in raw[:2]:
        return ("utf-16-le" if raw[0] else "utf-16-be",)
    return ("utf-8-sig", "cp1252")


@dataclass(frozen=True)
class Document:
    """Settings, and where each of them was written."""

    data: Any
    origin: str
    lines: Mapping[KeyPath, int]

    def where(self, keys: Sequence[str | int]) -> str:
        """Name the place of `keys`, or of the nearest enclosing key that was written."""
        for end in range(len(keys), -1, -1):
            if line := self.lines.get(tuple(fold_word(key) for key in keys[:end])):
                return f"{self.origin}, line {line}"
        return self.origin

    def validate(self, model: type[Model], keys: KeyPath = (), context: Any = None) -> Model:
        """Build `model` from the part of the document at `keys`."""
        data = self.data
        for key in keys:
            data = next(value for name, value in data.items() if fold_word(name) == key)
        try:
            return model.model_validate(data, context=context)
        except ValidationError as error:
            # A misspelt key also shows as a missing one; the misspelling is the cause.
            problem = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
            location = (*keys, *problem["loc"])
            name = ".".join(str(key) for key in location if key != "[key]") or "the content"
            if problem["type"] == "extra_forbidden":
                known = list(_model_at(model, problem["loc"][:-1]).model_fields)
                fix = suggest(str(location[-1]), known) or f"The keys here are {', '.join(known)}."
                raise InputError(f"{self.where(location)}: unknown key {name}.", fix) from None
            reason = _REASONS.get(problem["type"], problem["msg"].removeprefix("Value error, "))
            raise InputError(f"{self.where(location)}: {name}: {reason.rstrip('.')}.") from None

    def map_text(self, change: Callable[[str, str], str]) -> "Document":
        """Return the document with `change(text, place)` applied to every text value."""

        def visit(value: Any, keys: KeyPath) -> Any:
            if isinstance(value, Mapping):
                return {key: visit(item, (*keys, key)) for key, item in value.items()}
            if isinstance(value, list):
                return [visit(item, (*keys, index)) for index, item in enumerate(value)]
            return change(value, self.where(keys)) if isinstance(value, str) else value

        return Document(visit(self.data, ()), self.origin, self.lines)


_REASONS = {"missing": "this key is required", "model_type": "expected `key: value` lines here"}


def load_document(path: Path, typed: KeyPath | None = (), exact: KeyPath | None = None) -> Document:
    """Parse one YAML file.

    Only below the keys `typed` does YAML guess what a bare word is. Elsewhere it stays text, for the model to convert,
    since a column may well be named `no`, and a password may be `0123`. Below the keys `exact`, a word is a
    number or a boolean if that loses nothing of it: `12`, `1.5` and `true` are, and `012`, `1.50` and `no` are text.
    """
    text = read_text(path).replace("\N{NO-BREAK SPACE}", " ")
    try:
        _check_depth(text, path)
        root = yaml.compose(text, Loader=yaml.SafeLoader)
        if root is None:
            raise InputError(f"{path} is empty.")
        lines: dict[KeyPath, int] = {}
        for count, (keys, line, node) in enumerate(_key_lines(root, (), path)):
            if count > MAX_VALUES:
                raise InputError(f"{path} holds more than {MAX_VALUES:,} values once its aliases are expanded.")
            lines[keys] = line
            if exact and keys[: len(exact)] == exact and _reads_back(node):
                continue
            if typed is None or keys[: len(typed)] != typed:
                _keep_as_text(node)
        return Document(yaml.SafeLoader("").construct_document(root), str(path), lines)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        place = f"{path}, line {mark.line + 1}" if mark else str(path)
        fix = "Indent with spaces, not tabs." if "\\t" in str(error.problem) else "Check its indentation and quotes."
        # What it quotes may be a password.
        problem = re.sub(r"(alias|tag|handle|anchor) ['\"].*", r"\1", str(error.problem))
        raise InputError(f"{place}: not valid YAML ({problem}).", fix) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise InputError(f"{path}, line {line}: it holds a control character.", "Save it as plain UTF-8.") from None
    except (ValueError, LookupError, AttributeError):
        raise InputError(f"{path} holds a date or a number that is none.", "Put it in quotes.") from None


def fold_keys(data: Any) -> Any:
    """Forgive letter case, dashes and stray spaces in one level of keys, and keys left without a value."""
    if not isinstance(data, Mapping):
        return data
    return {fold_word(key): value for key, value in data.items() if value is not None}


def fold_word(word: Any) -> Any:
    """Forgive the same in a word from a fixed vocabulary, such as a fault's kind."""
    return word.strip().casefold().replace("-", "_").replace(" ", "_") if isinstance(word, str) else word


def _reads_back(node: yaml.Node) -> bool:
    """Whether this is a word that JSON reads, and then writes the same."""
    try:
        return isinstance(node, yaml.ScalarNode) and json.dumps(json.loads(node.value)) == node.value
    except (ValueError, RecursionError):
        return False


def _keep_as_text(node: yaml.Node) -> None:
    keys = [key for key, _ in node.value] if isinstance(node, yaml.MappingNode) else []
    for scalar in (node, *keys):
        if scalar.tag in _GUESSED and isinstance(scalar, yaml.ScalarNode):
            scalar.tag = f"{_TAG}str"


def _check_depth(text: str, path: Path) -> None:
    depth = 0
    for event in yaml.parse(text, Loader=yaml.SafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise InputError(f"{path} nests deeper than the limit of {MAX_DEPTH} levels.")


def _key_lines(node: yaml.Node, keys: KeyPath, path: Path) -> Iterator[tuple[KeyPath, int, yaml.Node]]:
    if len(keys) > MAX_DEPTH:
        raise InputError(f"{path} has an alias that contains itself.")
    if isinstance(node, yaml.SequenceNode):
        for index, item in enumerate(node.value):
            yield (*keys, index), item.start_mark.line + 1, item
            yield from _key_lines(item, (*keys, index), path)
    elif isinstance(node, yaml.MappingNode):
        seen = set()
        for key, item in node.value:
            line = key.start_mark.line + 1
            # Twin's own keys, in the top two levels, are the same key in any letter case.
            spelling = fold_word(str(key.value)) if len(keys) < 2 else str(key.value)
            if spelling in seen:
                raise InputError(f"{path}, line {line}: the key {key.value} is given twice.", "Keep one.")
            seen.add(spelling)
            inner = (*keys, fold_word(str(key.value)))
            yield inner, line, item
            yield from _key_lines(item, inner, path)


def _model_at(model: type[BaseModel], keys: Sequence[str | int]) -> type[BaseModel]:
    for key in keys:
        if field := model.model_fields.get(str(key)):
            model = next(_models_in(field.annotation), model)
    return model


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)
