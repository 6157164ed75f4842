"""The values that causes are tested on: some of one field's diffs, as Python numbers."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from detlab.core.arrays import Array, locate
from detlab.explain.chance import NEARLY_ALL, hits_of
from detlab.explain.context import Sides
from detlab.explain.floats import printed_step, seem_single
from detlab.explain.opened import Opened, Row, is_number, lottery
from detlab.judge.paths import Path
from detlab.judge.ruling import FieldDiffs
from detlab.judge.types import NOTE, TYPE_NAMES, TYPES

_FEW_BYTES, _FEWEST_ROWS, MOST_DIFFS = 32 << 10, 24, 400


def wrap(value: int, width: int, *, signed: bool) -> int:
    half = (1 << (width - 1)) if signed else 0
    return (value + half) % (1 << width) - half


class Field:
    """What all samples of one finding share."""

    def __init__(self, opened: Opened, diffs: FieldDiffs, kind: int, *, thorough: bool) -> None:
        self.opened, self.diffs, self.thorough = opened, diffs, thorough
        self.table, self.context, self.kind = opened.table, opened.context, kind
        self.type, self.width = TYPE_NAMES[kind], TYPES[kind].width
        self.real, self.signed = TYPES[kind].storage == "float", TYPES[kind].storage == "signed"
        self.whole = TYPES[kind].role in ("number", "pointer") and not self.real
        self.room = opened.room(diffs.group, _FEW_BYTES, _FEWEST_ROWS, MOST_DIFFS)
        """How many rows a test may open."""

    def widened(self) -> "Field":
        """The same field, with room to open more rows."""
        wider = Field(self.opened, self.diffs, self.kind, thorough=self.thorough)
        wider.room = self.opened.room(self.diffs.group, 16 * _FEW_BYTES, self.room, MOST_DIFFS)
        return wider

    def sample(self, chosen: Array) -> "Sample":
        """Of the diffs at these positions in the table of pairs."""
        pairs, paths = self.table.pairs.take(chosen), self.table.paths
        orig, ours = (side.tolist() for side in pairs.python_values(self.table.notes))
        own = [paths[path] for path in pairs.path.tolist()]
        return Sample(self, pairs.row.tolist(), own, orig, ours)

    @cached_property
    def holds_bytes(self) -> bool:
        first, pairs = self.diffs.pairs[0], self.table.pairs
        note = self.table.notes[pairs.orig[first]] if pairs.kind[first] == NOTE else None
        return note is not None and note.type == "bytes"

    def wrapped(self, value: int) -> int:
        """A whole number as this field's type would hold it."""
        return wrap(value, self.width, signed=self.signed)

    @cached_property
    def agreeing(self) -> "Sample":
        """Some rows that agree on a number at the path of the field's first diff."""
        rows = lottery(self.opened.peers(self.diffs.group), 4 * self.room)
        rows = lottery(rows[~locate(self.diffs.rows, rows)[1]], self.room)
        path = self.table.paths[self.table.pairs.path[self.diffs.pairs[0]]]
        values = [row.get(path) for row in self.opened.rows(rows.tolist())]
        found = Sample(self, rows.tolist(), [path] * len(rows), values, values)
        return found.take([i for i, value in enumerate(values) if is_number(value)])


