"""Each guard's bytes as a heat strip of undeclared writes."""

from collections import Counter
from typing import NamedTuple

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from detlab.core.text import count
from detlab.traces.result.comparison import TraceComparison
from detlab.traces.result.coverage import Span
from detlab.views.plots.figure import UNCHECKED, label, new_figure, plain

_MOST_SPANS = 2000
MOST_STRIPS = 16


class GuardStrip(NamedTuple):
    hook: str
    guard: str
    writer: str
    spans: Counter[Span] | None
    """None where this side was not watched."""


def guard_strips(r: TraceComparison) -> list[GuardStrip]:
    """Both sides of every guard that caught something."""
    return [
        GuardStrip(hook, name, writer, spans)
        for hook, coverage in r.hook_coverage.items()
        for name, guard in coverage.guards.items()
        if guard.original or guard.ours
        for writer, spans in guard.sides().items()
    ]


def draw_guards(axes: Axes, strips: list[GuardStrip]) -> float:
    """Gives the extent of the axis, in bytes."""
    every = [(stop, times) for strip in strips for (_, stop), times in (strip.spans or {}).items()]
    extent = max((stop for stop, _ in every), default=1) * 1.05 + 1
    hottest = max((times for _, times in every), default=1)
    for row, strip in enumerate(strips):
        band = row - 0.38, 0.76
        if strip.spans is None:
            axes.broken_barh(
                [(0, extent)],
                band,
                facecolor="white",
                edgecolor="#cccccc",
                hatch="////",
                linewidth=0,
            )
            axes.text(
                extent / 2,
                row,
                "not watched",
                ha="center",
                va="center",
                fontsize=8,
                color="#555555",
                backgroundcolor="white",
            )
            continue
        axes.broken_barh([(0, extent)], band, facecolor="#eef2f5")
        spans = strip.spans.most_common(_MOST_SPANS)[::-1]
        boxes = [(float(start), max(stop - start, extent / 250)) for (start, stop), _ in spans]
        heat = colormaps["YlOrRd"]([0.35 + 0.65 * times / hottest for _, times in spans])
        axes.broken_barh(boxes, band, facecolor=heat)
    names = [f"{label(s.hook, 20)} {label(s.guard, 12)}: {s.writer}" for s in strips]
    plain(axes).set_yticks(range(len(strips)), names)
    axes.set(xlim=(0, extent), ylim=(len(strips) - 0.5, -0.5))
    axes.xaxis.set_major_locator(
        MaxNLocator(7, integer=True, steps=[1, 1.28, 1.6, 2.56, 3.2, 6.4, 10])
    )
    axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"0x{max(round(x), 0):x}"))
    axes.set_xlabel(
        f"offset in the guard; the darkest was written {count(hottest, 'time')}",
        fontsize=9,
        color=UNCHECKED,
        labelpad=2,
    )
    return extent


def guard_map(r: TraceComparison) -> Figure | None:
    if not (strips := guard_strips(r)):
        return None
    shown = strips[:MOST_STRIPS]
    figure = new_figure(1.0 + 0.3 * len(shown))
    draw_guards(axes := figure.add_subplot(), shown)
    more = (
        f" (showing {len(shown) // 2} of {len(strips) // 2:,} guards)"
        if strips[MOST_STRIPS:]
        else ""
    )
    plain(axes, f"Undeclared writes{more}")
    return figure
