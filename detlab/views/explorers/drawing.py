"""Live plots as HTML and SVG. Every place is a share of the width, so they fit any window."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from markupsafe import Markup
from matplotlib.ticker import MaxNLocator

from detlab.core.arrays import Array
from detlab.core.drill import Lane
from detlab.views.cells import cell_text, short_names
from detlab.views.html import el
from detlab.views.plots.figure import LABEL_CHARACTERS
from detlab.views.plots.strips import bin_edges, boxes

LANE_PIXELS = 18
LAYERS = ("dl-unchecked", "dl-agrees", "dl-differ")
_AXIS_CHARACTERS = 60
_LARGEST = 1e300

Window = tuple[int, int]
"""The first and last position in view."""


def share(position: Any, window: Window) -> Any:
    """Where the middle of a position lies, from 0 at the left to 1."""
    return (position - window[0] + 0.5) / (window[1] - window[0] + 1)


def position_at(x: float, window: Window) -> int:
    return min(window[0] + int(x * (window[1] - window[0] + 1)), window[1])


def percent(fraction: float) -> str:
    return f"{100 * fraction:.3f}%"


def svg(style: str, *paths: Markup, height: int = 1) -> Markup:
    return el(f"svg.{style}", paths, viewBox=f"0 0 1 {height}", preserveAspectRatio="none")


def rectangles(found: Iterable[Sequence[float]], middle: float) -> str:
    """A path of boxes, each given as left, right and height."""
    return "".join(
        f"M{left:.4f} {middle - height / 2:.2f}H{right:.4f}v{height:.2f}H{left:.4f}z"
        for left, right, height in found
    )


def lanes_svg(lanes: Sequence[Lane], window: Window) -> Markup:
    edges = bin_edges(*window)
    x = (edges - edges[0]) / (edges[-1] - edges[0])
    paths = ["", "", ""]
    for row, lane in enumerate(lanes):
        for layer, found in enumerate(boxes(lane, edges, x)):
            paths[layer] += rectangles(found.tolist(), row + 0.5)
    return layers_svg(paths, max(len(lanes), 1))


def layers_svg(paths: Sequence[str], lanes: int) -> Markup:
    """A path for each of `LAYERS`. The first has a picture of its own, to be hatched in pixels."""
    marks = (el(f"path.{style}", d=path) for style, path in zip(LAYERS[1:], paths[1:], strict=True))
    return svg(LAYERS[0], el("path", d=paths[0]), height=lanes) + svg("", *marks, height=lanes)


def names_html(names: Sequence[str]) -> Markup:
    pairs = zip(short_names(names, LABEL_CHARACTERS), names, strict=True)
    return el("div.dl-names", (el("div", short, title=cell_text(x, 400)) for short, x in pairs))


def cursor_html(position: int | None, window: Window, lane: int | None = None) -> Markup:
    """Around a position in one lane, or in all."""
    if position is None or not window[0] <= position <= window[1]:
        return Markup()
    style = f"left:{percent(share(position, window))};"
    style += f"width:{percent(1 / (window[1] - window[0] + 1))};"
    if lane is not None:
        style += f"top:{lane * LANE_PIXELS}px;height:{LANE_PIXELS}px"
    return el("div.dl-cursor", style=style)


def axis_html(window: Window, unit: str, name_of: Callable[[int], str], base: int = 10) -> Markup:
    first, last = window
    most = min(max(_AXIS_CHARACTERS // (len(name_of(last)) + 3), 2), 8)
    steps = (m * base**power for power in range(20) for m in ((1, 2, 5), (1, 2, 4, 8))[base == 16])
    step = next(step for step in steps if (last - first) // step < most)
    ticks = (
        el("span", name_of(tick), style=f"left:{percent(share(tick, window))}")
        for tick in range(-(-first // step) * step, last + 1, step)
    )
    return el("div.dl-unit", unit) + el("div.dl-axis", ticks)


def legend_html(names: Mapping[str, str]) -> Markup:
    """`names` says what each style means."""
    return el("div.dl-legend", (el("span", el(f"i.{s}"), name) for s, name in names.items()))


def chart_html(
    points: Mapping[str, tuple[Array, Array]],
    window: Window,
    height: int,
    *over: Markup,
    log: bool = False,
    **attributes: Any,
) -> Markup:
    """For each style, positions and values. A value that has no place stands at the top."""
    with np.errstate(all="ignore"):
        scaled = {style: np.log10(y) if log else y for style, (_, y) in points.items()}
    every = np.concatenate(list(scaled.values()))
    every = every[np.abs(every) < _LARGEST]
    low, high = (every.min(), every.max()) if len(every) else (0, 0)
    margin = max((high - low) * 0.08, log * 0.6) or max(abs(low) * 0.08, 1)
    low, high = low - margin, high + margin
    paths, off = [], ""
    for style, (positions, _) in points.items():
        x, y = share(positions, window), (high - scaled[style]) / (high - low)
        placed = (y >= 0) & (y <= 1)
        dots = (f"M{a:.4f} {b:.3f}h0" for a, b in zip(x[placed], y[placed], strict=True))
        paths.append(el(f"path.dl-points.{style}", d="".join(dots)))
        off += "".join(f"M{a:.4f} 0v.1" for a in x[~placed])
    levels = [v for v in MaxNLocator(4, integer=log).tick_values(low, high) if low <= v <= high]
    digits = next(
        (n for n in range(6, 17) if len({f"{v:.{n}g}" for v in levels}) == len(levels)), 17
    )
    texts = [f"1e{v:.0f}" if log else f"{v + 0.0:.{digits}g}" for v in levels] * bool(len(every))
    labels = (
        el("div.dl-spacer", text)
        + el("span", text, style=f"top:{percent((high - v) / (high - low))}")
        for text, v in zip(texts, levels, strict=False)
    )
    picture = svg("", *paths, el("path.dl-points.dl-off", d=off))
    return el("div.dl-names", labels, style="margin-top:8px") + el(
        "div.dl-area.dl-chart", over, picture, style=f"height:{height}px", **attributes
    )
