"""A known random generator, or an index into a table, was drawn from more or less often."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import islice

from detlab.explain.causes.registry import Claim, cause
from detlab.explain.causes.states import (
    FEW_DRAWS,
    MOST_STATES,
    States,
    counted,
    draws_in,
    drew,
    in_words,
    own_states,
    unsigned_modulus,
)
from detlab.explain.chance import convincing
from detlab.explain.rng import GENERATORS, MAX_DRAWS, Generator
from detlab.explain.sample import Sample
from detlab.judge.paths import Path

_TWISTER_WORDS = 624
_RANDOM = re.compile(r"(?i:(?<![a-z])[a-z]?(?:rng|rnd|rand(?!all)))|Rng|Rnd|Rand|RNG")
_TWISTER = re.compile(r"twister|(?<![a-z])mt(?:i|19937)?(?![a-z])", re.IGNORECASE)


def is_named_random(name: str) -> bool:
    return bool(_RANDOM.search(name) or _TWISTER.search(name))


def _windows(s: Sample, words: int) -> Iterator[list[Path]]:
    """Each run of that many neighbouring leaves that has the field's first diff in it."""
    path, row = s.paths[0], s.opened[0]
    paths, places = s.field.opened.order(s.rows[0])
    place = places.get(path, -1)
    for start in range(max(place - words + 1, 0), min(place, len(paths) - words) + 1):
        window = paths[start : start + words]
        if all(type(row[p]) is int and p[:-1] == path[:-1] for p in window):
            yield window


def _window_states(s: Sample, paths: list[Path]) -> Iterator[States]:
    field, modulus = s.field, unsigned_modulus(s)
    rows = list(islice(dict.fromkeys(s.rows), MOST_STATES))
    for row, leaves in zip(rows, field.opened.rows(rows), strict=True):
        before = [leaves.get(field.context.before(path) or Path()) for path in paths]
        before = [None] if field.context.carries_state else before
        sides = before, *zip(*field.opened.both([row] * len(paths), paths), strict=True)
        a, b, c = (
            tuple(x % modulus for x in side) if all(type(x) is int for x in side) else None
            for side in sides
        )
        if b and c:
            yield a, b, c


def _readings(s: Sample, own: list[States], bits: int, words: int) -> Iterator[list[States]]:
    """The ways to read the field as the state of such a generator."""
    if not s.field.whole:
        sizes = {len(state) for states in own for state in states if state is not None}
        if sizes == {words * next(size for size in (1, 2, 4, 8) if 8 * size >= bits)}:
            yield [(in_words(a, words), in_words(b, words), in_words(c, words)) for a, b, c in own]
    elif words == 1:
        yield own
    elif s.field.thorough:
        yield from (list(_window_states(s, paths)) for paths in _windows(s, words))


def _candidates(s: Sample) -> list[Generator]:
    """The generators whose states are about as wide as the field's values."""
    field = s.field
    found = [g for g in GENERATORS if field.thorough or g.orbit or g.registered]
    if not field.whole:
        return found if field.holds_bytes else []
    widest = max(map(abs, s.orig + s.ours)).bit_length()
    return [g for g in found if g.bits <= field.width and (g.registered or widest >= g.bits - 12)]


@cause("rng_draws", 10, fewest=1)
def known_generator(sample: Sample) -> Claim | None:
    generators = _candidates(s := sample.few)
    if not generators or not (own := own_states(s)):
        return None
    readings: dict[tuple[int, int], list[list[States]]] = {}
    for generator in generators:
        if (shape := (generator.bits, generator.words)) not in readings:
            readings[shape] = list(filter(None, _readings(s, own, *shape)))
        nearby = partial(generator.draws, most=MAX_DRAWS if generator.registered else FEW_DRAWS)
        for states in readings[shape]:
            if not any(draws_in(nearby, one) for one in states[:2]):
                continue
            if draws := counted(generator.draws, states):
                luck = (max(map(max, draws)) + 1) / generator.period(states[0][1])
                if luck < 1e-6 or convincing(len(draws), len(states), luck):
                    what = f"{drew(draws, s)} The generator is {generator.name}."
                    return Claim(what, len(draws), len(states))
    return None


@cause("rng_draws", 14)
def table_index(sample: Sample) -> Claim | None:
    """An index looks like any counter, so its name or a Twister's 624 words must vouch for it."""
    field = sample.field
    if not field.whole or field.context.carries_state or not 0 <= sample.orig[0] < 1 << 16:
        return None
    s, name = sample.few, field.diffs.field
    if not is_named_random(name) and not s.hits(lambda a, b: 0 <= b <= _TWISTER_WORDS + 1 >= a):
        return None
    states = [own for own in own_states(s) if own[0] is not None]
    if not states:
        return None
    top = max(map(max, states))
    wraps = any(min(orig, ours) < before for before, orig, ours in states)
    twister = top <= _TWISTER_WORDS + 1 and (
        _TWISTER.search(name)
        or (wraps and top > _TWISTER_WORDS - 8)
        or (field.thorough and any(path[-1] == _TWISTER_WORDS - 1 for path in s.opened[0]))
    )
    if not twister and not _RANDOM.search(name):
        return None
    period = 1 << top.bit_length() if (top + 8).bit_length() > top.bit_length() else top + 1
    period = _TWISTER_WORDS if twister else period if wraps else 4 * max(top, FEW_DRAWS)
    most = min(FEW_DRAWS, period // 4)

    def between(start: int, end: int) -> int | None:
        return steps if (steps := (end - min(start, period)) % period) <= most else None

    draws = counted(between, states)
    if not convincing(len(draws), len(states), 0.25 if wraps or twister else 0.5):
        return None
    what = "a Mersenne Twister's index" if twister else "an index into a table of random numbers"
    why = "" if twister else ", as its name suggests"
    return Claim(f"{drew(draws, s)} It moves like {what}{why}.", len(draws), len(states))
