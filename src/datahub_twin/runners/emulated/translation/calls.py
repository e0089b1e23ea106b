"""A call of a function, as the code that translates it sees it, and the tables of such code."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from sqlglot import exp

from datahub_twin.runners.emulated.dialects import DIALECTS, Dialect
from datahub_twin.runners.emulated.translation.coercion import alike, wanted
from datahub_twin.runners.emulated.translation.scopes import Scope
from datahub_twin.runners.emulated.translation.values import NoEquivalent, Value, compose, number, text
from datahub_twin.runners.emulated.translation.windows import Modifiers

EVERY = " ".join(DIALECTS)
Parameter = Callable[[Value], Value]
"""From the parameter of DuckDB's lambda to what the warehouse's stands for."""


@dataclass
class Call:
    name: str
    """In lower case."""
    nodes: Sequence[exp.Expr]
    scope: Scope
    modifiers: Modifiers = field(default_factory=Modifiers)
    safe: bool = False
    """It gives null in place of an error, by BigQuery's `SAFE.` or by a name that starts with `try_`."""
    read: dict[int, Value | None] = field(default_factory=dict)
    """Each argument that was asked for, by its place. A word, such as a date part, has no value."""

    def __len__(self) -> int:
        return len(self.nodes)

    @property
    def dialect(self) -> Dialect:
        return self.scope.dialect

    def value(self, place: int, want: str = "any") -> Value:
        if place >= len(self.nodes):
            raise NoEquivalent
        found = self.read.get(place) or self.scope.value(self.nodes[place])
        self.read[place] = found
        return wanted(self.scope, found, want, self.name.upper())

    def optional(self, place: int, want: str, default: Value) -> Value:
        return self.value(place, want) if place < len(self.nodes) else default

    def values(self, want: str = "any", start: int = 0) -> list[Value]:
        """The arguments from `start` on. To want them `alike` gives them one type."""
        places = range(start, len(self.nodes))
        if want == "alike":
            return alike(self.scope, [self.value(place) for place in places], self.name.upper())
        return [self.value(place, want) for place in places]

    def constant(self, place: int, default: str | None = None) -> str:
        """What a literal argument says."""
        found = default if place >= len(self.nodes) else self.value(place).constant
        if found is None:
            raise NoEquivalent
        return found

    def word(self, place: int) -> exp.Expr:
        """An argument that is no value, such as the `day` of `datediff(day, a, b)`."""
        if place >= len(self.nodes):
            raise NoEquivalent
        self.read[place] = None
        return self.nodes[place]

    def body(self, place: int, *parameters: Parameter | str) -> tuple[list[str], Value]:
        """The names of a lambda's parameters, which have these types, and what it returns."""
        node = self.word(place)
        if not isinstance(node, exp.Lambda) or len(node.expressions) > len(parameters):
            raise NoEquivalent
        variables, names = dict(self.scope.variables), list[str]()
        for given, parameter in zip(node.expressions, parameters, strict=False):
            names.append(f"_v{len(self.scope.variables)}_{len(names)}")
            value = Value(names[-1], parameter) if isinstance(parameter, str) else parameter(Value(names[-1], ""))
            variables[self.scope.key(self.scope.name_of(given))] = value
        self.read[place] = result = replace(self.scope, variables=variables).value(node.this)
        return names, result


Body = Callable[[Call], Value]


@dataclass(frozen=True)
class Function:
    body: Body
    is_aggregate: bool = False


@dataclass
class Functions:
    """Translations of functions, by dialect and name. Several dialects or names are given with spaces between."""

    are_aggregates: bool = False
    known: dict[tuple[str, str], list[Function]] = field(default_factory=dict)

    def code(self, dialects: str, names: str) -> Callable[[Body], Body]:
        def add(body: Body) -> Body:
            for key in ((dialect, name) for dialect in dialects.split() for name in names.split()):
                self.known.setdefault(key, []).append(Function(body, self.are_aggregates))
            return body

        return add

    def sql(self, dialects: str, names: str, signature: str, template: str) -> None:
        """Add a function that is one template. `{name}` in it is the name that was called.

        The signature lists what each argument must be, with any default: `text integer=1 text=' '`.
        """

        def body(call: Call) -> Value:
            values, filled = _arguments(call, signature), template.replace("{name}", call.name)
            return call.modifiers.apply(filled, *values) if self.are_aggregates else compose(filled, *values)

        self.code(dialects, names)(body)


def _arguments(call: Call, signature: str) -> list[Value]:
    parameters = [part.partition("=") for part in signature.replace("' '", "'_'").split()]
    if not sum(not mark for _, mark, _ in parameters) <= len(call) <= len(parameters):
        raise NoEquivalent
    if {want for want, _, _ in parameters} == {"alike"}:
        return call.values("alike")
    return [
        call.value(place, want) if place < len(call) else _default(default)
        for place, (want, _, default) in enumerate(parameters)
    ]


def _default(written: str) -> Value:
    return text(written[1:-1].replace("_", " ")) if written.startswith("'") else number(written)
