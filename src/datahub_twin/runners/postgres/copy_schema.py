"""Copying the source's definitions with pg_dump, leaving out whatever could act by itself or reach back."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from psycopg.sql import SQL

from datahub_twin.errors import WarehouseError
from datahub_twin.names import RelationName
from datahub_twin.runners.postgres.binaries import Binaries
from datahub_twin.runners.postgres.connection import Address, Connection
from datahub_twin.runners.postgres.extensions import REACHING_OUT
from datahub_twin.runners.postgres.snapshot import recovery_conflict
from datahub_twin.runners.postgres.system_catalog import CHUNK_PATTERNS, FIRST_USER_OID
from datahub_twin.runners.postgres.text import quoted
from datahub_twin.runners.protocol import Gap
from datahub_twin.scratch import scratch_folder

# What is copied, by pg_dump's word for it. So triggers, rules, policies, foreign keys, foreign tables and servers,
# publications and subscriptions are not.
_COPIED = re.compile(
    r"(?P<id>\d+); (?P<catalog>\d+) (?P<oid>\d+) (?P<kind>SCHEMA|EXTENSION|TYPE|SHELL TYPE|DOMAIN|COLLATION|CAST"
    r"|FUNCTION|PROCEDURE|AGGREGATE|OPERATOR|TEXT SEARCH \w+|SEQUENCE|TABLE|VIEW|MATERIALIZED VIEW"
    r"|DEFAULT(?! ACL)|CONSTRAINT|INDEX) (?P<name>.*)"
)
# A rule named _RETURN is the body of a view that pg_dump had to create in two steps.
_VIEW_BODY = re.compile(r"\d+; \d+ \d+ RULE .* _RETURN \S+")
# These find only most of the nearest rows, and others after each build. Without them, a query finds all.
_APPROXIMATE_INDEXES = """
select c.oid::text from pg_class c join pg_am a on a.oid = c.relam where a.amname in ('hnsw', 'ivfflat', 'diskann')
"""
_UNTRUSTED = f"""
select p.oid, p.oid::regprocedure::text, l.lanname from pg_proc p join pg_language l on l.oid = p.prolang
where not l.lanpltrusted and p.oid >= {FIRST_USER_OID}
  and not exists (select from pg_depend e where e.classid = p.tableoid and e.objid = p.oid and e.deptype in ('e', 'i'))
"""
_FAILURE = re.compile(r"[Ff]rom TOC entry (\d+);.*\n.*?ERROR: +(.*)")


@dataclass(frozen=True)
class SchemaDump:
    """The definitions, of which indexes and constraints are restored once the rows are in."""

    binaries: Binaries
    archive: Path
    entries: dict[str, str]
    """The lines of the archive's listing that are restored, by their ids."""
    left_out: tuple[Gap, ...]

    def restore(self, shadow: Address, section: str) -> list[Gap]:
        listing = self.archive.with_suffix(".list")
        listing.write_text("\n".join(self.entries.values()) + "\n")
        # Only a verbose run says which entry an error belongs to.
        options = [
            "--verbose",
            "--no-owner",
            "--no-acl",
            "--no-tablespaces",
            f"--section={section}",
            f"--use-list={listing}",
        ]
        done = shadow.run(self.binaries["pg_restore"], [*options, str(self.archive)])
        failures = dict(reversed(_FAILURE.findall(done.stderr)))
        if done.returncode and not failures and "errors ignored" not in done.stderr:
            raise WarehouseError(
                f"Restoring the source's definitions into the shadow failed: {done.stderr.strip()[-600:]}"
            )
        if section == "post-data":
            return []  # An index or a constraint changes no result, and its error may quote a row.
        return [Gap(_subject(self.entries.get(entry, "")), reason) for entry, reason in failures.items()]


@contextmanager
def dump_schema(
    binaries: Binaries, source: Address, snapshot: Connection, unreadable: Sequence[RelationName]
) -> Iterator[SchemaDump]:
    """Dump the definitions as `snapshot` sees them. pg_dump cannot lock the `unreadable` tables, so skips them."""
    exported = snapshot.execute("select pg_export_snapshot()").fetchall()[0][0]
    untrusted = {str(oid): (name, language) for oid, name, language in snapshot.execute(_UNTRUSTED)}
    approximate = {oid for (oid,) in snapshot.execute(_APPROXIMATE_INDEXES)}
    with scratch_folder("schema") as folder:
        archive = folder / "schema.dump"
        options = ["--schema-only", "--format=custom", "--no-subscriptions", "--lock-wait-timeout=60s"]
        options += [f"--exclude-table={quoted(*name)}" for name in unreadable]
        options += [f"--exclude-table={pattern}" for pattern in CHUNK_PATTERNS]
        done = source.run(binaries["pg_dump"], [*options, f"--snapshot={exported}", f"--file={archive}"])
        if done.returncode and "conflict with recovery" in done.stderr:
            raise recovery_conflict()
        if done.returncode:
            # If the source is gone, or has ended the snapshot, this says why.
            snapshot.execute("select")
            raise WarehouseError(f"pg_dump could not read the source's definitions: {done.stderr.strip()[:600]}")
        entries, gaps = {}, []
        for line in source.run(binaries["pg_restore"], ["--list", str(archive)], connect=False).stdout.splitlines():
            entry = _COPIED.fullmatch(line)
            if entry and entry["kind"] == "EXTENSION" and REACHING_OUT.fullmatch(entry["name"].split()[1]):
                continue
            if entry and entry["kind"] == "INDEX" and entry["oid"] in approximate:
                continue
            if entry and entry["kind"] in ("FUNCTION", "PROCEDURE") and entry["oid"] in untrusted:
                name, language = untrusted[entry["oid"]]
                gaps.append(Gap(f"function {name}", f"its language, {language}, could reach out of the shadow"))
            elif entry or _VIEW_BODY.fullmatch(line):
                entries[line.partition(";")[0]] = line
        yield SchemaDump(binaries, archive, entries, tuple(gaps))


def _subject(line: str) -> str:
    """Turn `12; 1259 16384 TABLE public orders postgres` into `table public.orders`."""
    if not (entry := _COPIED.fullmatch(line)):
        return "a definition"
    schema, _, rest = entry["name"].partition(" ")
    name = rest.rpartition(" ")[0] or rest
    return f"{entry['kind'].lower()} {name if schema == '-' else f'{schema}.{name}'}"


_BOUND_FUNCTIONS = f"""
select pg_get_functiondef(oid), pg_get_function_sqlbody(oid) from pg_proc p
where prosqlbody is not null and oid >= {FIRST_USER_OID}
  and exists (select from pg_depend d where d.classid = p.tableoid and d.objid = p.oid
              and d.refclassid = 'pg_class'::regclass)
"""


def unbind_functions(shadow: Connection) -> None:
    """Make `begin atomic` functions find their tables by name, so that they see a table that a fault replaced."""
    with shadow.transaction():
        shadow.execute("set local search_path = ''; set local check_function_bodies = off")
        for definition, body in shadow.execute(_BOUND_FUNCTIONS).fetchall():
            plain = re.sub(r"\A\s*BEGIN ATOMIC|END\s*\Z", "", body) if "BEGIN ATOMIC" in body[:20] else body
            plain = re.sub(r"(?m)^\s*RETURN\b", "SELECT", plain)
            head = definition[: definition.rindex(body)]
            shadow.execute((head + SQL(" as {}").format(plain).as_string(shadow)).encode())
