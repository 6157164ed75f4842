"""What the plots and the explorers of hashes and of tables show."""

from pathlib import Path

import numpy as np
import pytest
from logs import call, guarded, i32, judge, meta, stream
from matplotlib.backends.backend_agg import FigureCanvasAgg
from screen import Screen, marks

import detlab as dl
from detlab.views.plots.figure import new_figure
from detlab.views.plots.strips import Lane, draw_lanes


def is_red_near(figure, x, y):
    FigureCanvasAgg(figure).draw()
    x, y = figure.axes[0].transData.transform((x, y)).astype(int)
    around = np.asarray(figure.canvas.buffer_rgba())[-y, x - 3 : x + 4].astype(int)
    return (around[:, 0] - around[:, 2]).max() > 150


@pytest.mark.parametrize("bad", [0, 4_321_987, 9_999_999])
def test_binning_never_hides_one_bad_tick(bad):
    figure, ticks = new_figure(), np.arange(10_000_000)
    strips = draw_lanes(figure, [Lane("run", ticks, ticks[bad : bad + 1], ticks[:0])], 1, "", "")
    strips.point_at(bad)
    assert is_red_near(figure, bad, -0.2)


def labels(figure, axis="y"):
    FigureCanvasAgg(figure).draw()
    return [label.get_text() for label in getattr(figure.axes[0], f"get_{axis}ticklabels")()]


def test_the_odd_one_of_thirty_runs_is_drawn_first_beside_its_counterpart(tmp_path):
    runs = [stream(tmp_path / f"run{n}", range(9), {5} if n == 28 else ()) for n in range(30)]
    h = dl.compare_hashes(*runs)
    page = Screen(h.explore())
    assert page.lanes()[0] == labels(h.plot())[0] == "run28"
    assert "strips1\N{EN DASH}8 of 30" in page.text
    odd, other, *_ = page.rows("Hashes at tick 5")
    assert (odd[0], odd[2], other[0]) == ("differs", "run28", "majority")
    assert odd[4] == other[3] != odd[3] and marks(page.grid("Hashes at"))


def test_long_run_names_keep_their_channel_and_their_difference():
    run = dl.read_hashes(dl.demo_data() / "port.txt")
    names = [f"{'nightly-build-' * 3}{n}{'-linux-x86_64' * 3}" for n in "ABC"]
    h = dl.compare_hashes(run, run, run.assign(rng="1"), names=names)
    for shown in (Screen(h.explore()).lanes(), labels(h.plot())):
        assert len(set(shown)) == len(shown) and "-C-" in shown[0] and shown[0].endswith(":rng")


def test_the_history_plot_tells_runs_apart_and_draws_only_what_was_checked(tmp_path):
    for name, records in {"A": [call(0, i32(1), i32(2))], "B": [call(0, i32(1)), "{"]}.items():
        judge(tmp_path, *records).to_parquet(tmp_path / "store" / f"{'x' * 30}{name}{'y' * 30}")
    figure = dl.history(tmp_path / "store").plot()
    assert ["A" in label for label in labels(figure, "x") if label] == [True, False]
    unchecked, agrees, differs = (len(layer.get_paths()) for layer in figure.axes[0].collections)
    assert (labels(figure), unchecked, agrees, differs) == (["whole run", "H ret"], 2, 0, 2)


def test_the_history_plot_shows_a_run_that_fails_through_its_guards(tmp_path):
    claim = meta(H={"coverage": {"state": "complete"}})
    judge(tmp_path, claim, call(0, i32(1), coverage=guarded((0, 4)))).to_parquet(tmp_path / "s/a")
    assert "H guards differs first at a" in dl.history(tmp_path / "s").plot().description()


def test_clicks_drags_and_steps(tmp_path):
    a = stream(tmp_path / "a", range(5000))
    b = stream(tmp_path / "b", [t for t in range(4900) if not 3000 < t < 3300], {24, 4000})
    page = Screen(dl.compare_hashes(a, b).explore())
    assert page.explorer.window == (0, 54) and page.rows("Hashes at tick 24")
    assert page.gesture(".dl-lanes", 0.1).column("Hashes at tick 5", "state") == ["agrees"] * 2
    assert page.gesture(".dl-overview", 0.801).column("tick 4000", "state") == ["differs"] * 2
    assert page.click("Next span").explorer.selection.tick.tolist() == [4900]
    assert page.gesture(".dl-overview", 1, dragged_to=0.5).explorer.window == (2500, 4999)
    assert page.submit("go to tick", "3,100").column("tick 3100", "state") == ["not checked"] * 2
    assert "is outside the runs" in page.submit("go to tick", "9999", fails=True).error


def test_a_selection_that_cannot_be_is_a_usage_error(demo, demo_hashes):
    for attempt in (
        lambda: demo_hashes.explore().zoom(1000, 2000),
        lambda: demo_hashes.explore(trace="run.jsonl", tick="args.turn"),
        lambda: demo_hashes.explore(trace=demo),
        lambda: dl.compare_snapshots({"a": 1}, {"a": 2}).explore().select("diffs", row=3),
    ):
        with pytest.raises(dl.UsageError):
            attempt()


def test_a_table_sorts_its_values_as_numbers_and_names_types():
    a, b = dict(zip("pqrs", [9, 100, 20, "x"], strict=True)), dict.fromkeys("pqrs", 1)
    page = Screen(dl.compare_snapshots(a, b).explore())
    assert page.click("A").column("diffs", "A") == ["9", "20", "100", '"x"']
    assert page.set("filter by text", "type").column("diffs", "why") == ["type: string against int"]


def test_a_bisection_shows_its_snapshot_and_event_diffs():
    found = dl.load(Path(__file__).parents[1] / "stored/v1/bisection")
    page = Screen(found.explore())
    for name, part in (("snapshots", found.snapshots), ("events", found.events)):
        shown = page.click(f"{name}.diffs").column(f"{name}.diffs", "path")
        assert shown and shown == part.diffs.path.tolist()[:10]
