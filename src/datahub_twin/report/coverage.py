"""The coverage of the latest sweep on generated rows, kept in the ledger for the report."""

from datahub_twin.evidence.coverage import Coverage
from datahub_twin.evidence.ledger import Ledger
from datahub_twin.evidence.records import Record

_KIND = "coverage"


class _Stored(Record):
    coverage: Coverage


def store_coverage(ledger: Ledger, estate: str, coverage: Coverage) -> None:
    if coverage != stored_coverage(ledger, estate):
        ledger.append(_KIND, _Stored(coverage=coverage).model_dump(mode="json"), estate)


def stored_coverage(ledger: Ledger, estate: str) -> Coverage | None:
    stored = ledger.parsed(ledger.latest(_KIND, estate), _Stored)
    return stored.coverage if stored else None
