"""Floats that differ by rounding, and rounding errors that grow."""

import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from itertools import islice
from typing import Any

import numpy as np

from detlab.core.arrays import Array, run_starts
from detlab.core.text import count
from detlab.explain.causes.registry import Claim, cause
from detlab.explain.chance import NEARLY_ALL, hits_of
from detlab.explain.floats import single
from detlab.explain.opened import is_number
from detlab.explain.sample import Sample
from detlab.judge.floats import FloatPairs
from detlab.judge.types import is_float

FEW_ULPS = 32
_MOST_OPERANDS, _MOST_VALUES = 10, 24
_STRETCHES, _LEAST_GROWTH = 12, 10


def _all_floats(s: Sample) -> tuple[Array, FloatPairs]:
    """The row and the values of every diff of the field."""
    pairs, own = s.field.table.pairs, s.field.diffs.pairs
    own = own[is_float(pairs.kind[own])]
    return pairs.row[own], pairs.floats(own)


def within_ulps(worst: int, hits: int, tested: int) -> Claim:
    passing = f'{{"ftol": {worst}, "ftol_kind": "ulp"}}'
    advice = f"The tolerance {passing} would pass {'them' if hits == tested else 'those'}."
    return Claim(f"The sides are at most {worst} ULP apart.", hits, tested, advice)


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
            claim = within_ulps(worst := max(int(pairs.ulps[near].max()), 1), hits, len(near))
            if pairs is floats:
                return claim
            return Claim(f"The sides are at most {worst} ULP of a 32-bit float apart.", *claim[1:3])
    return None


Rounder = Callable[[Any], Any]
_FORMULAS: dict[str, Callable[..., Any]] = {
    "{} + {}": lambda r, a, b: r(a + b),
    "{} - {}": lambda r, a, b: r(a - b),
    "{} * {}": lambda r, a, b: r(a * b),
    "{} / {}": lambda r, a, b: r(a / b),
    "{} * {} + {}": lambda r, a, b, c: r(r(a * b) + c),
    "{} * {} - {}": lambda r, a, b, c: r(r(a * b) - c),
    "{2} - {0} * {1}": lambda r, a, b, c: r(c - r(a * b)),
    "{} + {} + {}": lambda r, a, b, c: r(r(a + b) + c),
    "{} * {} * {}": lambda r, a, b, c: r(r(a * b) * c),
    "{} * {} / {}": lambda r, a, b, c: r(r(a * b) / c),
    "{} * {} + {} * {}": lambda r, a, b, c, d: r(r(a * b) + r(c * d)),
    "{} * {} - {} * {}": lambda r, a, b, c, d: r(r(a * b) - r(c * d)),
}
"""`r` rounds the result of each operation."""
_FUSABLE = ("{} * {} + {}", "{} * {} - {}", "{2} - {0} * {1}")
Operand = tuple[str, list[Any]]


def _formulas(s: Sample, operands: list[Operand]) -> Iterator[tuple[str, list[Operand]]]:
    """The formulas that come near the original's first values, each with its operands."""
    values = np.array([column[:3] for _, column in operands], float)
    wanted, slack = np.array(s.orig[:3]), np.abs(np.array(s.orig[:3])) * 1e-4 + 1e-6
    for text, formula in _FORMULAS.items():
        arity = text.count("{")
        grids = [values.reshape(-1, *[1] * (arity - n - 1), 3) for n in range(arity)]
        near = (np.abs(formula(np.asarray, *grids) - wanted) <= slack).all(axis=-1)
        for places in np.argwhere(near)[:8].tolist():
            yield text, [operands[place] for place in places]
    # A constant factor is whatever one operand must be multiplied by, if that is a short number.
    for a, x in zip(operands, values, strict=True):
        for c, added in [(None, np.zeros(3)), *zip(operands, values, strict=True)]:
            factor = float(f"{np.median((wanted - added) / x):.4g}")
            if factor and (np.abs(x * factor + added - wanted) <= slack / 10).all():
                for k in dict.fromkeys([factor, single(factor)]):
                    constant = f"{factor:g}", [k] * len(s)
                    yield ("{} * {} + {}", [a, constant, c]) if c else ("{} * {}", [a, constant])


