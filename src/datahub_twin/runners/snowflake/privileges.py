"""What Twin's role may do, by its own grants and by those of every role that it inherits."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from datahub_twin.errors import WarehouseError
from datahub_twin.graphs import reachable
from datahub_twin.phrases import listed
from datahub_twin.runners.beside.failures import reported
from datahub_twin.runners.snowflake.connection import Connection
from datahub_twin.runners.snowflake.text import parts_of, quoted

_ONLY_READ = ("USAGE", "SELECT", "REFERENCES", "MONITOR", "READ")
_ROLES = {"ROLE": "role", "DATABASE_ROLE": "database role", "DATABASE ROLE": "database role"}


@dataclass(frozen=True)
class Privileges:
    role: str
    on_account: frozenset[str]
    writes: Mapping[str, set[str]]
    """For each database, the grants with which the role could change it."""
    has_secondary_roles: bool = False
    """Whether the session has other roles that it cannot leave. Their grants count as the role's."""

    @classmethod
    def read(cls, connection: Connection) -> Self:
        with reported("Reading the role's grants"):
            role = connection.run("select current_role()").rows[0][0]
            grants = _grants_to(connection, [f"role {quoted(role)}", f"role {quoted('PUBLIC')}"])
            secondary = _secondary_holders(connection) if connection.session.keeps_secondary_roles else []
            # Only the primary role creates.
            grants += [each for each in _grants_to(connection, secondary) if each["privilege"] != "CREATE DATABASE"]
        on_account, writes = set(), defaultdict(set)
        for grant in grants:
            privilege, kind, name = grant["privilege"], grant["granted_on"], parts_of(grant["name"])
            if kind == "ACCOUNT":
                on_account.add(privilege)
            elif privilege not in _ONLY_READ and (len(name) > 1 or kind == "DATABASE"):
                writes[name[0]].add(f"{privilege} on {grant['name']}")
        return cls(role, frozenset(on_account), dict(writes), bool(secondary))

    @property
    def creates_databases(self) -> bool:
        return "CREATE DATABASE" in self.on_account

    def writes_in(self, databases: Iterable[str]) -> list[str]:
        """The grants with which the role could change any of these databases."""
        found = {grant for database in databases for grant in self.writes.get(database, ())}
        if "MANAGE GRANTS" in self.on_account:
            found.add("MANAGE GRANTS")
        return sorted(found)

    def require_read_only(self, databases: Iterable[str]) -> None:
        if not (writes := self.writes_in(databases)):
            return
        who = f"The role {self.role}"
        fix = "Name a role in warehouse.url that has only USAGE, SELECT and MONITOR there, and CREATE DATABASE."
        if self.has_secondary_roles:
            who += ", with the secondary roles that this connection cannot leave,"
            fix += " Set the user's DEFAULT_SECONDARY_ROLES to ()."
        raise WarehouseError(f"{who} could change the source: it has {listed(writes)}.", fix)


def _secondary_holders(connection: Connection) -> list[str]:
    """Whose grants the session has besides its role's, each as `SHOW GRANTS TO` takes it."""
    text, user = connection.run("select current_secondary_roles(), current_user()").rows[0]
    try:
        state = json.loads(text)
        roles, value = state["roles"], state["value"]
    except (ValueError, TypeError, KeyError):
        cause = f"The session cannot leave its secondary roles, and Snowflake names them as {text!r}."
        raise WarehouseError(cause, "Log in with a key pair, whose session can.") from None
    holders = [f"role {quoted(*parts_of(name.strip()))}" for name in roles.split(",") if name.strip()]
    # With ALL, what was granted to the user directly holds too.
    return [*holders, f"user {quoted(user)}"] if value == "ALL" else holders


def _grants_to(connection: Connection, holders: Iterable[str]) -> list[dict[str, Any]]:
    """The grants to these holders, and to each role that they inherit."""
    grants: list[dict[str, Any]] = []

    def inherited_by(holder: str) -> list[str]:
        # A user's rows for its roles may have no privilege. Those that are active are holders already.
        rows = [row for row in connection.show(f"show grants to {holder}") if row.get("privilege")]
        if holder.startswith("user "):
            rows = [row for row in rows if row["granted_on"] != "ROLE"]
        grants.extend(rows)
        return [role for row in rows if (role := _granted_role(row, holder))]

    reachable(holders, inherited_by)
    return grants


def _granted_role(grant: Mapping[str, Any], holder: str) -> str | None:
    """The role that a grant gives to its holder, unless it is one of the database SNOWFLAKE, which holds no source."""
    kind, name = _ROLES.get(grant["granted_on"]), parts_of(grant["name"])
    if not kind or grant["privilege"] != "USAGE" or name[:-1] == ["SNOWFLAKE"]:
        return None
    if kind == "role" or len(name) > 1:
        return f"{kind} {quoted(*name)}"
    if holder.startswith("database role "):
        return f"{kind} {quoted(parts_of(holder.removeprefix('database role '))[0], *name)}"
    # Snowflake's own grants have no grantor.
    if grant.get("granted_by") in ("", "SNOWFLAKE"):
        return None
    cause = f"The {holder} has the database role {grant['name']}, whose database Snowflake does not name."
    raise WarehouseError(cause, "Twin cannot read that role's grants. Revoke it, or name another role.")
