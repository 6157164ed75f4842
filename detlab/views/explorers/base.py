"""What all explorers share: the page, the selection, the still picture, errors and closing."""

import base64
import functools
import sys
import traceback
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Concatenate, ParamSpec, TypeVar

import pandas as pd
import traitlets
from IPython.core.getipython import get_ipython
from IPython.display import display
from markupsafe import Markup

from detlab.core.comparison import Comparison
from detlab.core.errors import DetlabError
from detlab.core.summary import Section, Summary
from detlab.views.explorers.ui import Page, Ui, notice, stack
from detlab.views.html import el, render_html, scoped, sections_html, verdict_html

SUMMARY_ROWS = 12

_by_cell: dict[str, tuple[str, list["Explorer"]]] = {}
"""For each notebook cell: the run that made explorers, and those explorers."""

# For a widget whose kernel is gone, JupyterLab shows a bare error. Other front ends ignore this.
_NO_BARE_ERROR = (
    ".jp-OutputArea-child:has(+ * .dl-still):not(:has(.jp-OutputArea-output *)) { display: none; }"
)

E = TypeVar("E", bound="Explorer")
P = ParamSpec("P")


def redraws(method: Callable[Concatenate[E, P], None]) -> Callable[Concatenate[E, P], E]:
    """For a public method that changes the page. It gives the explorer, so that a cell shows it."""

    @functools.wraps(method)
    def redrawing(self: E, /, *arguments: P.args, **keywords: P.kwargs) -> E:
        self._root._change(lambda: method(self, *arguments, **keywords))
        return self

    return redrawing


def plot_html(comparison: Comparison) -> Markup:
    figure = comparison.plot()
    source = f"data:image/png;base64,{base64.b64encode(figure.png()).decode()}"
    return el("img", alt=figure.description(), src=source, style="max-width: 100%")


def sections(found: Sequence[Section], style: str = "") -> Markup:
    return el(f"div.dl-sections.{style}", sections_html(found))


def changed_notice(now: Comparison, first: Comparison) -> Markup:
    words = f"This view is judged under changed options. The comparison itself is {first.result}."
    return notice(words * (now.settings != first.settings))


def framed(summary: Summary, leads: Sequence[Section], *body: Any) -> Markup:
    """The verdict and where to look, then `body`. With no lead, what was not checked is first."""
    unchecked = sections(summary.with_role("unchecked"))
    if not leads:
        return stack(verdict_html(summary), unchecked, *body)
    return stack(verdict_html(summary), sections(leads, "dl-leads"), *body, unchecked)


class _Selection(traitlets.TraitType[pd.DataFrame, pd.DataFrame]):
    """Made when it is read, since it may be large."""

    def get(self, obj: Any, cls: Any = None) -> pd.DataFrame:
        found: pd.DataFrame = obj._selection()
        return found


