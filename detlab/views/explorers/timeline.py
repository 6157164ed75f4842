"""Live lanes: a click picks a position, and a drag zooms."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from markupsafe import Markup

from detlab.core.arrays import Array
from detlab.core.drill import Axis, Lane
from detlab.core.errors import UsageError
from detlab.views.explorers import drawing
from detlab.views.explorers.drawing import Window, percent, position_at
from detlab.views.explorers.ui import Ui, controls, stack
from detlab.views.html import el, joined

_ZOOM = 4
_LEGEND = {"dl-agrees": "agrees", "dl-differ": "differs", "dl-unchecked": "not checked"}


def typed_tick(typed: str) -> int:
    digits = typed.replace(",", "").strip().lower()
    try:
        return int(digits, 16 if digits.startswith("0x") else 10)
    except ValueError:
        raise UsageError(f"{typed!r} is not a tick") from None


def nearest(positions: Array, position: int) -> int | None:
    after = int(np.searchsorted(positions, position))
    near = positions[max(after - 1, 0) : after + 1].tolist()
    return min(near, key=lambda own: abs(own - position), default=None)


class Timeline:
    def __init__(
        self, extent: Window, axis: Axis, on_pick: Callable[[int, int], None], page_size: int = 6
    ) -> None:
        """`on_pick` gets the lane and the position."""
        self.extent = self.window = extent
        self.axis, self._on_pick, self._size = axis, on_pick, page_size
        self.lanes: Sequence[Lane] = ()
        self.overview: Lane | None = None
        """Drawn above the lanes, for the whole extent."""
        self.cursor: int | None = None
        self._cursor_lane: int | None = None
        self._start = self._lane = 0

    def point_at(self, position: int | None, lane: int | None = None) -> None:
        """Move the cursor, and bring it into view."""
        self.cursor, self._cursor_lane, (first, last) = position, lane, self.window
        if lane is not None:
            self.turn_to(lane)
        if position is not None and not first <= position <= last:
            self.centre(position, last - first)

    def turn_to(self, lane: int) -> None:
        self._start = lane // self._size * self._size
        self._lane = lane

    def zoom(self, first: int, last: int) -> None:
        first = min(max(first, self.extent[0]), self.extent[1])
        self.window = first, max(min(last, self.extent[1]), first)

    def centre(self, middle: int, width: int) -> None:
        first = max(min(middle - (width + 1) // 2, self.extent[1] - width), self.extent[0])
        self.zoom(first, first + width)

    def _scale(self, inwards: bool) -> None:
        first, last = self.window
        in_view = self.cursor is not None and first <= self.cursor <= last
        middle = self.cursor if in_view and self.cursor is not None else (first + last) // 2
        self.centre(middle, max((last - first) // _ZOOM if inwards else (last - first) * _ZOOM, 4))

    def _pan(self, direction: int) -> None:
        first, last = self.window
        self.centre((first + last + 1) // 2 + direction * max((last - first) // 2, 1), last - first)

    def _turn(self, step: int) -> None:
        if 0 <= self._start + step * self._size < len(self.lanes):
            self._start += step * self._size

    def _gesture(self, place: str, x: float, y: float, dragged_to: float | None) -> None:
        window = self.extent if place == "overview" else self.window
        if dragged_to is not None:
            self.zoom(*sorted(position_at(end, window) for end in (x, dragged_to)))
            return
        if not self.lanes:
            return
        shown = min(len(self.lanes) - self._start, self._size)
        row = self._start + min(int(y * shown), shown - 1) if place == "lanes" else self._lane
        lane = self.overview if place == "overview" and self.overview else self.lanes[row]
        position = position_at(x, window)
        found = nearest(lane.differ, position)
        # A differing position nearby wins, since it may be thinner than the pointer.
        if found is None or abs(found - position) > (window[1] - window[0]) // 150:
            found = nearest(lane.every, position)
        if found is not None:
            self._on_pick(row, found)

    def gestures(self, ui: Ui, place: str) -> dict[str, str | bool]:
        return {"data_plot": ui.action(self._gesture, place), "data_zooms": True}

    def _overview_html(self, ui: Ui, lane: Lane) -> Markup:
        """It has no axis, which would be read for that of the lanes under it."""
        size = self.extent[1] - self.extent[0] + 1
        left, right = (
            (end - self.extent[0]) / size for end in (self.window[0], self.window[1] + 1)
        )
        frame = el("div.dl-window", style=f"left:{percent(left)};width:{percent(right - left)}")
        picture = drawing.lanes_svg([lane], self.extent)
        funnel = drawing.svg("", el("path.dl-funnel", d=f"M{left:.4f} 0H{right:.4f}L1 1H0z"))
        return joined(
            drawing.names_html([lane.name]),
            el("div.dl-area.dl-overview", picture, frame, **self.gestures(ui, "overview")),
            el("div"),
            el("div.dl-area", funnel, style="height:12px;margin-bottom:2px"),
        )

    def draw(self, ui: Ui, *buttons: Markup, below: Markup | None = None) -> Markup:
        """`below` shares the axis of the lanes."""
        if self._start >= len(self.lanes):
            self._start = 0
        lanes, whole = (
            self.lanes[self._start : self._start + self._size],
            self.window == self.extent,
        )
        row = None if self._cursor_lane is None else self._cursor_lane - self._start
        on_this_page = row is None or 0 <= row < len(lanes)
        area = el(
            "div.dl-area.dl-lanes",
            drawing.lanes_svg(lanes, self.window),
            on_this_page and drawing.cursor_html(self.cursor, self.window, row),
            title="Click to select, and drag to zoom.",
            **self.gestures(ui, "lanes"),
        )
        plot = el(
            "div.dl-plot",
            self.overview and self._overview_html(ui, self.overview),
            drawing.names_html([lane.name for lane in lanes]),
            area,
            below,
            drawing.axis_html(self.window, *self.axis),
        )
        pager = ui.pager(self._turn, self._start, self._start + len(lanes), len(self.lanes))
        moves: dict[str, tuple[Any, ...]] = {
            "Zoom in": ("+", self._scale, True),
            "Zoom out": ("\N{MINUS SIGN}", self._scale, False),
            "Pan left": ("\N{LEFTWARDS ARROW}", self._pan, -1),
            "Pan right": ("\N{RIGHTWARDS ARROW}", self._pan, 1),
            "Whole run": ("Whole run", self.zoom, *self.extent),
        }
        zooming = (
            ui.button(*move, title=name, aria_label=name, disabled=whole and name != "Zoom in")
            for name, move in moves.items()
        )
        strips = pager and el("span.dl-faint", "strips") + pager
        return stack(controls(buttons, zooming, strips, drawing.legend_html(_LEGEND)), plot)
