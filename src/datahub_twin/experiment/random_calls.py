"""Finding where SQL draws random values, itself or in one of the user's functions."""

import re
from collections.abc import Sequence

from sqlglot import exp

from datahub_twin.graphs import reachable

_NAMES = (
    *("random", "rand", "randn", "random_normal", "gen_random_uuid"),
    *("uuid", "uuidv4", "uuidv7", "uuid_generate_v4", "uuid_string"),
)
# With one argument, as in `rand(7)`, it is seeded. With two, as in `random(1, 6)`, it has bounds.
_BUILT_IN = re.compile(rf"\b({'|'.join(_NAMES)})\s*\(\s*\)|\b(random|random_normal)\s*\([^()]+,", re.IGNORECASE)
_SAMPLE = re.compile(r"\b(tablesample|using\s+sample|sample\s*\()", re.IGNORECASE)
_CALL = re.compile(r'(\w+)"?\s*\(')


class RandomCalls:
    def __init__(self, bodies: Sequence[tuple[str, str]], dialect: str) -> None:
        """`bodies` are the names and the texts of the user's functions."""
        calls = [(name.casefold(), _called(body)) for name, body in bodies]
        direct = [name.casefold() for name, body in bodies if _BUILT_IN.search(body)]
        self._functions = set(reachable(direct, lambda inner: (name for name, called in calls if inner in called)))
        self._dialect = dialect

    def may_be_in(self, sql: str) -> bool:
        """Whether the text looks so. It may only be in a comment or a string."""
        return bool(
            _BUILT_IN.search(sql) or _SAMPLE.search(sql) or (self._functions and self._functions & _called(sql))
        )

    def within(self, query: exp.Expr) -> list[exp.Expr]:
        """The calls, and the samples that have no seed."""
        return [node for node in query.find_all(exp.Func, exp.TableSample) if self._is_random(node)]

    def _is_random(self, node: exp.Expr) -> bool:
        if isinstance(node, exp.TableSample):
            return not node.args.get("seed")
        if isinstance(node, exp.Anonymous) and node.name.casefold() in self._functions:
            return True
        is_candidate = isinstance(node, exp.Rand | exp.Randn | exp.Uuid | exp.Anonymous)
        return is_candidate and bool(_BUILT_IN.match(node.sql(self._dialect, comments=False)))


def _called(sql: str) -> set[str]:
    return set(_CALL.findall(sql.casefold()))
