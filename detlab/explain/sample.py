"""The values that causes and conditions are tested on: a seeded sample of each group's rows."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from detlab.core.arrays import Array, locate
from detlab.explain.context import NO_ROW, Context
from detlab.judge.paths import Path
from detlab.judge.ruling import FieldDiffs, Ruling
from detlab.judge.types import NOTE, TYPE_NAMES, TYPES, is_number, python_values

MOST_DIFFS = 400
_NEIGHBOUR_DIFFS = 40


def lottery(rows: Array, size: int) -> Array:
    """A fixed pseudo-random choice. Overlapping sets of rows choose the same ones."""
    if len(rows) <= size:
        return rows
    ticket = (rows.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    ticket = (ticket ^ (ticket >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
    return np.sort(rows[np.argpartition(ticket, size)[:size]])


class OpenedRows:
    """The original's side of some calls, with each leaf to be had by row and path."""

    def __init__(self, context: Context, rows: Array) -> None:
        self.context, self.rows, self.leaves = context, rows, context.open(rows)
        self._path_ids: dict[Path | None, int] = {
            path: code for code, path in enumerate(self.leaves.paths)
        }
        found = self.leaves.columns
        keys = found.path.astype(np.int64) * len(rows) + found.row
        self._order = np.argsort(keys)
        self._keys = keys[self._order]

    def values(self, rows: Array, paths: Sequence[Path | None] | Path) -> Array:
        """None where a call has no such leaf."""
        if not len(self._keys):
            return np.full(len(rows), None)
        names = [paths] if isinstance(paths, Path) else paths
        path_ids = np.array([self._path_ids.get(name, -1) for name in names], np.int64)
        wanted = path_ids * len(self.rows) + np.searchsorted(self.rows, rows)
        places, present = locate(self._keys, wanted)
        found = self.leaves.columns.take(self._order[places])
        values = python_values(found.kind, found.bits)
        for position in np.flatnonzero(found.kind == NOTE).tolist():
            text = values[position]
            values[position] = self.leaves.texts[text] if text >= 0 else None
        values[~present] = None
        return values

    @cached_property
    def is_input(self) -> Array:
        """For each path, whether it is an argument or part of a `before`."""
        return np.array([self.context.is_input(path) for path in self.leaves.paths], bool)

    @cached_property
    def numeric_inputs(self) -> list[Path]:
        found = self.leaves.columns
        paths = np.unique(found.path[is_number(found.kind) & self.is_input[found.path]])
        return [self.leaves.paths[path] for path in paths.tolist()]


class Sample:
    """Some of a finding's diffs, one to a row. Every array holds Python values."""

    def __init__(
        self, ruling: Ruling, diffs: FieldDiffs, chosen: Array, opened: OpenedRows
    ) -> None:
        self.ruling, self.table, self.diffs = ruling, ruling.table, diffs
        self.opened, self.context = opened, opened.context
        self.pairs = self.table.pairs.take(chosen)
        self.rows = self.pairs.row
        self.paths = [self.table.paths[path] for path in self.pairs.path.tolist()]
        self.orig, self.ours = self.pairs.python_values(self.table.notes)
        kind = TYPES[self.pairs.kind[0]]
        self.type, self.width = TYPE_NAMES[self.pairs.kind[0]], kind.width
        self.real, self.signed = kind.storage == "float", kind.storage == "signed"
        self.whole = kind.role in ("number", "pointer") and not self.real

    def __len__(self) -> int:
        return len(self.rows)

    def wrapped(self, values: Array) -> Array:
        """Whole numbers as this field's type would hold them."""
        return wrap(values, self.width, signed=self.signed)

    @cached_property
    def span(self) -> float:
        """How many values a wrong answer had to choose from, as far as the sample shows."""
        values = [*self.orig, *self.ours]
        if self.whole:
            return float(max(values) - min(values) + 1)
        distinct = len(set(values))
        return distinct if distinct <= len(self) or self.type == "bool" else 1e6

    @cached_property
    def before(self) -> Array:
        return self.opened.values(self.rows, list(map(self.context.before, self.paths)))

    @cached_property
    def few(self) -> Array:
        """Positions for the tests that must look at other calls or fields."""
        return lottery(np.arange(len(self)), _NEIGHBOUR_DIFFS)

    def neighbours(self, step: int) -> Array:
        """For `few`: the original's value in the like row `step` further on, or None."""
        rows = self.rows[self.few]
        others = self.context.neighbours(rows, step)
        wanted, known = np.where(others == NO_ROW, rows, others), self.opened
        if not locate(known.rows, wanted)[1].all():
            known = OpenedRows(self.context, np.unique(wanted))
        values = known.values(wanted, [self.paths[i] for i in self.few.tolist()])
        values[others == NO_ROW] = None
        return values

    def fellow_diffs(self) -> Iterator[dict[tuple[Any, Any], int]]:
        """For `few`: every diff of the same call, from its two values to its path."""
        pairs, rows = self.table.pairs, self.rows[self.few]
        starts, stops = (np.searchsorted(pairs.row, rows, side) for side in ("left", "right"))
        for start, stop in zip(starts.tolist(), stops.tolist(), strict=True):
            own = pairs.take(start + np.flatnonzero(self.ruling.failed[start:stop]))
            values = zip(*own.python_values(self.table.notes), strict=True)
            yield dict(zip(values, own.path.tolist(), strict=True))

    @cached_property
    def agreeing_rows(self) -> Array:
        """The opened calls in which this field did not diverge."""
        rows: Array = self.opened.rows[~locate(self.diffs.rows, self.opened.rows)[1]]
        return rows


def wrap(values: Array, width: int, *, signed: bool) -> Array:
    half = (1 << (width - 1)) if signed else 0
    wrapped: Array = (values + half) % (1 << width) - half
    return wrapped
