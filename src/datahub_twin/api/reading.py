"""The read stage: from the catalog to the estate."""

from datahub_twin.api.workspace import Workspace, read_afresh, reader_of
from datahub_twin.estate.reader import Reading, Touched
from datahub_twin.estate.reading import refresh_estate


def read(workspace: Workspace) -> Reading:
    """Read the whole estate afresh. It becomes `workspace.estate`."""
    reading = read_afresh(workspace)
    workspace.estate, workspace.estate_age = reading.estate, None
    return reading


def refresh(workspace: Workspace, reading: Reading, touched: Touched) -> Reading:
    """Read again only what change events touched, from URN to aspect names. `reading` stays as it was."""
    fresh = refresh_estate(reader_of(workspace, reading), reading, touched)
    workspace.estate = fresh.estate
    return fresh
