"""Rows are opened on demand, and once for all findings."""

from collections.abc import Iterable
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from detlab.core.arrays import Array
from detlab.explain.context import Context
from detlab.judge.paths import Path
from detlab.judge.ruling import Ruling
from detlab.judge.types import BOOL, F32, NOTE, PTR, python_values

Row = dict[Path, Any]


class Pointer(int):
    """An address, of which only null or not says anything."""


class Single(float):
    """The value of a 32-bit float."""


_WRAPPERS: dict[int, type] = {BOOL: bool, PTR: Pointer, F32: Single}


def lottery(rows: Array, size: int) -> Array:
    """A fixed pseudo-random choice. Overlapping sets of rows choose the same ones."""
    if len(rows) <= size:
        return rows
    ticket = (rows.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    ticket = (ticket ^ (ticket >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
    return np.sort(rows[np.argpartition(ticket, size)[:size]])


def is_number(value: Any) -> bool:
    """Whether it is a finite quantity, unlike a flag, an address or a text."""
    return type(value) is int or (isinstance(value, float) and value - value == 0)


def open_rows(context: Context, rows: Array) -> list[Row]:
    """The original's side of these ascending rows."""
    leaves = context.open(rows)
    found = leaves.columns.take(np.argsort(leaves.columns.row, kind="stable"))
    values = python_values(found.kind, found.bits).tolist()
    paths = [leaves.paths[path] for path in found.path.tolist()]
    for kind, wrapper in _WRAPPERS.items():
        for place in np.flatnonzero(found.kind == kind).tolist():
            values[place] = wrapper(values[place])
    texts = np.flatnonzero(found.kind == NOTE).tolist()
    for place in texts:
        values[place] = leaves.texts[values[place]] if values[place] >= 0 else None
    bounds = np.searchsorted(found.row, np.arange(len(rows) + 1)).tolist()
    opened = [dict(zip(paths[a:b], values[a:b], strict=True)) for a, b in pairwise(bounds)]
    for place in texts:
        path, text = paths[place], values[place]
        for name, kind, value in context.parts(path, text) if text else ():
            wrapped = _WRAPPERS[kind](value) if kind in _WRAPPERS else value
            opened[found.row[place]][path.child(name)] = wrapped
    return opened


class Opened:
    """Both sides of a comparison's rows, as Python values."""

    def __init__(self, ruling: Ruling, context: Context, parts_up_to: int | None = None) -> None:
        """With `parts_up_to`, the ruling is on the fields inside bytes, and ends at that row."""
        self.ruling, self.table, self.context = ruling, ruling.table, context
        self.parts_up_to = parts_up_to
        self._rows: dict[int, Row] = {}
        self.differing, self.holders = cache(self._differing), cache(self._holders)
        self.peers, self.is_input = cache(self._peers), cache(context.is_input)
        self.moves = cache(self._moves)
        self.row_bytes, self.order = cache(self._row_bytes), cache(self._order)

    def _peers(self, group: int) -> Array:
        peers = self.context.peers(group)
        return peers if self.parts_up_to is None else peers[peers <= self.parts_up_to]

    def _row_bytes(self, group: int) -> float:
        peers = self.peers(group)
        return max(float(self.context.sizes()[peers[:: len(peers) // 1000 + 1]].mean()), 1)

    def takes_tolerance(self, path: Path) -> bool:
        return self.parts_up_to is None and self.context.takes_tolerance(path)

    def room(self, group: int, size: int, fewest: int, most: int) -> int:
        """How many of the group's rows take up `size` bytes, within the two bounds."""
        return min(max(int(size / self.row_bytes(group)), fewest), most)

    def rows(self, rows: Iterable[int]) -> list[Row]:
        """The original's side. `NO_ROW` gives an empty row."""
        rows = list(rows)
        if new := sorted(row for row in set(rows).difference(self._rows) if row >= 0):
            self._rows.update(zip(new, open_rows(self.context, np.array(new)), strict=True))
        return [self._rows.get(row, {}) for row in rows]

    def _order(self, row: int) -> tuple[list[Path], dict[Path, int]]:
        """The row's paths in the order of the log, and the place of each."""
        paths = list(self.rows([row])[0])
        return paths, {path: place for place, path in enumerate(paths)}

    def _moves(self, row: int) -> dict[Any, Any]:
        """From each value that the original changed in the row to what it became."""
        (leaves,), before = self.rows([row]), self.context.before
        both = ((leaves.get(before(path) or path), value) for path, value in leaves.items())
        return {earlier: value for earlier, value in both if earlier not in (None, value)}

    def _differing(self, row: int) -> dict[Path, tuple[Any, Any]]:
        """Both values at each path of the row where they are not identical."""
        pairs, paths = self.table.pairs, self.table.paths
        own = pairs.take(slice(*pairs.row.searchsorted(np.array([row, row + 1], pairs.row.dtype))))
        values = zip(*own.python_values(self.table.notes), strict=True)
        return {paths[path]: both for path, both in zip(own.path.tolist(), values, strict=True)}

    def _holders(self, row: int) -> dict[tuple[Any, Any], Path]:
        """The reverse of `differing`: from the two values to their path."""
        return {both: path for path, both in self.differing(row).items()}

    def both(self, rows: list[int], paths: list[Path]) -> list[tuple[Any, Any]]:
        """The original's value and ours in each row, at its path. None stands for no value."""
        known = [self.differing(row).get(path) for row, path in zip(rows, paths, strict=True)]
        opened = self.rows(-1 if both else row for row, both in zip(rows, known, strict=True))
        return [
            both or (row.get(path),) * 2
            for both, row, path in zip(known, opened, paths, strict=True)
        ]

    def neighbours(self, rows: list[int], paths: list[Path], step: int) -> list[tuple[Any, Any]]:
        """As `both`, for the row that is `step` further on from each."""
        return self.both(self.context.neighbours(np.array(rows, np.int64), step).tolist(), paths)

    def before(self, rows: list[int], paths: list[Path]) -> list[tuple[Any, Any]]:
        """As `both`, for what each side held before the row."""
        earlier: dict[Path, Any] = {path: self.context.before(path) for path in set(paths)}
        alone, logged = self.context.carries_state, any(earlier.values())
        if not logged:
            return self.neighbours(rows, paths, -1) if alone else [(None, None)] * len(rows)
        if alone:
            return self.both(rows, [earlier[path] for path in paths])
        return [(row.get(earlier[p]),) * 2 for row, p in zip(self.rows(rows), paths, strict=True)]
