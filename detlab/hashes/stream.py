"""One run's hashes in memory."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from detlab.core.arrays import table_of
from detlab.core.source import Source
from detlab.hashes.channel import Channel
from detlab.hashes.ticks import Ticks, compact, is_consecutive

_REMARKS = ("name", "headed", "skipped", "first_skipped_line", "repeats_dropped", "cut_off_line")


@dataclass
class Stream:
    source: Source
    name: str
    ticks: Ticks
    """Ascending, with no repeats."""
    channels: dict[str, Channel]
    headed: bool = True
    skipped: int = 0
    first_skipped_line: int | None = None
    repeats_dropped: int = 0
    cut_off_line: int | None = None

    def remarks(self) -> dict[str, Any]:
        """What reading noticed, which the hashes alone do not show."""
        return {name: getattr(self, name) for name in _REMARKS}

    def widths(self) -> dict[str, Any]:
        return {"channels": [[name, c.shortest, c.longest] for name, c in self.channels.items()]}

    def to_arrow(self) -> pa.Table:
        columns = {"tick": self.ticks[:]}
        for position, channel in enumerate(self.channels.values()):
            rows, width = (digits := channel.digits()).shape
            buffers = [None, pa.py_buffer(digits)]
            columns[f"digits{position}"] = pa.Array.from_buffers(pa.binary(width), rows, buffers)
        return table_of(columns)

    @classmethod
    def from_arrow(cls, table: pa.Table, source: Source, state: dict[str, Any]) -> "Stream":
        channels = {}
        for position, (name, shortest, longest) in enumerate(state["channels"]):
            column = table[f"digits{position}"].combine_chunks()
            digits = np.frombuffer(
                column.buffers()[1], np.uint8, len(column) * column.type.byte_width
            )
            channels[name] = Channel.from_digits(digits.reshape(len(column), -1), shortest, longest)
        ticks = compact(table["tick"].to_numpy())
        return cls(source, ticks=ticks, channels=channels, **state["remarks"])

    @cached_property
    def _spacing(self) -> tuple[int, int]:
        if is_consecutive(self.ticks):
            return 1, 0
        gaps, times = np.unique(np.diff(self.ticks[:]), return_counts=True)
        stride = gaps[times.argmax()]
        return int(stride), int(times[gaps > stride].sum())

    @property
    def stride(self) -> int:
        return self._spacing[0]

    @property
    def gaps(self) -> int:
        """How often two ticks are more than a stride apart."""
        return self._spacing[1]

    def lacks(self, tick: int) -> bool:
        """Whether this tick is absent, though the stride calls for it within or beside the run."""
        if not int(self.ticks[0]) - self.stride <= tick <= min(self.next_tick, 2**63 - 1):
            return False
        nearest = int(self.ticks[max(int(self.ticks.searchsorted(tick, "right")) - 1, 0)])
        return nearest != tick and (tick - nearest) % self.stride == 0

    @property
    def next_tick(self) -> int:
        return int(self.ticks[-1]) + self.stride
