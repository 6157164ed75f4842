"""Cuts text into the values that change from call to call, and the forms that are left.

A value's place is a slot. Nothing here knows whether the text is valid, and no cut can make it
so: a form is used only once it has been decoded with something in each of its slots.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from detlab.arrays import Array, contents, from_arrow, numbers, slices

if TYPE_CHECKING:
    import pyarrow as pa

MARK = b"\0"
"""Stands in a form for each slot. Valid JSON never holds it."""

_QUOTE, _COLON, _COMMA, _NEWLINE, _SPACE, _OPEN, _CLOSE = b'":,\n {}'
_BLOCK_BYTES = 1 << 17  # stays in the processor's cache

# A key is told by its last two bytes.
_CHANGING = np.zeros(1 << 16, bool)
for _key in (b'"v', b"ts", b"call_id", b"thread", b"sha256", b"hex", b"head"):
    _CHANGING[int.from_bytes(_key[-2:], "little")] = True


def _borders(text: Array) -> Array:
    """The places before and after values, without most of those that border on no slot."""
    found = [np.zeros(0, np.intp)]
    for start in range(0, len(text) - 4, _BLOCK_BYTES):
        block = text[start : start + _BLOCK_BYTES + 4]
        key, here, closes = block[:-4], block[2:-2], block == _CLOSE
        border = (
            (here == _COLON) & (block[1:-3] == _QUOTE) & (block[3:-1] != _OPEN) & (key != ord("t"))
        )
        border |= ((here == _COMMA) | closes[2:-2]) > closes[1:-3]
        border |= here == _NEWLINE
        found.append(np.flatnonzero(border) + (start + 2))
    return np.concatenate(found)


def _slots(data: bytes) -> tuple[Array, Array]:
    """Where each starts and stops. None is empty, or holds a comma or a line end."""
    text = np.frombuffer(data + b"  ", np.uint8)
    borders = _borders(text)
    colon = text[borders] == _COLON
    places = np.flatnonzero(colon[:-1] > colon[1:])
    starts, stops = borders[places] + 1, borders[places + 1]
    key_ends = np.ndarray(len(text) - 1, "<u2", text, strides=1)[starts - 4]
    starts += text[starts] == _SPACE
    scalar = (text[starts] | 0x20) != _OPEN  # nor a square bracket
    chosen = np.flatnonzero(_CHANGING[key_ends] & scalar & (starts < stops))
    return starts[chosen], stops[chosen]


class Forms:
    def __init__(self, data: bytes, offsets: Array) -> None:
        """`offsets` divide the text, at line ends, into the units that each have a form."""
        starts, stops = _slots(data)
        self.slot_count = len(starts)
        self.first_slot = np.searchsorted(starts, offsets)
        self._values = _alternating(data, starts, stops)
        self._listed = _alternating(data, starts - 1, stops)
        between = numbers(np.arange(0, 2 * len(starts) + 1, 2))
        rest = _alternating(data, starts + 1, stops).take(between)
        text, ends = contents(rest)
        text[ends[1:-1] - 1] = ord(MARK)
        before = np.concatenate([[0], stops])[self.first_slot]
        encoded = slices(text, ends[self.first_slot] + offsets - before).dictionary_encode()
        self.texts: pa.Array = encoded.dictionary
        self.of_unit = from_arrow(encoded.indices, np.int32)

    def same(self, slots: Array, others: Array) -> Array:
        import pyarrow.compute as pc

        a, b = (self._values.take(numbers(2 * own + 1)) for own in (slots, others))
        return from_arrow(pc.equal(a, b), bool)

    def as_json_array(self, slots: Array) -> Array:
        text, ends = contents(self._listed.take(numbers(2 * slots + 1)))
        array = np.append(text, np.uint8(ord("]")))
        array[ends[:-1]], array[0] = _COMMA, ord("[")
        return array


def _alternating(data: bytes, starts: Array, stops: Array) -> pa.Array:
    """The text in pieces, of which the odd ones are those given."""
    offsets = np.empty(2 * len(starts) + 2, np.int64)
    offsets[0], offsets[1:-1:2], offsets[2:-1:2], offsets[-1] = 0, starts, stops, len(data)
    return slices(data, offsets)
