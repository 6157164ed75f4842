"""Random generators whose state can be followed from draw to draw."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from detlab.core.arrays import Array
from detlab.core.errors import UsageError

MAX_DRAWS = 1024
MT_WORDS = 624


@dataclass(frozen=True)
class Generator:
    name: str
    bits: int
    orbit: Callable[[int], Array]
    """The states after 0, 1 ... MAX_DRAWS draws."""

    def draws(self, before: int, *afters: int) -> list[int] | None:
        """How many draws lead to each state, or None if one is out of reach."""
        states, counts = self.orbit(before % (1 << self.bits)), []
        for after in afters:
            reached = states == np.uint64(after)
            if not reached.any():
                return None
            counts.append(int(reached.argmax()))
        return counts


def _follow(step: Callable[[int], int], state: int) -> Array:
    return np.array([state, *((state := step(state)) for _ in range(MAX_DRAWS))], np.uint64)


def _lcg(name: str, multiplier: int, increment: int, modulus: int) -> Generator:
    @cache
    def jumps() -> tuple[Array, Array]:
        scale = _follow(lambda x: x * multiplier % modulus, 1)
        return scale, _follow(lambda x: (x * multiplier + increment) % modulus, 0)

    def orbit(state: int) -> Array:
        scale, shift = jumps()
        states: Array = scale * np.uint64(state) + shift
        return states if modulus >> 64 else states % np.uint64(modulus)

    return Generator(name, (modulus - 1).bit_length(), orbit)


def _xorshift32(x: int) -> int:
    x ^= (x << 13) & 0xFFFFFFFF
    x ^= x >> 17
    return x ^ (x << 5) & 0xFFFFFFFF


@cache
def _xorshift32_bits() -> Array:
    return np.array([_follow(_xorshift32, 1 << bit) for bit in range(32)])


def _xorshift32_orbit(state: int) -> Array:
    # The step is linear over bits, so a state's orbit is the XOR of its bits' orbits.
    set_bits = [bit for bit in range(32) if state >> bit & 1]
    states: Array = np.bitwise_xor.reduce(_xorshift32_bits()[set_bits])
    return states


GENERATORS = [
    _lcg("MSVC rand", 214013, 2531011, 2**32),
    _lcg("MSVC rand, 31 bits", 214013, 2531011, 2**31),
    _lcg("the C standard's sample rand", 1103515245, 12345, 2**32),
    _lcg("the C standard's sample rand, 31 bits", 1103515245, 12345, 2**31),
    _lcg("the C standard's sample rand, 64 bits", 1103515245, 12345, 2**64),
    _lcg("Borland C rand", 22695477, 1, 2**32),
    _lcg("Borland Delphi Random", 134775813, 1, 2**32),
    _lcg("Numerical Recipes LCG", 1664525, 1013904223, 2**32),
    _lcg("MINSTD (16807)", 16807, 0, 2**31 - 1),
    _lcg("MINSTD (48271)", 48271, 0, 2**31 - 1),
    _lcg("java.util.Random", 0x5DEECE66D, 11, 2**48),
    _lcg("splitmix64", 1, 0x9E3779B97F4A7C15, 2**64),
    Generator("xorshift32", 32, _xorshift32_orbit),
]


def register_generator(name: str, step: Callable[[int], int], *, bits: int = 32) -> None:
    """Teach `rng_draws` a generator. `step` gives the state after one draw."""
    if not 1 <= bits <= 64:
        raise UsageError(f"bits must be from 1 to 64, not {bits}")
    mask = (1 << bits) - 1
    generator = Generator(name, bits, lambda state: _follow(lambda x: step(x) & mask, state))
    GENERATORS[:] = [generator, *(known for known in GENERATORS if known.name != name)]
