"""Cuts text into the values that change from call to call, and the forms that are left.

A value's place is a slot. Nothing here knows whether the text is valid, and no cut can make it
so: a form is used only once it has been decoded with something in each of its slots.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from detlab.core.arrays import Array, contents, numbers, slices, stretches

if TYPE_CHECKING:
    import pyarrow as pa

MARK = b"\0"
"""Stands in a form for each slot. Valid JSON never holds it."""

_COLON, _COMMA, _NEWLINE, _SPACE, _OPEN, _CLOSE = b":,\n {}"
_BLOCK_BYTES = 1 << 19  # stays in the processor's cache
_OVERLAP = 1 << 12

# A key is told by its last two bytes.
_CHANGING = np.zeros(1 << 16, bool)
for _key in b'"v ts call_id thread tick hook caller sha256 hex head note'.split():
    _CHANGING[int.from_bytes(_key[-2:], "little")] = True


def _slots(data: Array | bytes) -> tuple[Array, Array]:
    """Where each starts and stops. None is empty, or holds a line end."""
    text = np.frombuffer(data, np.uint8)
    blocks = range(0, len(data), _BLOCK_BYTES)
    found = [_slots_in(text[at : at + _BLOCK_BYTES + _OVERLAP], at) for at in blocks]
    starts, stops = zip(*found, strict=True)
    return np.concatenate(starts), np.concatenate(stops)


def _slots_in(block: Array, at: int) -> tuple[Array, Array]:
    """Those whose key ends before the overlap.

    A slot runs from a colon to the next border, if that is no colon. The five views are the
    block shifted by a byte each: at the colon of `"ts":7`, they hold `t`, `s`, `"`, `:` and `7`.
    """
    key, last, before, here, after = (block[i : i - 5] for i in range(5))
    # To save time, these are no borders: the colon before an object or a type's tag, the comma
    # after a tag, and a brace after another. A slot that then runs too far fails to be read.
    border = here == _COLON
    border &= after != _OPEN
    border &= last != ord("t")
    border |= (here == _COMMA) & (block[5:] != ord("v"))
    border &= before <= ord("9")  # a digit or a quote, so seldom inside a string
    closes = block == _CLOSE
    border |= closes[3:-2] > closes[2:-3]
    border |= here == _NEWLINE
    borders = np.flatnonzero(border)
    colon = here.take(borders) == _COLON
    places = np.flatnonzero(colon[:-1] > colon[1:])
    starts, stops = borders.take(places), borders[1:].take(places)
    chosen = _CHANGING.take(last.take(starts).astype(np.intp) << 8 | key.take(starts))
    chosen &= starts < _BLOCK_BYTES
    first = after.take(starts)
    if (spaced := first == _SPACE).any():
        starts += spaced
        first = after.take(starts)
    chosen &= (first | 0x20) != _OPEN  # nor a square bracket
    starts += at + 4  # `after` is the view at 4, and `here` at 3
    stops += at + 3
    chosen &= starts < stops
    return starts[chosen], stops[chosen]


class Forms:
    def __init__(self, data: Array | bytes, offsets: Array) -> None:
        """`offsets` divide the text, at line ends, into the units that each have a form."""
        starts, stops = _slots(data)
        self.first_slot = np.searchsorted(starts, offsets)
        resumes = np.append(0, stops)
        assert (resumes[self.first_slot] <= offsets).all()  # Arrow does not check its offsets
        # Side by side, the values fit in the processor's cache. A comma and a line end go before
        # each: no JSON string holds the latter, so none can run on into the next slot.
        self._values = stretches(data, starts - 2, stops)
        text, ends = contents(self._values)
        text[ends[:-1]], text[1:][ends[:-1]] = _COMMA, _NEWLINE
        text, ends = contents(stretches(data, resumes, np.append(starts + 1, len(data))))
        text[ends[1:-1] - 1] = ord(MARK)
        cut_before = resumes[self.first_slot] - ends[self.first_slot]
        encoded = slices(text, offsets - cut_before).dictionary_encode()
        self.texts: pa.Array = encoded.dictionary
        self.of_unit: Array = np.from_dlpack(encoded.indices)

    def same(self, slots: Array, others: Array) -> Array:
        import pyarrow.compute as pc

        return np.from_dlpack(pc.equal(self._at(slots), self._at(others)).cast("uint8")).view(bool)

    def as_json_array(self, slots: Array) -> bytes:
        return b"".join([b"[", contents(self._at(slots))[0][1:].data, b"]"])

    def distinct(self, slots: Array) -> tuple[Array, Array]:
        """One slot for each text among these, and each slot's position among those."""
        encoded = self._at(slots).dictionary_encode()
        codes: Array = np.from_dlpack(encoded.indices)
        examples = np.empty(len(encoded.dictionary), np.intp)
        examples[codes] = slots
        return examples, codes

    def values_of(self, unit: int) -> bytes:
        return self.as_json_array(np.arange(*self.first_slot[unit : unit + 2]))

    def _at(self, slots: Array) -> pa.Array:
        return self._values.take(numbers(slots))
