"""The causes. Each is a test on a sample that gives its evidence as a sentence, or None.

They are tried in the order of this file, from the most specific to the least. To add one, write
a function under `@cause`.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import Any

import numpy as np

from detlab.core.arrays import Array
from detlab.core.text import count
from detlab.explain.chance import NEARLY_ALL, convincing, nearly_all, shuffled_rate
from detlab.explain.rng import GENERATORS, MAX_DRAWS, MT_WORDS
from detlab.explain.sample import Sample, wrap
from detlab.judge.types import is_float, to_single

Test = Callable[[Sample], str | None]
CAUSES: list[tuple[str, Test]] = []

_FEW_ULPS = 32
_FEW_BITS = 4
_FEW_TWISTER_DRAWS = 64
_MOST_INPUTS = 32
_RNG_NAME = re.compile(r"rng|rand|twister|(?<![a-z])mti?(?![a-z])", re.IGNORECASE)


def cause(name: str) -> Callable[[Test], Test]:
    def register(test: Test) -> Test:
        CAUSES.append((name, test))
        return test

    return register


def _share(hits: Array) -> str:
    return f"in {np.count_nonzero(hits):,} of {count(len(hits), 'value')} tested"


def _commonest(values: Any) -> Any:
    return Counter(values).most_common(1)[0][0]


def _floats(values: Array) -> Array:
    return np.array([v if isinstance(v, int | float) else np.nan for v in values], float)


def _drew(draws: list[list[int]]) -> str:
    (orig, ours), times = Counter(map(tuple, draws)).most_common(1)[0]
    usually = "" if times == len(draws) else "most often "
    return f"{usually}the original drew {count(orig, 'time')}, ours {ours}"


@cause("rng_draws")
def rng_draws(s: Sample) -> str | None:
    if not s.whole:
        return None
    mask = (1 << s.width) - 1
    states = [
        (before & mask, orig & mask, ours & mask)
        for before, orig, ours in zip(s.before[s.few], s.orig[s.few], s.ours[s.few], strict=True)
        if isinstance(before, int)
    ]
    largest = max(map(max, states), default=0)
    for generator in GENERATORS:
        if generator.bits > s.width or (generator.bits > 16 and largest < 1 << 12):
            continue
        if not any(generator.draws(*state) for state in states[:3]):
            continue
        draws = [found for state in states if (found := generator.draws(*state))]
        hits = np.arange(len(s.few)) < len(draws)
        wide = generator.bits >= 31 and nearly_all(hits)
        if wide or convincing(hits, min(max(map(max, draws)), MAX_DRAWS) / 2**generator.bits):
            return (
                f"{_drew(draws)}: both states follow from before by {generator.name} {_share(hits)}"
            )
    return None


@cause("rng_draws")
def twister_index(s: Sample) -> str | None:
    states = np.array([_floats(column) for column in (s.before, s.orig, s.ours)])
    if not s.whole or not ((states >= 0) & (states <= MT_WORDS + 1)).all():
        return None
    before = np.minimum(states[0], MT_WORDS)
    draws = ((states[1:] - before) % MT_WORDS).astype(int)
    hits = (draws <= _FEW_TWISTER_DRAWS).all(axis=0)
    # A plain counter looks the same, until it starts again at 624.
    wrapped = ((states[1:] < before) & hits).any() and states.max() > MT_WORDS - 8
    state_words = any(path[-1:] == (MT_WORDS - 1,) for path in s.opened.leaves.paths)
    named = _RNG_NAME.search(s.diffs.field) and states.max() > _FEW_TWISTER_DRAWS
    if (wrapped or state_words or named) and convincing(hits, _FEW_TWISTER_DRAWS / MT_WORDS):
        drew = _drew(draws.T[hits].tolist())
        return f"{drew}: it moves like a Mersenne Twister's index {_share(hits)}"
    return None


@cause("stale")
def stale(s: Sample) -> str | None:
    if not nearly_all(hits := s.ours == s.before):
        return None
    luck = min(shuffled_rate(s.before.__eq__, s.ours), 0.5)
    if convincing(hits, max(luck, 1 / s.span)):
        return f"ours still equals before {_share(hits)}: the write is missing"
    return None


@cause("precision")
def precision(s: Sample) -> str | None:
    if not s.real or not nearly_all(s.pairs.floats().ulps <= _FEW_ULPS):
        return None
    pairs = s.table.pairs
    ulps = pairs.floats(s.diffs.pairs[is_float(pairs.kind[s.diffs.pairs])]).ulps
    near = ulps <= _FEW_ULPS
    worst = max(int(ulps[near].max()), 1)
    those = "" if near.all() else " those"
    passing = f'{{"ftol": {worst}, "ftol_kind": "ulp"}} would pass{those}'
    return f"at most {worst} ULP apart {_share(near)}; {passing}"


@cause("swap")
def swap(s: Sample) -> str | None:
    wanted = list(zip(s.ours[s.few], s.orig[s.few], strict=True))
    fellows = []
    for position, diffs in enumerate(s.fellow_diffs()):
        fellows.append(diffs)
        if position == 4 and not any(w in f for w, f in zip(wanted, fellows, strict=False)):
            return None
    names, field_of = s.table.field_texts, s.table.fields[1]

    def partners(calls: Array) -> list[int]:
        found = (fellows[call].get(values) for call, values in zip(calls, wanted, strict=True))
        return [-1 if path is None else int(field_of[path]) for path in found]

    own = partners(calls := np.arange(len(wanted)))
    partner = _commonest(own)
    hits = np.array(own) == partner
    luck = shuffled_rate(lambda others: np.array(partners(others)) == partner, calls)
    if partner >= 0 and convincing(hits, max(min(luck, 0.9), 1 / s.span**2)):
        other = "another element" if names[partner] == s.diffs.field else names[partner]
        return f"this and {other} hold each other's values {_share(hits)}"
    return None


@cause("sign")
def sign(s: Sample) -> str | None:
    if not (s.whole or s.real):
        return None
    hits = s.ours == (s.wrapped(-s.orig) if s.whole else -s.orig)
    if convincing(hits, 1 / s.span):
        return f"ours is the original negated {_share(hits)}"
    return None


def _cuts(s: Sample, values: Array) -> Iterator[tuple[str, Array]]:
    if s.real and s.type != "f32":
        yield "cut to a 32-bit float", to_single(_floats(values)).astype(float)
    for width in (8, 16, 32, 64) if s.whole else ():
        for signed in (False, True):
            cut = wrap(values, width, signed=signed)
            fits = (wrap(values, width, signed=not signed) == values).all()
            how = f"read as {'a signed' if signed else 'an unsigned'} {width}-bit number"
            yield how if fits else f"cut to {width} bits{', signed' * signed}", s.wrapped(cut)


def _how_cut(s: Sample, whole: Array, short: Array) -> str | None:
    for how, cut in _cuts(s, whole):
        if nearly_all(hits := short == cut):
            luck = shuffled_rate(cut.__eq__, short)
            if convincing(hits, max(luck, 1 / 256)):
                return f"{how} {_share(hits)}"
    return None


@cause("truncation")
def truncation(s: Sample) -> str | None:
    return (how := _how_cut(s, s.orig, s.ours)) and f"ours is the original {how}"


_ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "round (half away from zero)": lambda x: np.copysign(np.floor(np.abs(x) + 0.5), x),
    "half-to-even": np.rint,
    "truncate": np.trunc,
    "floor": np.floor,
    "ceil": np.ceil,
    "half-up": lambda x: np.floor(x + 0.5),
}


def _one_apart(s: Sample) -> Array:
    if not (s.whole or s.real):
        return np.zeros(len(s), bool)
    apart: Array = (np.abs(s.ours - s.orig) == 1) & (_floats(s.orig) % 1 == 0)
    return apart


def _simple(ratio: float, denominator: int = 1000) -> Fraction:
    return Fraction(ratio).limit_denominator(denominator)


@cause("rounding")
def rounding_of_an_input(s: Sample) -> str | None:
    if not convincing(hits := _one_apart(s), 0.0):
        return None
    orig, ours = _floats(s.orig), _floats(s.ours)
    agreed = _floats(s.opened.values(s.agreeing_rows, s.paths[0]))
    for name in s.opened.numeric_inputs[:_MOST_INPUTS]:
        x = _floats(s.opened.values(s.rows, name))
        ratios = (x / ((orig + ours) / 2))[np.argsort(-np.abs(orig))[:9]]
        if not 1e-3 < abs(ratio := float(np.median(ratios))) < 1e12:
            continue
        divisors = [Fraction(1), _simple(ratio, 1), _simple(ratio, 100)]
        for divisor in filter(None, dict.fromkeys(divisors)):
            exact = x * divisor.denominator / divisor.numerator
            others = _floats(s.opened.values(s.agreeing_rows, name))
            others = others * divisor.denominator / divisor.numerator
            modes = [_modes(exact, result, others, agreed) for result in (orig, ours)]
            if all(modes):
                what = str(name) if divisor == 1 else f"{name} / {divisor}"
                return f"the original is {modes[0]} of {what}, ours {modes[1]}, {_share(hits)}"
    return None


def _modes(x: Array, result: Array, agreeing_x: Array, agreed: Array) -> str:
    """The roundings that give the result, narrowed down by the calls that agreed."""
    fitting = [name for name, mode in _ROUNDINGS.items() if nearly_all(mode(x) == result)]
    inputs, results = np.concatenate([x, agreeing_x]), np.concatenate([result, agreed])
    scores = {name: np.sum(_ROUNDINGS[name](inputs) == results) for name in fitting}
    return " or ".join(name for name in fitting if scores[name] == max(scores.values()))


@cause("bit")
def bit(s: Sample) -> str | None:
    if not s.whole or nearly_all(s.ours - s.orig == 1) or nearly_all(s.orig - s.ours == 1):
        return None
    full = np.uint64((1 << s.width) - 1)
    orig, ours = s.pairs.orig & full, s.pairs.ours & full
    flipped = orig ^ ours
    often = (flipped[:, None] >> np.arange(s.width, dtype=np.uint64) & np.uint64(1)).sum(axis=0)
    ranked = np.argsort(-often.astype(int), kind="stable").tolist()
    for size in range(1, _FEW_BITS + 1):
        mask = sum(1 << position for position in ranked[:size])
        outside = full ^ np.uint64(mask)
        if nearly_all(hits := flipped & outside == 0):
            break
    else:
        return None
    # Small additive noise also stays in a few bits, except when it carries. So ask how often
    # these differences would stay inside the mask if they were added to other values.
    varying = int(np.bitwise_or.reduce(orig ^ orig[0]))
    others = orig
    if varying >> mask.bit_length() and varying & ((mask & -mask) - 1):
        coins = np.random.default_rng(0).integers(0, 2**64, len(s), np.uint64)
        others = orig ^ (coins & np.uint64(mask))
    luck = shuffled_rate(lambda delta: ((others + delta) ^ others) & outside == 0, ours - orig)
    choices = (2**size - 1) / (2 ** (varying | mask).bit_count() - 1)
    if convincing(hits, max(luck, 0.5, choices)):
        bits = ", ".join(map(str, sorted(ranked[:size])))
        return (
            f"only {'bit' if size == 1 else 'bits'} {bits} (mask 0x{mask:x}) changed {_share(hits)}"
        )
    return None


def _rounding_error(s: Sample) -> Array:
    larger = np.maximum(np.abs(_floats(s.orig)), np.abs(_floats(s.ours)))
    error: Array = larger * (2.0**-51 if s.type == "f64" else 2.0**-22)
    return error


@cause("offset")
def offset(s: Sample) -> str | None:
    if s.whole:
        constant = _commonest(wrap(s.ours - s.orig, s.width, signed=True))
        expected, slack, luck = s.wrapped(s.orig + constant), np.zeros(1), 1 / (2 * abs(constant))
    elif s.real:
        slack = _rounding_error(s)
        constant = float(np.median((_floats(s.ours) - _floats(s.orig))[np.argsort(slack)[:9]]))
        if not 0 < abs(constant) < np.inf:
            return None
        expected = s.orig + constant
        luck = max(float(np.median(slack)) / abs(constant), 0.5 * (abs(constant) == 1))
    else:
        return None
    if (hits := _fits(s, expected, slack, luck)) is None:
        return None
    size = f"{abs(constant):.6g}" if s.real else abs(constant)
    return f"ours is the original {'plus' if constant > 0 else 'minus'} {size} {_share(hits)}"


def _fits(s: Sample, expected: Array, slack: Array, luck: float) -> Array | None:
    """The hits of a rule with one fitted constant, if they are convincing."""

    def test(ours: Array) -> Array:
        close: Array = np.abs(ours - expected) <= slack
        return close

    if not nearly_all(hits := test(s.ours)) or len(set(s.orig[hits])) < 3:
        return None
    luck = max(luck, 1 / s.span, shuffled_rate(test, s.ours))
    return hits if convincing(hits, luck, fitted=1) else None


@cause("scale")
def scale(s: Sample) -> str | None:
    if not (s.whole or s.real):
        return None
    orig, ours = _floats(s.orig), _floats(s.ours)
    ratios = ours / orig
    distance = float(np.median(np.abs(ours - orig)))
    for ratio in (np.median(ratios[np.argsort(-np.abs(orig))[:9]]), _commonest(ratios.tolist())):
        if not 1e-12 < abs(ratio) < 1e12:
            continue
        if s.real:
            slack = 2 * _rounding_error(s)
            tries = [(ratio, s.orig * float(ratio), slack)]
        else:
            slack, largest = np.ones(1), float(np.abs(orig).max())
            factors = dict.fromkeys(_simple(ratio, most) for most in (1, 10, 100, 1000, 1 << 16))
            tries = [
                (
                    float(f),
                    s.wrapped(s.orig * f.numerator // f.denominator),
                    slack * (f.denominator > 1),
                )
                for f in factors
                # A fraction that only adds about one to a whole factor is that factor, miscounted.
                if f not in (0, 1) and not 0 < abs(f - round(f)) * largest < 3
            ]
        for factor, expected, allowed in tries:
            luck = (2 * float(np.median(allowed)) + s.whole) / (2 * distance or 1)
            if (hits := _fits(s, expected, allowed, luck)) is not None:
                return f"ours is the original times {factor:.6g} {_share(hits)}"
    return None


@cause("lag")
def lag(s: Sample) -> str | None:
    if len(s) < 3:
        return None
    for step, which in ((-1, "previous"), (1, "next")):
        others = s.neighbours(step)
        known = np.array([value is not None for value in others])
        ours, others = s.ours[s.few][known], others[known]
        if known.sum() >= NEARLY_ALL * len(known) - 1 and nearly_all(hits := ours == others):
            luck = shuffled_rate(others.__eq__, ours)
            if convincing(hits, max(luck, 1 / (s.span - 1))):
                row = f"the {which} {s.context.noun}"
                return f"ours equals the original's value in {row} {_share(hits)}"
    return None


@cause("rounding")
def rounding(s: Sample) -> str | None:
    hits = _one_apart(s)
    if not convincing(hits, 0.5) or len(set(s.orig)) < 5:
        return None
    if not nearly_all(s.ours > s.orig) and not nearly_all(s.ours < s.orig):
        return f"whole numbers one apart, up and down, {_share(hits)}; no input shows the modes"
    return None


@cause("unknown")
def without_a_name(s: Sample) -> str | None:
    """Patterns that are worth a sentence, though no cause is named for them."""
    if how := _how_cut(s, s.ours, s.orig):
        return f"ours lacks a cut: the original is ours {how}"
    if s.whole and convincing(hits := s.ours == s.wrapped(-s.orig - 1), 1 / s.span):
        return f"ours is the original with every bit inverted {_share(hits)}"
    return None
