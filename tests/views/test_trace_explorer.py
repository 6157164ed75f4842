"""What the trace explorer's page shows."""

import ipywidgets
import pytest
from logs import blob, call, guarded, i32, judge, meta, struct, tv
from screen import Screen, marks

import detlab as dl


def screen(folder, *records, **options):
    return Screen(judge(folder, *records, **options).explore())


def a_set(*members):
    return tv("set", list(members))


def test_the_selection_is_read_and_set_from_python(demo):
    explorer = demo.explore(tick="args.turn")
    assert set(explorer.selection.hook) == {"Fleet::Raid"}
    assert explorer.select(hook="Mine::Yield", path="ret") is explorer
    assert len(explorer.selection) == 26 and "1\N{EN DASH}8 of 26" in Screen(explorer).text
    assert explorer.select(tick=16).selection.call_id.tolist() == [134]
    explorer.select(call_id=3, log="replace.jsonl.gz")
    assert set(explorer.call.call_id) == {3} and set(explorer.call.log) == {"replace.jsonl.gz"}
    with pytest.raises(dl.UsageError, match="did you mean 'Mine::Yield'"):
        explorer.select(hook="Mine::Yeld")


def test_the_selection_is_the_listed_calls_and_can_be_observed(demo):
    page, seen = Screen(demo.explore()), []
    page.explorer.observe(lambda change: seen.append(change.new.call_id.tolist()), "selection")
    page.click("Guard map").gesture(".dl-guards", 0.9, 0.2)
    listed = list(map(int, page.column("Calls that wrote", "call_id")))
    assert seen == [listed] and listed == demo.guard_hits.call_id.tolist()
    assert page.explorer.selection.path.isna().all()


def test_the_guards_that_are_not_drawn_are_counted(tmp_path):
    page = screen(tmp_path, *(call(n, hook=f"H{n}", coverage=guarded((n, 1))) for n in range(5)))
    assert "2 more guards" in page.text
    assert "H4 player: original" in page.click("H4", "Undeclared").page.select(".dl-guards")[0].text


def test_a_tick_filter_does_not_draw_other_diverging_calls_as_agreeing(demo):
    page = Screen(demo.explore(tick="args.turn").select(hook="Mine::Yield", tick=41))
    assert len(page.rows("Diverging calls")) == 1
    assert page.points("dl-b") == 26
    assert page.points("dl-same") == 360 - 26
    page.gesture(".dl-values", 0.99)
    assert page.grid("Diverging calls" if "Diverging" in page.text else "3. Calls").select(
        '[aria-selected="true"]'
    )


def test_a_nan_is_marked_and_a_failed_call_is_not_plotted(tmp_path):
    calls = [call(n, tv("f64", n), tv("f64", ours)) for n, ours in enumerate([0, "nan", 5])]
    page = screen(tmp_path, *calls, call(3, tv("f64", 3), err="boom"))
    page.explorer.select(path="ret")
    assert [page.points(f"dl-{style}") for style in ("same", "a", "b", "off")] == [1, 2, 1, 1]


@pytest.mark.parametrize(
    ("values", "rising"),
    [
        ([i32(9), i32(100), i32(20), None, i32(3)], ["3", "9", "20", "100", "-"]),
        ([tv("json", v) for v in (10, 2.5, 9, -1.5)], ["-1.5", "2.5", "9", "10"]),
        ([tv("u64", v) for v in (2**64 - 1, 2**64 - 2)], [str(2**64 - 2), str(2**64 - 1)]),
    ],
)
def test_values_sort_as_numbers_whatever_their_types(tmp_path, values, rising):
    ours = [tv(v["t"], 7) if v else i32(50) for v in values]
    page = screen(
        tmp_path, *(call(n, *pair) for n, pair in enumerate(zip(values, ours, strict=True)))
    )
    assert page.click("original").column("Diverging", "original") == rising
    assert page.click("original").column("Diverging", "original") == rising[::-1]


