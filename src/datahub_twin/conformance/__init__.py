"""The promises that every runner keeps, as pytest classes. docs/writing-a-runner.md shows how to use them.

Subclass each of them under a name that starts with `Test`, and give them a class-scoped fixture `source` that
yields a fresh `Source`. This is the only part of Twin that needs pytest.
"""

import pytest

pytest.register_assert_rewrite(
    *(f"{__name__}.{name}" for name in ("faults", "dbt", "cleanup", "loading", "generated", "profile", "harness"))
)

from datahub_twin.conformance.cleanup import CleanupConformance  # noqa: E402
from datahub_twin.conformance.dbt import DbtConformance  # noqa: E402
from datahub_twin.conformance.faults import FaultConformance  # noqa: E402
from datahub_twin.conformance.generated import GeneratedConformance  # noqa: E402
from datahub_twin.conformance.loading import LoadingConformance  # noqa: E402
from datahub_twin.conformance.profile import ProfileConformance  # noqa: E402
from datahub_twin.conformance.source import Source, Traits  # noqa: E402

__all__ = [
    "CleanupConformance",
    "DbtConformance",
    "FaultConformance",
    "GeneratedConformance",
    "LoadingConformance",
    "ProfileConformance",
    "Source",
    "Traits",
]
