"""What a changed column does to a model whose macros look at it. dbt renders the model with the change to show that."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache, partial

from sqlglot import exp
from sqlglot.errors import SqlglotError

from datahub_twin.names import matching
from datahub_twin.predict.estate_sql import EstateSql
from datahub_twin.predict.model import Code
from datahub_twin.predict.sql.analysis import Analysis, ParsedSql, parse
from datahub_twin.predict.sql.flow import TYPES, Harm
from datahub_twin.predict.sql.rewrites import Rewrite
from datahub_twin.predict.sql.rowsets import Unsupported
from datahub_twin.predict.sql.shapes import Damage
from datahub_twin.predict.sql.unmodelled import words
from datahub_twin.predict.victims import EVERYTHING, FAILS, AssetDamage, column_of
from datahub_twin.project.rendering import CannotRender, ColumnChange

_UNUSED_NAME = "twin_renamed_1"
_FEWEST_TOGETHER = 4
_REWRITTEN = "the SQL that a macro writes"


def column_change(damage: Damage) -> ColumnChange | None:
    """The change in its asset's list of columns that some damage is, if it is one."""
    column, (harm, path, _, to) = column_of(damage), damage.difference
    if column is None or len(path) > (0 if damage.column else 1):
        return None
    if harm is Harm.GONE:
        return ColumnChange(column)
    if harm is Harm.RENAMED:
        return ColumnChange(column, new_name=to or _UNUSED_NAME)
    return ColumnChange(column, new_type=to or "text") if harm in TYPES else None


class Macros:
    def __init__(self, code: Code, sql: EstateSql) -> None:
        self._code, self._sql = code, sql
        self.not_rendered: dict[tuple[str, tuple[AssetDamage, ...]], str] = {}
        """By the arguments of `effects`, why the model had to be taken to fail."""
        self._effects: dict[tuple[str, tuple[AssetDamage, ...]], Mapping[Damage, str]] = {}
        self._ignored: dict[tuple[str, str, ColumnChange], frozenset[str]] = {}
        # A macro mostly writes the same SQL for a column that is renamed as for one that is gone.
        self._rewritten = lru_cache(maxsize=16)(self._analyse_rewritten)
        self._queries: dict[str, exp.Expr] = {}
        self._unchanged: dict[str, Analysis] = {}
        self._declared: dict[str, set[str]] = defaultdict(set)
        for name, definition in code.definitions.items():
            for parent in (*definition.inspects, *(definition.declared_inputs if definition.queries else ())):
                self._declared[parent].add(name)

    def looking_at(self, name: str) -> list[str]:
        """The models whose SQL may depend on which columns this asset has."""
        definitions = self._code.definitions
        asking = (reader for reader in self._sql.readers(name) if reader in definitions and definitions[reader].queries)
        return sorted({*self._declared.get(name, ()), *asking} - {name})

    def effects(self, model: str, sources: tuple[AssetDamage, ...]) -> Mapping[Damage, str]:
        """As `Analysis.effects`, for these changes of columns together. If that cannot be told, the model fails."""
        if (model, sources) not in self._effects:
            try:
                found = self._rendered_effects(model, sources)
            except (CannotRender, Unsupported) as error:
                self.not_rendered[model, sources] = error.cause
                found = {FAILS: "a macro, which may need it"}
            self._effects[model, sources] = found
        return self._effects[model, sources]

    def _rendered_effects(self, model: str, sources: Sequence[AssetDamage]) -> Mapping[Damage, str]:
        if self._code.render is None:
            raise CannotRender("dbt was not asked")
        changes = [(asset, change) for asset, damage in sources if (change := column_change(damage))]
        definition = self._code.definitions[model]
        if len(changes) == 1 and self._is_ignored(model, *changes[0]):
            sql: str | None = definition.statements[0]
        else:
            sql = self._code.render(model, list(dict.fromkeys(changes)))
        if sql is None:
            return {FAILS: "a macro, which then fails"}
        if self._sql.analysis(model) is None and (sql,) == definition.statements:
            # `Fallback` speaks for SQL that is not modelled.
            return {}
        found: dict[Damage, str] = {}
        if (sql,) == definition.statements:
            analysis = self._analysis_as_it_is(model)
        else:
            rewrite, analysis = self._rewritten(model, sql, tuple(asset for asset, _ in sources))
            found |= analysis.effects_of_marks(_REWRITTEN)
            if rewrite.changes_rows:
                found |= dict.fromkeys(EVERYTHING, _REWRITTEN)
            if definition.constraints.contract and len(analysis.shape.columns) > len(definition.constraints.contract):
                found[FAILS] = f"{_REWRITTEN}, which has a column that its contract lacks"
        for asset, damage in sources:
            if asset in analysis.inputs:
                found |= analysis.effects(asset, damage)
        return found

    def _analyse_rewritten(self, model: str, sql: str, changed: tuple[str, ...]) -> tuple[Rewrite, Analysis]:
        query = self._only_query([sql])
        rewrite = Rewrite(self._query(model), query, partial(self._type_before, changed))
        return rewrite, self._sql.analyse(model, ParsedSql((query,), marks=rewrite.marks))

    def _is_ignored(self, model: str, asset: str, change: ColumnChange) -> bool:
        """Whether the model's SQL stays the same when all the columns that no macro knows by name change like this."""
        key = model, asset, change._replace(column="")
        if key not in self._ignored:
            self._ignored[key] = self._ignored_columns(*key)
        return change.column in self._ignored[key]

    def _ignored_columns(self, model: str, asset: str, change: ColumnChange) -> frozenset[str]:
        code, definition = self._code, self._code.definitions[model]
        if code.render is None or code.macro_words is None or definition.queries:
            return frozenset()
        known = code.macro_words | words(" ".join([*definition.statements, definition.template or ""]))
        unknown = [column for column in self._sql.shape(asset).columns if not words(column) <= known]
        if len(unknown) < _FEWEST_TOGETHER:
            return frozenset()
        try:
            sql = code.render(model, [(asset, change._replace(column=column)) for column in unknown])
        except CannotRender:
            return frozenset()
        return frozenset(unknown if (sql,) == definition.statements else ())

    def _analysis_as_it_is(self, model: str) -> Analysis:
        """It leaves out the macros' queries, which have been seen to write the same SQL."""
        if model not in self._unchanged:
            self._unchanged[model] = self._sql.analyse(model, ParsedSql((self._query(model),)))
        return self._unchanged[model]

    def _query(self, model: str) -> exp.Expr:
        if model not in self._queries:
            self._queries[model] = self._only_query(self._code.definitions[model].statements)
        return self._queries[model]

    def _only_query(self, texts: Sequence[str]) -> exp.Expr:
        queries = parse(texts, self._code.dialect)
        if len(queries) != 1:
            raise Unsupported("not one query")
        return queries[0]

    def _type_before(self, assets: Sequence[str], column: str) -> exp.DataType | None:
        for asset in assets:
            types = {each.name: each.native_type for each in self._sql.asset(asset).columns}
            for name in matching(column, types):
                try:
                    return exp.DataType.build(types[name], dialect=self._code.dialect)
                except SqlglotError:
                    return None
        return None
