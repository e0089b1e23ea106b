"""A workspace: one configuration, its state in `.twin/`, and the connections that the stages share.

Each part is imported where it is opened: a command that needs no catalog, warehouse or dbt does not wait for them.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from datahub_twin.api.estates import estate_cache, kept_estate, read_and_keep
from datahub_twin.config import LOCAL, CatalogConnection, Config, load_config, with_rows
from datahub_twin.config.secrets import register_secrets
from datahub_twin.errors import CatalogError, InputError, WorkspaceError
from datahub_twin.estate.cache import CACHE_FILE, EstateCache
from datahub_twin.estate.model import Estate, Scope
from datahub_twin.evidence.basis import basis_of
from datahub_twin.evidence.ledger import LEDGER_FILE, Ledger
from datahub_twin.runners.emulated.dialects import dialect_named
from datahub_twin.runners.platforms import platform_of
from datahub_twin.scrubbing import keep_names

if TYPE_CHECKING:
    from datahub_twin.dbt.project import DbtProject
    from datahub_twin.estate.mcp_client import McpClient
    from datahub_twin.estate.ml_sources import Claim, Rules
    from datahub_twin.estate.reader import Reader, Reading
    from datahub_twin.predict.model import Code
    from datahub_twin.runners.protocol import Runner


class Workspace:
    """Use it in a `with` block. Each part is opened when it is first needed, and closed with the block."""

    def __init__(self, config: Config, root: Path, catalog: CatalogConnection | None = None) -> None:
        """`catalog` takes the place of the config's own, as a recipe's sink does."""
        self.config = config
        self.root = root
        self.configured_rows = config.warehouse.rows.mode if config.warehouse else None
        """The config file's own `warehouse.rows.mode`, even if that is overridden."""
        self.refresh = False
        """Whether to read the catalog even if the estate that was kept would do."""
        self.estate_age: float | None = None
        """The seconds since `estate` was read, if `catalog.max_age` let a kept one stand for a new read."""
        self._accepts_age = True
        self._given_catalog = catalog
        self._resources = ExitStack()
        register_secrets(config, catalog)

    @classmethod
    def open(cls, config_file: str | Path = "twin.yml", *, rows: str | None = None, refresh: bool = False) -> Self:
        """`rows` overrides the config's `warehouse.rows.mode`. With `refresh`, no estate that was kept is used."""
        path = Path(config_file)
        config = load_config(path)
        workspace = cls(config, path.resolve().parent)
        workspace.refresh = refresh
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
        from datahub_twin.estate.mcp_client import McpClient

        return self._resources.enter_context(closing(McpClient(self.catalog, fast=self.config.catalog.fast_mcp)))

    @property
    def uses_local_catalog(self) -> bool:
        return self._given_catalog.is_local if self._given_catalog else self.config.catalog.server == LOCAL

    @property
    def emulated(self) -> str | None:
        """The warehouse's name as its makers write it, if it is emulated."""
        dialect = self.config.warehouse.dialect if self.config.warehouse else None
        return dialect_named(dialect).title if dialect else None

    @cached_property
    def runner(self) -> Runner:
        from datahub_twin.runners.protocol import SeveralDatabases
        from datahub_twin.runners.registry import runner_class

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
        from datahub_twin.dbt.project import DbtProject

        is_generated = self.config.warehouse is not None and self.config.warehouse.rows.mode == "generated"
        # What dbt compiled on generated rows is not the SQL for real ones, nor the other way round.
        cache = self.state_dir / ("dbt-cache-generated.json" if is_generated else "dbt-cache.json")
        if self.emulated:
            from datahub_twin.api.emulating import emulated_project

            has_datahub = not self.uses_local_catalog
            emulated = emulated_project(self.config, self.runner, cache, self._estate_if_any, has_datahub=has_datahub)
            return self._resources.enter_context(closing(emulated))
        project = DbtProject(self.config.dbt, self.runner, cache, may_read_rows=not is_generated)
        return self._resources.enter_context(closing(project))

    @cached_property
    def scope(self) -> Scope:
        catalog, warehouse = self.config.catalog, self.config.warehouse
        platform = catalog.platform or platform_of(warehouse)
        return Scope(platform, catalog.platform_instance, catalog.env, warehouse.schemas if warehouse else ())

    @cached_property
    def estate(self) -> Estate:
        """The one that was kept if that will do, else read once. Assign to it to go on with a fresher one."""
        cache = None if self.refresh else _cache_of(self)
        if cache and (cache.content or self._accepts_age) and (kept := kept_estate(cache)):
            self.estate_age = kept.age
            return _with_names_kept(kept.estate)
        return _with_names_kept(read_afresh(self).estate)

    def _estate_if_any(self) -> Estate | None:
        """None where the local catalog has not been filled yet."""
        if not self.uses_local_catalog:
            return self.estate
        from datahub_twin.local.session import has_catalog

        with suppress(CatalogError):
            return self.estate if self._given_catalog or has_catalog(self.state_dir) else None
        return None

    def code(self) -> Code:
        """The SQL that the catalog cannot give: compiled dbt models, the consumers' files, and functions."""
        from datahub_twin.experiment.code import gather_code
        from datahub_twin.experiment.links import with_kept_links, with_links
        from datahub_twin.experiment.naming import own_database

        if self.config.warehouse is None:
            return gather_code(self.config, self.estate, None, self.scope.platform, None)
        code = gather_code(self.config, self.estate, self.dbt, self.runner.dialect, own_database(self.runner))
        if self.refresh:
            return with_links(code, self.estate, self.runner)
        kept = self.state_dir / "links-cache.json"
        return with_kept_links(code, self.estate, self.runner, self.config.warehouse, kept)

    def basis(self) -> Mapping[str, str]:
        """For each asset, a hash of the definitions that evidence about it rests on; see `Experiment.lapsed_by`."""
        from datahub_twin.experiment.code import code_signatures
        from datahub_twin.experiment.naming import own_database

        database = own_database(self.runner) if self.config.warehouse else None
        return basis_of(self.estate, code_signatures(self.config, self.estate, self.dbt, database))


