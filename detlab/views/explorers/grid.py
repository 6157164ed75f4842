"""A table that sorts and pages in the kernel. Only the page is sent to the browser."""

import json
from collections.abc import Callable

import numpy as np
from markupsafe import Markup

from detlab.core.contrast import contrasted
from detlab.core.drill import Listing
from detlab.views.cells import cell_text, line_text
from detlab.views.explorers.ui import Ui
from detlab.views.html import cell_html, el, numeric_columns, table_html

_CELL_CHARACTERS = 100


class Grid:
    def __init__(self, page_size: int, on_pick: Callable[[int], None] | None = None) -> None:
        self.listing = Listing("")
        self.selected: int | None = None
        self._size, self._on_pick, self._start = page_size, on_pick, 0
        self._sorted_by, self._descending = "", False
        self._order = self.listing.items

    def show(self, listing: Listing, selected: int | None = None) -> None:
        self.listing = listing
        self._arrange()
        self.select(selected)

    def select(self, item: int | None) -> None:
        """Mark an item, and turn to its page."""
        self.selected = item
        self._start = (self._place(item) or 0) // self._size * self._size

    def _place(self, item: int | None) -> int | None:
        if item is None:
            return None
        for start, stop in ((self._start, self._start + 2 * self._size), (0, None)):
            if len(found := np.flatnonzero(self._order[start:stop] == item)):
                return start + int(found[0])
        return None

    def _arrange(self) -> None:
        """Ties keep their order in both directions."""
        self._order, self._start = self.listing.items, 0
        if (key := self.listing.sort_keys.get(self._sorted_by)) and len(self._order):
            values = key(self._order)
            if self._descending:
                values = -values if values.dtype.kind == "f" else ~values
            self._order = self._order[np.argsort(values, kind="stable")]

    def _sort(self, name: str) -> None:
        self._descending = name == self._sorted_by and not self._descending
        self._sorted_by = name
        self._arrange()

    def _turn(self, step: int) -> None:
        if 0 <= self._start + step * self._size < len(self._order):
            self._start += step * self._size

    def _pick(self, item: int) -> None:
        # A click may come from a page that has been replaced since.
        if self._on_pick and self._place(item) is not None:
            self._on_pick(item)

    def _step(self, step: int) -> None:
        place = self._place(self.selected)
        place = self._start if place is None else place + step
        if 0 <= place < len(self._order):
            self._pick(int(self._order[place]))

    def draw(self, ui: Ui) -> Markup:
        listing, items = self.listing, self._order[self._start : self._start + self._size]
        pager = ui.pager(self._turn, self._start, self._start + len(items), len(self._order))
        title = line_text(listing.title)
        bar = el("div.dl-bar", el("span.dl-title", title, title=title), pager)
        if not len(items):
            return el("div.dl-grid", bar, el("div.dl-faint", listing.empty))
        rows = [contrasted(listing.header, row, _CELL_CHARACTERS) for row in listing.cells(items)]
        numeric = numeric_columns(rows)
        head = (
            el(
                "th" + ".dl-number" * right,
                cell_text(name),
                name == self._sorted_by and (" \u25be" if self._descending else " \u25b4"),
                data_click=name in listing.sort_keys and ui.action(self._sort, name),
            )
            for name, right in zip(listing.header, numeric, strict=True)
        )
        picks = self._on_pick is not None
        body = (
            el(
                "tr" + ".dl-differs" * bool(differs),
                (cell_html(*cell, _CELL_CHARACTERS) for cell in zip(row, numeric, strict=True)),
                aria_selected=json.dumps(item == self.selected),
                tabindex=picks and "0",
                data_click=picks and ui.action(self._pick, item),
            )
            for item, row, differs in zip(items.tolist(), rows, listing.differs(items), strict=True)
        )
        return el("div.dl-grid", bar, table_html(head, body, data_step=ui.action(self._step)))
