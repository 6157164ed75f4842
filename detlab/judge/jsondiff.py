"""Structural differences between two JSON documents.

Both sides stay as text, and are opened one level at a time only where their text differs. Equal
subtrees cost a byte comparison, and Python's `True == 1 == 1.0` never gets a say.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec import Raw

from detlab.judge.json_text import MAX_DEPTH, REFUSALS, TooDeepError, open_level, parse_json
from detlab.judge.judge import Judge
from detlab.judge.pairs import Pairs
from detlab.judge.paths import Key, Path
from detlab.judge.sets import Outline, partners
from detlab.judge.tolerance import Policy
from detlab.judge.types import CODE, I64_MAX, I64_MIN, JSON_SAFE, NOTE, is_float

_decode = msgspec.json.Decoder().decode
_encode_sorted = msgspec.json.Encoder(order="sorted").encode
_SMALL = 24, 8192
_ROOT, _EXACT = Path(), Policy()
_NUMBER_CODES = {
    (int, int): CODE["json int"],
    (float, float): CODE["json float"],
    (int, float): CODE["json int, float"],
    (float, int): CODE["json float, int"],
}


class Difference(NamedTuple):
    """`orig` and `ours` are JSON text, or None for a side that lacks the path."""

    path: Path
    why: str
    orig: Raw | None
    ours: Raw | None

    def numbers(self) -> tuple[int, Any, Any] | None:
        """The type's code and both values, if they are numbers that a column holds exactly."""
        if self.orig is None or self.ours is None or self.why == "len":
            return None
        x, y = open_level(self.orig), open_level(self.ours)
        code = _NUMBER_CODES.get((type(x), type(y)))
        return (code, x, y) if code and _fits(x, y) else None


def _fits(x: float, y: float) -> bool:
    if type(x) is type(y):
        return type(x) is float or (min(x, y) >= I64_MIN and max(x, y) <= I64_MAX)
    whole = x if type(x) is int else y
    return abs(whole) <= JSON_SAFE or (abs(whole) < 2**1000 and float(whole) == whole)


def differences(
    orig: Raw, ours: Raw, path: Path = _ROOT, policy: Policy = _EXACT, depth: int = 0
) -> Iterator[Difference]:
    """Each place where the documents are not identical, in the original's order.

    The policy only chooses the partners in unordered arrays. `judged` applies the rest of it.
    """
    if depth > MAX_DEPTH:
        raise TooDeepError
    a, b = open_level(orig), open_level(ours)
    if type(a) is not type(b):
        yield Difference(path, "type", orig, ours)
    elif isinstance(a, dict):
        for key, member in a.items():
            if key not in b:
                yield Difference(path.child(Key(key)), "missing", member, None)
            elif member != b[key]:
                yield from differences(member, b[key], path.child(Key(key)), policy, depth + 1)
        yield from (Difference(path.child(Key(k)), "extra", None, b[k]) for k in b if k not in a)
    elif isinstance(a, list):
        if len(a) != len(b):
            yield Difference(path, "len", orig, ours)
        if path.matches(policy.unordered):
            b = _partnered(a, b, path, policy) if len(a) == len(b) else []
        for index, (x, y) in enumerate(zip(a, b, strict=False)):
            if x != y and not _respelled(x, y):
                yield from differences(x, y, path.child(index), policy, depth + 1)
    elif a != b or (isinstance(a, float) and _unlike(a, b, orig, ours)):
        yield Difference(path, "exact", orig, ours)


def _partnered(a: list[Raw], b: list[Raw], path: Path, policy: Policy) -> list[Raw]:
    def agree(i: int, j: int) -> bool:
        return not judged(a[i], b[j], policy, path.child(i)).failing

    orig, ours = (list(map(parse_json, side)) for side in (a, b))
    return [b[j] for j in partners(orig, ours, path.child(...), Outline(policy), agree)]


class Judged(NamedTuple):
    failing: list[Difference]
    tolerated: int
    ignored: int


def judged(orig: Raw, ours: Raw, policy: Policy, path: Path = _ROOT) -> Judged:
    """The differences that the policy does not excuse, and how many it does."""
    return weighed(list(differences(orig, ours, path, policy)), policy)


def weighed(found: list[Difference], policy: Policy) -> Judged:
    """`judged`, for differences that are already found."""
    kept = [d for d in found if not d.path.is_under(policy.ignore)]
    ignored = len(found) - len(kept)
    if not policy.ftol and policy.ftol_kind != "numeric":
        return Judged(kept, 0, ignored)
    flat = [cell for d in kept for cell in (0, *(d.numbers() or (NOTE, 0, 0)))]
    pairs = Pairs.from_flat(flat, np.zeros(len(kept), np.intp))
    failed = Judge(pairs, pairs.row).failures([policy])
    whys = np.where(is_float(pairs.kind) & (policy.ftol > 0), "ftol", "exact").tolist()
    failing = [
        d._replace(why=why) if d.why == "exact" else d
        for d, why, fails in zip(kept, whys, failed.tolist(), strict=True)
        if fails
    ]
    return Judged(failing, len(kept) - len(failing), ignored)


def _unlike(a: float, b: float, orig: Raw, ours: Raw) -> bool:
    """For floats that compare equal: zeros of two signs, or two numbers too large to hold."""
    return repr(a) != repr(b) or (math.isinf(a) and orig != ours)


def _respelled(x: Raw, y: Raw) -> bool:
    """Spares the walk through small members that differ only in the order of their keys."""
    if not _SMALL[0] < len(x) == len(y) < _SMALL[1]:
        return False
    try:
        return _encode_sorted(_decode(x)) == _encode_sorted(_decode(y))
    except REFUSALS:
        return False
