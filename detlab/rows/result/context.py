"""What findings may ask about paired rows."""

from functools import cached_property

import numpy as np

from detlab.core.arrays import Array, grouped
from detlab.explain.context import NO_ROW, Context
from detlab.judge.leaves import LeafColumns, Leaves
from detlab.judge.pairing import ALONE
from detlab.judge.pairs import Note
from detlab.judge.paths import Path
from detlab.judge.ruling import PairTable, Ruling
from detlab.judge.tolerance import Policy
from detlab.judge.types import NOTE
from detlab.rows.columns import values_of
from detlab.rows.pairing.numbers import as_numbers
from detlab.rows.read.forms import WHOLE_ROW
from detlab.rows.result.typed import unquoted
from detlab.rows.result.verdict import Verdict
from detlab.traces.format import places

_ROWS_BEFORE = 2000


class RowContext(Context):
    """Rows are those of the verdict's extent, and groups are hooks or the first words of lines.

    Only rows from shortly before the first difference on are peers: the rest were never split.
    """

    carries_state = True

    def __init__(self, verdict: Verdict) -> None:
        self.verdict, self.extent = verdict, verdict.extent
        self.evidence = self.extent.evidence
        cells = verdict.real if len(verdict.real) else verdict.failed
        first = int(verdict.pairs.row[cells[0]]) if len(cells) else len(self.extent)
        self._rows = np.arange(max(first - _ROWS_BEFORE, 0), len(self.extent))
        coded = self.extent.sorts(self._rows).dictionary_encode("encode")
        self._group_of = np.zeros(len(self.extent), np.int32)
        self._group_of[self._rows] = values_of(coded.indices)
        own, groups = self.extent.table, [name or "row" for name in coded.dictionary.to_pylist()]
        paths = [Path([self.noun]), *own.paths[WHOLE_ROW + 1 :]]
        pairs = own.pairs.take(cells)
        table = PairTable(
            pairs, paths, own.notes, groups, self._group_of, np.zeros(len(pairs), np.int8)
        )
        self.ruling = Ruling(table, [Policy()])
        """Of the differences that were not set aside, or of all if none was left."""

    @property
    def noun(self) -> str:
        return "call" if self.evidence.are_calls else "line"

    @cached_property
    def _peers(self) -> dict[int, Array]:
        return {g: self._rows[own] for g, own in grouped(self._group_of[self._rows]).items()}

    def peers(self, group: int) -> Array:
        return self._peers[group]

    def ids(self, rows: Array) -> Array:
        """Line numbers: A's, or B's where A lacks the row."""
        a, b = self.extent.rows.a[rows], self.extent.rows.b[rows]
        found = np.empty(len(rows), np.int64)
        found[a != ALONE] = self.evidence.a.lines.numbers(a[a != ALONE])
        found[a == ALONE] = self.evidence.b.lines.numbers(b[a == ALONE])
        return found

    def ticks(self, rows: Array) -> Array | None:
        clock = self.evidence.clock
        return self.extent.ticks(rows) if clock and clock.spelling in ("int", "hex") else None

    def sizes(self) -> Array:
        lines = max(self.evidence.a.lines, self.evidence.b.lines, key=len)
        # A short row costs more to open than its bytes suggest.
        return np.broadcast_to(np.int64(len(lines.data) // max(len(lines), 1)), len(self.extent))

    def open(self, rows: Array) -> Leaves:
        run, own = self.evidence.a, np.flatnonzero(self.extent.rows.a[rows] != ALONE)
        words = run.words(self.extent.rows.a[rows[own]])
        texts = words.texts(np.arange(len(words.starts)))
        in_table = np.full(len(texts), run.layout.style != "text")
        single = np.array([name in run.singles for name in list(run.fields.names)])[words.field]
        kind, bits, _, _ = as_numbers(texts, texts, in_table, single)
        coded = unquoted(texts).dictionary_encode()
        bits = np.where(kind == NOTE, values_of(coded.indices).astype(np.uint64), bits)
        columns = LeafColumns(own[words.line], words.field, kind, bits)
        return Leaves(columns, list(run.fields.paths), coded.dictionary.to_pylist())

    @cached_property
    def _chains(self) -> tuple[Array, Array, Array]:
        """The rows entity by entity, each one's entity, and each row's place among them."""
        rows = self._rows
        entities = self.extent.entities(rows) if self.evidence.key else self._group_of[rows]
        order = np.argsort(entities, kind="stable")
        place = np.zeros(len(self.extent), np.int64)
        place[rows[order]] = np.arange(len(rows))
        return rows[order], entities[order], place

    def neighbours(self, rows: Array, step: int) -> Array:
        chained, entities, place = self._chains
        there = np.clip(place[rows] + step, 0, len(chained) - 1)
        is_there = (there == place[rows] + step) & (entities[there] == entities[place[rows]])
        return np.where(is_there, chained[there], NO_ROW)

    def is_input(self, path: Path) -> bool:
        if self.evidence.are_calls:
            return places.is_input(path) or path == ("caller",)
        return str(path) in [self.evidence.fields.names[field] for field in self.evidence.key]

    def is_result(self, path: Path) -> bool:
        return self.evidence.are_calls and path[:1] == places.RET

    def before(self, path: Path) -> Path | None:
        return places.before_of(path) if self.evidence.are_calls and len(path) > 2 else None

    def describe(self, path: Path, note: Note) -> str | None:
        return note.detail
