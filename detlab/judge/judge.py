"""Applies tolerance and pointer policy to the table of pairs, as column work."""

from collections.abc import Sequence

import numpy as np

from detlab.core.arrays import Array
from detlab.judge.pairs import Pairs
from detlab.judge.tolerance import Policy
from detlab.judge.types import PTR, is_float, is_mixed

_PAIRS_AT_ONCE = 1 << 15


class Judge:
    """Holds what does not depend on the policy, so that judging again costs little."""

    def __init__(self, pairs: Pairs, groups: Array) -> None:
        """`groups` says, for each pair, which of the policies given later is its own."""
        self._groups, self.real = groups, is_float(pairs.kind)
        # A view of every pair: cheaper than a copy of the floats, and the rest is masked.
        self._floats, self._mixed = pairs.floats(), is_mixed(pairs.kind)
        # Null against non-null differs under any policy.
        self._pointers = (pairs.kind == PTR) & (pairs.orig != 0) & (pairs.ours != 0)

    def failures(self, policies: Sequence[Policy]) -> Array:
        ignored = np.array([policy.ptr == "ignore" for policy in policies], bool)
        ftols = np.array([policy.ftol for policy in policies], float)
        # Without a tolerance no pair of floats passes, since none is identical.
        kinds = {p.ftol_kind for p in policies if p.ftol or p.ftol_kind == "numeric"}
        applies = {kind: np.array([p.ftol_kind == kind for p in policies]) for kind in kinds}
        failed = np.empty(len(self._groups), bool)
        # In pieces that stay in the processor's cache.
        for start in range(0, len(failed), _PAIRS_AT_ONCE):
            rows = slice(start, start + _PAIRS_AT_ONCE)
            groups = self._groups[rows].astype(np.intp)
            passed, floats = self._pointers[rows] & ignored.take(groups), self._floats.take(rows)
            for kind, own in applies.items():
                judged = self.real[rows] & own.take(groups)
                if kind != "numeric":
                    judged &= ~self._mixed[rows]
                if judged.any():
                    passed |= judged & floats.within(ftols.take(groups), kind)
            np.logical_not(passed, out=failed[rows])
        return failed
