"""Chooses which element of one multiset to compare with which of the other.

Only the pairing is decided here. The verdict comes from walking and judging the chosen pairs, so
a poor choice could show a false difference but never hide a real one.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from detlab.core.arrays import Array, ranges
from detlab.judge.floats import FloatPairs
from detlab.judge.paths import Key, Path, Step
from detlab.judge.tolerance import Policy
from detlab.judge.types import JSON_SAFE

MAX_CANDIDATES = 20_000_000
MAX_NESTED_CANDIDATES = 100_000
_SEARCH_FROM = 64
_NUMBER = itemgetter(1)


class Outline:
    """Writes values as canonical text, which is equal for values that may agree.

    Under a tolerance the floats are left out of the text and collected in `floats`.
    """

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.floats: list[tuple[bool, float]] = []
        self.loose = False
        """Set when close `floats` do not prove agreement, as in a set inside the set."""

    def text(self, value: Any, path: Path) -> str:
        """Of parsed JSON. A subclass may take other values."""
        if isinstance(value, dict):
            return self._members(((Key(k), value[k]) for k in sorted(value)), path)
        if isinstance(value, list):
            return self._elements(value, path, unordered=path.matches(self.policy.unordered))
        if type(value) is int and self.policy.ftol_kind == "numeric" and abs(value) <= JSON_SAFE:
            self.loose = True
            return self._float(float(value), True)
        return self._float(value, True) if type(value) is float else repr(value)

    def _member(self, value: Any, path: Path, step: Step) -> str:
        if self.policy.ignore or self.policy.unordered:  # else no path is looked at
            path = path.child(step)
        return "" if path.is_under(self.policy.ignore) else f"{step!r}:{self.text(value, path)},"

    def _members(self, members: Iterable[tuple[Step, Any]], path: Path) -> str:
        return f"{{{''.join(self._member(member, path, step) for step, member in members)}}}"

    def _elements(self, elements: Iterable[Any], path: Path, *, unordered: bool) -> str:
        start = len(self.floats)
        texts = [self._member(element, path, ...) for element in elements]
        if unordered:
            texts.sort()
            self.floats[start:] = sorted(self.floats[start:])
            self.loose |= len(self.floats) - start > 1
        return f"[{''.join(texts)}]"

    def _float(self, number: float, single: bool) -> str:
        if not self.policy.ftol or not math.isfinite(number):
            return repr(number + 0.0)  # -0.0 + 0.0 is 0.0
        self.floats.append((single, number))
        return "~"


_Element = tuple[Any, ...]
"""Its floats and then its position, flat so that it sorts quickly."""


def partners(
    orig: Sequence[Any],
    ours: Sequence[Any],
    path: Path,
    outline: Outline,
    agree: Callable[[int, int], bool],
) -> list[int]:
    """For each element of `orig`, its partner's position in the equally long `ours`.

    `path` is that of the elements, and `agree` judges two of them by their positions.
    """
    policy, inner = outline.policy, path.folded()
    buckets: dict[str, tuple[list[_Element], list[_Element], list[tuple[bool, float]]]] = {}
    for side, members in enumerate((orig, ours)):
        for position, member in enumerate(members):
            floats = outline.floats = []
            if (bucket := buckets.get(text := outline.text(member, inner))) is None:
                bucket = buckets[text] = [], [], floats
            own = bucket[1] if side else bucket[0]
            own.append((*map(_NUMBER, floats), position) if floats else (position,))
    chosen: dict[int, int] = {}
    for a, b, floats in buckets.values():
        if len(a) > 1 or len(b) > 1:
            a.sort()
            b.sort()
            if a and b and floats:
                singles = [single for single, _ in floats]
                for i, j in _match(a, b, singles, policy, agree if outline.loose else None):
                    chosen[a[i][-1]] = b[j][-1]
                continue
        for x, y in zip(a, b, strict=False):
            chosen[x[-1]] = y[-1]
    if len(chosen) < len(orig):
        # Those without a partner are set side by side in sorted order, to show where they differ.
        taken, ordered = set(chosen.values()), [buckets[key] for key in sorted(buckets)]
        alone = [x[-1] for a, _, _ in ordered for x in a if x[-1] not in chosen]
        spare = [y[-1] for _, b, _ in ordered for y in b if y[-1] not in taken]
        chosen |= dict(zip(alone, spare, strict=True))
    return [chosen[position] for position in range(len(orig))]


def _match(
    a: list[_Element],
    b: list[_Element],
    singles: list[bool],
    policy: Policy,
    agree: Callable[[int, int], bool] | None,
) -> Iterator[tuple[int, int]]:
    """A largest pairing within tolerance of two sorted lists that differ only in their floats."""
    x: Array = np.array(a)[:, :-1]
    y: Array = np.array(b)[:, :-1]

    def close(i: Array, j: Array, columns: Sequence[int] = range(len(singles))) -> Array:
        passed = np.ones(len(i), bool)
        for column in columns:
            pairs = FloatPairs(x[i, column], y[j, column], np.array(singles[column]))
            passed &= pairs.within(policy.ftol, policy.ftol_kind)
        return passed

    def verified(i: Array, j: Array) -> Array:
        passed = close(i, j)
        if agree is not None:
            if passed.sum() > MAX_NESTED_CANDIDATES:
                raise _too_many(MAX_NESTED_CANDIDATES)
            for k in np.flatnonzero(passed):
                passed[k] = agree(a[i[k]][-1], b[j[k]][-1])
        return passed

    in_order = np.arange(min(len(a), len(b)))
    if verified(in_order, in_order).all():
        return zip(in_order.tolist(), in_order.tolist(), strict=True)
    # Past 100 %, the values within a relative tolerance are no longer one interval.
    intervals = policy.ftol_kind != "rel" or policy.ftol < 1
    column = int(np.argmax([len(np.unique(values)) for values in y.T]))
    if intervals and len(singles) == 1 and agree is None:
        low, high = _windows(x[:, 0], y[:, 0], close)
        return _match_in_line(low, high)
    twins_a, twins_b = (_twins(values, merge=agree is None) for values in (x, y))
    twins_b.sort(key=lambda group: y[group[0], column])
    firsts_a, firsts_b = (np.array([group[0] for group in twins]) for twins in (twins_a, twins_b))
    low, high = np.zeros(len(firsts_a), int), np.full(len(firsts_a), len(firsts_b))
    if intervals and len(firsts_b) > _SEARCH_FROM:
        low, high = _windows(
            x[firsts_a, column],
            y[firsts_b, column],
            lambda i, j: close(firsts_a[i], firsts_b[j], [column]),
        )
    widths = high - low
    if widths.sum() > MAX_CANDIDATES:
        raise _too_many(MAX_CANDIDATES)
    i = np.repeat(np.arange(len(firsts_a)), widths)
    j = ranges(low, high)
    edges = verified(firsts_a[i], firsts_b[j])
    return _match_by_flow(twins_a, twins_b, i[edges], j[edges])


def _too_many(limit: int) -> ValueError:
    return ValueError(
        f"a set has over {limit:,} possible pairings within tolerance, which is the limit; "
        "give its elements an exact field, or tighten the tolerance"
    )


def _twins(values: Array, *, merge: bool) -> list[list[int]]:
    groups = defaultdict(list)
    for position, row in enumerate(values):
        groups[row.tobytes() if merge else position].append(position)
    return list(groups.values())


def _windows(x: Array, y: Array, close: Callable[[Array, Array], Array]) -> tuple[Array, Array]:
    """For each x, the stretch of the sorted y that is close to it."""
    every = np.arange(len(x))

    def first_where(holds: Callable[[Array], Array]) -> Array:
        low, high = np.zeros(len(x), int), np.full(len(x), len(y))
        while (searching := low < high).any():
            middle = (low + high) // 2
            found = holds(np.minimum(middle, len(y) - 1))
            low, high = np.where(searching & ~found, middle + 1, low), np.where(found, middle, high)
        return low

    return (
        first_where(lambda j: (y[j] >= x) | close(every, j)),
        first_where(lambda j: (y[j] > x) & ~close(every, j)),
    )


def _match_in_line(low: Array, high: Array) -> Iterator[tuple[int, int]]:
    free = 0
    for i, (first, stop) in enumerate(zip(low.tolist(), high.tolist(), strict=True)):
        free = max(free, first)
        if free < stop:
            yield i, free
            free += 1


def _match_by_flow(
    twins_a: list[list[int]], twins_b: list[list[int]], i: Array, j: Array
) -> Iterator[tuple[int, int]]:
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import maximum_flow

    left, right = len(twins_a), len(twins_b)
    source, sink = left + right, left + right + 1
    sizes_a, sizes_b = (np.array(list(map(len, twins))) for twins in (twins_a, twins_b))
    tails = np.concatenate([np.full(left, source), i, np.arange(left, source)])
    heads = np.concatenate([np.arange(left), left + j, np.full(right, sink)])
    capacity = np.concatenate([sizes_a, sizes_a[i], sizes_b]).astype(np.int32)
    ends = (tails.astype(np.int32), heads.astype(np.int32))
    graph = csr_array((capacity, ends), shape=(sink + 1, sink + 1))
    flow = maximum_flow(graph, source, sink).flow[:left, left:source].tocoo()
    for row, column, amount in zip(flow.row, flow.col, flow.data, strict=True):
        for _ in range(amount):
            yield twins_a[row].pop(), twins_b[column].pop()
