"""Plots of event logs, snapshots, corpora and bisections."""

from collections import defaultdict
from itertools import islice

import numpy as np
import pyarrow.compute as pc
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from detlab.checkpoints.bisection import Bisection
from detlab.checkpoints.corpus import CorpusComparison
from detlab.checkpoints.events import EventComparison
from detlab.checkpoints.snapshots import SnapshotComparison
from detlab.core.arrays import grouped
from detlab.views.plots.figure import DIFFER, label, nothing_to_draw, plain
from detlab.views.plots.strips import MOST_LANES, Lane, draw_lanes


def draw_events(figure: Figure, e: EventComparison) -> None:
    if not len(events := e.arrow("events")):
        nothing_to_draw(figure, "There is no event to draw.")
        return
    kinds = events["kind"].combine_chunks().dictionary_encode()
    names, differs = kinds.dictionary.to_pylist(), pc.not_equal(events["state"], "same").to_numpy()
    lanes = [
        Lane(names[kind], rows, rows[differs[rows]], rows[:0])
        for kind, rows in grouped(kinds.indices.to_numpy()).items()
    ]
    lanes.sort(key=lambda lane: lane.differ[0] if len(lane.differ) else len(events))
    side = "a" if events["sequence_a"].null_count < len(events) else "b"
    sequence = pc.fill_null_backward(pc.fill_null_forward(events[f"sequence_{side}"]))
    title = f"{e.result}: {e.changed:,} changed, {e.inserted:,} inserted, {e.deleted:,} deleted"
    title += ", and the chain hash is not the pinned one" * (
        e.result == "DIVERGED" and not differs.any()
    )
    unit = f"sequence in {side.upper()}"
    draw_lanes(figure, lanes[:MOST_LANES], len(lanes), unit, title, lambda row: str(sequence[row]))


def draw_snapshots(figure: Figure, s: SnapshotComparison) -> None:
    subtrees = s.arrow("subtrees")
    if not len(subtrees):
        nothing_to_draw(figure, "OK: no value differs.")
        return
    rows = subtrees.sort_by([("diffs", "descending")]).slice(0, MOST_LANES).to_pylist()
    figure.set_figheight(1.0 + 0.28 * len(rows))
    more = f" (showing {len(rows)} of {len(subtrees):,})" if len(subtrees) > len(rows) else ""
    axes = plain(figure.add_subplot(), f"Differences by subtree{more}")
    axes.bar_label(
        axes.barh(range(len(rows)), [row["diffs"] for row in rows], color=DIFFER),
        padding=3,
        fontsize=9,
    )
    axes.set_yticks(range(len(rows)), [label(row["subtree"], 44) for row in rows])
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.invert_yaxis()


def draw_corpus(figure: Figure, c: CorpusComparison) -> None:
    series: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for row in c.arrow("steps").to_pylist():
        series[f"{row['scenario']} {row['series']}"][row["state"]].append(row["step"])
    if not series:
        nothing_to_draw(figure, "There is no series to draw.")
        return
    lanes = [
        Lane(
            name,
            np.sort(np.concatenate(list(states.values()))),
            np.array(states["differ"], np.int64),
            np.array(states["unchecked"], np.int64),
        )
        for name, states in islice(series.items(), MOST_LANES)
    ]
    elsewhere = len(c.arrow("diffs")) and not any(len(lane.differ) for lane in lanes)
    title = c.result + ", in fields that are not drawn here" * bool(elsewhere)
    draw_lanes(figure, lanes, len(series), "step, or position in the series", title)


def draw_bisection(figure: Figure, b: Bisection) -> None:
    probes, every = b.arrow("probes"), np.arange(b.steps + 1)
    done, agree = probes["steps_done"].to_numpy(), probes["agree"].to_numpy()
    lane = Lane("A against B", every, done[~agree], np.setdiff1d(every, done))
    title = b.result if b.step is None else f"{b.result} in step {b.step}, counted from 0"
    draw_lanes(figure, [lane], 1, "steps done", title)
