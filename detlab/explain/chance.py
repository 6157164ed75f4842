"""When a pattern is too good to be luck."""

import math
from collections.abc import Callable

import numpy as np

from detlab.core.arrays import Array

NEARLY_ALL = 0.9
SIGNIFICANCE = 0.002
FEWEST_HITS = 3


def nearly_all(hits: Array) -> bool:
    return len(hits) > 0 and int(np.count_nonzero(hits)) >= NEARLY_ALL * len(hits)


def log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


def convincing(hits: Array, rate: float, *, fitted: int = 0) -> bool:
    """Whether nearly all hit, where each would do so by luck at `rate`.

    `fitted` hits are discounted, because they went into choosing a constant.
    """
    found = int(np.count_nonzero(hits))
    if not nearly_all(hits) or found < FEWEST_HITS or rate >= 1:
        return False
    tries, found, rate = len(hits) - fitted, found - fitted, max(rate, 1e-12)
    tail = sum(
        math.exp(log_choose(tries, k) + k * math.log(rate) + (tries - k) * math.log1p(-rate))
        for k in range(found, tries + 1)
    )
    return tail < SIGNIFICANCE


def shuffled_rate(test: Callable[[Array], Array], values: Array) -> float:
    """How often the test holds when each row is given another row's value."""
    if len(values) < 2:
        return 1.0
    shifts = {1, len(values) // 2, max(len(values) // 3, 1)}
    return float(np.mean([np.mean(test(np.roll(values, shift))) for shift in shifts]))
