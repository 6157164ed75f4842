"""Reads a field as the state of a random generator, and counts draws between states."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from detlab.core.text import count
from detlab.explain.chance import NEARLY_ALL
from detlab.explain.rng import State
from detlab.explain.sample import Sample

States = tuple[State, State, State]
"""Before, or None where the sides do not start alike; the original's; and ours."""
Draws = tuple[int, int]

Between = Callable[[State, State], int | None]
"""How many draws lead from one state to another, or None."""

FEW_DRAWS, MOST_STATES = 64, 24
_HEX = re.compile(r"(?:[0-9a-f]{2}){1,64}")


def drew(draws: Sequence[Draws], s: Sample, unit: str = "random draw") -> str:
    """The sentence that compares the sides' draws."""
    if s.field.context.carries_state or s.before[0][0] is None:
        lead = draws[0][1] - draws[0][0]
        way = "ahead of" if lead > 0 else "behind"
        when = " at first" if len(set(draws)) > 1 else ""
        return f"{s.sides.ours} is {count(abs(lead), unit)} {way} {s.sides.orig}{when}."
    (orig, ours), times = Counter(draws).most_common(1)[0]
    if times < len(draws) and len(leads := {b - a for a, b in draws}) == 1:
        way = "more" if (lead := leads.pop()) > 0 else "fewer"
        return f"{s.sides.ours} makes {count(abs(lead), unit)} {way} than {s.sides.orig}."
    usually = "" if times == len(draws) else " most often"
    own = count(ours, unit) if ours else f"no {unit}"
    return f"{s.sides.ours}{usually} makes {own} where {s.sides.orig} makes {orig or 'none'}."


def draws_in(between: Between, states: States) -> Draws | None:
    """How often each side drew since `before`, or else since the state of the one behind."""
    before, orig, ours = states
    if before is not None:
        if (theirs := between(before, orig)) is None or (own := between(before, ours)) is None:
            return None
        return theirs, own
    if ahead := between(orig, ours):
        return 0, ahead
    return (behind, 0) if (behind := between(ours, orig)) else None


def counted(between: Between, states: list[States]) -> list[Draws]:
    """The draws in each row that shows them, or nothing unless nearly all do."""
    found: list[Draws | None] = []
    for own in states:
        found.append(draws_in(between, own))
        if found.count(None) > (1 - NEARLY_ALL) * len(states) + 1e-9:
            return []
    return [draws for draws in found if draws]


def unsigned_modulus(s: Sample) -> int:
    """What makes the values unsigned. A table does not say that its integers have 32 bits."""
    return 1 << min(s.field.width, 32 if max(map(abs, s.orig + s.ours)) >> 32 == 0 else 64)


def own_states(s: Sample) -> list[States]:
    """The field's values as unsigned integers, or as bytes."""
    modulus = unsigned_modulus(s) if s.field.whole else 0

    def state(value: Any) -> State:
        if s.field.whole:
            return value % modulus if isinstance(value, int) else None
        return bytes.fromhex(value) if isinstance(value, str) and _HEX.fullmatch(value) else None

    if not s.field.whole and not s.field.holds_bytes:
        return []
    before = [None if s.field.context.carries_state else orig for orig, _ in s.before]
    found = [(state(b), state(x), state(y)) for b, x, y in zip(before, s.orig, s.ours, strict=True)]
    return [states for states in found if None not in states[1:]][:MOST_STATES]


def in_words(data: bytes | None, words: int) -> State:
    if data is None:
        return None
    size = len(data) // words
    found = [int.from_bytes(data[size * n : size * (n + 1)], "little") for n in range(words)]
    return found[0] if words == 1 else tuple(found)
