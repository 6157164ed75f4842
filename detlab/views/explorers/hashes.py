"""The explorer of a hash comparison."""

from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from detlab.core.comparison import Comparison
from detlab.core.drill import Axis, Listing
from detlab.core.errors import UsageError
from detlab.hashes.comparison import HashComparison
from detlab.views.cells import short_names
from detlab.views.explorers.base import SUMMARY_ROWS, Explorer, framed, redraws
from detlab.views.explorers.grid import Grid
from detlab.views.explorers.tables import arrow_listing
from detlab.views.explorers.timeline import Timeline, typed_tick
from detlab.views.explorers.ui import Ui, columns, notice
from detlab.views.html import el
from detlab.views.plots.hashes import hash_lanes

_OPENING_STRIDES = 30
_MOST_LANES = 240


def _hashes_listing(title: str, found: pd.DataFrame) -> Listing:
    """A hash that differs stands beside its counterpart: the majority's, or another run's."""
    cells = [list(row.values()) for row in found.to_dict("records")]
    runs = short_names([row[2] for row in cells], 28)
    rivals: dict[str, list[str]] = {}
    for state, channel, _, value in sorted(cells, key=lambda row: row[0] != "majority"):
        if state in ("differs", "majority") and value not in rivals.setdefault(channel, []):
            rivals[channel].append(value)
    rows = {}
    for item, ((state, channel, _, value), run) in enumerate(zip(cells, runs, strict=True)):
        others = [x for x in rivals[channel][:2] if x != value] if state == "differs" else []
        rows[item] = [state, channel, run, value, others[0] if others else None]
    differing = [item for item, row in rows.items() if row[0] == "differs"]
    return Listing.of(title, ["state", "channel", "run", "hash", "against"], rows, differing)


