"""Deciding, before a statement goes to the source, whether all that it could run there is known to be harmless.

A read-only transaction does not stop `dblink_exec`, a foreign table or an advisory lock. Even EXPLAIN runs functions.
So the statement's names are looked up in Postgres's catalog, and each counts as everything that it could mean.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Literal

from datahub_twin.graphs import reachable
from datahub_twin.runners.postgres import statements
from datahub_twin.runners.postgres.connection import Connection
from datahub_twin.runners.postgres.harmless import HARMLESS, HARMLESS_FOR_A_TYPE
from datahub_twin.runners.postgres.system_catalog import FIRST_USER_OID

# A setting is taken back with its statement. A prepared statement or a lock would not be.
_READING = ("select", "with", "values", "table", "show", "set", "reset")
_FIRST_WORD = re.compile(r"[\s(]*(\w*)")
_ESCAPED_NAME = re.compile(r"(?i)(?<![\w$])u&\?")

# Each of these queries gives the kinds and numbers of what may be used.
# `x.f` can mean `f(x)`. Nothing but its symbol shows an operator on built-in types, and nothing at all such a cast.
_NAMED = f"""
with named as (select * from unnest(%(before)s::name[], %(names)s::name[], %(called)s::bool[]) n(before, name, called))
select 'function', p.oid from named join pg_proc p on p.proname = name join pg_namespace n on n.oid = p.pronamespace
where (called and (n.nspname = before or before is null and n.nspname = any(current_schemas(true)))
       or before is not null and p.pronargs > 0 and p.pronargs - p.pronargdefaults <= 1
          and n.nspname = any(current_schemas(true)))
  and not {HARMLESS}
union select 'relation', c.oid from named join pg_class c on c.relname = name
join pg_namespace n on n.oid = c.relnamespace
where c.oid >= {FIRST_USER_OID} and (n.nspname = before or before is null and pg_table_is_visible(c.oid))
union select 'type', t.oid from named join pg_type t on t.typname = name join pg_namespace n on n.oid = t.typnamespace
where t.oid >= {FIRST_USER_OID} and (n.nspname = before or before is null and pg_type_is_visible(t.oid))
union select 'function', p.oid from pg_operator o join pg_proc p on p.oid = o.oprcode
where o.oid >= {FIRST_USER_OID} and greatest(oprleft, oprright) < {FIRST_USER_OID}
  and (strpos(%(code)s, oprname) > 0 or oprname ~ '^([<=>]+|!?~~?[*]?)$') and not {HARMLESS_FOR_A_TYPE}
union select 'function', p.oid from pg_cast c join pg_proc p on p.oid = c.castfunc
where c.oid >= {FIRST_USER_OID} and greatest(castsource, casttarget) < {FIRST_USER_OID} and not {HARMLESS_FOR_A_TYPE}
"""
# Postgres keeps views, policies and checks as parsed trees. Unlike pg_depend, these name built-in functions too.
_IN_TREES = f"""
select case field[1] when 'relid' then 'relation' when 'resulttype' then 'type' else 'function' end, field[2]::oid
from trees, regexp_matches(tree::text, ':(relid|resulttype|funcid|opfuncid|aggfnoid|winfnoid|tsmhandler) ([0-9]+)', 'g')
     field
where field[1] not in ('relid', 'resulttype') or field[2]::oid >= {FIRST_USER_OID}
"""
_BELOW = {
    "relation": f"""
with trees(tree) as (
    select ev_action from pg_rewrite join pg_class c on c.oid = ev_class
    where c.oid = %(oid)s::oid and c.relkind = 'v' and ev_type = '1'
    union all select polqual from pg_policy
    where polrelid = %(oid)s::oid and polcmd in ('r', '*')
      and (row_security_active(polrelid) or exists (select from pg_depend d where d.refobjid = polrelid
           and d.classid = 'pg_rewrite'::regclass)))
{_IN_TREES}
union select 'relation', inhrelid from pg_inherits where inhparent = %(oid)s::oid
union select 'type', reltype from pg_class where oid = %(oid)s::oid
""",
    "type": f"""
