"""What a runner may tell of the SQL that a query runs without showing it: in a function, or in a string."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Protocol, runtime_checkable


@dataclass(frozen=True)
class IndirectSql:
    texts: tuple[str, ...]
    """The bodies of the functions that are called, at any depth, and the strings that are run as SQL."""
    is_computed: bool = False
    """Some of it is put together only while it runs, so it may read any table."""


@runtime_checkable
class ReadsIndirectly(Protocol):
    """A runner's capability to tell the predictor of reads that no query names.

    The predictor then also gets the `partitions` and `inherits` of the relations that the runner describes.
    """

    def indirect_sql(self, queries: Mapping[str, str]) -> Mapping[str, IndirectSql]:
        """Answer, under the same keys, for those of the queries that run any. It only reads the source's catalog."""


@runtime_checkable
class TellsPlainQueries(Protocol):
    """A runner's capability to tell, with no shadow, that a query reads only the relations that it names.

    Without it, `Shadow.reads` must answer for a query without running it, and whether or not its inputs exist.
    """

    def may_read_unnamed(self, queries: Mapping[str, str]) -> Collection[str]:
        """Return the keys of all queries of which that is not certain."""
