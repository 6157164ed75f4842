"""A random generator that was drawn from more or less often, or that steps differently."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from statistics import median_low
from typing import Any

from detlab.core.text import count
from detlab.explain.causes.misplaced import shift
from detlab.explain.causes.registry import Claim, cause
from detlab.explain.chance import NEARLY_ALL, convincing, hits_of
from detlab.explain.lcg import Lcg, infer
from detlab.explain.rng import GENERATORS, MAX_DRAWS, Generator, State
from detlab.explain.sample import Sample
from detlab.judge.paths import Path
from detlab.judge.types import NOTE

States = tuple[State, State, State]
"""Before, or None where the sides do not start alike; the original's; and ours."""
Draws = tuple[int, int]

_FEW_DRAWS, _MOST_STATES, _ROWS_AROUND, _TWISTER_WORDS = 64, 24, 8, 624
_RANDOM = re.compile(r"(?i:(?<![a-z])[a-z]?(?:rng|rnd|rand(?!all)))|Rng|Rnd|Rand|RNG")
_TWISTER = re.compile(r"twister|(?<![a-z])mt(?:i|19937)?(?![a-z])", re.IGNORECASE)
_HEX = re.compile(r"(?:[0-9a-f]{2}){1,64}")


def is_named_random(name: str) -> bool:
    return bool(_RANDOM.search(name) or _TWISTER.search(name))


def _drew(draws: Sequence[Draws], s: Sample, unit: str = "random draw") -> str:
    if s.field.context.carries_state or s.before[0][0] is None:
        lead = draws[0][1] - draws[0][0]
        way = "ahead of" if lead > 0 else "behind"
        when = " at first" if len(set(draws)) > 1 else ""
        return f"Ours is {count(abs(lead), unit)} {way} the original{when}."
    (orig, ours), times = Counter(draws).most_common(1)[0]
    if times < len(draws) and len(leads := {b - a for a, b in draws}) == 1:
        way = "more" if (lead := leads.pop()) > 0 else "fewer"
        return f"Ours makes {count(abs(lead), unit)} {way} than the original."
    usually = "" if times == len(draws) else " most often"
    return f"Ours{usually} makes {count(ours, unit)} where the original makes {orig}."


def _draws(between: Callable[[State, State], int | None], states: States) -> Draws | None:
    """How often each side drew since `before`, or else since the state of the one behind."""
    before, orig, ours = states
    if before is not None:
        if (theirs := between(before, orig)) is None or (own := between(before, ours)) is None:
            return None
        return theirs, own
    if ahead := between(orig, ours):
        return 0, ahead
    return (behind, 0) if (behind := between(ours, orig)) else None


def _counted(between: Callable[[State, State], int | None], states: list[States]) -> list[Draws]:
    """The draws in each row that shows them, or nothing unless nearly all do."""
    found: list[Draws | None] = []
    for own in states:
        found.append(_draws(between, own))
        if found.count(None) > (1 - NEARLY_ALL) * len(states) + 1e-9:
            return []
    return [draws for draws in found if draws]


def _own_states(s: Sample) -> list[States]:
    """The field's values as unsigned integers, or as bytes."""

    def state(value: Any) -> State:
        if s.field.whole:
            return value % (1 << s.field.width) if isinstance(value, int) else None
        return bytes.fromhex(value) if isinstance(value, str) and _HEX.fullmatch(value) else None

    if not s.field.whole and state(s.orig[0]) is None:
        return []
    before = [None if s.field.context.carries_state else orig for orig, _ in s.before]
    found = [(state(b), state(x), state(y)) for b, x, y in zip(before, s.orig, s.ours, strict=True)]
    return [states for states in found if None not in states[1:]][:_MOST_STATES]


def _in_words(data: bytes | None, words: int) -> State:
    if data is None:
        return None
    size = len(data) // words
    found = [int.from_bytes(data[size * n : size * (n + 1)], "little") for n in range(words)]
    return found[0] if words == 1 else tuple(found)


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
    field = s.field
    rows = list(islice(dict.fromkeys(s.rows), _MOST_STATES))
    for row, leaves in zip(rows, field.opened.rows(rows), strict=True):
        before = [leaves.get(field.context.before(path) or Path()) for path in paths]
        sides = before, *zip(*field.opened.both([row] * len(paths), paths), strict=True)
        a, b, c = (
            tuple(x % (1 << field.width) for x in side)
            if all(type(x) is int for x in side)
            else None
            for side in sides
        )
        if b and c:
            yield a, b, c


