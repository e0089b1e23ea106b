"""The functions that are known to do nothing but compute and read, as conditions on `pg_proc p`."""

from datahub_twin.runners.postgres.system_catalog import FIRST_USER_OID

_VOLATILE = """
    random random_normal array_sample array_shuffle clock_timestamp timeofday current_query bernoulli system
    gen_random_uuid uuidv4 uuidv7 uuid_generate_v1 uuid_generate_v4 pg_is_in_recovery
    pg_partition_tree pg_partition_ancestors
    pg_relation_size pg_table_size pg_indexes_size pg_total_relation_size pg_database_size
"""
# Postgres calls these stable, but they read whichever table they are told to, or use up a transaction id.
_NOT_AS_DECLARED = "_to_xml|^(txid_current|pg_current_xact_id)$"
_EXTENSIONS = """
    btree_gin btree_gist citext cube earthdistance fuzzystrmatch hstore intarray isn ltree pg_trgm pgcrypto postgis seg
    unaccent uuid-ossp vector
"""


def _one_of(words: str) -> str:
    return f"any('{{{','.join(words.split())}}}')"


_EXTENSION = """(
    select x.extname from pg_depend d join pg_extension x on x.oid = d.refobjid
    where d.classid = 'pg_proc'::regclass and d.objid = p.oid and d.deptype = 'e')"""

HARMLESS = f"""(
    (p.oid < {FIRST_USER_OID} or coalesce({_EXTENSION} = {_one_of(_EXTENSIONS)}, false))
    and (p.provolatile <> 'v' or p.proname = {_one_of(_VOLATILE)}) and p.proname !~ '{_NOT_AS_DECLARED}')"""

HARMLESS_FOR_A_TYPE = f"""({HARMLESS} or p.provolatile = 'i' and {_EXTENSION} is not null
    and p.prolang in (select oid from pg_language where lanname in ('c', 'internal')))"""
"""For the function of an operator or a cast. The immutable C functions of any extension pass too."""
