"""Whole numbers that are one apart, because the sides round the same quantity differently."""

import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from itertools import islice
from operator import gt, lt
from typing import Any

from detlab.explain.causes.registry import Claim, cause
from detlab.explain.chance import FEWEST_HITS, convincing, hits_of
from detlab.explain.opened import is_number
from detlab.explain.sample import Sample
from detlab.judge.paths import Path

_MOST_INPUTS = 32
_MODES: dict[str, Callable[[float], int]] = {
    "round (half away from zero)": lambda x: math.trunc(x + math.copysign(0.5, x)),
    "half-to-even": round,
    "truncate": math.trunc,
    "floor": math.floor,
    "ceil": math.ceil,
    "half-up": lambda x: math.floor(x + 0.5),
}
Cases = list[tuple[float, Any]]
"""Quantities, each with the whole number that was made of it."""


def _one_apart(s: Sample) -> int:
    if not (s.field.whole or s.field.real):
        return 0
    return s.hits(lambda orig, ours: abs(orig - ours) == 1 and orig % 1 == 0)


def _factors(inputs: list[Any], s: Sample) -> Iterator[Fraction]:
    """1, and then the simplest factors that put nearly every input between the two results."""
    yield Fraction(1)
    ends = [sorted((a / x, b / x)) for x, a, b in zip(inputs, s.orig, s.ours, strict=True) if x]
    if not ends:
        return
    spare = len(ends) // 20
    low, high = sorted(end[0] for end in ends)[-1 - spare], sorted(end[1] for end in ends)[spare]
    if low <= high and 1e-12 < abs(middle := (low + high) / 2) < 1e12:
        simple = [Fraction(middle).limit_denominator(12)]
        for digits in range(6):
            simple += 1 / Fraction(f"{1 / middle:.{digits}e}"), Fraction(f"{middle:.{digits}e}")
        yield from (f for f in dict.fromkeys(simple) if low <= f <= high and f not in (0, 1))


def _cases(inputs: list[Any], factor: Fraction, results: list[Any]) -> Cases:
    top, bottom = factor.as_integer_ratio()
    pairs = zip(inputs, results, strict=True)
    return [(x * top / bottom, y) for x, y in pairs if is_number(x) and abs(x) < 1e200]


def _modes(cases: Cases, agreed: Cases, *, strict: bool) -> tuple[int, str]:
    """The modes that give these results and the most agreed ones, after how many they give.

    If `strict`, they must give nearly all of the agreed ones too.
    """
    scores = {
        name: sum(mode(x) == y for x, y in cases + agreed)
        for name, mode in _MODES.items()
        if hits_of((mode(x) == y for x, y in cases), len(cases))
        and not (strict and agreed and not hits_of((mode(x) == y for x, y in agreed), len(agreed)))
    }
    best = max(scores.values(), default=0)
    return best, " or ".join(name for name in scores if scores[name] == best)


def _needs_no_rounding(inputs: list[int], factor: Fraction, s: Sample) -> bool:
    """Whether a side is a whole multiple of the input plus a constant, which is simpler."""
    return any(
        len({y - round(factor) * x for x, y in zip(inputs, side, strict=True)}) == 1
        for side in (s.orig, s.ours)
    )


def _of_input(s: Sample, path: Path) -> Iterator[tuple[int, Claim]]:
    """Each way in which the results are this input rounded, after how many values it gives."""
    inputs = s.column(path)
    if not all(map(is_number, inputs)):
        return
    whole, distinct = all(x % 1 == 0 for x in inputs), len(set(s.orig))
    one_way = len({a - b for a, b in zip(s.orig, s.ours, strict=True)}) == 1
    for factor in _factors(inputs, s):
        exact = _cases(inputs, factor, list(zip(s.orig, s.ours, strict=True)))
        hits = hits_of((min(both) < x < max(both) for x, both in exact), len(exact))
        # Equal results are one piece of evidence, and each digit of a factor uses up another.
        digits = sum(c in "123456789" for c in _spelled(factor))
        if hits < FEWEST_HITS or (
            factor != 1 and not convincing(distinct, distinct, 1 / s.span, fitted=digits)
        ):
            continue
        agreeing = s.field.agreeing if s.source is None else s.field.agreeing.steps
        # Some factor turns any offset of one into a rounding of small whole numbers.
        if whole and (_needs_no_rounding(inputs, factor, s) or (one_way and not len(agreeing))):
            continue
        agreed = _cases(agreeing.column(path), factor, agreeing.orig)
        few = distinct < FEWEST_HITS
        theirs, orig = _modes(_cases(inputs, factor, s.orig), agreed, strict=few or factor != 1)
        own, ours = _modes(_cases(inputs, factor, s.ours), agreed, strict=few or whole)
        if theirs and own and (agreed or not few):
            sides, verb = s.field.context.sides, "is" if s.source is None else "changes by"
            what = f"{sides.orig} {verb} {orig} of {path}{_spelled(factor)}, {sides.ours} {ours}."
            yield theirs + own, Claim(what, hits, len(s))


def _spelled(factor: Fraction) -> str:
    top, bottom = factor.as_integer_ratio()
    if top == 1:
        return f" / {bottom}" if bottom > 1 else ""
    ways = f" * {float(factor)!r}", f" / {float(1 / factor)!r}", f" * {top} / {bottom}"
    return min((way.removesuffix(".0") for way in ways), key=len)


@cause("rounding", 60, costly=True)
def rounding_of_an_input(sample: Sample) -> Claim | None:
    if not _one_apart(sample):
        return None
    for s in sample.few.views():
        s = s.take([i for i in range(len(s)) if is_number(s.orig[i]) and is_number(s.ours[i])])
        for path in islice(s.numeric_inputs(), _MOST_INPUTS) if len(s) >= 3 else ():
            if found := list(_of_input(s, path)):
                return max(found, key=lambda scored: scored[0])[1]
    return None


@cause("unknown", 90, onset=False)
def one_apart(s: Sample) -> Claim | None:
    """A slightly different constant looks the same, so this names no cause."""
    if not convincing(hits := _one_apart(s), len(s), 0.5) or s.hits(lt) or s.hits(gt):
        return None
    what = "The sides are whole numbers one apart, up and down, as other rounding would leave them."
    return Claim(what, hits, len(s))
