"""What reading yields, as compact columns whose texts stand once in pools."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar

import numpy as np

from detlab.core.arrays import Array, Columns, Growing, Pool
from detlab.judge.pairs import Note, Pairs
from detlab.judge.paths import Path
from detlab.judge.types import NOTE

OfCalls = TypeVar("OfCalls", Pairs, "Hits")


class Shape(NamedTuple):
    """What many calls have in common."""

    log: int
    hook: str
    mode: str
    shim_diverged: bool | None
    returns: bool
    regions: tuple[str, ...] | None
    """The regions compared, or None for a call that was not compared."""
    guards: tuple[str, ...] | None
    answer_guards: tuple[str, ...] | None
    """The guards around the IMPL record of a replay."""
    caller: str | None


@dataclass
class Calls(Columns):
    shape: Array
    line: Array
    """0 for a call that only the IMPL file of a replay has."""
    call_id: Array
    ts: Array
    thread: Array
    depth: Array
    """-1 where the record has none."""
    tick: Array
    undeclared: Array
    used_policy: Array
    offset: Array
    length: Array
    answer_offset: Array
    answer_length: Array
    answer_line: Array
    """0 where there is none, or where an export of format 1 did not keep it."""

    @classmethod
    def of(
        cls,
        shape: Array,
        line: Array,
        call_id: Array,
        ts: Array,
        thread: Array,
        depth: Array,
        tick: Array,
    ) -> "Calls":
        """With no guard hit, no answer and no place in the text."""
        count = len(line)
        return cls(
            shape.astype(np.int32),
            line,
            call_id,
            ts,
            thread,
            depth.astype(np.int32),
            tick,
            undeclared=np.zeros(count, np.int64),
            used_policy=np.zeros(count, bool),
            offset=np.zeros(count, np.int64),
            length=np.zeros(count, np.int32),
            answer_offset=np.full(count, -1),
            answer_length=np.zeros(count, np.int32),
            answer_line=np.zeros(count, np.int32),
        )


@dataclass
class Hits(Columns):
    row: Array
    guard: Array
    off: Array
    len: Array
    answer: Array
    """Set for a hit that came from the IMPL file of a replay."""

    @classmethod
    def of(cls, rows: Sequence[Sequence[int]] = ()) -> "Hits":
        return cls(*columns_from(rows, np.int64, np.int32, np.int64, np.int64, bool))


@dataclass
class Problems(Columns):
    log: Array
    line: Array
    """0 for a problem of the whole log."""
    invalid: Array
    reason: Array

    @classmethod
    def of(cls, rows: Sequence[Sequence[int]] = ()) -> "Problems":
        return cls(*columns_from(rows, np.int32, np.int64, bool, np.int32))


def columns_from(rows: Sequence[Sequence[int]], *types: type) -> list[Array]:
    cells = list(zip(*rows, strict=True)) or [()] * len(types)
    return [np.array(column, kind) for column, kind in zip(cells, types, strict=True)]


@dataclass
class Facts:
    calls: Calls
    pairs: Pairs
    shapes: list[Shape]
    paths: list[Path]
    notes: list[Note] = field(default_factory=list)
    hits: Hits = field(default_factory=Hits.of)
    guards: list[str] = field(default_factory=list)
    problems: Problems = field(default_factory=Problems.of)
    reasons: list[str] = field(default_factory=list)

    def with_problems(self, found: Iterable[tuple[int, int, bool, str]]) -> "Facts":
        """`found` holds log, line, whether the record is invalid, and why."""
        reasons = Pool({reason: code for code, reason in enumerate(self.reasons)})
        rows = [(log, line, invalid, reasons[why]) for log, line, invalid, why in found]
        problems = Problems.concat([self.problems, Problems.of(rows)])
        return replace(self, problems=problems, reasons=list(reasons))

    def of_calls(self, rows: Array) -> "Facts":
        """Only these calls, in this order, with their shapes in the order of first use."""
        moved = np.full(len(self.calls), -1, np.int32)
        moved[rows] = np.arange(len(rows))
        calls = self.calls.take(rows)
        _, firsts, codes = np.unique(calls.shape, return_index=True, return_inverse=True)
        shapes = [self.shapes[code] for code in calls.shape[np.sort(firsts)].tolist()]
        calls.shape = np.argsort(np.argsort(firsts)).astype(np.int32)[codes]
        pairs, hits = _moved(self.pairs, moved), _moved(self.hits, moved)
        return replace(self, calls=calls, pairs=pairs, hits=hits, shapes=shapes)


def _moved(table: OfCalls, moved: Array) -> OfCalls:
    rows = moved[table.row].astype(table.row.dtype)
    order = np.argsort(rows, kind="stable")[np.count_nonzero(rows < 0) :]
    return replace(table, row=rows).take(order)


class GatheredFacts:
    """Joins the facts of chunks or logs as they come, so that none is held twice."""

    def __init__(self) -> None:
        self._calls, self._pairs = Growing(Calls), Growing(Pairs)
        self._hits, self._problems = Growing(Hits), Growing(Problems)
        self._shapes = Pool[Shape]()
        self._paths, self._guards, self._reasons = Pool[Path](), Pool[str](), Pool[str]()
        self._notes: list[Note] = []
        self._rows = 0

    def add(self, part: Facts) -> None:
        shape = self._shapes.codes(part.shapes)[part.calls.shape]
        guard = self._guards.codes(part.guards)[part.hits.guard]
        reason = self._reasons.codes(part.reasons)[part.problems.reason]
        self._calls.add(replace(part.calls, shape=shape))
        self._pairs.add(renumbered(part, self._paths, self._notes, part.pairs.row + self._rows))
        self._hits.add(replace(part.hits, row=part.hits.row + self._rows, guard=guard))
        self._problems.add(replace(part.problems, reason=reason))
        self._rows += len(part.calls)

    def whole(self) -> Facts:
        return Facts(
            self._calls.whole(),
            self._pairs.whole(),
            list(self._shapes),
            list(self._paths),
            self._notes,
            self._hits.whole(),
            list(self._guards),
            self._problems.whole(),
            list(self._reasons),
        )


def renumbered(part: Facts, paths: Pool[Path], notes: list[Note], rows: Array) -> Pairs:
    """A part's pairs, moved to other rows and into shared pools."""
    pairs = replace(part.pairs, row=rows, path=paths.codes(part.paths)[part.pairs.path])
    if part.notes:
        pairs.orig = pairs.orig + (pairs.kind == NOTE) * np.uint64(len(notes))
        notes += part.notes
    return pairs
