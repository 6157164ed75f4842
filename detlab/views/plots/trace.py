"""Diverging calls for each hook along the run."""

from matplotlib.figure import Figure

from detlab.traces.drill import along
from detlab.traces.result.comparison import TraceComparison
from detlab.views.plots.figure import nothing_to_draw
from detlab.views.plots.strips import MOST_LANES, draw_lanes


def draw(figure: Figure, r: TraceComparison) -> None:
    if not (hooks := along.worst_hooks(r)):
        nothing_to_draw(figure, "There is no valid call to draw.")
        return
    lanes, lost = along.hook_lanes(r, hooks[:MOST_LANES]), along.invalid_lanes(r)
    counts = r.arrow("hooks").to_pydict()
    diverged, compared = sum(counts["diverged"]), sum(counts["compared"])
    title = f"{r.result}: {diverged:,} of {compared:,} compared calls diverge"
    title += ", and the coverage fails" * (r.result == "DIVERGED" and not diverged)
    unit, name_of = along.call_axis(r)
    draw_lanes(figure, [*lanes.values(), *lost], len(hooks) + len(lost), unit, title, name_of)
