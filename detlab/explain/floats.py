"""What the digits of some floats say about how they were computed and printed."""

import ctypes
from collections.abc import Sequence

import numpy as np

from detlab.explain.chance import hits_of

_LOOKED_AT = 24


def single(value: float) -> float:
    """Rounded to a 32-bit float."""
    return ctypes.c_float(value).value


def seem_single(values: Sequence[float]) -> bool:
    """Whether these are 32-bit floats, exactly or as printed, and not just short decimals."""
    values = values[:: len(values) // _LOOKED_AT + 1]
    narrow = (
        x == (near := single(x)) or x == float(f"{near:.9g}") or x == float(str(np.float32(near)))
        for x in values
    )
    return bool(hits_of(narrow, len(values))) and (
        sum(x != float(f"{x:.6g}") for x in values) >= len(values) / 2
    )


def printed_step(values: Sequence[float]) -> float:
    """The size of the last decimal if all have three to eight of them, and otherwise 0."""
    for decimals in range(9):
        if all(round(x, decimals) == x for x in values):
            return 10.0**-decimals if decimals >= 3 else 0.0
    return 0.0
