"""The explorer of any comparison: its plot, and each table with a filter, sorting and pages."""

from collections.abc import Callable
from typing import Any

import ipywidgets as widgets
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from detlab.core.arrays import Array, frame, numbers
from detlab.core.comparison import Comparison
from detlab.core.errors import UsageError
from detlab.core.summary import Section
from detlab.views.explorers.base import Explorer, columns, controls, markup, set_sections
from detlab.views.explorers.grid import Grid, Rows
from detlab.views.html import sections_html, verdict_html


def arrow_rows(title: str, table: pa.Table, items: Array | None = None, **more: Any) -> Rows:
    def key(name: str) -> Callable[[Array], Any]:
        return lambda items: pc.rank(
            table[name].take(numbers(items)), tiebreaker="first"
        ).to_numpy()

    def cells(items: Array) -> list[list[Any]]:
        rows = table.take(numbers(items)).to_pylist()
        return [[", ".join(c) if isinstance(c, list) else c for c in row.values()] for row in rows]

    keys = {
        field.name: key(field.name) for field in table.schema if not pa.types.is_nested(field.type)
    }
    items = np.arange(len(table)) if items is None else items
    return Rows(title, table.column_names, items, cells, keys, **more)


class TablesExplorer(Explorer):
    def __init__(self, comparison: Comparison) -> None:
        super().__init__(comparison)
        names, summary = comparison.table_names(), comparison.summary()
        first = "diffs" if "diffs" in names else names[0]
        self._name = self.watch(
            widgets.Dropdown(options=names, value=first, description="table"), self._fill
        )
        self._text = self.watch(widgets.Text(placeholder="filter by any text"), self._fill)
        self._grid, self._row = Grid(12, self.guard, self._pick), markup()
        leads = [section for section in summary.sections[:-1] if section.lines and not section.rows]
        sides = [
            markup(sections_html([section]), "dl-scroll")
            for section in (*leads[:1], summary.sections[-1])
        ]
        png = comparison.plot().png()
        self._lay_out(
            markup(verdict_html(summary)),
            columns(*sides),
            widgets.Image(value=png, layout={"max_width": "880px"}),
            controls(self._name, self._text),
            self._grid,
            self._row,
        )
        self._fill()

    @property
    def _table(self) -> pa.Table:
        return self._original.arrow(self._name.value)

    @property
    def selection(self) -> pd.DataFrame:
        """The selected row, or else all rows that pass the filter."""
        row = self._grid.selected
        return frame(
            self._table.take(numbers(self._grid.rows.items if row is None else np.array([row])))
        )

    def select(self, table: str | None = None, *, text: str = "", row: int | None = None) -> None:
        self._original.arrow(table or self._name.value)
        with self.quietly():
            self._name.value, self._text.value = table or self._name.value, text
        self._fill()
        if row is not None:
            if row not in self._grid.rows.items:
                raise UsageError(f"row {row} of {self._name.value} is absent, or fails the filter")
            self._pick(row)

    def _fill(self) -> None:
        table, items = self._table, None
        if wanted := self._text.value:
            found = np.zeros(len(table), bool)
            for column in table.columns:
                if not pa.types.is_nested(column.type):
                    hits = pc.match_substring(
                        column.cast(pa.large_string()), wanted, ignore_case=True
                    )
                    found |= hits.fill_null(False).to_numpy()
            items = np.flatnonzero(found)
        self._grid.show(arrow_rows(self._name.value, table, items))
        set_sections(self._row)

    def _pick(self, row: int) -> None:
        (values,) = self._table.take([row]).to_pylist()
        self._grid.select(row)
        set_sections(self._row, Section("This row", [f"{k}: {v}" for k, v in values.items()]))
