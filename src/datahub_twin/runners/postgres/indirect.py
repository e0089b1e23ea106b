"""Finding the SQL that a query runs through functions and strings, from its text and theirs."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from datahub_twin.graphs import reachable
from datahub_twin.runners.indirect import IndirectSql
from datahub_twin.runners.postgres.connection import Connection
from datahub_twin.runners.postgres.statements import RUNS_ITS_TEXT, code_of, names_in
from datahub_twin.runners.postgres.system_catalog import FIRST_USER_OID, USER_SCHEMA

_BODIES = f"""
select proname, coalesce(nullif(prosrc, ''), pg_get_functiondef(p.oid))
from pg_proc p join pg_namespace n on n.oid = pronamespace join pg_language l on l.oid = prolang
where prokind in ('f', 'p') and lanname not in ('c', 'internal') and {USER_SCHEMA}
  and not exists (select from pg_depend e where e.classid = p.tableoid and e.objid = p.oid and e.deptype = 'e')
order by 1, 2
"""
# An extension's function that is immutable reads no table, and nor do its operators and casts then.
_MAY_READ = f"""
select kind, name from (
    select 'function' as kind, proname::text as name, oid as function from pg_proc
    union all select 'operator', oprname, oprcode from pg_operator
    union all select 'cast', '', castfunc from pg_cast) used
join pg_proc p on p.oid = used.function
where p.oid >= {FIRST_USER_OID} and (p.provolatile <> 'i' or not exists (
    select from pg_depend e where e.classid = p.tableoid and e.objid = p.oid and e.deptype in ('e', 'i')))
"""
# These patterns are for `code_of`, in which a string is a run of question marks.
_GIVEN_SQL = rf"(?<![\w$])(?P<function>{RUNS_ITS_TEXT.pattern}|crosstab\d?|connectby)\s*\("
_STRING = re.compile(r"\s*(\?+)(?:\s*::\s*\w+)?\s*[,)]")
_COMPUTED_STATEMENT = re.compile(r"\bexecute\b(?!\s*\?+\s*(;|into\b|using\b|loop\b))", re.IGNORECASE)


def indirect_sql(source: Connection, queries: Mapping[str, str]) -> dict[str, IndirectSql]:
    """Functions go by their names alone, so all that have a name count as called."""
    bodies = defaultdict(list)
    for name, body in source.execute(_BODIES):
        bodies[name].append(body)
    words_in_name = {name: _words(name) for name in bodies}

    def called_by(text: str) -> list[str]:
        # A call may stand in a string that is run.
        words = _words(text)
        return [name for name, needed in words_in_name.items() if needed <= words]

    found = {}
    for key, query in queries.items():
        strings = list(_strings_run(query))
        direct = called_by(query)
        if direct:
            named = {name.text for name in names_in(query) if name.is_called or name.before is not None}
            direct = [name for name in direct if name in named] + called_by(" ".join(filter(None, strings)))
        called = reachable(direct, lambda name: called_by(" ".join(bodies[name])))
        texts = [body for name in called for body in bodies[name]]
        strings += [string for body in texts for string in _strings_run(body)]
        if texts or strings:
            is_computed = None in strings or any(_COMPUTED_STATEMENT.search(code_of(body)) for body in texts)
            found[key] = IndirectSql((*texts, *filter(None, strings)), is_computed)
    return found


def may_read_unnamed(source: Connection, queries: Mapping[str, str]) -> set[str]:
    """The keys of the queries that may use a function, an operator or a cast that is not Postgres's own."""
    found = source.execute(_MAY_READ).fetchall()
    functions = [_words(name) for kind, name in found if kind == "function"]
    operators = {name for kind, name in found if kind == "operator"}
    # A cast need not be written to be used, and nor need these operators, as in `join ... using` or `between`.
    if any(kind == "cast" for kind, _ in found) or operators & {"=", "<>", "<", "<=", ">", ">=", "~~", "~~*", "~"}:
        return set(queries)

    def may_read(sql: str) -> bool:
        words = _words(sql)
        is_escaped = 'u&"' in sql.lower()
        if is_escaped or RUNS_ITS_TEXT.search(sql.lower()) or any(operator in sql for operator in operators):
            return True
        return any(needed <= words for needed in functions)

    return {key for key, sql in queries.items() if may_read(sql)}


def _words(text: str) -> set[str]:
    return set(re.findall(r"[\w$]+", text.lower()))


def _strings_run(sql: str) -> Iterator[str | None]:
    """What is given to a function that runs SQL, as `crosstab` does; None where that is not written out."""
    if not re.search(_GIVEN_SQL, sql, re.IGNORECASE):
        return
    code = code_of(sql)
    for call in re.finditer(_GIVEN_SQL, code, re.IGNORECASE):
        function, position = call["function"].lower(), call.end()
        if function.startswith(("schema", "database", "cursor")) or not _STRING.match(code, position):
            yield None
        # The second argument of `crosstab` may be a query too.
        while argument := _STRING.match(code, position):
            yield _unquoted(sql[slice(*argument.span(1))])
            position = argument.end()
        if function == "crosstab" and code[position - 1] == "," and not re.match(r"\s*\d+\s*\)", code[position:]):
            yield None


def _unquoted(string: str) -> str:
    if string.startswith("'"):
        return string[1:-1].replace("''", "'")
    return re.sub(r"\A(\$\w*\$)(.*)\1\Z", r"\2", string, flags=re.DOTALL)
