"""Where a run's rows stood in its file, and the lines between them, so that both can be quoted."""

import hashlib
from bisect import bisect_right
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from detlab.core.arrays import Array, slices
from detlab.core.text import clip
from detlab.hashes.block import Block
from detlab.io.files import Chunk, chunk_bytes

_LONGEST_QUOTE = 2000


class Quote(NamedTuple):
    """A line of a run's file."""

    why: str
    run: int
    line: int
    text: str

    @classmethod
    def of(cls, why: str, run: int, line: int, text: bytes) -> "Quote":
        return cls(why, run, line, clip(text.decode("utf-8", "replace").rstrip(), _LONGEST_QUOTE))


class Skipped(NamedTuple):
    """The lines that are not data."""

    numbers: Array
    text: bytes
    offsets: Array

    def lines(self) -> pa.Array:
        return slices(self.text, self.offsets)


class _Piece(NamedTuple):
    first_row: int
    first_line: int
    lines: Array | range
    chunk: Chunk


class Origin:
    def __init__(self) -> None:
        self.rows = 0
        self.has_rules = False
        self.comments_digest = ""
        self._comments = hashlib.sha256()
        self.order: Array | None = None
        """If the rows were sorted by tick, the row of the file that each came from."""
        self.hash_like: Array = np.zeros(0, np.int64)
        """The positions in `skipped` of the lines that may hold a hash."""
        self._pieces: list[_Piece] = []
        self._skipped_numbers: list[Array] = [np.zeros(0, np.int64)]
        self._skipped_texts: list[bytes] = []

    def add(self, block: Block, chunk: Chunk, first_line: int) -> None:
        if len(block.ticks):
            self._pieces.append(_Piece(self.rows, first_line, block.lines, chunk))
        self.rows += len(block.ticks)
        self.has_rules |= block.has_rules
        if block.comments:
            self._comments.update(block.comments)
            self.comments_digest = self._comments.hexdigest()
        self._skipped_numbers.append(first_line + block.skipped)
        self._skipped_texts.append(block.skipped_text)

    @cached_property
    def skipped(self) -> Skipped:
        text = b"".join(self._skipped_texts)
        self._skipped_texts.clear()
        ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n")) + 1
        return Skipped(np.concatenate(self._skipped_numbers), text, np.append(0, ends))

    def _locate(self, row: int) -> tuple[_Piece, int]:
        piece = self._pieces[bisect_right(self._pieces, row, key=lambda p: p.first_row) - 1]
        return piece, int(piece.lines[row - piece.first_row])

    def line_number(self, row: int) -> int:
        """Of a row, counted in the file's order."""
        piece, line = self._locate(row)
        return piece.first_line + line

    def line_of(self, row: int) -> tuple[int, bytes]:
        """The number and text of a row, counted in the order of ticks."""
        piece, line = self._locate(row if self.order is None else int(self.order[row]))
        text = chunk_bytes(piece.chunk)
        ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n"))
        bounds = np.concatenate([[-1], ends, [len(text)]])
        return piece.first_line + line, text[bounds[line] + 1 : bounds[line + 1]]
