"""Lanes of agreeing, differing and unchecked positions, told apart by shape as well as colour."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator

from detlab.core.arrays import Array
from detlab.views.plots.figure import AGREE, DIFFER, UNCHECKED, distinct_labels, label, plain

MOST_LANES = 24
_BINS = 340
_LEAST_WIDTH = 1 / 400
_EXACT_IN_FLOAT = 2**40


@dataclass
class Lane:
    """Each array is ascending. What is in `every` but in neither of the others agrees."""

    name: str
    every: Array
    differ: Array
    unchecked: Array

    def binned(self, edges: Array) -> tuple[Array, Array, Array]:
        """How many agree, differ and are unchecked between each two edges."""
        every, differ, unchecked = (
            np.diff(np.searchsorted(positions, edges, "right"))
            for positions in (self.every, self.differ, self.unchecked)
        )
        return every - differ - unchecked, differ, unchecked


def _boxes(left: Array, right: Array, middle: float, height: Array) -> Array:
    """Neighbours of one height become one box, so that no seam shows."""
    begins = np.append(True, (left[1:] > right[:-1]) | (height[1:] != height[:-1]))[: len(left)]
    left, right, half = left[begins], right[np.roll(begins, -1)], height[begins] / 2
    corners = [
        (left, middle - half),
        (right, middle - half),
        (right, middle + half),
        (left, middle + half),
    ]
    return np.array(corners).transpose(2, 0, 1)


class Strips:
    def __init__(
        self,
        axes: Axes,
        lanes: Sequence[Lane],
        unit: str,
        name_of: Callable[[int], str] = str,
        extent: tuple[int, int] | None = None,
    ) -> None:
        self.axes = plain(axes)
        ends = [int(lane.every[end]) for lane in lanes if len(lane.every) for end in (0, -1)] or [0]
        self.first, self.last = extent or (min(ends), max(ends))
        self.origin = self.first if self.first > _EXACT_IN_FLOAT else 0
        """Subtracted from every position, since an axis holds only floats."""
        self._layers = [
            PolyCollection([], facecolor="#f0f0f0", edgecolor=UNCHECKED, hatch="////", linewidth=0),
            PolyCollection([], facecolor=AGREE, linewidth=0),
            PolyCollection([], facecolor=DIFFER, linewidth=0),
        ]
        for layer in self._layers:
            axes.add_collection(layer, autolim=False)
        axes.set_xlabel(unit, fontsize=9, labelpad=2, loc="left")
        axes.xaxis.set_major_locator(
            MaxNLocator(4 if self.last > 10**9 else 7, integer=True, min_n_ticks=1)
        )

        def tick_label(x: float, _: object) -> str:
            position = round(x) + self.origin
            return label(name_of(position), 20) if self.first <= position <= self.last else ""

        axes.xaxis.set_major_formatter(FuncFormatter(tick_label))
        self.window = self.first, self.last
        self.set_lanes(lanes)

    def set_lanes(self, lanes: Sequence[Lane]) -> None:
        self.lanes = list(lanes)
        self.axes.set_yticks(range(len(lanes)), distinct_labels([lane.name for lane in lanes]))
        self.axes.set_ylim(max(len(lanes), 1) - 0.5, -0.5)
        self.show(*self.window)

    def show(self, first: int, last: int) -> None:
        """Bin this window afresh. A bin that holds one differing position is drawn as differing."""
        first = min(max(first, self.first), self.last)
        self.window = first, last = first, max(min(last, self.last), first)
        total = last - first + 1
        bins = min(total, _BINS)
        edges = np.array([first - 1 + total * i // bins for i in range(bins + 1)], np.int64)
        x = (edges - self.origin).astype(float) + 0.5
        shapes: list[list[Array]] = [[np.zeros((0, 4, 2))] for _ in self._layers]
        for row, lane in enumerate(self.lanes):
            agree, differ, unchecked = lane.binned(edges)
            share = differ / np.maximum(agree + differ, 1)
            heights = (unchecked > 0) * 0.5, (agree > 0) * 0.12, (differ > 0) * (0.5 + 0.36 * share)
            for found, height in zip(shapes, heights, strict=True):
                drawn = height > 0
                found.append(_boxes(x[:-1][drawn], x[1:][drawn], row, height[drawn]))
        for layer, found in zip(self._layers, shapes, strict=True):
            layer.set_verts(list(np.concatenate(found)))
        margin = total * _LEAST_WIDTH
        self.axes.set_xlim(x[0] - margin, x[-1] + margin)

    def position_at(self, x: float) -> int:
        return min(max(round(x) + self.origin, self.first), self.last)

    def pick(self, x: float, y: float) -> tuple[int, int] | None:
        """The lane and position that a click means. A differing one nearby wins."""
        row = min(max(round(y), 0), len(self.lanes) - 1)
        position, reach = self.position_at(x), (self.window[1] - self.window[0]) // 150
        if row < 0:
            return None
        for positions, limit in ((self.lanes[row].differ, reach), (self.lanes[row].every, np.inf)):
            after = int(np.searchsorted(positions, position))
            near = positions[max(after - 1, 0) : after + 1].tolist()
            if (
                near
                and abs((best := min(near, key=lambda p: abs(p - position))) - position) <= limit
            ):
                return row, best
        return None


def legend(figure: Figure, differ: str = "differs", **placing: Any) -> None:
    handles = [
        Line2D([], [], color=AGREE, linewidth=3, label="agrees"),
        Patch(facecolor=DIFFER, label=differ),
        Patch(
            facecolor="#f0f0f0", edgecolor=UNCHECKED, hatch="////", linewidth=0, label="not checked"
        ),
    ]
    settings: dict[str, Any] = {
        "loc": "outside lower right",
        "ncols": 3,
        "frameon": False,
        "fontsize": 9,
    } | placing
    figure.legend(handles=handles, **settings)


def draw_lanes(
    figure: Figure,
    lanes: Sequence[Lane],
    total: int,
    unit: str,
    title: str,
    name_of: Callable[[int], str] = str,
) -> Strips:
    """A whole figure of the first lanes out of `total`."""
    figure.set_figheight(1.25 + 0.34 * len(lanes))
    strips = Strips(figure.add_subplot(), lanes, unit, name_of)
    plain(
        strips.axes, title + (f" (showing {len(lanes)} of {total:,})" if total > len(lanes) else "")
    )
    legend(figure)
    return strips


def place_axes(figure: Figure, bottom: float, height: float, lanes: Sequence[Lane] = ()) -> Axes:
    """Axes at a fixed place, given in inches, with room on the left for these lanes' names."""
    longest = max((len(label(lane.name)) for lane in lanes), default=0)
    left, (width, total) = 0.3 + 0.078 * max(longest, 9), figure.get_size_inches()
    return figure.add_axes((left / width, bottom / total, 1 - (left + 0.3) / width, height / total))
