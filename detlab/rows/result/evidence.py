"""The paired rows and their unequal values, worked out only as far as someone has asked."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from detlab.core.arrays import Array, Pool, labels, offsets_of, run_starts
from detlab.judge.pairing import ALONE, Pairing
from detlab.judge.pairs import Note
from detlab.judge.ruling import PairTable
from detlab.rows.columns import as_text, decoded, in_threads, mixed, picked, values_of
from detlab.rows.options import Options
from detlab.rows.pairing.aligned import Aligner
from detlab.rows.pairing.keyed import keyed_stretches
from detlab.rows.pairing.stretch import Cells, Stretch
from detlab.rows.pairing.window import out_of_order
from detlab.rows.read.forms import WHOLE_ROW
from detlab.rows.read.guess import guess_key
from detlab.rows.read.inputs import find_fields
from detlab.rows.read.load import Inputs
from detlab.rows.read.run import Run


class Evidence:
    """Nothing here depends on a tolerance."""

    def __init__(self, inputs: Inputs, key: Sequence[int], stretches: Iterable[Stretch]) -> None:
        self.inputs, self.key = inputs, list(key)
        self.a, self.b = inputs.runs
        self.fields, self.clock = self.a.fields, self.a.clock
        self.are_calls = self.a.origin == "trace"
        self.is_json = "json" in (self.a.layout.style, self.b.layout.style)
        self._stretches: list[Stretch] = []
        self._pending = iter(stretches)
        self._extents: dict[int, Extent] = {}

    @classmethod
    def pair(cls, inputs: Inputs, options: Options) -> "Evidence":
        (a, b), ignored = inputs.runs, options.overrides.ignore

        def wanted(field: int) -> bool:
            return not a.fields.paths[field].is_under(ignored)

        key = [code for name in options.key for code in find_fields([a, b], name, "--key")]
        if not key and a.origin != "trace":
            key = guess_key([a, b], wanted)
        if not key:
            return cls(inputs, key, Aligner(a, b, wanted, in_order=inputs.in_order).stretches())
        return cls(inputs, key, keyed_stretches(a, b, key, options))

    @property
    def which_is_which(self) -> str:
        """For the end of a headline."""
        names = self.a.name, self.b.name
        return "" if names == ("A", "B") else " (A is {}, B is {})".format(*names)

    def stretches(self, most: float) -> list[Stretch]:
        while len(self._stretches) < most and (more := next(self._pending, None)) is not None:
            self._stretches.append(more)
        return self._stretches[: int(min(most, len(self._stretches)))]

    def extent(self, most: float) -> "Extent":
        """The first so many stretches."""
        stretches = self.stretches(most)
        if len(stretches) not in self._extents:
            self._extents[len(stretches)] = Extent(self, stretches)
        return self._extents[len(stretches)]


@dataclass
class _Notes(Sequence[Note]):
    """Made on demand, each from the cell at its own position."""

    extent: "Extent"

    def __len__(self) -> int:
        return len(self.extent.cells.pairs)

    def __getitem__(self, cell: int) -> Note:  # type: ignore[override]
        a, b = self.extent.texts(int(cell))
        return Note("missing" if b is None else "extra" if a is None else "exact", "str", a, b)


class Extent:
    """The start of a comparison, or all of it. A row here is a position in `rows`."""

    def __init__(self, evidence: Evidence, stretches: Sequence[Stretch]) -> None:
        self.evidence, self.stretches = evidence, stretches
        nothing = np.empty(0, np.int32)
        self.rows = Pairing.concat([Pairing(nothing, nothing), *(s.rows for s in stretches)])
        self.starts = offsets_of(stretches)
        found = in_threads(lambda stretch: stretch.found[0], stretches)
        self.cells = Cells.concat([Cells.of_rows(np.empty(0, np.int64)), *found])
        self.cells.pairs.row += np.repeat(self.starts[:-1], [len(own.pairs) for own in found])
        self.cells.number_notes()
        for stretch, *bounds in zip(
            stretches, (ends := offsets_of([own.pairs for own in found])), ends[1:], strict=False
        ):
            stretch.share(self.cells.part(*bounds))
        has = [np.count_nonzero(side != ALONE) for side in (self.rows.a, self.rows.b)]
        self.is_whole = has == [len(evidence.a), len(evidence.b)]

    def __len__(self) -> int:
        return len(self.rows)

    def ticks(self, rows: Array) -> Array:
        """A's tick for each of these rows, or B's where A lacks the row."""
        a, found = self.rows.a[rows], np.empty(len(rows), np.int64)
        found[a != ALONE] = self.evidence.a.ticks(a[a != ALONE])
        found[a == ALONE] = self.evidence.b.ticks(self.rows.b[rows[a == ALONE]])
        return found

    @cached_property
    def cell_ticks(self) -> Array:
        rows = self.cells.pairs.row
        starts = run_starts(rows)
        return np.repeat(self.ticks(rows[starts]), np.diff(starts, append=len(rows)))

    @cached_property
    def is_paired(self) -> Array:
        found: Array = (self.rows.a != ALONE) & (self.rows.b != ALONE)
        return found

    @cached_property
    def moved(self) -> Array:
        """Flags the pairs that stand in another order in B."""
        found = np.zeros(len(self), bool)
        found[self.is_paired] = out_of_order(self.rows.b[self.is_paired])
        return found

    @cached_property
    def has_moved(self) -> bool:
        mixed_up = [own.rows for own in self.stretches if own.identical is not True]
        parts = [own.b[(own.a != ALONE) & (own.b != ALONE)] for own in mixed_up]
        partners = np.concatenate([self.rows.b[:0], *parts])
        return bool((partners[1:] < partners[:-1]).any())

    def has_agreeing(self, field: int) -> bool:
        return any(field in stretch.found[1] for stretch in self.stretches) or any(
            stretch.has_agreeing(field) for stretch in self.stretches
        )

    def texts(self, cell: int) -> tuple[str | None, str | None]:
        """A cell's two values, or the line of a row that has no partner."""
        if self.cells.pairs.path[cell] != WHOLE_ROW:
            x, y = self.cells.a[cell].as_py(), self.cells.b[cell].as_py()
            return None if x is None else decoded(x), None if y is None else decoded(y)
        row, evidence = self.cells.pairs.row[cell], self.evidence
        if (own := int(self.rows.a[row])) != ALONE:
            return evidence.a.lines.shown(own), None
        return None, evidence.b.lines.shown(int(self.rows.b[row]))

    def values(self, rows: Array, fields: Sequence[int]) -> list[pa.Array]:
        """A column for each field: A's value in these rows, or B's where A lacks the row."""
        a, b = self.rows.a[rows], self.rows.b[rows]
        own = self.evidence.a.values(a[a != ALONE], fields)
        if (a != ALONE).all():
            return own
        others = self.evidence.b.values(b[a == ALONE], fields)
        order = np.argsort(np.argsort(a == ALONE, kind="stable"))
        return [picked(pa.concat_arrays(both), order) for both in zip(own, others, strict=True)]

    @property
    def sides(self) -> list[tuple[Run, Array]]:
        return [(self.evidence.a, self.rows.a), (self.evidence.b, self.rows.b)]

    def keys(self, rows: Array) -> list[pa.Array]:
        return self.values(rows, self.evidence.key)

    def entities(self, rows: Array) -> Array:
        """A number for each of these rows, the same for rows with the same key."""
        found = np.zeros(len(rows), np.uint64)
        for texts in self.keys(rows):
            coded = pc.ascii_trim(as_text(texts), '"').dictionary_encode("encode")
            found = mixed(found, values_of(coded.indices))
        return found

    def sorts(self, rows: Array) -> pa.Array:
        """Each row's hook, or the first word of its line. The rows of a table are of one sort."""
        if self.evidence.are_calls:
            (hooks,) = self.values(rows, self.evidence.fields.codes_of(["hook"]))
            return pc.ascii_trim(as_text(hooks), '"')
        pool, found = Pool[str](row=0), np.zeros(len(rows), np.int32)
        if self.evidence.a.layout.style == "text":
            in_a = self.rows.a[rows] != ALONE
            for (run, side), own in zip(self.sides, (in_a, ~in_a), strict=True):
                for batch in run.batches(np.flatnonzero(own)):
                    words = run.words(side[rows[batch]])
                    found[batch] = words.of_forms([pool[f.head or "row"] for f in words.forms])
        return labels(list(pool), found)

    @cached_property
    def table(self) -> PairTable:
        """Each field has a policy of its own."""
        pairs, paths = self.cells.pairs, list(self.evidence.fields.paths)
        return PairTable(pairs, paths, _Notes(self), [""], np.zeros(len(self), np.int8), pairs.path)
