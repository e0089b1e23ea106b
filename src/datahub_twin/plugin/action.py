"""The action `type: twin`."""

import logging
from contextlib import ExitStack
from typing import Any, Self

from datahub.configuration.common import ConfigurationError
from datahub_actions.action.action import Action
from datahub_actions.event.event_envelope import EventEnvelope
from datahub_actions.pipeline.pipeline_context import PipelineContext
from datahub_actions.plugin.source.acryl.datahub_cloud_event_source import DataHubEventSource
from requests import RequestException

from datahub_twin.api.watching import watch
from datahub_twin.api.workspace import Workspace
from datahub_twin.doctor.catalog import TOPIC, require_events_route
from datahub_twin.errors import CatalogError, InputError, TwinError
from datahub_twin.phrases import emulated_notice
from datahub_twin.plugin.failure import PipelineFailure
from datahub_twin.plugin.logs import show_progress
from datahub_twin.plugin.settings import PluginSettings
from datahub_twin.watch.engine import Engine
from datahub_twin.watch.settings import WatchSettings

log = logging.getLogger(__name__)

ORIGIN = "The pipeline's action.config"
_STOPPED = "Twin's pipeline has stopped, for the cause logged above. Any other in this process goes on."


class TwinActionConfig(PluginSettings, WatchSettings):
    """The `config` block of an action of `type: twin`."""


class TwinAction(Action):  # type: ignore[misc]
    """Keeps Twin's scores, assertions and incidents current as the catalog changes."""

    def __init__(self, ctx: PipelineContext) -> None:
        self._ctx = ctx
        self._failure = PipelineFailure(ctx.event_source)
        self._engine: Engine | None = None
        self._resources = ExitStack()

    @classmethod
    def create(cls, config_dict: dict[str, Any], ctx: PipelineContext) -> Self:
        """An action that cannot start fails its own pipeline. To raise would end all that share the process."""
        show_progress()
        action = cls(ctx)
        try:
            action._start(TwinActionConfig.parse(config_dict, ORIGIN))
        except TwinError as error:
            log.error("%s", error)
            action._fail()
        except Exception:
            log.critical("Twin's action could not start.", exc_info=True)
            action._fail()
        return action

    def act(self, event: EventEnvelope) -> bool:
        if self._engine is None:
            raise TwinError(_STOPPED)
        self._engine.offer(event.event)
        # Never False: that ends the polling source with exit 0, and Kafka moves past the event anyway.
        return True

    def close(self) -> None:
        self._resources.close()

    def _start(self, config: TwinActionConfig) -> None:
        ctx = self._ctx
        with ExitStack() as stack:
            workspace = stack.enter_context(_open_workspace(config, ctx))
            if isinstance(ctx.event_source, DataHubEventSource):
                _check_polling(ctx.event_source, workspace)
            catalog = "Twin's local catalog, not a DataHub server," if workspace.uses_local_catalog else "DataHub"
            log.info("Following %s at %s", catalog, workspace.catalog.url)
            if workspace.emulated:
                log.info("%s", emulated_notice(workspace.emulated))
            self._engine = stack.enter_context(watch(workspace, config, ctx.pipeline_name, self._fail))
            self._resources = stack.pop_all()

    def _fail(self) -> None:
        self._failure.fail(_STOPPED)


def _open_workspace(config: TwinActionConfig, ctx: PipelineContext) -> Workspace:
    try:
        return config.open_workspace(ctx.graph.graph if ctx.graph else None)
    except (ConfigurationError, RequestException):
        cause = f"Cannot reach DataHub's metadata service at {ctx.graph.graph.config.server}."
        raise CatalogError(cause, "Check datahub.server and datahub.token, and that DataHub is up.") from None


def _check_polling(source: DataHubEventSource, workspace: Workspace) -> None:
    if TOPIC not in source.topics_list:
        raise InputError("The event source does not poll the change log.", f"Set source.config.topics to [{TOPIC}].")
    require_events_route(workspace.catalog)
