"""The explorer of a trace comparison: hook, then diff path, then call."""

import json
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from detlab.core.arrays import frame, locate
from detlab.core.drill import Listing
from detlab.core.errors import UsageError, did_you_mean
from detlab.judge.paths import fold
from detlab.judge.ruling import WHYS, FieldDiffs
from detlab.judge.tolerance import Tolerance
from detlab.traces.drill import along, guards, tolerance
from detlab.traces.drill.calls import EVERY_CALL, Calls, Filters
from detlab.traces.drill.tree import CallTree
from detlab.traces.result.comparison import TraceComparison
from detlab.views.explorers.base import (
    SUMMARY_ROWS,
    Explorer,
    changed_notice,
    framed,
    redraws,
    sections,
)
from detlab.views.explorers.call_tree import CallPanel
from detlab.views.explorers.grid import Grid
from detlab.views.explorers.guard_panel import GuardPanel
from detlab.views.explorers.timeline import Timeline, typed_tick
from detlab.views.explorers.tolerance_panel import TolerancePanel
from detlab.views.explorers.ui import Ui, columns, controls, stack
from detlab.views.explorers.values_panel import ValuesPanel
from detlab.views.html import el, prose, verdict_html

_PAGE = 5


class TraceExplorer(Explorer):
    """Hook, then diff path, then call.

    `tick` says where a call's tick is, if the calls have none of their own: an argument's path, or
    a hook that is called once a tick, whose first call then starts `first_tick`.

    >>> explorer = dl.compare_trace(dl.demo_data()).explore(tick="args.turn")
    >>> explorer.select(tick=16).selection.call_id.tolist()
    [134]
    """

    _public = ("call", "reset_tolerance", "result", "set_tolerance")

    def __init__(self, r: TraceComparison, tick: str | None = None, first_tick: int = 0) -> None:
        self._view = Calls.of(r, tick, first_tick)
        super().__init__(r)
        self._first, self._summary = r, r.summary(SUMMARY_ROWS)
        self._hook: int | None = None
        self._field: FieldDiffs | None = None
        self._write: guards.Write | None = None
        self._row: int | None = None
        self._values = ValuesPanel(("original", "ours"), along.call_axis(r), self._pick)
        self._call = CallPanel()
        self._plotted: FieldDiffs | None = None
        self._hooks, self._paths = Grid(_PAGE, self._open_hook), Grid(_PAGE, self._open_path)
        self._calls, self._problems = Grid(8, self._open_call), Grid(8)
        self._timeline = Timeline(
            along.extent(r), along.call_axis(r), self._pick_in_lane, _PAGE + 1
        )
        self._tolerance = TolerancePanel(
            "hook", self._hook_name, lambda hook: tolerance.advice(self.result, hook), self._amend
        )
        self._tab = "values" if self._view.findings else "guards"
        self._tab = "problems" if r.result == "INVALID" else self._tab
        self._judged(self._view)

    @property
    def result(self) -> TraceComparison:
        """The comparison under the tolerance that is now set.

        >>> dl.compare_trace(dl.demo_data()).explore().result.result
        'DIVERGED'
        """
        return self._view.r

    @property
    def call(self) -> pd.DataFrame:
        """The open call's rows of `values`.

        >>> dl.compare_trace(dl.demo_data()).explore().call.call_id.unique().tolist()
        [134]
        """
        return frame(self._view.values(self._row))

    def _selection(self) -> pd.DataFrame:
        view, listed = self._view, self._calls.listing.items
        return frame(view.diffs_at(self._field) if self._field else view.diffs_in(listed))

    @redraws
    def select(
        self,
        hook: str | None = None,
        path: str | None = None,
        call_id: int | None = None,
        *,
        tick: int | None = None,
        log: str | None = None,
    ) -> None:
        """Open a `hook`, a diff `path` or a `call_id`, within one `tick` or `log` if given.

        Other filters are cleared. Then `selection` has the diffs of the calls that are listed.

        >>> explorer = dl.compare_trace(dl.demo_data()).explore()
        >>> len(explorer.select(hook="Mine::Yield", path="ret").selection)
        26
        """
        view = replace(self._view, filters=Filters(log=log or "", tick=tick))
        for name, known in ((hook, view.hook_names), (log, view.log_names)):
            if name is not None and name not in known:
                raise UsageError(f"there is no {name!r}{did_you_mean(name, known)}")
        if tick is not None and view.ticks is None:
            raise UsageError("say where the tick of a call is, as in explore(tick='args.turn')")
        hook_id = None if hook is None else view.hook_names.index(hook)
        row = None if call_id is None else view.row_of(call_id, hook_id)
        hook_id = hook_id if row is None else view.hook_of(row)
        hook_id = hook_id if path is None else view.hook_with(path, hook_id)
        self._hook = self._field = self._row = None
        self._show(view)
        if hook_id is not None:
            self._open_hook(hook_id, path and fold(path), row)

    @redraws
    def set_tolerance(self, tolerance: Tolerance) -> None:
        """Judge again under this `tolerance`, as the tolerance tab does.

        >>> explorer = dl.compare_trace(dl.demo_data()).explore()
        >>> explorer.set_tolerance({"*": {"ftol": 0.5}}).result.to_dict()["tolerance"]
        {'*': {'ftol': 0.5}}
        """
        self._judged(self._view.judged_as(self.result.with_tolerance(tolerance)))

    @redraws
    def reset_tolerance(self) -> None:
        """Go back to the comparison's own tolerance.

        >>> r = dl.compare_trace(dl.demo_data())
        >>> r.explore().set_tolerance({"*": {"ftol": 0.5}}).reset_tolerance().result is r
        True
        """
        self._judged(self._view.judged_as(self._first))

    def _amend(self, hook: str, change: dict[str, Any]) -> None:
        self.set_tolerance(tolerance.with_change(self.result, hook, change))

    @property
    def _path(self) -> str | None:
        return self._field.field if self._field else None

    def _hook_name(self) -> str | None:
        return None if self._hook is None else self._view.hook_names[self._hook]

    def _judged(self, view: Calls) -> None:
        self._verdict = view.verdict(SUMMARY_ROWS)
        self._lanes = along.hook_lanes(view.r, range(len(view.hook_names)))
        self._tolerance.forget()
        self._problems.show(view.problem_listing())
        self._show(view)

    def _set_filter(self, name: str, typed: str) -> None:
        value: Any = typed if name != "tick" else typed_tick(typed) if typed.strip() else None
        self._show(replace(self._view, filters=replace(self._view.filters, **{name: value})))

    def _show(self, view: Calls) -> None:
        """Keeps what is selected where it is still in view."""
        self._view = view
        self._hooks.show(view.hook_listing())
        self._lane_hooks = [hook for hook in view.hooks if hook in self._lanes]
        self._timeline.lanes = [self._lanes[hook] for hook in self._lane_hooks]
        if self._hook not in view.hooks:
            self._open_hook(next(iter(view.hooks), None))
        else:
            self._open_hook(self._hook, self._path, self._row, strict=False)

    def _open_hook(
        self, hook: int | None, path: str | None = None, row: int | None = None, strict: bool = True
    ) -> None:
        """With `strict`, the path gives way so that the call is listed."""
        self._hook, self._fields = hook, self._view.fields(hook)
        self._hooks.select(hook)
        self._paths.show(self._view.path_listing(hook))
        items = sorted(range(len(self._fields)), key=lambda i: self._fields[i].field != path)
        if strict and row is not None:
            items = [i for i in items if locate(self._fields[i].rows, np.array([row]))[1][0]]
        self._open_path(next(iter(items), EVERY_CALL), row)

    def _open_path(self, item: int, row: int | None = None) -> None:
        self._field, self._write = None if item == EVERY_CALL else self._fields[item], None
        self._paths.select(item)
        if self._field:
            self._list(self._view.diverging_calls(self._field), row)
        else:
            self._list(self._view.call_listing("3. Calls", self._view.rows(self._hook)), row)

    def _open_write(self, write: guards.Write) -> None:
        self.select(write.hook)
        self._field, self._write = None, write
        self._paths.select(None)
        rows = guards.writing_calls(self.result, write)
        self._list(self._view.call_listing(f"3. Calls that wrote {write}", rows), None)

    def _list(self, listing: Listing, row: int | None) -> None:
        if row is None or row not in listing.items:
            row = int(listing.items[0]) if len(listing.items) else None
        self._calls.show(listing)
        self._open_call(row)

    def _open_call(self, row: int | None) -> None:
        self._row = row
        self._calls.select(row)
        self._call.show(None if row is None else CallTree(self.result, row, self._path))
        drawn = self._hook in self._lane_hooks and self._hook is not None
        self._timeline.point_at(row, self._lane_hooks.index(self._hook or 0) if drawn else None)

    def _pick(self, row: int) -> None:
        """A call in a plot, which may lie outside the filters."""
        path, hook = self._path, self._view.hook_of(row)
        hidden = self._view.filters.path or self._view.filters.reason or not self._view.shows(row)
        if hidden and row not in self._calls.listing.items:
            self._show(replace(self._view, filters=Filters()))
        self._open_hook(hook, path, row)

    def _pick_in_lane(self, _lane: int, row: int) -> None:
        self._pick(row)

    def _show_everything(self) -> None:
        self.select()
        self._timeline.zoom(*self._timeline.extent)

    def _open_tab(self, name: str) -> None:
        self._tab = name

    @cached_property
    def _guards(self) -> GuardPanel:
        return GuardPanel(self._first, self._open_write)

    def _values_html(self, ui: Ui) -> Markup:
        # All of the path's diffs: a call that a filter hides must not be drawn as agreeing.
        diffs = self._field and self._view.unfiltered(self._field)
        if diffs is not self._plotted:
            self._plotted, self._values.series = (
                diffs,
                along.values_along(self.result, diffs) if diffs else None,
            )
        return self._values.draw(ui, self._timeline.window, self._row)

    def _tab_html(self, ui: Ui) -> Markup:
        if self._tab == "values":
            return self._values_html(ui)
        if self._tab == "guards":
            return self._guards.draw(ui, self._hook_name(), self._write)
        if self._tab == "problems":
            return self._problems.draw(ui)
        reset = ui.button("Reset", self.reset_tolerance, title="Back to the comparison's own")
        as_json = el("code", json.dumps(self.result.settings["tolerance"]))
        form = self._tolerance.draw(ui, reset, pointers=True)
        return stack(form, el("div", "As JSON for --tolerance: ", as_json))

    def _filters_html(self, ui: Ui) -> Markup:
        view, filters, change = self._view, self._view.filters, self._set_filter
        reasons = {"": "any reason"} | {why: why for why in WHYS}
        logs = {"": "every log"} | {name: name for name in view.log_names}
        tick = "" if filters.tick is None else str(filters.tick)
        return controls(
            ui.text_box("filter hooks", filters.hook, change, "hook"),
            ui.text_box("filter paths", filters.path, change, "path"),
            ui.choice("reason", reasons, filters.reason, change, "reason"),
            view.log_names[1:] and ui.choice("log", logs, filters.log, change, "log"),
            view.ticks is not None and ui.text_box("tick", tick, change, "tick"),
            ui.button("Show everything", self._show_everything, title="Clear filters and zoom"),
        )

    def _body(self, ui: Ui) -> list[Any]:
        found = self._field and self._view.finding(self._field)
        titles = {
            "values": "Values along the run",
            "tolerance": "Tolerance",
            "guards": "Guard map",
            "problems": f"Problems ({len(self._problems.listing.items):,})",
        }
        call = el("div.dl-wide", self._call.draw(ui))
        return [
            columns(self._hooks.draw(ui), self._paths.draw(ui)),
            found
            and el(
                "div",
                el("b", found.cause.replace("unknown", "cause unknown")),
                ": ",
                prose(found.detail),
            ),
            el("div.dl-answer", columns(self._calls.draw(ui), call)),
            ui.tabs(titles, self._tab, self._open_tab),
            el("div", self._tab_html(ui), role="tabpanel"),
        ]

    def _draw_linked(self, ui: Ui) -> Markup:
        changed = changed_notice(self.result, self._first)
        unchecked = [replace(s, title="Not checked by the trace") for s in self._verdict.sections]
        return stack(*self._body(ui), changed, verdict_html(self._verdict), sections(unchecked))

    def _draw(self, ui: Ui) -> Markup:
        leads = self._summary.with_role("lead")
        if self.result is not self._first:
            leads = [replace(own, title=f"{own.title}, before the change") for own in leads]
        return framed(
            self._verdict,
            leads,
            changed_notice(self.result, self._first),
            self._timeline.draw(ui),
            self._filters_html(ui),
            *self._body(ui),
        )
