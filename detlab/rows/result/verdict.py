"""Which cells are differences under the user's options, and which of them comes first."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from detlab.core.arrays import Array, Pool
from detlab.judge.pairing import ALONE
from detlab.judge.ruling import PairTable, Ruling
from detlab.judge.tolerance import Overrides, Policy
from detlab.rows.options import Options
from detlab.rows.read.clock import NO_TICK
from detlab.rows.read.forms import WHOLE_ROW
from detlab.rows.result.aside import Aside, Noise
from detlab.rows.result.beginning import beginning
from detlab.rows.result.evidence import Evidence, Extent

STRETCHES_IN_A_SUMMARY = 6
"""How far past the onset a summary looks. The tables cover everything."""


class Verdict:
    def __init__(self, extent: Extent, options: Options, earlier: "Verdict | None" = None) -> None:
        """What `earlier` set aside stays so, and so its onset stays the first difference."""
        self.extent, self.options, self.pairs = extent, options, extent.cells.pairs
        self.ruling = _ruling(extent, options.overrides)
        # No pattern, not even `*`, leaves out a row that has no partner.
        self.failed: Array = np.flatnonzero(self.ruling.failed | (self.pairs.path == WHOLE_ROW))
        self.tolerated: Array = np.flatnonzero(~self.ruling.failed & ~self.ruling.ignored)
        self.noise: Noise = Noise(
            extent, self.failed, self.tolerated, earlier.noise.reasons if earlier else {}
        )
        self.asides: list[Aside] = []
        self.aside_of = np.full(len(self.pairs), -1, np.int32)
        """For each cell, its position in `asides`, or -1."""
        self._set_aside(self.noise.asides())
        self._set_aside(beginning(extent, self.failed[self.aside_of[self.failed] < 0]))
        self.real: Array = self.failed[self.aside_of[self.failed] < 0]
        """The failed cells that were not set aside."""
        self.order_counts = not (options.key or options.any_order) and extent.has_moved
        if self.order_counts:
            self.asides.append(self._order())

    def _set_aside(self, asides: Iterable[Aside]) -> None:
        for aside in sorted(asides, key=lambda own: own.cells[0]):
            self.aside_of[aside.cells] = len(self.asides)
            self.asides.append(aside)

    def _order(self) -> Aside:
        evidence = self.extent.evidence
        key = ",".join(evidence.fields.names[field] for field in evidence.key)
        within = " within a tick" if evidence.clock and not key else ""
        flags = ["--key", key] if key else ["--any-order"]
        return Aside(f"rows stand in another order{within}", flags, "order", self.real[:0])

    @property
    def diverged(self) -> bool:
        return bool(len(self.failed)) or self.order_counts

    def in_time_order(self, cells: Array) -> Array:
        """By tick, then by position, then from left to right."""
        extent, ticks = self.extent, self.extent.cell_ticks[cells]
        clock = extent.evidence.clock
        if clock and clock.trend == "restarting" and not extent.evidence.key:
            return cells  # one game after another
        if extent.evidence.are_calls and not extent.evidence.inputs.in_order:
            # Calls are paired thread by thread, so their position is not their time.
            a, b = (side[self.pairs.row[cells]] for side in (extent.rows.a, extent.rows.b))
            runs = extent.evidence.inputs.runs
            lines = np.where(a == ALONE, runs[1].lines.numbers(b), runs[0].lines.numbers(a))
            return cells[np.lexsort((lines, ticks))]
        return cells[np.argsort(ticks, kind="stable")] if (ticks[1:] < ticks[:-1]).any() else cells

    @cached_property
    def onset(self) -> tuple[int, int | None] | None:
        """A row and its cell. There is no cell where the row only stands at another place."""
        found: list[tuple[int, int, int | None]] = []
        for cell in self.in_time_order(self.real if len(self.real) else self.failed)[:1].tolist():
            found.append((self.extent.cell_ticks[cell], int(self.pairs.row[cell]), cell))
        if self.order_counts and not len(self.real):
            row = int(self.extent.moved.argmax())
            found.append((self.extent.ticks(np.array([row]))[0], row, None))
        return min(found, key=lambda own: own[:2])[1:] if found else None

    @property
    def stretch_of_onset(self) -> int:
        return int(self.extent.starts.searchsorted(self.onset[0], "right")) if self.onset else 0

    @property
    def is_settled(self) -> bool:
        """Whether more rows could not move the onset."""
        if self.extent.is_whole or not len(self.real) or not self.onset:
            return self.extent.is_whole
        row, cell = self.onset
        beyond = len(self.extent.stretches) - self.stretch_of_onset
        if self.pairs.path[cell] in self.noise.undecided:
            return beyond >= STRETCHES_IN_A_SUMMARY
        if not self.extent.is_paired[: row + 1].any():
            # It may yet turn out to be a start that only one input reaches back to.
            return beyond > 0 and bool(self.extent.is_paired.any())
        tick, last = self.extent.ticks(np.array([row, len(self.extent) - 1])).tolist()
        return beyond > 0 or NO_TICK < tick < last


def first_verdict(evidence: Evidence, options: Options) -> Verdict:
    """On as few stretches as it takes to know the onset."""
    most = 2 if evidence.inputs.in_order else np.inf
    while not (verdict := Verdict(evidence.extent(most), options)).is_settled:
        most *= 2
    return verdict


def _ruling(extent: Extent, overrides: Overrides) -> Ruling:
    """A tolerance may name a field or a call's hook. The field's has the last word."""
    table, named = extent.table, [name for name in overrides.entries if name != "*"]
    named.sort(key=len)

    def policy(field: int, hook: str | None = None) -> Policy:
        own = [name for name in named if name == hook]
        own += [name for name in named if table.paths[field].is_under([name])]
        return policies[own[-1]] if own else policies.default

    policies = overrides.over({})
    if not (extent.evidence.are_calls and named and len(table.pairs)):
        used = set(np.flatnonzero(np.bincount(table.pairs.path)).tolist())
        fields = range(len(table.paths))
        return Ruling(table, [policy(f) if f in used else policies.default for f in fields])
    pool = Pool[tuple[int, str]]()
    hooks = extent.sorts(table.pairs.row)
    codes = pool.codes(zip(table.pairs.path.tolist(), hooks.to_pylist(), strict=True))
    table = PairTable(table.pairs, table.paths, table.notes, table.groups, table.group_of, codes)
    return Ruling(table, [policy(*own) for own in pool])
