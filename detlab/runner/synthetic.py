"""The built-in scenario: 32 bodies in Q16.16, nudged by a seeded generator."""

from collections.abc import Iterator

import numpy as np

from detlab.core.arrays import Array

DEFAULT_SEED = 0x1DE7C0DE
DEFAULT_TICKS = 256

_BODIES = 32
_ONE = 1 << 16
_BOX = 64 * _ONE
_MASK = 2**64 - 1
_PERTURBED_TICK, _PERTURBED_BODY = 7, 3
_FNV_BASIS, _FNV_PRIME = 0xCBF29CE484222325, 0x100000001B3


def _splitmix64(state: int) -> int:
    state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 & _MASK
    state = (state ^ state >> 27) * 0x94D049BB133111EB & _MASK
    return state ^ state >> 31


def xorshift128plus(seed: int) -> Iterator[int]:
    a, b = (_splitmix64(seed + i * 0x9E3779B97F4A7C15 & _MASK) for i in (1, 2))
    while True:
        a ^= a << 23 & _MASK
        a, b = b, a ^ b ^ a >> 17 ^ b >> 26
        yield a + b & _MASK


def fnv1a(rows: Array) -> Array:
    """The 64-bit hash of each row of bytes."""
    hashes = np.full(len(rows), _FNV_BASIS, np.uint64)
    for column in np.ascontiguousarray(rows.T):
        hashes ^= column
        hashes *= np.uint64(_FNV_PRIME)
    return hashes


def synthetic_hashes(ticks: int, seed: int, *, perturbed: bool = False) -> list[str]:
    draws = xorshift128plus(seed)
    start = [
        [next(draws) % _BOX for _ in "xy"] + [next(draws) % (2 * _ONE) - _ONE for _ in "xy"]
        for _ in range(_BODIES)
    ]
    bodies, states = np.array(start, np.int32), np.empty((ticks, _BODIES, 4), ">i4")
    for tick in range(ticks):
        bodies[:, :2] = (bodies[:, :2] + bodies[:, 2:]) % _BOX
        body = next(draws) % _BODIES
        bodies[body, 0] += (next(draws) % 8 - 4) * _ONE
        if perturbed and tick == _PERTURBED_TICK:
            bodies[_PERTURBED_BODY, 0] += _ONE
        states[tick] = bodies
    heads = np.empty((ticks, 2), ">u8")
    heads[:, 0], heads[:, 1] = np.arange(ticks), seed
    rows = np.hstack([heads.view(np.uint8), states.view(np.uint8).reshape(ticks, -1)])
    return [f"{value:016x}" for value in fnv1a(rows).tolist()]
