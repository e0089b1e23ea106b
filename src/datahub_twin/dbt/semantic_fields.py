"""What a metric's filter or a saved query names, such as `Dimension('customer__region')`, and where that is found."""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from datahub_twin.dbt.semantic_layer import Element, SemanticModel

METRIC_TIME = "metric_time"
CALL = re.compile(r"\{\{-?(.*?)-?\}\}", re.DOTALL)
_FUNCTIONS = ("Dimension", "TimeDimension", "Entity", "Metric")


class NotUnderstood(Exception):
    """Twin cannot tell which columns a consumer reads."""


@dataclass(frozen=True)
class Field:
    path: tuple[str, ...]
    """The entities that lead to it, its name, and perhaps a grain of time."""
    metric_by: tuple["Field", ...] | None = None
    """If it is a metric, what that is grouped by."""

    @classmethod
    def named(cls, name: str) -> "Field":
        return cls(tuple(name.lower().split("__")))


class Place(NamedTuple):
    model: SemanticModel
    element: Element


def field_of(call: str) -> Field:
    """Read a call such as `Dimension('order__day', entity_path=['item']).grain('month')`, without running it."""
    try:
        node = ast.parse(f"({call})", mode="eval").body
        while isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            node = node.func.value
        if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id in _FUNCTIONS):
            raise NotUnderstood(call)
        given = [ast.literal_eval(each) for each in (*node.args, *(keyword.value for keyword in node.keywords))]
    except (SyntaxError, ValueError, TypeError, RecursionError):
        raise NotUnderstood(call) from None
    # Each of these functions takes at most one list: `group_by` for a metric, and else `entity_path`.
    listed = [str(name) for each in given if isinstance(each, list | tuple) for name in each]
    name = next((each for each in given if isinstance(each, str)), "")
    if node.func.id == "Metric":
        return Field((name,), tuple(map(Field.named, listed)))
    return Field.named("__".join([*listed, name]))


def locate(field: Field, start: SemanticModel, models: Sequence[SemanticModel]) -> list[Place]:
    """All that is read to reach a field from a semantic model: both sides of each join, and last the field itself."""
    if found := _follow(field.path, start, models):
        return found
    without_grain = _follow(field.path[:-1], start, models) if len(field.path) > 1 else []
    if without_grain and without_grain[-1].element.type == "time":
        return without_grain
    raise NotUnderstood("__".join(field.path))


def _follow(path: Sequence[str], model: SemanticModel, models: Sequence[SemanticModel]) -> list[Place]:
    first, *rest = path
    if not rest:
        element = _named(first, (*model.dimensions, *model.entities))
        return [Place(model, element)] if element else []
    link = _named(first, model.entities)
    is_own = first == model.primary_entity or (link is not None and link.type != "foreign")
    if is_own and (found := _follow(rest, model, models)):
        return found
    if link is None:
        return []
    for other in models:
        target = _named(first, other.entities)
        if other is not model and target and target.type != "foreign" and (found := _follow(rest, other, models)):
            return [Place(model, link), Place(other, target), *_also_joined_on(model), *_also_joined_on(other), *found]
    return []


def _also_joined_on(model: SemanticModel) -> list[Place]:
    """Its partitions, and the times between which a row is valid."""
    return [Place(model, d) for d in model.dimensions if d.is_partition or d.type_params.get("validity_params")]


def _named(name: str, elements: Sequence[Element]) -> Element | None:
    return next((element for element in elements if element.name.lower() == name), None)
