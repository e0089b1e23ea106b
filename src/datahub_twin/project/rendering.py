"""The terms in which a project is asked what a model's SQL would be if a column of its input changed."""

from typing import NamedTuple

from datahub_twin.errors import TwinError


class ColumnChange(NamedTuple):
    """With neither a new name nor a new type, the column is gone."""

    column: str
    new_name: str | None = None
    new_type: str | None = None

    @property
    def is_gone(self) -> bool:
        return not (self.new_name or self.new_type)


class CannotRender(TwinError):
    """What the SQL would be cannot be found out. The cause says why, in a few words."""