def test_ties_keep_their_order_and_only_a_page_is_sent(tmp_path):
    page = screen(tmp_path, *(call(n, i32(n % 2), i32(9)) for n in range(100)))
    assert page.click("original").column("Diverging", "call_id") == [str(2 * n) for n in range(8)]
    page.click("original").click("next page", "Diverging")
    assert page.column("Diverging", "call_id") == [str(17 + 2 * n) for n in range(8)]
    assert "Call 19 of H" in page.click("19", "Diverging").text
    page.set("reason", "len")
    assert page.rows("Hooks") == [] and page.explorer.selection.empty


def test_a_hook_or_a_position_or_the_record_can_give_the_tick(demo_hashes, tmp_path):
    records = [
        call(n, i32(0), i32(int(n == 33)), hook="TS"[n % 2], args=[i32(n // 2, "t")], tick=n // 2)
        for n in range(60)
    ]
    for tick in ("T", "args.t", "args[0]", None):
        linked = demo_hashes.explore(trace=judge(tmp_path, *records), tick=tick)
        assert (linked.selection.tick[0], linked.trace.selection.call_id.tolist()) == (16, [33])


@pytest.mark.parametrize(
    ("orig", "ours", "row"),
    [
        (a_set(i32(11), i32(22)), a_set(i32(23), i32(11)), ("\u2260 [1]", "", "22", "23")),
        (a_set(i32(1)), tv("list", [i32(5)]), ("[0]", "", "1", "5")),
        (a_set(struct(m=a_set(i32(1)))), a_set(struct(m=a_set())), ("[0]", "", "1", "")),
        (a_set(struct(a=i32(1))), a_set(i32(4)), ("a", "", "1", "")),
        (a_set(struct()), a_set(struct(b=i32(4))), ("\u2260 b", "", "", "4")),
        (a_set(i32(1), i32(2)), a_set(i32(3), i32(1)), ("[0]", "", "1", "1")),
        (a_set(tv("str", "a")), a_set(tv("str", "a ")), ("\u2260 [0]", "", '"a"', '"a "')),
        (blob(b"\1\2"), blob(b"\1\3"), ("\u2260 +0x0", "", "01 02", "01 03")),
    ],
)
def test_the_tree_shows_for_ours_only_what_ours_holds(tmp_path, orig, ours, row):
    assert row in screen(tmp_path, call(0, orig, ours)).tree()


def test_a_value_in_the_tree_opens_on_a_click(demo):
    page = Screen(demo.explore())
    shut = len(page.tree())
    assert len(page.click("args.world").tree()) == shut + 4


def test_a_cut_does_not_hide_where_long_texts_differ(tmp_path):
    a, b = ("a" * 150 + mark + "a" * 150 for mark in "XY")
    page = screen(tmp_path, call(0, tv("str", a), tv("str", b), hook=a), call(1, i32(0), hook=b))
    assert marks(page.page.select_one(".dl-tree")) == marks(page.grid("Diverging")) == ["X", "Y"]
    first, second = page.lanes()
    assert "X" in first and "Y" in second


def test_an_ignored_value_is_said_to_differ(tmp_path):
    page = screen(tmp_path, call(0, struct(a=i32(1)), struct(a=i32(2))), ignore="ret.v.a")
    assert "differs, and is ignored on request" in page.text


def test_a_strip_agrees_only_where_an_output_was_compared_and_passed(tmp_path):
    claim = meta(H={"coverage": {"state": "complete"}})
    calls = call(0, i32(0)), call(1), "{", call(3, i32(0), coverage=guarded((0, 4)))
    r = judge(tmp_path, claim, *calls)
    page = Screen(r.explore())
    assert page.page.select_one(".dl-lanes .dl-unchecked path")["d"].startswith("M0.3333")
    assert page.page.select_one(".dl-lanes .dl-differ")["d"].startswith("M0.6667")
    assert "no output" in page.gesture(".dl-lanes", 0.5).text
    assert "H: undeclared write" in page.gesture(".dl-lanes", 0.9).text
    assert r.plot().axes[0].get_yticklabels()[-1].get_text() == "(invalid records)"


def test_a_log_with_no_call_can_be_explored(tmp_path):
    page = screen(tmp_path, "{")
    for tab in ("Values along the run", "Tolerance", "Guard map", "Problems (2)"):
        page.click(tab)
    assert len(page.rows("Invalid records")) == 2 and page.explorer.selection.empty


def test_a_changed_tolerance_shows_what_a_fresh_comparison_would(tmp_path):
    calls = [call(n, tv("f64", 0), tv("f64", n + 1), hook="AB"[n % 2]) for n in range(10)]
    page = screen(tmp_path, *calls)
    for tolerance in ({"A": {"ftol": 5}}, {"*": {"ftol": 9}}, {"B": {"ftol": 2}}):
        page.explorer.set_tolerance(tolerance)
        fresh = screen(tmp_path, *calls, tolerance=tolerance)
        assert page.rows("Hooks") == fresh.rows("Hooks")
        assert page.explorer.result.findings.equals(fresh.explorer.result.findings)
        assert "The comparison itself is DIVERGED" in page.text


def floats(*values, kind="f64"):
    return [tv(kind, value) for value in values]


@pytest.mark.parametrize(
    ("orig", "ours", "offer"),
    [
        (a_set(*floats(1.0, 1.5)), a_set(*floats(1.5, 2.0)), "0.5 abs"),
        (
            a_set(*(struct(x=tv("f64", x), y=tv("f64", y)) for x, y in ((0, 0), (1, 10)))),
            a_set(*(struct(x=tv("f64", x), y=tv("f64", y)) for x, y in ((1, 0), (0, 10)))),
            "1 abs",
        ),
        (tv("json", [1, 2.5]), tv("json", [1.5, 2.75]), "0.5 numeric"),
        (tv("json", 1), tv("json", 1.0), "0 numeric"),
        (*floats(1, 1 + 3 * 2**-23, kind="f32"), "3 ulp"),
    ],
)
def test_the_smallest_tolerance_passes(tmp_path, orig, ours, offer):
    page = screen(tmp_path, call(0, orig, ours)).click("Tolerance")
    offers = [button.text for button in page.page.select('[title="Use it"]')]
    assert offer in offers
    for each in offers:
        assert page.click(each).page.select_one(".dl-badge").text == "OK"
        page.click("Reset")


def test_this_hook_never_means_every_hook(tmp_path):
    page = screen(tmp_path, call(0, *floats(1, 2))).click("Tolerance")
    form = page.page.select_one("[role=tabpanel] form")["data-submit"]
    assert "No hook is selected" in page.set("filter hooks", "absent").text
    assert "no hook is selected" in page.send(form, "5", "abs", fails=True).error
    page.set("scope", "every").submit("ftol", "5", "abs")
    assert page.page.code.text == '{"*": {"ftol": 5.0, "ftol_kind": "abs"}}'
    assert "finite number" in page.submit("ftol", "-1", "abs", fails=True).error


def test_the_count_of_problems_follows_the_tolerance(tmp_path):
    record = call(0, *floats(1, 2), diverged=False)
    page = screen(tmp_path, record, tolerance={"H": {"ftol": 5}})
    assert "Problems (0)" in page.text
    page.explorer.set_tolerance({})
    assert len(page.click("Problems (1)").rows("warnings")) == 1


def test_closing_frees_every_widget(demo, demo_hashes):
    live = ipywidgets.widgets.widget._instances
    before = len(live)
    page = Screen(demo_hashes.explore(trace=demo, tick="args.turn")).click("Guard map")
    assert len(live) > before
    page.explorer.close()
    assert len(live) == before
