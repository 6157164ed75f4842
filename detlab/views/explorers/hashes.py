"""The explorer of a hash comparison."""

from typing import Any

import ipywidgets as widgets
import numpy as np
import pandas as pd
from matplotlib.patches import Rectangle

from detlab.core.arrays import frame
from detlab.core.errors import UsageError
from detlab.hashes.comparison import HashComparison
from detlab.traces.result.comparison import TraceComparison
from detlab.views.explorers.base import Explorer, columns, controls, live_figure, markup
from detlab.views.explorers.grid import Grid, Rows
from detlab.views.explorers.tables import arrow_rows
from detlab.views.html import scoped, sections_html, text, verdict_html
from detlab.views.plots.figure import ACCENT
from detlab.views.plots.hashes import hash_lanes
from detlab.views.plots.strips import Lane, Strips, legend, place_axes

_OPENING_STRIDES = 30
_ZOOM = 4


class HashExplorer(Explorer):
    """With `trace` and `tick`, the calls of the selected tick are shown below."""

    def __init__(
        self,
        h: HashComparison,
        trace: TraceComparison | None = None,
        tick: str | None = None,
        first_tick: int = 0,
    ) -> None:
        if (trace is None) != (tick is None):
            raise UsageError("give trace= with tick=, such as tick='args.turn' or a hook's name")
        if trace is not None and getattr(trace, "kind", None) != "trace":
            raise UsageError("trace= takes a comparison, as from dl.compare_trace(...)")
        super().__init__(h)
        self._h, aligned = h, h.aligned
        self.trace = None if trace is None else trace.explore(tick=tick, first_tick=first_tick)
        """The linked trace explorer."""
        self._build_figure()
        self._hashes, self._spans = (
            Grid(8, self.guard, lambda _: None),
            Grid(8, self.guard, self._open_span),
        )
        spans = h.arrow("spans").drop_columns("heals")
        self._spans.show(arrow_rows("Spans that differ", spans))
        self._starts = aligned.ticks[aligned.spans[0]]
        self._stops = (
            np.union1d(self._starts, np.array(list(h.early_ends.values()), np.int64))
            if h.early_ends
            else self._starts
        )
        self._goto = widgets.Text(
            placeholder="go to tick", continuous_update=False, layout={"width": "130px"}
        )
        self.watch(self._goto, self._go)
        self._status, summary = markup(), h.summary()
        leads = [section for section in summary.sections[:-1] if section.lines]
        self._lay_out(
            markup(verdict_html(summary)),
            columns(
                *(
                    markup(sections_html([s]), "dl-scroll")
                    for s in (*leads[:1], summary.sections[-1])
                )
            ),
            controls(
                self.button(
                    "\N{BLACK LEFT-POINTING SMALL TRIANGLE} Previous span", lambda: self._step(-1)
                ),
                self.button(
                    "Next span \N{BLACK RIGHT-POINTING SMALL TRIANGLE}", lambda: self._step(1)
                ),
                self._goto,
                self.button("Zoom in", lambda: self._scale(1 / _ZOOM)),
                self.button("Zoom out", lambda: self._scale(_ZOOM)),
                self.button("Pan left", lambda: self._pan(-1)),
                self.button("Pan right", lambda: self._pan(1)),
                self.button("Whole run", lambda: self.zoom(self._detail.first, self._detail.last)),
            ),
            self._canvas,
            self._status,
            columns(self._hashes.add_class("dl-wide"), self._spans),
            *([self.trace.widget] if self.trace else []),
        )
        self.tick = int(aligned.ticks[0]) if h.first_diff_tick is None else h.first_diff_tick
        if h.first_diff_tick is not None:
            reach = _OPENING_STRIDES * max(run.stride for run in h.streams)
            self._detail.show(self.tick - reach, self.tick + reach)
        self.select(tick=self.tick)

    def _build_figure(self) -> None:
        aligned, lanes = self._h.aligned, hash_lanes(self._h)
        detail = 0.3 * len(lanes)
        figure, self._canvas = live_figure(detail + 1.45)
        whole = Lane(
            "whole run",
            lanes[0].every,
            aligned.ticks[aligned.any_differs],
            aligned.ticks[~aligned.compared],
        )
        self._overview = Strips(place_axes(figure, detail + 1.0, 0.36, lanes), [whole], "")
        self._detail = Strips(place_axes(figure, 0.6, detail, lanes), lanes, "tick")
        self._frame = Rectangle((0, -0.47), 1, 0.94, fill=False, edgecolor=ACCENT, linewidth=1.2)
        self._overview.axes.add_patch(self._frame)
        self._cursor = self._detail.axes.axvline(0, color=ACCENT, linewidth=1)
        legend(figure, loc="lower right", borderaxespad=0)
        self.on_gesture(self._canvas, self._gesture)

    @property
    def window(self) -> tuple[int, int]:
        """The first and last tick in view."""
        return self._detail.window

    @property
    def selection(self) -> pd.DataFrame:
        """The selected tick's row of `ticks`."""
        ticks = self._h.aligned.ticks
        return frame(
            self._h.ticks_at(slice(*(ticks.searchsorted(self.tick, s) for s in ("left", "right"))))
        )

    def select(self, tick: int) -> None:
        """Show one tick's hashes, and bring it into view."""
        h, ticks = self._h, self._h.aligned.ticks
        if not self._detail.first <= (tick := int(tick)) <= self._detail.last:
            raise UsageError(
                f"tick {tick} is outside the runs, which cover {ticks[0]} to {ticks[-1]}"
            )
        self.tick, (first, last) = tick, self.window
        position = int(ticks.searchsorted(tick))
        found = (
            h.ticks_at(slice(position, position + 1)).to_pylist()[0]
            if ticks[position] == tick
            else {}
        )
        here, rows = slice(position, position + 1), []
        outvoted = {channel: h.aligned.outvoted(channel, here) for channel in h.aligned.channels}
        for (run, channel), column in h.hash_columns.items():
            differs = h.aligned.differs[h.aligned.channels.index(channel)][position]
            compared = found.get(column) is not None and found["state"] != "unchecked"
            state = "not checked" if not compared else "differs" if differs else "agrees"
            if state == "differs" and not len(outvoted[channel][run]):
                state = "majority"
            rows.append([state, channel, h.names[run], found.get(column)])
        rows.sort(key=lambda row: row[0] != "differs")
        marks = np.array([row[0] == "differs" for row in rows])
        header = ["state", "channel", "run", "hash"]
        self._hashes.show(Rows.listed(f"Tick {tick}", header, rows, differs=marks.__getitem__))
        span = int(self._starts.searchsorted(tick, "right")) - 1
        self._spans.select(span if span >= 0 and position <= h.aligned.spans[1][span] else None)
        self._cursor.set_xdata([tick - self._detail.origin] * 2)
        if self.trace:
            self.trace.select(tick=tick)
        self._centre(tick if not first <= tick <= last else (first + last + 1) // 2, last - first)

    def zoom(self, first: int, last: int) -> None:
        """Show these ticks."""
        first, last = sorted((int(first), int(last)))
        if last < self._detail.first or first > self._detail.last:
            raise UsageError(f"the runs have no tick from {first} to {last}")
        self._detail.show(first, last)
        first, last = self.window
        self._frame.set_x(first - self._detail.origin - 0.5)
        self._frame.set_width(last - first + 1)
        hint = "Click a tick for its hashes; drag to zoom."
        lanes, every = len(self._detail.lanes), len(self._h.hash_columns)
        more = f" The first {lanes} of {every} strips are drawn." if every > lanes else ""
        self._status.value = scoped(text(f"Showing ticks {first} to {last}. {hint}{more}"))
        self._canvas.draw_idle()

    def _centre(self, middle: int, width: int) -> None:
        first = max(min(middle - (width + 1) // 2, self._detail.last - width), self._detail.first)
        self.zoom(first, first + width)

    def _scale(self, factor: float) -> None:
        first, last = self.window
        middle = self.tick if first <= self.tick <= last else (first + last) // 2
        self._centre(middle, max(int((last - first) * factor), 4))

    def _pan(self, direction: int) -> None:
        first, last = self.window
        self._centre(
            (first + last + 1) // 2 + direction * max((last - first) // 2, 1), last - first
        )

    def _step(self, direction: int) -> None:
        index = self._stops.searchsorted(self.tick, "right" if direction > 0 else "left") - (
            direction < 0
        )
        if 0 <= index < len(self._stops):
            self.select(int(self._stops[index]))

    def _open_span(self, span: int) -> None:
        self.select(int(self._starts[span]))

    def _go(self) -> None:
        typed = self._goto.value.replace(",", "").strip()
        with self.quietly():
            self._goto.value = ""
        try:
            tick = int(typed, 16 if typed.lower().startswith("0x") else 10)
        except ValueError:
            raise UsageError(f"{typed!r} is not a tick") from None
        self.select(tick)

    def _gesture(self, axes: Any, x: float, y: float, dragged_to: float | None) -> None:
        strips = self._overview if axes is self._overview.axes else self._detail
        if dragged_to is not None:
            self.zoom(*sorted(map(strips.position_at, (x, dragged_to))))
        elif picked := strips.pick(x, y):
            self.select(picked[1])
