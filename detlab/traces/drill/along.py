"""A trace along its calls. Positions are rows of the table `calls`."""

from collections.abc import Iterable

import numpy as np

from detlab.core.arrays import Array, locate
from detlab.core.drill import Axis, Lane, Series
from detlab.explain.opened import lottery, open_rows
from detlab.judge.ruling import FieldDiffs
from detlab.judge.types import NOTE, python_values
from detlab.traces.result.comparison import AGREES, TraceComparison

_MOST_POINTS = 1000
_CONTEXT_BYTES = 400_000


def extent(r: TraceComparison) -> tuple[int, int]:
    return 0, max(len(r.call_states) - 1, 0)


def call_axis(r: TraceComparison) -> Axis:
    """With several logs, an id has the number of its log before it."""
    ids, log_of = r.evidence.facts.calls.call_id, r.evidence.log_of
    if len(ids) and log_of[0] != log_of[-1]:
        return Axis("log:call_id", lambda row: f"{log_of[row] + 1}:{ids[row]}")
    return Axis("call_id", lambda row: str(ids[row]) if len(ids) else "")


def worst_hooks(r: TraceComparison) -> list[int]:
    """The hooks that have calls, those with the most divergences first."""
    counts = [r.verdicts.by_hook[hook] for hook in r.evidence.hooks]
    return sorted(
        r.evidence.rows_of_hook, key=lambda h: (-counts[h].diverged, -counts[h].undeclared_writes)
    )


def hook_lanes(r: TraceComparison, hooks: Iterable[int]) -> dict[int, Lane]:
    """For each of these hooks that has a call."""
    lanes = {}
    for hook in hooks:
        if (rows := r.evidence.rows_of_hook.get(hook)) is not None:
            states, name = r.call_states[rows], r.evidence.hooks[hook]
            lanes[hook] = Lane(name, rows, rows[states > AGREES], rows[states < AGREES])
    return lanes


def invalid_lanes(r: TraceComparison) -> list[Lane]:
    """One if there are invalid records, with each at the call that follows it."""
    evidence, problems = r.evidence, r.evidence.facts.problems
    lost = problems.take(problems.invalid & (problems.line > 0))
    lost = lost.take(lost.log < len(evidence.judged_logs))
    if not len(lost) or not len(evidence.log_of):
        return []
    places, wanted = (
        (log.astype(np.int64) << 40) + line
        for log, line in ((evidence.log_of, evidence.facts.calls.line), (lost.log, lost.line))
    )
    rows = np.unique(locate(places, wanted)[0])
    return [Lane("(invalid records)", rows, rows[:0], rows)]


def values_along(r: TraceComparison, diffs: FieldDiffs) -> Series | None:
    """The values at a path in the hook's compared calls, or None if none is a number."""
    table, lengths = r.verdicts.table, r.evidence.facts.calls.length
    pairs = table.pairs.take(lottery(diffs.pairs, _MOST_POINTS))
    if not (numeric := pairs.kind != NOTE).any():
        return None
    orig, ours = (
        np.where(numeric, python_values(pairs.kind, bits).astype(float), np.nan)
        for bits in (pairs.orig, pairs.ours)
    )
    peers = r.evidence.compared_rows(diffs.group)  # a replace record holds ours
    room = int(np.clip(_CONTEXT_BYTES / lengths[peers[:100]].mean(), 4, _MOST_POINTS))
    others: Array = lottery(peers, room)
    others = others[~locate(diffs.rows, others)[1]]
    # Where something is absent or of another type, this path may not have been compared.
    others = others[~np.isin(others, table.pairs.row[table.pairs.kind == NOTE])]
    # The other calls hold no diff here, so their lines are opened, at the first diff's path.
    path = table.paths[pairs.path[numeric][0]]
    found = (row.get(path) for row in open_rows(r.context, others))
    same = [value if isinstance(value, int | float) else np.nan for value in found]
    rows = np.concatenate([others, pairs.row])
    sampled = len(peers) > room or len(diffs.pairs) > len(pairs)
    title = diffs.field + f" (a sample of {len(rows):,} values)" * sampled
    a, b = np.concatenate([same, orig]), np.concatenate([same, ours])
    return Series(title, rows, a, b, np.arange(len(rows)) >= len(others))
