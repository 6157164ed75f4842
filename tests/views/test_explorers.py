"""The explorers' logic, without a browser."""

import re

import ipywidgets
import numpy as np
import pytest
from logs import call, guarded, i32, judge, meta, stream, struct, tv
from matplotlib.backends.backend_agg import FigureCanvasAgg

import detlab as dl
from detlab.views.explorers.call_tree import call_html
from detlab.views.plots.figure import new_figure
from detlab.views.plots.strips import Lane, draw_lanes
from detlab.views.plots.trace import hook_lanes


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


def a_set(*members):
    return tv("set", list(members))


@pytest.mark.parametrize(
    ("orig", "ours", "row"),
    [
        (a_set(i32(1)), tv("list", [i32(5)]), ("[0]", "1", "5")),
        (a_set(struct(m=a_set(i32(1)))), a_set(struct(m=a_set())), ("[0]", "1", "")),
        (a_set(struct(a=i32(1))), a_set(i32(4)), ("a", "1", "")),
        (a_set(struct()), a_set(struct(b=i32(4))), ("\u2260 b", "", "4")),
        (a_set(i32(1), i32(2)), a_set(i32(3), i32(1)), ("[0]", "1", "1")),
    ],
)
def test_the_tree_shows_for_ours_only_what_ours_holds(tmp_path, orig, ours, row):
    page = call_html(judge(tmp_path, call(0, orig, ours)), 0)
    assert row in re.findall(
        r'px">([^<]*)</span><span></span><span>([^<]*)</span><span>([^<]*)<', page
    )


def test_a_cut_does_not_hide_where_long_texts_differ(tmp_path):
    a, b = ("a" * 150 + mark + "a" * 150 for mark in "XY")
    r = judge(tmp_path, call(0, tv("str", a), tv("str", b), hook=a), call(1, i32(0), hook=b))
    assert "aXa" in call_html(r, 0) and "aYa" in call_html(r, 0)
    first, second = (name.get_text() for name in r.plot().axes[0].get_yticklabels())
    assert "X" in first and "Y" in second


def test_a_strip_agrees_only_where_an_output_was_compared_and_passed(tmp_path):
    claim = meta(H={"coverage": {"state": "complete"}})
    calls = call(0, i32(0)), call(1), "{", call(3, i32(0), coverage=guarded((0, 4)))
    r = judge(tmp_path, claim, *calls)
    (lane,) = hook_lanes(r, [0])
    assert (lane.unchecked.tolist(), lane.differ.tolist()) == ([1], [2])
    assert "no output" in call_html(r, 1) and "H: undeclared write" in call_html(r, 2)
    assert r.plot().axes[0].get_yticklabels()[-1].get_text() == "(invalid records)"


def test_a_nan_is_marked_and_a_failed_call_is_not_plotted(tmp_path):
    calls = [call(n, tv("f64", n), tv("f64", ours)) for n, ours in enumerate([0, "nan", 5])]
    explorer = judge(tmp_path, *calls, call(3, tv("f64", 3), err="boom")).explore()
    explorer.select(path="ret")
    orig, _, unplotted, _ = explorer.tabs.children[0].figure.axes[0].lines
    assert (sorted(orig.get_xdata()), list(unplotted.get_xdata())) == ([0, 1, 2], [1])


def test_the_odd_run_is_picked_out_at_a_tick(tmp_path):
    runs = [stream(tmp_path / name, range(9), {5} if name == "b" else ()) for name in "abc"]
    rows = dl.compare_hashes(*runs).explore()._hashes.page["rows"]
    assert {row[2]: row[0] for row in rows} == {"b": "differs", "a": "majority", "c": "majority"}


def test_a_selection_that_cannot_be_is_a_usage_error(demo_hashes):
    for attempt in (
        lambda: demo_hashes.explore().zoom(1000, 2000),
        lambda: demo_hashes.explore(trace="run.jsonl", tick="args.turn"),
        lambda: dl.compare_snapshots({"a": 1}, {"a": 2}).explore().select("diffs", row=3),
    ):
        with pytest.raises(dl.UsageError):
            attempt()
