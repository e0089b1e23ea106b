"""The tables that the last whole sweep found nothing to read, and so ran no experiment on."""

from datetime import datetime

from datahub_twin.evidence.ledger import Ledger
from datahub_twin.evidence.records import RULES, Record, RowKind

_KIND = "unread_tables"


class UnreadTables(Record):
    basis: dict[str, str]
    """By asset, the hash of the definitions that this rests on, as in `Experiment.basis`."""
    rows: RowKind
    at: datetime
    rules: int = RULES


def store_unread(ledger: Ledger, estate: str, unread: UnreadTables) -> None:
    if unread.basis or ledger.latest(_KIND, estate):
        ledger.append(_KIND, unread.model_dump(mode="json"), estate)


def stored_unread(ledger: Ledger, estate: str) -> UnreadTables | None:
    """None also if it was judged by earlier rules."""
    unread = ledger.parsed(ledger.latest(_KIND, estate), UnreadTables)
    return unread if unread and unread.rules >= RULES else None
