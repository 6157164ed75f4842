"""Column work that the parts of the row comparison share. None of it imports pandas."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from detlab.core.arrays import Array, numbers, run_starts, strings

T = TypeVar("T")
DECIMAL = r"[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|(?i:nan|inf|infinity))"
_MOST_THREADS = 4
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def in_threads(work: Callable[..., T], *columns: Sequence[Any]) -> list[T]:
    """Like `map`. NumPy and Arrow let go of the interpreter, so threads share the work."""
    if len(columns[0]) < 2:
        return list(map(work, *columns))
    with ThreadPoolExecutor(min(pa.cpu_count(), _MOST_THREADS)) as pool:
        return list(pool.map(work, *columns))


class unlocked_property(cached_property[T]):
    """Before Python 3.12, a `cached_property` lets only one thread at a time work on any object."""

    def __init__(self, function: Callable[[Any], T]) -> None:
        super().__init__(function)
        self.lock = nullcontext()


def values_of(column: pa.Array) -> Array:
    """An Arrow column of numbers or flags as NumPy. What stands for a null is arbitrary."""
    if not len(column):
        return np.empty(0, bool if column.type == pa.bool_() else str(column.type))
    data, stop = column.buffers()[1], column.offset + len(column)
    if column.type == pa.bool_():
        bits = np.unpackbits(np.frombuffer(data, np.uint8), count=stop, bitorder="little")
        return bits[column.offset :].view(bool)
    return np.frombuffer(data, str(column.type), stop)[column.offset :]


def matching(texts: pa.Array, regex: str) -> Array:
    """Which texts are a whole match. A null is none."""
    found = values_of(pc.match_substring_regex(texts, f"^(?:{regex})$"))
    return found & values_of(texts.is_valid()) if texts.null_count else found


def decoded(text: bytes) -> str:
    return text.decode("utf-8", "backslashreplace")


def as_text(column: pa.Array) -> pa.Array:
    """Bytes as strings, with an escape for each byte that is not UTF-8."""
    try:
        return column.cast(pa.large_string())
    except pa.ArrowInvalid:
        return strings([text and decoded(text) for text in column.to_pylist()])


def is_range(rows: Array) -> bool:
    return bool(len(rows) and rows[-1] - rows[0] == len(rows) - 1 and (np.diff(rows) == 1).all())


def picked(column: pa.Array, rows: Array) -> pa.Array:
    """`column[rows]`, null where a row is negative."""
    return column.take(numbers(rows, rows >= 0 if len(rows) and rows.min() < 0 else None))


def mixed(*keys: Array) -> Array:
    """One 64-bit key for several. Equal keys only ever suggest a pairing: bytes decide."""
    found = np.zeros(len(keys[0]), np.uint64)
    for key in keys:
        found ^= key.astype(np.uint64, copy=False)
        found *= _MULTIPLIER
        found ^= found >> np.uint64(29)
    return found


def occurrence(keys: Array) -> Array:
    """For each key, how often it stood before."""
    order = np.argsort(keys, kind="stable")
    starts = run_starts(keys[order])
    counts = np.empty(len(keys), np.int64)
    counts[order] = np.arange(len(keys)) - np.repeat(starts, np.diff(starts, append=len(keys)))
    return counts


def joined_on(a: Array, b: Array) -> tuple[Array, Array]:
    """The positions of equal keys, ascending in `a`. The nth of a key meets the other's nth."""
    found = pc.index_in(numbers(a), value_set=numbers(b))
    i = np.flatnonzero(values_of(found.is_valid()))
    j = values_of(found)[i].astype(np.int64)
    if np.bincount(j, minlength=1).max() > 1:
        return joined_on(mixed(a, occurrence(a)), mixed(b, occurrence(b)))
    return i, j


def lacking(rows: Array, size: int) -> Array:
    """The numbers below `size` that are not in `rows`."""
    absent = np.ones(size, bool)
    absent[rows] = False
    return np.flatnonzero(absent)