class Explorer(traitlets.HasTraits):
    _public: ClassVar[Sequence[str]] = ("close", "observe", "select", "selection", "widget")

    selection = _Selection(
        read_only=True,
        help="""A DataFrame of what the screen lists as selected. `observe` follows it.

        >>> r = dl.compare_trace(dl.demo_data())
        >>> explorer = r.explore()
        >>> explorer.observe(lambda change: print(len(change.new), "diffs"), "selection")
        >>> _ = explorer.select(hook="Mine::Yield")
        26 diffs
        """,
    )
    selection.__doc__ = selection.help

    def __init__(self, comparison: Comparison) -> None:
        super().__init__()
        self._original, self._ui, self._error = comparison, Ui(), ""
        self._root: Explorer = self
        """The explorer whose page this one is part of."""
        self._parts: list[Explorer] = []
        self._page: Page | None = None
        self._changing = False
        self._replace_earlier_runs()

    def __dir__(self) -> list[str]:
        # traitlets finds the traits of the class, and never looks here.
        return sorted({n for base in type(self).__mro__ for n in vars(base).get("_public", ())})

    def _draw(self, ui: Ui) -> Markup:
        raise NotImplementedError

    def _draw_linked(self, ui: Ui) -> Markup:
        """As a part of another explorer's page."""
        return self._draw(ui)

    def _selection(self) -> pd.DataFrame:
        raise NotImplementedError

    def _adopt(self, part: E) -> E:
        part._root = self
        self._parts.append(part)
        return part

    @property
    def widget(self) -> Page:
        """The ipywidget itself, to place in a layout of your own.

        >>> import ipywidgets
        >>> box = ipywidgets.VBox([dl.compare_trace(dl.demo_data()).explore().widget])
        """
        root = self._root
        if root._page is None:
            root._page = Page()
            root._page.on_msg(root._on_message)
            root._redraw()
        return root._page

    def _redraw(self) -> None:
        if page := self._page:
            # The live page hides its own still picture, by a class that only they share.
            hiding = el("style", f".dl-still-{page.model_id} {{ display: none; }}")
            body = stack(notice(self._error, "dl-error"), self._draw(self._ui))
            page.html = str(hiding + scoped(body))

    def _change(self, change: Callable[[], Any]) -> None:
        """Make a change, which may call others. Then draw once, and tell the observers."""
        if self._changing:
            change()
            return
        watched = [e for e in (self, *self._parts) if _is_observed(e)]
        before = [explorer.selection for explorer in watched]
        self._changing, self._error = True, ""
        try:
            change()
        finally:
            self._changing = False
            self._redraw()
        for explorer, old in zip(watched, before, strict=True):
            if not (new := explorer.selection).equals(old):
                said = {"name": "selection", "old": old, "new": new, "type": "change"}
                explorer.notify_change(traitlets.Bunch(said, owner=explorer))

    def _on_message(self, page: Page, message: dict[str, Any], _buffers: Any) -> None:
        """Errors are shown: ipywidgets would leave them in a hidden log."""
        try:
            self._change(lambda: self._ui.perform(**message))
        except Exception as error:
            self._error = str(error)
            if not isinstance(error, DetlabError):
                traceback.print_exc(file=sys.stderr)
                self._error = f"{type(error).__name__}: {error}"
            try:
                self._redraw()
            except Exception:
                page.html = str(scoped(notice(f"{self._error}. Run the cell again.", "dl-error")))
        page.send("done")

    def close(self) -> None:
        """Free the widget. Running the cell again does this by itself.

        >>> dl.compare_trace(dl.demo_data()).explore().close()
        """
        if self._page:
            self._page.layout.close()
            self._page.close()
            self._page = None

    def _replace_earlier_runs(self) -> None:
        kernel = getattr(get_ipython(), "kernel", None)
        request = kernel.get_parent() if kernel else {}
        if cell := request.get("metadata", {}).get("cellId"):
            run, earlier = _by_cell.get(cell, ("", []))
            if run != request["header"]["msg_id"]:
                while earlier:
                    earlier.pop().close()
            _by_cell[cell] = request["header"]["msg_id"], [*earlier, self]

    def _ipython_display_(self) -> None:
        """The widget, and the still picture that remains where there is no kernel."""
        view, _ = self.widget._repr_mimebundle_() or ({}, {})
        display(view | {"text/plain": ""}, raw=True)
        still = el(
            f"div.dl-still.dl-still-{self.widget.model_id}",
            el("style", Markup(_NO_BARE_ERROR)),
            el("p.dl-hint", el("i", "A still picture. Run the cell for the live explorer.")),
            Markup(render_html(self._original.summary())),
            plot_html(self._original),
        )
        display({"text/html": str(still), "text/plain": repr(self)}, raw=True)

    def __repr__(self) -> str:
        return repr(self._original)


def _is_observed(explorer: Explorer) -> bool:
    return any(any(own.values()) for own in explorer._trait_notifiers.values())
