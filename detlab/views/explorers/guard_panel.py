"""The trace explorer's guard map."""

from collections.abc import Callable

from markupsafe import Markup

from detlab.core.text import count
from detlab.traces.drill import guards
from detlab.traces.result.comparison import TraceComparison
from detlab.views.explorers import drawing
from detlab.views.explorers.grid import Grid
from detlab.views.explorers.ui import Ui, controls, stack
from detlab.views.html import el
from detlab.views.plots.guards import MOST_SPANS, byte_extent, strip_names

_STRIPS = 6


class GuardPanel:
    def __init__(self, r: TraceComparison, on_pick: Callable[[guards.Write], None]) -> None:
        self._every, self._writes, self._on_pick = guards.guard_strips(r), guards.writes(r), on_pick
        self._strips = self._every[:_STRIPS]
        self._grid = Grid(6, self._open)
        self._grid.show(guards.write_listing(r))

    def _open(self, item: int) -> None:
        self._on_pick(self._writes[item])

    def _click(self, x: float, y: float, _dragged_to: float | None) -> None:
        strip = self._strips[min(int(y * len(self._strips)), len(self._strips) - 1)]
        if strip.spans:
            offset = x * byte_extent(self._strips)
            span = min(strip.spans, key=lambda s: max(s[0] - offset, offset - s[1]))
            self._on_pick(guards.Write(strip.hook, strip.guard, *span))

    def _map_html(self, ui: Ui) -> Markup:
        strips, extent = self._strips, byte_extent(self._strips)
        hottest = max(times for strip in strips for times in (strip.spans or {0: 1}).values())
        paths = ["", "", ""]
        for row, strip in enumerate(strips):
            spans = strip.spans.most_common(MOST_SPANS) if strip.spans else []
            boxes = ((a / extent, b / extent, 0.4 + 0.4 * n / hottest) for (a, b), n in spans)
            paths[2] += drawing.rectangles(boxes, row + 0.5)
            watched = strip.spans is not None
            paths[watched] += drawing.rectangles([(0, 1, 0.1 if watched else 0.5)], row + 0.5)
        names = ["not watched", "not written", "written; the taller, the more often"]
        key = drawing.legend_html(dict(zip(drawing.LAYERS, names, strict=True)))
        hidden = count((len(self._every) - len(strips)) // 2, "more guard")
        note = self._every[_STRIPS:] and el("span.dl-faint", f"{hidden} in the list below")
        return controls(note, key) + el(
            "div.dl-plot.dl-guards",
            drawing.names_html(strip_names(strips)),
            el(
                "div.dl-area",
                drawing.layers_svg(paths, len(strips)),
                data_plot=ui.action(self._click),
            ),
            drawing.axis_html((0, extent - 1), "offset in the guard", hex, 16),
        )

    def draw(self, ui: Ui, hook: str | None, write: guards.Write | None) -> Markup:
        """The map has the guards of `hook`."""
        if not any(strip.hook == hook for strip in self._strips):
            self._strips = sorted(self._every, key=lambda strip: strip.hook != hook)[:_STRIPS]
        if (item := write and self._writes.index(write)) != self._grid.selected:
            self._grid.select(item)
        return stack(self._strips and self._map_html(ui), self._grid.draw(ui))