@dataclass(eq=False)
class Sample:
    field: Field
    rows: list[int]
    paths: list[Path]
    orig: list[Any]
    ours: list[Any]
    source: "Sample | None" = None
    """Where `orig` and `ours` are changes from before, the values themselves."""

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, places: Sequence[int]) -> "Sample":
        columns: list[list[Any]] = [self.rows, self.paths, self.orig, self.ours]
        rows, paths, orig, ours = ([column[i] for i in places] for column in columns)
        source = None if self.source is None else self.source.take(places)
        return Sample(self.field, rows, paths, orig, ours, source)

    def hits(self, test: Callable[..., Any], *more: Sequence[Any]) -> int:
        """How often `test(orig, ours, *more)` holds, or 0 unless it nearly always does."""
        return hits_of(map(test, self.orig, self.ours, *more), len(self))

    @cached_property
    def few(self) -> "Sample":
        """A part that is small enough for the tests that must open rows."""
        rows = np.unique(self.rows) if len(self) > self.field.room else ()
        if len(rows) <= self.field.room:
            return self
        chosen = set(lottery(np.asarray(rows), self.field.room).tolist())
        return self.take([i for i, row in enumerate(self.rows) if row in chosen])

    @cached_property
    def opened(self) -> list[Row]:
        return self.field.opened.rows(self.rows)

    def column(self, path: Path) -> list[Any]:
        """Another leaf of the same rows, on the original's side."""
        return [row.get(path) for row in self.opened]

    def numeric_inputs(self) -> Iterator[Path]:
        is_input = self.field.opened.is_input
        return (p for p, value in self.opened[0].items() if is_number(value) and is_input(p))

    def neighbours(self, step: int) -> list[tuple[Any, Any]]:
        """Both sides of the same leaf in the row `step` further on."""
        return self.field.opened.neighbours(self.rows, self.paths, step)

    @cached_property
    def before(self) -> list[tuple[Any, Any]]:
        """What each side held before the row, or None."""
        return self.field.opened.before(self.rows, self.paths)

    @cached_property
    def steps(self) -> "Sample":
        """How much each side changed from before, in the rows that show it."""
        usable = is_number if self.field.real else lambda x: self.field.whole and type(x) is int
        both = enumerate(zip(self.orig, self.before, strict=True))
        known = [i for i, (now, before) in both if all(map(usable, (now, *before)))]
        values = self.take(known)
        orig = [self.orig[i] - self.before[i][0] for i in known]
        ours = [self.ours[i] - self.before[i][1] for i in known]
        if self.field.whole:
            orig, ours = ([wrap(x, self.field.width, signed=True) for x in c] for c in (orig, ours))
        return replace(values, orig=orig, ours=ours, source=values)

    @cached_property
    def changes(self) -> "Sample":
        """The steps of `few`, less those that only carry an earlier difference along."""
        steps = self.few.steps
        if not self.field.context.carries_state:
            return steps if len(steps) >= NEARLY_ALL * len(self.few) else steps.take([])
        gaps = zip(steps.orig, steps.ours, steps.slack, strict=True)
        return steps.take([i for i, (a, b, slack) in enumerate(gaps) if not abs(a - b) <= slack])

    def views(self) -> Iterator["Sample"]:
        """The values, and then their changes, on which a rule of arithmetic may hold instead."""
        if self.field.whole or self.field.real:
            yield self
            if len(self.changes):
                yield self.changes

    @property
    def sides(self) -> Sides:
        """What a sentence calls `orig` and `ours`."""
        sides = self.field.context.sides
        return sides if self.source is None else Sides(*(f"the change in {own}" for own in sides))

    @cached_property
    def span(self) -> float:
        """How many values a wrong answer had to choose from, as far as the sample shows."""
        values = self.orig + self.ours
        if self.field.whole:
            return float(max(values) - min(values) + 1)
        distinct = len(set(values))
        return distinct if distinct <= len(self) or self.field.type == "bool" else 1e6

    @cached_property
    def single(self) -> bool:
        """Whether the floats of either side have 32 bits, whatever type holds them."""
        return self.field.width == 32 or seem_single(self.orig) or seem_single(self.ours)

    @cached_property
    def printed_step(self) -> float:
        """The last digit of floats that were read from text with few decimals, or 0."""
        return printed_step(self.orig + self.ours) if self.field.context.carries_state else 0.0

    @cached_property
    def slack(self) -> list[float]:
        """For each value, how far rounding may have moved it."""
        if not self.field.real or not len(self):
            return [0] * len(self)
        values = self if self.source is None else self.source
        unit, printed = 2.0 ** (-22 if values.single else -51), values.printed_step
        sides = zip(self.orig, self.ours, values.orig, values.ours, strict=True)
        sizes = (max(map(abs, four)) for four in sides)
        return [unit * size + 2 * printed if math.isfinite(size) else 0.0 for size in sizes]
