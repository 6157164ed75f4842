"""The explorer of any comparison: its plot, and each table with a filter, sorting and pages."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from markupsafe import Markup

from detlab.core.arrays import Array, frame, numbers
from detlab.core.comparison import Comparison
from detlab.core.contrast import SIDES, as_a_and_b, contrasted, why_text
from detlab.core.drill import Listing, ranks
from detlab.core.errors import UsageError, did_you_mean
from detlab.views.explorers.base import SUMMARY_ROWS, Explorer, framed, plot_html, redraws
from detlab.views.explorers.grid import Grid
from detlab.views.explorers.ui import Ui, controls, stack
from detlab.views.html import cell_html, el, table_html

_WHOLE_CELL = 4000


def arrow_listing(title: str, table: pa.Table, items: Array | None = None) -> Listing:
    def key(column: pa.ChunkedArray, name: str) -> Callable[[Array], Array]:
        if any(name in pair for pair in SIDES):
            return lambda items: ranks(column.take(numbers(items)).to_pylist())
        return lambda items: pc.rank(column.take(numbers(items)), tiebreaker="dense").to_numpy()

    def cells(items: Array) -> list[list[Any]]:
        rows = table.take(numbers(items)).to_pylist()
        rows = [
            row | {"why": why_text(row)} if {"why", "orig"} <= row.keys() else row for row in rows
        ]
        return [
            [", ".join(map(str, c)) if isinstance(c, list) else c for c in row.values()]
            for row in rows
        ]

    header = as_a_and_b(table.column_names)
    keys = {
        name: key(column, name)
        for name, column in zip(header, table.columns, strict=True)
        if not pa.types.is_nested(column.type)
    }
    return Listing(title, header, np.arange(len(table)) if items is None else items, cells, keys)


def _rows_with(table: pa.Table, text: str) -> Array:
    found = np.zeros(len(table), bool)
    for column in table.columns:
        if not pa.types.is_nested(column.type):
            hits = pc.match_substring(column.cast(pa.large_string()), text, ignore_case=True)
            found |= hits.fill_null(False).to_numpy()
    return np.flatnonzero(found)


class TablesExplorer(Explorer):
    """Each table of a comparison, with a text filter."""

    def __init__(self, comparison: Comparison) -> None:
        super().__init__(comparison)
        self._summary, self._plot = comparison.summary(SUMMARY_ROWS), plot_html(comparison)
        self._tables = self._find_tables()
        self._grid = Grid(10, lambda row: self._grid.select(row))
        names = list(self._tables)
        self._show(next((name for name in names if name.endswith("diffs")), names[0]), "")

    def _find_tables(self) -> dict[str, tuple[Comparison, str]]:
        """By the name that the page shows, each table's owner and its name there."""
        return {name: (self._original, name) for name in self._original.table_names()}

    @property
    def _table(self) -> pa.Table:
        owner, name = self._tables[self._name]
        return owner.arrow(name)

    def _selection(self) -> pd.DataFrame:
        row = self._grid.selected
        items = self._grid.listing.items if row is None else np.array([row])
        return frame(self._table.take(numbers(items)))

    @redraws
    def select(self, table: str | None = None, *, text: str = "", row: int | None = None) -> None:
        """Show a `table`'s rows that hold `text`, and select the one at position `row`.

        Then `selection` is that row, or with none all that pass the filter.

        >>> s = dl.compare_snapshots({"a": 1, "b": 2}, {"a": 3, "b": 4})
        >>> s.explore().select("diffs", text="4").selection.path.tolist()
        ['b']
        """
        if table is not None and table not in self._tables:
            raise UsageError(f"there is no table {table!r}{did_you_mean(table, self._tables)}")
        self._show(table or self._name, text)
        if row is not None and row not in self._grid.listing.items:
            raise UsageError(f"row {row} of {self._name} is absent, or fails the filter")
        self._grid.select(row)

    def _show(self, name: str, text: str) -> None:
        self._name, self._text = name, text
        items = _rows_with(self._table, text) if text else None
        self._grid.show(arrow_listing(name, self._table, items))

    def _open_table(self, name: str) -> None:
        self._show(name, self._text)

    def _filter(self, text: str) -> None:
        self._show(self._name, text)

    def _row_html(self, row: int) -> Markup:
        listing = self._grid.listing
        cells = contrasted(listing.header, listing.cells(np.array([row]))[0], _WHOLE_CELL)
        body = (
            el("tr", el("th", name), cell_html(cell, width=_WHOLE_CELL))
            for name, cell in zip(listing.header, cells, strict=True)
        )
        return el("div.dl-answer", el("div.dl-title", "This row"), table_html((), body))

    def _draw_tables(self, ui: Ui) -> Markup:
        row = self._grid.selected
        return stack(
            ui.tabs({name: name for name in self._tables}, self._name, self._open_table),
            controls(ui.text_box("filter by text", self._text, self._filter)),
            self._grid.draw(ui),
            row is not None and self._row_html(row),
        )

    def _draw(self, ui: Ui) -> Markup:
        leads = self._summary.with_role("lead")
        return framed(self._summary, leads, self._draw_tables(ui), self._plot)


class BisectionExplorer(TablesExplorer):
    """It also has the tables of the snapshots and the events of the step that parts the runs."""

    def _find_tables(self) -> dict[str, tuple[Comparison, str]]:
        parts = ((name, getattr(self._original, name)) for name in ("snapshots", "events"))
        tables = {
            f"{name}.{table}": (part, table)
            for name, part in parts
            if part is not None
            for table in part.table_names()
            if table in ("diffs", "rng", "counters", "events")
        }
        first = {name: own for name, own in tables.items() if name.endswith(".diffs")}
        return first | tables | super()._find_tables()
