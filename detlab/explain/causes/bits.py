"""The sides share most of their bits."""

import random
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial, reduce
from operator import or_
from typing import Any

from detlab.core.text import count
from detlab.explain.causes.registry import Claim, cause
from detlab.explain.chance import convincing, hits_of, shuffled_rate
from detlab.explain.floats import single
from detlab.explain.sample import Sample, wrap

_FEW_BITS = 4
_TYPE_WIDTHS = (8, 16, 32, 64)
Cut = tuple[str, Callable[[Any, Any], bool], float]
"""Its wording, whether it takes a whole value to a short one, and how often it would by luck."""


def _cuts(s: Sample, whole: list[Any], short: list[Any]) -> Iterator[Cut]:
    field = s.field
    if field.real:
        if field.type != "f32":
            yield "cut to a 32-bit float", lambda a, b: single(a) == b, 1e-3
        yield "cut to a whole number", lambda a, b: a - a == 0 and int(a) == b, 0.1
        return
    gaps = sorted((gap := a - b) & -gap for a, b in zip(whole, short, strict=True))
    shared = gaps[len(gaps) // 10].bit_length() - 1
    for width in (w for w in _TYPE_WIDTHS if w <= shared):
        for signed in (False, True):
            cut = partial(wrap, width=width, signed=signed)
            fits = all(wrap(x, width, signed=not signed) == x for x in whole)
            how = f"read as {'a signed' if signed else 'an unsigned'} {width}-bit number"
            how = how if fits else f"cut to {width} bits{', signed' * signed}"
            yield how, _equal_after(cut, s), 1 / 256
    # A gap that is always the same is an offset or one bit, unless it is as wide as a type.
    if shared > 0 and len({a - b for a, b in zip(whole, short, strict=True)}) > 2:
        limit = 1 << shared
        how = f"cut to {count(shared, 'bit')}: they agree modulo {limit}"
        yield how, lambda a, b: (a - b) % limit == 0 and abs(b) <= limit, 1 / limit


def _equal_after(cut: Callable[[int], int], s: Sample) -> Callable[[Any, Any], bool]:
    return lambda whole, short: (cut(whole) - short) % (1 << s.field.width) == 0


@cause("truncation", 55)
def truncation(sample: Sample) -> Claim | None:
    for s in sample.views():
        orig, ours = s.sides
        for whole, short, says in (
            (s.orig, s.ours, f"{ours} is {orig} {{}}."),
            (s.ours, s.orig, f"{ours} lacks a cut: {orig} is {ours} {{}}."),
        )[: 1 + (s.source is None)]:
            for how, test, luck in _cuts(s, whole, short):
                if hits := hits_of(map(test, whole, short), len(s)):
                    luck = max(luck, shuffled_rate(test, whole, short))
                    if convincing(hits, len(s), luck, fitted="modulo" in how):
                        return Claim(says.format(how), hits, len(s))
    return None


def _usual_mask(flips: list[int]) -> tuple[int, int]:
    """The fewest bits that hold nearly all flips, and how many flips those are."""
    if hits_of((flip.bit_count() <= _FEW_BITS for flip in flips), len(flips)):
        often = Counter(1 << n for f in flips for n in range(f.bit_length()) if f >> n & 1)
        mask = 0
        for bit, _ in often.most_common(_FEW_BITS):
            mask |= bit
            if hits := hits_of((flip | mask == mask for flip in flips), len(flips)):
                return mask, hits
    return 0, 0


@cause("bit", 65, onset=False)
def bit(s: Sample) -> Claim | None:
    if not s.field.whole or s.hits(lambda a, b: b - a == 1) or s.hits(lambda a, b: a - b == 1):
        return None
    full = (1 << s.field.width) - 1
    mask, hits = _usual_mask([(a ^ b) & full for a, b in zip(s.orig, s.ours, strict=True)])
    if not hits:
        return None
    # Small additive noise also stays in a few bits, except when it carries. So ask how often
    # these differences would stay inside the mask if they were added to other values.
    varying, others = reduce(or_, (x ^ s.orig[0] for x in s.orig)) & full, s.orig
    if varying >> mask.bit_length() and varying & ((mask & -mask) - 1):
        coins = random.Random(0)
        others = [x ^ (coins.getrandbits(64) & mask) for x in s.orig]
    gaps = [b - a for a, b in zip(s.orig, s.ours, strict=True)]
    luck = shuffled_rate(lambda gap, x: ((x + gap) ^ x) & full & ~mask == 0, gaps, others)
    choices = (2 ** mask.bit_count() - 1) / (2 ** (varying | mask).bit_count() - 1)
    if not convincing(hits, len(s), max(luck, 0.5, choices)):
        return None
    bits = [str(n) for n in range(mask.bit_length()) if mask >> n & 1]
    which = f"bit {bits[0]} differs" if len(bits) == 1 else f"bits {', '.join(bits)} differ"
    return Claim(f"Only {which} (mask 0x{mask:x}).", hits, len(s))


@cause("unknown", 52, onset=False)
def inverted(s: Sample) -> Claim | None:
    hits = s.field.whole and s.hits(lambda orig, ours: ours == s.field.wrapped(~orig))
    if hits and convincing(hits, len(s), 1 / s.span):
        return Claim(f"{s.sides.ours} is {s.sides.orig} with every bit inverted.", hits, len(s))
    return None
