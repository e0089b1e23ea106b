"""Compares a feature's source columns with the tables as they are now."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from datahub_twin.estate.ml_sources import Need, Rule
from datahub_twin.estate.ml_tables import Source, Table, columns_named
from datahub_twin.estate.urns import dataset_key
from datahub_twin.ghosts import types
from datahub_twin.ghosts.catalog import CatalogTables
from datahub_twin.ghosts.findings import FeatureStatus, Origin, SourceCheck
from datahub_twin.ghosts.renames import Columns, guess_rename
from datahub_twin.ghosts.schemas import Absent, CatalogSchemas, Present, Schemas, TableState, Unknown
from datahub_twin.ghosts.store import ColumnBaseline, Store
from datahub_twin.names import matching

GHOSTED, TYPE_CHANGED, UNVERIFIABLE, OK = FeatureStatus
_HOW_TO_MAP = "Set its property sourceField, or map it under ghosts.features."


@dataclass(frozen=True)
class ColumnChecker:
    schemas: Schemas
    catalog: CatalogTables
    store: Store
    _looks: dict[Table, TableState] = field(default_factory=dict)

    def check(
        self, sources: Sequence[Source], baselines: Mapping[str, ColumnBaseline], *, accept: bool
    ) -> tuple[list[SourceCheck], dict[str, ColumnBaseline]]:
        """Return the checks, and the baselines to remember. `accept` takes the types as they are now."""
        checks, kept = [], dict[str, ColumnBaseline]()
        for source in sources:
            candidates = [_ColumnInTable(self, source, table, baselines, accept) for table in source.tables]
            # Of several tables, the column belongs to those that have it or ever had it.
            if holders := [each for each in candidates if each.has_or_had_column]:
                checks += [each.check() for each in holders]
                kept |= {each.key: each.baseline for each in holders if each.baseline}
            else:
                checks += _found_nowhere(source, candidates)
        return list(dict.fromkeys(checks)), kept

    def check_missing(self, source: Source, table: Table) -> SourceCheck:
        """Return the check of a table that is absent, or cannot be seen."""
        return _ColumnInTable(self, source, table, {}, accept=False).check()

    def has_or_had(self, source: Source, baselines: Mapping[str, ColumnBaseline]) -> bool:
        return any(_ColumnInTable(self, source, table, baselines, False).has_or_had_column for table in source.tables)

    def baseline_keys(self, source: Source) -> list[str]:
        return [_baseline_key(source, table) for table in source.tables]

    def look(self, table: Table) -> TableState:
        if table not in self._looks:
            self._looks[table] = self.schemas.look(table)
        return self._looks[table]

    def remember_schemas(self) -> None:
        for table, look in self._looks.items():
            if isinstance(look, Present):
                self.store.saw(_key(table), look.columns)

    def known_schemas(self, table: Table) -> list[Columns]:
        """As Twin has seen it, newest first, and as the catalog has it."""
        return [*self.store.schemas(_key(table)), *filter(None, [table.columns])]


def _key(table: Table) -> str:
    return str(table.place)


def _baseline_key(source: Source, table: Table) -> str:
    """A column that is both a feature's own and a need has a baseline for each, as only the first is declared."""
    key = f"{_key(table)} {source.column}"
    return f"{key} needed {source.claim.type}".rstrip() if isinstance(source.claim, Need) else key


def _found_nowhere(source: Source, candidates: Sequence["_ColumnInTable"]) -> list[SourceCheck]:
    """Check a column that no table has. It is a ghost only if every table that might have it could be seen."""
    if unseen := [each for each in candidates if not isinstance(each.look, Present)]:
        checks = [each.check() for each in unseen]
        if any(check.status is UNVERIFIABLE for check in checks):
            return [check for check in checks if check.status is UNVERIFIABLE]
    if source.claim.rule is Rule.NAME or not source.column:
        why = "No column is declared for it, and none has its name." if source.column else "Feast's query is unclear."
        detail = f"Mapping unknown. {why} {_HOW_TO_MAP}"
        return [each.result(UNVERIFIABLE, detail, column=None, rule=None) for each in candidates]
    if candidates and not source.outside:
        return [each.check() for each in candidates]
    if elsewhere := ", ".join(dataset_key(each).name or each for each in source.outside):
        detail = f"No table in scope has {source.column}, and Twin cannot see {elsewhere}."
    else:
        detail = f"Nothing says which table has {source.column}. Name it under ghosts.features."
    rule = source.claim.rule
    return [SourceCheck(dataset=elsewhere, column=source.column, rule=rule, status=UNVERIFIABLE, detail=detail)]


