"""Which row of A goes with which row of B."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from detlab.core.arrays import Array, Columns
from detlab.judge.align import Matches, align, gaps, merged

ALONE = -1


@dataclass
class Pairing(Columns):
    """Every row of both sides, once, in A's order. `ALONE` stands for a partner that is absent."""

    a: Array
    b: Array

    @classmethod
    def of(cls, matches: Matches, size_a: int, size_b: int) -> Self:
        """From pairs that ascend in A. A row of B alone stands before the partner of B's next."""
        partner, taken = np.full(size_a, ALONE), np.zeros(size_b, bool)
        partner[matches[0]], taken[matches[1]] = matches[1], True
        alone = np.flatnonzero(~taken)
        following = np.maximum.accumulate(matches[1]).searchsorted(alone)
        places = np.append(matches[0], size_a)[following]
        return cls(np.insert(np.arange(size_a), places, ALONE), np.insert(partner, places, alone))

    @classmethod
    def by_key(cls, a: Array, b: Array) -> Self:
        """Equal keys, in any order. Of a key that a side repeats, only the first gets a partner."""
        if np.array_equal(a, b) and (a[1:] > a[:-1]).all():  # as most logs are written
            return cls(np.arange(len(a)), np.arange(len(b)))
        _, i, j = np.intersect1d(a, b, return_indices=True)
        order = np.argsort(i, kind="stable")
        return cls.of((i[order], j[order]), len(a), len(b))

    @classmethod
    def by_alignment(cls, content: Matches, identity: Matches) -> Self:
        """Rows in order. Each argument has a column of integer keys for A, and one for B.

        Equal content pairs first, then equal identity in the gaps, then gaps of equal size.
        """
        sizes, parts = (len(content[0]), len(content[1])), [equal := align(*content)]
        for x, y in gaps(equal, *sizes):
            if x.stop - x.start > 1 or y.stop - y.start > 1:
                i, j = align(identity[0][x], identity[1][y])
                parts.append((i + x.start, j + y.start))
        parts = [alike := merged(parts)]
        for x, y in gaps(alike, *sizes):
            if x.stop - x.start == y.stop - y.start:
                parts.append((np.arange(x.start, x.stop), np.arange(y.start, y.stop)))
        return cls.of(merged(parts), *sizes)
