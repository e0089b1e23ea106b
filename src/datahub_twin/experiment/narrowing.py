"""Keeping a shadow to what a question needs, and raising `TooNarrow` as soon as something reaches beyond that."""

import logging
import re
from collections.abc import Collection, Sequence
from functools import lru_cache

from datahub_twin.experiment.control import Control, build_control
from datahub_twin.experiment.extent import Extent
from datahub_twin.experiment.graph import Key
from datahub_twin.experiment.inputs import ExperimentInputs
from datahub_twin.experiment.question import Question, TooNarrow
from datahub_twin.experiment.rebuild import Rebuilder
from datahub_twin.names import RelationName
from datahub_twin.phrases import listed
from datahub_twin.project.model import DataTest
from datahub_twin.project.protocol import Project, Watched
from datahub_twin.runners.file_sources import ReadsFiles
from datahub_twin.runners.indirect import TellsPlainQueries
from datahub_twin.runners.protocol import Shadow, ShowsFunctions, StatementError, UnknownInputs

log = logging.getLogger(__name__)

# The new name has no schema, and so would pass for any table's of that name.
_RENAME = re.compile(r"\s*alter\s+\w+(\s+view)?\s+\S+\s+rename\s+to\s+\S+\s*", re.IGNORECASE)
_NEW_FUNCTION = re.compile(r"\bcreate\s+(\w+\s+){0,4}(function|macro|procedure)\b", re.IGNORECASE)
_COMPUTES_NAMES = re.compile(r"\b(execute|query|query_table|identifier|\w+_to_xml\w*)\b", re.IGNORECASE)


def narrowing_for(inputs: ExperimentInputs, project: Project, question: Question | None) -> "Narrowing | None":
    """None where the question needs everything. The dbt program does not show what it runs, so it gets everything."""
    if (
        question is None
        or not question.changed
        or not inputs.may_replay
        or not question.changed.isdisjoint(project.contents.file_sources)
    ):
        return None
    log.info("Finding what lies below %s", listed(sorted(question.changed), 3))
    extent = Extent(inputs, project, question)
    return None if extent.may_read_anything else Narrowing(extent, inputs)


class Narrowing:
    def __init__(self, extent: Extent, inputs: ExperimentInputs) -> None:
        self.extent = extent
        self._is_proven = isinstance(inputs.runner, TellsPlainQueries)
        self._left_out = {name for name in extent.names if name not in extent.keys}
        self._unbuilt: set[RelationName] = set()
        # Any other runner has to be asked in the shadow, which therefore gets all rows.
        if self._is_proven and not inputs.needs.generated:
            self._unbuilt = set() if extent.question.copies_models else extent.rebuilt_first()
        else:
            self._left_out -= {name for name in inputs.relations if name not in extent.sql}
        self.unread = frozenset(self._left_out | self._unbuilt) if self._is_proven else frozenset()
        """For `Needs.unread`."""
        self._functions: Sequence[tuple[str, str]] = ()
        self._reached_by = lru_cache(maxsize=4096)(self._find_reached)

    def includes(self, key: Key) -> bool:
        return key in self.extent.keys

    def build_control(
        self, rebuilder: Rebuilder, tests: Sequence[DataTest], present: Collection[RelationName]
    ) -> Control:
        """Build that part of it, and see that it came out as it would have in a whole shadow."""
        self._look_at(rebuilder.shadow)
        self.apply(rebuilder)
        control = build_control(rebuilder, self.extent.tests(tests), present)
        for key in sorted(self.extent.lacking(rebuilder.graph), key=str):
            raise TooNarrow(f"{key} turned out to matter")
        for key in sorted(control.broken.keys() & self.unread, key=str):
            raise TooNarrow(f"{key} fails without any fault, so its rows are needed")
        return control

    def apply(self, rebuilder: Rebuilder) -> None:
        """Have it build only what the question needs, and watch what its builder runs."""
        rebuilder.graph.narrow_to(self.extent.keys)
        if isinstance(rebuilder.builder, Watched):
            rebuilder.builder.watch = self._watch
        elif rebuilder.graph.models:
            raise TooNarrow("the dbt program has to build it")

    def _look_at(self, shadow: Shadow) -> None:
        """See that nothing which is left out reads what lies below the change."""
        extent = self.extent
        if isinstance(shadow, ReadsFiles) and any(map(shadow.files_of, extent.question.changed)):
            raise TooNarrow("any query may read a source's file by its path")
        if isinstance(shadow, ShowsFunctions):
            self._functions = shadow.function_bodies()
        shadow.commit()
        for key in () if self._is_proven else sorted(extent.sql.keys() - extent.keys, key=str):
            for sql in extent.sql[key]:
                if self._may_read_below(shadow, sql):
                    raise TooNarrow(f"{key} may read what changes")

    def _may_read_below(self, shadow: Shadow, sql: str) -> bool:
        try:
            read = shadow.reads(sql)
        except StatementError:
            # The shadow cannot say, so the text has to show it.
            return bool(_COMPUTES_NAMES.search(sql)) or not self.extent.below.isdisjoint(self._reached_by(sql))
        return isinstance(read, UnknownInputs) or not self.extent.below.isdisjoint(read)

    def _watch(self, statements: Sequence[str], model: RelationName | None) -> None:
        if model:
            self._unbuilt.discard(model)
        for sql in statements:
            for name in self._reached_by(sql):
                if name in self._left_out or name in self._unbuilt:
                    raise TooNarrow(f"a statement of the project may read {name}")

    def _find_reached(self, sql: str) -> Sequence[RelationName]:
        """What a statement may read, itself or through the user's functions."""
        if _RENAME.fullmatch(sql):
            return ()
        texts, uncalled = [sql], list(self._functions)
        for text in texts:
            folded = text.casefold()
            texts += [body for name, body in uncalled if name.casefold() in folded]
            uncalled = [(name, body) for name, body in uncalled if name.casefold() not in folded]
        reached = self.extent.mentions.of("\n".join(texts))
        if _NEW_FUNCTION.search(sql) and (reached or _COMPUTES_NAMES.search(sql)):
            raise TooNarrow("the project makes a function that reads tables, which any model may call")
        return sorted(reached)
