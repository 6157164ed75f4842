"""Cuts text into the values that change from call to call, and the forms that are left.

A value's place is a slot. Nothing here knows whether the text is valid, and no cut can make it
so: a form is used only once it has been decoded with something in each of its slots.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from detlab.core.arrays import Array, contents, numbers, slices

MARK = b"\0"
"""Stands in a form for each slot. Valid JSON never holds it."""

_COLON, _COMMA, _NEWLINE, _SPACE, _OPEN, _CLOSE = b":,\n {}"
_BLOCK_BYTES = 1 << 19  # stays in the processor's cache
_OVERLAP = 1 << 12
_LEAD = len(",\n")

# A key is told by its last two bytes.
_CHANGING = np.zeros(1 << 16, bool)
for _key in b'"v ts call_id thread tick hook caller sha256 hex head note'.split():
    _CHANGING[int.from_bytes(_key[-2:], "little")] = True


def _edges(data: Array | bytes) -> Array:
    """0, the start and the stop of each slot, and the end. No slot is empty, or has a line end."""
    text = np.frombuffer(data, np.uint8)
    blocks = range(0, len(data), _BLOCK_BYTES)
    found = [_edges_in(text[at : at + _BLOCK_BYTES + _OVERLAP], at) for at in blocks]
    return np.concatenate([[0], *found, [len(data)]])


def _edges_in(block: Array, at: int) -> Array:
    """Of the slots whose key ends before the overlap.

    A slot runs from a colon to the next border, if that is no colon. The five views are the
    block shifted by a byte each: at the colon of `"ts":7`, they hold `t`, `s`, `"`, `:` and `7`.
    """
    key, last, before, here, after = (block[i : i - 5] for i in range(5))
    # To save time, these are no borders: the colon before an object or a type's tag, the comma
    # after a tag, and a brace after another. A slot that then runs too far fails to be read.
    border, comma, flags = here == _COLON, here == _COMMA, after != _OPEN
    border &= flags  # one array for all flags keeps them in the cache
    border &= np.not_equal(last, ord("t"), out=flags)
    comma &= np.not_equal(block[5:], ord("v"), out=flags)
    border |= comma
    # After a digit or a quote, so seldom inside a string.
    border &= np.less_equal(before, ord("9"), out=flags)
    np.equal(here, _CLOSE, out=flags)
    border[1:] |= np.greater(flags[1:], flags[:-1], out=comma[1:])
    border |= np.equal(here, _NEWLINE, out=flags)
    (borders,) = border.nonzero()
    colon = here.take(borders) == _COLON
    (places,) = (colon[:-1] > colon[1:]).nonzero()
    starts, stops = borders.take(places), borders[1:].take(places)
    chosen = _CHANGING.take(last.take(starts).astype(np.uint16) << 8 | key.take(starts))
    chosen[starts.searchsorted(_BLOCK_BYTES) :] = False
    first = after.take(starts)
    if (spaced := first == _SPACE).any():
        starts += spaced
        first = after.take(starts)
    chosen &= (first | 0x20) != _OPEN  # nor a square bracket
    (kept,) = (chosen & (starts + 1 < stops)).nonzero()
    edges = np.empty(2 * len(kept), np.int64)
    np.add(starts.take(kept), at + 4, out=edges[::2])  # `after` is the view at 4, and `here` at 3
    np.add(stops.take(kept), at + 3, out=edges[1::2])
    return edges


class Values:
    """The texts of some slots, side by side, where they fit in the processor's cache.

    A comma and a line end go before each. No JSON string holds the latter, so none can run on into
    the next slot.
    """

    def __init__(self, texts: pa.Array) -> None:
        self._texts = texts

    def __len__(self) -> int:
        return len(self._texts)

    def take(self, positions: Array) -> "Values":
        return Values(self._texts.take(numbers(positions)))

    def same(self, others: "Values") -> Array:
        return np.from_dlpack(pc.equal(self._texts, others._texts).cast("uint8")).view(bool)

    def distinct(self) -> tuple["Values", Array]:
        """Each text once, and each value's position among those."""
        encoded = self._texts.dictionary_encode()
        return Values(encoded.dictionary), np.from_dlpack(encoded.indices)

    def as_json_array(self) -> bytes:
        return b"".join([b"[", contents(self._texts)[0][1:].data, b"]"])

    def spans(self) -> tuple[Array, Array, Array]:
        """The bytes, and where each value starts and stops in them."""
        text, ends = contents(self._texts)
        return text, ends[:-1] + _LEAD, ends[1:]


class Forms:
    def __init__(self, data: Array | bytes, offsets: Array) -> None:
        """`offsets` divide the text, at line ends, into the units that each have a form."""
        edges = _edges(data)
        starts, resumes = edges[1:-1:2], edges[::2]
        self.first_slot, in_gap = np.divmod(edges[:-1].searchsorted(offsets, "right"), 2)
        assert in_gap.all()  # Arrow does not check its offsets
        every_other = np.arange(0, len(edges), 2, dtype=np.int32)
        starts += len(MARK)  # in `edges` too: a form takes one byte of each value, to overwrite it
        text, ends = contents(slices(data, edges).take(numbers(every_other)))
        text[ends[1:-1] - 1] = ord(MARK)
        cut_before = resumes[self.first_slot] - ends[self.first_slot]
        encoded = slices(text, offsets - cut_before).dictionary_encode()
        self.texts: pa.Array = encoded.dictionary
        self.of_unit: Array = np.from_dlpack(encoded.indices)
        # The values come last, to be still in the cache when they are read.
        starts -= len(MARK) + _LEAD
        values = slices(data, edges[1:]).take(numbers(every_other[:-1]))
        text, ends = contents(values)
        text[ends[:-1]], text[1:][ends[:-1]] = _COMMA, _NEWLINE
        self.at = Values(values).take

    def example_of(self, form: int) -> bytes:
        """The values of its first unit."""
        unit = np.argmax(self.of_unit == form)
        return self.at(np.arange(*self.first_slot[unit : unit + 2])).as_json_array()
