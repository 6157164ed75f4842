"""The explorer of rows and of events: field, then entity or row, then both inputs side by side."""

import json
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from detlab.checkpoints.event_drill import EventDifferences
from detlab.checkpoints.events import EventComparison
from detlab.core.arrays import frame
from detlab.core.errors import UsageError
from detlab.core.text import printable
from detlab.judge.differences import Difference, Differences
from detlab.judge.tolerance import Overrides, Tolerance
from detlab.rows.drill import RowDifferences
from detlab.rows.result.comparison import RowComparison
from detlab.rows.result.summary import pasteable
from detlab.views.cells import cell_text, line_text
from detlab.views.explorers import side_by_side
from detlab.views.explorers.base import (
    SUMMARY_ROWS,
    Explorer,
    changed_notice,
    framed,
    redraws,
    sections,
)
from detlab.views.explorers.row_walk import RowWalk
from detlab.views.explorers.tolerance_panel import TolerancePanel
from detlab.views.explorers.ui import Ui, columns, stack
from detlab.views.html import el, joined, prose, verdict_html

_CONTEXT = 2


class RowsExplorer(Explorer):
    """Where two tables, logs, call sequences or event logs part, and how the difference spreads.

    >>> c = dl.compare_rows({"tick": [1, 2], "hp": [9, 8]}, {"tick": [1, 2], "hp": [9, 7]})
    >>> c.explore().selection[["tick", "field", "a", "b"]].values.tolist()
    [[2, 'hp', '8', '7']]
    """

    _public = ("flags", "ignore", "reset", "result", "set_tolerance")

    def __init__(self, c: RowComparison | EventComparison) -> None:
        super().__init__(c)
        self._first = RowDifferences(c) if isinstance(c, RowComparison) else EventDifferences(c)
        self._walk, self._tab = RowWalk(self._first), "values"
        self._tolerance = TolerancePanel(
            "field", lambda: self._walk.field, lambda field: self._source.advice(field), self._amend
        )
        self._judged(self._first)

    @property
    def result(self) -> Any:
        """The comparison with what is now ignored and tolerated.

        >>> dl.compare_rows({"x": [1.0]}, {"x": [2.0]}).explore().result.result
        'DIVERGED'
        """
        return self._source.comparison

    @property
    def flags(self) -> list[str]:
        """The arguments of `detlab diff` for what is now ignored and tolerated.

        >>> c = dl.compare_rows({"x": [1.0], "y": [1]}, {"x": [2.0], "y": [1]})
        >>> c.explore().ignore("x").flags
        ['--ignore', 'x']
        """
        settings = self.result.settings
        flags = [word for field in settings["ignore"] for word in ("--ignore", field)]
        tolerance = settings.get("tolerance")
        return flags + (["--tolerance", json.dumps(tolerance)] if tolerance else [])

    def _selection(self) -> pd.DataFrame:
        return frame(self._source.table(self._walk.diff_grid.listing.items))

    @redraws
    def select(self, field: str | None = None, *, tick: Any = None) -> None:
        """List the differences of one `field`, caller or kind of event, at one `tick` if given.

        Then `selection` has those rows of `diffs`.

        >>> c = dl.compare_rows({"x": [1, 2], "y": [1, 2]}, {"x": [1, 0], "y": [0, 2]})
        >>> c.explore().select("x").selection.a.tolist()
        ['2']
        """
        walk, unit = self._walk, self._source.index.axis.unit
        if tick is not None and self._root is self and self._source.position_of(tick) is None:
            raise UsageError(f"the runs have no {unit} {tick}")
        if self._root is not self and unit != "tick":
            raise UsageError("these rows have no tick: name its field with --tick")
        walk.open_named(field)
        if tick is not None:
            walk.open_tick(tick)

    @redraws
    def ignore(self, field: str) -> None:
        """Judge again without this `field`.

        >>> c = dl.compare_rows({"x": [1.0], "y": [1]}, {"x": [2.0], "y": [1]})
        >>> c.explore().ignore("x").result.result
        'OK'
        """
        self._judged(self._source.ignoring(field))

    @redraws
    def set_tolerance(self, tolerance: Tolerance) -> None:
        """Judge again under this `tolerance`, as the tolerance tab does. Events take none.

        >>> explorer = dl.compare_rows({"x": [1.0]}, {"x": [1.5]}).explore()
        >>> explorer.set_tolerance({"x": {"ftol": 0.5}}).result.result
        'OK'
        """
        self._judged(self._source.with_tolerance(tolerance))

    @redraws
    def reset(self) -> None:
        """Go back to the comparison's own options.

        >>> c = dl.compare_rows({"x": [1.0], "y": [1]}, {"x": [2.0], "y": [1]})
        >>> c.explore().ignore("x").reset().result is c
        True
        """
        self._judged(self._first)

    def _amend(self, field: str, change: dict[str, Any]) -> None:
        earlier = Overrides(self.result.settings["tolerance"])
        self.set_tolerance(earlier.then(Overrides({field: change})).entries)

    def _judged(self, source: Differences) -> None:
        self._source, self._summary = source, source.verdict(SUMMARY_ROWS)
        self._sections: Markup | None = None
        self._tolerance.forget()
        self._walk.show(source)

    def _open_tab(self, name: str) -> None:
        self._tab = name

    def _offers(self, ui: Ui, own: Difference) -> Markup:
        ignore = ui.button("Ignore", self.ignore, own.field, aria_label=f"Ignore {own.field}")
        if not own.tolerance:
            return ignore
        name = f"Tolerate {own.tolerance['ftol']:.3g}"
        return ignore + ui.button(name, self._amend, own.field, own.tolerance)

    def _answer_html(self, ui: Ui) -> Markup:
        source, index, row = self._source, self._source.index, self._walk.row
        if row is None:
            return self._changes_html(ui)
        place = [f"{index.axis.unit} {index.axis.name_of(int(index.row_position[row]))}"]
        state = "differs" if len(self._walk.diffs_of(row)) else "no difference"
        title = f"3. {', '.join(place + source.keys(np.array([row])))}: {state}"
        steps = (
            ui.button(name, self._walk.step, step, disabled=self._walk.neighbour(step) is None)
            for name, step in (("\u25c2 Previous difference", -1), ("Next difference \u25b8", 1))
        )
        lines = [
            side_by_side.row_html(
                *source.sides(own),
                bool(len(self._walk.diffs_of(own))),
                own == row,
                data_click=ui.action(self._walk.open_row, own),
            )
            for own in range(max(row - _CONTEXT, 0), min(row + _CONTEXT + 1, len(index.is_paired)))
        ]
        names = [own.name for own in self.result.sources]
        offers = [self._offers(ui, own) for own in self._walk.found]
        return el(
            "div.dl-answer",
            el("div.dl-bar", el("span.dl-title", line_text(title)), steps),
            side_by_side.sides_html(names, source.headers, lines),
            self._walk.found
            and side_by_side.fields_html(self._walk.found, offers, self._walk.more_found),
            self._changes_html(ui),
        )

    def _changes_html(self, ui: Ui) -> Markup:
        if self._source is self._first:
            return Markup()
        words = f"The result is {self.result.result} with "
        flags = el("code", printable(pasteable(self.flags)) or "no flag")
        return el("div.dl-notice", words, flags, " ", ui.button("Reset", self.reset))

    def _tabs_html(self, ui: Ui, listed: bool) -> Markup:
        """`listed` says that the differences are listed elsewhere on the page."""
        titles = {"values": "Values along the run"}
        titles |= (
            {}
            if listed
            else {"diffs": f"Differences ({len(self._walk.diff_grid.listing.items):,})"}
        )
        titles |= {"tolerance": "Tolerance"} if self._source.takes_tolerance else {}
        titles |= {"summary": "Findings and summary"}
        if self._tab == "summary":
            if self._sections is None:
                found = self.result.summary(SUMMARY_ROWS).with_role("lead", "detail")
                self._sections = sections([s for s in found if s.role != "lead" or not s.rows])
            body = self._sections
        elif self._tab == "tolerance":
            body = self._tolerance.draw(ui)
        else:
            body = (
                self._walk.diff_grid.draw(ui)
                if self._tab == "diffs"
                else self._walk.values_html(ui)
            )
        return joined(ui.tabs(titles, self._tab, self._open_tab), el("div", body, role="tabpanel"))

    def _finding_html(self) -> Markup:
        finding = (
            self._source.finding(self._walk.row or 0, self._walk.field) if self._walk.field else ""
        )
        return joined(
            finding and el("div", el("b", cell_text(self._walk.field)), ", ", prose(finding))
        )

    def _draw_linked(self, ui: Ui) -> Markup:
        return stack(
            self._walk.diff_grid.draw(ui),
            self._answer_html(ui),
            self._tabs_html(ui, True),
            verdict_html(self._summary),
            sections(self._summary.with_role("unchecked")),
        )

    def _draw(self, ui: Ui) -> Markup:
        index = self._source.index
        switch = (
            ui.button(f"By {by}", self._walk.set_grouping, by)
            for by in index.groupings
            if by != self._walk.by
        )
        second = self._walk.diff_grid if index.entity is None else self._walk.entity_grid
        leads = [own for own in self._summary.with_role("lead") if not own.rows][:1]
        return framed(
            self._summary,
            leads,
            changed_notice(self.result, self._original),
            len(index.every)
            and self._walk.timeline.draw(ui, *switch, below=self._walk.growth_html(ui)),
            columns(self._walk.group_grid.draw(ui), second.draw(ui)),
            self._answer_html(ui),
            self._finding_html(),
            self._tabs_html(ui, index.entity is None),
        )
