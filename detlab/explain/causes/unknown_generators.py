"""Random generators that are on no list, as far as the values themselves show them."""

from functools import partial
from statistics import median_low

from detlab.explain.causes.registry import Claim, cause
from detlab.explain.causes.states import (
    FEW_DRAWS,
    MOST_STATES,
    Between,
    States,
    counted,
    drew,
    in_words,
    own_states,
    unsigned_modulus,
)
from detlab.explain.chance import convincing, hits_of
from detlab.explain.lcg import Lcg, infer
from detlab.explain.rng import Generator, State
from detlab.explain.sample import Sample

_ROWS_AROUND = 8


def _leaps(s: Sample) -> list[tuple[int, int, int]]:
    """Before, the original's state and ours, if the original leaps about as a generator does."""
    if not s.field.whole:
        own = own_states(s)
        rows = [tuple(in_words(state, 1) for state in states) for states in own]
    else:
        rows = list(zip((orig for orig, _ in s.before), s.orig, s.ours, strict=True))
        modulus = unsigned_modulus(s)
        rows = [tuple(x % modulus for x in row) for row in rows if type(row[0]) is int]
    found = [(a, b, c) for a, b, c in rows[:MOST_STATES] if a is not None]
    if not found or (top := max(map(max, found))) < 128:
        return []
    leaps = [
        max(_apart(before, orig, top), _apart(before, ours, top)) for before, orig, ours in found
    ]
    return found if median_low(leaps) > top / 16 else []


def _apart(a: int, b: int, top: int) -> int:
    """The shorter way round, so that -1 and 0 are neighbours."""
    return min(abs(a - b), top - abs(a - b))


def _by_lcg(lcg: Lcg) -> tuple[Between, float]:
    """Counts its steps between two states, and says how often that would succeed by luck."""
    most = min(FEW_DRAWS, lcg.modulus // 32)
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
        follows = (between(*move) is not None for move in theirs)
        if lcg.is_cyclic and hits_of(follows, len(theirs)):
            draws = counted(between, states)
            distinct = len(set(rows))
            if convincing(distinct - len(rows) + len(draws), distinct, luck, fitted=2):
                found.append((len(draws), -lcg.multiplier, draws, lcg))
    if not found:
        return None
    *_, draws, lcg = max(found)
    what = f"{drew(draws, s)} The values show the generator, or several steps of it: {lcg}."
    return Claim(what, len(draws), len(rows))


@cause("rng_constants", 67, costly=True)
def other_constants(sample: Sample) -> Claim | None:
    rows = _leaps(s := sample.few)
    if not (theirs := _fitting([row[:2] for row in rows])) or not theirs.is_cyclic:
        return None
    moves = [(before, ours) for before, _, ours in rows]
    if s.field.context.carries_state:
        known = zip(s.before, s.ours, strict=True)
        moves = [(b % theirs.modulus, x % theirs.modulus) for (_, b), x in known if type(b) is int]
    if not (own := _fitting(moves)) or own == theirs:
        return None
    hits = sum(_by_lcg(own)[0](*move) is not None for move in moves)
    what = f"{s.sides.ours} steps by {own}, {s.sides.orig} by {theirs}."
    return Claim(what, hits, len(moves))


@cause("rng_draws", 22, costly=True)
def states_seen(sample: Sample) -> Claim | None:
    """Ours is a state that the original passes through in the calls nearby, in any hook."""
    s, opened = sample.few.take(range(min(len(sample.few), MOST_STATES // 2))), sample.field.opened
    if opened.context.carries_state or not (rows := _leaps(s)):
        return None
    top = max(map(max, rows))
    if not 1 << 16 <= top < 16 * median_low(_apart(orig, ours, top) for _, orig, ours in rows):
        return None
    # One word of a state that shifts its words along is no state of its own.
    if any(
        orig in opened.moves(row) or before in opened.moves(row).values()
        for row, orig, (before, _) in zip(s.rows, s.orig, s.before, strict=True)
        if before != orig
    ):
        return None
    near = {row + step for row in s.rows for step in range(-_ROWS_AROUND, _ROWS_AROUND + 1)}
    near_rows = [row for row in near if 0 <= row < len(opened.table.group_of)]
    opened.rows(near_rows)  # in one go
    moves = list(map(opened.moves, near_rows))

    def between(start: State, end: State) -> int | None:
        """By the longest way, which leaves out no state that a call logged."""
        reached, found = {start}, None
        for steps in range(4 * _ROWS_AROUND):
            found = steps if end in reached else found
            reached = {own[state] for state in reached for own in moves if state in own}
            if start in reached:  # a generator does not come round so soon
                return None
        return found

    draws = counted(between, list(zip((b for b, _ in s.before), s.orig, s.ours, strict=True)))
    if not convincing(len(draws), len(s), FEW_DRAWS / top):
        return None
    how = "Steps are counted along the states that the original is seen to pass through."
    return Claim(f"{drew(draws, s, 'random step')} {how}", len(draws), len(s))
