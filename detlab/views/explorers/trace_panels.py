"""The tabs under the trace explorer: values along the run, tolerance, and the guard map."""

from __future__ import annotations

import json
from html import escape
from typing import TYPE_CHECKING, Any

import ipywidgets as widgets
import numpy as np
from matplotlib.ticker import FuncFormatter, MaxNLocator

from detlab.arrays import Array
from detlab.explain.sample import OpenedCalls, lottery, python_values
from detlab.traces.coverage import span_text
from detlab.traces.judge import float_pairs
from detlab.traces.pairs import FIRST_MIXED, NOTE
from detlab.traces.policy import FTOL_KINDS
from detlab.views.explorers.base import controls, live_figure, markup
from detlab.views.explorers.grid import Grid, Rows
from detlab.views.html import scoped, text
from detlab.views.plots.figure import ACCENT, AGREE, DIFFER, label, plain
from detlab.views.plots.guards import draw_guards, guard_strips
from detlab.views.plots.strips import place_axes
from detlab.views.plots.trace import call_axis

if TYPE_CHECKING:
    from detlab.views.explorers.trace import TraceExplorer

_MOST_POINTS = 1500
_CONTEXT_BYTES = 400_000
_GUARD_STRIPS = 6


class ValuesPanel:
    def __init__(self, explorer: TraceExplorer) -> None:
        self._explorer, self._drawn = explorer, None
        figure, self.canvas = live_figure(2.5)
        self._axes = axes = plain(place_axes(figure, 0.45, 1.7))
        (self._orig,) = axes.plot([], [], "o", color=AGREE, markersize=3, label="original")
        (self._ours,) = axes.plot(
            [], [], "x", color=DIFFER, markersize=4, label="ours, where it differs"
        )
        self._cursor = axes.axvline(0, color=ACCENT, linewidth=1)
        axes.spines["left"].set_visible(True)
        figure.legend(loc="lower right", ncols=2, frameon=False, fontsize=9, borderaxespad=0)
        unit, name_of = call_axis(explorer.result)
        size = len(explorer.result.evidence.facts.calls)
        axes.set_xlabel(unit, fontsize=9, labelpad=2, loc="left")
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        axes.xaxis.set_major_formatter(
            FuncFormatter(lambda x, _: name_of(round(x)) if 0 <= round(x) < size else "")
        )
        axes.yaxis.set_major_locator(MaxNLocator(4))
        axes.yaxis.set_major_formatter("{x:.8g}")
        self._points: Array = np.zeros(0, np.int64)
        explorer.on_gesture(self.canvas, self._click)
        self.widget = self.canvas

    def refresh(self) -> None:
        explorer = self._explorer
        if self._drawn is not explorer.field or explorer.field is None:
            self._drawn = explorer.field  # type: ignore[assignment]
            self._plot()
        self._cursor.set_xdata([-1e9 if explorer.row is None else explorer.row] * 2)
        self.canvas.draw_idle()

    def _plot(self) -> None:
        evidence, diffs = self._explorer.result.evidence, self._explorer.field
        facts, title = evidence.facts, "Choose a numeric diff path to see its values along the run."
        pairs = facts.pairs.take(lottery(diffs.pairs, _MOST_POINTS) if diffs else slice(0))
        pairs = pairs.take(pairs.kind != NOTE)
        orig, ours = (
            python_values(pairs.kind, bits).astype(float) for bits in (pairs.orig, pairs.ours)
        )
        self._points = rows = pairs.row
        if diffs and len(pairs):
            peers = evidence.rows_of_hook[diffs.hook]
            room = int(
                np.clip(_CONTEXT_BYTES / facts.calls.length[peers[:100]].mean(), 4, _MOST_POINTS)
            )
            others = np.setdiff1d(lottery(peers, room), rows)
            # The other calls hold no pair, so their lines are opened, at the first diff's path.
            found = OpenedCalls(evidence, others).values(others, facts.paths[pairs.path[0]])
            context = [value if isinstance(value, int | float) else np.nan for value in found]
            rows, orig = np.concatenate([others, rows]), np.concatenate([context, orig])
            sampled = len(peers) > room or len(diffs.pairs) > len(pairs)
            title = diffs.field + (f" (a sample of {len(rows):,} values)" if sampled else "")
        self._orig.set_data(rows, orig)
        self._ours.set_data(pairs.row, ours)
        shown = np.clip(
            [value for value in (*orig, *ours) if np.isfinite(value)] or [0], -1e300, 1e300
        )
        margin = (shown.max() - shown.min()) * 0.06 or max(abs(shown[0]) * 0.06, 1)
        self._axes.set_ylim(shown.min() - margin, shown.max() + margin)
        self._axes.set_xlim(-1 - len(facts.calls) / 100, len(facts.calls) * 1.01)
        self._axes.set_title(label(title, 100), loc="center", fontsize=10, y=1)

    def _click(self, _axes: Any, x: float, _y: float, _dragged_to: float | None) -> None:
        if len(self._points):
            self._explorer.open_call(int(self._points[np.abs(self._points - x).argmin()]))


