"""What dbt needs of DuckDB: its statements run by Twin, or a profile that leads to the shadow and nowhere else."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import duckdb

from datahub_twin.errors import DbtError
from datahub_twin.runners.duckdb.databases import Databases
from datahub_twin.runners.duckdb.sandbox import MEANINGFUL_SETTINGS, UNLOCKED_SETTINGS
from datahub_twin.runners.duckdb.session import Session
from datahub_twin.runners.duckdb.source import OFFLINE, database_name
from datahub_twin.runners.duckdb.system_catalog import RETIRED
from datahub_twin.runners.duckdb.text import quoted, split, tokens
from datahub_twin.runners.protocol import Answer, DbtConnection, StatementError
from datahub_twin.runners.python_jobs import python_job

_KINDS = duckdb.StatementType
_SETTINGS = {name.lower() for name in MEANINGFUL_SETTINGS}
_KEPT_IN_PROFILE = ("type", "schema", "threads", "external_root", "disable_transactions", "module_paths")
_PLUGINS = Path(__file__).with_name("plugin")
# Twin owns the transaction, and the rest would serve only to reach outside, or to tune the engine.
_LEFT_OUT = re.compile(
    r"(begin|start|commit|end|abort|rollback|install|load|force|checkpoint|export)\b"
    r"|(create|drop)( or replace)?( persistent| temporary)? secret\b"
    r"|(call|pragma) (enable|disable)_"
)
_COLUMN_LOOKUP = re.compile(r"select\s+column_name,.*\sfrom \(describe ", re.DOTALL)


def execute(session: Session, sql: str, *, read_only: bool = False) -> Answer:
    """Run dbt's statements, and return the last one's answer."""
    if not read_only and (job := python_job(sql)):
        session.run_python(job)
        return Answer(None, [], "OK")
    answer = Answer(None, [])
    for statement in split(sql):
        words = [token.word for token in tokens(statement)[:5]]
        if _LEFT_OUT.match(" ".join(words)):
            continue
        kind = session.kind_of(statement)
        if kind == _KINDS.SET and _SETTINGS.union(("variable", "use", "zone")).isdisjoint(words[:3]):
            continue
        if kind in (_KINDS.ATTACH, _KINDS.DETACH) and _names_attached(statement, session.databases):
            continue
        if kind == _KINDS.ATTACH:
            raise StatementError("the shadow may not attach a database that warehouse.databases does not name")
        if read_only and kind not in (_KINDS.SELECT, _KINDS.SET):
            raise StatementError("the source may only be read")
        try:
            answer = session.run(statement)
        except StatementError as error:
            # dbt-duckdb takes this error for an empty list of columns.
            if not (_COLUMN_LOOKUP.match(statement) and "does not exist" in str(error)):
                raise
            answer = Answer((("column_name", "VARCHAR"),), [], "OK")
    return replace(answer, rows=[row for row in answer.rows if not any(map(_is_retired, row))])


def meaningful_settings(output: Mapping[str, Any]) -> dict[str, str]:
    """Those of a profile's settings that change what its SQL means."""
    given = {**(output.get("config_options") or {}), **(output.get("settings") or {})}
    return {name.lower(): str(value) for name, value in given.items() if name.lower() in _SETTINGS}


def dbt_connection(
    databases: Databases, target: str | None, output: Mapping[str, Any], tables: Mapping[str, str] = {}
) -> DbtConnection:
    """Only `databases` are attached. Plugins, secrets and extensions are removed, and DuckDB may open no other file.

    `tables` stand for the locations of sources.
    """
    locks = {"enable_external_access": False, "allowed_configs": list(UNLOCKED_SETTINGS), "lock_configuration": True}
    options: dict[str, Any] = {**OFFLINE, "threads": 1, **locks}
    settings: dict[str, Any] = {key: None for key in output if key not in _KEPT_IN_PROFILE} | {
        "path": str(databases.own),
        "settings": meaningful_settings(output),
        "config_options": options,
    }
    if tables:
        settings["module_paths"] = [*(output.get("module_paths") or ()), str(_PLUGINS)]
        settings["plugins"] = [{"module": "twin_file_sources", "config": {"tables": dict(tables)}}]
    if databases.attached:
        # dbt attaches only once the sandbox is locked, and the one folder that it then allows is the temporary one.
        options["temp_directory"] = str(databases.attached_folder)
        settings["attach"] = [
            {"path": str(file), "alias": name if name == target else quoted(name)}
            for name, file in databases.attached.items()
        ]
    if target and target.lower() != databases.own_name.lower():
        if target not in databases.attached:
            cause = f"The dbt profile builds in the attached database {target}, which cannot be shadowed."
            raise DbtError(cause, "Run `twin doctor` to see why.")
        settings["database"] = target
    return DbtConnection(settings)


def _names_attached(statement: str, databases: Databases) -> bool:
    """Whether an `ATTACH` or a `DETACH` is of a database that the shadow has attached already."""
    outer = [token for token in tokens(statement) if token.depth == 0 and token.text not in "()"]
    last = outer[-1]
    name = database_name(Path(last.content or "")) if last.text.startswith("'") else last.content or last.text
    return name.lower() in map(str.lower, databases.attached)


def _is_retired(value: object) -> bool:
    return isinstance(value, str) and value.startswith(RETIRED)
