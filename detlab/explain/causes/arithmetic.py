"""Ours is the original with another sign, or with a constant added or multiplied."""

import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from statistics import median, median_low
from typing import Any

from detlab.explain.causes.registry import Claim, cause, commonest
from detlab.explain.chance import convincing, shuffled_rate
from detlab.explain.sample import Sample, wrap

_ESTIMATES = 7
"""A constant is the median of what this many values give."""


def _near(s: Sample) -> Callable[[Any, Any, float], bool]:
    """Whether two values are within a slack of each other. Whole numbers wrap."""
    if s.field.whole:
        return lambda a, b, slack: abs(wrap(a - b, s.field.width, signed=True)) <= slack
    return lambda a, b, slack: a == b or abs(a - b) <= slack


def _hits(s: Sample, rule: Callable[[Any], Any], slack: list[float], luck: float) -> int:
    """The hits of a rule with one fitted constant, if they are convincing."""
    near = _near(s)
    hits = s.hits(lambda orig, ours, allowed: near(rule(orig), ours, allowed), slack)
    # Steps of a counter are all alike, so there the values themselves must vary.
    if not hits or len(set((s.source or s).orig)) < 3 + (len(s) - hits > 0):
        return 0
    if s.source is None:
        luck = max(luck, 1 / s.span, shuffled_rate(near, s.ours, list(map(rule, s.orig)), slack))
    return hits if convincing(hits, len(s), luck, fitted=1) else 0


@cause("sign", 50)
def sign(sample: Sample) -> Claim | None:
    for s in sample.views():
        near = _near(s)
        hits = s.hits(lambda orig, ours, slack, near=near: near(-orig, ours, slack), s.slack)
        if hits and convincing(hits, len(s), max(1 / s.span, _blur(s, 2 * median(s.slack)))):
            return Claim(f"{s.sides.ours} is {s.sides.orig} negated.", hits, len(s))
    return None


def _blur(s: Sample, slack: float) -> float:
    """How often this slack alone would cover the distance between the sides."""
    distance = median(abs(a - b) for a, b in zip(s.orig, s.ours, strict=True))
    return float(slack / distance) if distance else 1.0


@cause("offset", 70)
def offset(sample: Sample) -> Claim | None:
    for s in sample.views():
        # From one `before`, the changes are as far apart as the values.
        if s.source is not None and not s.field.context.carries_state:
            break
        if s.field.whole:
            some = range(0, len(s), len(s) // _ESTIMATES + 1)
            constant = commonest(
                wrap(s.ours[i] - s.orig[i], s.field.width, signed=True) for i in some
            )
            luck = 1 / (2 * abs(constant) or 1)
        else:
            sharpest = sorted(range(len(s)), key=s.slack.__getitem__)[:_ESTIMATES]
            constant = median_low(s.ours[i] - s.orig[i] for i in sharpest)
            if not 0 < abs(constant) < math.inf:
                continue
            luck = max(2 * median(s.slack) / abs(constant), 0.5 * (abs(constant) == 1))
        if hits := _hits(s, constant.__radd__, s.slack, luck):
            size = f"{abs(constant):.5g}" if s.field.real else abs(constant)
            orig, ours = s.sides
            return Claim(
                f"{ours} is {orig} {'plus' if constant > 0 else 'minus'} {size}.", hits, len(s)
            )
    return None


def _factors(s: Sample) -> Iterator[tuple[float, Callable[[Any], Any], list[float]]]:
    """Likely factors, the simplest first, each with its rule and the slack that it needs."""
    usable = [i for i in range(len(s)) if 0 < abs(s.orig[i]) < math.inf]
    if s.field.real:
        usable.sort(key=lambda i: s.slack[i] / abs(s.orig[i]))
    else:
        usable.sort(key=lambda i: -abs(s.orig[i]))
    # The largest values give the sharpest ratio, but the smallest have not overflowed.
    for places in (
        (usable[:_ESTIMATES], usable[-_ESTIMATES:])[: 1 + s.field.whole] if usable else ()
    ):
        ratios = sorted(s.ours[i] / s.orig[i] for i in places)
        ratio = median_low(ratios)
        if not 1e-12 < abs(ratio) < 1e12:
            continue
        if s.field.real:
            yield ratio, ratio.__rmul__, [slack * (2 + abs(ratio)) for slack in s.slack]
            continue
        size, largest = abs(s.orig[places[len(places) // 2]]), abs(s.orig[usable[0]])
        if sum(abs(r - ratio) * size <= 4 + abs(ratio) for r in ratios) <= len(ratios) / 2:
            continue
        for f in dict.fromkeys(Fraction(ratio).limit_denominator(10**n) for n in range(6)):
            # A fraction that only adds about one to a whole factor is that factor, miscounted.
            if f not in (0, 1) and not 0 < abs(f - round(f)) * largest < 3:
                top, bottom = f.as_integer_ratio()
                # The original may have been rounded too, and the factor enlarges that.
                for slack in dict.fromkeys([int(bottom > 1), math.ceil(abs(f))]):
                    yield float(f), _times(top, bottom), [slack] * len(s)


def _times(top: int, bottom: int) -> Callable[[int], int]:
    return lambda x: x * top // bottom


@cause("scale", 75)
def scale(sample: Sample) -> Claim | None:
    for s in sample.views():
        for factor, rule, slack in _factors(s):
            if not _hits(s, rule, slack, 0) or len(set(s.orig)) < 3:
                continue
            luck = _blur(s, median(slack) + s.field.whole / 2)
            # With slack, many a factor fits whole numbers that are few, or close together.
            loose = s.field.whole and slack[0] and (luck >= 0.4 or len(s) < _ESTIMATES)
            if not loose and (hits := _hits(s, rule, slack, luck)):
                orig, ours = s.sides
                digits = 5 - min(math.floor(math.log10(abs(factor - 1) or 1)) + 3, 0)
                about = ", give or take rounding" if s.field.whole and slack[0] else ""
                return Claim(f"{ours} is {orig} times {factor:.{digits}g}{about}.", hits, len(s))
    return None
