"""Random generators whose state can be followed from draw to draw."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from detlab.core.arrays import Array
from detlab.core.errors import UsageError

MAX_DRAWS = 1024
State = Any
"""One integer, or a tuple of them for a state of several words."""
_U32, _U64 = 2**32 - 1, 2**64 - 1
_PCG_MULTIPLIER = 6364136223846793005


@dataclass(frozen=True)
class Generator:
    name: str
    bits: int
    """The width of one word."""
    step: Callable[[State], State]
    words: int = 1
    orbit: Callable[[int], Array] | None = None
    """A quicker way to the states after 0, 1 ... MAX_DRAWS draws."""
    registered: bool = False

    def draws(self, start: State, end: State, most: int = MAX_DRAWS) -> int | None:
        """How many draws lead from one state to the other, or None if more than `most`."""
        if start == end:
            return 0
        if self.orbit:
            reached = self.orbit(start % (1 << self.bits)) == np.uint64(end)
            return int(reached.argmax()) if reached.any() else None
        for draws in range(1, most + 1):
            if (start := self.step(start)) == end:
                return draws
        return None

    def period(self, state: State) -> int:
        """How many states it has, which for an index that wraps is few."""
        around = self.registered and self.draws(self.step(state), self.step(self.step(state)))
        back = around and self.draws(self.step(self.step(state)), self.step(state))
        return back + 1 if back else 1 << self.bits * self.words


def _follow(step: Callable[[int], int], state: int) -> Array:
    return np.array([state, *((state := step(state)) for _ in range(MAX_DRAWS))], np.uint64)


def _lcg(name: str, multiplier: int, increment: int, modulus: int) -> Generator:
    def step(x: int) -> int:
        return (x * multiplier + increment) % modulus

    @cache
    def jumps() -> tuple[Array, Array]:
        return _follow(lambda x: x * multiplier % modulus, 1), _follow(step, 0)

    def orbit(state: int) -> Array:
        scale, shift = jumps()
        states: Array = scale * np.uint64(state) + shift
        return states % np.uint64(modulus) if modulus & 1 else states & np.uint64(modulus - 1)

    return Generator(name, (modulus - 1).bit_length(), step, orbit=orbit)


def _xorshift(name: str, bits: int, *shifts: int) -> Generator:
    """A positive shift is to the left."""

    def step(x: int) -> int:
        for shift in shifts:
            x ^= x << shift & (1 << bits) - 1 if shift > 0 else x >> -shift
        return x

    return Generator(name, bits, step)


def _rotated(x: int, by: int, bits: int = 64) -> int:
    return (x << by | x >> (bits - by)) & (1 << bits) - 1


def _xorshift128(state: Sequence[int]) -> State:
    x, y, z, w = state
    t = x ^ x << 11 & _U32
    return y, z, w, w ^ w >> 19 ^ t ^ t >> 8


def _xorshift128_plus(a: int, b: int, c: int) -> Generator:
    def step(state: Sequence[int]) -> State:
        x, y = state
        x ^= x << a & _U64
        return y, x ^ x >> b ^ y ^ y >> c

    return Generator(f"xorshift128+ ({a}, {b}, {c})", 64, step, 2)


def _xoroshiro128(a: int, b: int, c: int) -> Generator:
    def step(state: Sequence[int]) -> State:
        mixed = state[0] ^ state[1]
        return _rotated(state[0], a) ^ mixed ^ mixed << b & _U64, _rotated(mixed, c)

    return Generator(f"xoroshiro128 ({a}, {b}, {c})", 64, step, 2)


def _xoshiro(bits: int, shift: int, turn: int) -> Generator:
    def step(state: Sequence[int]) -> State:
        a, b, c, d = state
        c, d = c ^ a, d ^ b
        return a ^ d, b ^ c, c ^ b << shift & (1 << bits) - 1, _rotated(d, turn, bits)

    return Generator(f"xoshiro{4 * bits}", bits, step, 4)


GENERATORS = [
    _lcg("MSVC rand", 214013, 2531011, 2**32),
    _lcg("MSVC rand, 31 bits", 214013, 2531011, 2**31),
    _lcg("the C standard's sample rand", 1103515245, 12345, 2**32),
    _lcg("the C standard's sample rand, 31 bits", 1103515245, 12345, 2**31),
    _lcg("the C standard's sample rand, 64 bits", 1103515245, 12345, 2**64),
    _lcg("Borland C rand", 22695477, 1, 2**32),
    _lcg("Borland Delphi Random", 134775813, 1, 2**32),
    _lcg("the Numerical Recipes LCG", 1664525, 1013904223, 2**32),
    _lcg("MINSTD (16807)", 16807, 0, 2**31 - 1),
    _lcg("MINSTD (48271)", 48271, 0, 2**31 - 1),
    _lcg("java.util.Random", 0x5DEECE66D, 11, 2**48),
    _lcg("splitmix64", 1, 0x9E3779B97F4A7C15, 2**64),
    _lcg("PCG with its default increment", _PCG_MULTIPLIER, 1442695040888963407, 2**64),
    _xorshift("xorshift32", 32, 13, -17, 5),
    _xorshift("xorshift64", 64, 13, -7, 17),
    _xorshift("xorshift64*", 64, -12, 25, -27),
    Generator("xorshift128", 32, _xorshift128, 4),
    Generator("xorshift128", 32, lambda state: _xorshift128(state[::-1])[::-1], 4),
    _xorshift128_plus(23, 17, 26),
    _xorshift128_plus(23, 18, 5),
    _xoroshiro128(24, 16, 37),
    _xoroshiro128(49, 21, 28),
    _xoroshiro128(55, 14, 36),
    _xoshiro(32, 9, 11),
    _xoshiro(64, 17, 45),
    Generator("PCG", 64, lambda s: (s[0] * _PCG_MULTIPLIER + (s[1] | 1) & _U64, s[1]), 2),
]


def register_generator(
    name: str, step: Callable[[State], State], *, bits: int = 32, words: int = 1
) -> None:
    """Teach findings a random generator, so that they can count its draws.

    `name` is what a finding calls it, and replaces an earlier generator of that name. `step`
    takes a state and gives the state after one draw, which is then cut to `bits` bits.

    >>> dl.register_generator("house LCG", lambda state: state * 69069 + 1)

    A state of several `words` is a tuple, in the order in which the log has them. Each word has
    `bits` bits.

    >>> dl.register_generator("pair", lambda s: (s[1], s[0] + s[1] + 7), bits=64, words=2)

    An index into a table of random numbers is a state too:

    >>> dl.register_generator("our table", lambda index: (index + 1) % 55)
    """
    if not 1 <= bits <= 64:
        raise UsageError(f"bits must be from 1 to 64, not {bits}")
    if words < 1:
        raise UsageError(f"words must be 1 or more, not {words}")
    mask = (1 << bits) - 1

    def masked(state: State) -> State:
        after = step(state)
        return int(after) & mask if words == 1 else tuple(int(word) & mask for word in after)

    if words > 1 and len(found := masked((1,) * words)) != words:
        raise UsageError(f"step must give {words} words, not {len(found)}")
    generator = Generator(name, bits, masked, words, registered=True)
    GENERATORS[:] = [generator, *(known for known in GENERATORS if known.name != name)]
