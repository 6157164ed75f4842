"""The explorer of rows and of events: field, then entity or row, then both inputs side by side."""

import json
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from detlab.checkpoints.event_drill import EventDifferences
from detlab.checkpoints.events import EventComparison
from detlab.core.arrays import Array, frame, run_starts
from detlab.core.drill import NO_ITEMS
from detlab.core.errors import UsageError, did_you_mean
from detlab.core.text import printable
from detlab.judge.differences import Difference, Differences
from detlab.judge.tolerance import Overrides, Tolerance
from detlab.rows.drill import RowDifferences
from detlab.rows.result.comparison import RowComparison
from detlab.rows.result.summary import pasteable
from detlab.views.cells import cell_text, line_text
from detlab.views.explorers import drawing, side_by_side
from detlab.views.explorers.base import (
    SUMMARY_ROWS,
    Explorer,
    changed_notice,
    framed,
    redraws,
    sections,
)
from detlab.views.explorers.grid import Grid
from detlab.views.explorers.row_groups import EVERY, Groups
from detlab.views.explorers.timeline import Timeline
from detlab.views.explorers.tolerance_panel import TolerancePanel
from detlab.views.explorers.ui import Ui, columns, stack
from detlab.views.explorers.values_panel import ValuesPanel
from detlab.views.html import el, joined, prose, verdict_html
from detlab.views.plots.strips import bin_edges

