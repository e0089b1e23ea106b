"""What the answers are given, for estates and evidence from `tests.support.ranking`."""

from datahub_twin.answers.knowledge import Knowledge
from datahub_twin.answers.outline import outline_of
from datahub_twin.estate.model import Asset, AssetKind
from datahub_twin.evidence.records import Observation

CHART = Asset("chart:Sales", AssetKind.CHART)


def unobserved(reason):
    return Observation(outcome="unobserved", reason=reason)


def knowledge_of(estate, *experiments, contents=None, unread=None):
    """An experiment with a `basis` has lapsed."""
    return Knowledge(outline_of(estate, contents, lambda relation: relation.table), experiments, {}, unread=unread)
