"""One field along the run: both sides where they differ, and the one value where they agree."""

from collections.abc import Callable, Sequence

import numpy as np
from markupsafe import Markup

from detlab.core.drill import Axis, Series
from detlab.views.cells import cell_text
from detlab.views.explorers import drawing
from detlab.views.explorers.drawing import Window
from detlab.views.explorers.timeline import nearest
from detlab.views.explorers.ui import Ui, controls
from detlab.views.html import el

_STYLES = "dl-same", "dl-a", "dl-b", "dl-off"
_PIXELS = 130


class ValuesPanel:
    def __init__(self, sides: Sequence[str], axis: Axis, on_pick: Callable[[int], None]) -> None:
        self.series: Series | None = None
        self._sides, self._axis, self._on_pick = sides, axis, on_pick

    def _click(self, first: int, last: int, x: float, _y: float, _dragged_to: None) -> None:
        if self.series:
            found = nearest(np.sort(self.series.position), drawing.position_at(x, (first, last)))
            self._on_pick(found or 0)

    def draw(self, ui: Ui, window: Window, cursor: int | None) -> Markup:
        if not (series := self.series):
            return el("div.dl-faint", "Choose a field with numbers to see them along the run.")
        at = series.position
        if (inside := (at >= window[0]) & (at <= window[1])).any():
            window = int(at[inside].min()), int(at[inside].max())
        differs, agrees = inside & series.differs, inside & ~series.differs & np.isfinite(series.a)
        chosen = (agrees, series.a), (differs, series.a), (differs, series.b)
        points = {s: (at[own], y[own]) for s, (own, y) in zip(_STYLES, chosen, strict=False)}
        names = ["agrees", *(f"{s}, where they differ" for s in self._sides), "differs, no number"]
        key = {f"dl-points.{style}": name for style, name in zip(_STYLES, names, strict=True)}
        mark, action = drawing.cursor_html(cursor, window), ui.action(self._click, *window)
        return controls(el("b", cell_text(series.title, 120)), drawing.legend_html(key)) + el(
            "div.dl-plot.dl-values",
            drawing.chart_html(points, window, _PIXELS, mark, data_plot=action),
            drawing.axis_html(window, *self._axis),
        )
