"""Both sides compute one formula of the row's other values, and round it differently."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import islice
from operator import eq
from typing import Any

import numpy as np

from detlab.explain.causes.precision import precision
from detlab.explain.causes.registry import Claim, cause
from detlab.explain.chance import hits_of
from detlab.explain.floats import single
from detlab.explain.opened import is_number
from detlab.explain.sample import Sample

_MOST_OPERANDS, _MOST_VALUES = 10, 24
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
        yield fused, lambda *xs: stored(float(formula(Fraction, *map(Fraction, map(stored, xs)))))
    if narrow:
        yield "in double", lambda *operands: single(formula(float, *operands))


def _way_of(results: list[Any], text: str, chosen: list[Operand], narrow: bool) -> tuple[int, str]:
    """The hits and the name of the first way that gives these results, or no hits."""
    for name, way in _ways(text, narrow):
        computed = map(way, *(column for _, column in chosen))
        with suppress(ArithmeticError, ValueError):  # an operand is out of this formula's range
            if hits := hits_of(map(eq, computed, results), len(results)):
                return hits, name
    return 0, ""


def _operands(s: Sample) -> list[Operand]:
    """Numbers that both sides share. The field's own `before` comes first, and then floats."""
    row, differing = s.opened[0], s.field.opened.differing(s.rows[0])
    paths = (path for path, x in row.items() if is_number(x) and path not in differing)
    own = s.field.context.before(s.paths[0])
    likely = sorted(paths, key=lambda path: (path != own, type(row[path]) is int))
    columns = ((str(path), s.column(path)) for path in likely)
    found = list(islice((c for c in columns if all(map(is_number, c[1]))), _MOST_OPERANDS))
    if s.field.context.carries_state and all(is_number(a) and a == b for a, b in s.before):
        found.append(("its previous value", [orig for orig, _ in s.before]))
    return found


@cause("precision", 30, costly=True)
def other_arithmetic(sample: Sample) -> Claim | None:
    # Cancellation leaves an error that is small only beside the operands.
    if not sample.field.real or not sample.hits(lambda a, b: abs(a - b) <= 1e-4 * abs(a) + 1e-6):
        return None
    s = sample.few.take(range(min(len(sample.few), _MOST_VALUES)))
    if len(set(s.orig)) < 3 or not (operands := _operands(s)):
        return None
    for text, chosen in _formulas(s, operands):
        (hits, theirs), (own_hits, own) = (
            _way_of(side, text, chosen, s.field.type == "f32") for side in (s.orig, s.ours)
        )
        if hits and own_hits:
            formula, close = text.format(*(name for name, _ in chosen)), precision(sample)
            what = f"{s.sides.orig} computes {formula} {theirs}, {s.sides.ours} {own}."
            return Claim(what, min(hits, own_hits), len(s), close.advice if close else "")
    return None
