"""`twin mcp`."""

from __future__ import annotations

from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from datahub_twin.cli.common import JSON_VERSION, Invocation, command
from datahub_twin.cli.exits import failure_message

if TYPE_CHECKING:
    from datahub_twin.agent.tools import Tool


@command()
def mcp(call: Invocation) -> None:
    """Offer impact, why, audit, predict and check to an agent, over MCP on standard input and output."""
    from datahub_twin.agent.server import serve

    # A wrong config should stop the server now, and not fail each call.
    _ = call.workspace

    def ask(tool: Tool) -> dict[str, Any]:
        # The agent edits the project between calls, and a workspace keeps it as it first saw it.
        each = Invocation(call.config_file, as_json=True, resources=ExitStack(), refresh=call.refresh)
        try:
            with each.resources:
                return each.document(tool.answer(each.workspace))
        except Exception as error:
            message = failure_message(error, vars(each).get("workspace"))
            return {"version": JSON_VERSION, "status": "error", "error": message}

    serve(ask)
