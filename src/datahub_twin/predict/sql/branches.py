"""Takes the rows of a union and a filter such as `kind = 'refund'`, and gives them without the other branches' harm."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from sqlglot import exp

from datahub_twin.predict.sql.flow import AMONG_OTHERS, SAME, TYPES, Harm, Vertex, keep
from datahub_twin.predict.sql.rowsets import Branches, Rowset, Value
from datahub_twin.predict.sql.scopes import QueryScope

_EVERY_ROW = keep(*TYPES, Harm.GONE, Harm.RENAMED)
# Two spellings of one number, date or truth value may be equal, so only words count.
_WORD = re.compile(r"(?!(t|f|y|n|true|false|yes|no|on|off)$)[a-z_].*", re.DOTALL)


def label(node: exp.Expr) -> str | None:
    """A text constant, in a form that differs only where no collation would call the two equal."""
    while isinstance(node, exp.Paren) or (isinstance(node, exp.Cast) and _is_plain_text(node.to)):
        node = node.this
    text = node.name.strip().casefold() if node.is_string and node.name.isascii() else ""
    return text if _WORD.fullmatch(text) else None


def united(union: int, parts: Sequence[Vertex], labels: Sequence[str | None] = ()) -> Branches:
    """Join the vertices of the branches into one."""
    whole = Vertex()
    for part in parts:
        whole.take(part, AMONG_OTHERS, path=())
    return Branches(union, whole, tuple(parts), tuple(labels))


def tells_apart(values: Iterable[Value]) -> bool:
    """Whether a filter on this column of a union could shut out some branches and not others."""
    return len({value.label for value in values}) > 1


def narrowed(rowset: Rowset, terms: Iterable[exp.Expr], scope: QueryScope) -> Rowset:
    """The rowset without the branches that conditions such as `kind = 'refund'` rule out."""
    if not any(field.value.intact_branches for field in rowset.fields):
        return rowset
    shut: dict[int, set[int]] = {}
    for term in terms:
        wanted = _wanted(term)
        column = term.this.unnest() if wanted else None
        if isinstance(column, exp.Column):
            value, path = scope.lookup([part.name for part in column.parts])
            if not path and (split := value.intact_branches):
                others = (n for n, text in enumerate(split.labels) if text is not None and text not in wanted)
                shut.setdefault(split.union, set()).update(others)

    def rest(split: Branches | None) -> Branches | None:
        """The branches with those that are shut out cut off; None if none is."""
        if split is None or not shut.get(split.union):
            return None
        parts = [Vertex() if n in shut[split.union] else part for n, part in enumerate(split.parts)]
        parts = [Vertex().take(part, SAME, path=()).take(split.whole, _EVERY_ROW, path=()) for part in parts]
        return united(split.union, parts, split.labels)

    fields = []
    for field in rowset.fields:
        if left := rest(field.value.intact_branches):
            field = field._replace(value=field.value._replace(vertex=left.whole, branches=left))
        fields.append(field)
    rows = rest(rowset.intact_branches)
    return replace(rowset, fields=tuple(fields), rows=rows.whole if rows else rowset.rows, branches=rows)


def _wanted(term: exp.Expr) -> set[str | None]:
    """The labels that `= 'a'` or `in ('a', 'b')` lets through; empty for any other condition."""
    if not isinstance(term, exp.EQ | exp.In):
        return set()
    labels = set(map(label, term.expressions if isinstance(term, exp.In) else [term.expression]))
    return set() if None in labels else labels


def _is_plain_text(kind: exp.DataType) -> bool:
    return kind.is_type(exp.DType.TEXT, exp.DType.VARCHAR) and not kind.expressions
