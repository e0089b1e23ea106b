"""How much of a project an emulated warehouse could run."""

from collections.abc import Collection

from pydantic import Field

from datahub_twin.evidence.base import Message, Record
from datahub_twin.phrases import counted, listed


class Emulation(Record):
    dialect: str
    models: int
    built: int
    """How many of the models were built, with or without stand-ins."""
    stand_ins: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """By model or view, the functions whose values are made up."""
    not_built: dict[str, Message] = Field(default_factory=dict)
    """By model or view, why it could not be built."""
    guessed_types: tuple[str, ...] = ()
    """The sources' columns whose types were guessed from their names."""

    def with_built(self, names: Collection[str]) -> "Emulation":
        """Take in that some models, which failed without rows, were built on rows."""
        left = {name: why for name, why in self.not_built.items() if name not in names}
        return self.model_copy(update={"not_built": left, "built": self.built + len(self.not_built) - len(left)})

    @property
    def notes(self) -> list[str]:
        """What holds for every experiment on it."""
        notes = []
        if self.stand_ins:
            functions = listed(sorted({name for names in self.stand_ins.values() for name in names}))
            notes.append(f"In {counted(len(self.stand_ins), 'model')}, a stand-in makes up the values of {functions}.")
        if self.guessed_types:
            notes.append(f"The types of {listed(self.guessed_types)} are guessed from their names.")
        return notes
