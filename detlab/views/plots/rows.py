"""Agreement along two runs, over the growth of the error."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from detlab.core.arrays import Array
from detlab.rows.result.comparison import RowComparison
from detlab.views.plots.figure import ACCENT, DIFFER, label, nothing_to_draw, plain
from detlab.views.plots.strips import Lane, Strips, legend

_MOST_FIELDS, _MOST_POINTS = 8, 1500


def _axis(ticks: pa.ChunkedArray) -> tuple[Array, Callable[[int], str]]:
    """Whole ticks stand for themselves. Times and fractions stand at their rank."""
    if pa.types.is_integer(ticks.type):
        return ticks.to_numpy(), str
    return np.arange(len(ticks)), lambda position: str(ticks[position])


def _lanes(c: RowComparison, every: Array) -> list[Lane]:
    ticks, diffs, nothing = c.arrow("ticks"), c.arrow("diffs"), every[:0]
    unit, state = ticks.column_names[0], ticks["state"].to_numpy()
    has_real = (state == "differs").any()
    lanes = [
        Lane("all rows", every, every[state == ("differs" if has_real else "set aside")], nothing)
    ]
    fields = [row for row in c.arrow("fields").to_pylist() if row["diffs"] and not row["set_aside"]]
    for row in fields[:_MOST_FIELDS] if len(fields) > 1 else ():
        own = diffs["tick" if unit == "tick" else "line_a"].filter(
            pc.equal(diffs["field"], row["field"])
        )
        differ = pc.is_in(ticks[unit], own.unique()).to_numpy()
        lanes.append(Lane(row["field"], every, every[differ], nothing))
    return lanes


def _draw_growth(axes: Axes, x: Array, errors: Array) -> None:
    # The largest of each few, so that no peak is lost.
    starts = np.arange(0, len(x), len(x) // _MOST_POINTS + 1)
    style = {"marker": ".", "markersize": 4, "linewidth": 0.8 if len(x) > 1 else 0}
    axes.semilogy(x[starts], np.maximum.reduceat(errors, starts), color=DIFFER, **style)
    plain(axes).set_ylabel("largest error", fontsize=9)
    axes.tick_params(axis="y", which="minor", length=0, labelsize=8)
    axes.grid(axis="y", color="#e4e4e4", linewidth=0.6)


def draw(figure: Figure, c: RowComparison) -> None:
    ticks = c.arrow("ticks")
    if not len(ticks):
        nothing_to_draw(figure, "There is no row to compare.")
        return
    unit, onset = ticks.column_names[0], c.onset
    every, name_of = _axis(ticks[unit])
    errors, lanes = ticks["max_error"].to_numpy(), _lanes(c, every)
    measured = np.isfinite(errors) & (errors > 0)
    heights = [0.34 * len(lanes) + 0.1, *[1.9] * bool(measured.any())]
    figure.set_figheight(1.2 + sum(heights))
    panels = figure.subplots(len(heights), sharex=True, height_ratios=heights, squeeze=False)[:, 0]
    strips = Strips(panels[0], lanes, unit, name_of)
    if pa.types.is_large_string(ticks[unit].type):
        panels[0].xaxis.set_major_locator(MaxNLocator(3, integer=True, min_n_ticks=1))
    first = onset and (onset["tick"] if unit == "tick" else onset["line_a"])
    plain(panels[0], c.result if first is None else f"{c.result} at {unit} {first}")
    if measured.any():
        _draw_growth(panels[1], every[measured] - strips.origin, errors[measured])
        panels[0].set_xlabel("")
        panels[1].set_xlabel(label(unit), fontsize=9, labelpad=2, loc="left")
    for place in every[pc.equal(ticks[unit], first).to_numpy()] if first is not None else ():
        strips.point_at(place)
        for panel in panels[1:]:
            panel.axvline(place - strips.origin, color=ACCENT, linewidth=0.8, linestyle=":")
    legend(figure)
