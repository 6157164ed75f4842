"""Diverging calls for each hook along the run."""

from collections.abc import Callable, Iterable

from matplotlib.figure import Figure

from detlab.traces.comparison import TraceComparison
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
    evidence, diverged, lanes = r.evidence, r.verdicts.diverged, []
    for hook in hooks:
        rows = evidence.rows_of_hook[hook]
        unchecked = rows[~evidence.compared[rows]]
        lanes.append(Lane(evidence.hooks[hook], rows, rows[diverged[rows]], unchecked))
    return lanes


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
    unit, name_of = call_axis(r)
    draw_lanes(figure, hook_lanes(r, hooks[:MOST_LANES]), len(hooks), unit, title, name_of)
