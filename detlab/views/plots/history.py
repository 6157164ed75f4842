"""Each divergence over the stored runs."""

from itertools import islice

import numpy as np
from matplotlib.figure import Figure

from detlab.store.history import UNCHECKED, History
from detlab.views.plots.figure import nothing_to_draw
from detlab.views.plots.strips import MOST_LANES, Lane, draw_lanes


def draw(figure: Figure, history: History) -> None:
    if not history.calls:
        nothing_to_draw(figure, "No stored run has a divergence.")
        return
    runs = np.arange(len(history.names))
    shown = dict(islice(history.calls.items(), MOST_LANES))
    lanes = [
        Lane(" ".join(key), runs, runs[c > 0], runs[c == UNCHECKED]) for key, c in shown.items()
    ]
    title = "Divergences over the runs"
    axes = draw_lanes(
        figure, lanes, len(history.calls), "run", title, history.names.__getitem__
    ).axes
    for row, key in enumerate(shown):
        axes.text(
            1.01,
            row,
            history.status[key],
            transform=axes.get_yaxis_transform(),
            va="center",
            fontsize=9,
        )