class TolerancePanel:
    def __init__(self, explorer: TraceExplorer) -> None:
        self._explorer, narrow = (
            explorer,
            {"style": {"description_width": "initial"}, "layout": {"width": "170px"}},
        )
        self.scope = widgets.Dropdown(
            options=["this hook", "every hook"], description="for", **narrow
        )
        self.ftol = widgets.FloatText(description="ftol", **narrow)
        self.kind = widgets.Dropdown(options=FTOL_KINDS, description="kind", **narrow)
        self.exact = widgets.Checkbox(
            description="exact pointers", indent=False, layout={"width": "130px"}
        )
        explorer.watch(self.scope, self.refresh)
        explorer.watch(self.ftol, self._apply_floats)
        explorer.watch(self.kind, self._change_kind)
        explorer.watch(
            self.exact, lambda: self._apply({"ptr": "exact" if self.exact.value else "ignore"})
        )
        self._use = explorer.button("Use the smallest", self._use_smallest)
        self._smallest: float | None = None
        self._advice = markup()
        reset = explorer.button(
            "Reset", explorer.reset_tolerance, "Back to the tolerance of the comparison"
        )
        self.widget = widgets.VBox(
            [controls(self.scope, self.ftol, self.kind, self.exact, self._use, reset), self._advice]
        )

    @property
    def _hook(self) -> int | None:
        return self._explorer.hook if self.scope.value == "this hook" else None

    def _apply(self, change: dict[str, Any]) -> None:
        r = self._explorer.result
        entries = r.options.overrides.entries
        if self._hook is None:
            entries = {
                h: {k: v for k, v in e.items() if k not in change} for h, e in entries.items()
            }
        name = "*" if self._hook is None else r.evidence.hooks[self._hook]
        entries = entries | {name: entries.get(name, {}) | change}
        self._explorer.set_tolerance({hook: entry for hook, entry in entries.items() if entry})

    def _apply_floats(self) -> None:
        self._apply({"ftol": self.ftol.value, "ftol_kind": self.kind.value})

    def _change_kind(self) -> None:
        # A number means something else under each kind: 4 ULP must not become 400 %.
        self._apply({"ftol": 0.0, "ftol_kind": self.kind.value})

    def _use_smallest(self) -> None:
        self._apply({"ftol": self._smallest, "ftol_kind": self.kind.value})

    def refresh(self) -> None:
        r, hook = self._explorer.result, self._hook
        evidence, pairs = r.evidence, r.evidence.facts.pairs
        rows = evidence.rows_of_hook.get(-1 if hook is None else hook)
        policies = evidence.logs[0 if rows is None else evidence.log_of[rows[0]]].policies
        shared = set(r.verdicts.policies)
        policy = (
            policies[evidence.hooks[hook]]
            if hook is not None
            else shared.pop()
            if len(shared) == 1
            else policies.default
        )
        with self._explorer.quietly():
            self.ftol.value, self.kind.value, self.exact.value = (
                policy.ftol,
                policy.ftol_kind,
                policy.ptr == "exact",
            )
        chosen = evidence.judge.real & (
            (pairs.kind < FIRST_MIXED) | (policy.ftol_kind == "numeric")
        )
        if hook is not None:
            chosen &= evidence.hook_of.take(pairs.row) == hook
        floats = float_pairs(pairs, np.flatnonzero(chosen))
        smallest = {kind: floats.smallest_ftol(kind) for kind in FTOL_KINDS[:3]}
        self._smallest = smallest.get(policy.ftol_kind, smallest["abs"]) if chosen.any() else None
        self._use.disabled = self._smallest is None
        whose = "any hook" if hook is None else evidence.hooks[hook]
        if not chosen.any():
            advice = f"No float of {whose} differs."
        elif passing := [f"{ftol:g} {kind}" for kind, ftol in smallest.items() if ftol is not None]:
            advice = f"The smallest tolerance that passes every float of {whose}: "
            advice += f"{', or '.join(passing)}."
        else:
            advice = f"No tolerance passes every float of {whose}: one is infinite or nan."
        policy_json = escape(json.dumps(r.options.overrides.entries))
        self._advice.value = scoped(
            f"<div>{text(advice)}</div><div>As JSON for --tolerance: "
            f'<code style="user-select: all">{policy_json}</code></div>'
        )


