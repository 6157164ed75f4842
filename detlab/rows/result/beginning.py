"""The differences at the beginning that are set aside: a preamble, and an earlier start."""

from collections.abc import Iterator

import numpy as np

from detlab.core.arrays import Array, run_starts
from detlab.core.text import count
from detlab.judge.pairing import ALONE
from detlab.rows.read.clock import NO_TICK
from detlab.rows.read.forms import WHOLE_ROW
from detlab.rows.result.aside import Aside, example
from detlab.rows.result.evidence import Extent


def beginning(extent: Extent, cells: Array) -> Iterator[Aside]:
    """Among these failed cells. The flags leave out no other cell of them."""
    evidence, rows = extent.evidence, extent.cells.pairs.row
    if not len(cells) or not extent.is_paired.any():
        return
    if evidence.clock is None:
        yield from _start_without_ticks(extent)
        return
    firsts = [run.tick_from(NO_TICK + 1) for run in evidence.inputs.runs]
    if NO_TICK in firsts:
        return
    is_preamble = extent.cell_ticks[cells] == NO_TICK
    preamble, cells = cells[is_preamble], cells[~is_preamble]
    tick = _first_whole_tick(extent, cells, firsts)
    start = cells[extent.cell_ticks[cells] < tick] if tick > min(firsts) else cells[:0]
    flags = ["--from-tick", str(evidence.clock.shown(tick))]
    if len(preamble):
        lines = count(len(run_starts(rows[preamble])), "line")
        what = f"the preamble differs in {lines} ({example(extent, preamble[0])})"
        yield Aside(what, flags, "preamble", preamble)
    if len(start):
        side = "A" if extent.rows.b[rows[start[0]]] == ALONE else "B"
        what = f"only {side} reaches back before tick {flags[1]} ({count(len(start), 'row')})"
        yield Aside(what, flags, "start", start)


def _first_whole_tick(extent: Extent, cells: Array, firsts: list[int]) -> int:
    """The first tick that both inputs have whole, or the first of all if their starts are alike."""
    evidence, pairs, later = extent.evidence, extent.cells.pairs, max(firsts)
    ticks, is_row = extent.cell_ticks[cells], pairs.path[cells] == WHOLE_ROW
    # A log that is newest first is a ring, which may begin anywhere in a tick.
    is_ring = evidence.clock is not None and evidence.clock.trend == "falling"
    if not evidence.inputs.in_order or (firsts[0] == firsts[1] and not is_ring):
        return min(firsts)
    runs = evidence.inputs.runs
    if any(run.tick_from(later) == NO_TICK for run in runs) or not is_row[ticks < later].all():
        return min(firsts)
    if not (within := ticks == later).any() or not is_row[within].all():
        return later
    paired_above = np.flatnonzero(extent.is_paired[: pairs.row[cells[within][-1]]])
    following = [run.tick_from(later + 1) for run in runs]
    is_cut = (extent.ticks(paired_above) == NO_TICK).all() and NO_TICK not in following
    return min(following) if is_cut else later


def _start_without_ticks(extent: Extent) -> Iterator[Aside]:
    evidence, first = extent.evidence, int(extent.is_paired.argmax())
    in_a = extent.rows.a[:first] != ALONE
    is_plain = evidence.inputs.in_order and not (
        evidence.key or evidence.a.files or evidence.b.files
    )
    if first and in_a.all() == in_a.any() and is_plain and not extent.moved[first]:
        lines = (run.lines.numbers(rows[first]) for run, rows in extent.sides)
        what = f"the other lacks the first {count(first, 'row')} ({example(extent, 0)})"
        yield Aside(what, ["--from-line", ",".join(map(str, lines))], "start", np.arange(first))
