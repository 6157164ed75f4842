"""Times each action of the explorers in the kernel, with the drawing of the page.

The browser's share and imports are not counted. Each action is timed once, the first time.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl
from harness import arguments, run_parts, timed, workload

import detlab as dl
import detlab.views.explorers.hashes
import detlab.views.explorers.rows
import detlab.views.explorers.trace

sys.path.insert(0, str(Path(__file__).parents[1]))
from screen import Screen


class TimedScreen(Screen):
    what = ""

    def send(self, action, *given, fails=False):
        with timed(f"  {self.what}"):
            self.explorer.widget._handle_custom_msg({"action": action, "given": given}, [])
        assert not self.error, self.error

    def row(self, grid, position):
        self.send(self.grid(grid).select("tbody tr")[position]["data-click"])


def clicks(name, comparison, actions):
    with timed(f"{name}: first view"):
        page = TimedScreen(comparison.explore())
        assert page.explorer.widget.html
    for page.what, action in actions.items():
        action(page)


def traces(options):
    actions = {
        "click a hook": lambda page: page.row("Hooks", 2),
        "click a path": lambda page: page.row("Diff paths", 0),
        "click a call": lambda page: page.row("3. ", 3),
        "turn a page": lambda page: page.click("next page", "3. "),
        "sort by value": lambda page: page.click("ours", "3. "),
        "click the timeline": lambda page: page.gesture(".dl-lanes", 0.5, 0.3),
        "zoom the timeline": lambda page: page.gesture(".dl-lanes", 0.1, 0.3, 0.2),
        "filter by path": lambda page: page.set("filter paths", "pop"),
        "filter by reason": lambda page: page.set("reason", "exact"),
        "clear the filters": lambda page: page.click("Show everything"),
        "open the guard map": lambda page: page.click("Guard map"),
        "open the tolerance": lambda page: page.click("Tolerance"),
        "change the tolerance": lambda page: page.submit("ftol", "1", "abs"),
    }
    for shape in ("many", "broken"):
        r = dl.compare_trace(*workload(options, shape))
        clicks(f"{shape}, {r.totals['calls']:,} calls", r, actions)


def hashes(options):
    h = dl.compare_hashes(*workload(options, "hashes", options.mb * 0.41))
    actions = {
        "whole run": lambda page: page.click("Whole run"),
        "click a tick": lambda page: page.gesture(".dl-lanes", 0.95),
        "zoom in": lambda page: page.click("Zoom in"),
    }
    clicks(f"{h.compared_ticks:,} ticks", h, actions)


def states(options, size, share):
    """A thousand entities, two of whose fields drift apart over the last `share` of the run."""
    paths = [options.data / f"drift-{size}-{share}-{options.seed}-{side}.csv" for side in "ab"]
    if not paths[1].exists():
        options.data.mkdir(parents=True, exist_ok=True)
        random, row = np.random.default_rng(options.seed), np.arange(size)
        x, y = random.integers(1000, 99_999, (2, size)) / 8
        growth = np.maximum((row - size * (1 - share)) / (size * share), 0)
        for path, drift in zip(paths, (0, np.ceil(growth * 500) / 8), strict=True):
            columns = {"tick": row // 1000, "id": row % 1000, "x": x + drift, "y": y - drift}
            pl.DataFrame(columns | {"hp": row % 7}).write_csv(path)
    return paths


def rows(options):
    actions = {
        "click a field": lambda page: page.row("Fields", 2),
        "click an entity": lambda page: page.row("Entities", 2),
        "next difference": lambda page: page.click("Next difference"),
        "click a tick that agrees": lambda page: page.gesture(".dl-lanes", 0.2, 0.9),
        "zoom": lambda page: page.gesture(".dl-lanes", 0.5, 0.5, 1),
        "click every field": lambda page: page.row("Fields", 0),
        "click a tick that differs": lambda page: page.gesture(".dl-lanes", 0.999, 0.1),
        "open the tolerance": lambda page: page.click("Tolerance"),
        "change the tolerance": lambda page: page.submit("ftol", "1", "abs"),
        "ignore a field": lambda page: page.click("Ignore y"),
        "reset": lambda page: page.click("Reset"),
    }
    size = int(10_000_000 * options.mb / 1220)
    for share in (0.02, 0.5):
        c = dl.compare_rows(*states(options, size, share))
        clicks(f"{size:,} rows, {share:.0%} of them differing", c, actions)


if __name__ == "__main__":
    run_parts(arguments(__doc__, 1220), traces, hashes, rows)
