"""Texts as the typed columns that users get."""

import json
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from detlab.core.arrays import Array, numbers, strings
from detlab.core.text import storable
from detlab.judge.floats import FloatPairs
from detlab.judge.pairs import Pairs
from detlab.judge.types import NOTE, is_float, is_signed
from detlab.rows.columns import DECIMAL, as_text, matching, picked, values_of

_STRING = r'(?s)".*"'
_FEW = 1000
NEAR = 0.01
"""How far apart, relatively, two hex words may be as floats and still be taken for floats."""


def unquoted(texts: pa.Array) -> pa.Array:
    """JSON strings as their own text."""
    coded = as_text(texts).dictionary_encode()
    if not matching(coded.dictionary, _STRING).any():
        return as_text(texts)
    return strings(list(map(_own_text, coded.dictionary.to_pylist()))).take(coded.indices)


def _own_text(text: str) -> str:
    with suppress(ValueError):
        if text.startswith('"'):
            return storable(json.loads(text))
    return text


def typed(texts: pa.Array, *, is_json: bool) -> pa.Array:
    """Integers, floats or flags if all its values are, and otherwise text."""
    texts = as_text(texts)
    if len(texts) > _FEW and 2 * len((coded := texts.dictionary_encode()).dictionary) < len(texts):
        return typed(coded.dictionary, is_json=is_json).take(coded.indices)
    absent = matching(texts, "null" if is_json else "")
    texts = picked(texts, np.where(absent, -1, np.arange(len(texts)))) if absent.any() else texts
    present = texts.drop_null()
    for regex, kinds in (
        ("-?(?:0|[1-9][0-9]*)", (pa.int64(), pa.uint64())),
        (DECIMAL, (pa.float64(),)),
        ("true|false", (pa.bool_(),)),
    ):
        if matching(present.slice(0, 64), regex).all() and matching(present, regex).all():
            for kind in () if matching(present, "0[0-9]+").any() else kinds:
                with suppress(pa.ArrowInvalid):
                    return texts.cast(kind)
            break
    return unquoted(texts) if is_json else texts


def sides(a: pa.Array, b: pa.Array, *, is_json: bool) -> tuple[pa.Array, pa.Array]:
    """Two JSON strings lose their quotes. Against another type, a string keeps them."""
    a, b = as_text(a), as_text(b)
    if not is_json or not (both := matching(a, _STRING) & matching(b, _STRING)).any():
        return a, b
    x, y = (pc.if_else(numbers(both), unquoted(own), own) for own in (a, b))
    return x, y


def float_bits(a: pa.Array, b: pa.Array, reach: float = NEAR) -> tuple[Array, FloatPairs]:
    """The pairs of hex words that look like the bits of two floats near each other, as those."""
    places, parts = [], []
    for digits, kind in ((8, "f4"), (16, "f8")):
        word = f'"?(?:0[xX])?[0-9a-fA-F]{{{digits}}}"?'
        own = np.flatnonzero(matching(a, word) & matching(b, word))
        x, y = (_floats(picked(side, own), digits, kind) for side in (a, b))
        with np.errstate(all="ignore"):
            found = FloatPairs(x.astype(float), y.astype(float), np.full(len(own), kind == "f4"))
            smaller = np.minimum(np.abs(found.orig), np.abs(found.ours))
            near = (found.gap < smaller * reach) & (smaller > 1e-12) & (smaller < 1e12)
        places.append(own[near])
        parts.append(found.take(near))
    columns = (
        np.concatenate([vars(p)[name] for p in parts]) for name in ("orig", "ours", "single")
    )
    return np.concatenate(places), FloatPairs(*columns)


def _floats(words: pa.Array, digits: int, kind: str) -> Array:
    spelled = pc.replace_substring_regex(as_text(words), '^"?(?:0[xX])?(\\w+)"?$', r"0x\1")
    return values_of(spelled.cast(pa.uint32() if digits == 8 else pa.uint64())).view(kind)


def measures(pairs: Pairs, a: pa.Array, b: pa.Array) -> dict[str, Any]:
    """Both values as floats, and how far apart they are. NaN where they are no numbers."""
    floats, real = pairs.floats(), is_float(pairs.kind)
    x, y, error, ulps = (
        floats.orig.copy(),
        floats.ours.copy(),
        floats.gap,
        floats.ulps.astype(float),
    )
    is_number = pairs.kind != NOTE
    if len(whole := np.flatnonzero(is_number & ~real)):
        p, q, signed = pairs.orig[whole], pairs.ours[whole], is_signed(pairs.kind[whole])
        x[whole], y[whole] = (np.where(signed, own.view(np.int64), own) for own in (p, q))
        below = np.where(signed, p.view(np.int64) < q.view(np.int64), p < q)
        error[whole] = np.where(below, q - p, p - q)
    if len(notes := np.flatnonzero(~real)):
        texts = picked(a, notes), picked(b, notes)
        sizes = values_of(pc.binary_length(texts[0]))
        notes = notes[(sizes >= 8) & (sizes <= 20) & ~is_number[notes]]
        places, found = float_bits(picked(a, notes), picked(b, notes))
        own = notes[places]
        x[own], y[own], error[own], ulps[own] = found.orig, found.ours, found.gap, found.ulps
        is_number[own] = real[own] = True
    with np.errstate(all="ignore"):
        relative = np.where(np.isinf(error), np.inf, error / np.maximum(np.abs(x), np.abs(y)))
    return {
        "number_a": numbers(x, is_number),
        "number_b": numbers(y, is_number),
        "error": numbers(error, is_number),
        "rel_error": numbers(np.where(error == 0, 0, relative), is_number),
        "ulps": numbers(ulps, real),
    }
