"""The ingestion source's configuration and report."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from datahub.ingestion.api.source import SourceReport
from datahub.utilities.lossy_collections import LossyList
from pydantic import BeforeValidator

from datahub_twin.errors import InputError
from datahub_twin.faults.scenario import Scenario, load_scenario
from datahub_twin.plugin.settings import PluginSettings
from datahub_twin.settings import LocalPath, as_list


class TwinSourceConfig(PluginSettings):
    """The `config` block of a recipe for `type: twin`."""

    scenarios: Annotated[tuple[LocalPath, ...], BeforeValidator(as_list)] = ()
    """Scenario files, or folders of them, to run before publishing. Default: publish the evidence that exists."""

    def load_scenarios(self) -> list[Scenario]:
        return [load_scenario(file) for file in dict.fromkeys(f for path in self.scenarios for f in _files(path))]


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if files := sorted(file for file in path.iterdir() if file.suffix.lower() in (".yml", ".yaml")):
        return files
    raise InputError(f"The folder {path} holds no scenario.", "Scenario files end in .yml or .yaml.")


@dataclass
class TwinSourceReport(SourceReport):
    # A run that finds the catalog up to date rightly emits nothing.
    event_not_produced_warn: bool = False

    catalog: str | None = None
    warehouse: str | None = None
    estate_fingerprint: str | None = None
    scenarios_run: int = 0
    scenarios_skipped: int = 0
    missed_by_column_lineage: LossyList[str] = field(default_factory=LossyList)
    features_checked: dict[str, int] = field(default_factory=dict)
    features_broken: LossyList[str] = field(default_factory=LossyList)
    datasets_scored: int = 0
    definitions_written: int = 0
    values_written: int = 0
    values_removed: int = 0
    entities_written: dict[str, int] = field(default_factory=dict)
    entities_retired: dict[str, int] = field(default_factory=dict)
