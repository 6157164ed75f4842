"""The explorer of a trace comparison: hook, then diff path, then call."""

from dataclasses import replace
from typing import Any

import ipywidgets as widgets
import numpy as np
import pandas as pd

from detlab.core.arrays import frame, locate
from detlab.core.errors import UsageError, did_you_mean
from detlab.core.summary import Summary
from detlab.core.text import count
from detlab.judge.paths import fold
from detlab.judge.ruling import WHYS, FieldDiffs
from detlab.judge.tolerance import Tolerance
from detlab.traces.result import summary as wording
from detlab.traces.result.comparison import TraceComparison
from detlab.traces.result.coverage import span_text
from detlab.traces.result.ticks import call_ticks
from detlab.traces.result.values_table import values_table
from detlab.views.cells import cell_text
from detlab.views.explorers import trace_rows
from detlab.views.explorers.base import (
    Explorer,
    columns,
    controls,
    live_figure,
    markup,
    set_notice,
    set_sections,
)
from detlab.views.explorers.call_tree import call_html
from detlab.views.explorers.grid import Grid, Rows
from detlab.views.explorers.guard_panel import GuardPanel
from detlab.views.explorers.tolerance_panel import TolerancePanel
from detlab.views.explorers.trace_filter import Filtered, Filters
from detlab.views.explorers.values_panel import ValuesPanel
from detlab.views.html import scoped, text, verdict_html
from detlab.views.plots.figure import ACCENT
from detlab.views.plots.strips import Strips, legend, place_axes
from detlab.views.plots.trace import call_axis, hook_lanes

_PAGE = 6
_MOST_FINDINGS = 100


