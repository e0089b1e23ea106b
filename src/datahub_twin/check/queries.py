"""What differs between two versions of one model's query, as changes to its columns and its rows."""

from dataclasses import dataclass, field

from datahub_twin.check.model import ChangeKind, ProjectChange
from datahub_twin.check.old_hashes import OldHashes, old_hashes
from datahub_twin.check.outline import Query, Value
from datahub_twin.check.spellings import unparsed_words
from datahub_twin.check.tables import Tables
from datahub_twin.column_types import Family, family_of
from datahub_twin.hashing import digest
from datahub_twin.names import RelationName

_KEEP_EVERY_EXPRESSION = (ChangeKind.ADDED, ChangeKind.RENAMED, ChangeKind.REORDERED)


@dataclass
class QueryChange:
    of_columns: list[ProjectChange] = field(default_factory=list)
    """Those of one column each, and the change of their order."""
    rows: str = ""
    """If the rows differ, a hash of them and of the columns that change with them."""
    renamed: dict[str, str] = field(default_factory=dict)
    """The earlier names, by the new."""
    old_definitions: dict[str, str] = field(default_factory=dict)
    """The hashes of release 0.1.0, for each column that it saw change; and under an empty name, for the rows."""

    @property
    def kinds(self) -> set[tuple[ChangeKind, str]]:
        return {(change.kind, change.column) for change in self.of_columns}


def query_change(before: Query, after: Query, tables: Tables, table: RelationName, asset: str) -> QueryChange:
    old, new, found = before.outline.columns, after.outline.columns, QueryChange()
    was, now = (old_hashes(query.resolved) or OldHashes("") for query in (before, after))
    has_other_rows = before.outline.rows != after.outline.rows
    added, with_the_rows = [name for name in new if name not in old], []

    def is_alike(earlier: str, later: str) -> bool:
        """With other rows, every sum differs. Only a column whose own expression does is a change by itself."""
        if has_other_rows and earlier in was.columns:
            return was.columns[earlier] == now.columns.get(later)
        return old[earlier].hash == new[later].hash

    def note(kind: ChangeKind, column: str = "", **details: str) -> None:
        found.of_columns.append(ProjectChange(kind=kind, asset=asset, column=column, **details))

    for name in old:
        column = tables.spelt(table, name)
        later = name if name in new else next((other for other in added if is_alike(name, other)), None)
        if later is None:
            note(ChangeKind.REMOVED, column)
        elif is_alike(name, later):
            with_the_rows.append(new[later].hash)
            if later != name:
                added.remove(later)
                found.renamed[later] = name
                note(ChangeKind.RENAMED, column, to=later)
        elif _is_retyped(old[name], new[name], tables.types(table).get(name, "")):
            note(ChangeKind.RETYPED, column, to=new[name].cast.lower())
        else:
            note(ChangeKind.CHANGED, column, definition=new[name].hash)
            if was.columns.get(name) != now.columns.get(name):
                found.old_definitions[column] = now.columns.get(name, "")
    for name in added:
        note(ChangeKind.ADDED, name, definition=new[name].hash)
    kept = [earlier for name in new if (earlier := found.renamed.get(name, name)) in old]
    if kept != [name for name in old if name in kept]:
        note(ChangeKind.REORDERED, definition=digest(list(new)))
    if has_other_rows:
        found.rows = digest(after.outline.rows, sorted(with_the_rows))
    elif before.resolved.sql != after.resolved.sql and all(c.kind in _KEEP_EVERY_EXPRESSION for c in found.of_columns):
        old_words, new_words = (unparsed_words(query.resolved.sql, query.resolved.dialect) for query in (before, after))
        if old_words - new_words or (new_words - old_words and not added):
            found.rows = digest(sorted(new_words.items()), after.outline.named)
    if was.rows != now.rows:
        found.old_definitions[""] = now.rows
    return found


def _is_retyped(before: Value, after: Value, native_type: str) -> bool:
    families = family_of(before.cast or native_type), family_of(after.cast)
    return Family.OTHER not in families and families[0] is not families[1]
