"""Infers the constants of a linear congruential generator from states that follow each other."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations, islice
from typing import NamedTuple

Move = tuple[int, int]
"""A state, and a later one."""
_MOST_MOVES, _MOST_LIFTS, _RUN = 12, 16, 6


class Lcg(NamedTuple):
    multiplier: int
    increment: int
    modulus: int

    def step(self, state: int) -> int:
        return (state * self.multiplier + self.increment) % self.modulus

    @property
    def is_cyclic(self) -> bool:
        """Whether every state comes round again, as in any sound generator."""
        return math.gcd(self.multiplier, self.modulus) == 1

    def __str__(self) -> str:
        power = self.modulus.bit_length() - 1
        modulus = f"2^{power}" if self.modulus == 1 << power else self.modulus
        return f"(x * {self.multiplier} + {self.increment}) mod {modulus}"


def _moduli(moves: Sequence[Move], largest: int) -> set[int]:
    """The next power of two, and what divides the determinants of each short run of moves."""
    found = {1 << largest.bit_length()}
    for start in range(0, len(moves) - _RUN + 1, 2):
        (x0, y0), *rest = moves[start : start + _RUN]
        areas = (
            (a - x0) * (d - y0) - (c - x0) * (b - y0) for (a, b), (c, d) in combinations(rest, 2)
        )
        if largest < (modulus := math.gcd(*areas)) <= 4 * largest:
            found.add(modulus)
    return found


def _through(one: Move, other: Move, modulus: int) -> Iterator[Lcg]:
    """The generators that make both moves in one step."""
    run, rise = one[0] - other[0], one[1] - other[1]
    shared = math.gcd(run, modulus)
    if shared <= _MOST_LIFTS and rise % shared == 0:
        part = modulus // shared
        least = rise // shared * pow(run // shared, -1, part) % part
        for multiplier in range(least, modulus, part):
            yield Lcg(multiplier, (one[1] - multiplier * one[0]) % modulus, modulus)


def infer(moves: Sequence[Move]) -> list[Lcg]:
    """The generators that make the most of these moves in one step, and at least three."""
    moves = list(islice(dict.fromkeys(move for move in moves if move[0] != move[1]), _MOST_MOVES))
    if len(moves) < 3:
        return []
    votes = Counter(
        lcg
        for modulus in _moduli(moves, max(map(max, moves)))
        for one, other in combinations(moves, 2)
        for lcg in _through(one, other, modulus)
    )
    # A counter, a doubling and a negation are such maps too, but no random generators.
    return [
        lcg
        for lcg, times in votes.most_common(_MOST_LIFTS)
        if times >= 3
        and 5 <= lcg.multiplier % max(lcg.modulus // _MOST_LIFTS, 256) < lcg.modulus - 1
    ]
