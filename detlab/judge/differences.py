"""The differences between two runs of rows, indexed so that an explorer can walk them quickly."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from detlab.core.arrays import Array, grouped, run_starts
from detlab.core.comparison import Comparison
from detlab.core.drill import Axis, Listing, Series
from detlab.core.errors import UsageError
from detlab.core.summary import Summary
from detlab.judge.advice import Advice

if TYPE_CHECKING:
    import pyarrow as pa


class Grouping:
    """A way to sort the differences, such as by field."""

    def __init__(self, names: Sequence[str], codes: Array) -> None:
        self.names, self.codes = names, codes

    @cached_property
    def members(self) -> dict[int, Array]:
        return grouped(self.codes)


@dataclass
class Index:
    """What does not depend on a tolerance. Candidates for a difference are numbered by time."""

    axis: Axis
    row_position: Array
    """For each row, its place on the axis."""
    is_paired: Array
    row: Array
    """For each candidate."""
    groupings: dict[str, Grouping]
    error: Array | None = None
    """For each candidate, or NaN."""
    entity: Array | None = None
    """For each candidate, a small number for its row's key."""

    def __post_init__(self) -> None:
        in_order = not (self.row_position[1:] < self.row_position[:-1]).any()
        self._by_time = None if in_order else np.argsort(self.row_position, kind="stable")
        self._sorted = self.row_position if in_order else self.row_position[self._by_time]
        starts = run_starts(self._sorted)
        self.every: Array = self._sorted[starts]
        paired = self.is_paired if in_order else self.is_paired[self._by_time]
        self.unpaired: Array = self.every[~np.logical_or.reduceat(paired, starts)]
        """The positions at which no field was compared."""
        self.position: Array = self.row_position[self.row]

    def rows_at(self, position: int) -> Array:
        span = np.arange(*self._sorted.searchsorted([position, position + 1]))
        return span if self._by_time is None else self._by_time[span]

    def at(self, diffs: Array, position: int) -> Array:
        """Those of the ascending `diffs` that lie at a position."""
        start, stop = diffs.searchsorted(self.position.searchsorted([position, position + 1]))
        return diffs[start:stop]


class Side(NamedTuple):
    line: str
    text: str


class Difference(NamedTuple):
    """One field of one row."""

    field: str
    a: str | None
    b: str | None
    remark: str = ""
    tolerance: dict[str, Any] | None = None
    """The least that would pass it."""


class Differences(ABC):
    """What a kind of comparison tells the explorer of rows."""

    noun = "row"
    index: Index
    failed: Array
    """A flag for each candidate."""
    real: Array
    """Likewise, without what was set aside."""
    headers: Sequence[str] = ()
    """The line above the rows of each side, if there is one."""
    takes_tolerance = False

    def __init__(self, comparison: Comparison) -> None:
        self.comparison = comparison

    @abstractmethod
    def position_of(self, tick: Any) -> int | None:
        """None if the runs have no such tick."""

    @abstractmethod
    def sides(self, row: int) -> tuple[Side | None, Side | None]: ...

    @abstractmethod
    def in_row(self, diffs: Array) -> list[Difference]:
        """What differs in the one row that these belong to."""

    @abstractmethod
    def table(self, diffs: Array) -> "pa.Table":
        """As rows of the comparison's `diffs`."""

    @abstractmethod
    def listing(self, title: str, diffs: Array) -> Listing: ...

    @abstractmethod
    def series(self, row: int, field: str) -> Series | None:
        """A field along the run, in the rows that are like this one."""

    @abstractmethod
    def ignoring(self, field: str) -> Self: ...

    def with_tolerance(self, tolerance: Any) -> Self:
        raise UsageError(f"{self.comparison.kind} take no tolerance")

    def advice(self, field: str) -> Advice:
        raise UsageError(f"{self.comparison.kind} take no tolerance")

    def keys(self, rows: Array) -> list[str]:
        """Each row's key as text, if rows have one."""
        return []

    @abstractmethod
    def like(self, rows: Array, model: int) -> Array:
        """Those of `rows` that are about the same thing as the row `model`."""

    def verdict(self, rows: int) -> Summary:
        """The summary, without what would take too long after each change."""
        return self.comparison.summary(rows)

    def finding(self, row: int, field: str) -> str:
        return ""
