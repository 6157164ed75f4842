"""What a user needs in order to choose a tolerance."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from detlab.core.arrays import Array
from detlab.judge.pairs import Pairs
from detlab.judge.tolerance import Policy
from detlab.judge.types import is_mixed


class Advice(NamedTuple):
    policies: Sequence[Policy]
    """The distinct ones in force."""
    effect: str
    """What still differs under them."""
    smallest: dict[str, float]
    """For each kind that can, the least tolerance that passes every finite float."""
    not_finite: bool
    """Whether an infinity or NaN differs, which no tolerance passes."""


def smallest_tolerances(
    pairs: Pairs, floats: Array, kinds: Sequence[str] = ()
) -> tuple[dict[str, float], bool]:
    """The last two members of `Advice`, for the pairs at the positions `floats`."""
    finite = np.isfinite(pairs.orig[floats].view("f8")) & np.isfinite(pairs.ours[floats].view("f8"))
    chosen, found = pairs.floats(floats[finite]), {}
    # Only one kind lets an integer meet a float.
    mixed = is_mixed(pairs.kind[floats[finite]]).any()
    for kind in kinds or (["numeric"] if mixed else ["abs", "rel", "ulp"]):
        if finite.any() and (ftol := chosen.smallest_ftol(kind)) is not None:
            found[kind] = ftol
    return found, not finite.all()
