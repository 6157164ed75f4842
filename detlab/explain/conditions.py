"""Searches a hook's inputs for one simple rule that separates diverging calls from the rest."""

import json
import math
import operator
from dataclasses import dataclass
from typing import Any

import numpy as np

from detlab.core.arrays import Array, locate
from detlab.explain.chance import SIGNIFICANCE, log_choose
from detlab.explain.sample import OpenedRows
from detlab.judge.types import BOOL, F32, NOTE, PTR, is_float, is_number, is_signed

_LEAST_CAUGHT = 0.8
_MOST_FALSE = 0.25
_OPERATORS = {"==": operator.eq, ">=": operator.ge, "<": operator.lt, "!=": operator.ne}


@dataclass(frozen=True)
class Condition:
    path: str
    op: str
    value: Any
    evidence: str

    def __str__(self) -> str:
        return f"{self.path} {self.op} {json.dumps(self.value, ensure_ascii=False)}"


class Inputs:
    """The inputs of a hook's opened calls as one matrix, each row sorted once for all findings."""

    def __init__(self, calls: OpenedRows) -> None:
        self.calls, found = calls, calls.leaves.columns
        common = np.bincount(found.path, minlength=len(calls.is_input)) * 2 >= len(calls.rows)
        self.paths = np.flatnonzero(common & calls.is_input)
        found = found.take((common & calls.is_input)[found.path])
        kind, feature = found.kind, np.searchsorted(self.paths, found.path)
        number = np.where(is_signed(kind), found.bits.view(np.int64), found.bits.astype(float))
        number = np.where(is_float(kind), found.bits.view(np.float64), number)
        number = np.where(kind == PTR, found.bits != 0, number)
        matrix = np.full((len(self.paths), len(calls.rows)), np.nan)
        matrix[feature, found.row] = np.where((kind == NOTE) & (number < 0), np.nan, number)
        self.kinds = np.zeros(matrix.shape, np.uint8)
        """One path may have several, as when a hook's argument changed its type."""
        self.kinds[feature, found.row] = kind
        self.order = np.argsort(matrix, axis=1)
        values = np.take_along_axis(matrix, self.order, axis=1)
        self.present = ~np.isnan(values)
        self.ends = self.present.copy()
        """Set at the last of each stretch of equal values."""
        self.ends[:, :-1] &= values[:, 1:] != values[:, :-1]
        self.ordered = np.ones(len(self.paths), bool)
        self.ordered[feature[~is_number(kind)]] = False

    def separate(self, diverging: Array, agreeing: Array) -> Condition | None:
        if not len(self.paths) or len(diverging) < 2 or not len(agreeing):
            return None
        caught, false = self._tally(diverging), self._tally(agreeing)
        best: tuple[float, str, int, int] = (0.0, "", 0, 0)
        candidates = 0
        for op in _OPERATORS:
            allowed = self.ends if op in ("==", "!=") else self.ends & self.ordered[:, None]
            score = np.where(allowed, caught[op] / len(diverging) - false[op] / len(agreeing), 0)
            candidates += int(allowed.sum())
            feature, place = divmod(int(score.argmax()), score.shape[1])
            if score[feature, place] > best[0] + 1e-9:
                best = float(score[feature, place]), op, feature, place
        if best[0] < _LEAST_CAUGHT - _MOST_FALSE:
            return None
        return self._checked(*best[1:], diverging, agreeing, candidates)

    def _tally(self, rows: Array) -> dict[str, Array]:
        """For each operator, input and value: how many of these calls the rule holds for."""
        member = locate(rows, self.calls.rows)[1][self.order] & self.present
        up_to = np.cumsum(member, axis=1, dtype=np.int32)
        below = np.zeros_like(up_to)
        below[:, 1:] = np.maximum.accumulate(up_to * self.ends, axis=1)[:, :-1]
        equal, total = up_to - below, up_to[:, -1:]
        return {"==": equal, ">=": total - below, "<": below, "!=": total - equal}

    def _checked(
        self, op: str, feature: int, place: int, diverging: Array, agreeing: Array, candidates: int
    ) -> Condition | None:
        path = self.calls.leaves.paths[self.paths[feature]]
        kind = self.kinds[feature, self.order[feature, place]]
        values = self.calls.values(self.calls.rows[self.order[feature]], path)
        value = values[place]
        if kind == PTR and value:
            op, value = "!=" if op == "==" else "==", 0
        elif op in (">=", "<"):
            numbers = [v for v in values[:place] if isinstance(v, int | float) and v < value]
            value = _roundest(max(numbers), value) if numbers else value
        if isinstance(value, float) and not math.isfinite(value):
            return None

        def holds(rows: Array) -> int:
            found = self.calls.values(rows, path)
            alike = (
                v for v in found if v is not None and isinstance(v, str) == isinstance(value, str)
            )
            return sum(bool(_OPERATORS[op](v, value)) for v in alike)

        caught, false = holds(diverging), holds(agreeing)
        if caught < _LEAST_CAUGHT * len(diverging) or false > _MOST_FALSE * len(agreeing):
            return None
        if _by_luck(caught, false, len(diverging), len(agreeing)) * candidates > SIGNIFICANCE:
            return None
        evidence = (
            f"{caught:,} of {len(diverging):,} diverging calls "
            f"and {false:,} of {len(agreeing):,} others"
        )
        if kind == F32 and op in ("==", "!="):
            value = float(str(np.float32(value)))
        return Condition(str(path), op, bool(value) if kind == BOOL else value, evidence)


def _by_luck(caught: int, false: int, diverging: int, agreeing: int) -> float:
    """Fisher's exact test: the chance that a rule this wide catches this many."""
    chosen = caught + false
    whole = log_choose(diverging + agreeing, chosen)
    return sum(
        math.exp(log_choose(diverging, k) + log_choose(agreeing, chosen - k) - whole)
        for k in range(caught, min(diverging, chosen) + 1)
    )


def _roundest(below: Any, value: Any) -> Any:
    """The number with the fewest digits that is above `below` and at most `value`."""
    if below < 0 <= value:
        return type(value)(0)
    if not math.isfinite(value) or not value:
        return value
    top = math.floor(math.log10(abs(value)))
    for digits in range(-top, 17 - top):
        for candidate in (near := round(value, digits), round(near - 10**-digits, digits)):
            if below < candidate <= value:
                return type(value)(candidate)
    return value
