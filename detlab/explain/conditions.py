"""Searches a group's inputs for a simple rule that separates diverging rows from the rest."""

import json
import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from detlab.core.arrays import Array, locate, union
from detlab.core.text import count
from detlab.explain.chance import SIGNIFICANCE, fisher
from detlab.explain.opened import Opened, Pointer, Row, Single, lottery
from detlab.judge.paths import Path
from detlab.judge.ruling import FieldDiffs

_LEAST_CAUGHT, _MOST_FALSE, _MOSTLY_CARRIED = 0.8, 0.25, 0.75
_OPERATORS = ("==", ">=", "<", "!=")
_RELATIONS = {(0,): "==", (-1,): "<", (1,): ">", (-1, 0): "<=", (0, 1): ">=", (-1, 1): "!="}
_MOST_COMPARED, _FEWEST_FOR_TWO = 10, 8
_FIRST_LOOK, _SAMPLE_BYTES, _MOST_ROWS = 24, 1 << 20, 3000
_MOST_WORK = 40_000_000
"""Values looked at, over all findings. It keeps the time linear in the size of the input."""


@dataclass(frozen=True)
class Condition:
    path: str
    op: str
    value: Any
    evidence: str = ""
    other: str | None = None
    """Another input, which stands in place of `value`."""
    also: "Condition | None" = None

    def __str__(self) -> str:
        value = self.other or json.dumps(self.value, ensure_ascii=False)
        return f"{self.path} {self.op} {value}" + (f" and {self.also}" if self.also else "")


class _Feature(NamedTuple):
    """An input, or the sign of its difference from another."""

    path: Any
    other: Any
    values: list[Any]
    """The distinct ones; ascending, if they are `ordered`."""
    ordered: bool


class _Rule(NamedTuple):
    condition: Condition
    holds: Array
    """A flag for each row."""
    caught: int
    false: int
    luck: float
    """The chance of so good a rule, among all that were tried."""


