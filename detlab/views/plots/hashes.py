"""Agreement per tick."""

from itertools import islice

import numpy as np
from matplotlib.figure import Figure

from detlab.hashes.comparison import HashComparison
from detlab.views.plots.figure import ACCENT
from detlab.views.plots.strips import MOST_LANES, Lane, draw_lanes


def hash_lanes(h: HashComparison) -> list[Lane]:
    """One for each run and channel, the channels that differ first."""
    aligned, ticks = h.aligned, h.aligned.ticks[:]
    firsts = {row["channel"]: row["first_diff_tick"] for row in h.arrow("channels").to_pylist()}
    keys = sorted(
        h.hash_columns, key=lambda key: np.inf if firsts[key[1]] is None else firsts[key[1]]
    )
    keys = list(islice(keys, MOST_LANES))
    outvoted = {name: aligned.outvoted(name) for name in {name for _, name in keys}}
    unchecked = {
        run: ticks[~(aligned.present[run] & aligned.compared)] for run in {r for r, _ in keys}
    }
    return [
        Lane(h.hash_columns[run, name], ticks, outvoted[name][run], unchecked[run])
        for run, name in keys
    ]


def draw(figure: Figure, h: HashComparison) -> None:
    first = h.first_diff_tick
    title = h.result if first is None else f"{h.result} at tick {first}"
    strips = draw_lanes(figure, hash_lanes(h), len(h.hash_columns), "tick", title)
    if first is not None:
        strips.axes.axvline(first - strips.origin, color=ACCENT, linewidth=0.8, linestyle=":")
