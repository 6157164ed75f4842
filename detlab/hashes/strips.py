"""A comparison tick by tick, in the forms that tables, plots and explorers show."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from detlab.core.arrays import Array, labels, numbers, table_of
from detlab.core.text import distinct
from detlab.hashes.align import Alignment

STATES = ("unchecked", "agree", "differ")
TICK_COLUMNS = ("tick", "state")


class Strip(NamedTuple):
    """One lane of a plot. Each array holds ascending ticks."""

    name: str
    ticks: Array
    differing: Array
    unchecked: Array


class Strips:
    def __init__(self, aligned: Alignment, names: Sequence[str]) -> None:
        self._aligned, self._names = aligned, names
        keys = [(run, name) for name in aligned.channels for run in range(len(names))]
        alone = len(aligned.channels) == 1
        columns = (names[run] if alone else f"{names[run]}:{name}" for run, name in keys)
        self.columns = dict(zip(keys, distinct(columns, TICK_COLUMNS), strict=True))
        """The name in `ticks` of each run's channel."""

    def rows(self, first: int, last: int) -> slice:
        ticks = self._aligned.ticks
        first, last = max(first, int(ticks[0])), min(last, int(ticks[-1]))
        if first > last:
            return slice(0, 0)
        return slice(int(ticks.searchsorted(first)), int(ticks.searchsorted(last, "right")))

    def table(self, rows: slice) -> pa.Table:
        aligned = self._aligned
        state = aligned.compared[rows].view(np.int8) + aligned.any_differs[rows].view(np.int8)
        columns = {"tick": aligned.ticks[rows], "state": labels(STATES, state)}
        for (run, name), column in self.columns.items():
            present = aligned.present[run, rows]
            first = int(np.count_nonzero(aligned.present[run, : rows.start or 0]))
            own = slice(first, first + int(np.count_nonzero(present)))
            columns[column] = text = aligned.runs[run].channels[name].take(own).text()
            if not present.all():
                columns[column] = text.take(numbers(np.cumsum(present) - 1, present))
        return table_of(columns)

    def hashes_at(self, tick: int) -> Iterator[tuple[str, str, str, str | None]]:
        """State, channel, run and hash."""
        aligned, here = self._aligned, self.rows(tick, tick)
        for channel, differs in zip(aligned.channels, aligned.differs, strict=True):
            outvoted = aligned.outvoted(channel, here)
            for run, name in enumerate(self._names):
                if not aligned.present[run, here].any():
                    yield "not checked", channel, name, None
                    continue
                if differs[here.start]:
                    state = "differs" if len(outvoted[run]) else "majority"
                else:
                    state = "agrees" if aligned.compared[here.start] else "not checked"
                row = int(aligned.runs[run].ticks.searchsorted(tick))
                own = aligned.runs[run].channels[channel].take(slice(row, row + 1))
                yield state, channel, name, own.text()[0].as_py()

    def lanes(self) -> Iterator[Strip]:
        aligned, ticks = self._aligned, self._aligned.ticks[:]
        yield Strip("whole run", ticks, ticks[aligned.any_differs], ticks[~aligned.compared])
        onsets = [int(own.argmax()) if own.any() else len(ticks) for own in aligned.differs]
        for position in sorted(range(len(onsets)), key=onsets.__getitem__):
            channel = aligned.channels[position]
            for run, outvoted in enumerate(aligned.outvoted(channel)):
                unchecked = ticks[~(aligned.present[run] & aligned.compared)]
                yield Strip(self.columns[run, channel], ticks, outvoted, unchecked)
