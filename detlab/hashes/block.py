"""Parses a block of hash lines as column work.

With every hex digit written as 0, a file has only a few distinct lines: its shapes. The rules run
once on each shape, and say at which offsets all the lines of that shape hold their cells.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from detlab.core.arrays import Array, contents, grouped, slices, stretches
from detlab.core.text import quoted
from detlab.hashes.channel import NEGATIVE, WORD_DIGITS, ZERO, Channel
from detlab.hashes.dialect import (
    HASH,
    IGNORED,
    LONGEST_DATA_LINE,
    NARROWEST_HASH,
    Dialect,
    cell_spans,
)
from detlab.hashes.ticks import Ticks, compact
from detlab.io.files import Chunk, chunk_bytes

COMBINED_MARKER = b"@@DETCHK-RUN-"
_COMMENT = re.compile(rb"#[^\r\n]*")
_LOWER_CASE = 0x20
_TICK_DIGITS = {10: 19, 16: 16}
DIFF_WOULD_TAKE_IT = "detlab diff compares any two logs or tables"


@dataclass
class Block:
    ticks: Ticks
    channels: list[Channel]
    lines: Array | range
    """The line of each tick, counted from 0."""
    line_count: int
    size: int
    skipped: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    """The lines that are neither data nor ignored."""
    skipped_text: bytes = b""
    comments: bytes = b""
    has_rules: bool = False
    """Whether a line of dashes or empty cells was ignored."""
    unmatched: int = 0
    """How many lines a pattern left out."""
    fault: tuple[int, str] | None = None
    tail: bytes = b""
    """A last line that has no line end. It is not parsed here."""
    last_data_line: bytes = b""


class _Cell(NamedTuple):
    start: int
    width: int
    negative: bool
    prefixed: bool


@lru_cache(maxsize=4096)
def _cells(shape: bytes, dialect: Dialect) -> list[_Cell] | None:
    """Where the tick and each hash lie in lines of this shape, or None if they are not data."""
    spans = cell_spans(shape, dialect.separator)
    if len(spans) != dialect.cells:
        return None
    cells = []
    for column in (dialect.tick, *dialect.columns):
        if not (found := HASH.fullmatch(shape, *spans[column])):
            return None
        cells.append(_Cell(found.start(3), len(found[3]), bool(found[1]), bool(found[2])))
    return None if cells[0].negative or (cells[0].prefixed and dialect.base == 10) else cells


def _shapes(text: Array) -> Array:
    """The text with every hex digit turned into 0."""
    from_zero = text - np.uint8(ZERO)
    letter = text | np.uint8(_LOWER_CASE)
    letter -= np.uint8(ord("a"))
    is_hex = np.less(letter, 6, out=letter.view(bool))
    is_hex |= from_zero < 10
    from_zero *= is_hex.view(np.uint8)
    shapes: Array = np.subtract(text, from_zero, out=from_zero)
    return shapes


def _by_shape(data: bytes) -> tuple[Array | range, Iterator[tuple[bytes, Array | slice]]]:
    """Gives the offsets that bound the lines, and each shape with the lines that have it."""
    shapes = _shapes(np.frombuffer(data, np.uint8))
    length = data.find(b"\n") + 1
    if length and len(data) % length == 0 and np.array_equal(shapes[length:], shapes[:-length]):
        return range(0, len(data) + 1, length), iter([(shapes[:length].tobytes(), slice(None))])
    offsets = np.concatenate([[0], np.flatnonzero(shapes == ord("\n")) + 1])
    coded = slices(shapes, offsets).dictionary_encode()
    lines = grouped(np.from_dlpack(coded.indices)) if len(coded) else {}
    return offsets, zip(coded.dictionary.to_pylist(), lines.values(), strict=True)


def _windows(data: bytes, starts: Array | range, offset: int, width: int) -> Array:
    """`width` bytes at the same offset in each of these lines, each as one item."""
    windows: Array = np.ndarray(len(data) - offset - width + 1, f"V{width}", data, offset, (1,))
    return windows[:: starts.step][: len(starts)] if isinstance(starts, range) else windows[starts]


def _gather(data: bytes, starts: Array | range, offset: int, width: int) -> Array:
    """`width` bytes at the same offset in each of these lines, as the rows of a new matrix."""
    own: Array = np.require(_windows(data, starts, offset, width), requirements=["C", "W"])
    return own.view(np.uint8).reshape(-1, width)


def _right_ends(digits: Array, width: int) -> Array:
    """A view of each row's last `width` digits, each as one item."""
    total, room = digits.shape
    return np.ndarray(total, f"V{width}", digits, room - width, (room,))


def _ticks(digits: Array, base: int) -> tuple[Array, Array]:
    """The number that each row of digits spells, and whether it is a valid tick."""
    digits -= np.uint8(ZERO)
    valid: Array = np.ones(len(digits), bool)
    if base == 16:
        digits = (digits & 15) + 9 * (digits > 9).view(np.uint8)
    elif digits.max() > 9:
        valid &= (digits <= 9).all(axis=1)
    if digits.shape[1] > _TICK_DIGITS[base]:
        valid &= ~digits[:, : -_TICK_DIGITS[base]].any(axis=1)
    ticks: Array = np.zeros(
        len(digits), np.uint32 if base ** digits.shape[1] < 2**32 else np.uint64
    )
    for column in digits.T:
        ticks *= base
        ticks += column
    if ticks.itemsize == 8:
        valid &= ticks < 2**63
    return ticks, valid


