"""Finds whether one run is the other, a constant number of ticks later."""

import numpy as np

from detlab.arrays import Array, locate, union
from detlab.hashes.stream import Stream

_FEWEST_TICKS = 3
_ANCHORS = 24
_MOST_FULL_CHECKS = 200


def _keys(run: Stream) -> Array:
    """One number for all of a tick's hashes."""
    keys = np.zeros(len(run.ticks), np.uint64)
    for channel in run.channels.values():
        for word in channel.words.T:
            keys ^= word
            keys *= np.uint64(0x9E3779B97F4A7C15)
            keys ^= keys >> np.uint64(29)
    return keys


def find_shift(a: Stream, b: Stream) -> int | None:
    """The k nearest zero for which B at t + k equals A at t wherever both exist."""
    short, long = sorted((a, b), key=lambda run: len(run.ticks))
    direction = 1 if short is a else -1
    total = len(short.ticks)
    needed = max(_FEWEST_TICKS, (total + 1) // 2)
    if total < needed:
        return None
    keys, long_keys = _keys(short), _keys(long)
    # A shift overlaps half of the shorter run, so it takes in its middle, or else some anchor.
    anywhere = np.random.default_rng(0).integers(total, size=_ANCHORS)
    anchors = np.unique([(total - 1) // 2, total // 2, *anywhere])
    table = np.zeros(1 << 16, bool)
    table[keys[anchors].astype(np.uint16)] = True
    likely = np.flatnonzero(table[long_keys.astype(np.uint16)])
    shifts = long.ticks[:0]
    for i in anchors:
        shifts = union(shifts, long.ticks[likely[long_keys[likely] == keys[i]]] - short.ticks[i])
    low = np.searchsorted(short.ticks, long.ticks[0] - shifts)
    shifts = shifts[np.searchsorted(short.ticks, long.ticks[-1] - shifts, "right") - low >= needed]
    for _ in range(_MOST_FULL_CHECKS):
        if not len(shifts):
            break
        nearest = np.flatnonzero(np.abs(shifts) == np.abs(shifts).min())
        shift = int(shifts[nearest[-1] if direction == 1 else nearest[0]])
        places, both = locate(long.ticks, short.ticks + shift)
        wrong = np.flatnonzero(both & (long_keys[places] != keys))
        if not len(wrong) and both.sum() >= needed:
            return direction * shift
        shifts = shifts[shifts != shift]
        # An idle world gives a candidate for every tick. One counterexample rules out most.
        for row in wrong[[0, len(wrong) // 2, -1]] if len(wrong) else ():
            at, there = locate(long.ticks, short.ticks[row] + shifts)
            shifts = shifts[~there | (long_keys[at] == keys[row])]
            at, there = locate(short.ticks, long.ticks[places[row]] - shifts)
            shifts = shifts[~there | (keys[at] == long_keys[places[row]])]
    return None
