"""What findings need from a comparison, besides the ruling on its table of pairs."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from detlab.core.arrays import Array
from detlab.judge.leaves import Leaves
from detlab.judge.pairs import Note
from detlab.judge.paths import Path

NO_ROW = -1
Part = tuple[str, int, int | float]
"""A field inside some bytes: its name, its type's code and its value."""


class Sides(NamedTuple):
    """What a sentence calls the two sides."""

    orig: str
    ours: str


class Context(Protocol):
    """Rows and groups are those of the `PairTable`. A subclass inherits the defaults."""

    noun: str
    """What a row is called, such as "call"."""
    sides: Sides = Sides("the original", "ours")
    carries_state: bool = False
    """Whether each side ran alone, so that a difference stays in the rows that follow."""

    def peers(self, group: int) -> Array:
        """The group's compared rows, ascending."""

    def ids(self, rows: Array) -> Array:
        """The numbers by which a user knows these rows."""

    def sizes(self) -> Array:
        """The bytes of every row, which bound how many are opened."""

    def open(self, rows: Array) -> Leaves:
        """The values of these ascending rows on the original's side, with their inputs."""

    def neighbours(self, rows: Array, step: int) -> Array:
        """For each row, the row about the same thing `step` further on, or `NO_ROW`."""

    def is_input(self, path: Path) -> bool:
        """Whether a condition or a rounding may rest on this leaf."""

    def ticks(self, rows: Array) -> Array | None:
        """The tick of each row, or None unless every compared row has one."""
        return None

    def is_key(self, path: Path) -> bool:
        """Whether this input names the thing that a row is about."""
        return False

    def is_result(self, path: Path) -> bool:
        """Whether this leaf tends to follow from the row's other values."""
        return False

    def before(self, path: Path) -> Path | None:
        """The leaf of the same row that holds this value as it was before."""
        return None

    def parts(self, path: Path, text: str) -> Sequence[Part]:
        """The fields inside a leaf that holds bytes, where their layout is known."""
        return ()

    def takes_tolerance(self, path: Path) -> bool:
        """Whether a tolerance could pass the floats of this leaf."""
        return True

    def spelled(self, path: Path, value: Any) -> str:
        """A value of this leaf as the user's input would show it."""
        return str(value)

    def describe(self, path: Path, note: Note) -> str | None:
        """The note's detail, with whatever the comparison can add to it."""
        return note.detail
