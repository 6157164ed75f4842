"""One call of a trace as HTML."""

from collections.abc import Iterator

from markupsafe import Markup

from detlab.core.contrast import contrast
from detlab.traces.drill.tree import CallTree, Line
from detlab.views.cells import cell_text, line_text
from detlab.views.explorers.ui import Ui
from detlab.views.html import cell_html, el, joined, table_html

_CELL_CHARACTERS = 120


class CallPanel:
    def show(self, tree: CallTree | None) -> None:
        self._tree = tree
        self._toggled: set[str] = set()

    def _toggle(self, path: str) -> None:
        self._toggled ^= {path}

    def _rows(self, ui: Ui, line: Line) -> Iterator[Markup]:
        mark = {None: "  ", False: "\u25b8 ", True: "\u25be "}[line.opened]
        name = "  " * line.depth + mark + "\N{NOT EQUAL TO} " * line.differs + cell_text(line.name)
        marked = (line.differs or line.remark) and line.orig and line.ours
        sides = (
            contrast(line.orig, line.ours, _CELL_CHARACTERS) if marked else (line.orig, line.ours)
        )
        style = "tr" + ".dl-differs" * line.differs
        yield el(
            style,
            el("td", name, title=line.type),
            (cell_html(cell, width=_CELL_CHARACTERS) for cell in (line.before, *sides)),
            data_click=line.opened is not None and ui.action(self._toggle, line.path),
        )
        if line.remark:
            yield el(f"{style}.dl-remark", el("td"), el("td", line_text(line.remark), colspan=3))

    def draw(self, ui: Ui) -> Markup:
        if not (tree := self._tree):
            return Markup()
        head = (el("th", name) for name in ("", "before", "original", "ours"))
        body = (joined(self._rows(ui, line)) for line in tree.lines(self._toggled))
        return joined(
            el("div.dl-title", line_text(tree.title)),
            (el("div.dl-faint", line_text(line)) for line in tree.context),
            el("div.dl-tree", table_html(head, body)),
        )