def _readings(s: Sample, own: list[States], bits: int, words: int) -> Iterator[list[States]]:
    """The ways to read the field as the state of such a generator."""
    if not s.field.whole:
        sizes = {len(state) for states in own for state in states if state is not None}
        if len(sizes) == 1 and 0 <= 8 * sizes.pop() - bits * words <= 16 * (words == 1):
            yield [
                (_in_words(a, words), _in_words(b, words), _in_words(c, words)) for a, b, c in own
            ]
    elif words == 1:
        yield own
    elif s.field.thorough:
        yield from (list(_window_states(s, paths)) for paths in _windows(s, words))


def _candidates(s: Sample) -> list[Generator]:
    """The generators whose states are about as wide as the field's values."""
    field = s.field
    found = [g for g in GENERATORS if field.thorough or g.orbit or g.registered]
    if not field.whole:
        return found if field.kind == NOTE else []
    widest = max(map(abs, s.orig + s.ours)).bit_length()
    return [g for g in found if g.bits <= field.width and (g.registered or widest >= g.bits - 12)]


@cause("rng_draws", 10, fewest=1)
def known_generator(sample: Sample) -> Claim | None:
    generators = _candidates(s := sample.few)
    if not generators or not (own := _own_states(s)):
        return None
    readings: dict[tuple[int, int], list[list[States]]] = {}
    for generator in generators:
        if (shape := (generator.bits, generator.words)) not in readings:
            readings[shape] = list(filter(None, _readings(s, own, *shape)))
        nearby = partial(generator.draws, most=MAX_DRAWS if generator.registered else _FEW_DRAWS)
        for states in readings[shape]:
            if not any(_draws(nearby, one) for one in states[:2]):
                continue
            if draws := _counted(generator.draws, states):
                luck = (max(map(max, draws)) + 1) / generator.period(states[0][1])
                if luck < 1e-6 or convincing(len(draws), len(states), luck):
                    what = f"{_drew(draws, s)} The generator is {generator.name}."
                    return Claim(what, len(draws), len(states))
    return None


def _leaps(s: Sample) -> list[tuple[int, int, int]]:
    """Before, the original's state and ours, if the original leaps about as a generator does."""
    if not s.field.whole:
        own = _own_states(s)
        rows = [tuple(_in_words(state, 1) for state in states) for states in own]
    else:
        rows = list(zip((orig for orig, _ in s.before), s.orig, s.ours, strict=True))
        rows = [tuple(x % (1 << s.field.width) for x in row) for row in rows if type(row[0]) is int]
    found = [(a, b, c) for a, b, c in rows[:_MOST_STATES] if a is not None]
    leaps = [max(abs(before - orig), abs(before - ours)) for before, orig, ours in found]
    return found if found and median_low(leaps) > max(map(max, found)) / 16 >= 8 else []


