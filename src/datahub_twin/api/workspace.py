"""A workspace: one configuration, its state in `.twin/`, and the connections that the stages share."""

from collections.abc import Mapping
from contextlib import ExitStack, closing
from functools import cached_property
from pathlib import Path
from typing import Self

from datahub_twin.config import LOCAL, CatalogConnection, Config, load_config, with_rows
from datahub_twin.config.secrets import register_secrets
from datahub_twin.dbt.project import DbtProject
from datahub_twin.errors import InputError, WorkspaceError
from datahub_twin.estate.mcp_client import McpClient
from datahub_twin.estate.ml_sources import Rules
from datahub_twin.estate.model import Estate, Scope
from datahub_twin.estate.reader import Reader, Reading
from datahub_twin.estate.reading import read_estate
from datahub_twin.evidence.basis import basis_of
from datahub_twin.evidence.ledger import LEDGER_FILE, Ledger
from datahub_twin.experiment.code import code_signatures, gather_code
from datahub_twin.experiment.links import with_links
from datahub_twin.experiment.naming import own_database
from datahub_twin.predict.model import Code
from datahub_twin.runners.platforms import platform_of
from datahub_twin.runners.protocol import Runner, SeveralDatabases
from datahub_twin.runners.registry import runner_class
from datahub_twin.scrubbing import keep_names


class Workspace:
    """Use it in a `with` block. Each part is opened when it is first needed, and closed with the block."""

    def __init__(self, config: Config, root: Path, catalog: CatalogConnection | None = None) -> None:
        """`catalog` takes the place of the config's own, as a recipe's sink does."""
        self.config = config
        self.root = root
        self.configured_rows = config.warehouse.rows.mode if config.warehouse else None
        """The config file's own `warehouse.rows.mode`, even if that is overridden."""
        self._given_catalog = catalog
        self._resources = ExitStack()
        register_secrets(config, catalog)

    @classmethod
    def open(cls, config_file: str | Path = "twin.yml", *, rows: str | None = None) -> Self:
        """`rows` overrides the config's `warehouse.rows.mode`."""
        path = Path(config_file)
        config = load_config(path)
        workspace = cls(config, path.resolve().parent)
        if rows is not None:
            workspace.config = with_rows(config, rows)
        return workspace

    def __setattr__(self, name: str, value: object) -> None:
        super().__setattr__(name, _with_names_kept(value) if isinstance(value, Estate) else value)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._resources.close()

    @cached_property
    def state_dir(self) -> Path:
        folder = self.root / ".twin"
        try:
            folder.mkdir(mode=0o700, exist_ok=True)
            if not (folder / ".gitignore").exists():
                (folder / ".gitignore").write_text("*\n")
        except OSError as error:
            fix = "Keep the config file in a folder that you may write to."
            raise WorkspaceError(f"Cannot create {folder}: {error.strerror}.", fix) from error
        return folder

    @cached_property
    def ledger(self) -> Ledger:
        return self._resources.enter_context(closing(Ledger(self.state_dir / LEDGER_FILE)))

    @cached_property
    def catalog(self) -> CatalogConnection:
        if self._given_catalog:
            return self._given_catalog
        settings = self.config.catalog
        if settings.server is None:
            raise InputError("The config names no catalog.", "Set catalog.server to DataHub's URL, or to local.")
        if settings.server == LOCAL:
            from datahub_twin.local.session import open_catalog

            return CatalogConnection(self._resources.enter_context(open_catalog(self.state_dir)), is_local=True)
        return CatalogConnection(settings.server, settings.token.get_secret_value() if settings.token else None)

    @cached_property
    def mcp(self) -> McpClient:
        """DataHub's MCP server. Its process starts with the first call."""
        return self._resources.enter_context(closing(McpClient(self.catalog, fast=self.config.catalog.fast_mcp)))

    @property
    def uses_local_catalog(self) -> bool:
        return self._given_catalog.is_local if self._given_catalog else self.config.catalog.server == LOCAL

    @cached_property
    def runner(self) -> Runner:
        warehouse = self.config.warehouse
        if warehouse is None:
            raise InputError("The config names no warehouse.", "Add a `warehouse` section, as `twin init` writes it.")
        runner = runner_class(warehouse.type)(warehouse, self.config.experiment)
        self._resources.callback(runner.close)
        if isinstance(runner, SeveralDatabases):
            runner.include_databases(lambda: self.dbt)
        return runner

    @cached_property
    def dbt(self) -> DbtProject | None:
        if self.config.dbt is None:
            return None
        is_generated = self.config.warehouse is not None and self.config.warehouse.rows.mode == "generated"
        # What dbt compiled on generated rows is not the SQL for real ones, nor the other way round.
        cache = self.state_dir / ("dbt-cache-generated.json" if is_generated else "dbt-cache.json")
        project = DbtProject(self.config.dbt, self.runner, cache, may_read_rows=not is_generated)
        return self._resources.enter_context(closing(project))

    @cached_property
    def scope(self) -> Scope:
        catalog, warehouse = self.config.catalog, self.config.warehouse
        platform = catalog.platform or platform_of(warehouse)
        return Scope(platform, catalog.platform_instance, catalog.env, warehouse.schemas if warehouse else ())

    @cached_property
    def estate(self) -> Estate:
        """Read once. Assign to it to go on with a fresher one."""
        return _with_names_kept(read_estate(reader_of(self)).estate)

    def code(self) -> Code:
        """The SQL that the catalog cannot give: compiled dbt models, the consumers' files, and functions."""
        if self.config.warehouse is None:
            return gather_code(self.config, self.estate, None, self.scope.platform, None)
        code = gather_code(self.config, self.estate, self.dbt, self.runner.dialect, own_database(self.runner))
        return with_links(code, self.estate, self.runner)

    def basis(self) -> Mapping[str, str]:
        """For each asset, a hash of the definitions that evidence about it rests on; see `Experiment.lapsed_by`."""
        database = own_database(self.runner) if self.config.warehouse else None
        return basis_of(self.estate, code_signatures(self.config, self.estate, self.dbt, database))


def _with_names_kept(estate: Estate) -> Estate:
    """Return the estate, after telling the scrubber its names, which a password may be spelt like."""
    keep_names(estate.assets)
    keep_names(column.name for asset in estate.assets.values() for column in asset.columns)
    return estate


def reader_of(workspace: Workspace, earlier: Reading | None = None) -> Reader:
    """A reader of the workspace's catalog. With `earlier`, it can read again only what has changed since."""
    over_mcp = workspace.config.catalog.wide_lineage == "mcp"
    rules = feature_rules(workspace)
    return Reader(workspace.mcp, workspace.scope, earlier, wide_lineage_over_mcp=over_mcp, rules=rules)


def feature_rules(workspace: Workspace, *, fresh: bool = False) -> Rules:
    """The rules that name a feature's source column, with what the Feast repositories say."""
    config = workspace.config.ghosts
    if not config.feast:
        return Rules(config, {})
    from datahub_twin.ghosts.feast_repository import feast_claims

    return Rules(config, feast_claims(config.feast, workspace.scope.platform, workspace.state_dir, fresh=fresh))
