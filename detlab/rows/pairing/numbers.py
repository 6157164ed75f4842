"""Reads two differing texts as numbers, where both are."""

from decimal import Decimal
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from detlab.core.arrays import Array
from detlab.judge.types import CODE, F32, F64, JSON_SAFE, NOTE, to_single
from detlab.rows.columns import DECIMAL, matching, picked, values_of

I64, U64 = CODE["i64"], CODE["u64"]
_PROBED = 32
_DOUBLE_DIGITS = 17
_MORE_DIGITS = rf"[-+]?[0.]*[1-9](?:\.?[0-9]){{{_DOUBLE_DIGITS}}}.*"


class Numbers(NamedTuple):
    """As in `Pairs`."""

    kind: Array
    a: Array
    b: Array
    same: Array
    """Whether they are one number in two spellings."""


def floats_of(texts: pa.Array) -> tuple[Array, Array]:
    """Each text's value, and whether it is a decimal number."""
    texts = texts.view(pa.large_string())
    if not texts.null_count and matching(texts.slice(0, _PROBED), DECIMAL).all():
        try:
            return values_of(texts.cast(pa.float64())), np.ones(len(texts), bool)
        except pa.ArrowInvalid:
            pass
    values, valid = np.zeros(len(texts)), matching(texts.view(pa.large_binary()), DECIMAL)
    values[valid] = values_of(picked(texts, np.flatnonzero(valid)).cast(pa.float64()))
    return values, valid


def _is_whole(texts: pa.Array) -> Array:
    return values_of(pc.ascii_is_decimal(pc.ascii_ltrim(texts.view(pa.large_string()), "+-")))


def as_numbers(
    a: pa.Array, b: pa.Array, in_table: Array, single: Array, usual: Array | int = I64
) -> Numbers:
    """`usual` is what digits alone stand for in each field: `I64`, `F64`, or `NOTE` for hex."""
    (x, valid), (y, valid_b) = floats_of(a), floats_of(b)
    valid &= valid_b & (usual != NOTE)
    if len(words := np.flatnonzero(valid & ~in_table)):
        # In a line of text, `00000010` and `12e45678` are more likely hex.
        for texts in (a, b):
            valid[words] &= ~matching(picked(texts, words), r"0[0-9]+|[0-9]+[eE][0-9]+")
    if single.any():
        x, y = (np.where(single, to_single(own).astype(float), own) for own in (x, y))
    large = valid & ~single & (np.maximum(np.abs(x), np.abs(y)) >= JSON_SAFE)
    whole = valid & ~single & (large | ~in_table | (usual != F64))
    if whole.any():
        whole &= _is_whole(a) & _is_whole(b)
    same = valid & ((x == y) | (np.isnan(x) & np.isnan(y)))
    kind = np.where(whole, I64, np.where(valid, np.where(single, F32, F64), NOTE)).astype(np.uint8)
    with np.errstate(invalid="ignore"):
        bits = [np.where(whole, own.astype(np.int64), own.view(np.int64)) for own in (x, y)]
    bits_a, bits_b = (own.view(np.uint64) for own in bits)
    chosen = np.flatnonzero(large & (whole | same))
    texts_a, texts_b = (picked(texts, chosen).to_pylist() for texts in (a, b))
    for cell, p, q in zip(chosen.tolist(), texts_a, texts_b, strict=True):
        kind[cell], bits_a[cell], bits_b[cell], same[cell] = _exactly(p, q, bool(whole[cell]))
    finer = _apart_beyond_a_double(a, b, np.flatnonzero(same & ~single))
    kind[finer], same[finer] = NOTE, False
    return Numbers(kind, bits_a, bits_b, same)


def _apart_beyond_a_double(a: pa.Array, b: pa.Array, cells: Array) -> Array:
    """Those in which both texts have more digits than a double, and neither rounds the other."""
    if not len(cells):
        return cells
    sizes = (values_of(pc.binary_length(texts))[cells] for texts in (a, b))
    cells = cells[np.minimum(*sizes) > _DOUBLE_DIGITS]
    for texts in (a, b):
        cells = cells[matching(picked(texts, cells), _MORE_DIGITS)]
    apart = map(_are_apart, *(picked(texts, cells).to_pylist() for texts in (a, b)))
    found: Array = cells[np.fromiter(apart, bool, len(cells))]
    return found


def _are_apart(a: bytes, b: bytes) -> bool:
    try:
        x, y = Decimal(a.decode()), Decimal(b.decode())
        return abs(x - y) >= Decimal(1).scaleb(max(int(own.as_tuple().exponent) for own in (x, y)))
    except ArithmeticError:
        return True


def _exactly(a: bytes, b: bytes, whole: bool) -> tuple[int, int, int, bool]:
    """For numbers that a float would round."""
    try:
        x, y = Decimal(a.decode()), Decimal(b.decode())
    except ArithmeticError:
        return NOTE, 0, 0, False
    for kind, low, high in ((I64, -(2**63), 2**63), (U64, 0, 2**64)):
        if whole and low <= min(x, y) and max(x, y) < high:
            return kind, int(x) % 2**64, int(y) % 2**64, x == y
    are_floats = abs(float(x)) < np.inf and not any(t.lstrip(b"+-").isdigit() for t in (a, b))
    return NOTE, 0, 0, x == y or are_floats
