"""Differences that say nothing of when the runs part, each with the flags that leave it out."""

import re
from collections.abc import Iterator
from itertools import starmap
from typing import NamedTuple

import numpy as np

from detlab.core.arrays import Array, grouped, run_starts
from detlab.core.text import quoted
from detlab.judge.pairing import ALONE
from detlab.judge.paths import listed_patterns
from detlab.judge.types import is_float, is_number
from detlab.rows.columns import matching, picked
from detlab.rows.read.forms import INDENTATION, LAYOUT, PUNCTUATION, TIMESTAMP, WHOLE_ROW
from detlab.rows.read.guess import name_words
from detlab.rows.result.evidence import Extent

# A name says that a field is a clock probably, or perhaps. A wall has hit points, too.
_PROBABLY = re.compile(
    r"\b(?:elapsed|uptime|fps|(?:wall|real|run|cpu|clock|exec\w*) ?time|wall ?clock"
    r"|(?:wall|took) s(?:ecs?|econds)?\b|wall$"
    r"|(?:time ?stamp|latency|[mun]s|msecs?|millis\w*|per sec\w*)\b)"
)
_PERHAPS = re.compile(r"\b(?:time|ts|date|datetime|clock|duration|s|secs?|seconds|at|cpu|utc)\b")
_SIMULATED = re.compile(r"\b(?:sim|game|virtual|logical)")
_TIME = r'"?(?:[0-9]{4}[-.][0-9]{2}[-.][0-9]{2}|[0-9]{1,2}:[0-9]{2}[:.][0-9]).*'
_DURATION = r'"?[0-9.]+[mun]?s"?'
_UNIX_TIME = r"[12][0-9]{9}(?:[0-9]{3}){0,3}(?:\.[0-9]+)?"
_ADDRESS = r'(?i)"?(?:0x(?:0000)?|0000)(?:5[56]|7f)[0-9a-f]{10}"?'
"""Where a 64-bit process has its heap, stack and libraries."""
_ALIGNED = r'(?i)"?(?:0x)?(?:0000[0-9a-f]{4})?[0-9a-f]{7}[048c]"?'
_HIGH_BITS, _LOW_BITS = r'(?i).*[1-9a-f][0-9a-f]{4,}"?', r'(?i).*[1-9a-f][0-9a-f]{0,3}"?'
_NULL = re.compile(rb'"?(?:0[xX])?0+"?')
_THREAD = re.compile(r"\b(?:thread|worker|goroutine|process|[tp]id)(?: id| name)?$")
_THREAD_NAME = r"(?i).*(?:thread|worker)\W*[0-9]+\W*"
_WORDING = {
    "clock": "is a wall-clock time",
    "address": "is an address",
    "thread": "names a thread or process",
    "always": "differs in every pair",
}
_FEWEST_PAIRS, _FEW_VALUES, _ROWS_SEEN = 3, 8, 1 << 14


class Aside(NamedTuple):
    what: str
    flags: list[str]
    reason: str
    """A word for the tables: a key of `_WORDING`, or `preamble`, `start` or `order`."""
    cells: Array


