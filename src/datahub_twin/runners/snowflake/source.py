"""All the databases that one shadow stands for: which they are, and what they hold."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cache

from datahub_twin.errors import InputError
from datahub_twin.graphs import reachable
from datahub_twin.names import RelationName
from datahub_twin.phrases import counted, listed
from datahub_twin.runners.beside.databases import Boundary, OutsideShadow, databases_read_by
from datahub_twin.runners.beside.functions import Allowed, FunctionRules, Functions
from datahub_twin.runners.beside.live_source import LiveSource
from datahub_twin.runners.loading import GENERATED_ROWS
from datahub_twin.runners.protocol import Gap, Relation, RelationKind, StatementError
from datahub_twin.runners.snowflake.built_ins import BUILT_INS
from datahub_twin.runners.snowflake.clone import Clones
from datahub_twin.runners.snowflake.connection import Connection
from datahub_twin.runners.snowflake.functions import UserFunctions
from datahub_twin.runners.snowflake.privileges import Privileges
from datahub_twin.runners.snowflake.system_catalog import Description, describe
from datahub_twin.runners.snowflake.text import DIALECT, literal

_NOT_CLONED = (
    "Snowflake does not clone it, as with any external or hybrid table; copy it into an ordinary table,"
    f" {GENERATED_ROWS}, or add it to warehouse.allow to read it live"
)


@dataclass
class Source:
    relations: dict[RelationName, Relation] = field(default_factory=dict)
    hidden: list[Gap] = field(default_factory=list)
    """The views whose definitions the role cannot see."""
    others: list[str] = field(default_factory=list)
    """The databases to clone, besides the runner's own."""
    left_out: dict[str, str] = field(default_factory=dict)
    """Why a database that is named, or that a view reads, is not to be cloned."""

    def within(self, clones: Clones) -> tuple[Mapping[RelationName, Relation], list[Gap], Boundary]:
        """The relations that a shadow on these clones has, the gaps that stand for the rest, and its boundary."""
        boundary = Boundary(clones.others, self.left_out | clones.failures)
        hidden = {gap.relation: gap for gap in self.hidden}
        relations, gaps, not_cloned = {}, boundary.gaps(), dict.fromkeys(self.lacking_in(clones))
        for name, relation in self.relations.items():
            if name.database and name.database in boundary.left_out:
                gaps.append(Gap(str(name), boundary.left_out[name.database], name, chosen=True))
            elif name in hidden:
                gaps.append(hidden[name])
            elif name in not_cloned:
                gaps.append(Gap(str(name), _NOT_CLONED, name, chosen=True))
            else:
                relations[name] = relation
        if not_cloned:
            lacking = f"its clones lack {counted(len(not_cloned), 'table')}: {listed(not_cloned)}"
            gaps.append(Gap("The source", lacking))
        return relations, gaps, boundary

    def as_defined(self) -> tuple[Mapping[RelationName, Relation], list[Gap], Boundary]:
        """As `within`, for a shadow that makes each table anew from its definition."""
        boundary = Boundary(self.others, self.left_out)
        hidden = {gap.relation for gap in self.hidden}
        relations = {
            name: relation
            for name, relation in self.relations.items()
            if name not in hidden and name.database not in self.left_out
        }
        return relations, [*boundary.gaps(), *self.hidden], boundary

    def lacking_in(self, clones: Clones) -> list[RelationName]:
        """The tables that the clones of their databases do not have."""
        hidden = {gap.relation for gap in self.hidden}
        tables = (name for name, relation in self.relations.items() if relation.definition is None)
        cloned = (name for name in tables if name.database is None or name.database in clones.others)
        return [name for name in cloned if name not in clones.tables and name not in hidden]


def read_source(
    connection: Connection,
    own: str,
    named: Collection[str],
    configured: Collection[str],
    privileges: Callable[[], Privileges],
    *,
    generated: bool,
) -> Source:
    """Describe the runner's own database, the `named` ones, and those that their views read and that are safe to clone.

    One of the `configured` that the role cannot read is an error. Any other is left out, with the reason.
    For `generated` rows nothing is cloned, so a share is taken in too.
    """
    source = Source()

    def why_left_out(database: str) -> str | None:
        if not generated and (why := why_not_cloneable(connection, database)):
            return why
        # For a named database, such a grant stops the run instead.
        if database not in named and (writes := privileges().writes_in([database])):
            return f"Twin's role could change it, with {listed(writes)}; revoke that"
        return None

    def take_in(database: str) -> list[str]:
        if database != own and (why := why_left_out(database)):
            source.left_out[database] = why
            # The tables of a named database are assets, even where they cannot be shadowed.
            if database not in named:
                return []
        try:
            found = describe(connection, database, own)
        except StatementError as error:
            if database == own:
                raise
            unread = f"it cannot be read ({str(error).rstrip('.')})"
            if database in configured:
                fix = "Correct the name, or grant Twin's role USAGE on it."
                raise InputError(f"warehouse.databases names {database}, but {unread}.", fix) from None
            source.left_out.setdefault(database, f"{unread}; grant Twin's role USAGE on it")
            return []
        source.relations.update(found.relations)
        # A share's views cannot read this account's tables, so with generated rows each may stand as a table.
        if not (generated and found.gaps and _kind_of(connection, database) == "IMPORTED DATABASE"):
            source.hidden += found.gaps
        return [] if database in source.left_out else databases_read_by(found.relations.values())

    wanted = reachable([own, *named], take_in)
    source.others = [database for database in wanted if database != own and database not in source.left_out]
    return source


def live_source(connection: Connection, own: str, user_functions: UserFunctions, allowed: Allowed) -> LiveSource:
    """It describes a database when one of its relations is first looked up."""

    @cache
    def described(database: str) -> Description:
        try:
            return describe(connection, database, own)
        except StatementError as error:
            raise OutsideShadow(f"it reads the database {database}, which cannot be examined ({error})") from None

    def look_up(name: RelationName) -> Relation | None:
        found = described(name.database or own)
        if name in found.hidden_views:
            return replace(found.relations[name], kind=RelationKind.VIEW)
        return found.relations.get(name)

    rules = FunctionRules(DIALECT, BUILT_INS, own, "PUBLIC", bodies_use_own_schema=True)
    return LiveSource(DIALECT, own, look_up, Functions(rules, user_functions.definitions, allowed), allowed)


def why_not_cloneable(connection: Connection, database: str) -> str | None:
    """The reason, and what helps, if it is a share or another kind of database that Snowflake does not clone."""
    if (kind := _kind_of(connection, database)) == "STANDARD":
        return None
    return (
        f"Snowflake clones no {kind.lower()}; copy the tables that you need into an ordinary database,"
        f" or {GENERATED_ROWS}"
    )


def _kind_of(connection: Connection, database: str) -> str:
    rows = connection.show(f"show databases like {literal(database)}")
    return next((row.get("kind") for row in rows if row["name"] == database), None) or "STANDARD"
