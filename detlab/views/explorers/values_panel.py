"""The trace explorer's tab that plots one path along the run."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.ticker import FuncFormatter, MaxNLocator

from detlab.core.arrays import Array
from detlab.explain.sample import OpenedRows, lottery
from detlab.judge.types import NOTE, python_values
from detlab.views.explorers.base import live_figure
from detlab.views.plots.figure import ACCENT, AGREE, DIFFER, label, plain
from detlab.views.plots.strips import place_axes
from detlab.views.plots.trace import call_axis

if TYPE_CHECKING:
    from detlab.views.explorers.trace import TraceExplorer

_MOST_POINTS = 1500
_CONTEXT_BYTES = 400_000


class ValuesPanel:
    def __init__(self, explorer: TraceExplorer) -> None:
        self._explorer, self._drawn = explorer, None
        figure, self.canvas = live_figure(2.5)
        self._axes = axes = plain(place_axes(figure, 0.45, 1.7))
        (self._orig,) = axes.plot([], [], "o", color=AGREE, markersize=3, label="original")
        (self._ours,) = axes.plot(
            [], [], "x", color=DIFFER, markersize=4, label="ours, where it differs"
        )
        (self._unplotted,) = axes.plot(
            [],
            [],
            "^",
            color=DIFFER,
            markersize=4,
            label="differs, off the scale",
            transform=axes.get_xaxis_transform(),
        )
        self._cursor = axes.axvline(0, color=ACCENT, linewidth=1)
        axes.spines["left"].set_visible(True)
        figure.legend(loc="lower right", ncols=3, frameon=False, fontsize=9, borderaxespad=0)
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
        differing, pairs = pairs.row, pairs.take(pairs.kind != NOTE)
        orig, ours = (
            python_values(pairs.kind, bits).astype(float) for bits in (pairs.orig, pairs.ours)
        )
        self._points = rows = pairs.row
        if diffs and len(pairs):
            peers = evidence.compared_rows(diffs.group)  # a replace record holds ours
            room = int(
                np.clip(_CONTEXT_BYTES / facts.calls.length[peers[:100]].mean(), 4, _MOST_POINTS)
            )
            others = np.setdiff1d(lottery(peers, room), diffs.rows)
            # Where something is absent or of another type, this path may not have been compared.
            others = others[~np.isin(others, facts.pairs.row[facts.pairs.kind == NOTE])]
            # The other calls hold no pair, so their lines are opened, at the first diff's path.
            found = OpenedRows(self._explorer.result.context, others).values(
                others, facts.paths[pairs.path[0]]
            )
            context = [value if isinstance(value, int | float) else np.nan for value in found]
            rows, orig = np.concatenate([others, rows]), np.concatenate([context, orig])
            sampled = len(peers) > room or len(diffs.pairs) > len(pairs)
            title = diffs.field + (f" (a sample of {len(rows):,} values)" if sampled else "")
        self._orig.set_data(rows, orig)
        self._ours.set_data(pairs.row, ours)
        drawn = pairs.row[np.isfinite(ours) & np.isfinite(orig[len(orig) - len(ours) :])]
        unplotted = np.setdiff1d(differing, drawn) if len(pairs) else drawn
        self._unplotted.set_data(unplotted, np.full(len(unplotted), 0.03))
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
