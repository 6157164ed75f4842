"""What reading yields, as compact columns whose texts stand once in pools."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import numpy as np

from detlab.arrays import Array, Columns, Growing
from detlab.traces.pairs import NOTE, Note, Pairs

H = TypeVar("H", bound=Hashable)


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


@dataclass
class Calls(Columns):
    shape: Array
    line: Array
    call_id: Array
    ts: Array
    thread: Array
    depth: Array
    """-1 where the record has none."""
    undeclared: Array
    used_policy: Array
    offset: Array
    length: Array
    answer_offset: Array
    answer_length: Array


@dataclass
class Hits(Columns):
    row: Array
    guard: Array
    off: Array
    len: Array
    answer: Array
    """Set for a hit that came from the IMPL file of a replay."""


@dataclass
class Problems(Columns):
    log: Array
    line: Array
    """0 for a problem of the whole log."""
    invalid: Array
    reason: Array


class Pool(dict[H, int]):
    """Numbers things in the order in which they first appear."""

    def __missing__(self, key: H) -> int:
        self[key] = number = len(self)
        return number

    def codes(self, keys: Iterable[H]) -> Array:
        return np.array([self[key] for key in keys], np.int32)


def columns_from(rows: Sequence[Sequence[int]], *types: type) -> list[Array]:
    cells = list(zip(*rows, strict=True)) or [()] * len(types)
    return [np.array(column, kind) for column, kind in zip(cells, types, strict=True)]


@dataclass
class Facts:
    calls: Calls
    pairs: Pairs
    hits: Hits
    problems: Problems
    shapes: list[Shape]
    paths: list[str]
    notes: list[Note]
    guards: list[str]
    reasons: list[str]

    def with_problems(self, found: Iterable[tuple[int, int, bool, str]]) -> "Facts":
        """`found` holds log, line, whether the record is invalid, and why."""
        reasons = Pool({reason: code for code, reason in enumerate(self.reasons)})
        rows = [(log, line, invalid, reasons[why]) for log, line, invalid, why in found]
        more = Problems(*columns_from(rows, np.int32, np.int64, bool, np.int32))
        problems = Problems.concat([self.problems, more])
        return replace(self, problems=problems, reasons=list(reasons))

    def without_calls(self, rows: Sequence[int] | Array) -> "Facts":
        if not len(rows):
            return self
        kept = np.ones(len(self.calls), bool)
        kept[rows] = False
        moved = np.cumsum(kept) - 1
        pairs, hits = self.pairs.take(kept[self.pairs.row]), self.hits.take(kept[self.hits.row])
        calls = self.calls.take(kept)
        shapes = Pool[Shape]()
        calls.shape = shapes.codes(self.shapes[code] for code in calls.shape.tolist())
        pairs.row, hits.row = moved[pairs.row], moved[hits.row]
        return replace(self, calls=calls, pairs=pairs, hits=hits, shapes=list(shapes))


class GatheredFacts:
    """Joins the facts of chunks or logs as they come, so that none is held twice."""

    def __init__(self) -> None:
        self._calls, self._pairs = Growing(Calls), Growing(Pairs)
        self._hits, self._problems = Growing(Hits), Growing(Problems)
        self._shapes = Pool[Shape]()
        self._paths, self._guards, self._reasons = Pool[str](), Pool[str](), Pool[str]()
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
            self._hits.whole(),
            self._problems.whole(),
            list(self._shapes),
            list(self._paths),
            self._notes,
            list(self._guards),
            list(self._reasons),
        )


def renumbered(part: Facts, paths: Pool[str], notes: list[Note], rows: Array) -> Pairs:
    """A part's pairs, moved to other rows and into shared pools."""
    pairs = replace(part.pairs, row=rows, path=paths.codes(part.paths)[part.pairs.path])
    if part.notes:
        pairs.orig = pairs.orig + (pairs.kind == NOTE) * np.uint64(len(notes))
        notes += part.notes
    return pairs
