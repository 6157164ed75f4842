"""Where the explorer of rows stands: a field or caller, an entity, and one row."""

from typing import Any

import numpy as np
from markupsafe import Markup

from detlab.core.arrays import Array, run_starts
from detlab.core.drill import NO_ITEMS
from detlab.core.errors import UsageError, did_you_mean
from detlab.judge.differences import Differences
from detlab.views.cells import cell_text
from detlab.views.explorers import drawing
from detlab.views.explorers.grid import Grid
from detlab.views.explorers.row_groups import EVERY, Groups
from detlab.views.explorers.timeline import Timeline
from detlab.views.explorers.ui import Ui
from detlab.views.explorers.values_panel import ValuesPanel
from detlab.views.html import el
from detlab.views.plots.strips import bin_edges

_PAGE = 4
_MOST_FIELDS = 8
_GROWTH_PIXELS = 56


class RowWalk:
    def __init__(self, first: Differences) -> None:
        self._first, self.by = first, next(iter(first.index.groupings))
        self._first_groups: dict[str, Groups] = {}
        self.group_grid = Grid(_PAGE, self._open_group)
        self.entity_grid = Grid(_PAGE, self._open_entity)
        self.diff_grid = Grid(_PAGE if first.index.entity is None else 8, self._open_diff)
        self.timeline = Timeline((0, 0), first.index.axis, self._pick_in_lane, _PAGE)

    def show(self, source: Differences) -> None:
        """From its first difference."""
        self._source = source
        self._by_name = self._first_groups if source is self._first else {}
        self._values = ValuesPanel("AB", source.index.axis, self._pick_value)
        self._plotted: Any = None
        every = source.index.every
        extent = (int(every[0]), int(every[-1])) if len(every) else (0, 0)
        if extent != self.timeline.extent:
            self.timeline.extent = self.timeline.window = extent
        self.timeline.axis = source.index.axis
        self.set_grouping(self.by)

    def open_named(self, field: str | None) -> None:
        code, known = EVERY, list[str]()
        for by in self._source.index.groupings if field is not None else ():
            groups = self._groups_by(by)
            named = {groups.names[own]: own for own in groups.codes[1:]}
            known += named
            if field in named:
                code = named[field]
                self.set_grouping(by)
                break
        if field is not None and code == EVERY:
            raise UsageError(f"nothing differs in {field!r}{did_you_mean(field, known)}")
        self._open_group(code)

    def _groups_by(self, by: str) -> Groups:
        if by not in self._by_name:
            self._by_name[by] = Groups(self._source, by)
        return self._by_name[by]

    def set_grouping(self, by: str) -> None:
        self.by = by
        self._groups = self.timeline.lanes = self._groups_by(by)
        self.group_grid.show(self._groups.listing)
        self._open_group(EVERY)

    def _open_group(self, code: int) -> None:
        self._code = code
        self.group_grid.select(code)
        if self._source.index.entity is not None:
            self.entity_grid.show(self._groups.entities(code))
        self._open_entity(EVERY)

    def _open_entity(self, item: int) -> None:
        self.entity_grid.select(item)
        self._scope, entity = self._groups.diffs[self._code], self._source.index.entity
        if item != EVERY and entity is not None:
            self._scope = self._scope[entity[self._scope] == item]
        self._list(self._scope, "Differences")
        self._open_first(self._scope, 0 if len(self._source.index.row_position) else None)

    def _list(self, diffs: Array, title: str) -> None:
        numbered = "2. " * (self._source.index.entity is None) + title
        self.diff_grid.show(self._source.listing(numbered, diffs))

    def open_tick(self, tick: Any) -> None:
        """A linked explorer may ask for a tick that these runs lack."""
        index, position = self._source.index, self._source.position_of(tick)
        diffs = NO_ITEMS if position is None else index.at(self._scope, position)
        self._list(diffs, f"Differences at {index.axis.unit} {tick}")
        if position is None:
            self.diff_grid.listing.empty = f"These runs have no {index.axis.unit} {tick}."
        elif self._code == EVERY and not self._source.real[self._source.failed].all():
            self.diff_grid.listing.empty += " What was set aside is not listed."
        self._open_first(diffs, None if position is None else int(index.rows_at(position)[0]))

    def _open_first(self, diffs: Array, otherwise: int | None) -> None:
        if len(diffs):
            self._open_diff(int(diffs[0]))
        else:
            self.open_row(otherwise)

    def _open_diff(self, diff: int) -> None:
        self.open_row(int(self._source.index.row[diff]), diff)

    def diffs_of(self, row: int) -> Array:
        index = self._source.index
        position = index.row_position[row]
        start, stop = index.position.searchsorted([position, position + 1])
        own = np.flatnonzero((index.row[start:stop] == row) & self._source.failed[start:stop])
        return own + int(start)

    def open_row(self, row: int | None, diff: int | None = None) -> None:
        source, listed = self._source, self.diff_grid.listing.items
        own = NO_ITEMS if row is None else self.diffs_of(row)
        if diff is None and len(listed):
            diff = next((int(d) for d in own if d in listed[listed.searchsorted(d) :][:1]), None)
        self.row = row
        self.diff_grid.select(diff)
        # The difference that was asked for comes first.
        found = source.in_row(own[np.argsort(own != diff, kind="stable")][:_MOST_FIELDS])
        self.found = found[:_MOST_FIELDS]
        self.more_found = max(len(found), len(own), _MOST_FIELDS) - _MOST_FIELDS
        self.field = self.found[0].field if self.found else None
        if self.by == "field" and self._code != EVERY:
            name = self._groups.names[self._code]
            if not name.startswith("("):  # as "(row on one side)" does, which is no field
                self.field = name
        position = None if row is None else int(source.index.row_position[row])
        self.timeline.point_at(position)
        self.timeline.turn_to(self._groups.codes.index(self._code))

    def neighbour(self, step: int) -> int | None:
        """The listed difference in the next or the previous row that has one."""
        if self.row is None:
            return None
        index, listed = self._source.index, self.diff_grid.listing.items
        own = self.diffs_of(self.row)
        if not len(own):
            position = index.row_position[self.row]
            start, stop = index.position.searchsorted([position, position + 1])
            after = start + np.count_nonzero(index.row[start:stop] < self.row)
            own = np.array([after, after - 1])
        place = (
            listed.searchsorted(own[-1], "right") if step > 0 else listed.searchsorted(own[0]) - 1
        )
        if not 0 <= place < len(listed):
            return None
        same_row = np.intersect1d(
            self.diffs_of(index.row[listed[place]]), listed[: place + 1][-200:]
        )
        return int(same_row[0])

    def step(self, step: int) -> None:
        if (diff := self.neighbour(step)) is not None:
            self._open_diff(diff)

    def _pick_position(self, position: int, model: int | None) -> None:
        """It stays with the selected field, and with the entity of the row `model`."""
        index = self._source.index
        if self.diff_grid.listing.items is not self._scope:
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
        self._pick_position(position, None if self.entity_grid.selected == EVERY else self.row)

    def growth_html(self, ui: Ui) -> Markup | None:
        places, errors = self._groups.growth(self._code)
        window = self.timeline.window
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
            drawing.cursor_html(self.timeline.cursor, window),
            el(
                "div.dl-caption",
                "largest error",
                self._code != EVERY and f" of {cell_text(self._groups.name(self._code))}",
            ),
            log=True,
            **self.timeline.gestures(ui, "below"),
        )

    def values_html(self, ui: Ui) -> Markup:
        source, row, field = self._source, self.row, self.field
        # At a row that agrees, the plot stays as it was.
        if row is not None and field and (self.found or not self._plotted):
            wanted = field, source.keys(np.array([row])), self._code
            known = self._plotted and self._plotted[0] == wanted
            if not (known and len(source.like(np.array([row]), self._plotted[1]))):
                self._plotted, self._values.series = (wanted, row), source.series(row, field)
        return self._values.draw(ui, self.timeline.window, self.timeline.cursor)
