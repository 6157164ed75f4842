"""The float rules, on whole columns. The judge and the set matcher both use these."""

import math
from functools import cached_property

import numpy as np

from detlab.core.arrays import Array
from detlab.judge.types import to_single


def _steps(a: Array, b: Array) -> Array:
    """How many representable values apart, counting through zero."""
    signed, unsigned = f"i{a.itemsize}", f"u{a.itemsize}"
    x, y = np.abs(a).view(signed), np.abs(b).view(signed)
    across = np.signbit(a) != np.signbit(b)
    steps = np.where(across, x.view(unsigned) + y.view(unsigned), np.abs(x - y).view(unsigned))
    return np.where(np.isfinite(a) & np.isfinite(b), steps, np.inf)


class FloatPairs:
    """Two float64 columns. Where `single` is set, a ULP is a float32 step."""

    def __init__(self, orig: Array, ours: Array, single: Array) -> None:
        self.orig, self.ours, self.single = orig, ours, single

    @cached_property
    def gap(self) -> Array:
        """Infinite where either side is not finite: no tolerance reaches those."""
        with np.errstate(all="ignore"):
            gap = np.abs(self.orig - self.ours)
        return np.where(np.isnan(gap), np.inf, gap)

    @cached_property
    def magnitude(self) -> Array:
        with np.errstate(all="ignore"):
            larger: Array = np.maximum(np.abs(self.orig), np.abs(self.ours))
        return larger

    @cached_property
    def ulps(self) -> Array:
        narrow = _steps(to_single(self.orig), to_single(self.ours))
        if self.single.all():
            return narrow
        return np.where(self.single, narrow, _steps(self.orig, self.ours))

    def take(self, chosen: Array | slice) -> "FloatPairs":
        return FloatPairs(self.orig[chosen], self.ours[chosen], self.single[chosen])

    def within(self, ftol: float | Array, kind: str) -> Array:
        """Which pairs of unequal floats the tolerance lets pass."""
        passed: Array
        if kind == "ulp":
            passed = (self.ulps <= ftol) & (ftol > 0)
        elif kind == "rel":
            with np.errstate(all="ignore"):
                passed = (self.gap <= ftol * self.magnitude) & (self.gap < np.inf)
        else:
            passed = self.gap <= ftol
        return passed

    def smallest_ftol(self, kind: str) -> float | None:
        """The least tolerance, to three digits, under which all pass. None if none does."""
        with np.errstate(all="ignore"):
            distance = self.ulps if kind == "ulp" else self.gap
            worst = float(
                np.max(distance / self.magnitude if kind == "rel" else distance, initial=0)
            )
        if not worst < 1e300:
            return None
        if kind == "ulp":
            return max(worst, 1.0)
        ftol = float(f"{worst:.3g}")
        while not self.within(ftol, kind).all():
            step = 10.0 ** (math.floor(math.log10(ftol)) - 2) if ftol else 0.0
            ftol = max(float(f"{ftol + step:.3g}"), math.nextafter(ftol, math.inf))
        return ftol
