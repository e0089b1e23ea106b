"""The first build in an emulated shadow, without rows: it finds what cannot be built, and stands in for that."""

import logging
import re
from collections.abc import Collection
from contextlib import suppress
from typing import TYPE_CHECKING

from datahub_twin.dbt.emulated.selected_columns import selected_columns
from datahub_twin.evidence.emulation import Emulation
from datahub_twin.graphs import reachable
from datahub_twin.names import RelationName
from datahub_twin.project.model import Compiled, Node
from datahub_twin.runners.emulated.shadow import EmulatedShadow
from datahub_twin.runners.emulation import Columns, Undecided, UnknownRelation
from datahub_twin.runners.protocol import StatementError

if TYPE_CHECKING:
    from datahub_twin.dbt.emulated.builder import EmulatedBuilder
    from datahub_twin.dbt.emulated.project import EmulatedProject

log = logging.getLogger(__name__)

_LACKS_A_NAME = re.compile(r"does not exist|not found")


class FirstBuild:
    def __init__(self, project: "EmulatedProject", builder: "EmulatedBuilder", shadow: EmulatedShadow) -> None:
        self._project, self._builder, self._shadow = project, builder, shadow
        self._models = {model.relation: model for model in project.contents.models}
        self._not_built: dict[RelationName, str] = {}
        self.written: dict[str, Compiled] = {}

    def run(self) -> Emulation:
        shared = self._shadow.shared
        log.info("Translating the project from %s's SQL", shared.dialect.title)
        self._builder.start(again=False)
        waiting: dict[RelationName, Collection[RelationName]] = {name: m.inputs for name, m in self._models.items()}
        waiting |= {name: inputs for name, (_, inputs) in shared.views.items()}
        errors: dict[RelationName, StatementError] = {}
        has_built = False
        while waiting:
            ready = [n for n, inputs in waiting.items() if n not in errors and not waiting.keys() & ({*inputs} - {n})]
            if not ready and not errors:
                # They read each other in a circle.
                ready = [min(waiting)]
            for name in ready:
                if error := self._build(name):
                    errors[name] = error
                else:
                    del waiting[name]
                    has_built = True
            if not ready:
                # What failed may name, without declaring it, something that has been built since.
                for name, error in errors.items():
                    if not has_built or _is_untranslatable(error):
                        self._give_up(name, error)
                        del waiting[name]
                errors, has_built = {}, False
        return Emulation(
            dialect=shared.dialect.name,
            models=len(self._models),
            built=len(self._models.keys() - self._not_built.keys()),
            stand_ins={
                str(n): each for n, each in sorted(shared.stand_ins.items()) if each and n not in self._not_built
            },
            not_built={str(name): why for name, why in sorted(self._not_built.items())},
            guessed_types=tuple(self._project.definitions.guessed),
        )

    def _build(self, name: RelationName) -> StatementError | None:
        try:
            with self._shadow.savepoint():
                if name not in self._models:
                    view = self._shadow.relation(name)
                    self._shadow.retire(name)
                    self._shadow.build(view)
                    return None
                model = self._models[name]
                self.written[model.id] = self._builder.recipe(model).compiled
                if isinstance(error := self._builder.build([model])[name], StatementError):
                    raise error
        except StatementError as failure:
            return failure
        return None

    def _give_up(self, name: RelationName, error: StatementError) -> None:
        model = self._models.get(name)
        self._not_built[name] = str(error)
        if model and self._may_need_rows(model, error):
            return
        if columns := self._columns(model) if model else self._shadow.shared.declared[name]:
            self._shadow.stand_in(name, self._project.columns.typed(columns))

    def _may_need_rows(self, model: Node, error: StatementError) -> bool:
        """Whether a macro's query may have spoilt the SQL, or left out an input's column, by finding no rows."""
        written = self.written.get(model.id)
        if written is None and model.id in self._project.querying_models:
            return True
        if written and written.queries and not self._selected(model):
            return True
        if _is_untranslatable(error) or not (isinstance(error, UnknownRelation) or _LACKS_A_NAME.search(str(error))):
            return False
        above = reachable([model.relation], lambda name: self._models[name].inputs if name in self._models else ())
        ids = [self._models[name].id for name in above if name in self._models]
        unwritten = self._project.querying_models - self.written.keys()
        return any(key in unwritten or (key in self.written and self.written[key].queries) for key in ids)

    def _columns(self, model: Node) -> Columns:
        if observed := self._project.columns.observed(model):
            return observed
        documented = self._project.columns.documented(model)
        stated = {name.lower(): kind for name, kind in documented}
        return tuple((name, stated.get(name.lower()) or kind) for name, kind in self._selected(model)) or documented

    def _selected(self, model: Node) -> Columns:
        shared = self._shadow.shared
        with suppress(StatementError):
            query = self._builder.recipe(model).query
            return selected_columns(query, shared.dialect.sqlglot, self._shadow.relations(), shared.places.own)
        return ()


def _is_untranslatable(error: StatementError) -> bool:
    return isinstance(error, Undecided) and not isinstance(error, UnknownRelation)
