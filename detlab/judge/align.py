"""Aligns two long sequences of keys, in time that stays near linear however they differ.

RapidFuzz does the aligning. What is here cuts the problem down to sizes that suit it.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from detlab.core.arrays import Array, locate, ranges

_EXACT_CELLS = 1 << 27
_FEW_EDITS = 4000
_WINDOW = 8192
_MOST_ROUNDS = 8

Matches = tuple[Array, Array]
"""Ascending positions in each sequence."""


def align(a: Array, b: Array, rounds: int = _MOST_ROUNDS) -> Matches:
    if len(a) * len(b) <= _WINDOW:
        return _exact(a, b)
    head = _common_prefix(a, b)
    tail = _common_prefix(a[head:][::-1], b[head:][::-1])
    x, y = a[head : len(a) - tail], b[head : len(b) - tail]
    # What only one side has cannot match, and unrelated logs end here.
    in_a, in_b = np.flatnonzero(_among(x, y)), np.flatnonzero(_among(y, x))
    i, j = _middle(x[in_a], y[in_b], rounds)
    start, end = np.arange(head), np.arange(-tail, 0)
    return (
        np.concatenate([start, head + in_a[i], len(a) + end]),
        np.concatenate([start, head + in_b[j], len(b) + end]),
    )


def gaps(matches: Matches, size_a: int, size_b: int) -> Iterator[tuple[slice, slice]]:
    """The stretches between matches in which both sides have something."""
    i, j = (
        np.concatenate([[-1], m, [size]]) for m, size in zip(matches, (size_a, size_b), strict=True)
    )
    both = np.flatnonzero((np.diff(i) > 1) & (np.diff(j) > 1))
    for bounds in zip(
        *(side.tolist() for side in (i[both], i[both + 1], j[both], j[both + 1])), strict=True
    ):
        yield slice(bounds[0] + 1, bounds[1]), slice(bounds[2] + 1, bounds[3])


def merged(parts: Iterable[Matches]) -> Matches:
    i, j = zip(*parts, strict=True)
    return np.sort(np.concatenate(i)), np.sort(np.concatenate(j))


def _among(keys: Array, others: Array) -> Array:
    if not len(others):
        return np.zeros(len(keys), bool)
    order = np.argsort(keys)
    found = np.empty(len(keys), bool)
    found[order] = locate(np.sort(others), keys[order])[1]
    return found


def _common_prefix(a: Array, b: Array) -> int:
    size = min(len(a), len(b))
    unequal = a[:size] != b[:size]
    return int(unequal.argmax()) if unequal.any() else size


def _matches_of(edits: Any) -> Matches:
    i, j, sizes = np.array([(m.a, m.b, m.size) for m in edits.as_matching_blocks()], np.int64).T
    return ranges(i, i + sizes), ranges(j, j + sizes)


def _as_symbols(a: Array, b: Array) -> list[list[int]]:
    """RapidFuzz compares Python's hashes, which tell apart only the integers below 2**61."""
    return [(keys % (2**61 - 1)).tolist() for keys in (a, b)]


def _exact(a: Array, b: Array) -> Matches:
    from rapidfuzz.distance import Indel  # here, because workers never need it

    return _matches_of(Indel.editops(*_as_symbols(a, b)))


def _middle(a: Array, b: Array, rounds: int) -> Matches:
    if np.array_equal(a, b):
        return np.arange(len(a)), np.arange(len(b))
    if len(a) * len(b) <= _EXACT_CELLS:
        return _exact(a, b)
    if not rounds:
        return _by_windows(a, b)
    from rapidfuzz.distance import Levenshtein

    symbols = _as_symbols(a, b)
    distance = Levenshtein.distance(*symbols, score_cutoff=_FEW_EDITS, score_hint=32)
    few = distance <= _FEW_EDITS
    frame = (
        _matches_of(Levenshtein.editops(*symbols, score_hint=distance)) if few else _anchors(a, b)
    )
    if not len(frame[0]):
        return _by_windows(a, b)
    parts = [frame]
    for x, y in gaps(frame, len(a), len(b)):
        if len(a[x]) * len(b[y]) > _WINDOW or not set(a[x].tolist()).isdisjoint(b[y].tolist()):
            i, j = align(a[x], b[y], rounds - 1)
            parts.append((i + x.start, j + y.start))
    return merged(parts)


def _anchors(a: Array, b: Array) -> Matches:
    """The longest run, in order on both sides, of the keys that each side has once."""

    def singles(keys: Array) -> tuple[Array, Array]:
        values, first, times = np.unique(keys, return_index=True, return_counts=True)
        return values[times == 1], first[times == 1]

    (x, in_a), (y, in_b) = singles(a), singles(b)
    _, p, q = np.intersect1d(x, y, assume_unique=True, return_indices=True)
    order = np.argsort(in_a[p])
    i, j = in_a[p][order], in_b[q][order]
    tails: list[int] = []
    depths = []
    for position in j.tolist():
        depths.append(depth := bisect_left(tails, position))
        tails[depth : depth + 1] = [position]
    chosen, wanted = [], len(tails) - 1
    for index in range(len(depths) - 1, -1, -1):
        if depths[index] == wanted:
            chosen.append(index)
            wanted -= 1
    return i[chosen[::-1]], j[chosen[::-1]]


def _by_windows(a: Array, b: Array) -> Matches:
    """For repetitive logs with many edits: valid, though not always the shortest script."""
    parts, x, y = [], 0, 0
    while x < len(a) and y < len(b):
        i, j = _exact(a[x : x + _WINDOW], b[y : y + _WINDOW])
        # Near its far edge, a window's alignment is bent by what was cut off.
        sure = (i < _WINDOW // 2) | (j < _WINDOW // 2)
        i, j = i[sure], j[sure]
        parts.append((x + i, y + j))
        steps = (int(i[-1]) + 1, int(j[-1]) + 1) if len(i) > _WINDOW // 64 else (_WINDOW, _WINDOW)
        x, y = x + steps[0], y + steps[1]
    return merged(parts)
