"""The user's functions in a shadow."""

from datahub_twin.hashing import digest
from datahub_twin.runners.postgres.session import Session
from datahub_twin.runners.postgres.system_catalog import USER_SCHEMA

# A function that is written with `return` or `begin atomic` is stored only as a tree.
_BODY = "case when prosrc = '' then pg_get_functiondef(p.oid) else prosrc end"
_HASHES = f"""
select n.nspname, proname, md5(concat({_BODY}, pg_get_expr(proargdefaults, 0)))
from pg_proc p join pg_namespace n on n.oid = pronamespace where {USER_SCHEMA} order by 1, 2, 3
"""
_BODIES = f"""
select proname, {_BODY}
from pg_proc p join pg_namespace n on n.oid = pronamespace where {USER_SCHEMA} and prokind = 'f'
"""


def hash_of_all(session: Session) -> str:
    return digest(session.rows(_HASHES))


def bodies(session: Session) -> list[tuple[str, str]]:
    """Return each one's name, without its schema, and its text."""
    return session.rows(_BODIES)
