"""Whether a cause is true of a field's values. It shares no code with detlab, and samples nothing.

Unlike detlab it may use the program's source: its constants, and its generator.
"""

import math
import struct
from collections import Counter, defaultdict
from itertools import combinations, product
from typing import NamedTuple

from mutants.play import GENERATOR_FIELDS, Row, generator_state

MOST = 0.9
MODES = (
    *(math.floor, math.ceil, math.trunc, round),
    lambda x: math.floor(x + 0.5),
    lambda x: math.trunc(x + math.copysign(0.5, x)),
)


class Diff(NamedTuple):
    orig: float
    ours: float
    name: str
    row: Row
    place: int


class Field(NamedTuple):
    type: str
    diffs: list[Diff]
    rows: list[Row]
    """All of its group."""
    constants: set
    generator_states: set
    operator: str
    function: str
    fewest: int = 1
    """How many changes it takes to speak of a pattern in them."""


def most(flags):
    flags = list(flags)
    return bool(flags) and sum(flags) >= MOST * len(flags)


def single(x):
    return struct.unpack("f", struct.pack("f", x))[0] if abs(x) < 3e38 else math.inf


def same(f, a, b, size=0.0):
    if f.type[0] == "f":
        return abs(a - b) <= max(abs(a), abs(b), size) * (1e-6 if f.type == "f32" else 1e-14)
    return (a - b) % 2 ** int(f.type[1:]) == 0


def views(f):
    """Both sides, and the size of their rounding: as values, and as changes from before."""
    yield [(d.orig, d.ours, max(abs(d.orig), abs(d.ours))) for d in f.diffs]
    changes = []
    for d in f.diffs:
        if d.name in d.row.before:
            a, b = d.row.before[d.name], d.row.our_before[d.name]
            change, size = (d.orig - a, d.ours - b), max(map(abs, (a, b, d.orig, d.ours)))
            if f.type[0] != "f":
                half = 2 ** (int(f.type[1:]) - 1)
                change = [(c + half) % (2 * half) - half for c in change]
            if a == b or not same(f, *change, size):
                changes.append((*change, size))
    yield changes if len(changes) >= f.fewest else []


