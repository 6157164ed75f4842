"""Agreement per tick."""

import heapq
import math
from collections.abc import Iterator

from matplotlib.figure import Figure

from detlab.core.drill import Lane
from detlab.hashes.comparison import HashComparison
from detlab.views.cells import short_names
from detlab.views.plots.strips import MOST_LANES, draw_lanes


def _lane_names(runs: list[str], channels: list[str]) -> dict[str, str]:
    """The label for a strip's name. Two runs have the same strips, so one stands for both."""
    short_runs = short_names(runs, 22 if channels[1:] else 40)
    named = dict(zip(runs, short_runs, strict=True))
    if not channels[1:]:
        return named if runs[2:] else {runs[0]: channels[0]}
    if not runs[2:]:
        return {f"{runs[0]}:{channel}": channel for channel in channels}
    return {
        f"{run}:{channel}": f"{named[run]}:{short}"
        for channel, short in zip(channels, short_names(channels, 17), strict=True)
        for run in runs
    }


def hash_lanes(h: HashComparison, most: int) -> tuple[Lane, list[Lane], int]:
    """The whole run, the first lanes to differ or to lack ticks, and how many there are."""
    runs, channels = h.arrow("runs")["run"].to_pylist(), h.arrow("channels")["channel"].to_pylist()
    names, strips = _lane_names(runs, channels), h.strips()
    whole = Lane(*next(strips))

    def lanes() -> Iterator[Lane]:
        for name, *ticks in strips:
            if name in names or runs[2:]:
                yield Lane(names.get(name, name), *ticks)

    def onset(lane: Lane) -> tuple[float, int]:
        return lane.differ[0] if len(lane.differ) else math.inf, -len(lane.unchecked)

    return whole, heapq.nsmallest(most, lanes(), key=onset), len(names)


def draw(figure: Figure, h: HashComparison) -> None:
    first = h.first_diff_tick
    title = h.result if first is None else f"{h.result} at {h.unit} {first}"
    _, lanes, total = hash_lanes(h, MOST_LANES)
    strips = draw_lanes(figure, lanes, total, h.unit, title)
    if first is not None:
        strips.point_at(first)
