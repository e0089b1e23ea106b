"""The hooks that a builder had to leave out, and what each could have noticed."""

import logging
import re
from collections.abc import Collection

from datahub_twin.names import RelationName
from datahub_twin.project.model import OtherCheck

log = logging.getLogger(__name__)

# Statements that name no column and read no row, so that they do the same under any fault that lets a model build.
_NOTICES_NOTHING = re.compile(
    r"\s*((grant|revoke|use|alter\s+(session|warehouse)|comment\s+on\s+(table|view|schema)|vacuum)\s[^;(]*"
    r"|create\s+schema\s[^;(]*|)[;\s]*",
    re.IGNORECASE,
)
_RUNS_OTHER_CODE = {"call", "execute", "identifier"}


class LeftOutHooks:
    """The builders of a shadow and of its clones share one."""

    def __init__(self) -> None:
        self.notes: list[str] = []
        self.checks: tuple[OtherCheck, ...] = ()

    def add(self, name: str, whose: str, why: str, sql: str | None, known: Collection[RelationName]) -> None:
        """Note a refused hook. `sql` is None if it was refused before all of it was written."""
        if (note := f"{whose} was refused and did not run: {why}.") not in self.notes:
            log.warning("%s", note)
            self.notes.append(note)
        if sql is not None and _NOTICES_NOTHING.fullmatch(sql):
            return
        words = _words(sql or "")
        may_read_any = sql is None or not words.isdisjoint(_RUNS_OTHER_CODE)
        inputs = {relation for relation in known if may_read_any or _words(relation.table) <= words}
        check = OtherCheck(name=name, why=f"the hook was refused: {why}", inputs=tuple(sorted(inputs)))
        if check not in self.checks:
            self.checks = (*self.checks, check)


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))
