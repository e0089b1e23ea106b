"""Takes a model's SQL and what dbt writes instead once an input's column has changed, and says how the two differ."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from sqlglot import exp

from datahub_twin.column_types import family_of
from datahub_twin.predict.sql.flow import Difference, Harm, retyped
from datahub_twin.predict.sql.rowsets import Unsupported
from datahub_twin.predict.sql.selects import output_name

EntryKey = tuple[str, int]
"""An entry of a select list: its name, and how many entries before it have that name."""
TypeOf = Callable[[str], exp.DataType | None]
"""By a changed column's name, the type that it had."""


class Rewrite:
    """Compares two queries, and edits the new one so that it has all columns of the old under their old names.

    If `select id, note, memo` became `select id, null as note`, it ends as `select id, null as note, null as memo`,
    with `note` marked `EMPTIED` and `memo` marked `GONE`. So a later mention of `memo` fails, as it would in truth.
    Raises `Unsupported` for queries that are too unlike to be compared.
    """

    def __init__(self, old: exp.Expr, new: exp.Expr, type_of: TypeOf) -> None:
        self.marks: dict[int, Sequence[Difference]] = {}
        """By the `id` of an entry in a select list of the new query, how it differs."""
        self.changes_rows = False
        """Whether anything differs outside the select lists, such as a filter."""
        self._type_of = type_of
        if _unions_agree(old) and not _unions_agree(new):
            self.changes_rows = True
        self._compare(old, new)

    def _compare(self, old: Any, new: Any) -> None:
        if old == new or not (old or new):
            return
        if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
            for pair in zip(old, new, strict=True):
                self._compare(*pair)
        elif isinstance(old, exp.Expr) and type(old) is type(new):
            lists = ["expressions"] if isinstance(old, exp.Select) else []
            if isinstance(old, exp.Select):
                self._compare_entries(old, new)
            for part in sorted({*old.args, *new.args}.difference(lists)):
                self._compare(old.args.get(part), new.args.get(part))
        elif _holds_a_query(old) or _holds_a_query(new):
            raise Unsupported("it becomes another query")
        else:
            self.changes_rows = True

    def _compare_entries(self, old: exp.Select, new: exp.Select) -> None:
        before, after = _entries(old), _entries(new)
        if any((before | after)[key].is_star for key in before.keys() ^ after.keys()):
            raise Unsupported("a star comes or goes")
        # An entry that stands in the place of one that went is that one under a new name.
        places = zip(before, after, strict=False)
        old_keys = {key: was for was, key in places if was not in after and key not in before}
        _require_same_positions(old, new, list(before), [old_keys.get(key, key) for key in after])
        entries = []
        for key, entry in after.items():
            if key in old_keys:
                renamed = Difference(Harm.RENAMED, to=key[0])
                entries.append(self._marked(_named(entry.unalias(), old_keys[key]), [renamed]))
            elif key not in before:
                entries.append(self._marked(entry, [Difference(Harm.ALTERED)]))
            elif entry != before[key]:
                entries.append(self._marked(entry, self._differences(before[key].unalias(), entry.unalias())))
            else:
                entries.append(entry)
        for key in before:
            if key not in after and key not in old_keys.values():
                entries.append(self._marked(_named(exp.null(), key), [Difference(Harm.GONE)]))
        new.set("expressions", entries)

    def _marked(self, entry: exp.Expr, differences: Sequence[Difference]) -> exp.Expr:
        self.marks[id(entry)] = differences
        return entry

    def _differences(self, old: exp.Expr, new: exp.Expr) -> list[Difference]:
        """How a column differs if `new` computes it instead of `old`."""
        found = []
        is_null = isinstance(_uncast(new), exp.Null)
        if _uncast(old) != _uncast(new):
            found.append(Difference(Harm.EMPTIED if is_null else Harm.ALTERED))
        was, now = self._type(old), self._type(new)
        if was and now and was != now:
            old_type, new_type = (each.sql(dialect="postgres") for each in (was, now))
            found += [d for d in retyped(family_of(old_type), new_type) if not (is_null and d.harm is Harm.OVERWRITTEN)]
        return found if found else [Difference(Harm.ALTERED)]

    def _type(self, value: exp.Expr) -> exp.DataType | None:
        if isinstance(value, exp.Cast):
            return value.to
        if isinstance(value, exp.Null):
            return exp.DataType.build("text")
        return self._type_of(value.name) if isinstance(value, exp.Column) else None


def _entries(select: exp.Select) -> dict[EntryKey, exp.Expr]:
    seen: Counter[str] = Counter()
    entries = {}
    for entry in select.expressions:
        name = entry.sql() if entry.is_star else output_name(entry)
        entries[name, seen[name]] = entry
        seen[name] += 1
    return entries


def _require_same_positions(old: exp.Select, new: exp.Select, before: list[EntryKey], after: list[EntryKey]) -> None:
    """`group by 1, 2` means other columns once one of the first two is left out."""
    for part in ("group", "order"):
        clause = new.args.get(part)
        if clause and clause == old.args.get(part):
            terms = (term.this if isinstance(term, exp.Ordered) else term for term in clause.expressions)
            last = max((int(term.name) for term in terms if term.is_int), default=0)
            if before[:last] != after[:last]:
                raise Unsupported("a position means another column")


def _unions_agree(query: exp.Expr) -> bool:
    """Whether the branches of each union have the same names in the same order."""
    unions = query.find_all(exp.SetOperation)
    return all(union.left.named_selects == union.right.named_selects for union in unions)


def _holds_a_query(part: Any) -> bool:
    nodes = part if isinstance(part, list) else [part]
    return any(isinstance(node, exp.Expr) and node.find(exp.Query) for node in nodes)


def _named(value: exp.Expr, key: EntryKey) -> exp.Expr:
    return exp.Alias(this=value, alias=exp.to_identifier(key[0], quoted=True))


def _uncast(value: exp.Expr) -> exp.Expr:
    while isinstance(value, exp.Cast | exp.Paren):
        value = value.this
    return value
