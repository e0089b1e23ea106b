"""Reading the trees that DuckDB's parser gives: the tables and the calls in one, and what a call's argument says."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import duckdb
import sqlglot
from sqlglot import exp

from datahub_twin.runners.duckdb.system_catalog import SystemCatalog
from datahub_twin.runners.duckdb.text import literal
from datahub_twin.runners.protocol import StatementError
from datahub_twin.sql_parsing import parse_one

Tree = dict[str, Any]
TableName = tuple[str, str, str]
"""Its database and its schema may be empty."""
UNKNOWN: Tree = {"class": "UNKNOWN"}
"""An expression of which nothing is known."""

_ON_TEXT = {"||", "concat", "concat_ws", "format", "printf", "list_value", "lower", "upper", "replace"}


@dataclass(frozen=True)
class Call:
    function: str
    arguments: Sequence[Tree]
    ctes: frozenset[str]
    """Those that it can see."""
    is_table: bool = False
    """Whether it stands in a `FROM`."""


def mentions(catalog: SystemCatalog, query: str, ctes: frozenset[str]) -> list[TableName | Call] | None:
    """Return the tables and the calls in a query, or None if it cannot be parsed or is nested too deeply."""
    try:
        return _mentions(catalog, query, ctes)
    except RecursionError:
        return None


def _mentions(catalog: SystemCatalog, query: str, ctes: frozenset[str]) -> list[TableName | Call] | None:
    tree = _parse(catalog, query)
    if not tree["error"]:
        return list(_walk(tree, ctes))
    # DuckDB gives no tree for a PIVOT that finds its own columns.
    try:
        parsed = parse_one(query, "duckdb")
    except sqlglot.errors.SqlglotError:
        return None
    ctes |= {cte.alias.lower() for cte in parsed.find_all(exp.CTE)}
    tables = (table for table in parsed.find_all(exp.Table) if table.db or table.name.lower() not in ctes)
    found: list[TableName | Call] = [(table.catalog, table.db, table.name) for table in tables]
    for call in parsed.find_all(exp.Anonymous):
        is_table = isinstance(call.parent, exp.Table)
        tree = _parse(catalog, f"{'from' if is_table else 'select'} {call.sql('duckdb')}")
        found += [Call(call.name.lower(), [UNKNOWN], ctes, is_table)] if tree["error"] else _walk(tree, ctes)
    return found


def bound(node: Any, parameters: Mapping[str, Tree]) -> Any:
    """Return an expression of a macro's body with the arguments in place of its parameters."""
    if isinstance(node, list):
        return [bound(item, parameters) for item in node]
    if not isinstance(node, dict):
        return node
    if node.get("class") == "COLUMN_REF" and (name := ".".join(node["column_names"]).lower()) in parameters:
        return {**parameters[name], "alias": node["alias"]}
    return {key: bound(value, parameters) for key, value in node.items()}


def texts_of(catalog: SystemCatalog, expression: Tree) -> list[str] | None:
    """Return the text or the list of texts that a table function's argument gives, or None unless that is fixed."""
    if expression["class"] == "COLUMN_REF":
        return [".".join(expression["column_names"])]
    if not _is_fixed(expression):
        return None
    tree = _parse(catalog, "select 1")
    tree["statements"][0]["node"]["select_list"] = [expression]
    try:
        [(query,)] = catalog.rows(f"select json_deserialize_sql({literal(json.dumps(tree))})")
        [(value,)] = catalog.rows(query)
    except (duckdb.Error, StatementError):
        return None
    return [str(text) for text in (value if isinstance(value, list) else [value])]


def _is_fixed(expression: Tree) -> bool:
    if expression["class"] == "FUNCTION":
        return expression["function_name"].lower() in _ON_TEXT and all(map(_is_fixed, expression["children"]))
    return bool(expression["class"] == "CONSTANT")


def _parse(catalog: SystemCatalog, query: str) -> Tree:
    tree: Tree = json.loads(catalog.rows(f"select json_serialize_sql({literal(query)})")[0][0])
    return tree


def _walk(node: Any, ctes: frozenset[str]) -> Iterator[TableName | Call]:
    if isinstance(node, list):
        for item in node:
            yield from _walk(item, ctes)
    if not isinstance(node, dict):
        return
    if node.get("type") == "RECURSIVE_CTE_NODE":
        ctes |= {node["cte_name"].lower()}
    for cte in node.get("cte_map", {}).get("map", ()):
        yield from _walk(cte["value"], ctes)
        ctes |= {cte["key"].lower()}
    if node.get("type") == "BASE_TABLE" and (node["schema_name"] or node["table_name"].lower() not in ctes):
        yield node["catalog_name"], node["schema_name"], node["table_name"]
    elif node.get("type") == "TABLE_FUNCTION":
        function = node["function"]
        yield Call(function["function_name"].lower(), function["children"], ctes, is_table=True)
        node = function
    elif node.get("type") == "FUNCTION":
        yield Call(node["function_name"].lower(), node["children"], ctes)
    yield from _walk([value for key, value in node.items() if key != "cte_map"], ctes)