def _by_lcg(lcg: Lcg) -> tuple[Callable[[State, State], int | None], float]:
    """Counts its steps between two states, and says how often that would succeed by luck."""
    most = min(_FEW_DRAWS, lcg.modulus // 32)
    return partial(Generator("", 64, lcg.step).draws, most=most), most / lcg.modulus


def _fitting(moves: list[tuple[int, int]]) -> Lcg | None:
    """A generator that makes nearly all of the moves, each in a few steps."""
    for lcg in infer(moves):
        between, luck = _by_lcg(lcg)
        distinct = {move for move in moves if move[0] != move[1]}
        hits = hits_of((between(*move) for move in distinct), len(distinct))
        if convincing(hits, len(distinct), luck, fitted=3):
            return lcg
    return None


@cause("rng_draws", 12, costly=True)
def inferred_generator(sample: Sample) -> Claim | None:
    rows = _leaps(s := sample.few)
    theirs, alone = [row[:2] for row in rows], s.field.context.carries_state
    states: list[States] = [(None if alone else before, *after) for before, *after in rows]
    # Each side may draw several times a row, and then one draw is what lies between them.
    kinds = (0, 1), (0, 2), (1, 2), (2, 1)
    found = []
    for lcg in dict.fromkeys(g for a, b in kinds for g in infer([(r[a], r[b]) for r in rows])):
        between, luck = _by_lcg(lcg)
        if hits_of((between(*move) is not None for move in theirs), len(theirs)):
            draws = _counted(between, states)
            distinct = len(set(rows))
            if convincing(distinct - len(rows) + len(draws), distinct, luck, fitted=2):
                found.append((len(draws), -lcg.multiplier, draws, lcg))
    if not found:
        return None
    *_, draws, lcg = max(found)
    what = f"{_drew(draws, s)} The values show the generator, or several steps of it: {lcg}."
    return Claim(what, len(draws), len(rows))


@cause("rng_constants", 25, costly=True)
def other_constants(sample: Sample) -> Claim | None:
    rows = _leaps(s := sample.few)
    if not (theirs := _fitting([row[:2] for row in rows])):
        return None
    moves = [(before, ours) for before, _, ours in rows]
    if s.field.context.carries_state:
        known = zip(s.before, s.ours, strict=True)
        moves = [(b % theirs.modulus, x % theirs.modulus) for (_, b), x in known if type(b) is int]
    if not (own := _fitting(moves)) or own == theirs:
        return None
    hits = sum(_by_lcg(own)[0](*move) is not None for move in moves)
    return Claim(f"Our generator steps by {own}, the original's by {theirs}.", hits, len(moves))


@cause("rng_draws", 22, costly=True)
def states_seen(sample: Sample) -> Claim | None:
    """Ours is a state that the original passes through in the calls nearby, in any hook."""
    s, context = sample.few, sample.field.context
    rows = [] if context.carries_state else _leaps(s)
    if not rows or not (
        1 << 24 <= (top := max(map(max, rows))) < 16 * median_low(abs(b - c) for _, b, c in rows)
    ):
        return None
    following = defaultdict(set)
    last, width = len(s.field.table.group_of) - 1, s.field.width
    near = range(-_ROWS_AROUND, _ROWS_AROUND + 1)
    rows = rows[: _MOST_STATES // 2]
    for leaves in s.field.opened.rows(
        {min(r + d, last) for r in s.rows[: len(rows)] for d in near}
    ):
        for path, after in leaves.items():
            if path[-1] == s.paths[0][-1] and (
                before := leaves.get(context.before(path) or Path())
            ) not in (None, after):
                following[_state(before, width)].add(_state(after, width))

    def between(start: State, end: State) -> int | None:
        """By the longest way, which leaves out no state that a call logged."""
        reached, found = {start}, None
        for steps in range(4 * _ROWS_AROUND):
            found = steps if end in reached else found
            reached = set().union(*(following.get(state, ()) for state in reached))
        return found

    draws = _counted(between, list(rows))
    if not convincing(len(draws), len(rows), _FEW_DRAWS / top):
        return None
    how = "Steps are counted along the states that the original is seen to pass through."
    return Claim(f"{_drew(draws, s, 'random step')} {how}", len(draws), len(rows))


def _state(value: Any, width: int) -> State:
    if isinstance(value, str) and _HEX.fullmatch(value):
        return _in_words(bytes.fromhex(value), 1)
    return value % (1 << width) if isinstance(value, int) else value


@cause("rng_draws", 14)
def table_index(sample: Sample) -> Claim | None:
    """An index looks like any counter, so its name or a Twister's 624 words must vouch for it."""
    field = sample.field
    if not field.whole or field.context.carries_state or not 0 <= sample.orig[0] < 1 << 16:
        return None
    s, name = sample.few, field.diffs.field
    if not is_named_random(name) and not s.hits(lambda a, b: 0 <= b <= _TWISTER_WORDS + 1 >= a):
        return None
    states = [own for own in _own_states(s) if own[0] is not None]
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
    period = _TWISTER_WORDS if twister else period if wraps else 4 * max(top, _FEW_DRAWS)
    most = min(_FEW_DRAWS, period // 4)

    def between(start: int, end: int) -> int | None:
        return steps if (steps := (end - min(start, period)) % period) <= most else None

    draws = _counted(between, states)
    if not convincing(len(draws), len(states), 0.25 if wraps or twister else 0.5):
        return None
    what = "a Mersenne Twister's index" if twister else "an index into a table of random numbers"
    why = "" if twister else ", as its name suggests"
    return Claim(f"{_drew(draws, s)} It moves like {what}{why}.", len(draws), len(states))


@cause("rng_draws", 16, whole_run=False, costly=True)
def shifted_draws(s: Sample) -> Claim | None:
    name = f"{s.field.table.groups[s.field.diffs.group]} {s.field.diffs.field}"
    if not is_named_random(name) or not (found := shift(s)):
        return None
    draws, way = count(abs(found[0]), "draw"), "ahead" if found[0] > 0 else "behind"
    return Claim(f"The same random values reach other callers: ours is {draws} {way}.", *found[1:])
