"""The `Savepoint` of a session that takes the work back itself, when the block ends."""

from dataclasses import dataclass


@dataclass
class Mark:
    undone: bool = False

    def undo(self) -> None:
        self.undone = True
