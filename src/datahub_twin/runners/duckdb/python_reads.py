"""What a Python model reads through its session, beside what it declares with `ref` and `source`."""

import ast

_TAKE_A_QUERY = dict.fromkeys(("sql", "query", "execute", "from_query"), "{}")
_TAKE_A_QUERY |= dict.fromkeys(("table", "view"), "select * from {}")
_READ_NO_TABLE = {"register", "unregister", "from_df", "from_arrow", "values", "create_function", "commit"}
_READ_NO_TABLE |= {"fetchall", "fetchone", "fetchmany", "df", "fetchdf", "fetch_df", "arrow", "pl"}


def session_queries(code: str) -> list[str] | None:
    """Return the queries that a model gives its session, or None if they cannot all be known from its text."""
    try:
        functions = [node for node in ast.parse(code.lstrip()).body if isinstance(node, ast.FunctionDef)]
        model = next(function for function in functions if function.name == "model")
        dbt, session = (argument.arg for argument in model.args.args)
    except (SyntaxError, ValueError, StopIteration):
        return None
    uses = {node for node in ast.walk(model) if isinstance(node, ast.Name) and node.id == session}
    queries = []
    for call in ast.walk(model):
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute) and call.func.value in uses:
            method = call.func.attr
            if method in _TAKE_A_QUERY and call.args and (text := _text(call.args[0], dbt)):
                queries.append(_TAKE_A_QUERY[method].format(text))
            elif method not in _READ_NO_TABLE:
                return None
            uses -= {call.func.value}
    return None if uses else queries


def _text(node: ast.expr, dbt: str) -> str | None:
    """A fixed text. The model's own name, as in `f"from {dbt.this}"`, stands for no input."""
    if isinstance(node, ast.Constant):
        return str(node.value)
    if isinstance(node, ast.FormattedValue):
        return "twin_this" if ast.unparse(node.value) == f"{dbt}.this" else None
    if isinstance(node, ast.JoinedStr):
        parts = [_text(part, dbt) for part in node.values]
        return None if None in parts else "".join(map(str, parts))
    return None