class _Inputs:
    """The inputs of some rows. Each distinct value of each feature has a number."""

    def __init__(self, rows: list[Row], is_input: Callable[[Path], bool]) -> None:
        often = Counter(path for row in rows for path in row)
        paths = [p for p, times in often.items() if 2 * times >= len(rows) and is_input(p)]
        self.features: list[_Feature] = []
        self._codes: list[list[int]] = []
        numeric = []
        for path in paths:
            column = [row.get(path) for row in rows]
            if Pointer in (kinds := set(map(type, column))):
                column = [Pointer(x != 0) if type(x) is Pointer else x for x in column]
            if self._add(path, None, column, kinds <= {int, float, Single, type(None)}):
                numeric.append((path, column))
        for (a, xs), (b, ys) in combinations(numeric[:_MOST_COMPARED], 2):
            pairs = zip(xs, ys, strict=True)
            signs = [None if x is None or y is None else (x > y) - (x < y) for x, y in pairs]
            self._add(a, b, signs, True)
        sizes = np.array([len(feature.values) for feature in self.features], np.int64)
        self.feature_of, self.stops = np.repeat(np.arange(len(sizes)), sizes), np.cumsum(sizes)
        self.starts = self.stops - sizes
        self.ordered = np.array([f.ordered for f in self.features], bool)[self.feature_of]
        codes = np.array(self._codes, np.int64).reshape(len(sizes), len(rows))
        self.codes = np.where(codes < 0, len(self.feature_of), codes + self.starts[:, None])

    def _add(self, path: Any, other: Any, column: list[Any], ordered: bool) -> bool:
        """Whether it is a feature that varies, and has an order."""
        values = [x for x in dict.fromkeys(column) if x is not None and x == x]
        if len(values) < 2:
            return False
        place = {x: i for i, x in enumerate(sorted(values) if ordered else values)}
        self.features.append(_Feature(path, other, list(place), ordered))
        self._codes.append([place.get(x, -1) for x in column])
        return ordered

    def _tally(self, rows: Array) -> Array:
        """For each operator and value, in how many of the flagged rows that rule holds."""
        equal = np.bincount(self.codes[:, rows].ravel(), minlength=len(self.feature_of) + 1)[:-1]
        passed = np.concatenate([[0], np.cumsum(equal)])
        start, stop = passed[self.starts][self.feature_of], passed[self.stops][self.feature_of]
        return np.array([equal, stop - passed[:-1], passed[:-1] - start, stop - start - equal])

    def best(self, diverging: Array, agreeing: Array, least_caught: float = 0) -> _Rule | None:
        sizes = int(diverging.sum()), int(agreeing.sum())
        if not self.features or not all(sizes):
            return None
        caught, false = self._tally(diverging), self._tally(agreeing)
        seen = caught[0] + false[0] > 0
        # `>=` the least value would only say that the input is there.
        above = seen & self.ordered & (caught[2] + false[2] > 0)
        allowed = np.array([seen, above, above, seen])
        score = caught / sizes[0] - false / sizes[1]
        score[~allowed | (caught < least_caught * sizes[0])] = 0
        # On a tie, a rule on one input comes before one that compares two.
        score -= 1e-9 * np.array([f.other is not None for f in self.features])[self.feature_of]
        op, code = divmod(int(score.argmax()), score.shape[1])
        if score[op, code] <= 0:
            return None
        counts = int(caught[op, code]), int(false[op, code])
        number = self.feature_of[code]
        own, start = self.codes[number], self.starts[number]
        tests = np.equal, np.greater_equal, np.less, np.not_equal
        holds = tests[op](own, code) & (own < len(self.feature_of))
        feature, lower = self.features[number], np.flatnonzero(seen[start:code])
        if feature.other is not None:
            signs = tuple(feature.values[i] for i in np.unique(own[holds]) - start)
            condition = Condition(
                str(feature.path), _RELATIONS[signs], None, "", str(feature.other)
            )
        else:
            below = feature.values[lower[-1]] if len(lower) else None
            condition = _spelled(feature.path, _OPERATORS[op], feature.values[code - start], below)
        if isinstance(condition.value, float) and not math.isfinite(condition.value):
            return None
        return _Rule(condition, holds, *counts, fisher(*counts, *sizes) * int(allowed.sum()))

    def best_two(self, diverging: Array, agreeing: Array) -> _Rule | None:
        """Two rules that hold together, each of which is needed beside the other."""
        first = self.best(diverging, agreeing, 0.95)
        second = first and self.best(diverging & first.holds, agreeing & first.holds, _LEAST_CAUGHT)
        first = second and self.best(
            diverging & second.holds, agreeing & second.holds, _LEAST_CAUGHT
        )
        if not first or not second:
            return None
        both, luck = replace(first.condition, also=second.condition), max(first.luck, second.luck)
        return _Rule(both, first.holds & second.holds, first.caught, first.false, luck)


def _spelled(path: Any, op: str, value: Any, below: Any) -> Condition:
    if type(value) is Pointer:
        op, value = {"==": "!=", "!=": "=="}[op] if value else op, 0
    elif op in (">=", "<") and below is not None:
        value = _roundest(below, value)
    if type(value) is Single:
        value = float(str(np.float32(value))) if op in ("==", "!=") else float(value)
    return Condition(str(path), op, value)


def _roundest(below: Any, value: Any) -> Any:
    """The number with the fewest digits that is above `below` and at most `value`."""
    if below < 0 <= value:
        return type(value)(0)
    if not 1e-300 < abs(value) < 1e300:
        return value
    if type(value) is int and value > 0 and below < (power := 1 << value.bit_length() - 1) > 9999:
        return power
    top = math.floor(math.log10(abs(value)))
    for digits in range(-top, 20 - top):
        for candidate in (near := round(value, digits), round(near - 10**-digits, digits)):
            if below < candidate <= value:
                return type(value)(candidate)
    return value


