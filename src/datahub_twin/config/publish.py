"""The `publish` section."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from datahub_twin.settings import Settings
from datahub_twin.yaml_files import fold_word


def _incident_word(value: Any) -> Any:
    # YAML reads a bare `off` as false.
    return "off" if value is False else fold_word(value)


IncidentMode = Annotated[Literal["observed", "missed", "off"], BeforeValidator(_incident_word)]


class PublishConfig(Settings):
    """What Twin writes to DataHub beside the scores."""

    incidents: IncidentMode = "off"
    """Raise one on each asset that a named scenario damaged (`observed`), or only where column lineage `missed` it."""
    assertions: bool = True
    """Write one assertion per scenario: the catalog predicted the damage."""
    documents: bool = True
    """Write one Document for each dataset that experiments have reached, with its silent columns and its threats."""
    badge: bool = False
    """Show the fragility score as the asset badge, of which a catalog has only one."""
    search_filters: bool = False
    """Offer three properties as filters on DataHub's search page. On some servers that empties everybody's search."""
