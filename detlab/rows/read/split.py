"""Finds where the values of many lines start and stop: words, cells or JSON leaves."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from detlab.core.arrays import Array, contents, stretches, strings
from detlab.rows.columns import values_of
from detlab.rows.read.lines import Lines

VALUE, TIME_OF_DAY, OTHER_TIME = b"\0\1\n"
"""The bytes that stand for a value in a line's skeleton. The last is a date or a stopwatch."""

_WORD, _DIGIT, _HEX, _LETTER, _SIGN, _TIME, _HOURS = 1, 2, 4, 8, 16, 32, 64
_NAME_LETTERS = "_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
_BYTES_A_CELL = 8
_NEWLINE, _SPACE, _QUOTE, _COLON = b'\n ":'


def _byte_classes() -> bytes:
    table = bytearray(128) + bytearray([_WORD | _LETTER] * 128)
    for members, kind in (
        (_NAME_LETTERS, _LETTER),
        ("abcdefABCDEF", _HEX),
        ("0123456789", _DIGIT),
        ("+-.", _SIGN),
    ):
        for member in members.encode():
            table[member] = _WORD | kind
    return bytes(table)


_CLASSES = _byte_classes()
_MARK_OF_CLASS = np.array(
    [TIME_OF_DAY if c & _HOURS else OTHER_TIME if c & _TIME else VALUE for c in range(256)],
    np.uint8,
)
_IS_FREE = bytes(code not in b"\"'= \t\r\n" for code in range(256))
_IS_BARE = bytes(code not in b'{}[],:" \t\r\n' for code in range(256))


class Spans(NamedTuple):
    """Ascending, within the lines that were split."""

    starts: Array
    stops: Array
    marks: Array | int = VALUE


def _runs(flags: Array) -> tuple[Array, Array]:
    """Where each run of true flags starts and stops. The last flag must be false."""
    edges = np.empty(len(flags), bool)
    edges[:1] = flags[:1]
    np.not_equal(flags[1:], flags[:-1], out=edges[1:])
    found = np.flatnonzero(edges)
    return found[::2].copy(), found[1::2].copy()


def _join_times(data: Array, classes: Array) -> None:
    """Makes one word of `12:00:07`, `00:07.250` or `2030-01-02`, and marks it."""
    here, later = data[:-5], data[3:-2]
    is_twice = (here == later) & (here - np.uint8(ord("-")) < 2)  # a dash or a dot
    places = np.flatnonzero(
        is_twice | ((here == _COLON) & ((later == _COLON) | (later == ord("."))))
    )
    for step in (-1, 1, 2, 4):
        places = places[classes[places + step] & _DIGIT != 0]
    own, after = data[places], data[places + 3]
    twice = (after == own) & (classes[places + 5] & _DIGIT != 0)
    year = np.bitwise_and.reduce([classes[places - back] for back in (2, 3, 4)])
    twice &= (own == _COLON) | (year & _DIGIT != 0)
    found = np.append(places[twice | (own == _COLON) & (after == ord("."))], places[twice] + 3)
    classes[found] = _WORD | _TIME
    classes[places[twice & (own == _COLON)]] |= _HOURS


def split_words(lines: Lines, vocabulary: Sequence[str] | None) -> Spans:
    """A word is a value if it has a digit or could be hex, unless it is a label such as `r1=`."""
    if vocabulary is not None:
        return _split_free_text(lines, vocabulary)
    data = lines.data
    classes = np.frombuffer(bytearray(data).translate(_CLASSES), np.uint8)
    _join_times(data, classes)
    starts, stops = _runs(classes != 0)
    if not len(starts):
        return Spans(starts, stops)
    has, size = np.bitwise_or.reduceat(classes, starts), stops - starts
    is_hex = (has == _WORD | _HEX) & ((size == 2) | (size >= 6))
    kept = np.flatnonzero((has & _DIGIT != 0) | is_hex)
    starts, stops, has, size = starts[kept], stops[kept], has[kept], size[kept]
    after, is_name = data[stops], classes[starts] & (_LETTER | _HEX) != 0
    is_name &= (has & _LETTER != 0) | (size <= 3)
    kept = np.flatnonzero(
        ~(is_name & ((after == _COLON) | (after == ord("=")) | (after == ord("("))))
    )
    starts, stops, has, is_name = starts[kept], stops[kept], has[kept], is_name[kept]
    stops -= data[stops - 1] == ord(".")
    if len(glued := np.flatnonzero(is_name & (has & _LETTER != 0))):
        starts[glued] = stops[glued] - _number_after_label(data, starts[glued], stops[glued])
    return Spans(starts, stops, _MARK_OF_CLASS[has])


def _split_free_text(lines: Lines, vocabulary: Sequence[str]) -> Spans:
    """All that stands between spaces, quotes and `=` is a value, except these words."""
    starts, stops = _runs(np.frombuffer(lines.data.tobytes().translate(_IS_FREE), bool))
    fixed = strings(vocabulary).view(pa.large_binary())
    is_value = ~values_of(pc.is_in(stretches(lines.data, starts, stops), fixed))
    return Spans(starts[is_value], stops[is_value])


def _number_after_label(data: Array, starts: Array, stops: Array) -> Array:
    """The length of the `640` of `body640`, or of a whole word that is not like that."""
    rest = pc.ascii_ltrim(stretches(data, starts, stops).view(pa.large_string()), _NAME_LETTERS)
    is_number = values_of(pc.binary_length(pc.ascii_ltrim(rest, "0123456789.-"))) == 0
    return np.where(is_number, values_of(pc.binary_length(rest)), stops - starts)