def parse_block(chunk: Chunk, dialect: Dialect) -> Block:
    whole = chunk_bytes(chunk)
    end = whole.rfind(b"\n") + 1
    data = whole[:end]
    offsets, shapes = _by_shape(data)
    total = len(offsets) - 1
    layouts, doubtful, skipped = [], np.ones(total, bool), np.ones(total, bool)
    has_comments = has_rules = False
    for shape, lines in shapes:
        has_comments |= b"#" in shape
        if len(shape) <= LONGEST_DATA_LINE and (cells := _cells(shape, dialect)):
            layouts.append((cells, lines))
        elif IGNORED.fullmatch(shape):
            has_rules |= not shape.isspace()
            doubtful[lines] = skipped[lines] = False
        else:
            doubtful[lines] = _needs_a_closer_look(shape, dialect)
    ticks, is_data = np.empty(total, np.int64), np.zeros(total, bool)
    widths = [
        [cells[position].width for cells, _ in layouts] or [1]
        for position in range(1, len(dialect.columns) + 1)
    ]
    hashes = [np.full((total, max(w) + -max(w) % WORD_DIGITS), ZERO, np.uint8) for w in widths]
    for cells, lines in layouts:
        starts = offsets[:-1] if isinstance(lines, slice) else np.asarray(offsets)[lines]
        ticks[lines], valid = _ticks(_gather(data, starts, *cells[0][:2]), dialect.base)
        for cell in cells:
            if cell.prefixed:  # in a shape, 5x looks like 0x
                valid &= _gather(data, starts, cell.start - 2, 1)[:, 0] == ZERO
        for cell, digits in zip(cells[1:], hashes, strict=True):
            _right_ends(digits, cell.width)[lines] = _windows(data, starts, cell.start, cell.width)
            if cell.negative:
                digits[lines, -1] |= np.uint8(NEGATIVE)
        is_data[lines] = valid
    channels = [Channel.from_digits(h, min(w), max(w)) for h, w in zip(hashes, widths, strict=True)]
    block = Block(ticks, channels, range(total), total, len(whole))
    block.tail, block.has_rules = whole[end:], has_rules
    if has_comments:
        block.comments = b"".join(_COMMENT.findall(data))
    if is_data.all():
        block.ticks = compact(ticks)
        return block
    block.lines, offsets = np.flatnonzero(is_data), np.asarray(offsets)
    block.ticks = compact(ticks[is_data])
    block.channels = [channel.take(block.lines) for channel in channels]
    for line in np.flatnonzero(doubtful & ~is_data).tolist():
        if (text := data[offsets[line] : offsets[line + 1] - 1]) == dialect.header:
            skipped[line] = False
        elif fault := _fault(text, dialect):
            block.fault = line, fault
            return block
    if len(others := np.flatnonzero(skipped & ~is_data)):
        texts = contents(stretches(data, offsets[others], offsets[others + 1]))[0]
        block.skipped, block.skipped_text = others, texts.tobytes().replace(b"\r\n", b"\n")
    return block


def _needs_a_closer_look(shape: bytes, dialect: Dialect) -> bool:
    """A shape has digits wherever its lines could, so it shows any sign of damage that they do."""
    could_be_header = dialect.header is not None and len(shape) == len(dialect.header) + 1
    return could_be_header or b"@@" in shape or dialect.may_be_damaged(shape[:-1])


def _fault(text: bytes, dialect: Dialect) -> str | None:
    if COMBINED_MARKER in text:
        return "this is a combined file of two runs: give it to the comparison alone"
    return damaged(text, dialect.fault(text)) if dialect.may_be_damaged(text) else None


def damaged(text: bytes, why: str) -> str:
    holds_state = re.search(rb"(?i)[0-9a-f]{%d}|\b(?:nan|inf)\b" % NARROWEST_HASH, text)
    advice = "" if holds_state else "; if it holds no state, leave it out with --skip"
    return f"{quoted(text)} may be damaged data: {why}{advice}; {DIFF_WOULD_TAKE_IT}"


def parse_cells(rows: bytes, names: tuple[str, ...], base: int) -> Block:
    """Parses lines of `tick,hash,...` made from a DataFrame or from matches. Each must be data."""
    columns = tuple(range(1, len(names) + 1))
    dialect = Dialect(b",", len(names) + 1, 0, columns, names, base)
    block = parse_block(rows.replace(b"#", b"?"), dialect)
    if len(block.ticks) < block.line_count:
        line = int(np.setdiff1d(np.arange(block.line_count), block.lines)[0])
        block.fault = line, dialect.fault(rows.split(b"\n", line + 1)[line].replace(b"#", b"?"))
    return block
