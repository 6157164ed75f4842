"""Differences that say nothing of when the runs part, each with the flags that leave it out."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from detlab.core.arrays import Array, grouped, run_starts
from detlab.core.text import count, quoted
from detlab.judge.pairing import ALONE
from detlab.judge.paths import listed_patterns
from detlab.rows.columns import matching, picked
from detlab.rows.read.clock import NO_TICK
from detlab.rows.read.forms import PUNCTUATION, WHOLE_ROW
from detlab.rows.read.guess import name_words
from detlab.rows.result.evidence import Extent

_CLOCK_WORDS = re.compile(
    "timestamp|wall(?:clock|time)?|realtime|elapsed|took|uptime|fps|latency|[mun]s|msecs?|millis"
)
_MAYBE_CLOCK_WORDS = re.compile("time|ts|date|datetime|clock|duration|s|secs?|seconds|at|cpu|utc")
_SIMULATED = {"sim", "game", "simulated", "simulation", "virtual", "logical"}
_TIME = r'"?(?:[0-9]{4}-[0-9]{2}-[0-9]{2}|[0-9]{1,2}:[0-9]{2}[:.][0-9]).*|"?[0-9.]+[mun]s"?'
_FEWEST_PAIRS, _EARLY_ROWS, _ROWS_AT_THE_START = 3, 8, 1 << 16


class Aside(NamedTuple):
    what: str
    flags: list[str]
    reason: str
    """A word for the tables: `clock`, `always`, `preamble`, `start` or `order`."""
    cells: Array


class Sorter:
    """Sorts the failed cells of an extent. It adds the fields that it sorts to `settled`."""

    def __init__(
        self, extent: Extent, failed: Array, passed: Array, settled: dict[int, str | None]
    ) -> None:
        self.extent, self.evidence, self.pairs = extent, extent.evidence, extent.cells.pairs
        self.failed, self.reasons = failed, settled
        self.undecided: set[int] = set()
        """The fields that have differed in every pair, but in too few to tell."""
        self._passed = set(np.flatnonzero(np.bincount(self.pairs.path[passed])).tolist())
        self._left = np.zeros(len(self.pairs), bool)
        self._left[failed] = True

    def asides(self) -> list[Aside]:
        found = [*self._noisy_fields(), *self._beginning()]
        return sorted(found, key=lambda aside: aside.cells[0])

    def _take(self, cells: Array) -> Array:
        cells = cells[self._left[cells]]
        self._left[cells] = False
        return cells

    def _noisy_fields(self) -> Iterator[Aside]:
        names, paths = self.evidence.fields.names, self.evidence.fields.paths
        by_field = {f: self.failed[at] for f, at in grouped(self.pairs.path[self.failed]).items()}
        by_field.pop(WHOLE_ROW, None)
        fresh = [field for field in by_field if field not in self.reasons]
        self.reasons |= {field: self._reason(field, by_field[field]) for field in fresh}
        real = [paths[field] for field in by_field if not self.reasons[field]]
        for field, cells in by_field.items():
            pattern = names[field] if len(listed_patterns(names[field])) == 1 else ""
            pattern = pattern or names[field].replace(",", "*")
            # Advice must not lead to a false OK, as `pos` would if `pos[1]` really differs.
            if self.reasons[field] and any(path.is_under([pattern]) for path in real):
                self.reasons[field] = None
            if reason := self.reasons[field]:
                a, b = (text and quoted(text, 40) for text in self.extent.texts(int(cells[0])))
                what = "is a wall-clock time" if reason == "clock" else "differs in every pair"
                example = (
                    f"{a} against {b}" if a and b else f"only {'B' if a is None else 'A'} has it"
                )
                what = f"{names[field]} {what} ({example})"
                yield Aside(what, ["--ignore", pattern], reason, self._take(cells))

    def _reason(self, field: int, cells: Array) -> str | None:
        name, rows = self.evidence.fields.names[field], self.pairs.row[cells]
        words, own = name_words(name), self.extent.cells
        if not _SIMULATED.intersection(words):
            times = (matching(picked(side, cells[:64]), _TIME).all() for side in (own.a, own.b))
            if all(times) or (
                any(map(_CLOCK_WORDS.fullmatch, words)) and self._is_early(field, rows[0], 1)
            ):
                return "clock"
            if any(map(_MAYBE_CLOCK_WORDS.fullmatch, words)) and self._is_early(field, rows[0], 0):
                return "clock"
        if name == PUNCTUATION or field in self._passed or self.extent.has_agreeing(field):
            return None
        if len(run_starts(rows)) >= _FEWEST_PAIRS:
            return "always"
        self.undecided.add(field)
        return None

    def _is_early(self, field: int, row: int, sure: int) -> bool:
        """Whether a field differs before it has agreed for long, as a clock does."""
        rows = self.extent.rows.a[: min(row, _ROWS_AT_THE_START)]
        (values,) = self.evidence.a.values(rows[rows != ALONE], [field])
        agreed = len(values.drop_null().unique()) if sure else len(values) - values.null_count
        return agreed <= (_EARLY_ROWS if sure else 0)

    def _beginning(self) -> Iterator[Aside]:
        """The preamble, and a start that only one input reaches back to."""
        extent, clock = self.extent, self.evidence.clock
        if not self._left.any() or not extent.is_paired.any():
            return
        if clock is None:
            yield from self._start_without_ticks()
            return
        firsts = [run.tick_from(NO_TICK + 1) for run in (self.evidence.a, self.evidence.b)]
        if NO_TICK in firsts:
            return
        left = np.flatnonzero(self._left)
        start, tick = self._start(left, firsts)
        flags = ["--from-tick", str(clock.shown(tick))]
        if len(preamble := self._take(left[extent.cell_ticks[left] == NO_TICK])):
            lines = len(run_starts(self.pairs.row[preamble]))
            what = f"the preamble differs in {count(lines, 'line')} ({self._example(preamble)})"
            yield Aside(what, flags, "preamble", preamble)
        if len(start):
            side = "A" if extent.rows.b[self.pairs.row[start[0]]] == ALONE else "B"
            what = f"only {side} reaches back before tick {flags[1]} ({count(len(start), 'row')})"
            yield Aside(what, flags, "start", self._take(start))

    def _start(self, left: Array, firsts: list[int]) -> tuple[Array, int]:
        """Its cells, and the first tick that both inputs have whole."""
        extent, evidence, later = self.extent, self.evidence, max(firsts)
        ticks, rows = extent.cell_ticks[left], self.pairs.row[left]
        left, rows, ticks = (own[ticks != NO_TICK] for own in (left, rows, ticks))
        is_ring = evidence.clock is not None and evidence.clock.trend == "falling"
        if not evidence.inputs.in_order or (firsts[0] == firsts[1] and not is_ring):
            return left[:0], min(firsts)
        earlier = evidence.a if firsts[0] <= firsts[1] else evidence.b
        if (
            earlier.tick_from(later) == NO_TICK
            or (self.pairs.path[left[ticks < later]] != WHOLE_ROW).any()
        ):
            return left[:0], min(firsts)
        # The later input may begin in the middle of a tick.
        within = np.flatnonzero(ticks == later)
        above = extent.is_paired[: rows[within[-1]]] if len(within) else extent.is_paired[:0]
        is_cut = len(within) and not (extent.ticks(np.flatnonzero(above)) != NO_TICK).any()
        is_cut = is_cut and (self.pairs.path[left[within]] == WHOLE_ROW).all()
        following = [run.tick_from(later + 1) for run in evidence.inputs.runs]
        if is_cut and NO_TICK not in following:
            later = min(following)
        return left[ticks < later], later

    def _start_without_ticks(self) -> Iterator[Aside]:
        extent, (a, b) = self.extent, self.evidence.inputs.runs
        first = int(extent.is_paired.argmax())
        sides = extent.rows.a[:first] != ALONE
        if (
            first
            and sides.all() == sides.any()
            and self.evidence.inputs.in_order
            and not (a.files or b.files or self.evidence.key)
        ):
            lines = a.lines.numbers(extent.rows.a[first]), b.lines.numbers(extent.rows.b[first])
            cells = self._take(np.arange(first))
            what = f"only {'A' if sides.all() else 'B'} has the first {count(first, 'row')}"
            flags = ["--from-line", "{},{}".format(*lines)]
            yield Aside(f"{what}, such as {self._example(cells)}", flags, "start", cells)

    def _example(self, cells: Array) -> str:
        a, b = self.extent.texts(int(cells[0]))
        if (field := self.pairs.path[cells[0]]) == WHOLE_ROW:
            return quoted(a or b or "", 60)
        sides = " against ".join("nothing" if text is None else quoted(text, 40) for text in (a, b))
        return f"{self.evidence.fields.names[field]} {sides}"
