"""Each guard's bytes as a heat strip of undeclared writes."""

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from detlab.core.text import count
from detlab.traces.drill.guards import GuardStrip, guard_strips
from detlab.traces.result.comparison import TraceComparison
from detlab.views.cells import short_names
from detlab.views.plots.figure import UNCHECKED, label, new_figure, plain

MOST_SPANS = 2000
MOST_STRIPS = 16


def strip_names(strips: list[GuardStrip]) -> list[str]:
    hooks = short_names([strip.hook for strip in strips], 18)
    guards = short_names([strip.guard for strip in strips], 11)
    return [f"{h} {g}: {s.writer}" for h, g, s in zip(hooks, guards, strips, strict=True)]


def byte_extent(strips: list[GuardStrip]) -> int:
    stops = (stop for strip in strips for _, stop in strip.spans or ())
    return max(stops, default=1) * 21 // 20 + 1


def _draw(axes: Axes, strips: list[GuardStrip]) -> None:
    extent = float(byte_extent(strips))
    hottest = max((n for strip in strips for n in (strip.spans or {}).values()), default=1)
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
        spans = strip.spans.most_common(MOST_SPANS)[::-1]
        boxes = [(float(start), max(stop - start, extent / 250)) for (start, stop), _ in spans]
        heat = colormaps["YlOrRd"]([0.35 + 0.65 * times / hottest for _, times in spans])
        axes.broken_barh(boxes, band, facecolor=heat)
    names = strip_names(strips)
    plain(axes).set_yticks(range(len(strips)), list(map(label, names)))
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
    written = (
        f"{name} wrote {count(len(s.spans), 'span')}"
        for name, s in zip(names, strips, strict=True)
        if s.spans
    )
    axes.set_label("; ".join(written))


def guard_map(r: TraceComparison) -> Figure | None:
    if not (strips := guard_strips(r)):
        return None
    shown = strips[:MOST_STRIPS]
    figure = new_figure(1.0 + 0.3 * len(shown))
    _draw(axes := figure.add_subplot(), shown)
    more = (
        f" (showing {len(shown) // 2} of {len(strips) // 2:,} guards)"
        if strips[MOST_STRIPS:]
        else ""
    )
    plain(axes, f"Undeclared writes{more}")
    return figure
