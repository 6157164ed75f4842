"""An input as one buffer of lines, without the blank ones and without colour codes."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from detlab.core.arrays import Array, contents, numbers, offsets_of, slices
from detlab.core.errors import InputError, os_errors
from detlab.core.source import Source
from detlab.core.text import printable, storable
from detlab.io.files import Chunk, chunk_bytes, chunks
from detlab.rows.columns import decoded, is_range, values_of

MAX_LINE_BYTES = 8 << 20
_PIECE_BYTES = 1 << 19
_BATCH_ROWS = 1 << 16
_COLOUR = re.compile(rb"\x1b\[[0-9;]*[mK]")
_TICK_IN_NAME = re.compile(r"(?:^|(?:tick|frame|turn|step)\W?_?)([0-9]+)", re.IGNORECASE)
_CONTROL = re.compile(rb"[\0-\6\x0e-\x19]")
_CELL = rb"""(?: *+"(?:[^"]++|"")*+" *+(?=[,;\t|\r\n])|[^,;\t|\n]*+)"""
_ROW = re.compile(rb"(?!#)%s(?:[,;\t|]%s)*+" % (_CELL, _CELL))
_LINE_END = re.compile(rb"\r?\n")
LINE_BREAK = "\N{DOWNWARDS ARROW WITH CORNER LEFTWARDS}"
"""Stands for a line end inside a quoted cell."""
_NEWLINE, _ESCAPE, _SPACE = 10, 27, 32
# The bytes that a form puts in place of values are spelled as Unicode's pictures of them.
_RESERVED = {bytes([code]): chr(0x2400 + code).encode() for code in (0, 1)}


