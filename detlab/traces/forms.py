"""Cuts text into the values that change from call to call, and the forms that are left.

A value's place is a slot. Nothing here knows whether the text is valid, and no cut can make it
so: a form is used only once it has been decoded with something in each of its slots.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from detlab.arrays import CACHED_BYTES, Array, contents, from_arrow, numbers, slices, stretches

if TYPE_CHECKING:
    import pyarrow as pa

MARK = b"\0"
"""Stands in a form for each slot. Valid JSON never holds it."""

_QUOTE, _COLON, _COMMA, _NEWLINE, _SPACE, _OPEN, _CLOSE = b'":,\n {}'
_OVERLAP = 1 << 12

# A key is told by its last two bytes.
_CHANGING = np.zeros(1 << 16, bool)
for _key in (b'"v', b"ts", b"call_id", b"thread", b"sha256", b"hex", b"head", b"note"):
    _CHANGING[int.from_bytes(_key[-2:], "little")] = True


def _slots(data: Array | bytes) -> tuple[Array, Array]:
    """Where each starts and stops. None is empty, or holds a line end."""
    text = np.frombuffer(data, np.uint8)
    blocks = range(0, len(data), CACHED_BYTES)
    found = [_slots_in(text[at : at + CACHED_BYTES + _OVERLAP], at) for at in blocks]
    starts, stops = zip(*found, strict=True)
    return np.concatenate(starts), np.concatenate(stops)


def _slots_in(block: Array, at: int) -> tuple[Array, Array]:
    """Those whose key ends before the overlap."""
    key, last, before, here, after = (block[i : i - 5] for i in range(5))
    # Leaving out what borders on no slot is only for speed.
    opens = here == _COLON
    opens &= before == _QUOTE
    opens &= after != _OPEN
    opens &= last != ord("t")
    closes = block == _CLOSE
    ends = here == _COMMA
    ends &= block[5:] != ord("v")
    ends &= before <= ord("9")  # a digit or a quote, so seldom inside a string
    opens |= ends
    opens |= closes[3:-2] > closes[2:-3]
    opens |= here == _NEWLINE
    borders = np.flatnonzero(opens)
    colon = here.take(borders) == _COLON
    places = np.flatnonzero(colon[:-1] > colon[1:])
    starts, stops = borders.take(places), borders[1:].take(places)
    chosen = _CHANGING.take(last.take(starts).astype(np.intp) << 8 | key.take(starts))
    chosen &= starts < CACHED_BYTES
    starts += after.take(starts) == _SPACE
    chosen &= (after.take(starts) | 0x20) != _OPEN  # nor a square bracket
    places = np.flatnonzero(chosen & (starts + 1 < stops))
    return starts.take(places) + (at + 4), stops.take(places) + (at + 3)


class Forms:
    def __init__(self, data: Array | bytes, offsets: Array) -> None:
        """`offsets` divide the text, at line ends, into the units that each have a form."""
        starts, stops = _slots(data)
        self.slot_count = len(starts)
        self.first_slot = np.searchsorted(starts, offsets)
        # Side by side, the values fit in the processor's cache. A comma and a line end go before
        # each: no JSON string holds the latter, so none can run on into the next slot.
        self._values = stretches(data, starts - 2, stops)
        text, ends = contents(self._values)
        text[ends[:-1]], text[1:][ends[:-1]] = _COMMA, _NEWLINE
        resumes = np.append(0, stops)
        text, ends = contents(stretches(data, resumes, np.append(starts + 1, len(data))))
        text[ends[1:-1] - 1] = ord(MARK)
        cut_before = resumes[self.first_slot] - ends[self.first_slot]
        encoded = slices(text, offsets - cut_before).dictionary_encode()
        self.texts: pa.Array = encoded.dictionary
        self.of_unit = from_arrow(encoded.indices, np.int32)

    def same(self, slots: Array, others: Array) -> Array:
        import pyarrow.compute as pc

        return from_arrow(pc.equal(self._at(slots), self._at(others)), bool)

    def as_json_array(self, slots: Array) -> bytes:
        return b"".join([b"[", contents(self._at(slots))[0][1:].data, b"]"])

    def _at(self, slots: Array) -> pa.Array:
        return self._values.take(numbers(slots))
