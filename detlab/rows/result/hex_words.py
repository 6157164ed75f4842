"""Reads the fields that are written in hex as numbers, so that findings can do sums on them.

This only shapes what a finding says. The verdict compares such words as text.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from detlab.core.arrays import Array, grouped
from detlab.judge.pairs import Pairs
from detlab.judge.types import CODE, F32, F64, NOTE
from detlab.rows.columns import as_text, matching, picked, values_of
from detlab.rows.pairing.stretch import Cells
from detlab.rows.result.typed import float_bits

_WORD = '"?(?:0[xX])?([0-9a-fA-F]{1,16})"?'
_PROBED = 64


def hex_values(words: pa.Array, code: int) -> tuple[Array, Array]:
    """The kind and bits of each word, read as the type `code`. `NOTE` where it is not hex."""
    valid, bits = matching(words, _WORD), np.zeros(len(words), np.uint64)
    own = as_text(picked(words, np.flatnonzero(valid)))
    bits[valid] = values_of(
        pc.replace_substring_regex(own, f"^{_WORD}$", r"0x\1").cast(pa.uint64())
    )
    if code == F32:
        with np.errstate(invalid="ignore"):
            bits = bits.astype(np.uint32).view(np.float32).astype(float).view(np.uint64)
    return np.where(valid, code, NOTE).astype(np.uint8), bits


def retype_hex_words(pairs: Pairs, positions: Array, cells: Cells) -> dict[int, int]:
    """Changes `pairs`, which are the `cells` at these positions. Gives each hex field's type."""
    types: dict[int, int] = {}
    with_words = np.isin(pairs.path, np.flatnonzero(np.bincount(pairs.path[pairs.kind == NOTE])))
    chosen = np.flatnonzero(with_words)
    for field, places in grouped(pairs.path[chosen]).items():
        own = chosen[places]
        first = [picked(side, positions[own[:_PROBED]]) for side in (cells.a, cells.b)]
        if not all(matching(words, _WORD).all() for words in first):
            continue
        near, floats = float_bits(*first)
        is_float = len(near) and near[0] == 0
        code = (F32 if floats.single[0] else F64) if is_float else CODE["u64"]
        (kind, a), (other, b) = (
            hex_values(picked(side, positions[own]), code) for side in (cells.a, cells.b)
        )
        # `0A` against `0a` is a difference of text alone.
        valid = (kind != NOTE) & (other != NOTE) & (a != b)
        pairs.kind[own[valid]], pairs.orig[own[valid]], pairs.ours[own[valid]] = (
            code,
            a[valid],
            b[valid],
        )
        types[field] = code
    return types