def some(view):
    return view[:: max(len(view) // 15, 1)]


def stale(f):
    _, changes = views(f)
    return most(ours == 0 for _, ours, _ in changes)


def sign(f):
    return any(most(same(f, -a, b, size) for a, b, size in view) for view in views(f))


def offset(f):
    return any(
        not same(f, x, y, z) and most(same(f, a + y - x, b, max(size, z)) for a, b, size in view)
        for view in views(f)
        for x, y, z in some(view)
    )


def scale(f):
    for view in views(f):
        largest = sorted((v for v in view if v[0] and v[1]), key=lambda v: -abs(v[0]))
        for x, y, z in largest[:3] + some(largest):
            k = y / x
            if f.type[0] == "f":
                fits = not same(f, x, y, z) and most(
                    same(f, a * k, b, (1 + abs(k)) * max(size, z * abs(a / x)))
                    for a, b, size in view
                )
            else:
                exact = most(
                    a * y == b * x or (y % x == 0 and same(f, a * (y // x), b)) for a, b, _ in view
                )
                far = sum(abs(a - b) > 2 for a, b, _ in view) > len(view) / 2
                half = 2 ** (int(f.type[1:]) - 1)
                near = any(
                    most(
                        abs((round(a * n) - b + half) % (2 * half) - half) <= 1 + abs(n)
                        for a, b, _ in view
                    )
                    for n in (k, round(k) or k)
                )
                fits = exact or (far and near)
            if fits:
                return True
    return False


def changed_bits(f):
    if f.type[0] == "f":
        return 0
    flips = [(d.orig ^ d.ours) % 2 ** int(f.type[1:]) for d in f.diffs]
    often = Counter(1 << n for flip in flips for n in range(64) if flip >> n & 1)
    for size in range(1, 5):
        for bits in combinations([bit for bit, _ in often.most_common(6)], size):
            if most(flip & ~sum(bits) == 0 for flip in flips):
                return sum(bits)
    return 0


def bit(f):
    return changed_bits(f) != 0


def truncation(f):
    for view in views(f):
        for sides in [v[:2] for v in view], [v[1::-1] for v in view]:
            if f.type[0] == "f":
                if most(single(a) == b or (math.isfinite(a) and int(a) == b) for a, b in sides):
                    return True
            elif any(
                most((a - b) % 2**n == 0 and abs(b) <= 2**n for a, b in sides) for n in range(1, 65)
            ):
                return True
    return False


def rounding(f):
    if not most(abs(d.orig - d.ours) == 1 for d in f.diffs):
        return False
    if f.operator in ("cast", "type"):
        return True

    def rounds(exact, view):
        return all(
            any(
                most(mode(x) == v[side] for x, v in zip(exact, view, strict=True)) for mode in MODES
            )
            for side in (0, 1)
        )

    factors = {way * a / b for a in f.constants for b in f.constants for way in (1, -1)}
    varied = [
        view for view in views(f) if len(view) == len(f.diffs) and len({v[:2] for v in view}) > 2
    ]
    for moment in "args", "before", "orig":
        for name in getattr(f.diffs[0].row, moment):
            inputs = [getattr(d.row, moment)[name] for d in f.diffs]
            for view, k in product(varied, factors):
                if abs(inputs[0] * k - view[0][0]) <= 1 and rounds([x * k for x in inputs], view):
                    return True
    return False


def precision(f):
    def near(d):
        narrow = f.type == "f32" or single(d.ours) == d.ours or single(d.orig) == d.orig
        unit = math.ulp(max(abs(d.orig), abs(d.ours))) * (2**29 if narrow else 1)
        return abs(d.orig - d.ours) <= 32 * unit

    rounds_otherwise = f.operator in ("type", "build")
    tiny = (abs(d.orig - d.ours) <= 1e-5 * max(abs(d.orig), 1) for d in f.diffs)
    return f.type[0] == "f" and (most(map(near, f.diffs)) or (rounds_otherwise and most(tiny)))


def drift(f):
    if f.type[0] != "f":
        return False
    worst = defaultdict(float)
    for d in f.diffs:
        worst[d.row.tick] = max(worst[d.row.tick], abs(d.orig - d.ours))
    gaps, size = list(worst.values()), max(abs(d.orig) for d in f.diffs)
    third = len(gaps) // 3
    grows = third > 1 and sorted(gaps[-third:])[third // 2] > 2 * sorted(gaps[:third])[third // 2]
    return (
        grows and gaps[0] <= 1e-5 * size and max(gaps) >= 10 * gaps[0] and not f.diffs[0].row.group
    )


def lag(f):
    def at(d, step):
        return f.rows[d.place + step].orig[d.name] if 0 <= d.place + step < len(f.rows) else None

    return any(most(at(d, step) == d.ours for d in f.diffs) for step in range(-24, 25))


def swap(f):
    return most(
        any((d.row.ours[other], x) == (d.orig, d.ours) for other, x in d.row.orig.items())
        for d in f.diffs
    )


def order(f):
    moments = defaultdict(list)
    for d in f.diffs:
        moments[d.place if d.row.group else d.row.tick].append(d)
    return most(
        sorted(d.orig for d in own) == sorted(d.ours for d in own) for own in moments.values()
    )


def is_generator(f):
    return f.diffs[0].name.split("[")[0] in GENERATOR_FIELDS


def rng_draws(f):
    reached = (generator_state(d.row.ours) in f.generator_states for d in f.diffs)
    # Every value of an index is a state, so there it matters where the change was made.
    index = len(f.generator_states) <= 256
    return (
        is_generator(f) and most(reached) and not (index and f.function == "draw" and not offset(f))
    )


def rng_constants(f):
    return is_generator(f) and f.function == "draw" and f.diffs[0].name in ("seed", "rng")


CAUSES = {
    test.__name__: test
    for test in (
        *(stale, sign, offset, scale, bit, truncation, rounding, precision, drift, lag, swap),
        *(order, rng_draws),
    )
}


def is_true(cause, field, first=None):
    """`first` limits the claim to that many values."""
    return (CAUSES | {"rng_constants": rng_constants})[cause](
        field._replace(diffs=field.diffs[:first])
    )


def describing(field):
    """The causes that hold over the run or its first 12 values, and not for want of values."""
    found = set()
    for diffs in (field.diffs, field.diffs[:12]) if len(field.diffs) >= 10 else ():
        f = field._replace(diffs=diffs, fewest=10)
        holding = {name for name, test in CAUSES.items() if test(f)}
        if len({(d.orig, d.ours) for d in diffs}) < 3:
            holding &= {"stale", "rng_draws"}
        # Any two small numbers differ in their low bits alone.
        if (
            "bit" in holding
            and (mask := changed_bits(f)) > 1
            and max(d.orig | d.ours for d in diffs) < 4 * mask
        ):
            holding.remove("bit")
        found |= holding
    return found