_PAGE = 4
_CONTEXT = 2
_GROWTH_PIXELS = 56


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
        self._by, self._tab = next(iter(self._first.index.groupings)), "values"
        self._group_grid = Grid(_PAGE, self._open_group)
        self._entity_grid = Grid(_PAGE, self._open_entity)
        self._diff_grid = Grid(_PAGE if self._first.index.entity is None else 8, self._open_diff)
        self._tolerance = TolerancePanel(
            "field", lambda: self._field, lambda field: self._source.advice(field), self._amend
        )
        self._timeline = Timeline((0, 0), self._first.index.axis, self._pick_in_lane, _PAGE)
        self._first_groups: dict[str, Groups] = {}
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
        return frame(self._source.table(self._diff_grid.listing.items))

    @redraws
    def select(self, field: str | None = None, *, tick: Any = None) -> None:
        """List the differences of one `field`, caller or kind of event, at one `tick` if given.

        Then `selection` has those rows of `diffs`.

        >>> c = dl.compare_rows({"x": [1, 2], "y": [1, 2]}, {"x": [1, 0], "y": [0, 2]})
        >>> c.explore().select("x").selection.a.tolist()
        ['2']
        """
        code, known = EVERY, list[str]()
        for by in self._source.index.groupings if field is not None else ():
            groups = self._groups_by(by)
            named = {groups.names[own]: own for own in groups.codes[1:]}
            known += named
            if field in named:
                code = named[field]
                self._set_grouping(by)
                break
        if field is not None and code == EVERY:
            raise UsageError(f"nothing differs in {field!r}{did_you_mean(field, known)}")
        self._open_group(code)
        if tick is not None:
            self._open_tick(tick)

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
        self._by_name = self._first_groups if source is self._first else {}
        self._sections: Markup | None = None
        self._values = ValuesPanel("AB", source.index.axis, self._pick_value)
        self._plotted: Any = None
        self._tolerance.forget()
        every = source.index.every
        extent = (int(every[0]), int(every[-1])) if len(every) else (0, 0)
        if extent != self._timeline.extent:
            self._timeline.extent = self._timeline.window = extent
        self._timeline.axis = source.index.axis
        self._set_grouping(self._by)

    def _groups_by(self, by: str) -> Groups:
        if by not in self._by_name:
            self._by_name[by] = Groups(self._source, by)
        return self._by_name[by]

    def _set_grouping(self, by: str) -> None:
        self._by = by
        self._groups = self._timeline.lanes = self._groups_by(by)
        self._group_grid.show(self._groups.listing)
        self._open_group(EVERY)

    def _open_group(self, code: int) -> None:
        self._code = code
        self._group_grid.select(code)
        if self._source.index.entity is not None:
            self._entity_grid.show(self._groups.entities(code))
        self._open_entity(EVERY)

    def _open_entity(self, item: int) -> None:
        self._entity_grid.select(item)
        self._scope, entity = self._groups.diffs[self._code], self._source.index.entity
        if item != EVERY and entity is not None:
            self._scope = self._scope[entity[self._scope] == item]
        self._list(self._scope, "Differences")
        self._open_first(self._scope, 0 if len(self._source.index.row_position) else None)

    def _list(self, diffs: Array, title: str) -> None:
        numbered = "2. " * (self._source.index.entity is None) + title
        self._diff_grid.show(self._source.listing(numbered, diffs))

    def _open_tick(self, tick: Any) -> None:
        """A linked explorer may ask for a tick that these runs lack."""
        index, position = self._source.index, self._source.position_of(tick)
        if position is None and self._root is self:
            raise UsageError(f"the runs have no {index.axis.unit} {tick}")
        diffs = NO_ITEMS if position is None else index.at(self._scope, position)
        self._list(diffs, f"Differences at {index.axis.unit} {tick}")
        if position is None:
            self._diff_grid.listing.empty = f"These runs have no {index.axis.unit} {tick}."
        self._open_first(diffs, None if position is None else int(index.rows_at(position)[0]))

    def _open_first(self, diffs: Array, otherwise: int | None) -> None:
        if len(diffs):
            self._open_diff(int(diffs[0]))
        else:
            self._open_row(otherwise)

    def _open_diff(self, diff: int) -> None:
        self._open_row(int(self._source.index.row[diff]), diff)

    def _diffs_of(self, row: int) -> Array:
        index = self._source.index
        position = index.row_position[row]
        start, stop = index.position.searchsorted([position, position + 1])
        own = np.flatnonzero((index.row[start:stop] == row) & self._source.failed[start:stop])
        return own + int(start)

    def _open_row(self, row: int | None, diff: int | None = None) -> None:
        source, listed = self._source, self._diff_grid.listing.items
        own = NO_ITEMS if row is None else self._diffs_of(row)
        if diff is None and len(listed):
            diff = next((int(d) for d in own if d in listed[listed.searchsorted(d) :][:1]), None)
        self._row, self._diff = row, diff
        self._diff_grid.select(diff)
        # The difference that was asked for comes first.
        self._found = source.in_row(own[np.argsort(own != diff, kind="stable")][:200])
        self._field = self._found[0].field if self._found else None
        if self._by == "field" and self._code != EVERY:
            name = self._groups.names[self._code]
            if not name.startswith("("):  # as "(row on one side)" does, which is no field
                self._field = name
        position = None if row is None else int(source.index.row_position[row])
        self._timeline.point_at(position)
        self._timeline.turn_to(self._groups.codes.index(self._code))

    def _neighbour(self, step: int) -> int | None:
        """The listed difference in the next or the previous row that has one."""
        if self._row is None:
            return None
        index, listed = self._source.index, self._diff_grid.listing.items
        own = self._diffs_of(self._row)
        if not len(own):
            position = index.row_position[self._row]
            start, stop = index.position.searchsorted([position, position + 1])
            after = start + np.count_nonzero(index.row[start:stop] < self._row)
            own = np.array([after, after - 1])
        place = (
            listed.searchsorted(own[-1], "right") if step > 0 else listed.searchsorted(own[0]) - 1
        )
        if not 0 <= place < len(listed):
            return None
        same_row = np.intersect1d(
            self._diffs_of(index.row[listed[place]]), listed[: place + 1][-200:]
        )
        return int(same_row[0])

    def _step(self, step: int) -> None:
        if (diff := self._neighbour(step)) is not None:
            self._open_diff(diff)

    def _pick_position(self, position: int, model: int | None) -> None:
        """It stays with the selected field, and with the entity of the row `model`."""
        index = self._source.index
        if self._diff_grid.listing.items is not self._scope:
            self._list(self._scope, "Differences")
        rows, diffs = index.rows_at(position), index.at(self._scope, position)
        if model is not None and index.entity is not None:
            rows = np.append(self._source.like(rows, model), rows[:1])
            diffs = diffs[index.row[diffs] == rows[0]]
        self._open_first(diffs, int(rows[0]))

    def _pick_value(self, position: int) -> None:
        self._pick_position(position, self._plotted[1])

    def _pick_in_lane(self, lane: int, position: int) -> None:
        code, at = self._groups.codes[lane], self._source.index.at
        hidden = len(at(self._groups.diffs[code], position)) and not len(at(self._scope, position))
        if code != self._code or hidden:
            self._open_group(code)
        self._pick_position(position, None if self._entity_grid.selected == EVERY else self._row)

    def _open_tab(self, name: str) -> None:
        self._tab = name

    def _growth_html(self, ui: Ui) -> Markup | None:
        places, errors = self._groups.growth(self._code)
        window = self._timeline.window
        if not len(places):
            return None
        # The largest of each bin, so that no peak is lost.
        bounds = places.searchsorted(bin_edges(*window), "right")
        starts = bounds[run_starts(bounds)][:-1]
        largest = np.maximum.reduceat(errors[: bounds[-1]], starts) if len(starts) else errors[:0]
        return drawing.chart_html(
            {"dl-b.dl-growth": (places[starts], largest)},
            window,
            _GROWTH_PIXELS,
            drawing.cursor_html(self._timeline.cursor, window),
            el(
                "div.dl-caption",
                "largest error",
                self._code != EVERY and f" of {cell_text(self._groups.name(self._code))}",
            ),
            log=True,
            **self._timeline.gestures(ui, "below"),
        )

    def _offers(self, ui: Ui, own: Difference) -> Markup:
        ignore = ui.button("Ignore", self.ignore, own.field, aria_label=f"Ignore {own.field}")
        if not own.tolerance:
            return ignore
        name = f"Tolerate {own.tolerance['ftol']:.3g}"
        return ignore + ui.button(name, self._amend, own.field, own.tolerance)

    def _answer_html(self, ui: Ui) -> Markup:
        source, index, row = self._source, self._source.index, self._row
        if row is None:
            return self._changes_html(ui)
        place = [f"{index.axis.unit} {index.axis.name_of(int(index.row_position[row]))}"]
        state = "differs" if len(self._diffs_of(row)) else "no difference"
        title = f"3. {', '.join(place + source.keys(np.array([row])))}: {state}"
        steps = (
            ui.button(name, self._step, step, disabled=self._neighbour(step) is None)
            for name, step in (("\u25c2 Previous difference", -1), ("Next difference \u25b8", 1))
        )
        lines = [
            side_by_side.row_html(
                *source.sides(own),
                bool(len(self._diffs_of(own))),
                own == row,
                data_click=ui.action(self._open_row, own),
            )
            for own in range(max(row - _CONTEXT, 0), min(row + _CONTEXT + 1, len(index.is_paired)))
        ]
        names = [own.name for own in self.result.sources]
        offers = [self._offers(ui, own) for own in self._found[: side_by_side.MOST_FIELDS]]
        return el(
            "div.dl-answer",
            el("div.dl-bar", el("span.dl-title", line_text(title)), steps),
            side_by_side.sides_html(names, source.headers, lines),
            self._found and side_by_side.fields_html(self._found, offers),
            self._changes_html(ui),
        )

    def _changes_html(self, ui: Ui) -> Markup:
        if self._source is self._first:
            return Markup()
        words = f"The result is {self.result.result} with "
        flags = el("code", printable(pasteable(self.flags)) or "no flag")
        return el("div.dl-notice", words, flags, " ", ui.button("Reset", self.reset))

    def _values_html(self, ui: Ui) -> Markup:
        source, row, field = self._source, self._row, self._field
        # At a row that agrees, the plot stays as it was.
        if row is not None and field and (self._found or not self._plotted):
            wanted = field, source.keys(np.array([row])), self._code
            known = self._plotted and self._plotted[0] == wanted
            if not (known and len(source.like(np.array([row]), self._plotted[1]))):
                self._plotted, self._values.series = (wanted, row), source.series(row, field)
        return self._values.draw(ui, self._timeline.window, self._timeline.cursor)

    def _tabs_html(self, ui: Ui, listed: bool) -> Markup:
        """`listed` says that the differences are listed elsewhere on the page."""
        titles = {"values": "Values along the run"}
        titles |= (
            {} if listed else {"diffs": f"Differences ({len(self._diff_grid.listing.items):,})"}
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
            body = self._diff_grid.draw(ui) if self._tab == "diffs" else self._values_html(ui)
        return joined(ui.tabs(titles, self._tab, self._open_tab), el("div", body, role="tabpanel"))

    def _finding_html(self) -> Markup:
        finding = self._source.finding(self._row or 0, self._field) if self._field else ""
        return joined(finding and el("div", el("b", cell_text(self._field)), ", ", prose(finding)))

    def _draw_linked(self, ui: Ui) -> Markup:
        return stack(
            self._diff_grid.draw(ui),
            self._answer_html(ui),
            self._tabs_html(ui, True),
            verdict_html(self._summary),
            sections(self._summary.with_role("unchecked")),
        )

    def _draw(self, ui: Ui) -> Markup:
        index = self._source.index
        switch = (
            ui.button(f"By {by}", self._set_grouping, by)
            for by in index.groupings
            if by != self._by
        )
        second = self._diff_grid if index.entity is None else self._entity_grid
        leads = [own for own in self._summary.with_role("lead") if not own.rows][:1]
        return framed(
            self._summary,
            leads,
            changed_notice(self.result, self._original),
            len(index.every) and self._timeline.draw(ui, *switch, below=self._growth_html(ui)),
            columns(self._group_grid.draw(ui), second.draw(ui)),
            self._answer_html(ui),
            self._finding_html(),
            self._tabs_html(ui, index.entity is None),
        )
