"""The one widget of an explorer, and the controls on its page.

The kernel draws the whole page as HTML after each action, so the page cannot disagree with the
explorer's state. `page.js` shows it and sends back each action.
"""

import json
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import anywidget
import traitlets
from markupsafe import Markup

from detlab.core.arrays import Pool
from detlab.views.cells import cell_text, line_text
from detlab.views.html import CSS, el

_HERE = Path(__file__).parent

Handler = Callable[..., Any]


class Page(anywidget.AnyWidget):
    _esm = (_HERE / "page.js").read_text(encoding="utf-8")
    _css = CSS + (_HERE / "explorer.css").read_text(encoding="utf-8")
    html = traitlets.Unicode().tag(sync=True)


def stack(*children: Any) -> Markup:
    """A part that is left out keeps its place, so that those after it are not made anew."""
    return el("div.dl-stack", (child or el("div") for child in children))


def columns(*children: Any) -> Markup:
    return el("div.dl-columns", children)


def controls(*children: Any) -> Markup:
    return el("div.dl-controls", children)


def notice(content: str, style: str = "") -> Markup:
    return el(f"div.dl-notice.{style}", line_text(content)) if content else Markup()


class Ui:
    """Makes controls. A handler is a bound method, and gets its arguments and then the value."""

    def __init__(self) -> None:
        self._handlers = Pool[Handler]()

    def action(self, handler: Handler, *arguments: Any) -> str:
        """As text, because a browser rounds numbers above 2**53."""
        return json.dumps([self._handlers[handler], *arguments])

    def perform(self, action: str, given: Iterable[Any]) -> None:
        number, *arguments = json.loads(action)
        list(self._handlers)[number](*arguments, *given)

    def button(self, name: str, handler: Handler, *arguments: Any, **attributes: Any) -> Markup:
        action = self.action(handler, *arguments)
        return el("button", name, type="button", data_click=action, **attributes)

    def pager(self, turn: Handler, start: int, stop: int, total: int) -> Markup:
        if stop - start == total:
            return Markup()
        steps = (
            (-1, "\u2039", "previous page", not start),
            (1, "\u203a", "next page", stop == total),
        )
        return el(
            "span.dl-faint", f"{start + 1:,}\N{EN DASH}{stop:,} of {total:,}"
        ) + Markup().join(
            self.button(mark, turn, step, title=name, aria_label=name, disabled=at_the_end)
            for step, mark, name, at_the_end in steps
        )

    def text_box(self, hint: str, value: str = "", *action: Any) -> Markup:
        """With no action, it is a field of a form."""
        return el("input", type="text", placeholder=hint, **self._field(hint, value, action))

    def choice(self, name: str, options: Mapping[str, str], value: str, *action: Any) -> Markup:
        """`options` gives the label of each value. With no action, it is a field of a form."""
        listed = (
            el("option", cell_text(label), value=own, selected=own == value)
            for own, label in options.items()
        )
        return el("select", listed, **self._field(name, value, action))

    def _field(self, name: str, value: str, action: tuple[Any, ...]) -> dict[str, Any]:
        role = {"data_change": self.action(*action)} if action else {"name": name}
        return {"aria_label": name, "value": value} | role

    def checkbox(self, name: str, checked: bool, handler: Handler) -> Markup:
        box = el("input", type="checkbox", checked=checked, data_change=self.action(handler))
        return el("label", box, name)

    def form(self, handler: Handler, *fields: Any) -> Markup:
        return el("form.dl-controls", fields, data_submit=self.action(handler))

    def tabs(self, titles: Mapping[str, str], current: str, handler: Handler) -> Markup:
        """`titles` gives the title of each tab's name."""
        buttons = (
            self.button(title, handler, name, role="tab", aria_selected=json.dumps(name == current))
            for name, title in titles.items()
        )
        return el("div.dl-tabs", buttons, role="tablist")
