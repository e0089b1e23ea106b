"""Parsing the user's SQL, and telling what each statement would write."""

import logging
import re
from dataclasses import dataclass
from functools import lru_cache, partial

import sqlglot
from sqlglot import Dialect, exp

from datahub_twin.runners.clock import Clock
from datahub_twin.runners.protocol import Refused
from datahub_twin.runners.splitting import split_statements, sqlglot_tokens
from datahub_twin.sql_parsing import parse_one

_WRITES = (exp.DML, exp.DDL, exp.Drop, exp.Alter, exp.Command, exp.Into, exp.MultitableInserts, exp.TruncateTable)
# Its grammar is Spark's and more, such as `raw:owner.name`, which recent versions of Spark take too.
_PARSED_AS = {"spark": "databricks"}
_CLOCK_KEYWORDS = frozenset(
    {"current_date", "current_datetime", "current_time", "current_timestamp", "localtime", "localtimestamp"}
    | {"sysdate", "systimestamp"}
)
_CLOCK_FUNCTIONS = frozenset({"curdate", "curtime", "getdate", "now", "sysdatetime", "today", "unix_timestamp"})
_INERT_WORDS = frozenset(
    {"ANALYZE", "BEGIN", "CACHE", "COMMENT", "COMMIT", "GRANT", "OPTIMIZE", "REFRESH", "REVOKE", "UNCACHE", "VACUUM"}
)


class _NoFallbackWarning(logging.Filter):
    """sqlglot logs the text of a statement that it takes for an opaque command."""

    def filter(self, record: logging.LogRecord) -> bool:
        return "Falling back to parsing as a 'Command'" not in record.getMessage()


logging.getLogger("sqlglot").addFilter(_NoFallbackWarning())


@dataclass(frozen=True)
class Statement:
    text: str
    """Without its semicolon, and without the comments around it."""
    dialect: str

    @property
    def word(self) -> str:
        """Its first word, in upper case."""
        return re.split(r"\W", self.text, maxsplit=1)[0].upper()

    @property
    def tree(self) -> exp.Expr:
        """Shared, so not to be changed. Raises `Refused` if it does not parse, since it then cannot be checked."""
        return _parsed(self.text, self.dialect)

    @property
    def is_inert(self) -> bool:
        """Whether it is upkeep, such as a grant, which changes no row and no column."""
        return self.word in _INERT_WORDS

    @property
    def is_show(self) -> bool:
        """Whether it only lists what the server has. Snowflake's pipe operator would let any statement follow."""
        return self.word == "SHOW" and "->>" not in self.text

    @property
    def reads_clock(self) -> bool:
        clock = Clock(partial(sqlglot_tokens, dialect=self.dialect), _CLOCK_KEYWORDS, _CLOCK_FUNCTIONS)
        # With an argument, `unix_timestamp` only converts it.
        return any(
            reading.word != "unix_timestamp" or self.text[reading.end - 1] == ")"
            for reading in clock.readings(self.text)
        )

    def target(self) -> exp.Table | None:
        """The one table that it writes, or None if it only reads. Any other statement raises `Refused`."""
        tree = self.tree
        if tree.find(exp.QueryTransform):
            raise Refused("it runs a program with TRANSFORM ... USING")
        if isinstance(tree, exp.Query | exp.Values | exp.Describe):
            if tree.find(*_WRITES):
                raise Refused("it is a query that also writes")
            return None
        if isinstance(tree, exp.TruncateTable) and len(tree.expressions) == 1 and not tree.args.get("is_database"):
            written = tree.expressions[0]
        elif isinstance(tree, exp.Insert | exp.Update | exp.Delete | exp.Merge) or _alters_columns(tree):
            written = tree.this.this if isinstance(tree.this, exp.Schema) else tree.this
        else:
            raise Refused(f"what this {self.word} statement would change cannot be kept inside the shadow")
        if not isinstance(written, exp.Table) or not isinstance(written.this, exp.Identifier):
            raise Refused(f"this {self.word} statement writes to something other than a named table")
        return written


def split(sql: str, dialect: str) -> list[Statement]:
    try:
        tokens = sqlglot_tokens(sql, dialect)
    except sqlglot.errors.SqlglotError:
        raise Refused("a quote or a comment in it is not closed") from None
    return [Statement(text, dialect) for text in split_statements(sql, tokens, trim=True)]


def one_query(sql: str, dialect: str) -> Statement:
    """Return the single statement in `sql` if it only reads, or raise `Refused`."""
    found = split(sql, dialect)
    if len(found) != 1:
        raise Refused(f"expected one query, found {len(found)} statements")
    if written := found[0].target():
        raise Refused(f"it writes to {exp.table_name(written)}")
    return found[0]


def folded(identifier: exp.Expr, dialect: str) -> str:
    """A name as the warehouse stores it."""
    return Dialect.get_or_raise(dialect).normalize_identifier(identifier.copy()).name


def quoted(parts: tuple[str, ...], dialect: str) -> str:
    return ".".join(exp.to_identifier(part, quoted=True).sql(dialect) for part in parts)


@lru_cache(maxsize=256)
def _parsed(text: str, dialect: str) -> exp.Expr:
    try:
        return parse_one(text, _PARSED_AS.get(dialect, dialect))
    except (sqlglot.errors.SqlglotError, RecursionError) as error:
        # sqlglot's own message quotes the SQL, into which dbt may have put values from rows.
        spot = next(iter(getattr(error, "errors", ())), None)
        where = f" at line {spot['line']}, column {spot['col']}" if spot else ""
        raise Refused(f"its SQL does not parse{where}, so its names cannot be checked") from None


def _alters_columns(tree: exp.Expr) -> bool:
    return (
        isinstance(tree, exp.Alter)
        and tree.kind == "TABLE"
        and all(
            isinstance(action, exp.ColumnDef | exp.Schema | exp.RenameColumn | exp.AlterColumn)
            or (isinstance(action, exp.Drop) and action.kind in ("COLUMN", "COLUMNS"))
            for action in tree.actions
        )
    )
