"""The nightly's digest: what changed since the last one that reached its readers."""

from collections.abc import Sequence
from datetime import datetime

from pydantic import Field

from datahub_twin.config import Config
from datahub_twin.evidence.ledger import Ledger
from datahub_twin.evidence.records import Record
from datahub_twin.ghosts.store import Store
from datahub_twin.nightly.changes import Change, ghost_changes, ghosts_of, ranking_changes
from datahub_twin.nightly.webhook import deliver, slack_text
from datahub_twin.report.history import NIGHTLY, Run
from datahub_twin.report.stored import Rankings
from datahub_twin.report.words import moment

_DIGEST = "digest"


class _DigestRecord(Record):
    """The state that a delivered digest described. The next digest is the difference from it."""

    version: int = 1
    ranking: int | None = None
    """The id of the stored ranking."""
    ghosts: dict[str, str] = Field(default_factory=dict)
    until: datetime | None = None
    """When the last night that it covered began."""
    failed: bool = False


class Digest:
    def __init__(self, ledger: Ledger, estate_id: str, runs: Sequence[Run], failure: str | None) -> None:
        """In `runs`, tonight is still running. `failure` says why tonight failed, if it did."""
        self._ledger, self._estate_id, self._failure = ledger, estate_id, failure
        last = ledger.parsed(ledger.latest(_DIGEST, estate_id), _DigestRecord) or _DigestRecord()
        rankings = {each.id: each for each in Rankings(ledger, estate_id).history()}
        latest = max(rankings, default=None)
        ghosts = ghosts_of(Store(ledger, estate_id).latest())
        nights = [run for run in runs if run.command == NIGHTLY]

        self.changes = []
        if last.failed and not failure:
            self.changes.append(Change("It works again, after a night that failed"))
        since = [run for run in nights if not last.until or run.started_at > last.until]
        if failed := [f"{moment(run.started_at)} ({run.verdict})" for run in since if run.verdict.is_bad]:
            self.changes.append(Change("Earlier nights that did not succeed", failed))
        self.changes += ghost_changes(last.ghosts, ghosts)
        self.changes += ranking_changes(rankings.get(last.ranking or 0), rankings.get(latest or 0))
        if damage := ledger.warnings():
            self.changes.insert(0, Change("The evidence ledger is damaged", damage))

        until = max((run.started_at for run in nights), default=None)
        self._record = _DigestRecord(ranking=latest, ghosts=ghosts, until=until, failed=bool(failure))

    def send(self, config: Config, title: str, *, local_catalog: bool) -> bool:
        """Return whether a message went out. If `Undelivered` is raised, the next digest has these changes too."""
        is_due = self.changes or self._failure or config.nightly.notify == "always"
        webhook = config.nightly.webhook if is_due else None
        if webhook:
            footer = []
            if local_catalog:
                footer.append("The catalog is Twin's local one, not a DataHub server.")
            if config.warehouse and config.warehouse.dialect:
                footer.append("The warehouse was emulated.")
            if config.report.url:
                footer.append(f"Report: {config.report.url}")
            deliver(webhook.get_secret_value(), slack_text(title, self._failure, self.changes, footer))
        self._ledger.append(_DIGEST, self._record.model_dump(mode="json"), self._estate_id)
        return bool(webhook)
