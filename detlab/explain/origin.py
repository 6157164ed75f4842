"""Which of the fields that first diverge in one row is the likely origin."""

from collections.abc import Callable

import numpy as np

from detlab.core.arrays import Array
from detlab.explain.causes.draws import is_named_random
from detlab.explain.diagnosis import Diagnosis
from detlab.explain.opened import Opened, is_number
from detlab.judge.ruling import FieldDiffs

_CONTENDERS = 16
_ORIGINS = ("err", "rng_draws", "rng_constants", "missing", "extra", "len", "type")
_FEWEST_ROWS, _MOST_ROWS, _CLOSELY = 8, 24, 0.7


def origin_first(
    fields: list[FieldDiffs], opened: Opened, diagnose: Callable[[FieldDiffs], Diagnosis]
) -> list[FieldDiffs]:
    """Only the leading contenders are diagnosed, so that thousands of fields cost little."""
    context = opened.context
    fields = sorted(
        fields,
        key=lambda d: (not is_named_random(d.field), context.is_result(d.path), -len(d.rows)),
    )
    contenders = fields[:_CONTENDERS]
    before, after = _values(contenders, opened)
    depths, busy = _depths(before, after), (before != after).sum(axis=1) >= 0.9 * before.shape[1]

    def rank(place: int) -> tuple[int, ...]:
        cause, _, at_onset = diagnose(diffs := contenders[place])
        # What follows from a field can diverge only in the calls where that field does.
        # In whole runs, what seldom changes is more often set off by what always does.
        breadth = int(busy[place]) if context.carries_state else len(diffs.rows)
        return (
            _ORIGINS.index(cause) if cause in _ORIGINS else len(_ORIGINS),
            context.is_result(diffs.path),
            depths[place],
            -breadth,
            cause != "stale",
            cause == "unknown",
            at_onset,
            diffs.pairs[0],
        )

    ranked = sorted(range(len(contenders)), key=rank)
    return [contenders[place] for place in ranked] + fields[_CONTENDERS:]


def _values(fields: list[FieldDiffs], opened: Opened) -> Array:
    """The original's numbers before and after some rows, with a line for each field."""
    table, rows = opened.table, max((diffs.rows for diffs in fields), key=len)[:_MOST_ROWS].tolist()
    if sum(not opened.context.is_result(d.path) for d in fields) < 2 or len(rows) < _FEWEST_ROWS:
        return np.zeros((2, len(fields), 1))
    found = np.zeros((2, len(fields), len(rows)))
    for place, diffs in enumerate(fields):
        path = table.paths[table.pairs.path[diffs.pairs[0]]]
        before = [orig for orig, _ in opened.before(rows, [path] * len(rows))]
        if opened.context.is_result(path):  # nothing is computed from it
            continue
        for moment, values in enumerate([before, [row.get(path) for row in opened.rows(rows)]]):
            found[moment, place] = [value if is_number(value) else np.nan for value in values]
    return found


def _depths(before: Array, after: Array) -> list[int]:
    """For each field, from how many of the others the original seems to compute it.

    A position is computed from a speed if its change rises and falls with the new speed, more
    closely than with the old speed, and than the speed's change does with the position.
    """
    changes = _orderings(after - before)
    with_new, with_old = (np.abs(changes @ _orderings(values).T) for values in (after, before))
    computed = (with_new >= _CLOSELY) & (with_new > with_old) & (with_new > with_new.T)
    depths: list[int] = computed.sum(axis=1).tolist()
    return depths


def _orderings(values: Array) -> Array:
    """Unit vectors, one for each row of values, whose products are Kendall's rank correlation."""
    signs = np.nan_to_num(np.sign(values[:, :, None] - values[:, None, :])).reshape(len(values), -1)
    found: Array = signs / np.maximum(np.linalg.norm(signs, axis=1, keepdims=True), 1)
    return found
