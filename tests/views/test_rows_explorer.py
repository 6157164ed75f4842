"""What the explorer of rows and events shows."""

import shlex

import pytest
from logs import call, i32, stream, write
from screen import Screen, marks

import detlab as dl


@pytest.fixture
def runs(tmp_path):
    """Three bodies. From tick 5 the x of body 1 drifts, and at tick 8 the hp of body 2 is off."""
    for name in "ab":
        lines = ["tick,id,x,hp"]
        for tick, body in ((t, b) for t in range(10) for b in range(3)):
            drift = 0.25 * 2 ** (tick - 5) * (name == "b" and body == 1 and tick >= 5)
            hp = 7 + (name == "b" and (tick, body) == (8, 2))
            lines.append(f"{tick},{body},{tick + 0.5 + drift},{hp}")
        (tmp_path / f"{name}.csv").write_text("\n".join(lines) + "\n")
    return tmp_path / "a.csv", tmp_path / "b.csv"


def open_row(page):
    return page.page.select_one(".dl-sides [aria-selected]")


def title(page):
    return page.page.select_one(".dl-answer .dl-title").text


def test_it_opens_at_the_onset_with_the_words_marked(runs):
    page = Screen(dl.compare(*runs).explore())
    assert page.lanes() == ["(every field)", "x", "hp"]
    assert page.points("dl-growth", ".dl-plot") == 5
    assert page.rows("Fields") == [["(every field)", "5", "6"], ["x", "5", "5"], ["hp", "8", "1"]]
    assert page.rows("Entities")[1:] == [["id 1", "5", "5"], ["id 2", "8", "1"]]
    assert title(page) == "3. tick 5, id 1: differs"
    assert [td.text for td in open_row(page)("td")] == ["18", "5,1,5.5,7", "18", "5,1,5.75,7"]
    assert marks(open_row(page)) == ["5.5", "5.75"]
    assert "x of id 1" in page.text and (page.points("dl-same"), page.points("dl-b")) == (5, 5)


def test_next_and_previous_walk_the_listed_differences(runs):
    page = Screen(dl.compare(*runs).explore())
    walked = [title(page.click("Next difference"))[3:15] for _ in range(5)]
    assert walked == [f"tick {t}, id {b}" for t, b in ((6, 1), (7, 1), (8, 1), (8, 2), (9, 1))]
    assert "tick 8, id 2" in title(page.click("Previous difference"))
    assert page.click("id 2").explorer.selection.field.tolist() == ["hp"]
    assert title(page.gesture(".dl-lanes", 0.25, 0.1)) == "3. tick 2, id 2: no difference"
    assert not marks(open_row(page))
    assert "tick 8, id 2" in title(page.click("Next difference"))
    assert title(page.gesture(".dl-lanes", 0.65, 0.1)) == "3. tick 6, id 1: differs"


def test_one_click_ignores_or_tolerates_and_the_flags_give_the_same_result(runs, cli):
    page = Screen(dl.compare(*runs).explore())
    assert "tick 6, id 1" in title(page.click("Tolerate 0.25"))
    page.click("Tolerance").click("4 abs")
    assert "tick 8, id 2" in title(page) and cli("diff", *runs, *page.explorer.flags)[0] == 1
    page.click("Ignore hp")
    assert page.page.select_one(".dl-badge").text == "OK"
    assert "The comparison itself is DIVERGED" in page.text and "ignored on request" in page.text
    assert cli("diff", *runs, *shlex.split(page.page.code.text))[0] == 0
    assert "tick 5, id 1" in title(page.click("Reset"))


def test_a_field_is_not_drawn_as_agreeing_where_one_run_has_ended():
    a, b = {"tick": [0, 1, 2, 3], "x": [1, 2, 3, 4]}, {"tick": [0, 1], "x": [1, 5]}
    page = Screen(dl.compare_rows(a, b).explore())
    assert page.lanes() == ["(every field)", "x", "(row on one side)"]
    assert page.page.select_one(".dl-lanes .dl-unchecked path")["d"].startswith("M0.5000 1.25H1.0")
    page.explorer.ignore("x").ignore("tick")
    assert page.page.select_one(".dl-lanes .dl-agrees")["d"] == ""


