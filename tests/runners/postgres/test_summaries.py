"""A column's hash tells any two values of its type apart, and not two spellings of one value."""

import pytest

from datahub_twin.runners.postgres.summaries import Summariser

VALUES = {
    "smallint": ["0", "1", "-1"],
    "boolean": ["true", "false"],
    "bigint": ["0", "1", "-1", "4294967296", "4294967297", "-9223372036854775808"],
    "numeric": ["0", "1", "-1", "10000", "0.0001", "1.5", "NaN", "infinity", "-infinity"],
    "numeric(8, 2)[]": ["{1}", "{1,1}"],
    "date": ["2000-01-01", "1999-12-31", "4713-01-01 BC", "5874897-12-31", "infinity", "-infinity"],
    "timestamp(3)": ["2000-01-01", "2000-01-01 00:00:00.001", "infinity", "-infinity"],
}


def summaries(postgres, kind, values):
    with postgres.address.connect() as connection:
        return [Summariser().summarise(connection, f"(select {value}::{kind} as v)", ()) for value in values]


@pytest.mark.parametrize("kind", VALUES)
def test_values_that_differ_have_different_hashes(postgres, kind):
    null, *found = summaries(postgres, kind, ["null", *(f"'{value}'" for value in VALUES[kind])])
    assert len({each.columns[0].hash for each in found}) == len({each.row_hash for each in found}) == len(found)
    assert (null.columns[0].values, {each.columns[0].values for each in found}) == (0, {1})


def test_trailing_zeros_are_no_difference(postgres):
    one, other = summaries(postgres, "numeric", ["1.5", "1.50000000"])
    assert one == other
