"""What hangs on the row type of a table or a view, as `create function total(raw.orders)` does.

A relation that takes another's place has a type of its own. So such functions and casts are created anew for it. What
must keep the old type, such as another table's column or an aggregate, gets casts between the two.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from datahub_twin.hashing import digest
from datahub_twin.names import RelationName
from datahub_twin.runners.postgres.session import RETIRED_PREFIX, Session
from datahub_twin.runners.postgres.system_catalog import NOT_FROM_EXTENSION, OWN_PREFIX, USER_SCHEMA
from datahub_twin.runners.postgres.text import quoted
from datahub_twin.runners.protocol import StatementError

_OLD_FUNCTIONS = f"{OWN_PREFIX}old_functions"
_DEPENDS_ON_ROWS = """pg_class c join pg_namespace n on n.oid = c.relnamespace join pg_type t on t.oid = c.reltype
join pg_depend d on d.refclassid = 'pg_type'::regclass and d.refobjid in (t.oid, t.typarray) and d.deptype = 'n'"""
# Views are left out, since they are rebuilt. Functions come before the casts that use them.
_USERS = f"""
select distinct n.nspname, c.relname, p.oid, p.pronamespace::regnamespace::text, p.proname, pg_get_userbyid(p.proowner),
       coalesce(pg_get_functiondef(p.oid), (
           select format('create cast (%s as %s) with %s %s', castsource::regtype, casttarget::regtype,
                         case castfunc when 0 then 'inout' else 'function ' || castfunc::regprocedure end,
                         case castcontext when 'i' then 'as implicit' when 'a' then 'as assignment' end)
           from pg_cast k where (k.tableoid, k.oid) = (d.classid, d.objid)))
from {_DEPENDS_ON_ROWS}
left join pg_proc p on (p.tableoid, p.oid) = (d.classid, d.objid) and p.prokind <> 'a'
where c.relkind <> 'c' and {USER_SCHEMA} and {NOT_FROM_EXTENSION} and d.classid <> 'pg_rewrite'::regclass
  and not exists (select from pg_class v where (v.tableoid, v.oid) = (d.classid, d.objid) and v.relkind in ('v', 'm'))
order by 1, 2, 3, 7
"""
_ON_A_RETIRED_TYPE = f"""
select distinct p.oid, p.oid::regprocedure::text from {_DEPENDS_ON_ROWS}
join pg_proc p on (p.tableoid, p.oid) = (d.classid, d.objid) and p.prokind <> 'a'
where starts_with(n.nspname, '{RETIRED_PREFIX}') and p.pronamespace = %s::regnamespace and p.proname = %s
"""
_RETIRED_NAMESAKES = f"""
select c.oid::regclass::text, c.relnatts = (select relnatts from pg_class where oid = to_regclass(%s))
from pg_class c join pg_namespace n on n.oid = c.relnamespace
where starts_with(n.nspname, '{RETIRED_PREFIX}') and c.relname = %s and c.reltype <> 0
"""


@dataclass
class _Users:
    functions: list[tuple[str, str]] = field(default_factory=list)
    """Each one's quoted schema, and its name."""
    definitions: list[tuple[str | None, str]] = field(default_factory=list)
    """The statements that create the functions and casts, each with the role that runs it."""
    keep_the_old_type: bool = False


@dataclass(frozen=True)
class RowTypes:
    _users: Mapping[RelationName, _Users]

    @classmethod
    def read(cls, session: Session) -> "RowTypes":
        users: dict[RelationName, _Users] = defaultdict(_Users)
        with session.savepoint({"search_path": "''"}) as mark:
            mark.undo()
            for schema, table, _, function_schema, function, owner, definition in session.rows(_USERS):
                found = users[RelationName(schema, table)]
                if function:
                    found.functions.append((function_schema, function))
                if definition:
                    found.definitions.append((owner, definition))
                else:
                    found.keep_the_old_type = True
        return cls(dict(users))

    def joined_by(self, later: "RowTypes") -> "RowTypes":
        """Add what was read later. By then, what keeps an old type no longer shows as hanging on the relation."""
        return RowTypes({**later._users, **self._users})

    def follow(self, session: Session, names: Iterable[RelationName]) -> None:
        """Make all that hung on these relations work with those that have their names now."""
        for name in names:
            if name in self._users and session.kind_of(name):
                with session.savepoint({"search_path": "''", "check_function_bodies": "off"}):
                    _follow(session, name, self._users[name])
                    session.run("reset search_path; reset check_function_bodies")


def _follow(session: Session, name: RelationName, users: _Users) -> None:
    session.run(f"create schema if not exists {_OLD_FUNCTIONS}")
    for function in users.functions:
        for oid, signature in session.rows(_ON_A_RETIRED_TYPE, *function):
            # The views that call it hold on to it, wherever it goes.
            session.run(f"alter routine {signature} rename to {OWN_PREFIX}{oid}")
            session.run(f"alter routine {function[0]}.{OWN_PREFIX}{oid} set schema {_OLD_FUNCTIONS}")
    for owner, definition in users.definitions:
        _try(session, f"set local role {quoted(owner)}; {definition}\n; reset role" if owner else definition)
    if users.keep_the_old_type:
        for old, has_as_many_columns in session.rows(_RETIRED_NAMESAKES, quoted(*name), name.table):
            for source, target in ((old, quoted(*name)), (quoted(*name), old)):
                _try(session, _cast(source, target, by_position=has_as_many_columns))


def _cast(source: str, target: str, *, by_position: bool) -> str:
    if by_position:
        return f"create cast ({source} as {target}) with inout as implicit"
    function = f"{_OLD_FUNCTIONS}.{quoted(digest(target)[:32])}({source})"
    return (
        f"create function {function} returns {target} stable strict"
        f" return jsonb_populate_record(null::{target}, to_jsonb($1));"
        f" create cast ({source} as {target}) with function {function} as implicit"
    )


def _try(session: Session, statement: str) -> None:
    """It may exist already, or name something else that is gone. Whatever needs it then says so."""
    with suppress(StatementError), session.savepoint():
        session.run(statement)