def test_rows_that_only_moved_are_shown():
    a, b = ({"tick": [1, 1, 2, 2, 3, 3], "id": ids} for ids in ([1, 2] * 3, [1, 2, 2, 1, 1, 2]))
    page = Screen(dl.compare_rows(a, b).explore())
    assert page.rows("Fields")[1] == ["(order of rows) (set aside)", "2", "2"]
    assert page.explorer.selection.change.tolist() == ["moved"] * 2


def test_the_fields_that_do_not_fit_are_counted():
    a, b = ({f"f{n}": [0, value] for n in range(300)} for value in (1, 2))
    assert (
        "and 292 more" in Screen(dl.compare_rows(a, b).explore()).page.select(".dl-fields")[0].text
    )


def test_call_sequences_are_sorted_by_caller(tmp_path):
    def log(name, callers):
        records = (
            call(n, i32(0), hook="rand", mode="trace", tick=tick, caller=caller)
            for n, (tick, caller) in enumerate(callers)
        )
        return write(tmp_path / name, *records)

    shared = [(tick, "move") for tick in range(6)]
    a, b = log("a.jsonl", shared), log("b.jsonl", [*shared[:4], (3, "spawn"), *shared[4:]])
    page = Screen(dl.compare(a, b).explore())
    assert page.rows("Callers")[1:] == [["rand from spawn", "3", "1"]]
    assert page.rows("Differences") == [["3", "(only in B)", "-", "line 5"]]
    assert [td.text[:24] for td in open_row(page)("td")] == [
        "",
        "",
        "5",
        "rand() -> 0 from spawn a",
    ]
    assert page.click("By field").rows("Fields")[1][0] == "(call on one side)"


def test_a_hash_explorer_opens_the_rows_of_a_tick(runs, tmp_path):
    h = dl.compare_hashes(stream(tmp_path / "p", range(12)), stream(tmp_path / "q", range(12), {8}))
    page = Screen(h.explore(rows=dl.compare(*runs)))
    assert page.column("Differences at tick 8", "field") == ["x", "hp"]
    assert page.explorer.rows.selection.id.tolist() == [1, 2]
    assert title(page.gesture(".dl-lanes", 0.1)) == "3. tick 1, id 0: no difference"
    assert "These runs have no tick 11" in page.gesture(".dl-lanes", 0.99).text
    with pytest.raises(dl.UsageError, match="no tick"):
        h.explore(rows=dl.compare_rows({"x": [5]}, {"x": [6]}))


def test_events_get_the_same_explorer():
    a = [{"sequence": n, "tick": 10 * n, "kind": "hit", "data": {"hp": n}} for n in range(6)]
    b = [*a[:2], a[2] | {"data": {"hp": 9}}, *a[3:], a[5] | {"sequence": 6, "kind": "heal"}]
    page = Screen(dl.compare_events(a, b).explore())
    assert page.rows("Kinds")[1:] == [["hit", "20", "1"], ["heal", "50", "1"]]
    assert marks(open_row(page)) == ["2", "9"]
    assert (page.points("dl-same"), page.points("dl-b")) == (5, 1)
    page.click("Ignore data.hp")
    assert page.page.code.text == "--ignore data.hp"
    assert 'heal data={"hp": 5}' in open_row(page).text


def test_what_cannot_be_selected_is_a_usage_error(runs):
    explorer = dl.compare(*runs).explore()
    with pytest.raises(dl.UsageError, match="did you mean 'hp'"):
        explorer.select("hpp")
    with pytest.raises(dl.UsageError, match="no tick 99"):
        explorer.select(tick=99)
    assert explorer.select("x", tick=7).selection.b.tolist() == ["8.5"]


def test_an_export_is_explored_like_its_comparison(runs, tmp_path):
    c = dl.compare(*runs)
    assert (
        Screen(dl.load(c.to_parquet(tmp_path / "run")).explore()).text == Screen(c.explore()).text
    )
