"""The trace explorer's guard map."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import ipywidgets as widgets

from detlab.traces.result.coverage import span_text
from detlab.views.explorers.base import live_figure
from detlab.views.explorers.grid import Grid, Rows
from detlab.views.plots.guards import draw_guards, guard_strips

if TYPE_CHECKING:
    from detlab.views.explorers.trace import TraceExplorer

_GUARD_STRIPS = 6


class GuardPanel:
    def __init__(self, explorer: TraceExplorer) -> None:
        self._explorer, r = explorer, explorer.result
        self._every = guard_strips(r)
        self._strips = self._every[:0]
        self._spans = [
            (hook, *span) for hook, coverage in r.hook_coverage.items() for span in coverage.hit
        ]
        self.grid = Grid(6, explorer.guard, self._open)
        rows = [
            [
                hook,
                span_text(guard, start, stop),
                *(
                    "not watched" if s is None else s[start, stop]
                    for s in r.hook_coverage[hook].guards[guard].sides().values()
                ),
                r.options.layout.name_span(guard, start, stop),
            ]
            for hook, guard, start, stop in self._spans
        ]
        header = ["hook", "bytes", "by the original", "by ours", "field"]
        watched = r.verdicts.total.guarded_calls
        empty = (
            "The guards caught no undeclared write."
            if watched
            else "No call was watched by a guard."
        )
        self.grid.show(
            Rows.listed("Undeclared writes: click one for its calls", header, rows, empty=empty)
        )
        self.widget = widgets.VBox([self.grid])

    def refresh(self) -> None:
        r, hook = self._explorer.result, self._explorer.hook
        name = None if hook is None else r.evidence.hooks[hook]
        strips = self._every[:_GUARD_STRIPS]
        if not any(strip.hook == name for strip in strips):
            strips = sorted(self._every, key=lambda strip: strip.hook != name)[:_GUARD_STRIPS]
        if strips == self._strips:
            return
        if not self._strips:
            figure, self.canvas = live_figure(0.6 + 0.3 * len(strips))
            total = figure.get_figheight()
            self._axes = figure.add_axes((0.36, 0.48 / total, 0.61, 1 - 0.55 / total))
            self._explorer.on_gesture(self.canvas, self._click)
            self.widget.children = [self.canvas, self.grid]
        self._strips = strips
        self._axes.clear()
        draw_guards(self._axes, strips)
        self.canvas.draw_idle()

    def _click(self, _axes: Any, x: float, y: float, _dragged_to: float | None) -> None:
        strip = self._strips[min(max(round(y), 0), len(self._strips) - 1)]
        if strip.spans:
            span = min(strip.spans, key=lambda s: max(s[0] - x, x - s[1]))
            self._open(self._spans.index((strip.hook, strip.guard, *span)))

    def _open(self, item: int) -> None:
        self.grid.select(item)
        self._explorer.open_writes(*self._spans[item])
