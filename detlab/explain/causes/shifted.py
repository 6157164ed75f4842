"""Ours is the value that the original has a little earlier or later."""

import math
from collections import Counter
from itertools import pairwise, takewhile
from operator import eq
from statistics import median_low
from typing import Any, NamedTuple

import numpy as np

from detlab.core.text import count
from detlab.explain.causes.draws import is_named_random
from detlab.explain.causes.registry import Claim, cause
from detlab.explain.chance import NEARLY_ALL, convincing, hits_of, shuffled_rate
from detlab.explain.context import NO_ROW
from detlab.explain.opened import is_number
from detlab.explain.sample import Sample

_FARTHEST, _ROWS_BEFORE, _ROWS_AFTER = 32, 128, 256
_FEWEST_IF_REPEATING = 8
_STEPS = sorted(range(-_FARTHEST, _FARTHEST + 1), key=abs)[1:]


def _neighbour_unit(s: Sample) -> str | None:
    """What lies between a row and its neighbour. None if a run's neighbours share a tick."""
    context, rows = s.field.context, np.array(s.rows)
    if not context.carries_state or (ticks := context.ticks(rows)) is None:
        return context.noun
    others = context.neighbours(rows, 1)
    known = others != NO_ROW
    later = ticks[known] != context.ticks(others[known])
    return "tick" if hits_of(later, len(later)) else None


@cause("lag", 80, costly=True)
def lag(sample: Sample) -> Claim | None:
    s = sample.few
    for step, which, way in (-1, "previous", "behind"), (1, "next", "ahead"):
        probe = s.take(range(min(len(s), 4)))
        if not any(map(eq, probe.ours, (orig for orig, _ in probe.neighbours(step)))):
            continue
        known = [
            (x, y) for (x, _), y in zip(s.neighbours(step), s.ours, strict=True) if x is not None
        ]
        others, ours = zip(*known, strict=True)
        hits = hits_of(map(eq, others, ours), len(known)) * (len(known) >= NEARLY_ALL * len(s) - 2)
        luck = max(shuffled_rate(eq, others, ours), 1 / max(s.span - 1, 1))
        if convincing(hits, len(known), luck) and (unit := _neighbour_unit(s)):
            value = f"{s.sides.orig}'s value of the {which} {unit}"
            what = f"{s.sides.ours} is one {unit} {way}: it has {value}."
            return Claim(what, hits, len(known))
    return None


class _Shift(NamedTuple):
    steps: list[int]
    """How many places further on the original has our value, and what that then changes to."""
    hits: int
    tested: int
    erratic: bool
    """Whether the original's values jump about as random ones do."""


def _shift(s: Sample) -> _Shift | None:
    """Places are counted over all rows that have the field, whatever they are about."""
    if not s.field.context.carries_state or len(set(s.paths)) > 1:
        return None
    last = min(s.rows[0] + _ROWS_AFTER, len(s.field.table.group_of))
    rows = range(max(s.rows[0] - _ROWS_BEFORE, 0), last)
    found = zip(rows, (row.get(s.paths[0]) for row in s.field.opened.rows(rows)), strict=True)
    sequence = {row: value for row, value in found if value is not None}
    values, place = dict(enumerate(sequence.values())), {row: i for i, row in enumerate(sequence)}
    wanted = [(place[row], ours) for row, ours in zip(s.rows, s.ours, strict=True) if row in place]
    if len(wanted) < len(s):
        return None

    def run(step: int, start: int) -> int:
        """How many of our values from `start` on the original has `step` places further."""
        fits = (values.get(at + step) == ours for at, ours in wanted[start:])
        return len(list(takewhile(bool, fits)))

    steps, done, hits = list[int](), 0, 0
    while done < len(wanted):
        length, step = max(((run(k, done), k) for k in _STEPS), key=lambda found: found[0])
        steps += [step] * bool(length)
        done, hits = done + max(length, 1), hits + length
    if not steps:
        return None
    # The original may end before it has drawn the last of our values.
    tested = len(s) - sum(at + steps[-1] >= len(values) for at, _ in wanted[hits:])
    # Values that repeat turn up at some distance or other, so choosing a step then costs more hits.
    often = Counter(values.values())
    common = sum(often[ours] for ours in s.ours) / len(s) / len(values)
    luck = max(common, 1 / len(often), shuffled_rate(eq, s.ours, s.ours))
    cost = math.ceil(len(steps) * math.log(len(_STEPS) * len(s)) / -math.log(min(luck, 0.9)))
    if hits < NEARLY_ALL * tested or not convincing(hits, tested, luck, fitted=cost):
        return None
    enough = len(s) >= _FEWEST_IF_REPEATING or len(often) == len(values)
    return _Shift(steps, hits, tested, _is_erratic(list(values.values()))) if enough else None


def _is_erratic(values: list[Any]) -> bool:
    varied = len(set(values)) > min(len(values) / 2, 64)
    if not varied or not all(map(is_number, values)):
        return varied
    usual_step = median_low(abs(a - b) for a, b in pairwise(values))
    return bool(usual_step > (max(values) - min(values)) / 8)


def _drawn_elsewhere(found: _Shift, s: Sample) -> Claim:
    draws, way = count(abs(found.steps[0]), "draw"), "ahead" if found.steps[0] > 0 else "behind"
    when = " at first" if len(set(found.steps)) > 1 else ""
    what = f"The same random values reach other callers: {s.sides.ours} is {draws} {way}{when}."
    return Claim(what, found.hits, found.tested)


@cause("rng_draws", 16, whole_run=False, costly=True)
def shifted_by_name(s: Sample) -> Claim | None:
    """An index into a table of random numbers would otherwise pass for an offset."""
    field = s.field
    named = is_named_random(f"{field.table.groups[field.diffs.group]} {field.diffs.field}")
    return _drawn_elsewhere(found, s) if named and (found := _shift(s)) else None


@cause("rng_draws", 82, whole_run=False, costly=True)
def shifted_and_erratic(s: Sample) -> Claim | None:
    return _drawn_elsewhere(found, s) if (found := _shift(s)) and found.erratic else None


@cause("lag", 85, whole_run=False, costly=True)
def shifted(s: Sample) -> Claim | None:
    if not (found := _shift(s)) or len(set(found.steps)) > 1:
        return None
    rows = count(abs(step := found.steps[0]), s.field.context.noun)
    when = f"{rows} {'later' if step > 0 else 'earlier'}"
    what = f"{s.sides.ours} has the values that {s.sides.orig} has {when}."
    return Claim(what, found.hits, found.tested)