class GuardPanel:
    def __init__(self, explorer: TraceExplorer) -> None:
        self._explorer, r = explorer, explorer.result
        self._every = guard_strips(r)
        self._strips = self._every[:0]
        self._spans = [
            (hook, *span) for hook, coverage in r.hook_coverage.items() for span in coverage.hit
        ]
        self.grid = Grid(6, explorer.guard, self._open)
        rows = [
            [
                hook,
                span_text(guard, start, stop),
                *(
                    "not watched" if s is None else s[start, stop]
                    for s in r.hook_coverage[hook].guards[guard].sides().values()
                ),
                r.options.layout.name_span(guard, start, stop),
            ]
            for hook, guard, start, stop in self._spans
        ]
        header = ["hook", "bytes", "by the original", "by ours", "field"]
        watched = r.verdicts.total.guarded_calls
        empty = (
            "The guards caught no undeclared write."
            if watched
            else "No call was watched by a guard."
        )
        self.grid.show(
            Rows.listed("Undeclared writes: click one for its calls", header, rows, empty=empty)
        )
        self.widget = widgets.VBox([self.grid])

    def refresh(self) -> None:
        r, hook = self._explorer.result, self._explorer.hook
        name = None if hook is None else r.evidence.hooks[hook]
        strips = self._every[:_GUARD_STRIPS]
        if not any(strip.hook == name for strip in strips):
            strips = sorted(self._every, key=lambda strip: strip.hook != name)[:_GUARD_STRIPS]
        if strips == self._strips:
            return
        if not self._strips:
            figure, self.canvas = live_figure(0.6 + 0.3 * len(strips))
            total = figure.get_figheight()
            self._axes = figure.add_axes((0.36, 0.48 / total, 0.61, 1 - 0.55 / total))
            self._explorer.on_gesture(self.canvas, self._click)
            self.widget.children = [self.canvas, self.grid]
        self._strips = strips
        self._axes.clear()
        draw_guards(self._axes, strips)
        self.canvas.draw_idle()

    def _click(self, _axes: Any, x: float, y: float, _dragged_to: float | None) -> None:
        strip = self._strips[min(max(round(y), 0), len(self._strips) - 1)]
        if strip.spans:
            span = min(strip.spans, key=lambda s: max(s[0] - x, x - s[1]))
            self._open(self._spans.index((strip.hook, strip.guard, *span)))

    def _open(self, item: int) -> None:
        self.grid.select(item)
        self._explorer.open_writes(*self._spans[item])
