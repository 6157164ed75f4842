"""Ours is a value that the original has too, but from before or from another place."""

from collections import Counter
from itertools import pairwise
from operator import eq
from typing import Any

import numpy as np

from detlab.core.arrays import run_starts
from detlab.explain.causes.registry import Claim, cause, commonest
from detlab.explain.chance import NEARLY_ALL, SIGNIFICANCE, convincing, hits_of, shuffled_rate
from detlab.explain.sample import Sample

_MOST_REORDERED = 2000


@cause("stale", 20)
def stale(sample: Sample) -> Claim | None:
    s = sample.few
    if s.field.context.carries_state:
        # A difference that both sides only carry along says nothing of a write.
        pairs = zip(s.orig, s.ours, s.before, strict=True)
        s = s.take(
            [i for i, (*now, then) in enumerate(pairs) if None not in then and tuple(now) != then]
        )
    before = [ours for _, ours in s.before]
    if not (hits := s.hits(lambda _, ours, earlier: ours == earlier, before)):
        return None
    luck = max(min(shuffled_rate(eq, before, s.ours), 0.5), 1 / s.span)
    if not convincing(hits, len(s), luck):
        return None
    what = f"{s.sides.ours} keeps the value that it had before: a write is missing."
    return Claim(what, hits, len(s))


@cause("swap", 40)
def swap(sample: Sample) -> Claim | None:
    s, opened = sample.few, sample.field.opened

    def partner(row: int, orig: Any, ours: Any) -> Any:
        path = opened.holders(row).get((ours, orig))
        return path and path.folded()

    if not s.hits(lambda orig, ours, row: partner(row, orig, ours), s.rows):
        return None
    other = commonest(filter(None, map(partner, s.rows, s.orig, s.ours)))

    def test(row: int, orig: Any, ours: Any) -> bool:
        return bool(partner(row, orig, ours) == other)

    hits = hits_of(map(test, s.rows, s.orig, s.ours), len(s))
    luck = max(min(shuffled_rate(test, s.rows, s.orig, s.ours), 0.9), 1 / s.span**2)
    if not convincing(hits, len(s), luck):
        return None
    name = "another element" if other == s.field.diffs.path else other
    return Claim(f"This and {name} hold each other's values.", hits, len(s))


@cause("order", 45, fewest=2, onset=False, costly=True)
def order(sample: Sample) -> Claim | None:
    """Within each call, or within each tick of a whole run, the sides hold the same values."""
    field, context = sample.field, sample.field.context
    chosen = field.diffs.pairs[:_MOST_REORDERED]
    moments = field.table.pairs.row[chosen]
    if context.carries_state:
        ticks = context.ticks(moments)
        moments = np.zeros_like(moments) if ticks is None else ticks
    bounds = [*run_starts(moments).tolist(), len(chosen)]
    if len(chosen) < len(field.diffs.pairs):
        bounds.pop()  # the last moment is cut short
    if len(bounds) < 2 or len(bounds) > bounds[-1] / 2 + 1:
        return None
    s, hits, luck = field.sample(chosen[: bounds[-1]]), 0, 1.0
    for start, stop in pairwise(bounds):
        orig, ours = (
            Counter(x for x in side[start:stop] if x is not None) for side in (s.orig, s.ours)
        )
        if orig == ours:
            hits += stop - start
            # Long texts and floats hardly ever meet by chance, however few the sample has.
            rare = not field.whole and all(len(str(x)) > 8 for x in orig)
            luck *= 1e-3 if rare else min(len(orig) / s.span, 0.5) ** len(orig)
    if hits < NEARLY_ALL * len(s) or luck >= SIGNIFICANCE:
        return None
    things = f"{context.noun}s" if context.carries_state else "elements"
    return Claim(f"Both sides have the same {things}, in another order.", hits, len(s))
