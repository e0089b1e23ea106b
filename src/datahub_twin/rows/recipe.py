"""How a workspace keeps its generated rows: as all that is needed to draw the same ones again."""

import logging
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from datahub_twin.errors import WorkspaceError
from datahub_twin.evidence.coverage import Coverage
from datahub_twin.files import write_whole
from datahub_twin.project.model import DataTest
from datahub_twin.rows.batches import Batch
from datahub_twin.rows.model import Reader, Slot
from datahub_twin.rows.placement import Placement
from datahub_twin.rows.readers import Readers

log = logging.getLogger(__name__)


class Recipe(BaseModel):
    version: Literal[1] = 1
    settings: str
    """A hash of Twin's version and of the settings that hold for all tables."""
    signatures: dict[str, str] = {}
    """A hash of each table's and each reader's definition, by name."""
    today: datetime
    follows_clock: bool = False
    readers: list[Reader] = []
    sql: dict[str, tuple[str, ...]] = {}
    """What was learnt from."""
    batches: list[Batch] = []
    next_number: int = 0
    mends: list[tuple[Slot, str]] = []
    given_up: dict[str, str] = {}
    """The readers that fail on any rows, and their errors."""
    failing_tests: list[str] = []
    most_rows: dict[str, int] = {}
    """For readers that may have more rows than others, how many."""
    shown: dict[str, list[str]] = {}
    """By column, the readers that a null in it was seen to damage."""
    placements: dict[str, Placement] = {}
    """By table."""
    coverage: Coverage | None = None

    def take_over(self, earlier: "Recipe", readers: Readers, tests: Sequence[DataTest]) -> None:
        """Go on from an earlier recipe, as far as it is about tables and readers that have not changed."""
        same = {name for name, signature in self.signatures.items() if earlier.signatures.get(name) == signature}
        changed = self.signatures.keys() - same

        def holds_for(reader: str) -> bool:
            return reader in same and same.issuperset((*readers.above(reader), *map(str, readers.tables_above(reader))))

        steady = {reader.name for reader in readers.ordered if holds_for(reader.name)}
        self.batches, self.next_number = earlier.batches, earlier.next_number
        self.placements = {table: placement for table, placement in earlier.placements.items() if table in same}
        self.mends = [(slot, form) for slot, form in earlier.mends if str(slot.relation) in same]
        self.given_up |= {name: reason for name, reason in earlier.given_up.items() if name in steady}
        self.most_rows = {name: most for name, most in earlier.most_rows.items() if name in steady}
        self.shown = {column: [name for name in names if name in steady] for column, names in earlier.shown.items()}
        unsteady = {reader.relation for reader in readers.ordered if reader.name not in steady}
        untouched = (t for t in tests if unsteady.isdisjoint(t.inputs) and changed.isdisjoint(map(str, t.inputs)))
        self.failing_tests = [test.id for test in untouched if test.id in earlier.failing_tests]


def load_recipe(file: Path, settings: str) -> Recipe | None:
    """None where there is none, or it was made under other settings or by another version."""
    try:
        recipe = Recipe.model_validate_json(file.read_bytes())
    except FileNotFoundError:
        return None
    except (OSError, ValidationError):
        log.warning("%s cannot be read, so the rows are generated anew", file)
        return None
    return recipe if recipe.settings == settings else None


def store_recipe(file: Path, recipe: Recipe) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        write_whole(file, recipe.model_dump_json())
    except OSError as error:
        raise WorkspaceError(f"{file} cannot be written: {error.strerror}.", "Check its folder.") from None
