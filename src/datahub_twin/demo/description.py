"""A demo estate as data: a package that holds `estate.yml`, `data.py`, a dbt project and SQL files."""

from importlib import import_module
from pathlib import Path

from pydantic import Field
from sqlglot import exp

from datahub_twin.demo.generating import Rows
from datahub_twin.errors import InputError, suggest
from datahub_twin.settings import FormatVersion, Settings
from datahub_twin.sql_parsing import parse_one
from datahub_twin.yaml_files import load_document

_HERE = Path(__file__).parent


class RunSql(Settings):
    sql: str
    """A file of statements, run as the superuser."""


class LoadData(Settings):
    load_as: str
    """The role that copies the generated rows in."""


class RunDbt(Settings):
    dbt: tuple[str, ...]
    """dbt's arguments."""


class Person(Settings):
    name: str
    title: str
    suspended: bool = False


class Dashboard(Settings):
    title: str
    owner: str | None = None
    charts: dict[str, int]
    """For each chart, how often its query, `consumers/<chart>.sql`, runs."""


class Job(Settings):
    """Something outside dbt that fills tables."""

    owner: str
    reads: tuple[str, ...]
    writes: tuple[str, ...]


class Feature(Settings):
    source: str
    column: str | None = None
    """Without one, only the feature's name says which column it reads."""
    type: str | None = None


class MachineLearning(Settings):
    """One feature table, and one model that uses all its features."""

    platform: str
    feature_table: str
    owner: str
    features: dict[str, Feature]
    model_platform: str
    model: str
    model_tags: tuple[str, ...] = ()
    migration: str
    """A file of statements that break some of the features."""


class DemoEstate(Settings):
    version: FormatVersion
    name: str = Field(default="", exclude=True)
    database: str
    platform_instance: str
    roles: tuple[str, ...]
    reader: str
    """The read-only role that Twin uses."""
    build: tuple[RunSql | LoadData | RunDbt, ...]
    scenarios: str = "."
    """Its folder within `scenarios/`."""
    people: dict[str, Person]
    groups: dict[str, tuple[str, ...]]
    owners: dict[str, tuple[str, ...]]
    """For each person or group, patterns of the datasets that they own."""
    tags: dict[str, tuple[str, ...]]
    """For each tag, patterns of the datasets that carry it."""
    jobs: dict[str, Job] = Field(default_factory=dict)
    bi_tool: str
    dashboards: dict[str, Dashboard]
    queries: dict[str, int]
    """For each query outside the dashboards, `queries/<name>.sql`, how often it runs."""
    query_role: str
    ml: MachineLearning | None = None

    @property
    def folder(self) -> Path:
        return _HERE / self.name

    @property
    def scenario_files(self) -> list[Path]:
        return sorted((_HERE / "scenarios" / self.scenarios).glob("*.yml"))

    @property
    def charts(self) -> dict[str, int]:
        return {chart: runs for board in self.dashboards.values() for chart, runs in board.charts.items()}

    @property
    def workload(self) -> dict[str, int]:
        """How often each chart's query and each other query runs."""
        return {**self.charts, **self.queries}

    def statement(self, query: str) -> str:
        folder = "queries" if query in self.queries else "consumers"
        return (self.folder / folder / f"{query}.sql").read_text(encoding="utf-8").strip()

    def reads(self, query: str) -> list[str]:
        """The datasets that a query of the workload names."""
        tables = parse_one(self.statement(query), "postgres").find_all(exp.Table)
        return sorted({f"{table.db}.{table.name}" for table in tables if table.db})

    def rows(self) -> Rows:
        rows: Rows = import_module(f"{__package__}.{self.name}.data").generate()
        return rows


def load_estate(name: str) -> DemoEstate:
    known = sorted(file.parent.name for file in _HERE.glob("*/estate.yml"))
    name = name.strip().lower()
    if name not in known:
        fix = suggest(name, known) or f"The estates are {', '.join(known)}."
        raise InputError(f"There is no demo estate named {name}.", fix)
    return load_document(_HERE / name / "estate.yml").validate(DemoEstate).model_copy(update={"name": name})
