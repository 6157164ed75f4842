"""Finds whether one run is the other, a constant number of ticks later."""

from functools import reduce

import numpy as np

from detlab.core.arrays import Array, locate, union
from detlab.hashes.stream import Stream

_FEWEST_TICKS = 3
_ANCHORS = 24
_ROWS_AT_ONCE = 1 << 15
_MOST_FULL_CHECKS = 200


def _keys(run: Stream, rows: Array | slice = slice(None)) -> Array:
    """One number for all of a tick's hashes."""
    words = [word for channel in run.channels.values() for word in channel.words[rows].T]
    keys = np.zeros(len(words[0]), np.uint64)
    for word in words:
        keys ^= word
        keys *= np.uint64(0x9E3779B97F4A7C15)
        keys ^= keys >> np.uint64(29)
    return keys


def _last_digits(run: Stream, rows: Array | slice) -> Array:
    """A key of 16 bits, which is quicker to make and rules out most rows."""
    ends = (c.words[rows].view(np.uint16)[:, -1 - 4 * c.signed] for c in run.channels.values())
    return reduce(np.add, ends)


def _candidates(short: Stream, long: Stream) -> Array:
    """The shifts that pair a few sample rows of the shorter run with equal hashes.

    A valid shift covers half of that run, so it covers one of the samples.
    """
    total = len(short.ticks)
    # Steps of the golden ratio, so that the anchors follow no stride.
    anywhere = (int(total * (i * 0.6180339887 % 1)) for i in range(_ANCHORS))
    anchors = np.array(sorted({(total - 1) // 2, total // 2, *anywhere}))
    wanted, maybe = _keys(short, anchors), np.zeros(1 << 16, bool)
    maybe[_last_digits(short, anchors)] = True
    starts = range(0, len(long.ticks), _ROWS_AT_ONCE)
    flags = (maybe.take(_last_digits(long, slice(s, s + _ROWS_AT_ONCE))) for s in starts)
    likely = np.concatenate([s + np.flatnonzero(f) for s, f in zip(starts, flags, strict=True)])
    keys, shifts = _keys(long, likely), long.ticks[:0]
    for anchor, key in zip(anchors, wanted, strict=True):
        shifts = union(shifts, long.ticks[likely[keys == key]] - short.ticks[anchor])
    found: Array = shifts[shifts != 0]
    return found


def find_shift(a: Stream, b: Stream) -> int | None:
    """For runs that differ: the k nearest zero for which B at t + k is always A at t."""
    short, long = sorted((a, b), key=lambda run: len(run.ticks))
    direction = 1 if short is a else -1
    total = len(short.ticks)
    needed = max(_FEWEST_TICKS, (total + 1) // 2)
    if total < needed:
        return None
    shifts = _candidates(short, long)
    low = short.ticks.searchsorted(long.ticks[0] - shifts)
    shifts = shifts[short.ticks.searchsorted(long.ticks[-1] - shifts, "right") - low >= needed]
    if not len(shifts):
        return None
    keys, long_keys = _keys(short), _keys(long)
    ticks, long_ticks = short.ticks[:], long.ticks[:]
    for _ in range(_MOST_FULL_CHECKS):
        if not len(shifts):
            break
        nearest = np.flatnonzero(np.abs(shifts) == np.abs(shifts).min())
        shift = int(shifts[nearest[-1] if direction == 1 else nearest[0]])
        places, both = locate(long_ticks, ticks + shift)
        wrong = np.flatnonzero(both & (long_keys[places] != keys))
        if not len(wrong) and both.sum() >= needed:
            return direction * shift
        shifts = shifts[shifts != shift]
        # An idle world gives a candidate for every tick. One counterexample rules out most.
        for row in wrong[[0, len(wrong) // 2, -1]] if len(wrong) else ():
            at, there = locate(long_ticks, ticks[row] + shifts)
            shifts = shifts[~there | (long_keys[at] == keys[row])]
            at, there = locate(ticks, long_ticks[places[row]] - shifts)
            shifts = shifts[~there | (keys[at] == long_keys[places[row]])]
    return None