class HashExplorer(Explorer):
    """Agreement per tick, and the hashes of the selected tick.

    With `trace` or `rows`, another comparison of the same runs, the selected tick's calls or rows
    are shown as well. `tick` and `first_tick` say where a call's tick is, as for a trace.

    >>> h = dl.compare_hashes(*sorted(dl.demo_data().glob("*.txt")))
    >>> explorer = h.explore(trace=dl.compare_trace(dl.demo_data()), tick="args.turn")
    >>> explorer.trace.selection.call_id.tolist()
    [134]
    """

    _public = ("rows", "trace", "window", "zoom")

    def __init__(
        self,
        h: HashComparison,
        trace: Comparison | None = None,
        tick: str | None = None,
        first_tick: int = 0,
        rows: Comparison | None = None,
    ) -> None:
        if trace is not None and getattr(trace, "kind", None) != "trace":
            raise UsageError("trace= takes a comparison, as from dl.compare_trace(...)")
        if rows is not None and getattr(rows, "kind", None) not in ("rows", "events"):
            raise UsageError("rows= takes a comparison, as from dl.compare_rows(...)")
        if trace is None and tick is not None:
            raise UsageError("tick= says where the tick of a call is, so it needs trace=")
        super().__init__(h)
        self._h, self._summary = h, h.summary(SUMMARY_ROWS)
        self._linked: dict[str, Any] = {}
        if trace is not None:
            self._linked["trace"] = self._adopt(trace.explore(tick=tick, first_tick=first_tick))
        if rows is not None:
            self._linked["rows"] = self._adopt(rows.explore())
        overview, lanes, self._lane_count = hash_lanes(h, _MOST_LANES)
        extent = int(overview.every[0]), int(overview.every[-1])
        self._timeline = Timeline(extent, Axis(h.unit), lambda _, tick: self._open(tick), 8)
        self._timeline.lanes = lanes
        self._timeline.overview = overview._replace(name=f"all, {extent[0]} to {extent[1]}")
        spans, runs = h.arrow("spans").drop_columns("heals"), h.arrow("runs")
        self._starts, self._ends = spans["first"].to_numpy(), spans["last"].to_numpy()
        first = h.first_diff_tick
        stops = [*runs["ends_early_at"].drop_null().to_pylist(), *[first] * (first is not None)]
        self._stops = np.union1d(self._starts, np.array(stops, np.int64))
        self._hashes, self._spans = Grid(8), Grid(8, lambda i: self._open(int(self._starts[i])))
        self._spans.show(arrow_listing("Spans that differ", spans))
        if first is not None:
            reach = _OPENING_STRIDES * max(runs["stride"].to_pylist())
            self._timeline.zoom(first - reach, first + reach)
        self._open(extent[0] if first is None else first)

    @property
    def trace(self) -> Any:
        """The explorer of the comparison given as `trace`, or None.

        >>> h = dl.compare_hashes(*sorted(dl.demo_data().glob("*.txt")))
        >>> h.explore(trace=dl.compare_trace(dl.demo_data()), tick="args.turn").trace.call.hook[0]
        'Fleet::Raid'
        """
        return self._linked.get("trace")

    @property
    def rows(self) -> Any:
        """The explorer of the comparison given as `rows`, or None.

        >>> dl.compare_hashes(*sorted(dl.demo_data().glob("*.txt"))).explore().rows is None
        True
        """
        return self._linked.get("rows")

    @property
    def window(self) -> tuple[int, int]:
        """The first and last tick in view.

        >>> dl.compare_hashes(*sorted(dl.demo_data().glob("*.txt"))).explore().window
        (0, 46)
        """
        return self._timeline.window

    def _selection(self) -> pd.DataFrame:
        return self._h.ticks_between(self._tick, self._tick)

    @redraws
    def select(self, tick: int) -> None:
        """Show the hashes at `tick`. Then `selection` is that tick's row of `ticks`.

        >>> h = dl.compare_hashes(*sorted(dl.demo_data().glob("*.txt")))
        >>> h.explore().select(tick=15).selection.state.tolist()
        ['agree']
        """
        self._open(int(tick))

    @redraws
    def zoom(self, first: int, last: int) -> None:
        """Show the ticks from `first` to `last`.

        >>> h = dl.compare_hashes(*sorted(dl.demo_data().glob("*.txt")))
        >>> h.explore().zoom(100, 200).window
        (100, 119)
        """
        first, last = sorted((int(first), int(last)))
        if last < self._timeline.extent[0] or first > self._timeline.extent[1]:
            raise UsageError(f"the runs have no tick from {first} to {last}")
        self._timeline.zoom(first, last)

    def _open(self, tick: int) -> None:
        first, last = self._timeline.extent
        if not first <= tick <= last:
            raise UsageError(f"tick {tick} is outside the runs, which cover {first} to {last}")
        self._tick = tick
        self._timeline.point_at(tick)
        title = f"Hashes at {self._h.unit} {tick}"
        self._hashes.show(_hashes_listing(title, self._h.hashes_at(tick)))
        span = int(self._starts.searchsorted(tick, "right")) - 1
        self._spans.select(span if span >= 0 and tick <= self._ends[span] else None)
        for part in self._linked.values():
            part.select(tick=tick)

    def _neighbour(self, step: int) -> int | None:
        after = self._stops.searchsorted(self._tick, "right" if step > 0 else "left")
        index = after - (step < 0)
        return int(self._stops[index]) if 0 <= index < len(self._stops) else None

    def _step(self, step: int) -> None:
        if (tick := self._neighbour(step)) is not None:
            self._open(tick)

    def _go(self, typed: str) -> None:
        self._open(typed_tick(typed))

    def _draw(self, ui: Ui) -> Markup:
        buttons = [
            ui.button(name, self._step, step, disabled=self._neighbour(step) is None)
            for name, step in (("\u25c2 Previous span", -1), ("Next span \u25b8", 1))
        ]
        go = ui.form(self._go, ui.text_box(f"go to {self._h.unit}"))
        hidden = self._lane_count - len(self._timeline.lanes)
        return framed(
            self._summary,
            self._summary.with_role("lead"),
            self._timeline.draw(ui, *buttons, go),
            notice(
                f"{hidden:,} more strips, which differ later or never, are not drawn."
                * bool(hidden)
            ),
            *(part._draw_linked(ui) for part in self._linked.values()),
            el("div.dl-answer", columns(self._hashes.draw(ui), self._spans.draw(ui))),
        )
