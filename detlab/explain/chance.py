"""When a pattern is too good to be luck."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

NEARLY_ALL = 0.9
SIGNIFICANCE = 0.002
FEWEST_HITS = 3


def hits_of(flags: Iterable[Any], total: int) -> int:
    """How many of the `total` flags are set, or 0 as soon as that cannot be nearly all."""
    misses, allowed = 0, total - math.ceil(NEARLY_ALL * total - 1e-9)
    for flag in flags:
        if not flag and (misses := misses + 1) > allowed:
            return 0
    return total - misses


def log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


def convincing(hits: int, total: int, luck: float, *, fitted: int = 0) -> bool:
    """Whether so many hits are beyond chance, where each would come at the rate `luck`.

    Each constant that was `fitted` to the values costs one hit.
    """
    if hits < max(FEWEST_HITS, fitted + 1) or not luck < 1:
        return False
    tries, luck = total - fitted, max(luck, 1e-12)
    tail = sum(
        math.exp(log_choose(tries, k) + k * math.log(luck) + (tries - k) * math.log1p(-luck))
        for k in range(hits - fitted, tries + 1)
    )
    return tail < SIGNIFICANCE


def shuffled_rate(test: Callable[..., Any], moved: Sequence[Any], *fixed: Sequence[Any]) -> float:
    """How often the test holds when each row gets another row's value of `moved`."""
    if (size := len(moved)) < 2:
        return 1.0
    shifts = {1, size // 2, max(size // 3, 1)}
    held = sum(sum(map(test, [*moved[k:], *moved[:k]], *fixed)) for k in shifts)
    return float(held / (size * len(shifts)))


def fisher(caught: int, false: int, diverging: int, agreeing: int) -> float:
    """Fisher's exact test: the chance that a rule this wide catches this many diverging rows."""
    chosen = caught + false
    whole = log_choose(diverging + agreeing, chosen)
    return sum(
        math.exp(log_choose(diverging, k) + log_choose(agreeing, chosen - k) - whole)
        for k in range(caught, min(diverging, chosen) + 1)
    )
