"""Diverging calls for each hook along the run."""

from collections.abc import Callable, Iterable

import numpy as np
from matplotlib.figure import Figure

from detlab.core.arrays import locate
from detlab.traces.read.evidence import Evidence
from detlab.traces.result.comparison import AGREES, TraceComparison
from detlab.views.plots.figure import nothing_to_draw
from detlab.views.plots.strips import MOST_LANES, Lane, draw_lanes


def worst_hooks(r: TraceComparison) -> list[int]:
    """The hooks that have calls, those with the most divergences first."""
    counts = [r.verdicts.by_hook[hook] for hook in r.evidence.hooks]
    return sorted(
        r.evidence.rows_of_hook, key=lambda h: (-counts[h].diverged, -counts[h].undeclared_writes)
    )


def hook_lanes(r: TraceComparison, hooks: Iterable[int]) -> list[Lane]:
    """Positions are rows of `calls`."""
    evidence, lanes = r.evidence, []
    for hook in hooks:
        rows = evidence.rows_of_hook[hook]
        states = r.call_states[rows]
        lanes.append(Lane(evidence.hooks[hook], rows, rows[states > AGREES], rows[states < AGREES]))
    return lanes


def _invalid_lane(evidence: Evidence) -> Lane:
    """Each invalid record stands at the call that follows it."""
    calls, problems = evidence.facts.calls, evidence.facts.problems
    lost = problems.take(problems.invalid & (problems.line > 0))
    lost = lost.take(lost.log < len(evidence.judged_logs))
    places, wanted = (
        (log.astype(np.int64) << 40) + line
        for log, line in ((evidence.log_of, calls.line), (lost.log, lost.line))
    )
    rows = np.unique(locate(places, wanted)[0])
    return Lane("(invalid records)", rows, rows[:0], rows)


def call_axis(r: TraceComparison) -> tuple[str, Callable[[int], str]]:
    """The name of the axis, and the label of a row."""
    several = len(r.evidence.judged_logs) > 1
    ids = r.evidence.facts.calls.call_id
    return (
        "call_id" + ", one log after another" * several,
        lambda row: str(ids[row]) if len(ids) else "",
    )


def draw(figure: Figure, r: TraceComparison) -> None:
    if not (hooks := worst_hooks(r)):
        nothing_to_draw(figure, "There is no valid call to draw.")
        return
    total = r.verdicts.total
    title = f"{r.result}: {total.diverged:,} of {total.compared:,} compared calls diverge"
    if r.contradicted or r.fails_strict_coverage:
        title += ", and the coverage fails"
    unit, name_of = call_axis(r)
    lost = [lane for lane in [_invalid_lane(r.evidence)] if len(lane.every)]
    lanes = hook_lanes(r, hooks[:MOST_LANES]) + lost
    draw_lanes(figure, lanes, len(hooks) + len(lost), unit, title, name_of)
