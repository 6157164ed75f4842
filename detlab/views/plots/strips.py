"""Lanes of agreeing, differing and unchecked positions, told apart by shape as well as colour."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator

from detlab.core.arrays import Array, run_starts
from detlab.core.drill import Lane as Lane
from detlab.views.cells import short_names
from detlab.views.plots.figure import (
    ACCENT,
    AGREE,
    DIFFER,
    LABEL_CHARACTERS,
    UNCHECKED,
    label,
    plain,
)

MOST_LANES = 24
_BINS = 340
_LEAST_WIDTH = 1 / 400
_EXACT_IN_FLOAT = 2**40
_LOOKS: list[dict[str, Any]] = [
    {"facecolor": "#f0f0f0", "edgecolor": UNCHECKED, "hatch": "////"},
    {"facecolor": AGREE},
    {"facecolor": DIFFER},
]


def bin_edges(first: int, last: int) -> Array:
    """Each bin holds the positions after one edge, up to and with the next."""
    total = last - first + 1
    bins = min(total, _BINS)
    return np.array([first - 1 + total * i // bins for i in range(bins + 1)], np.int64)


def boxes(lane: Lane, edges: Array, x: Array) -> Iterator[Array]:
    """Left, right and height of the boxes that are unchecked, that agree, and that differ.

    `x` is the place of each edge. A bin that holds one differing position is drawn as differing.
    """
    every, differ, unchecked = (np.diff(np.searchsorted(own, edges, "right")) for own in lane[1:])
    agree = every - differ - unchecked
    share = differ / np.maximum(agree + differ, 1)
    for height in (unchecked > 0) * 0.5, (agree > 0) * 0.14, (differ > 0) * (0.5 + 0.3 * share):
        starts = run_starts(height)  # neighbours of one height are one box, so that no seam shows
        found = np.stack([x[starts], x[np.append(starts[1:], -1)], height[starts]], axis=1)
        yield found[found[:, 2] > 0]


def _corners(found: Array, middle: float) -> Array:
    left, right, height = found.T
    low, high = middle - height / 2, middle + height / 2
    return np.array([(left, low), (right, low), (right, high), (left, high)]).transpose(2, 0, 1)


def _described(lane: Lane, name_of: Callable[[int], str]) -> str:
    if len(lane.differ):
        return f"{lane.name} differs first at {name_of(int(lane.differ[0]))}"
    if len(lane.unchecked):
        return f"{lane.name} is not checked at {len(lane.unchecked):,} of {len(lane.every):,}"
    return f"{lane.name} agrees"


class Strips:
    def __init__(
        self, axes: Axes, lanes: Sequence[Lane], unit: str, name_of: Callable[[int], str] = str
    ) -> None:
        self.axes = plain(axes)
        ends = [int(lane.every[end]) for lane in lanes if len(lane.every) for end in (0, -1)] or [0]
        self.first, self.last = min(ends), max(ends)
        self.origin = self.first if self.first > _EXACT_IN_FLOAT else 0
        """Subtracted from every position, since an axis holds only floats."""
        edges = bin_edges(self.first, self.last)
        x = (edges - self.origin).astype(float) + 0.5
        layers = zip(*(boxes(lane, edges, x) for lane in lanes), strict=True)
        for layer, look in zip(layers, _LOOKS, strict=False):
            corners = np.concatenate([_corners(found, row) for row, found in enumerate(layer)])
            axes.add_collection(PolyCollection(list(corners), linewidth=0, **look), autolim=False)
        names = short_names([lane.name for lane in lanes], LABEL_CHARACTERS)
        axes.set_yticks(range(len(lanes)), [label(name, 2 * LABEL_CHARACTERS) for name in names])
        margin = (x[-1] - x[0]) * _LEAST_WIDTH
        axes.set(xlim=(x[0] - margin, x[-1] + margin), ylim=(max(len(lanes), 1) - 0.5, -0.5))
        axes.set_xlabel(unit, fontsize=9, labelpad=2, loc="left")
        axes.xaxis.set_major_locator(
            MaxNLocator(4 if self.last > 10**9 else 7, integer=True, min_n_ticks=1)
        )

        def tick_label(x: float, _: object) -> str:
            position = round(x) + self.origin
            return label(name_of(position), 24) if self.first <= position <= self.last else ""

        axes.xaxis.set_major_formatter(FuncFormatter(tick_label))
        named = (lane._replace(name=name) for lane, name in zip(lanes, names, strict=True))
        axes.set_label("; ".join(_described(lane, name_of) for lane in named))

    def point_at(self, position: int) -> None:
        """With a mark above the lanes, where it hides nothing."""
        top = self.axes.get_xaxis_transform()
        self.axes.plot(position - self.origin, 1, "v", color=ACCENT, transform=top, clip_on=False)


def legend(figure: Figure) -> None:
    handles = [
        Line2D([], [], color=AGREE, linewidth=3, label="agrees"),
        Patch(facecolor=DIFFER, label="differs"),
        Patch(linewidth=0, label="not checked", **_LOOKS[0]),
    ]
    figure.legend(handles=handles, loc="outside lower right", ncols=3, frameon=False, fontsize=9)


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
