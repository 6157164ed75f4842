"""Some consecutive pairs of rows, and what differs in them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from detlab.core.arrays import Array
from detlab.judge.pairing import ALONE, Pairing
from detlab.judge.pairs import Pairs
from detlab.judge.types import F64, NOTE
from detlab.rows.columns import is_range, picked, unlocked_property, values_of
from detlab.rows.pairing.cells import unequal_values
from detlab.rows.pairing.numbers import I64, as_numbers
from detlab.rows.read.forms import WHOLE_ROW
from detlab.rows.read.run import Run


@dataclass
class Cells:
    """The values that are not identical, and one entry for each row that has no partner."""

    pairs: Pairs
    a: pa.Array
    b: pa.Array

    @classmethod
    def of_rows(cls, rows: Array) -> "Cells":
        size, nothing = len(rows), pa.nulls(len(rows), pa.large_binary())
        fields, kinds = np.full(size, WHOLE_ROW, np.int32), np.full(size, NOTE, np.uint8)
        return cls(Pairs(rows, fields, kinds, *np.zeros((2, size), np.uint64)), nothing, nothing)

    @classmethod
    def concat(cls, parts: Sequence["Cells"]) -> "Cells":
        a, b = (pa.concat_arrays([getattr(part, side) for part in parts]) for side in "ab")
        return cls(Pairs.concat([part.pairs for part in parts]), a, b)

    def number_notes(self) -> None:
        """A pair that is not two numbers names its note by its own position."""
        notes = np.flatnonzero(self.pairs.kind == NOTE)
        self.pairs.orig[notes] = notes

    def part(self, start: int, stop: int) -> "Cells":
        """Over the same memory."""
        return Cells(self.pairs.take(slice(start, stop)), self.a[start:stop], self.b[start:stop])

    def take(self, chosen: Array) -> "Cells":
        if is_range(chosen):
            return self.part(int(chosen[0]), int(chosen[-1]) + 1)
        return Cells(self.pairs.take(chosen), picked(self.a, chosen), picked(self.b, chosen))


@dataclass(eq=False)
class Stretch:
    a: Run
    b: Run
    rows: Pairing
    identical: Array | bool = False
    """Flags the pairs that have the same bytes, or is True for all, where that is known."""
    given_up: bool = False
    """No alignment was found, so its rows are paired mostly by their place."""

    def __post_init__(self) -> None:
        self.rows = Pairing(
            *(side.astype(np.int32, copy=False) for side in vars(self.rows).values())
        )

    def __len__(self) -> int:
        return len(self.rows)

    @unlocked_property
    def _same_bytes(self) -> Array:
        if self.identical is not False:
            return np.broadcast_to(self.identical, len(self))
        same = np.zeros(len(self), bool)
        if self.a.layout == self.b.layout:
            paired = np.flatnonzero((self.rows.a != ALONE) & (self.rows.b != ALONE))
            x, y = self.a.lines.take(self.rows.a[paired]), self.b.lines.take(self.rows.b[paired])
            same[paired] = values_of(pc.equal(x.texts, y.texts))
        return same

    @unlocked_property
    def found(self) -> tuple[Cells, set[int]]:
        """Its cells, and the fields that are equal in some pair that had to be split."""
        if self.identical is True:
            return Cells.of_rows(np.empty(0, np.int64)), set()
        alone = (self.rows.a == ALONE) | (self.rows.b == ALONE)
        whole, split = (
            Cells.of_rows(np.flatnonzero(alone)),
            np.flatnonzero(~alone & ~self._same_bytes),
        )
        if not len(split):
            return whole, set()
        a, b = self.a, self.b
        found = unequal_values(a.words(self.rows.a[split]), b.words(self.rows.b[split]), a.fields)
        kind, x, y, same = as_numbers(found.a, found.b, found.in_table, *self._types(found.field))
        same &= found.in_table
        for field in np.unique(found.field[same]).tolist():
            if a.holds_only_numbers(field) and b.holds_only_numbers(field):
                found.agreed.add(field)
            else:
                same[found.field == field] = False
        cells = Cells(Pairs(split[found.line], found.field, kind, x, y), found.a, found.b)
        if same.any():
            cells = cells.take(np.flatnonzero(~same))
        if len(whole.pairs):
            cells = Cells.concat([cells, whole])
            cells = cells.take(np.argsort(cells.pairs.row, kind="stable"))
        return cells, found.agreed

    def share(self, copy: Cells) -> None:
        """Lets go of its own cells for a copy among others, whose rows count from elsewhere."""
        cells, agreed = self.found
        self.found = Cells(replace(copy.pairs, row=cells.pairs.row), copy.a, copy.b), agreed

    def _types(self, fields: Array) -> tuple[Array, Array]:
        """For each cell: whether it is a 32-bit float, and what digits alone stand for in it."""
        a, b, size = self.a, self.b, fields.max(initial=0) + 1
        single, usual = np.zeros(size, bool), np.full(size, I64, np.uint8)
        for field in np.flatnonzero(np.bincount(fields)).tolist():
            single[field] = (
                a.fields.names[field] in a.singles and a.fields.names[field] in b.singles
            )
            # A trace spells every float as one, and another hook may have integers in that field.
            if a.origin != "trace" and any(spellings := (a.spelling(field), b.spelling(field))):
                usual[field] = NOTE if "hex" in spellings else F64
        return single[fields], usual[fields]

    def has_agreeing(self, field: int) -> bool:
        """Whether some pair has this field, and the same value in it."""
        agreed = self.found[1]
        while field not in agreed and (more := next(self._fields_of_identical, None)) is not None:
            agreed |= more
        return field in agreed

    @unlocked_property
    def _fields_of_identical(self) -> Iterator[set[int]]:
        rows = self.rows.a if self.identical is True else self.rows.a[self._same_bytes]
        for batch in (rows[-256:], *self.a.batches(rows[:-256])):
            yield {token.field for form in self.a.words(batch).forms for token in form.tokens}
