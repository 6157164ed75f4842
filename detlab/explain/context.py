"""What findings need from a comparison, besides the ruling on its table of pairs."""

from typing import Protocol

from detlab.core.arrays import Array
from detlab.judge.leaves import Leaves
from detlab.judge.pairs import Note
from detlab.judge.paths import Path

NO_ROW = -1


class Context(Protocol):
    """Rows and groups are those of the `PairTable`."""

    @property
    def noun(self) -> str:
        """What a row is called, such as "call"."""

    def peers(self, group: int) -> Array:
        """The group's compared rows, ascending."""

    def ids(self, rows: Array) -> Array:
        """The numbers by which a user knows these rows."""

    def sizes(self) -> Array:
        """The bytes of every row, which bound how many are opened."""

    def open(self, rows: Array) -> Leaves:
        """The values of these ascending rows on the original's side, with their inputs."""

    def neighbours(self, rows: Array, step: int) -> Array:
        """The like row that is `step` further on from each, or `NO_ROW`."""

    def is_input(self, path: Path) -> bool:
        """Whether a condition or a cause may rest on this leaf."""

    def is_result(self, path: Path) -> bool:
        """Whether it tends to follow from the row's other values."""

    def before(self, path: Path) -> Path | None:
        """The leaf that holds this value as it was before the row."""

    def describe(self, path: Path, note: Note) -> str | None:
        """The note's detail, with whatever the comparison can add to it."""
