"""Floats that differ by rounding, and rounding errors that grow."""

import math
from statistics import median_low

import numpy as np

from detlab.core.arrays import Array, run_starts
from detlab.core.text import count
from detlab.explain.causes.registry import Claim, cause
from detlab.explain.chance import NEARLY_ALL
from detlab.explain.sample import Sample
from detlab.judge.floats import FloatPairs
from detlab.judge.types import is_float

FEW_ULPS = 32
_FLOAT_ROUNDING = 1e-6
_STRETCHES, _LEAST_GROWTH = 12, 10


def _all_floats(s: Sample) -> tuple[Array, FloatPairs]:
    """The row and the values of every diff of the field."""
    pairs, own = s.field.table.pairs, s.field.diffs.pairs
    own = own[is_float(pairs.kind[own])]
    return pairs.row[own], pairs.floats(own)


def within_ulps(worst: int, hits: int, tested: int, *, advise: bool) -> Claim:
    passing = f'{{"ftol": {worst}, "ftol_kind": "ulp"}}'
    advice = f"The tolerance {passing} would pass {'them' if hits == tested else 'those'}."
    return Claim(f"The sides are at most {worst} ULP apart.", hits, tested, advice * advise)


def _is_close(s: Sample) -> bool:
    return s.field.real and bool(s.hits(lambda a, b, slack: abs(a - b) <= 16 * slack, s.slack))


@cause("precision", 56, fewest=1, onset=False)
def precision(s: Sample) -> Claim | None:
    if not _is_close(s):
        return None
    floats = _all_floats(s)[1]
    in_singles = FloatPairs(floats.orig, floats.ours, np.ones(len(floats.orig), bool))
    for pairs in (floats, in_singles)[: 1 + s.single]:
        near = pairs.ulps <= FEW_ULPS
        if (hits := int(near.sum())) >= NEARLY_ALL * len(near):
            worst = max(int(pairs.ulps[near].max()), 1)
            if pairs is floats:
                advise = s.field.opened.takes_tolerance(s.paths[0])
                return within_ulps(worst, hits, len(near), advise=advise)
            what = f"The sides are at most {worst} ULP of a 32-bit float apart."
            return Claim(what, hits, len(near))
    return None


@cause("drift", 78, fewest=_STRETCHES, onset=False)
def drift(s: Sample) -> Claim | None:
    """The error starts at the size of rounding, and then grows."""
    if not s.field.real or not abs(s.orig[0] - s.ours[0]) < math.inf:
        return None
    context, (rows, floats) = s.field.context, _all_floats(s)
    ticks = context.ticks(rows)
    times, unit = (context.ids(rows), context.noun) if ticks is None else (ticks, "tick")
    starts = run_starts(times)
    if len(starts) < _STRETCHES:
        return None
    gaps = np.maximum.reduceat(np.where(floats.gap < np.inf, floats.gap, 0), starts)
    usual = float(np.median(np.abs(s.orig)))
    size = max(float(floats.magnitude[: starts[1]].max()), usual)
    if not 0 < gaps[0] <= max(FEW_ULPS * 2.0**-23 * size, 1.5 * s.printed_step):
        return None
    peak = int(gaps.argmax())
    # Once the runs have nothing in common, the error stays as large as the values.
    if _STRETCHES <= (levelled := int((gaps >= gaps[peak] / 10).argmax())) < peak / 2:
        peak = levelled
    if peak < _STRETCHES - 1 or gaps[peak] < _LEAST_GROWTH * gaps[:3].max():
        return None
    # An error that dies down again is rounding, and no more.
    third = len(gaps) // 3
    if np.median(gaps[-third:]) < min(2 * np.median(gaps[:third]), gaps[:3].max() * 1e4):
        return None
    # The error must rise all the way, and not only because the values do.
    stretches = np.linspace(0, peak + 1, _STRETCHES, endpoint=False).astype(int)
    sizes = np.maximum(np.maximum.reduceat(floats.magnitude, starts), usual)
    worst, largest = (np.maximum.reduceat(own[: peak + 1], stretches) for own in (gaps, sizes))
    relative = worst / largest
    rises = np.sign(relative[None, :] - relative[:, None])[np.triu_indices(_STRETCHES, 1)].mean()
    if not rises >= (0.5 if context.carries_state else 0.8):
        return None
    start, end = times[0], times[starts[peak]]
    tenfold = max(round(abs(float(end) - float(start)) / math.log10(gaps[peak] / gaps[0])), 1)
    return Claim(
        f"A rounding error grows. It starts at {gaps[0]:.1e} at {unit} {start} and reaches "
        f"{gaps[peak]:.1e} at {unit} {end}: on average tenfold every {count(tenfold, unit)}."
    )


@cause("precision", 95)
def rounding_of_a_float(s: Sample) -> Claim | None:
    """Doubles that went through a float, and floats whose error is small beside their like."""
    # Only in a whole run can a rounding error turn into any other, as at a branch.
    is_start = len(s) < min(len(s.field.diffs.pairs), _STRETCHES + 1)
    if not s.field.real or (is_start and not s.field.context.carries_state):
        return None
    usual = median_low(map(abs, s.orig))

    def close(orig: float, ours: float) -> bool:
        gap = abs(orig - ours)
        return gap % 1 != 0 and gap <= _FLOAT_ROUNDING * max(abs(orig), usual) < math.inf

    if hits := s.hits(close):
        what = "The sides agree to six digits or more, as the rounding of a float would leave them."
        return Claim(what, hits, len(s))
    return None
