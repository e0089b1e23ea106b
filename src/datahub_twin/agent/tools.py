"""The tools. None applies a fault or writes to the catalog, and their descriptions hold no word from it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from datahub_twin.agent import replies
from datahub_twin.api import answering, checking, predicting
from datahub_twin.api.knowing import knowledge_of, target_named
from datahub_twin.api.workspace import Workspace
from datahub_twin.faults.kinds import KINDS, parse_fault

Name = Annotated[
    str, Field(min_length=1, description="An asset such as raw.orders, a column such as raw.orders.status, or a chart.")
]


class Tool(BaseModel):
    """A subclass's fields are a tool's arguments, and its docstring is the description."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    limit: int = Field(default=10, ge=1, le=200, description="The most entries in each list of the answer.")

    def answer(self, workspace: Workspace) -> dict[str, Any]:
        raise NotImplementedError


class ImpactTool(Tool):
    """Can I drop or change this table, model or column? Gives who fails, who changes, and their owners.

    The verdict is `used`, `unused` (proven by an experiment) or `unknown`. Do not take `unknown` for `unused`.
    """

    name: Name

    def answer(self, workspace: Workspace) -> dict[str, Any]:
        return replies.of_impact(answering.impact(workspace, self.name))


class WhyTool(Tool):
    """What can damage this model, column, chart, metric or ML model? Gives the faults that reach it, silent ones first.

    With `now`, what did: it reads the sources, one query a table, and ranks what has changed since their profile.
    """

    name: Name
    now: bool = Field(default=False, description="Compare the sources with their stored profile.")
    run_results: Path | None = Field(default=None, description="With `now`: dbt's run_results.json of the bad run.")

    def answer(self, workspace: Workspace) -> dict[str, Any]:
        if self.now or self.run_results:
            return answering.why(workspace, self.name, now=True, run_results=self.run_results).to_json()
        return replies.of_threats(answering.why(workspace, self.name))


class AuditTool(Tool):
    """Which tests catch faults, which never fired or are covered by others, and which columns and models are unused?"""

    def answer(self, workspace: Workspace) -> dict[str, Any]:
        return replies.of_audit(answering.audit(workspace))


class PredictTool(Tool):
    """What would this fault damage, and through which SQL? It is a prediction: nothing is run."""

    name: Name
    fault: str | None = Field(
        default=None, description=f"One of {', '.join(KINDS)}. Default: the column or the table is dropped."
    )
    to: str | None = Field(default=None, description="The new name for rename_column, or type for change_type.")

    def answer(self, workspace: Workspace) -> dict[str, Any]:
        asset, column = target_named(workspace, knowledge_of(workspace), self.name)
        keys = {"kind": self.fault or ("drop_column" if column else "drop_relation"), "asset": asset}
        keys |= {key: value for key, value in (("column", column), ("to", self.to)) if value}
        return replies.of_forecast(predicting.predict(workspace, parse_fault(keys)))


class CheckTool(Tool):
    """What does my edit break? Give `base`, or else names in `changed` and `removed`. It builds nothing."""

    base: Path | None = Field(default=None, description="Before the edit: dbt's manifest.json or the project's folder.")
    head: Path | None = Field(default=None, description="After it, likewise. Default: the configured project.")
    changed: tuple[str, ...] = Field(default=(), description="Assets or columns whose values will change.")
    removed: tuple[str, ...] = Field(default=(), description="Assets or columns that will go.")
    name: str | None = Field(default=None, description="Short for one name in `changed`.")

    def answer(self, workspace: Workspace) -> dict[str, Any]:
        changed = (*self.changed, self.name) if self.name else self.changed
        result = checking.check(workspace, base=self.base, head=self.head, changed=changed, removed=self.removed)
        return replies.of_gate(result)


TOOLS: Mapping[str, type[Tool]] = {
    "impact": ImpactTool,
    "why": WhyTool,
    "audit": AuditTool,
    "predict": PredictTool,
    "check": CheckTool,
}
