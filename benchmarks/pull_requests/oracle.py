"""What real `dbt build` makes of a pull request, on a copy of a Postgres database, with the rows compared after it."""

import json
import shutil
from dataclasses import dataclass, field

import psycopg
import yaml
from psycopg import sql

from .project import Project, relation_of

_COLUMNS = """
select table_schema || '.' || table_name, json_object_agg(column_name, data_type order by ordinal_position)
from information_schema.columns where table_schema not in ('pg_catalog', 'information_schema') group by 1
"""
_RIGHTS = """
select pg_get_userbyid(datdba),
    array(select rolname::text from pg_roles r where has_database_privilege(r.oid, d.oid, 'create'))
from pg_database d where datname = %s
"""
# Floats that are added in another order differ in their last digits.
_ROUNDED = {"double precision": "to_char({}, '9.999999999EEEE')", "real": "to_char({}, '9.9999EEEE')"}


@dataclass(frozen=True)
class Truth:
    failed: list[str] = field(default_factory=list)
    """The nodes that dbt reports as failing, or `dbt` if it stops altogether."""
    changed: list[str] = field(default_factory=list)
    """The base's models whose columns or rows differ."""


class Oracle:
    """`database` holds the warehouse, and is left as a build of the base makes it.

    `dbt` is a `ForkedDbt`. It parses from the base's saved state, as it does for a user.
    """

    def __init__(self, dbt, connection, database, profile, base, scratch, variables=None):
        """`connection` is a superuser's, as keywords. `profile` is the project's, with the output to build with."""
        self._connection, self._database, self._scratch, self._base = connection, database, scratch, base
        self._copy, self._state, self._saved = scratch / "project", scratch / "state", f"{database}_as_built"
        self._arguments = [f"--profiles-dir={scratch}", f"--project-dir={self._copy}", "--log-level=none"]
        self._arguments += [
            "--log-level-file=none",
            "--no-send-anonymous-usage-stats",
            f"--vars={json.dumps(variables or {})}",
        ]
        self._dbt = dbt
        (scratch / "profiles.yml").write_text(yaml.safe_dump(profile))
        self._unstable, self._failing = {}, set()
        self._check_out({})
        self._failing = set(dbt.warm_up(["build", *self._arguments]))
        shutil.copytree(self._copy / "target", self._state)
        self.project = Project(base, json.loads((self._state / "manifest.json").read_text()), self._columns())
        self._models = [relation_of(node) for kind in ("model", "snapshot") for node in self.project.of_kind(kind)]
        self._clone(database, self._saved)
        # A second build shows which columns differ by themselves, as a `now()` does.
        first = self._rows(by_column=True)
        self._build()
        for name, columns in self._rows(by_column=True).items():
            self._unstable[name] = {column for column in columns if columns[column] != first[name][column]}
        self._expected = self._rows()
        self._clone(self._saved, database)

    def truth_of(self, pull_request):
        self._check_out(pull_request.files)
        selection = ["--select=state:modified+", f"--state={self._state}"] if pull_request.is_of_one_file else []
        try:
            failed = sorted(set(self._build(*selection)) - self._failing)
            rows = self._rows()
        finally:
            self._clone(self._saved, self._database)
        return Truth(failed, [name for name, expected in self._expected.items() if rows.get(name) != expected])

    def _check_out(self, files):
        shutil.rmtree(self._copy, ignore_errors=True)
        check_out(self._base, files, self._copy)
        if self._state.exists():
            (self._copy / "target").mkdir()
            shutil.copy(self._state / "partial_parse.msgpack", self._copy / "target")

    def _build(self, *selection):
        return self._dbt.run(["build", *self._arguments, *selection])

    def _connect(self, database):
        return psycopg.connect(**{**self._connection, "dbname": database}, autocommit=True)

    def _clone(self, source, target):
        """A template gives a new database neither its owner nor its grants."""
        old, new = sql.Identifier(source), sql.Identifier(target)
        with self._connect("postgres") as connection:
            [(owner, creators)] = connection.execute(_RIGHTS, [source]).fetchall()
            connection.execute(sql.SQL("drop database if exists {} with (force)").format(new))
            connection.execute(
                sql.SQL("create database {} template {} owner {}").format(new, old, sql.Identifier(owner))
            )
            for role in creators:
                connection.execute(sql.SQL("grant create on database {} to {}").format(new, sql.Identifier(role)))

    def _columns(self):
        with self._connect(self._database) as connection:
            return dict(connection.execute(_COLUMNS).fetchall())

    def _rows(self, by_column=False):
        """For each model, its columns and a hash of its rows; or a hash of each column."""
        found, columns = {}, self._columns()
        with self._connect(self._database) as connection:
            for name in filter(columns.__contains__, self._models):
                steady = {c: kind for c, kind in columns[name].items() if c not in self._unstable.get(name, ())}
                values = [sql.SQL(_ROUNDED.get(kind, "{}")).format(sql.Identifier(c)) for c, kind in steady.items()]
                parts = values if by_column else [sql.SQL(", ").join(values)]
                hashed = sql.SQL("md5(string_agg(row({0})::text, ',' order by row({0})::text))")
                hashes = sql.SQL(", ").join(map(hashed.format, parts))
                try:
                    row = connection.execute(
                        sql.SQL("select {} from {}").format(hashes, sql.Identifier(*name.split(".")))
                    ).fetchone()
                except psycopg.Error:
                    continue
                found[name] = dict(zip(steady, row, strict=True)) if by_column else (list(columns[name].items()), row)
        return found


def check_out(base, files, folder):
    """Make `folder` the base with these files written, or for None deleted."""
    shutil.copytree(base, folder, ignore=shutil.ignore_patterns("target", "logs", ".*"))
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).unlink(missing_ok=True)
        if text is not None:
            (folder / path).write_text(text)
