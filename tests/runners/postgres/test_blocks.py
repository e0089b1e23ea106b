import psycopg
import pytest

from datahub_twin.runners.postgres.blocks import blocks_of


def copied(connection, query):
    with connection.cursor().copy(f"copy ({query}) to stdout") as rows:
        return list(blocks_of(rows))


@pytest.mark.parametrize("rows", [0, 1, 50_000])
def test_every_row_arrives_in_its_order_and_in_few_blocks(postgres, rows):
    with postgres.address.connect() as connection:
        blocks = copied(connection, f"select generate_series(1, {rows})")
        assert b"".join(blocks).split() == [str(number).encode() for number in range(1, rows + 1)]
        assert len(blocks) <= 1 + rows // 10_000
        assert connection.execute("select 1").fetchall() == [(1,)]


@pytest.mark.parametrize("bad_row", [1, 3, 50_000])
def test_an_error_after_some_rows_is_raised_and_the_connection_goes_on(postgres, bad_row):
    with postgres.address.connect() as connection:
        with pytest.raises(psycopg.errors.DivisionByZero):
            copied(connection, f"select 1 / ({bad_row} - i) from generate_series(1, 60000) i")
        assert connection.execute("select 1").fetchall() == [(1,)]
