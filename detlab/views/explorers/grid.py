"""A table that sorts and pages in the kernel. Only the page is sent to the browser."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import anywidget
import numpy as np
import traitlets

from detlab.core.arrays import Array
from detlab.views.cells import cell_text, is_number, line_text

_HERE = Path(__file__).parent
_CELL_CHARACTERS = 200


@dataclass
class Rows:
    """What a grid shows. `items` are ascending numbers that stand for the rows."""

    title: str
    header: Sequence[str] = ()
    items: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    cells: Callable[[Array], Sequence[Sequence[Any]]] = lambda items: []
    sort_keys: Mapping[str, Callable[[Array], Any]] = field(default_factory=dict)
    differs: Callable[[Array], Any] = np.zeros_like
    empty: str = "none"

    @classmethod
    def listed(
        cls, title: str, header: Sequence[str], rows: Sequence[Sequence[Any]], **more: Any
    ) -> "Rows":
        """For rows that are few enough to hold as Python values."""

        def key(column: int) -> Callable[[Array], Any]:
            def ranks(items: Array) -> Array:
                cells = [rows[item][column] for item in items.tolist()]
                numeric = all(cell is None or is_number(cell) for cell in cells)
                return np.array(
                    [(-1 if c is None else c) if numeric else str(c) for c in cells], object
                )

            return ranks

        keys = {name: key(column) for column, name in enumerate(header)}
        return cls(
            title,
            header,
            np.arange(len(rows)),
            lambda items: [rows[i] for i in items],
            keys,
            **more,
        )


class Grid(anywidget.AnyWidget):
    _esm = (_HERE / "grid.js").read_text()
    _css = (_HERE / "explorer.css").read_text()
    page = traitlets.Dict().tag(sync=True)

    def __init__(
        self, page_size: int, guard: Callable[..., Any], on_pick: Callable[[int], None]
    ) -> None:
        super().__init__()
        self.rows = Rows("")
        self.selected: int | None = None
        self._size, self._on_pick, self._start = page_size, on_pick, 0
        self._sort: tuple[str, bool] | None = None
        self._order = self.rows.items
        self.on_msg(guard(lambda _widget, message, _buffers: self.act(**message)))
        self._send_page()

    def show(self, rows: Rows, selected: int | None = None) -> None:
        self.rows = rows
        self._sort_rows()
        self.select(selected)

    def select(self, item: int | None) -> None:
        """Mark an item, and turn to its page."""
        self.selected = item
        found = np.flatnonzero(self._order == (-1 if item is None else item))
        self._start = int(found[0]) // self._size * self._size if len(found) else 0
        self._send_page()

    def act(self, row: int | None = None, turn: int = 0, sort: int | None = None) -> None:
        """What the browser sends: a click on a row, on the pager or on a heading."""
        if row is not None:
            if 0 <= self._start + row < len(self._order):
                self._on_pick(int(self._order[self._start + row]))
            return
        if sort is not None:
            name = self.rows.header[sort]
            self._sort = name, self._sort == (name, False)
            self._sort_rows()
        elif 0 <= self._start + turn * self._size < len(self._order):
            self._start += turn * self._size
        self._send_page()

    def _sort_rows(self) -> None:
        self._order, self._start = self.rows.items, 0
        if self._sort and (key := self.rows.sort_keys.get(self._sort[0])):
            order = np.argsort(key(self.rows.items))
            self._order = self.rows.items[order[::-1] if self._sort[1] else order]

    def _send_page(self) -> None:
        rows, total = self.rows, len(self._order)
        items = self._order[self._start : self._start + self._size]
        cells, stop = rows.cells(items) if len(items) else [], self._start + len(items)
        by, descending = self._sort or ("", False)
        self.page = {
            "title": line_text(rows.title),
            "range": f"{self._start + 1:,}\N{EN DASH}{stop:,} of {total:,}" if total else "",
            "can_turn": [self._start > 0, stop < total],
            "header": list(map(cell_text, rows.header)),
            "sortable": [name in rows.sort_keys for name in rows.header],
            "sorted_by": list(rows.header).index(by) if by in rows.sort_keys else -1,
            "descending": descending,
            "numeric": [any(map(is_number, column)) for column in zip(*cells, strict=True)],
            # As text, because a browser rounds numbers above 2**53.
            "rows": [[cell_text(cell, _CELL_CHARACTERS) for cell in row] for row in cells],
            "marks": ["dl-differs" if flag else "" for flag in rows.differs(items)],
            "selected": items.tolist().index(self.selected)
            if self.selected in items.tolist()
            else -1,
            "empty": rows.empty,
        }