def _ways(text: str, narrow: bool) -> Iterator[tuple[str, Callable[..., float]]]:
    """The ways to compute a formula, whose result is `narrow` if it is stored in 32 bits."""
    formula, stored = _FORMULAS[text], single if narrow else float
    yield "in float", lambda *operands: formula(single, *map(single, operands))
    if not narrow:
        yield "in double", lambda *operands: formula(float, *operands)
    if text in _FUSABLE:
        fused = "with one rounding (a fused multiply-add" + ", or double arithmetic" * narrow + ")"
        narrowed = lambda x: Fraction(stored(x))  # noqa: E731
        yield fused, lambda *xs: stored(float(formula(Fraction, *map(narrowed, xs))))
    if narrow:
        yield "in double", lambda *operands: single(formula(float, *operands))


def _way_hits(way: Callable[..., float], columns: list[list[Any]], results: list[Any]) -> int:
    try:
        return hits_of(map(float.__eq__, map(way, *columns), results), len(results))
    except (ArithmeticError, ValueError):  # an operand is out of this formula's range
        return 0


@cause("precision", 30, costly=True)
def other_arithmetic(sample: Sample) -> Claim | None:
    """Both sides compute one formula of the row's other values, and round it differently."""
    # Cancellation leaves an error that is small only beside the operands.
    if not sample.field.real or not sample.hits(lambda a, b: abs(a - b) <= 1e-4 * abs(a) + 1e-6):
        return None
    s = sample.few.take(range(min(len(sample.few), _MOST_VALUES)))
    differing = s.field.opened.differing(s.rows[0])
    paths = (p for p, x in s.opened[0].items() if is_number(x) and p not in differing)
    related = sorted(paths, key=lambda p: (p[-1] != s.paths[0][-1], type(s.opened[0][p]) is int))
    columns = ((str(path), s.column(path)) for path in related)
    operands = list(islice((o for o in columns if all(map(is_number, o[1]))), _MOST_OPERANDS))
    if s.field.context.carries_state and all(is_number(a) and a == b for a, b in s.before):
        operands.append(("its previous value", [orig for orig, _ in s.before]))
    narrow = s.field.type == "f32"
    for text, chosen in _formulas(s, operands) if operands and len(set(s.orig)) >= 3 else ():
        values = [column for _, column in chosen]
        fitting = [
            next(
                (
                    (hits, name)
                    for name, way in _ways(text, narrow)
                    if (hits := _way_hits(way, values, side))
                ),
                None,
            )
            for side in (s.orig, s.ours)
        ]
        if fitting[0] and fitting[1]:
            formula = text.format(*(name for name, _ in chosen))
            what = f"The original computes {formula} {fitting[0][1]}, ours {fitting[1][1]}."
            close = precision(sample)
            return Claim(
                what, min(fitting[0][0], fitting[1][0]), len(s), close.advice if close else ""
            )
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
    # The errors must rise up to their peak, and not only because the values do.
    stretches = np.linspace(0, len(starts), _STRETCHES, endpoint=False).astype(int)
    worst = np.maximum.reduceat(gaps, stretches)
    relative = worst / np.maximum(np.maximum.reduceat(floats.magnitude, starts[stretches]), usual)
    peak, early = int(gaps.argmax()), gaps[:3].max()
    rises = np.sign(relative[None, :] - relative[:, None])[np.triu_indices(_STRETCHES, 1)].mean()
    if rises < (0.3 if context.carries_state else 0.7) or gaps[peak] < _LEAST_GROWTH * early:
        return None
    start, end = times[0], times[starts[peak]]
    tenfold = max(round(abs(float(end) - float(start)) / math.log10(gaps[peak] / gaps[0])), 1)
    return Claim(
        f"A rounding error grows. It starts at {gaps[0]:.1e} at {unit} {start} and reaches "
        f"{gaps[peak]:.1e} at {unit} {end}: on average tenfold every {count(tenfold, unit)}."
    )
