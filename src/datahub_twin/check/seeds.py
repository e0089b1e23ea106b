"""What a pull request does to a seed or a source, whose rows no SQL makes."""

import csv
import io
import re
from pathlib import Path

from datahub_twin.check.edits import Edit, ModelEdits
from datahub_twin.check.fields import PLACE
from datahub_twin.check.model import ChangeKind, Doubt, Problem, Step
from datahub_twin.check.settings import judge_settings, reading_hooks, setting_problems
from datahub_twin.check.sides import Side
from datahub_twin.column_types import Family, family_of
from datahub_twin.dbt.manifest import ManifestNode
from datahub_twin.hashing import digest
from datahub_twin.names import matching
from datahub_twin.phrases import listed

_SHOWN_BY_READING = {"external_location", "quoting"}
_NUMBERS = {
    Family.INTEGER: re.compile(r"[-+]?\d*|null", re.IGNORECASE),
    **dict.fromkeys((Family.DECIMAL, Family.FLOAT), re.compile(r"[-+]?\d*\.?\d*(e[-+]?\d+)?|null", re.IGNORECASE)),
}


def of_seed_or_source(old: ManifestNode | None, new: ManifestNode, edit: Edit, models: ModelEdits) -> None:
    key, differences = new.unique_id, models.differences
    is_seed = new.resource_type == "seed"
    content = _content(models.head, new) if is_seed else None
    if old is None:
        if is_seed:
            edit.add(ChangeKind.ADDED, definition=digest(new.checksum))
            edit.problems += setting_problems(None, new, frozenset(), models.base.manifest)
            edit.problems += _loading_problems(new, content)
        return
    fields = differences.between(old.unique_id, key)
    settings = judge_settings(old, new, fields)
    changing = set(settings.changing)
    if not is_seed and PLACE in fields:
        changing.add(PLACE)
    # dbt takes no checksum of a large seed's content.
    if is_seed and new.checksum.get("name") == "path" and content != _content(models.base, old):
        changing.add("content")
    if changing:
        where = models.head.relations[key], None if is_seed else differences.location(key)
        edit.add(ChangeKind.CHANGED, definition=digest(differences.stamp(key, changing), where, digest(content)))
        edit.is_provable = settings.is_provable or settings.changing <= _SHOWN_BY_READING
        edit.is_indirect = is_seed and "content" not in changing
        if old.checksum != new.checksum or old.table != new.table:
            edit.old_definitions[""] = digest(new.checksum, new.table)
    elif fields - {PLACE}:
        edit.add(ChangeKind.EDITED, definition=differences.stamp(key, fields))
    if is_seed:
        edit.problems += setting_problems(old, new, settings.changing, models.base.manifest)
        edit.problems += _loading_problems(new, content) if changing else ()
        if changing and new.config.get("full_refresh") is not True and (unfit := _unfit(old, new, content, models)):
            why = f"its table may not take {listed(unfit)} without `dbt seed --full-refresh`"
            edit.problems.append(Problem(why, Doubt.BUILD, Step.REFILL))


def _content(side: Side, seed: ManifestNode) -> str | None:
    """None where there is only a manifest."""
    root = side.version.resources[seed.unique_id].get("root_path")
    try:
        return Path(root, seed.original_file_path).read_text("utf-8-sig") if side.is_checkout and root else None
    except (OSError, UnicodeError):
        return None


def _rows(seed: ManifestNode, content: str | None) -> list[list[str]]:
    """The header comes first. It is empty if the file cannot be read."""
    try:
        return list(csv.reader(io.StringIO(content or ""), delimiter=seed.config.get("delimiter") or ",")) or [[]]
    except (csv.Error, ValueError, TypeError):
        return [[]]


def _unfit(old: ManifestNode, new: ManifestNode, content: str | None, models: ModelEdits) -> list[str]:
    """An ordinary run refills the table as it is. Return the columns that this lacks, or has as numbers that differ."""
    table = models.base.relations[old.unique_id]
    if table != models.head.relations[new.unique_id]:
        return []
    types, (header, *rows) = models.tables.types(table), _rows(new, content)
    earlier = _rows(old, _content(models.base, old))[0] or list(types)
    found = []
    for position, name in enumerate(header):
        patterns = (_NUMBERS.get(family_of(types[spelt])) for spelt in matching(name, types))
        values = [row[position].strip() for row in rows if position < len(row)]
        fits = all(pattern.fullmatch(value) for pattern in patterns if pattern for value in values)
        if not fits or (earlier and not matching(name, earlier)):
            found.append(name)
    return found


def _loading_problems(seed: ManifestNode, content: str | None) -> list[Problem]:
    """Without types of its own, a seed loads if its rows are as wide as its header, and that holds plain names."""
    if not seed.config.get("column_types") and not reading_hooks(seed):
        header, *rows = _rows(seed, content)
        is_plain = all(map(str.isidentifier, header)) and len(set(map(str.casefold, header))) == len(header)
        if header and is_plain and all(len(row) == len(header) for row in rows):
            return []
    return [Problem("its file is not known to load", Doubt.BUILD)]
