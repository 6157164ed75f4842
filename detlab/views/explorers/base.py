"""What all explorers share: display, the static stand-in, shown errors and closing."""

import base64
import functools
import sys
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import ipywidgets as widgets
import pandas as pd
from ipympl.backend_nbagg import Canvas, FigureManager
from IPython.core.getipython import get_ipython
from IPython.display import display

from detlab.core.comparison import Comparison
from detlab.core.errors import DetlabError
from detlab.core.summary import Section
from detlab.views.html import STYLE, scoped, sections_html, text
from detlab.views.plots.figure import PlotFigure

CANVAS_INCHES = 8.2

_by_cell: dict[str, tuple[str, list["Explorer"]]] = {}
"""For each notebook cell: the run that made explorers, and those explorers."""


def markup(content: str = "", *classes: str) -> Any:
    return styled(widgets.HTML(scoped(content)), *classes)


def styled(widget: Any, *classes: str) -> Any:
    for name in classes:
        widget.add_class(name)
    return widget


def columns(*children: Any) -> Any:
    return styled(widgets.HBox(children), "dl-columns")


def controls(*children: Any) -> Any:
    return styled(widgets.HBox(children), "dl-controls")


def set_notice(widget: Any, content: str, style: str = "") -> None:
    widget.value = (
        scoped(f'<div class="dl-notice {style}">{text(content)}</div>') if content else ""
    )
    widget.layout.display = None if content else "none"


def set_sections(widget: Any, *sections: Section) -> None:
    widget.value = scoped(sections_html(sections))


def live_figure(height: float) -> tuple[PlotFigure, Any]:
    """With no layout engine, which would triple the time of each redraw."""
    figure = PlotFigure((CANVAS_INCHES, height), dpi=100, facecolor="white")
    canvas = Canvas(figure)
    FigureManager(canvas, 0)
    canvas.header_visible = canvas.footer_visible = canvas.toolbar_visible = False
    canvas.resizable = False
    return figure, canvas


def _every_widget(root: Any) -> Iterator[Any]:
    yield root
    for name in ("layout", "style", "toolbar", "children"):
        found = getattr(root, name, None)
        for child in found if isinstance(found, tuple) else [found]:
            if isinstance(child, widgets.Widget):
                yield from _every_widget(child)


class Explorer(ABC):
    def __init__(self, comparison: Comparison) -> None:
        self._original = comparison
        self._quiet = False
        self._error = markup()
        set_notice(self._error, "")
        self.widget = styled(widgets.VBox(), "dl-explorer")
        """The ipywidget itself, to place in a layout of your own."""
        self._replace_earlier_runs()

    def _lay_out(self, *children: Any) -> None:
        self.widget.children = [
            widgets.HTML(STYLE, layout={"display": "none"}),
            self._error,
            *children,
        ]

    @property
    @abstractmethod
    def selection(self) -> pd.DataFrame:
        """What is selected now."""

    def guard(self, action: Callable[..., Any]) -> Callable[..., None]:
        """A callback whose errors are shown: ipywidgets would leave them in a hidden log."""

        @functools.wraps(action)
        def guarded(*args: Any) -> None:
            if self._quiet:
                return
            try:
                set_notice(self._error, "")
                action(*args)
            except DetlabError as error:
                set_notice(self._error, str(error), "dl-error")
            except Exception as error:
                traceback.print_exc(file=sys.stderr)
                set_notice(self._error, f"{type(error).__name__}: {error}", "dl-error")

        return guarded

    @contextmanager
    def quietly(self) -> Iterator[None]:
        """While controls are set to match the state, their callbacks stay silent."""
        before, self._quiet = self._quiet, True
        try:
            yield
        finally:
            self._quiet = before

    def button(self, name: str, action: Callable[[], Any], tooltip: str = "") -> Any:
        button = widgets.Button(description=name, tooltip=tooltip or name, layout={"width": "auto"})
        button.on_click(self.guard(lambda _: action()))
        return button

    def watch(self, control: Any, action: Callable[[], Any], trait: str = "value") -> Any:
        control.observe(self.guard(lambda _: action()), trait)
        return control

    def on_gesture(
        self, canvas: Any, action: Callable[[Any, float, float, float | None], None]
    ) -> None:
        """Calls `action(axes, x, y, x2)`: `x2` is where a drag ended, and None for a click."""
        pressed: list[Any] = []

        def release(event: Any) -> None:
            if pressed and (start := pressed.pop()).inaxes is not None:
                end = start.inaxes.transData.inverted().transform((event.x, event.y))[0]
                dragged = abs(event.x - start.x) > 6
                action(start.inaxes, start.xdata, start.ydata, float(end) if dragged else None)

        canvas.mpl_connect("button_press_event", lambda event: pressed.append(event))
        canvas.mpl_connect("button_release_event", self.guard(release))

    def close(self) -> None:
        """Free the widgets. Running the cell again does this by itself."""
        for widget in list(_every_widget(self.widget)):
            if isinstance(widget, Canvas):
                widgets.Widget.close(widget)
            else:
                widget.close()

    def _replace_earlier_runs(self) -> None:
        kernel = getattr(get_ipython(), "kernel", None)
        request = kernel.get_parent() if kernel else {}
        if cell := request.get("metadata", {}).get("cellId"):
            run, earlier = _by_cell.get(cell, ("", []))
            if run != request["header"]["msg_id"]:
                while earlier:
                    earlier.pop().close()
            _by_cell[cell] = request["header"]["msg_id"], [*earlier, self]

    def static_bundle(self) -> dict[str, str]:
        """What remains when there is no kernel."""
        png = base64.b64encode(self._original.plot().png()).decode()
        image = f'<img alt="plot" src="data:image/png;base64,{png}">'
        page = f'<div class="dl-static">{self._original._repr_html_()}{image}</div>'
        return {"text/html": page, "text/plain": repr(self._original)}

    def _ipython_display_(self) -> None:
        view = self.widget._repr_mimebundle_() | {
            "text/plain": "Run the cell for the live explorer."
        }
        display(view, raw=True)
        display(self.static_bundle(), raw=True)

    def __repr__(self) -> str:
        return repr(self._original)
