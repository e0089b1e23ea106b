"""The hash of the user's functions, by which a sweep knows that its evidence no longer holds."""

from contextlib import closing

import pytest

from datahub_twin.runners.postgres.functions import hash_of_all
from datahub_twin.runners.postgres.session import Session, new_retired_prefix


@pytest.mark.parametrize(
    "function",
    [
        "(n int) returns int language sql as 'select n * {}'",
        "(n int) returns int return n * {}",
        "(n int) returns int begin atomic select n * {}; end",
        "(n int, factor int default {}) returns int language sql as 'select n * factor'",
    ],
)
def test_the_hash_follows_what_a_function_computes(postgres, function):
    session, hashes = Session(postgres.address, new_retired_prefix()), []
    with closing(session.connection):
        for factor in (2, 3, 2):
            session.run(f"create or replace function scaled{function.format(factor)}")
            hashes.append(hash_of_all(session))
    assert hashes[0] == hashes[2] != hashes[1]