class TraceExplorer(Explorer):
    """`tick` says where a call's tick is: an argument's path, or a hook called once a tick."""

    def __init__(self, r: TraceComparison, tick: str | None = None, first_tick: int = 0) -> None:
        self._ticks = None if tick is None else call_ticks(r.evidence, tick, first_tick)
        super().__init__(r)
        self.result = self._first = r
        """The comparison under the tolerance now in force."""
        self.hook: int | None = None
        self.field: FieldDiffs | None = None
        self.row: int | None = None
        self._view = Filtered(r, Filters(), self._ticks)
        self._findings = {(f.group, f.path): f for f in r.first_findings(_MOST_FINDINGS)}
        self._hook_order: list[int] = []
        self._fields: list[FieldDiffs] = []
        self._verdict, self._notice, self._finding = markup(), markup(), markup()
        self._leads, self._unchecked = markup("", "dl-scroll"), markup("", "dl-scroll")
        self._call = markup("", "dl-wide")
        self.hooks = Grid(_PAGE, self.guard, lambda item: self.open_hook(self._hook_order[item]))
        self.paths = Grid(_PAGE, self.guard, self._open_path)
        self.calls = Grid(10, self.guard, self.open_call)
        self._problems = Grid(8, self.guard, lambda _: None)
        self._build_timeline()
        self._panels: list[Any] = [ValuesPanel(self), TolerancePanel(self), GuardPanel(self)]
        titles = [
            "Values along the run",
            "Tolerance",
            "Guard map",
            f"Problems ({len(r.all_problems[0]):,})",
        ]
        self.tabs = widgets.Tab(
            [*(panel.widget for panel in self._panels), self._problems], titles=titles
        )
        self.tabs.selected_index = 3 if r.result == "INVALID" else 0 if self._findings else 2
        self.watch(self.tabs, self._refresh_tab, "selected_index")
        self._lay_out(
            self._verdict,
            self._notice,
            columns(
                *(
                    [self._leads.add_class("dl-wide")]
                    if self._findings or r.result == "INVALID"
                    else []
                ),
                self._unchecked,
            ),
            self._canvas,
            self._build_filters(),
            columns(self.hooks, self.paths),
            self._finding,
            columns(self.calls, self._call),
            self.tabs,
        )
        self._show_verdict()
        self._show_hooks()

    def _build_timeline(self) -> None:
        r = self.result
        lanes = hook_lanes(r, r.evidence.rows_of_hook)
        height = 0.26 * min(max(len(lanes), 1), _PAGE)
        figure, self._canvas = live_figure(height + 0.55)
        self._timeline = Strips(
            place_axes(figure, 0.48, height, lanes),
            lanes[:_PAGE],
            *call_axis(r),
            extent=(0, max(len(r.verdicts.diverged) - 1, 0)),
        )
        self._lane_hooks: list[int] = []
        (self._cursor,) = self._timeline.axes.plot(
            [], [], "o", color=ACCENT, markerfacecolor="white", markersize=7
        )
        legend(figure, "diverges", loc="lower right", borderaxespad=0)
        self.on_gesture(self._canvas, self._gesture)

    def _build_filters(self) -> Any:
        def box(hint: str, width: int) -> Any:
            return widgets.Text(placeholder=hint, layout={"width": f"{width}px"})

        def choice(every: str, options: list[tuple[str, Any]]) -> Any:
            return widgets.Dropdown(options=[(every, ""), *options], layout={"width": "130px"})

        logs = self.result.evidence.judged_log_names
        self.filters = {
            "hook": box("filter hooks", 150),
            "path": box("filter paths", 150),
            "reason": choice("any reason", [(why, why) for why in WHYS]),
            "log": choice("every log", [(cell_text(name), i) for i, name in enumerate(logs)]),
            "tick": box("tick", 90),
        }
        self.filters["tick"].layout.display = "none" if self._ticks is None else None
        for control in self.filters.values():
            self.watch(control, self._refilter)
        everything = self.button(
            "Show everything", self._show_everything, "Clear the filters and the zoom"
        )
        return controls(*self.filters.values(), everything)

    @property
    def selection(self) -> pd.DataFrame:
        """The diffs of the selected hook and path that pass the filters. See also `call`."""
        fields = [self.field] if self.field else self._fields
        chosen = np.sort(
            np.concatenate([np.zeros(0, np.int64), *(diffs.pairs for diffs in fields)])
        )
        return frame(self.result.diffs_of(chosen))

    @property
    def call(self) -> pd.DataFrame:
        """The open call's rows of `values`."""
        rows = np.array([] if self.row is None else [self.row], np.int64)
        return frame(values_table(self.result.evidence, rows))

    def select(
        self,
        hook: str | None = None,
        path: str | None = None,
        call_id: int | None = None,
        *,
        tick: int | None = None,
        log: str | None = None,
    ) -> None:
        """Open a hook, a diff path, a call or a tick. Other filters are cleared."""
        evidence = self.result.evidence
        for name, known in ((hook, evidence.hooks), (log, evidence.judged_log_names)):
            if name is not None and name not in known:
                raise UsageError(f"there is no {name!r}{did_you_mean(name, known)}")
        if tick is not None and self._ticks is None:
            raise UsageError("say where the tick is first: explore(tick='args.turn')")
        with self.quietly():
            for control in self.filters.values():
                control.value = ""
            self.filters["tick"].value = "" if tick is None else str(tick)
            self.filters["log"].value = "" if log is None else evidence.log_names.index(log)
        self.hook = self.field = self.row = None
        self._refilter()
        hook_id = None if hook is None else evidence.hooks.index(hook)
        row = None if call_id is None else self._row_of(call_id, hook_id)
        hook_id = hook_id if row is None else int(evidence.hook_of[row])
        if path is not None:
            fields = [diffs for diffs in self._view.fields if hook_id in (None, diffs.group)]
            if not (found := [diffs for diffs in fields if diffs.field == fold(path)]):
                raise UsageError(
                    f"no diff at {path!r}{did_you_mean(path, (d.field for d in fields))}"
                )
            hook_id = found[0].group
        if hook_id is not None:
            self.open_hook(hook_id, path and fold(path), row)

    def _row_of(self, call_id: int, hook: int | None) -> int:
        evidence = self.result.evidence
        rows = np.flatnonzero(evidence.facts.calls.call_id == call_id).tolist()
        in_view = self._view.in_view
        for row in rows:
            if hook in (None, evidence.hook_of[row]) and (in_view is None or in_view[row]):
                return int(row)
        raise UsageError(f"there is no call {call_id} there")

    def set_tolerance(self, tolerance: Tolerance) -> None:
        """Judge again, as the tolerance tab does."""
        self._rejudge(self.result.with_tolerance(tolerance))

    def reset_tolerance(self) -> None:
        self._rejudge(self._first)

    def _rejudge(self, result: TraceComparison) -> None:
        result.verdicts.group_like(self.result.verdicts)
        self.result = result
        self._view = Filtered(result, self._view.filters, self._ticks)
        self._show_verdict()
        self._show_hooks()

    def _refilter(self) -> None:
        values = {name: control.value for name, control in self.filters.items()}
        typed = values["tick"].strip()
        if typed and not typed.isdecimal():
            raise UsageError(f"{typed!r} is not a tick")
        log = None if values["log"] == "" else values["log"]
        filters = replace(Filters(**values), log=log, tick=int(typed) if typed else None)
        self._view = Filtered(self.result, filters, self._ticks)
        self._show_hooks()

    def _show_everything(self) -> None:
        self._timeline.show(self._timeline.first, self._timeline.last)
        self.select()

    def _show_verdict(self) -> None:
        r, changed = self.result, self.result.options != self._first.options
        self._verdict.value = scoped(verdict_html(Summary(r.result, wording.headline(r))))
        diverging = count(self._first.verdicts.total.diverged, "diverging call")
        notice = (
            "This view is judged under a changed tolerance. The comparison itself is "
            f"{self._first.result}, with {diverging}."
        )
        set_notice(self._notice, notice if changed else "")
        invalid = wording.problem_sections(r.evidence, *self._first.all_problems, 3)[0]
        leads = wording.findings_section(self._first, 12)
        if changed:
            leads = replace(leads, title="Findings, before the tolerance was changed")
        set_sections(self._leads, invalid, leads)
        set_sections(self._unchecked, wording.not_checked(r, 12))

    def _show_hooks(self) -> None:
        """Keeps what is selected where it is still in view."""
        self._hook_order = self._view.hooks
        self.hooks.show(trace_rows.hooks(self._view))
        kept = self.hook in self._hook_order
        hook = self.hook if kept else next(iter(self._hook_order), None)
        self._lane_hooks = []
        self.open_hook(
            hook,
            self.field.field if kept and self.field else None,
            self.row if kept else None,
            keep_path=True,
        )

    def _cause(self, diffs: FieldDiffs) -> Any:
        """A finding holds only for the calls that it was made from."""
        finding = self._findings.get((self.result.evidence.hooks[diffs.group], diffs.field))
        unchanged = self.result is self._first or (finding and finding.rows == len(diffs.rows))
        return finding if unchanged else None

    def open_hook(
        self,
        hook: int | None,
        path: str | None = None,
        row: int | None = None,
        *,
        keep_path: bool = False,
    ) -> None:
        self.hook = hook
        self.hooks.select(self._hook_order.index(hook) if hook in self._hook_order else None)
        rank = {key: position for position, key in enumerate(self._findings)}
        name = "" if hook is None else self.result.evidence.hooks[hook]
        self._fields = sorted(
            (d for d in self._view.fields if d.group == hook),
            key=lambda d: rank.get((name, d.field), len(rank)),
        )
        self.paths.show(trace_rows.paths(self._view, hook, self._fields, self._cause))
        fitting = [i for i, diffs in enumerate(self._fields) if diffs.field == path]
        if not fitting and row is not None and not (keep_path and self._fields):
            fitting = [
                i for i, d in enumerate(self._fields) if locate(d.rows, np.array([row]))[1][0]
            ]
            fitting.append(len(self._fields))
        self._open_path(fitting[0] if fitting else 0, row, insist=not keep_path)

    def _open_path(self, item: int, row: int | None = None, *, insist: bool = False) -> None:
        """The item after the last path stands for all of the hook's calls."""
        self.field = self._fields[item] if item < len(self._fields) else None
        self.paths.select(item)
        finding = self.field and self._cause(self.field)
        detail = f"<b>{text(finding.cause)}</b>: {text(finding.detail)}" if finding else ""
        self._finding.value = scoped(detail)
        if self.field:
            rows = trace_rows.diverging_calls(self.result, self.field, self._ticks)
        else:
            rows = trace_rows.calls(
                self.result,
                "3. Calls",
                self._view.rows(-1 if self.hook is None else self.hook),
                self._ticks,
            )
        self._list_calls(rows, row, insist)

    def _list_calls(self, rows: Rows, row: int | None = None, insist: bool = False) -> None:
        if row is None or not (insist or row in rows.items):
            row = int(rows.items[0]) if len(rows.items) else None
        self.calls.show(rows, row)
        self.open_call(row)

    def open_writes(self, hook: str, guard: str, start: int, stop: int) -> None:
        """List the calls that made this undeclared write."""
        self.select(hook)
        evidence, hits = self.result.evidence, self.result.evidence.facts.hits
        chosen = (
            (hits.guard == evidence.facts.guards.index(guard))
            & (hits.off == start)
            & (hits.len == stop - start)
        )
        rows = np.unique(hits.row[chosen & (evidence.hook_of[hits.row] == self.hook)])
        self.field, self._finding.value = None, ""
        self.paths.select(None)
        self._list_calls(
            trace_rows.calls(
                self.result,
                f"3. Calls that wrote {span_text(guard, start, stop)}",
                rows,
                self._ticks,
            )
        )

    def open_call(self, row: int | None) -> None:
        self.row = row
        if self.calls.selected != row:
            self.calls.select(row)
        focus = self.field.field if self.field else None
        self._call.value = "" if row is None else scoped(call_html(self.result, row, focus))
        self._show_timeline()
        self._refresh_tab()

    def _show_timeline(self) -> None:
        drawn = [hook for hook in self._hook_order if hook in self.result.evidence.rows_of_hook]
        page = drawn.index(self.hook) // _PAGE * _PAGE if self.hook in drawn else 0
        if (hooks := drawn[page : page + _PAGE]) != self._lane_hooks or not hooks:
            self._lane_hooks = hooks
            self._timeline.set_lanes(hook_lanes(self.result, hooks))
        self._cursor.set_data([], [])
        if self.row is not None and self.hook in hooks:
            self._cursor.set_data([self.row], [hooks.index(self.hook)])
        self._canvas.draw_idle()

    def _refresh_tab(self) -> None:
        if self.tabs.selected_index < len(self._panels):
            self._panels[self.tabs.selected_index].refresh()
        else:
            self._problems.show(trace_rows.problems(self.result))

    def _gesture(self, _axes: Any, x: float, y: float, dragged_to: float | None) -> None:
        if dragged_to is not None:
            self._timeline.show(*sorted(map(self._timeline.position_at, (x, dragged_to))))
            self._canvas.draw_idle()
        elif picked := self._timeline.pick(x, y):
            hook, row = self._lane_hooks[picked[0]], picked[1]
            if self._view.in_view is not None and not self._view.in_view[row]:
                self.select()
            self.open_hook(hook, None, row)
