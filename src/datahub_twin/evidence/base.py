"""What every stored record is made from."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict

from datahub_twin.scrubbing import scrub

Message = Annotated[str, AfterValidator(scrub)]
"""Text that may quote a driver or dbt."""


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)
