"""The values that are not identical on the two sides, before any tolerance."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec import Struct

from detlab.core.arrays import Array, Columns, numbers, strings
from detlab.judge.floats import FloatPairs
from detlab.judge.types import (
    F32,
    NOTE,
    TYPES,
    has_single_ulps,
    is_float,
    is_mixed,
    python_values,
    to_bits,
)

if TYPE_CHECKING:
    import pyarrow as pa


class Note(Struct, frozen=True, array_like=True, gc=False):
    """A difference that is not between two numbers. No tolerance excuses it."""

    why: str
    type: str | None
    orig: str | None
    ours: str | None
    detail: str | None = None
    orig_json: str = "null"
    ours_json: str = "null"


@dataclass
class Pairs(Columns):
    """In ascending `row`. `orig` and `ours` are uint64 bits, read as the type `kind` says.

    `path` is a position in a list of paths. For kind `NOTE`, `orig` is one in a list of notes.
    """

    row: Array
    path: Array
    kind: Array
    orig: Array
    ours: Array

    @classmethod
    def from_flat(cls, flat: list[Any], rows: Array) -> "Pairs":
        """From a list of path, kind, orig, ours, path, kind and so on."""
        kind = np.frombuffer(bytes(flat[1::4]), np.uint8)
        orig, ours = (to_bits(np.fromiter(flat[i::4], object, len(kind)), kind) for i in (2, 3))
        return cls(rows, np.fromiter(flat[0::4], np.int32, len(kind)), kind, orig, ours)

    def without_identical(self) -> "Pairs":
        """Drops the pairs that are one value in two spellings, such as 0.0 and -0.0."""
        a, b = self.orig.view(np.float64), self.ours.view(np.float64)
        same_float = (a == b) | (np.isnan(a) & np.isnan(b))
        same = np.where(is_float(self.kind), same_float, self.orig == self.ours)
        return self.take(~same | is_mixed(self.kind) | (self.kind == NOTE))

    def floats(self, chosen: Array | slice = slice(None)) -> FloatPairs:
        """The chosen pairs, read as floats whatever their type."""
        orig, ours = self.orig[chosen].view(np.float64), self.ours[chosen].view(np.float64)
        return FloatPairs(orig, ours, has_single_ulps(self.kind[chosen]))

    def python_values(self, notes: Sequence[Note]) -> tuple[Array, Array]:
        """Both sides as Python objects: numbers, or the texts of a note."""
        orig, ours = python_values(self.kind, self.orig), python_values(self.kind, self.ours)
        for position in np.flatnonzero(self.kind == NOTE).tolist():
            note = notes[orig[position]]
            orig[position], ours[position] = note.orig, note.ours
        return orig, ours

    def text(self, side: str, notes: Sequence[Note]) -> "pa.Array":
        """The side `orig` or `ours`, as text that keeps every digit."""
        import pyarrow as pa

        pieces, place, done = [strings([])], np.empty(len(self), np.int64), 0
        for kind in np.flatnonzero(np.bincount(self.kind)).tolist():
            rows = np.flatnonzero(self.kind == kind)
            if kind == NOTE:
                pieces.append(strings([getattr(notes[i], side) for i in self.orig[rows].tolist()]))
            else:
                pieces.append(_number_text(kind, getattr(self, side)[rows], side))
            place[rows] = np.arange(done, done := done + len(rows))
        return pa.concat_arrays(pieces).take(numbers(place))


def _number_text(code: int, bits: Array, side: str) -> "pa.Array":
    import pyarrow as pa
    import pyarrow.compute as pc

    kind = TYPES[code]
    if kind.role == "pointer":
        return strings(list(map(hex, bits.tolist())))
    values: Array = bits.view(kind.dtype)
    if kind.whole_side:
        return strings([str(int(x) if kind.whole_side == side else x) for x in values.tolist()])
    values = bits != 0 if kind.role == "flag" else values.astype("f4") if code == F32 else values
    return pc.cast(numbers(values), pa.large_string())