class _ColumnInTable:
    """One column in one table."""

    def __init__(
        self,
        checker: ColumnChecker,
        source: Source,
        table: Table,
        baselines: Mapping[str, ColumnBaseline],
        accept: bool,
    ) -> None:
        self._checker, self._claim, self._table, self._column = checker, source.claim, table, source.column
        self._name, self._accept = f"{table.name}.{source.column}", accept
        self.look = checker.look(table)
        self.key = _baseline_key(source, table)
        self._now = self._in(self.look.columns) if isinstance(self.look, Present) else []
        self._in_catalog = columns_named(self._column, table.columns or {})
        # To accept that a column has gone is to forget that it was there.
        forget = accept and not self._now and not isinstance(self.look, Unknown)
        self.baseline = None if forget else baselines.get(self.key)
        self.has_or_had_column = bool(self._column and (self._now or self._in_catalog or self.baseline))

    def check(self) -> SourceCheck:
        if isinstance(self.look, Unknown):
            return self.result(UNVERIFIABLE, self.look.why)
        if isinstance(self.look, Absent):
            if self.baseline or self._checker.known_schemas(self._table):
                return self.result(GHOSTED, f"The table {self._table.name} is gone.", table_gone=True)
            detail = f"There is no table {self._table.name}, and no schema in the catalog shows that there ever was."
            return self.result(UNVERIFIABLE, detail)
        if not self._now:
            return self._gone(self.look.columns)
        if len(self._now) > 1:
            return self.result(UNVERIFIABLE, f"{self._name} is ambiguous: it could be {' or '.join(self._now)}.")
        column, found = self._now[0], self.look.columns[self._now[0]]
        if column in self.look.denied:
            return self.result(UNVERIFIABLE, f"Permission denied: Twin's role may not read {self._name}.")
        if column.casefold() != self._column.casefold():
            return self._nested(column, self.look.columns)
        return self._typed(found)

    def result(self, status: FeatureStatus, detail: str, **facts: Any) -> SourceCheck:
        table = self._table
        about = {"dataset": table.name, "urns": table.urns, "owners": table.owners}
        claimed = {"column": self._column or None, "rule": self._claim.rule}
        return SourceCheck.model_validate({**about, **claimed, "status": status, "detail": detail, **facts})

    def _in(self, columns: Columns) -> list[str]:
        # A catalog may have folded the names.
        is_live = not isinstance(self._checker.schemas, CatalogSchemas)
        if is_live and isinstance(self._claim, Need) and self._claim.exact:
            return [self._column] if self._column in columns else []
        found = columns_named(self._column, columns)
        if found and found != [self._column]:
            # A column of its own that differs only in letter case does not stand in for it.
            with_exact_name = [schema for schema in self._checker.known_schemas(self._table) if self._column in schema]
            return [
                n for n in found if n.casefold() != self._column.casefold() or not any(n in s for s in with_exact_name)
            ]
        return found

    def _gone(self, now: Columns) -> SourceCheck:
        earlier = self._checker.known_schemas(self._table)
        if not any(matching(self._column, schema) for schema in earlier):
            earlier = self._checker.catalog.past_schemas(self._table)
        expected = self.baseline.type if self.baseline else self._claim.type
        guess = guess_rename(self._column, expected, now, earlier)
        renamed = f" It may have been renamed to {guess} (a guess)." if guess else ""
        return self.result(GHOSTED, f"{self._name} is gone.{renamed}", renamed_to=guess, expected_type=expected or None)

    def _nested(self, outer: str, now: Columns) -> SourceCheck:
        if any(name.startswith(f"{outer}.") for name in now):
            return self._gone(now)
        inside = f"{self._name} lies inside the {now[outer]} column {outer}, and no schema lists what that holds."
        return self.result(UNVERIFIABLE, inside)

    def _typed(self, found: str) -> SourceCheck:
        declared = self._claim.type
        if self.baseline is None or self.baseline.declared != declared or not self.baseline.type:
            self.baseline = ColumnBaseline(type=self._first_seen(found), origin=Origin.FIRST_SEEN, declared=declared)
        expected, origin = self.baseline.type, self.baseline.origin
        # Feast's type is the feature's, not the column's: it only tells which columns cannot serve.
        converted = self._claim.rule is Rule.FEAST and types.converts(found, declared)
        if origin is not Origin.ACCEPTED and types.comparable(declared, found) and not converted:
            expected, origin = declared, Origin.DECLARED
        if not found:
            return self.result(UNVERIFIABLE, f"The catalog gives no type for {self._name}.")
        fit = types.compare(expected, found)
        if isinstance(self._claim, Need):
            fit = types.TypeFit(not self._claim.typed or types.alike(expected, found))
        if self._accept and (fit.remark or not fit.fits):
            self.baseline = ColumnBaseline(type=found, origin=Origin.ACCEPTED, declared=declared)
            expected, origin, fit = found, Origin.ACCEPTED, types.TypeFit(True)
        facts = {"expected_type": expected, "type_origin": origin, "found_type": found}
        if not fit.fits:
            return self.result(TYPE_CHANGED, f"{self._name} is now {found}, but was {origin} as {expected}.", **facts)
        if declared and not types.is_known(declared) and not types.compare(declared, found).fits:
            unknown = f"Twin does not know the declared type {declared}, so it holds {self._name} to {expected}."
            return self.result(OK, unknown, **facts)
        return self.result(OK, f"{self._name} {fit.remark}." if fit.remark else "", **facts)

    def _first_seen(self, found: str) -> str:
        """Return the type to expect from now on: the catalog's if it differs, since that is from before the change."""
        if self.baseline is None and len(self._in_catalog) == 1 and self._table.columns:
            recorded = self._table.columns[self._in_catalog[0]]
            if types.comparable(recorded, found) and types.compare(recorded, found) != types.TypeFit(True):
                return recorded
        return found
