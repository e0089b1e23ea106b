"""Takes an operator or a function call, and says what it does with nulls, types and rows."""

import re

from sqlglot import exp

STRICT = (
    *(exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Mod, exp.Neg, exp.Abs, exp.Round, exp.Floor, exp.Ceil),
    *(exp.Lower, exp.Upper, exp.Trim, exp.Length, exp.Substring, exp.Replace, exp.MD5),
    *(exp.Extract, exp.DateTrunc, exp.TimestampTrunc, exp.AtTimeZone, exp.Date),
    *(exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Like, exp.ILike, exp.Between, exp.In),
    *(exp.And, exp.Or, exp.Not),
)
"""A null argument leaves the result as it was, or makes it null."""
TAKES_ANY_TYPE = (exp.Concat, exp.ConcatWs, exp.DPipe, exp.Count, exp.JSONObject, exp.Struct)
"""A retyped argument raises no error, and prints as it did."""
RETURNS_ITS_ARGUMENT = (
    *(exp.Min, exp.Max, exp.ArrayAgg, exp.AnyValue),
    *(exp.FirstValue, exp.LastValue, exp.NthValue, exp.Lag, exp.Lead),
)
"""A retyped argument raises no error, and retypes the result."""
KEEPS_TEXT = (
    *(exp.Lower, exp.Upper, exp.Trim, exp.Replace, exp.SplitPart, exp.Substring, exp.Left, exp.Right),
    *(exp.Coalesce, exp.Nullif, exp.DPipe, exp.Concat),
)
"""What text is tidied with before it is cast."""
MAKES_A_KEY = (exp.MD5, exp.MD5Digest, exp.SHA, exp.SHA2, exp.Concat, exp.ConcatWs, exp.DPipe)
"""What surrogate keys are made with."""
VOLATILE = (exp.Rand, exp.Uuid, exp.Anonymous)

_IGNORES_REPEATS = (exp.Min, exp.Max, exp.LogicalOr, exp.LogicalAnd)
_IGNORES_ORDER = (*_IGNORES_REPEATS, exp.Sum, exp.Avg, exp.Count, exp.Stddev, exp.Variance)
_AGGREGATES = (exp.AggFunc, exp.JSONArrayAgg, exp.JSONObjectAgg, exp.WithinGroup, exp.Filter)
_AGGREGATE_NAMES = re.compile(r"\w+_agg|every|bit_(and|or|xor)|xmlagg", re.IGNORECASE)
_SET_NAMES = re.compile(
    r"jsonb?_(array_elements|each)(_text)?|jsonb?_(object_keys|to_recordset|populate_recordset|path_query)"
    r"|regexp_(matches|split_to_table)|string_to_table|generate_subscripts|unnest"
    r"|(strtok_)?split_to_table|stack|json_tuple",
    re.IGNORECASE,
)
_UNITS = re.compile(
    r"(year|quarter|month|week|day|hour|minute|(milli|micro|nano)?second|decade)s?|century|millennium|date|time|epoch"
    r"|(iso)?(dow|doy|year)",
    re.IGNORECASE,
)
_EXTRACTS = (exp.JSONExtract, exp.JSONExtractScalar, exp.JSONBExtract, exp.JSONBExtractScalar)


def is_aggregate(node: exp.Expr) -> bool:
    if isinstance(node, exp.Anonymous):
        marked = any(isinstance(argument, exp.Distinct | exp.Order) for argument in node.expressions)
        return marked or bool(_AGGREGATE_NAMES.fullmatch(node.name))
    return isinstance(node, _AGGREGATES)


def ignores_repeats(aggregate: exp.Expr) -> bool:
    arguments = (
        argument.this if isinstance(argument, exp.Order) else argument for argument in aggregate.iter_expressions()
    )
    # DuckDB's `max(x, 3)` gives the three greatest.
    gives_one = isinstance(aggregate, _IGNORES_REPEATS) and not aggregate.expressions
    return gives_one or any(isinstance(a, exp.Distinct) for a in arguments)


def ignores_order(aggregate: exp.Expr) -> bool:
    return isinstance(aggregate, _IGNORES_ORDER) or aggregate.find(exp.Order, exp.Distinct) is not None


def returns_rows(node: exp.Expr) -> bool:
    """Whether a function in a select list makes several rows of one, or none."""
    if isinstance(node, exp.Anonymous):
        return bool(_SET_NAMES.fullmatch(node.name))
    return isinstance(node, exp.Explode | exp.ExplodingGenerateSeries | exp.Unnest | exp.Inline)


def may_run_its_text(node: exp.Expr) -> bool:
    """Whether this is an unknown function in a FROM whose argument may name a table, as in `query_table('orders')`."""
    if not isinstance(node, exp.Anonymous) or not isinstance(node.parent, exp.Table | exp.Lateral):
        return False
    texts = (part for part in node.walk() if part.is_string or isinstance(part, exp.RawString | exp.Heredoc))
    return not returns_rows(node) and any(texts)


def is_computed_unit(node: exp.Expr) -> bool:
    """Whether a unit of time may be a column, as in `date_trunc(grain, day)`, which sqlglot reads as a keyword."""
    is_unit = node.arg_key == ("this" if isinstance(node.parent, exp.Extract) else "unit")
    return is_unit and (isinstance(node, exp.Var) or node.is_string) and not _UNITS.fullmatch(node.name)


def extraction(node: exp.Expr) -> tuple[exp.Expr, list[str]] | None:
    """The document and the keys, if `node` takes a part of a document or a struct by keys that are all spelt out."""
    steps: list[exp.Expr]
    if isinstance(node, _EXTRACTS):
        document, path = node.this, node.expression
        while isinstance(path, exp.Cast | exp.Paren):
            path = path.this
        if isinstance(path, exp.JSONPath):
            steps = path.expressions[1:]
        elif path.is_string and re.fullmatch(r"\{[\w,]+\}", path.name):
            steps = [exp.Literal.string(key) for key in path.name.strip("{}").split(",")]
        else:
            steps = [path]
        # sqlglot puts later keys under whatever names come next. A truth value there is Redshift's `null_if_invalid`.
        later = (part for part in node.iter_expressions() if part.arg_key not in ("this", "expression"))
        steps += [part for part in later if not isinstance(part, exp.Boolean)]
    elif isinstance(node, exp.Anonymous) and re.fullmatch(r"jsonb?_extract_path(_text)?", node.name.lower()):
        if not node.expressions:
            return None
        document, *steps = node.expressions
    elif isinstance(node, exp.Bracket):
        document, steps = node.this, node.expressions
    elif isinstance(node, exp.Dot):
        document, steps = node.this, [node.expression]
    else:
        return None
    steps = [step.this if isinstance(step, exp.Cast) else step for step in steps]
    spelt = all(isinstance(step, exp.JSONPathKey | exp.Identifier) or step.is_string for step in steps)
    keys = [step.name for step in steps]
    plain = not any(key in ("", "*") or key.isdigit() or key.startswith(("/", "$")) for key in keys)
    return (document, keys) if spelt and plain else None
