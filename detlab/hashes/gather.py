"""Collects a run's parsed blocks."""

from dataclasses import replace

import numpy as np

from detlab.core.arrays import Array
from detlab.hashes.block import Block
from detlab.hashes.channel import Channel
from detlab.hashes.origin import Origin
from detlab.hashes.ticks import Consecutive, Ticks
from detlab.io.files import Chunk


class _Growing:
    """Rows appended in place. Fresh memory costs more than parsing, so each is put down once.

    With the size known ahead, this is quicker than the bytearrays of `arrays.Growing`.
    """

    def __init__(self) -> None:
        self._room: Array = np.zeros(0)

    def joined(self, old: Array, new: Array, expected: int) -> Array:
        """`old` followed by `new`. `old` is not copied if it is what the last call gave."""
        needed = len(old) + len(new)
        if old.base is not self._room or needed > len(self._room):
            self._room = np.empty((max(expected, 2 * needed), *new.shape[1:]), new.dtype)
            self._room[: len(old)] = old
        self._room[len(old) : needed] = new
        return self._room[:needed]


class Gathered:
    def __init__(self, channels: int, size: int, first_line: int) -> None:
        """`size` is the text's expected length in bytes."""
        self.next_line, self._size = first_line, size
        self.unmatched, self.tail, self.last_data_line = 0, b"", b""
        self.origin = Origin()
        self.ticks: Ticks = Consecutive(0, 0)
        self.channels: list[Channel] = []
        self._ticks, self._words = _Growing(), [_Growing() for _ in range(channels)]

    def add(self, block: Block, chunk: Chunk = b"") -> None:
        """`chunk` is the text that the block was parsed from."""
        self.origin.add(block, chunk, self.next_line)
        if len(block.ticks):
            expected = int(1.1 * self._size * len(block.ticks) / max(block.size, 1))
            self._add_ticks(block.ticks, expected)
            self._add_hashes(block.channels, expected)
        self.unmatched += block.unmatched
        self.next_line += block.line_count
        self.tail, self.last_data_line = block.tail, block.last_data_line or self.last_data_line

    def _add_ticks(self, new: Ticks, expected: int) -> None:
        old = self.ticks
        if not len(old):
            self.ticks = new
        elif type(old) is type(new) is Consecutive and new[0] - old[-1] == 1:
            self.ticks = Consecutive(int(old[0]), len(old) + len(new))
        else:
            self.ticks = self._ticks.joined(old[:], new[:], expected)

    def _add_hashes(self, channels: list[Channel], expected: int) -> None:
        if not self.channels:
            self.channels = list(channels)  # another run may share the block
            return
        for position, growing in enumerate(self._words):
            old = self.channels[position].like(channels[position])
            words = growing.joined(old.words, channels[position].like(old).words, expected)
            self.channels[position] = replace(old, words=words)
