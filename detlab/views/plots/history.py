"""Each divergence over the stored runs."""

import numpy as np
from matplotlib.figure import Figure

from detlab.core.drill import Lane
from detlab.store.history import History
from detlab.views.cells import short_names
from detlab.views.plots.strips import MOST_LANES, draw_lanes

_UPRIGHT_CHARACTERS = 10


def draw(figure: Figure, history: History) -> None:
    stored, every = history.arrow("runs"), history.arrow("paths")
    runs, results = np.arange(len(stored)), np.array(stored["result"].to_pylist())
    failed = np.isin(results, ["DIVERGED", "KNOWN"])
    lanes = [Lane("whole run", runs, runs[failed], runs[~failed & (results != "OK")])]
    paths = every.slice(0, MOST_LANES).to_pydict()
    calls = history.arrow("divergences")["calls"].fill_null(-1).to_numpy().reshape(-1, len(runs))
    names = zip(short_names(paths["hook"], 18), short_names(paths["path"], 21), strict=True)
    for name, own in zip(names, calls, strict=False):
        lanes.append(Lane(" ".join(name), runs, runs[own > 0], runs[own < 0]))
    run_names, title = short_names(stored["run"].to_pylist(), 24), history.summary(1).headline
    axes = draw_lanes(figure, lanes, len(every) + 1, "run", title, run_names.__getitem__).axes
    if max(map(len, run_names)) > _UPRIGHT_CHARACTERS:
        for text in axes.get_xticklabels():
            text.set(rotation=25, horizontalalignment="right")
        figure.set_figheight(figure.get_figheight() + 0.7)
    for row, status in enumerate([results[-1], *paths["status"]]):
        axes.text(1.01, row, status, transform=axes.get_yaxis_transform(), va="center", fontsize=9)
