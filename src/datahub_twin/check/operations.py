"""The parts of SQL that are known not to fail: on any values, and on the types that they are given."""

from collections.abc import Iterable

from sqlglot import exp

from datahub_twin.column_types import NUMBERS, TIMES, Family, family_of

_LARGEST_SAFE_NUMBER = 1_000

CLAUSES = (
    *(exp.Select, exp.From, exp.Join, exp.Where, exp.Group, exp.Having, exp.Qualify, exp.Order, exp.Ordered, exp.Limit),
    *(exp.With, exp.CTE, exp.Table, exp.TableAlias, exp.Identifier, exp.Alias, exp.Paren, exp.SetOperation),
    *(exp.Distinct, exp.Star, exp.DataType, exp.DataTypeParam, exp.Var, exp.Column, exp.Literal, exp.Null, exp.Boolean),
    *(exp.Window, exp.WindowSpec, exp.Filter, exp.Exists, exp.Tuple),
)
"""They compute nothing themselves."""

_COMPARING = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.NullSafeEQ, exp.NullSafeNEQ, exp.Between, exp.In)
_CHOOSING = (exp.Coalesce, exp.Nullif, exp.Greatest, exp.Least)
_LOGICAL = (exp.And, exp.Or, exp.Not)
_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Mod, exp.Neg, exp.Abs, exp.Sum, exp.Avg, exp.Floor, exp.Ceil)
_OF_TEXT = (exp.Upper, exp.Lower, exp.Trim, exp.Length, exp.DPipe, exp.Concat, exp.Like, exp.ILike, exp.Replace)
_OF_ANYTHING = (exp.Count, exp.RowNumber, exp.Rank, exp.DenseRank, exp.CurrentDate, exp.CurrentTimestamp)
_TAKE_ANY_VALUE = (
    *(*_COMPARING, *_CHOOSING, *_LOGICAL, *_ARITHMETIC, *_OF_TEXT, *_OF_ANYTHING, exp.Is, exp.Case, exp.If, exp.Round),
    *(exp.Min, exp.Max, exp.LogicalOr, exp.LogicalAnd, exp.Lag, exp.Lead, exp.FirstValue, exp.LastValue, exp.MD5),
    *(exp.DateTrunc, exp.TimestampTrunc, exp.Extract, exp.Interval, exp.GroupConcat, exp.ArrayAgg, exp.TryCast),
)


def family(node: exp.Expr) -> Family:
    """Of an expression in an annotated tree. `OTHER` if it is not known."""
    return family_of(node.type.this.value) if node.type and hasattr(node.type.this, "value") else Family.OTHER


def are_alike(nodes: Iterable[exp.Expr | None]) -> bool:
    """Whether they are known to be all numbers, all times, all text or all truth values. A null goes with any."""
    found = {family(node) for node in nodes if node is not None and not isinstance(node, exp.Null)}
    return any(found <= kind for kind in (NUMBERS, TIMES, {Family.TEXT}, {Family.BOOLEAN}))


def takes_any_value(node: exp.Expr) -> bool:
    """Whether no value of its operands makes it fail. `a / 2` and `a / nullif(b, 0)` do, and `a / b` does not."""
    if isinstance(node, exp.Div | exp.Mod):
        divisor = node.expression.unnest()
        if isinstance(divisor, exp.Nullif):
            return divisor.expression.is_number and not divisor.expression.to_py()
        return divisor.is_number and bool(divisor.to_py())
    if isinstance(node, exp.Mul):
        return all(abs(n.to_py()) <= _LARGEST_SAFE_NUMBER for n in node.iter_expressions() if n.is_int)
    if type(node) is exp.Cast:
        return _is_widening(node)
    if isinstance(node, exp.Subquery):
        # As a value, it fails if it has several rows.
        return isinstance(node.parent, exp.From | exp.Join | exp.In | exp.SetOperation)
    return isinstance(node, _TAKE_ANY_VALUE)


def fits_its_types(node: exp.Expr) -> bool:
    """Whether every warehouse has this operation for the types of its operands."""
    operands = [each for each in node.iter_expressions() if not isinstance(each, exp.Null)]
    families = set(map(family, operands))
    if isinstance(node, (*_COMPARING, *_CHOOSING)):
        return are_alike(operands)
    if isinstance(node, exp.Min | exp.Max):
        return are_alike(operands) and Family.BOOLEAN not in families
    if isinstance(node, _LOGICAL):
        return families <= {Family.BOOLEAN}
    if isinstance(node, _ARITHMETIC):
        return families <= NUMBERS and not (isinstance(node, exp.Mod) and Family.FLOAT in families)
    if isinstance(node, exp.Round):
        return families <= {Family.INTEGER, Family.DECIMAL}
    if isinstance(node, _OF_TEXT):
        return families <= {Family.TEXT}
    if isinstance(node, exp.Case):
        results = [*(branch.args["true"] for branch in node.args["ifs"]), node.args.get("default")]
        return node.this is None and are_alike(results)
    if isinstance(node, exp.If):
        return isinstance(node.parent, exp.Case) and family(node.this) is Family.BOOLEAN
    if isinstance(node, exp.Is):
        return isinstance(node.expression, exp.Null)
    if isinstance(node, exp.Cast):
        return _is_widening(node)
    if isinstance(node, exp.Count):
        return not node.expressions and node.this is not None
    return isinstance(node, (*_OF_ANYTHING, exp.Subquery))


def _is_widening(cast: exp.Cast) -> bool:
    before, after = family(cast.this), family(cast)
    if isinstance(cast.this, exp.Null):
        return after is not Family.OTHER
    if cast.to.expressions:
        return False
    return (
        after is Family.TEXT or {before, after} <= TIMES or (before in NUMBERS and after in NUMBERS - {Family.INTEGER})
    )