class Conditions:
    """Finds each finding's condition. Fields that diverge in the same rows share one search."""

    def __init__(self, opened: Opened) -> None:
        self._opened, self._work = opened, 0
        self._inputs: dict[object, _Inputs] = {}
        self._found: dict[bytes, Condition | None] = {}
        self._anyone: dict[int, Array] = {}

    def affords(self, diffs: FieldDiffs) -> bool:
        """Whether `of` can answer without going past the limit on work."""
        return (
            self._work < _MOST_WORK
            or not self._may_have_one(diffs)
            or diffs.rows.tobytes() in self._found
        )

    def _may_have_one(self, diffs: FieldDiffs) -> bool:
        return 2 <= len(diffs.rows) < len(self._opened.peers(diffs.group))

    def of(self, diffs: FieldDiffs) -> Condition | None:
        if not self._may_have_one(diffs):
            return None
        if (key := diffs.rows.tobytes()) not in self._found:
            self._found[key] = self._search(diffs)
        return self._found[key]

    def _search(self, diffs: FieldDiffs) -> Condition | None:
        opened, peers = self._opened, self._opened.peers(diffs.group)
        room = opened.room(diffs.group, _SAMPLE_BYTES, 2 * _FIRST_LOOK, _MOST_ROWS)
        if diffs.group not in self._anyone:
            # Where nearly all diverge, the few that agree must be looked for.
            clean = lottery(peers[~opened.ruling.diverged[peers]], room // 4)
            self._anyone[diffs.group] = union(lottery(peers, room), clean)
        anyone = self._anyone[diffs.group]
        others = anyone[~locate(diffs.rows, anyone)[1]]
        is_input: Callable[[Path], bool] = opened.is_input
        if opened.context.carries_state:
            others = others[others > diffs.rows[0]]
            # A difference that lasts goes with whatever else changes slowly, by no cause.
            earlier = opened.context.neighbours(lottery(diffs.rows, room), -1)
            if locate(diffs.rows, earlier)[1].mean() > _MOSTLY_CARRIED:
                is_input = opened.context.is_key
        # Most findings have no condition, and a first look at a few rows shows that.
        if len(peers) > 4 * _FIRST_LOOK:
            rules = self._rules(
                lottery(diffs.rows, _FIRST_LOOK), lottery(others, _FIRST_LOOK), is_input
            )
            if not any(rule.luck < 1 or not rule.false for rule in rules):
                return None
        whole = len(peers) <= room
        diverging = diffs.rows if whole else lottery(diffs.rows, room // 2)
        agreeing = others if whole else lottery(others, room // 2)
        rules = [
            rule for rule in self._rules(diverging, agreeing, is_input) if rule.luck <= SIGNIFICANCE
        ]
        if not rules:
            return None
        rule = max(rules, key=lambda r: r.caught / len(diverging) - r.false / len(agreeing))
        rows = count(len(diverging), f"diverging {opened.context.noun}")
        evidence = f"{rule.caught:,} of {rows} and {rule.false:,} of {len(agreeing):,} others"
        return replace(rule.condition, evidence=evidence + " in a sample" * (not whole))

    def _rules(
        self, diverging: Array, agreeing: Array, is_input: Callable[[Path], bool]
    ) -> list[_Rule]:
        """The best rule of one clause and the best of two, if they separate these rows well."""
        rows = union(diverging, agreeing)
        if (inputs := self._inputs.get(key := (rows.tobytes(), is_input))) is None:
            inputs = _Inputs(self._opened.rows(rows.tolist()), is_input)
            self._inputs = {key: inputs}
            self._work += 10 * inputs.codes.size
        self._work += 4 * inputs.codes.size
        flags = locate(diverging, rows)[1]
        found = [one := inputs.best(flags, ~flags)]
        if len(diverging) >= _FEWEST_FOR_TWO and one and one.false:
            found.append(inputs.best_two(flags, ~flags))
        least, most = _LEAST_CAUGHT * len(diverging), _MOST_FALSE * len(agreeing)
        return [rule for rule in found if rule and rule.caught >= least and rule.false <= most]
