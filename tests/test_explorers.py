"""The explorers' logic, without a browser."""

import ipywidgets
import numpy as np
import pytest
from logs import call, i32, judge, tv
from matplotlib.backends.backend_agg import FigureCanvasAgg

import detlab as dl
from detlab.views.explorers.call_tree import call_html
from detlab.views.plots.figure import new_figure
from detlab.views.plots.strips import Lane, draw_lanes


@pytest.mark.parametrize("bad", [0, 4_321_987, 9_999_999])
def test_binning_never_hides_one_bad_tick(bad):
    figure, ticks = new_figure(), np.arange(10_000_000)
    axes = draw_lanes(
        figure, [Lane("run", ticks, ticks[bad : bad + 1], ticks[:0])], 1, "tick", ""
    ).axes
    FigureCanvasAgg(figure).draw()
    x, y = axes.transData.transform((bad, -0.2)).astype(int)
    around = np.asarray(figure.canvas.buffer_rgba())[-y, x - 3 : x + 4].astype(int)
    assert (around[:, 0] - around[:, 2]).max() > 150


def test_the_selection_is_read_and_set_from_python(demo):
    explorer = demo.explore(tick="args.turn")
    assert set(explorer.selection.hook) == {"Fleet::Raid"}
    explorer.select(hook="Mine::Yield", path="ret")
    assert len(explorer.selection) == 26
    explorer.select(tick=16)
    assert explorer.selection.call_id.tolist() == [134]
    explorer.select(call_id=3, log="replace.jsonl.gz")
    assert set(explorer.call.call_id) == {3} and set(explorer.call.log) == {"replace.jsonl.gz"}
    with pytest.raises(dl.UsageError, match="did you mean 'Mine::Yield'"):
        explorer.select(hook="Mine::Yeld")


def test_a_hook_or_a_position_can_give_the_tick(demo_hashes, tmp_path):
    records = [
        call(
            n, i32(0), i32(int(n == 33)), hook="Step" if n % 2 else "Turn", args=[i32(n // 2, "t")]
        )
        for n in range(60)
    ]
    for tick in ("Turn", "args.t", "args[0]"):
        linked = demo_hashes.explore(trace=judge(tmp_path, *records), tick=tick)
        assert (linked.selection.tick[0], linked.trace.selection.call_id.tolist()) == (16, [33])


def test_only_a_page_is_sent_and_it_sorts(tmp_path):
    explorer = judge(
        tmp_path, *(call(n, i32(n * 37 % 100 - 50), i32(999)) for n in range(100))
    ).explore()
    grid = explorer.calls
    grid.act(sort=grid.page["header"].index("original"))
    grid.act(turn=1)
    assert [row[2] for row in grid.page["rows"]] == list(map(str, range(-40, -30)))
    grid.act(row=0)
    assert explorer.call.query("path == 'ret'")["int"].tolist() == [-40]
    explorer.filters["reason"].value = "len"
    assert explorer.hooks.page["rows"] == [] and explorer.selection.empty


def test_a_set_shows_each_elements_partner(tmp_path):
    page = call_html(
        judge(tmp_path, call(0, tv("set", [i32(11), i32(22)]), tv("set", [i32(23), i32(11)]))), 0
    )
    assert "<span>11</span><span>11</span>" in page and "<span>22</span><span>23</span>" in page


def test_closing_frees_every_widget(demo, demo_hashes):
    live = ipywidgets.widgets.widget._instances
    before = len(live)
    explorer = demo_hashes.explore(trace=demo, tick="args.turn")
    explorer.trace.tabs.selected_index = 2
    explorer.close()
    assert len(live) == before


def test_a_log_with_no_call_can_be_explored(tmp_path):
    explorer = judge(tmp_path, "{").explore()
    for tab in range(4):
        explorer.tabs.selected_index = tab
    assert explorer._error.value == "" and explorer.selection.empty and explorer.static_bundle()


def test_a_changed_tolerance_shows_what_a_fresh_comparison_would(tmp_path):
    calls = [call(n, tv("f64", 0), tv("f64", n + 1), hook="AB"[n % 2]) for n in range(10)]
    explorer = judge(tmp_path, *calls).explore()
    for tolerance in ({"A": {"ftol": 5}}, {"*": {"ftol": 9}}, {"B": {"ftol": 2}}):
        explorer.set_tolerance(tolerance)
        fresh = judge(tmp_path, *calls, tolerance=tolerance).explore()
        assert explorer.hooks.page["rows"] == fresh.hooks.page["rows"]
        assert explorer.result.findings.equals(fresh.result.findings)
