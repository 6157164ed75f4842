"""What findings may ask about paired rows."""

from functools import cached_property
from typing import Any

import numpy as np

from detlab.core.arrays import Array, grouped
from detlab.explain.context import NO_ROW, Context, Sides
from detlab.explain.findings import Finding, find
from detlab.judge.leaves import LeafColumns, Leaves
from detlab.judge.pairing import ALONE
from detlab.judge.pairs import Pairs
from detlab.judge.paths import Path
from detlab.judge.ruling import PairTable, Ruling
from detlab.judge.tolerance import Policy
from detlab.judge.types import CODE, F64, JSON_SAFE, NOTE
from detlab.rows.columns import picked, values_of
from detlab.rows.pairing.numbers import as_numbers
from detlab.rows.read.forms import WHOLE_ROW
from detlab.rows.result.hex_words import hex_values, retype_hex_words
from detlab.rows.result.typed import unquoted
from detlab.rows.result.verdict import Verdict
from detlab.traces.format import places

_ROWS_BEFORE = 2000
_ANY_ROW = "row"


def row_findings(verdict: Verdict, most: int | None = None) -> list[Finding]:
    """The first `most` findings. Rows that only stand in another order come last."""
    if not verdict.diverged:
        return []
    context = RowContext(verdict)
    found = find(context.ruling, context, most) if len(verdict.failed) else []
    if verdict.order_counts:
        moved, noun = np.flatnonzero(verdict.extent.moved), context.noun
        first, ticks = int(context.ids(moved[:1])[0]), context.ticks(moved[:1])
        detail = f"Both sides have these {noun}s, but in another order."
        tick = None if ticks is None else int(ticks[0])
        order = Finding(_ANY_ROW, noun, len(moved), first, "order", detail, None, -1, tick)
        found = [*found, order] if len(verdict.real) else [order, *found]
    return found[:most]


def _widen_whole_numbers(pairs: Pairs) -> None:
    """Each cell has the type that its digits suggest, but causes need one type for a field."""
    for code in F64, CODE["u64"]:
        has_wider = np.bincount(pairs.path, pairs.kind == code) > 0
        own = np.flatnonzero((pairs.kind == CODE["i64"]) & has_wider[pairs.path])
        both = np.array([pairs.orig[own], pairs.ours[own]]).view(np.int64)
        fits = (np.abs(both.astype(float)) < JSON_SAFE if code == F64 else both >= 0).all(axis=0)
        wide = both[:, fits].astype(float if code == F64 else np.uint64).view(np.uint64)
        pairs.kind[own[fits]], (pairs.orig[own[fits]], pairs.ours[own[fits]]) = code, wide


class RowContext(Context):
    """Rows are those of the verdict's extent. Groups are hooks, and other rows make one group.

    Only rows from shortly before the first difference on are peers: the rest were never split.
    """

    carries_state = True
    sides = Sides("A", "B")

    def __init__(self, verdict: Verdict) -> None:
        self.verdict, self.extent = verdict, verdict.extent
        self.evidence = self.extent.evidence
        self.noun = "call" if self.evidence.are_calls else "line"
        cells = verdict.real if len(verdict.real) else verdict.failed
        first = int(verdict.pairs.row[cells[0]]) if len(cells) else len(self.extent)
        self._rows = np.arange(max(first - _ROWS_BEFORE, 0), len(self.extent))
        self._group_of, groups = np.zeros(len(self.extent), np.int32), [_ANY_ROW]
        if self.evidence.are_calls:
            self._group_of[self._rows], groups = self._sorts()
        own = self.extent.table
        paths, pairs = [Path([self.noun]), *own.paths[WHOLE_ROW + 1 :]], own.pairs.take(cells)
        self._differing = {paths[field] for field in np.flatnonzero(np.bincount(pairs.path))}
        self._hex = retype_hex_words(pairs, cells, self.extent.cells)
        _widen_whole_numbers(pairs)
        policy_of = np.zeros(len(pairs), np.int8)
        table = PairTable(pairs, paths, own.notes, groups, self._group_of, policy_of)
        self.ruling = Ruling(table, [Policy()])
        """Of the differences that were not set aside, or of all if none was left."""

    def _sorts(self) -> tuple[Array, list[str]]:
        """A number for the hook or first word of each peer, and the names of those numbers."""
        coded = self.extent.sorts(self._rows).dictionary_encode("encode")
        return values_of(coded.indices), [name or _ANY_ROW for name in coded.dictionary.to_pylist()]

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
        return np.broadcast_to(np.int64(len(lines.data) // max(len(lines), 1)), len(self.extent))

    def open(self, rows: Array) -> Leaves:
        run, own = self.evidence.a, np.flatnonzero(self.extent.rows.a[rows] != ALONE)
        words = run.words(self.extent.rows.a[rows[own]])
        texts = words.texts(np.arange(len(words.starts)))
        in_table = np.full(len(texts), run.layout.style != "text")
        single = np.array([name in run.singles for name in list(run.fields.names)])[words.field]
        kind, bits, _, _ = as_numbers(texts, texts, in_table, single)
        for field, code in self._hex.items():
            mine = np.flatnonzero(words.field == field)
            kind[mine], bits[mine] = hex_values(picked(texts, mine), code)
        coded = unquoted(texts).dictionary_encode()
        bits = np.where(kind == NOTE, values_of(coded.indices).astype(np.uint64), bits)
        columns = LeafColumns(own[words.line], words.field, kind, bits)
        return Leaves(columns, list(run.fields.paths), coded.dictionary.to_pylist())

    @cached_property
    def _chains(self) -> tuple[Array, Array, Array]:
        """The rows entity by entity, each one's entity, and each row's place among them."""
        rows = self._rows
        entities = self.extent.entities(rows) if self.evidence.key else self._sorts()[0]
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
        if path in self._differing:
            return False
        if self.evidence.are_calls:
            return places.is_input(path) or path == ("caller",)
        return self.is_key(path) or self.evidence.a.layout.style != "text"

    def is_key(self, path: Path) -> bool:
        return path in [self.evidence.fields.paths[field] for field in self.evidence.key]

    def is_result(self, path: Path) -> bool:
        return self.evidence.are_calls and path[:1] == places.RET

    def before(self, path: Path) -> Path | None:
        is_after = self.evidence.are_calls and path[2:3] == ("after",)
        return places.before_of(path) if is_after else None

    def takes_tolerance(self, path: Path) -> bool:
        return not self._is_hex(path)

    def spelled(self, path: Path, value: Any) -> str:
        return hex(value) if self._is_hex(path) and isinstance(value, int) else str(value)

    def _is_hex(self, path: Path) -> bool:
        return path in [self.evidence.fields.paths[field] for field in self._hex]