def _per_line(lines: Lines, places: Array) -> Array:
    return np.diff(np.searchsorted(places, lines.offsets))


def _paired_quotes(lines: Lines, quotes: Array) -> tuple[Array, Array]:
    """The quotes of the lines that close every one, and a flag for each such line."""
    counts = _per_line(lines, quotes)
    closed = counts % 2 == 0
    return quotes if closed.all() else quotes[np.repeat(closed, counts)], closed


def _of_lines(starts: Array, stops: Array, counts: Array, fits: Array) -> tuple[Array, Array]:
    if fits.all():
        return starts, stops
    kept = np.repeat(fits, counts)
    return starts[kept], stops[kept]


def _trim(data: Array, edge: Array, other: Array, step: int) -> None:
    """Moves `edge` past padding, towards `other`."""
    look = min(step, 0)
    moving = np.flatnonzero(data[edge + look] <= _SPACE)
    while len(moving):
        byte = data[edge[moving] + look]
        is_padding = (byte == _SPACE) | (byte == 9) | (byte == 13)
        moving = moving[is_padding & (edge[moving] != other[moving])]
        edge[moving] += step


def split_cells(lines: Lines, separator: str, width: int | None) -> tuple[Spans, Array]:
    """The cells of the lines that have `width` of them, and a flag for each such line."""
    data = lines.data
    quotes, fits = _paired_quotes(lines, np.flatnonzero(data == _QUOTE))
    is_edge = data <= _SPACE if separator == " " else (data == ord(separator)) | (data == _NEWLINE)
    if len(quotes):
        edges = np.flatnonzero(is_edge)
        is_edge[edges[np.searchsorted(quotes, edges) % 2 == 1]] = False
    if separator == " ":
        starts, stops = _runs(~is_edge)
    else:
        stops = np.flatnonzero(is_edge)
        starts = np.zeros_like(stops)
        np.add(stops[:-1], 1, out=starts[1:])
    counts = _per_line(lines, starts)
    if width is not None:
        fits &= (counts == width) & (data[lines.offsets[:-1]] != ord("#"))
    starts, stops = _of_lines(starts, stops, counts, fits)
    if np.count_nonzero(data <= _SPACE) > len(lines):
        _trim(data, starts, stops, 1)
        _trim(data, stops, starts, -1)
    if len(quotes):
        quoted = (data[starts] == _QUOTE) & (data[stops - 1] == _QUOTE) & (stops - starts > 1)
        starts, stops = starts + quoted, stops - quoted
    return Spans(starts, stops), fits


def split_leading_cells(
    lines: Lines, rows: Array, separator: str, count: int
) -> tuple[Array, Spans] | None:
    """The start of each of these rows, and its first cells, if all are short and plain."""
    width, starts = _BYTES_A_CELL * count, lines.offsets[rows]
    if separator <= " " or not len(rows) or starts.max() + width > len(lines.data):
        return None
    windows: Array = np.ndarray(
        len(lines.data) - width + 1, f"V{width}", lines.data.data, strides=(1,)
    )
    data = windows[starts].view(np.uint8)
    # A quote, a comment, padding or a line's end stops a cell too, and then fails the test below.
    is_stop = (data == ord(separator)) | (data <= ord("#"))
    bounds = np.empty((len(rows), count + 1), np.int64)
    bounds[:, 0] = (first := np.arange(0, len(data), width)) - 1
    for cell in range(count):
        bounds[:, cell + 1] = stops = first + is_stop.reshape(-1, width).argmax(axis=1)
        if not (is_stop[stops] & (data[stops] == ord(separator))).all():
            return None
        is_stop[stops] = False
    return data, Spans(bounds[:, :-1].ravel() + 1, bounds[:, 1:].ravel())


def split_json(lines: Lines) -> Spans:
    """Every string that is no key, with its quotes, and every number and literal."""
    text = lines.data.tobytes()
    if b"\\" in text:
        text = text.replace(b"\\\\", b"__").replace(b'\\"', b"__")
    data = np.frombuffer(text, np.uint8)
    quotes, _ = _paired_quotes(lines, np.flatnonzero(data == _QUOTE))
    opens, closes = quotes[::2], quotes[1::2] + 1
    after = closes.copy()
    _trim(data, after, np.full(len(after), len(data) - 1), 1)
    is_value = data[after] != _COLON
    # The words inside strings are far more than the values, so they are blanked first.
    bounds = np.diff(quotes, prepend=0, append=len(data))
    outside = np.repeat(np.arange(len(bounds)) % 2 == 0, bounds)
    starts, stops = _runs(outside & np.frombuffer(text.translate(_IS_BARE), bool))
    starts, stops = (
        np.sort(np.append(bare, string[is_value]), kind="stable")
        for bare, string in ((starts, opens), (stops, closes))
    )
    return Spans(starts, stops)


def skeletons(lines: Lines, spans: Spans) -> tuple[Lines, Array]:
    """The lines with one byte in place of each value, and where each line's values begin."""
    starts, stops, marks = spans
    marked = lines.data.copy()
    marked[starts] = marks
    data, _ = contents(stretches(marked, np.append(0, stops), np.append(starts + 1, len(marked))))
    first = np.searchsorted(starts, lines.offsets)
    removed = np.append(0, np.cumsum(stops - starts - 1))
    return Lines(data, lines.offsets - removed[first]), first[:-1]
