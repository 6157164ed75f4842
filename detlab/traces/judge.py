"""Applies tolerance and pointer policy to the table of pairs, as column work."""

from collections.abc import Sequence

import numpy as np

from detlab.arrays import Array
from detlab.traces.floats import FloatPairs
from detlab.traces.pairs import F64, FIRST_FLOAT, FIRST_MIXED, PTR, Pairs
from detlab.traces.policy import Policy


def float_pairs(pairs: Pairs, rows: Array) -> FloatPairs:
    orig, ours = pairs.orig[rows].view(np.float64), pairs.ours[rows].view(np.float64)
    return FloatPairs(orig, ours, pairs.kind[rows] != F64)


class Judge:
    """Holds what does not depend on the policy, so that judging again costs little."""

    def __init__(self, pairs: Pairs, groups: Array) -> None:
        """`groups` says, for each pair, which of the policies given later is its own."""
        self.count = len(pairs)
        self.float_rows = np.flatnonzero(pairs.kind >= FIRST_FLOAT)
        self.floats = float_pairs(pairs, self.float_rows)
        self._float_groups = groups[self.float_rows].astype(np.intp)
        self._mixed = pairs.kind[self.float_rows] >= FIRST_MIXED
        # Null against non-null differs under any policy.
        self._pointer_rows = np.flatnonzero(
            (pairs.kind == PTR) & (pairs.orig != 0) & (pairs.ours != 0)
        )
        self._pointer_groups = groups[self._pointer_rows]

    def failures(self, policies: Sequence[Policy]) -> Array:
        failed = np.ones(self.count, bool)
        exact = np.array([policy.ptr == "exact" for policy in policies], bool)
        failed[self._pointer_rows] = exact[self._pointer_groups]
        ftol = np.array([policy.ftol for policy in policies], float)[self._float_groups]
        passed = np.zeros(len(ftol), bool)
        for kind in {policy.ftol_kind for policy in policies}:
            applies = np.array([p.ftol_kind == kind for p in policies])[self._float_groups]
            if kind != "numeric":
                applies &= ~self._mixed
            passed |= applies & self.floats.within(ftol, kind)
        failed[self.float_rows] = ~passed
        return failed
