"""Collects a run's parsed blocks."""

import numpy as np

from detlab.arrays import Array
from detlab.hashes.block import Block
from detlab.hashes.stream import Channel, padded


class _Growing:
    """Rows appended in place. Fresh memory costs more than parsing, so each is put down once."""

    def __init__(self) -> None:
        self._rows: Array = np.zeros(0)
        self._used = 0

    def append(self, rows: Array, expected: int) -> None:
        needed = self._used + len(rows)
        if rows.ndim > 1 and self._used:
            rows = padded(rows, max(rows.shape[1], self._rows.shape[1]))
        if needed > len(self._rows) or rows.shape[1:] != self._rows.shape[1:]:
            old = self.rows
            self._rows = np.empty((max(expected, 2 * needed), *rows.shape[1:]), rows.dtype)
            if self._used:
                self._rows[: self._used] = padded(old, rows.shape[1]) if rows.ndim > 1 else old
        self._rows[self._used : needed] = rows
        self._used = needed

    @property
    def rows(self) -> Array:
        return self._rows[: self._used]


class Gathered:
    def __init__(self, channels: int, size: int, first_line: int) -> None:
        """`size` is the text's expected length in bytes."""
        self.next_line, self._size = first_line, size
        self.skipped, self.tail, self.last_data_line = 0, b"", b""
        self.first_skipped_line: int | None = None
        self._ticks, self._digits = _Growing(), [_Growing() for _ in range(channels)]
        self._widths: list[list[int]] = [[] for _ in range(channels)]
        self.mentions: list[tuple[int, int]] = []
        self._lines: list[tuple[int, Array | range]] = []

    def add(self, block: Block) -> None:
        if len(block.ticks):
            expected = int(1.1 * self._size * len(block.ticks) / max(block.size, 1))
            self._ticks.append(block.ticks, expected)
            for channel, digits, widths in zip(
                block.channels, self._digits, self._widths, strict=True
            ):
                digits.append(channel.digits, expected)
                widths += channel.shortest, channel.longest
            self._lines.append((self.next_line, block.lines))
        if block.skipped and not self.skipped:
            self.first_skipped_line = self.next_line + block.skipped[0]
        self.mentions += [(self.next_line + line, tick) for line, tick in block.mentions]
        self.skipped += len(block.skipped)
        self.next_line += block.line_count
        self.tail, self.last_data_line = block.tail, block.last_data_line or self.last_data_line

    @property
    def ticks(self) -> Array:
        return self._ticks.rows

    @property
    def channels(self) -> list[Channel]:
        found = zip(self._digits, self._widths, strict=True)
        return [Channel(d.rows, min(w, default=1), max(w, default=1)) for d, w in found]

    def line_of(self, row: int) -> int:
        return int(np.concatenate([first + np.asarray(lines) for first, lines in self._lines])[row])