with trees(tree) as (select conbin from pg_constraint where contypid = %(oid)s::oid)
{_IN_TREES}
union select 'type', part from pg_type t,
    unnest(array[typelem, typbasetype] || array(select atttypid from pg_attribute where attrelid = typrelid)) part
where t.oid = %(oid)s::oid and part >= {FIRST_USER_OID}
union select 'function', p.oid from pg_proc p
where p.oid in (select oprcode::oid from pg_operator where %(oid)s::oid in (oprleft, oprright)
                union select castfunc from pg_cast where %(oid)s::oid in (castsource, casttarget))
  and not {HARMLESS_FOR_A_TYPE}
""",
}
# The schema, the name, and what to call it if it is not known to be harmless in itself.
_ABOUT = {
    "function": f"""select nspname, proname, case when not {HARMLESS} then 'function' end
        from pg_proc p join pg_namespace n on n.oid = pronamespace where p.oid = %s::oid""",
    "relation": """select nspname, relname, case when relkind = 'f' then 'foreign table' end
        from pg_class c join pg_namespace n on n.oid = relnamespace where c.oid = %s::oid""",
    "type": """select nspname, typname, null
        from pg_type t join pg_namespace n on n.oid = typnamespace where t.oid = %s::oid""",
}


@dataclass(frozen=True)
class _Used:
    kind: Literal["function", "relation", "type"]
    oid: int


@dataclass(frozen=True)
class _Description:
    name: str
    is_allowed: bool
    risk: str | None


class Guard:
    def __init__(self, snapshot: Connection, allowed: Collection[str]) -> None:
        """`allowed` has names with or without their schema. Nothing below an allowed view is looked at."""
        self._snapshot = snapshot
        self._allowed = {name.casefold() for name in allowed}
        self._about = cache(self._look_up)
        self._below = cache(self._look_below)

    def objection_to(self, statement: str) -> str | None:
        """Say why one statement must not be sent; None if it may be."""
        code = statements.code_of(statement)
        word = _FIRST_WORD.findall(code)[0].lower()
        if word not in _READING:
            return f"{word.upper() or 'it'} is not a query, and only queries run on the source"
        if _ESCAPED_NAME.search(code):
            return "it spells a name or a text with U&, which Twin does not read"
        for named in self._named_in(statement, code):
            for used in reachable([named], self._below):
                about = self._about(used)
                if about.risk and not about.is_allowed:
                    through = "" if used == named else f", which {self._about(named).name} uses,"
                    return (
                        f"the {about.risk} {about.name}{through} is not known to be harmless on the source;"
                        f" if it is, add {about.name} to warehouse.allow"
                    )
        return None

    def _named_in(self, statement: str, code: str) -> Iterator[_Used]:
        names = list(dict.fromkeys(statements.names_in(statement)))
        parameters = {
            "before": [name.before for name in names],
            "names": [name.text for name in names],
            "called": [name.is_called for name in names],
            "code": code,
        }
        for row in sorted(self._snapshot.execute(_NAMED, parameters)):
            yield _Used(*row)

    def _look_up(self, used: _Used) -> _Description:
        schema, name, risk = self._snapshot.execute(_ABOUT[used.kind].encode(), [used.oid]).fetchall()[0]
        qualified = f"{schema}.{name}"
        return _Description(qualified, not self._allowed.isdisjoint({name.casefold(), qualified.casefold()}), risk)

    def _look_below(self, used: _Used) -> list[_Used]:
        if used.kind == "function" or self._about(used).is_allowed:
            return []
        return [_Used(*row) for row in sorted(self._snapshot.execute(_BELOW[used.kind].encode(), {"oid": used.oid}))]