@dataclass
class Lines:
    """Row `i` is `data[offsets[i]:offsets[i + 1]]`, which ends with its newline."""

    data: Array
    offsets: Array
    places: Array | int = 1
    """Each row's line number, or the first one's if they are consecutive."""

    @classmethod
    def of(cls, texts: Sequence[bytes], places: Array | int = 1) -> Self:
        return cls(np.frombuffer(b"".join(texts), np.uint8), offsets_of(texts), places)

    @classmethod
    def concat(cls, parts: Sequence["Lines"]) -> Self:
        texts = pa.concat_arrays([part.texts for part in parts])
        places = [part.numbers(np.arange(len(part))) for part in parts]
        return cls(*contents(texts), np.concatenate(places))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def texts(self) -> pa.Array:
        return slices(self.data, self.offsets)

    def __getitem__(self, row: int) -> bytes:
        return self.data[self.offsets[row] : self.offsets[row + 1]].tobytes()

    def shown(self, row: int) -> str:
        return decoded(self[row].rstrip())

    def numbers(self, rows: Array) -> Array:
        if isinstance(self.places, int):
            return rows + np.int64(self.places)
        found: Array = self.places[rows]
        return found

    def rows_in(self, size: int) -> int:
        """About how many rows fill `size` bytes."""
        return max(size * len(self) // max(len(self.data), 1), 1)

    def part(self, start: int, stop: int | None = None) -> "Lines":
        stop = len(self) if stop is None else min(stop, len(self))
        offsets, places = self.offsets[start : stop + 1], self.places
        places = places + start if isinstance(places, int) else places[start:stop]
        return Lines(self.data[offsets[0] : offsets[-1]], offsets - offsets[0], places)

    def take(self, rows: Array) -> "Lines":
        if not len(rows):
            return Lines.of([])
        if is_range(rows):
            return self.part(int(rows[0]), int(rows[-1]) + 1)
        return Lines(*contents(self.texts.take(numbers(rows))), self.numbers(rows))

    def without(self, rows: Array) -> "Lines":
        """`rows` are distinct. The first few, as of a header, go without a copy."""
        if rows.max(initial=-1) < len(rows):
            return self.part(len(rows)) if len(rows) else self
        return self.take(np.delete(np.arange(len(self)), rows))


def read_lines(source: Source) -> Lines:
    pieces = chunks(source, max(source.size or 0, _PIECE_BYTES))
    data = _bytes_of(pieces)
    head = data[:4096].tobytes().rstrip(b"\0\n")  # a crash leaves zeros at the end
    if len(_CONTROL.findall(head)) > 1 + len(head) // 50:
        raise InputError(f"{source.name} is a binary file, not a table or a text log")
    offsets, is_plain = _line_offsets(data)
    if not is_plain:
        text = _COLOUR.sub(b"", data.data)
        for byte, picture in _RESERVED.items():
            text = text.replace(byte, picture)
        if b"\n" not in text[:-1]:
            text = text.replace(b"\r", b"\n")
        offsets, _ = _line_offsets(data := np.frombuffer(text, np.uint8))
    lines = _with_whole_cells(Lines(data, offsets))
    if len(data) > MAX_LINE_BYTES and (sizes := np.diff(lines.offsets)).max() > MAX_LINE_BYTES:
        line, limit = lines.numbers(np.array(sizes.argmax())), MAX_LINE_BYTES >> 20
        raise InputError(f"{source.name} line {line} is over the limit of {limit} MiB for a row")
    return _without_blanks(lines)


def _bytes_of(pieces: Iterator[Chunk]) -> Array:
    """The whole input, with a newline at its end. A plain file is one piece, and is not copied."""
    text: bytes | bytearray = chunk_bytes(next(pieces, b""))
    for piece in pieces:
        text = bytearray(text) if isinstance(text, bytes) else text
        text += chunk_bytes(piece)
    return np.frombuffer(text if text.endswith(b"\n") else text + b"\n", np.uint8)


def _line_offsets(data: Array) -> tuple[Array, bool]:
    """And whether the text is free of colour codes, reserved bytes and bare CRs for line ends."""
    ends, is_plain = [np.zeros(1, np.int64)], True
    for start in range(0, len(data), _PIECE_BYTES):
        piece = data[start : start + _PIECE_BYTES]
        controls = np.flatnonzero(piece < _SPACE)
        if not (is_end := (codes := piece[controls]) == _NEWLINE).all():
            is_plain &= not ((codes == _ESCAPE) | (codes < len(_RESERVED))).any()
            controls = controls[is_end]
        controls += start + 1
        ends.append(controls)
    offsets = np.concatenate(ends)
    return offsets, is_plain and len(offsets) > 2


def _with_whole_cells(lines: Lines) -> Lines:
    """Joins the lines of each quoted cell, in which blank lines and padding count."""
    text, pieces, inner, done = lines.data.data, list[bytes | memoryview](), list[int](), 0
    for row in _with_open_quote(lines).tolist():
        start = int(lines.offsets[row])
        if start >= done and (found := _ROW.match(text, start)):
            joined, breaks = _LINE_END.subn(LINE_BREAK.encode(), found[0])
            if breaks:
                pieces += [text[done:start], joined]
                inner += range(row + 1, row + 1 + breaks)
                done = found.end()
    if not inner:
        return lines
    data = np.frombuffer(b"".join([*pieces, text[done:]]), np.uint8)
    return Lines(data, _line_offsets(data)[0], np.delete(np.arange(len(lines)), inner) + 1)


def _with_open_quote(lines: Lines) -> Array:
    """The rows that have an odd number of quotes, other than among JSON objects."""
    found, size = [np.empty(0, np.intp)], lines.rows_in(_PIECE_BYTES)
    for start in range(0, len(lines), size):
        bounds = lines.offsets[start : start + size + 1]
        piece = lines.data[bounds[0] : bounds[-1]]
        if piece[0] != ord("{") and (is_quote := piece == ord('"')).any():
            quotes = np.flatnonzero(is_quote)
            found.append(
                np.flatnonzero(np.diff(quotes.searchsorted(bounds - bounds[0])) % 2) + start
            )
    return np.concatenate(found)


def _without_blanks(lines: Lines) -> Lines:
    doubtful = np.flatnonzero(lines.data.take(lines.offsets[:-1]) <= _SPACE)
    ends = lines.offsets[doubtful + 1]
    doubtful = doubtful[lines.data[np.maximum(ends - 3, lines.offsets[doubtful])] <= _SPACE]
    if not len(doubtful):
        return lines
    texts = lines.take(doubtful).texts.view(pa.large_string())
    return lines.without(doubtful[values_of(pc.ascii_is_space(texts))])


def filtered(lines: Lines, pattern: re.Pattern[str], *, whole: bool) -> tuple[Lines, int]:
    """Without the text that `pattern` finds, or the `whole` line; and how many lines had some."""

    def cut(texts: list[str]) -> list[str]:
        if not whole:
            return list(map(pattern.sub, repeat(""), texts))
        found = map(pattern.search, texts)
        return ["" if hit else own for own, hit in zip(texts, found, strict=True)]

    parts, hits = [Lines.of([])], 0
    for start in range(0, len(lines), _BATCH_ROWS):
        part = lines.part(start, start + _BATCH_ROWS)
        text = part.data.tobytes().decode("utf-8", "surrogateescape")
        texts = text.replace("\r\n", "\n").split("\n")[:-1]
        kept = cut(texts)
        if LINE_BREAK in text:  # each line of a quoted cell is taken by itself
            for row in (row for row, own in enumerate(texts) if LINE_BREAK in own):
                kept[row] = LINE_BREAK.join(cut(texts[row].split(LINE_BREAK)))
        # The row that stands for a file is no line of the user's.
        for row in np.flatnonzero(part.numbers(np.arange(len(part))) == 0).tolist():
            kept[row] = texts[row]
        hits += sum(map(str.__ne__, texts, kept))
        data = np.frombuffer("\n".join([*kept, ""]).encode("utf-8", "surrogateescape"), np.uint8)
        parts.append(_without_blanks(Lines(data, _line_offsets(data)[0], part.places)))
    return Lines.concat(parts), hits


def files_in(folder: Path) -> list[Source]:
    """Every file under a folder, in natural order: `t9` comes before `t10`."""

    def refuse(error: OSError) -> None:
        raise error

    with os_errors("read", folder):
        found = [
            Path(parent, name)
            for parent, _, names in os.walk(folder, onerror=refuse, followlinks=True)
            for name in names
        ]
    names = {path: storable(path.relative_to(folder).as_posix()) for path in found}
    found.sort(key=lambda path: [_natural(names[path]), names[path]])
    return [Source.of(path, names[path]) for path in found]


def _natural(name: str) -> list[str | int]:
    parts = re.split(r"([0-9]+)", name.lower())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def file_headings(names: Sequence[str], *, whole: bool) -> list[bytes]:
    """A row for each file of a folder: its name, or the part that tells it from the others."""
    if not whole and len(names) == 1:
        names = [" ".join(_TICK_IN_NAME.findall(names[0]))]
    elif not whole:
        words = [re.findall(r"(?s)[0-9]+|[^\W\d_]+|.", name) for name in names]
        start = len(os.path.commonprefix(words))  # noqa: RUF071
        stop = len(os.path.commonprefix([own[start:][::-1] for own in words]))  # noqa: RUF071
        names = ["".join(own[start : len(own) - stop]) for own in words]
    return [f"# file {printable(name)}\n".encode() for name in names]
