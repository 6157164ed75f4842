"""The types that a compared value may have. A type's code is its position in `TYPES`."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from detlab.core.arrays import Array

I64_MIN, I64_MAX, U64_MAX = -(2**63), 2**63 - 1, 2**64 - 1
JSON_SAFE = 2**53
"""The largest integer that every JSON reader holds exactly."""


class ValueType(NamedTuple):
    name: str
    """Tables show its first word."""
    storage: Literal["signed", "unsigned", "float"]
    """How its 64 stored bits are read."""
    width: int
    """The bits of an integer, or of the float whose steps are its ULPs."""
    role: Literal["number", "flag", "pointer", "note"] = "number"
    whole_side: Literal["orig", "ours"] | None = None
    """Where an integer stands against a float, the side that has the integer."""

    @property
    def dtype(self) -> type:
        return {"signed": np.int64, "unsigned": np.uint64, "float": np.float64}[self.storage]


TYPES = (
    ValueType("note", "signed", 64, "note"),
    ValueType("bool", "signed", 64, "flag"),
    *(ValueType(f"i{width}", "signed", width) for width in (8, 16, 32, 64)),
    ValueType("enum", "signed", 64),
    ValueType("json int", "signed", 64),
    *(ValueType(f"u{width}", "unsigned", width) for width in (8, 16, 32, 64)),
    ValueType("ptr", "unsigned", 64, "pointer"),
    ValueType("f32", "float", 32),
    ValueType("f64", "float", 64),
    ValueType("json float", "float", 32),
    ValueType("json int, float", "float", 32, whole_side="orig"),
    ValueType("json float, int", "float", 32, whole_side="ours"),
)
CODE = {kind.name: code for code, kind in enumerate(TYPES)}
TYPE_NAMES = [kind.name.split()[0] for kind in TYPES]
NOTE, BOOL, PTR, F32, F64 = (CODE[name] for name in ("note", "bool", "ptr", "f32", "f64"))


def _flags(test: Callable[[ValueType], object]) -> Callable[[Array], Array]:
    return np.array([bool(test(kind)) for kind in TYPES]).take


# Each of these gives a flag for every code in a column.
is_signed = _flags(lambda kind: kind.storage == "signed")
is_float = _flags(lambda kind: kind.storage == "float")
is_number = _flags(lambda kind: kind.role == "number")
is_integer = _flags(lambda kind: kind.role == "number" and kind.storage != "float")
is_mixed = _flags(lambda kind: kind.whole_side)
has_single_ulps = _flags(lambda kind: kind.storage != "float" or kind.width == 32)


def to_single(values: Array) -> Array:
    with np.errstate(all="ignore"):
        return values.astype(np.float32)


def bits_of(values: Sequence[Any] | Array, code: int) -> Array:
    """Python numbers of one type, or their decimal texts, as the uint64 column that stores them."""
    stored: Array = np.array(values, TYPES[code].dtype)
    return (to_single(stored).astype(float) if code == F32 else stored).view(np.uint64)


def to_bits(values: Array, kind: Array) -> Array:
    """`bits_of` for a column of several types."""
    bits = np.empty(len(values), np.uint64)
    for code in np.flatnonzero(np.bincount(kind)).tolist():
        own = kind == code
        bits[own] = bits_of(values[own], code)
    return bits


def python_values(kind: Array, bits: Array) -> Array:
    """Stored numbers as Python objects, on which 64-bit arithmetic is exact."""
    values = bits.astype(object)
    signed, real = is_signed(kind), is_float(kind)
    values[signed] = bits.view(np.int64)[signed]
    values[real] = bits.view(np.float64)[real]
    return values
