"""What a shadow is for, so that it need hold and build no more than that takes."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from datahub_twin.errors import TwinError
from datahub_twin.names import RelationName
from datahub_twin.project.protocol import Project

log = logging.getLogger(__name__)

Answered = TypeVar("Answered")


@dataclass(frozen=True)
class Question:
    """What happens to all that lies below these relations when they change?"""

    changed: frozenset[RelationName]
    next_version: Project | None = None
    """Another version of the project, which will be built over the control."""
    copies_models: bool = False
    """Whether the rows of models are copied all the same, so that one which fails is no reason to start again."""


class TooNarrow(TwinError):
    """A shadow that was prepared for a question lacks something that turned out to matter. The cause says what."""


def answer(question: Question | None, work: Callable[[Question | None], Answered]) -> Answered:
    """Do `work`, which prepares a shadow for the question that it gets; and again with None if that is too narrow."""
    try:
        return work(question)
    except TooNarrow as reason:
        log.info("Starting again with the whole warehouse, since %s", reason.cause)
    return work(None)