def _with_names_kept(estate: Estate) -> Estate:
    """Return the estate, after telling the scrubber its names, which a password may be spelt like."""
    keep_names(estate.assets)
    keep_names(column.name for asset in estate.assets.values() for column in asset.columns)
    return estate


@contextmanager
def on_other_rows(workspace: Workspace, mode: str, effort: int | None = None) -> Iterator[Workspace]:
    """A second workspace with the same catalog, estate and state, whose shadow holds the rows of that `mode`."""
    with Workspace(with_rows(workspace.config, mode, effort), workspace.root, workspace._given_catalog) as other:
        other.estate = workspace.estate
        yield other


def read_afresh(workspace: Workspace) -> Reading:
    """Read the whole estate from the catalog, and keep it for later commands."""
    return read_and_keep(reader_of(workspace), _cache_of(workspace), workspace.mcp.direct.outdated_answers)


def require_current_estate(workspace: Workspace) -> None:
    """From now on, let no estate stand for a new read merely because of `catalog.max_age`."""
    if workspace._accepts_age and workspace.estate_age is not None:
        # The age stays, since what was worked out before may rest on that estate.
        vars(workspace).pop("estate", None)
    workspace._accepts_age = False


@contextmanager
def last_estate(workspace: Workspace) -> Iterator[float | None]:
    """Within the block, a server's estate is the one that was read last, however old. It yields that one's age.

    It yields None, and changes nothing, where the workspace has an estate or rules of its own for reusing one.
    """
    has_rules = workspace.refresh or workspace.uses_local_catalog or workspace.config.catalog.max_age
    cache = None if has_rules or "estate" in vars(workspace) else _cache_of(workspace)
    kept = replace(cache, max_age=math.inf).load() if cache else None
    if kept is None:
        yield None
        return
    workspace.estate = kept.estate
    try:
        yield kept.age
    finally:
        del workspace.estate


def forget_kept_estate(workspace: Workspace) -> None:
    """For a caller that has changed the lineage of a catalog which cannot show that."""
    if not workspace.uses_local_catalog:
        (workspace.state_dir / CACHE_FILE).unlink(missing_ok=True)


def _cache_of(workspace: Workspace) -> EstateCache | None:
    """None where no estate could be reused. Twin does not know who reads through a recipe's or an action's catalog."""
    if workspace._given_catalog:
        return None
    return estate_cache(workspace.config, workspace.scope, workspace.state_dir, _feast_claims(workspace, fresh=False))


def reader_of(workspace: Workspace, earlier: Reading | None = None) -> Reader:
    """A reader of the workspace's catalog. With `earlier`, it can read again only what has changed since."""
    from datahub_twin.estate.reader import Reader

    over_mcp = workspace.config.catalog.wide_lineage == "mcp"
    rules = feature_rules(workspace)
    return Reader(workspace.mcp, workspace.scope, earlier, wide_lineage_over_mcp=over_mcp, rules=rules)


def feature_rules(workspace: Workspace, *, fresh: bool = False) -> Rules:
    """The rules that name a feature's source column, with what the Feast repositories say."""
    from datahub_twin.estate.ml_sources import Rules

    return Rules(workspace.config.ghosts, _feast_claims(workspace, fresh=fresh))


def _feast_claims(workspace: Workspace, *, fresh: bool) -> Mapping[str, tuple[Claim, ...]]:
    repositories = workspace.config.ghosts.feast
    if not repositories:
        return {}
    from datahub_twin.ghosts.feast_repository import feast_claims

    return feast_claims(repositories, workspace.scope.platform, workspace.state_dir, fresh=fresh)
