import pytest
import sqlglot
from sqlglot.errors import ParseError

from datahub_twin.runners.emulated.dialects import BIGQUERY
from datahub_twin.runners.emulated.translation import Untranslatable, translate
from datahub_twin.sql_parsing import parse_all, parse_one

LONG_PATH = "select `p.d.t`.`c`.`f` from `p.d.t`"


@pytest.mark.parametrize("parse", [parse_one, parse_all])
@pytest.mark.parametrize(("sql", "dialect"), [(LONG_PATH, "bigquery"), ("select var_map(1)", "snowflake")])
def test_sql_on_which_sqlglot_itself_fails_does_not_parse(parse, sql, dialect):
    with pytest.raises((TypeError, IndexError)):
        sqlglot.parse_one(sql, dialect)
    with pytest.raises(ParseError):
        parse(sql, dialect)


def test_such_sql_cannot_be_emulated():
    with pytest.raises(Untranslatable, match="does not parse"):
        translate(LONG_PATH, BIGQUERY, lambda _: None)
