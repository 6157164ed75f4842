"""A run's ticks. Most runs count up by one, and then they take no memory."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from detlab.core.arrays import Array


@dataclass(frozen=True)
class Consecutive:
    """Reads like `np.arange(first, first + count)`. `[:]` gives that array."""

    first: int
    count: int

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, rows: int | slice | Array) -> Any:
        if isinstance(rows, slice):
            ticks = np.arange(*rows.indices(self.count), dtype=np.int64)
        elif not isinstance(rows, np.ndarray):
            ticks = np.int64(range(self.count)[rows])  # type: ignore[assignment]
        elif rows.dtype == bool:
            ticks = np.flatnonzero(rows)
        else:
            ticks = np.where(rows < 0, rows + self.count, rows).astype(np.int64, copy=False)
        ticks += self.first
        return ticks

    def searchsorted(self, ticks: Any, side: Literal["left", "right"] = "left") -> Any:
        last = self.first + self.count - 1
        beyond = ticks > last if side == "left" else ticks >= self.first
        return np.clip(ticks, self.first, last) - self.first + beyond


Ticks = Array | Consecutive


def is_consecutive(ticks: Ticks) -> bool:
    """Whether ascending ticks count up by one."""
    return int(ticks[-1] - ticks[0]) == len(ticks) - 1


def ascend(ticks: Ticks) -> bool:
    return isinstance(ticks, Consecutive) or bool((ticks[1:] > ticks[:-1]).all())


def compact(ticks: Array) -> Ticks:
    plain = len(ticks) and is_consecutive(ticks) and ascend(ticks)
    return Consecutive(int(ticks[0]), len(ticks)) if plain else ticks