class Noise:
    """Finds the fields that are noise: wall-clock times, and those that differ in every pair."""

    def __init__(
        self, extent: Extent, failed: Array, tolerated: Array, settled: dict[int, str | None]
    ) -> None:
        """`settled` has the reasons that were found on fewer rows. They stand."""
        self.extent, self.evidence, self.pairs = extent, extent.evidence, extent.cells.pairs
        self.reasons = dict(settled)
        self.undecided: set[int] = set()
        """The fields that have differed in every pair, but in too few to tell."""
        self._cells = {f: failed[at] for f, at in grouped(self.pairs.path[failed]).items()}
        self._cells.pop(WHOLE_ROW, None)
        self._tolerated = set(np.flatnonzero(np.bincount(self.pairs.path[tolerated])).tolist())
        self._clock_rows: set[int] = set()
        for field in sorted(self._cells.keys() - settled, key=lambda own: self._cells[own][0]):
            self.reasons[field] = self._reason(field, self._cells[field])

    def asides(self) -> Iterator[Aside]:
        names, paths = self.evidence.fields.names, self.evidence.fields.paths
        real = [paths[field] for field in self._cells if not self.reasons[field]]
        for field, cells in self._cells.items():
            if not (reason := self.reasons[field]):
                continue
            name = names[field]
            pattern = name if listed_patterns(name) == (name,) else re.sub(r",|^\s|\s$", "*", name)
            # Advice must not lead to a false OK, as `pos` would if `pos[1]` really differs.
            rivals = (path for path in real if "*" in pattern or str(path).startswith(name))
            if any(path.is_under([pattern]) for path in rivals):
                self.reasons[field] = None
                continue
            what = f"{name} {_WORDING[reason]} ({example(self.extent, cells[0])})"
            yield Aside(what, ["--ignore", pattern], reason, cells)

    def _reason(self, field: int, cells: Array) -> str | None:
        name, rows = self.evidence.fields.names[field], self.pairs.row[cells]
        if self._is_clock(field, cells):
            self._clock_rows.add(int(rows[0]))
            return "clock"
        if self._all_match(cells, _ADDRESS):
            return "address"
        if self._is_thread(field, cells):
            return "thread"
        if name in (PUNCTUATION, INDENTATION, LAYOUT):
            return None
        is_pointer = self._is_pointer(field, cells)
        if field in self._tolerated or (not is_pointer and self.extent.has_agreeing(field)):
            return None
        if len(run_starts(rows)) >= _FEWEST_PAIRS:
            return "address" if is_pointer else "always"
        self.undecided.add(field)
        return None

    def _all_match(self, cells: Array, regex: str) -> bool:
        sides = self.extent.cells.a, self.extent.cells.b
        return all(
            matching(picked(side, own), regex).all() for own in (cells[:8], cells) for side in sides
        )

    def _is_pointer(self, field: int, cells: Array) -> bool:
        """Other addresses look like any hex, but they are aligned, and agree only when null.

        Angles and the bits of floats can be aligned too, when they are round.
        """
        tests = (cells, _ALIGNED), (cells, _HIGH_BITS), (cells[:8], _LOW_BITS)
        if is_number(self.pairs.kind[cells[:8]]).all() or not all(starmap(self._all_match, tests)):
            return False
        rows = self.pairs.row[cells]
        rows = rows[rows < _ROWS_SEEN]
        values = self._values(field, int(rows.max(initial=-1)) + 1)
        return 0 < len(rows) == sum(not _NULL.fullmatch(value) for value in values)

    def _is_thread(self, field: int, cells: Array) -> bool:
        """The system hands out these numbers, so they differ at once. A game's workers do not."""
        words = " ".join(name_words(self.evidence.fields.names[field]))
        if self.evidence.a.origin == "trace" or is_float(self.pairs.kind[cells[:8]]).any():
            return False
        if not (_THREAD.search(words) or self._all_match(cells, _THREAD_NAME)):
            return False
        return len(self._values(field, int(self.pairs.row[cells[0]]))) <= _FEW_VALUES

    def _is_clock(self, field: int, cells: Array) -> bool:
        name, clock = self.evidence.fields.names[field], self.evidence.clock
        words, first = " ".join(name_words(name)), int(self.pairs.row[cells[0]])
        if _SIMULATED.search(words) or (clock and clock.field == name):
            return False
        is_time = self._all_match(cells, _TIME)
        is_column = self.evidence.a.layout.style != "text"
        # Two runs may well agree on the seconds since their start for a while.
        if is_time and (is_column or (name == TIMESTAMP and self._all_match(cells, "[^.]*"))):
            return True
        # A clock differs before it has agreed for long, and state does not.
        if (
            is_time
            or _PROBABLY.search(words)
            or self._all_match(cells, _DURATION)
            or (words == "took" and is_float(self.pairs.kind[cells]).all())
        ):
            return len(set(self._values(field, first))) <= _FEW_VALUES
        if _PERHAPS.search(words):
            return self._all_match(cells, _UNIX_TIME) or not self._values(field, first)
        return first in self._clock_rows and self._flickers(field, cells)

    def _values(self, field: int, stop: int) -> list[bytes]:
        """A's values of this field in the first rows, up to `stop`."""
        rows = self.extent.rows.a[: min(stop, _ROWS_SEEN)]
        (values,) = self.evidence.a.values(rows[rows != ALONE], [field])
        return list(values.drop_null().to_pylist())

    def _flickers(self, field: int, cells: Array) -> bool:
        """A float of a text log that differs at once and often, but agrees now and then.

        Beside a clock, that is a time measured coarsely. State that has parted stays apart.
        """
        rows = self.pairs.row[cells]
        if self.evidence.a.layout.style != "text" or not is_float(self.pairs.kind[cells]).all():
            return False
        rows = rows[rows < _ROWS_SEEN]
        if len(rows) < _FEW_VALUES or self._values(field, rows[0]):
            return False
        pairs = len(self._values(field, rows[-1] + 1))
        return len(rows) + 2 <= pairs <= 3 * len(rows)


def example(extent: Extent, cell: int) -> str:
    a, b = (text if text is None else quoted(text, 48) for text in extent.texts(int(cell)))
    return f"{a} against {b}" if a and b else f"only {'A' if a else 'B'} has {a or b}"
