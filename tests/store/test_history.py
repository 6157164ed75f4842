"""A part is fixed only in a run that shows it to be."""

import json
import os
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from logs import call, guarded, i32, judge, meta, stream, struct, tv, write

import detlab as dl


def statuses(store):
    return {(row.hook, row.path): row.status for row in dl.history(store).paths.itertuples()}


@pytest.fixture
def follow(tmp_path):
    """Stores one more run, and gives each path's status, or why it was not checked."""
    made = []

    def add(comparison):
        made.append(comparison.to_parquet(tmp_path / f"store/{len(made)}"))
        paths = dl.history(tmp_path / "store", order="name").arrow("paths").to_pylist()
        return {row["path"]: row["why"] or row["status"] for row in paths}

    return add


def calls(total, wrong=(), crashed=()):
    return [
        call(n, i32(0), i32(int(n in wrong)), **({"err": "boom"} if n in crashed else {}))
        for n in range(total)
    ]


def test_history_marks_each_path(tmp_path, cli):
    stories = {
        "new": "...x",
        "still": ".xxx",
        "fixed": "xx..",
        "flaky": "x.-x",
        "gone": "xx.-",
        "erred": "xxxe",
    }

    def record(n, hook, mark):
        extra = {"-": {"mode": "trace"}, "e": {"err": "boom"}}.get(mark, {})
        return call(n, i32(0), i32(int(mark == "x")), hook=hook, **extra)

    for run in range(4):
        calls = [record(n, hook, story[run]) for n, (hook, story) in enumerate(stories.items())]
        judge(tmp_path, *calls).to_parquet(tmp_path / "store" / f"build-{run + 8}")
    for order in ("time", "name"):
        history = dl.history(tmp_path / "store", order=order)
        rows = history.paths[history.paths.path == "ret"]
        assert {row.hook: (row.status, row.first_run) for row in rows.itertuples()} == {
            "new": ("new", "build-11"),
            "still": ("still failing", "build-9"),
            "fixed": ("fixed", "build-8"),
            "flaky": ("flaky", "build-8"),
            "gone": ("not checked", "build-8"),
            "erred": ("not checked", "build-8"),
        }
    assert history.divergences.query("hook == 'flaky'").calls.tolist() == [1, 0, pd.NA, 1]
    assert "1 fixed" in cli("history", tmp_path / "store", "--plot", tmp_path / "h.png")[1]
    assert (tmp_path / "h.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    "later",
    [
        [call(0, i32(0))],
        [call(0, side={"s": (None, struct(a=i32(0)), i32(0))})],
        [call(0, side={"s": (None, i32(0), i32(0))}), "{"],
        [call(0, side={"s": (None, struct(b=i32(0)), struct(b=i32(0)))})],
    ],
)
def test_a_path_that_was_not_reached_is_not_fixed(tmp_path, later):
    judge(tmp_path, call(0, side={"s": (None, struct(a=i32(0)), struct(a=i32(1)))})).to_parquet(
        tmp_path / "s/1"
    )
    judge(tmp_path, *later).to_parquet(tmp_path / "s/2")
    assert statuses(tmp_path / "s")["H", "side.s.after.v.a"] == "not checked"


@pytest.mark.parametrize(
    ("wrong", "path"),
    [
        (struct(a=tv("list", [i32(1)])), "ret.v.a.v[*]"),
        (struct(a=tv("list", [])), "ret.v.a"),
        (struct(a=tv("list", [i32(0)]), b=i32(0)), "ret.v.b"),
    ],
)
def test_an_inner_path_that_agrees_again_is_fixed(tmp_path, wrong, path):
    right = struct(a=tv("list", [i32(0)]))
    for run, ours in enumerate((wrong, right)):
        judge(tmp_path, call(0, right, ours)).to_parquet(tmp_path / f"s/{run}")
    assert statuses(tmp_path / "s") == {("H", path): "fixed"}


@pytest.mark.parametrize(
    ("later", "said"),
    [
        (calls(10), "fixed"),
        (calls(10, crashed=[8, 9]), "2 calls failed as a whole"),
        (calls(30, crashed=[8, 9]), "2 calls failed as a whole"),
        (calls(1), "compared in 1 call, failed among 10"),
        ([*calls(1), *map(call, range(1, 10))], "compared in 1 call, failed among 10"),
        (map(call, range(10)), "not reached"),
    ],
)
def test_a_fix_must_be_shown_on_as_many_calls_as_the_failure(tmp_path, follow, later, said):
    follow(judge(tmp_path, *calls(10, wrong=[8, 9])))
    assert follow(judge(tmp_path, *later))["ret"] == said


def test_a_short_failing_run_does_not_lower_the_bar(tmp_path, follow):
    follow(judge(tmp_path, *calls(10, wrong=[0, 9])))
    follow(judge(tmp_path, *calls(2, wrong=[0])))
    assert follow(judge(tmp_path, *calls(2))) == {"ret": "compared in 2 calls, failed among 10"}


def test_a_field_that_a_middle_run_never_reached_is_not_flaky(tmp_path, follow):
    wrong = call(0, struct(a=i32(0)), struct(a=i32(1)))
    follow(judge(tmp_path, wrong))
    follow(judge(tmp_path, call(0, struct(b=i32(0)))))
    assert follow(judge(tmp_path, wrong)) == {"ret.v.a": "still failing"}
    assert dl.history(tmp_path / "store").divergences.calls.tolist() == [1, pd.NA, 1]


def test_an_extra_field_is_not_fixed_by_dropping_its_parent(tmp_path, follow):
    follow(judge(tmp_path, call(0, struct(a=i32(0)), struct(a=i32(0), b=i32(0)))))
    assert follow(judge(tmp_path, call(0))) == {"ret.v.b": "not reached"}


def test_a_looser_tolerance_is_no_fix(tmp_path, follow):
    wrong, right = call(0, tv("f64", 1), tv("f64", 2)), call(0, tv("f64", 1))
    follow(judge(tmp_path, wrong))
    assert follow(judge(tmp_path, wrong, ftol=5)) == {"ret": "tolerance changed since it failed"}
    assert "log_tolerance changed" in follow(judge(tmp_path, meta(H={"ftol": 5}), wrong))["ret"]
    assert follow(judge(tmp_path, meta(Other={"ftol": 5}), right)) == {"ret": "fixed"}


def test_a_run_that_fails_through_its_guards_has_a_row(tmp_path, follow):
    complete = meta(H={"coverage": {"state": "complete", "why": "", "unmodelled": []}})
    stray, clean = (call(0, i32(0), coverage=guarded(*spans)) for spans in ([(4, 4)], []))
    assert follow(judge(tmp_path, complete, stray)) == {"guards": "new"}
    assert "writes remain" in follow(judge(tmp_path, stray))["guards"]
    assert follow(judge(tmp_path, complete, call(0, i32(0)))) == {"guards": "not reached"}
    assert follow(judge(tmp_path, complete, clean)) == {"guards": "fixed"}
    assert follow(judge(tmp_path, clean, strict_coverage=True))["result"] == "new"


@pytest.mark.parametrize("file", ["detlab.json", "findings.parquet", "values.parquet"])
def test_a_damaged_export_is_named_and_the_rest_are_followed(tmp_path, follow, cli, file):
    follow(judge(tmp_path, *calls(2, wrong=[0])))
    follow(judge(tmp_path, *calls(2)))
    os.truncate(tmp_path / "store/1" / file, 20)
    assert follow(judge(tmp_path, *calls(2, wrong=[0]))) == {"ret": "still failing"}
    code, out, _ = cli("history", tmp_path / "store", "--order", "name")
    assert code == 0 and f"is damaged: {file}" in " ".join(out.split())
    results = dl.history(tmp_path / "store", order="name").runs.result.tolist()
    assert results == ["DIVERGED", "UNREADABLE", "DIVERGED"]


def test_hash_runs_are_followed_by_channel(tmp_path, follow):
    def run(ticks, wrong=()):
        a, b = stream(tmp_path / "a", ticks), stream(tmp_path / "b", ticks, wrong)
        return dl.compare_hashes(a, b)

    assert follow(run(range(0, 100, 10), [90])) == {"hash": "new"}
    assert follow(run(range(20))) == {"hash": "the run is shorter than one that failed"}
    assert follow(run(range(100))) == {"hash": "fixed"}


def test_rows_are_followed_by_field(follow):
    def run(b, a=None, **options):
        return follow(dl.compare_rows(a or right, b, **options))

    right = {"tick": [1, 2, 3], "hp": [9, 8, 7], "x": [1, 2, 3]}
    wrong, short = right | {"hp": [9, 8, 0]}, {name: own[:2] for name, own in right.items()}
    without = {"tick": [1, 2, 3], "x": [1, 2, 3]}
    assert run(wrong) == {"hp": "new"}
    assert run(wrong, ignore="hp") == {"hp": "ignore changed since it failed"}
    assert "tolerance changed" in run(right, tolerance={"hp": {"ftol": 9}})["hp"]
    assert run(without, without) == {"hp": "not reached"}
    assert run(short, short) == {"hp": "compared in 2 rows, failed among 3"}
    assert run(short) == {"hp": "1 row had no partner", "(unpaired)": "new"}
    assert run(right, ignore="x") == {"hp": "fixed", "(unpaired)": "fixed"}


def test_a_subtree_that_is_gone_from_both_snapshots_is_not_fixed(tmp_path, follow):
    follow(dl.compare_snapshots({"a": 1, "b": 1}, {"a": 2, "b": 1}))
    follow(dl.compare_snapshots({"b": 1}, {"b": 1}))
    assert statuses(tmp_path / "store") == {("snapshots", "a"): "not checked"}
    follow(dl.compare_snapshots({"a": 1}, {"a": 1}))
    assert statuses(tmp_path / "store") == {("snapshots", "a"): "fixed"}


def test_events_are_followed_by_their_kind(tmp_path, follow):
    def run(a, b):
        for name, kinds in {"a": a, "b": b}.items():
            events = ({"sequence": n, "tick": 0, "kind": kind} for n, kind in enumerate(kinds))
            write(tmp_path / name, *events)
        return dl.compare_events(tmp_path / "a", tmp_path / "b")

    assert follow(run("xyx", "xxz")) == {"y": "new", "z": "new"}
    assert follow(run("xxx", "xxx")) == {"y": "not reached", "z": "fixed"}


def test_the_example_in_the_manual(tmp_path, monkeypatch, cli):
    manual = (Path(__file__).parents[2] / "docs/exports.md").read_text(encoding="utf-8")
    (block,) = re.findall(r"```console\n(\$ detlab export .* store/.*\n[^`]*)```", manual)
    shutil.copytree(dl.demo_data(), tmp_path / "data/demo")
    monkeypatch.chdir(tmp_path)
    for command, shown in re.findall(r"\$ detlab (.*)\n([^$]*)", block):
        code, out, _ = cli(*command.split())
        assert code == 0 and shown.split() in (["..."], out.split())


def test_every_kind_of_format_1_export_has_rows(tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "stored/v1", tmp_path / "store")
    history = dl.history(tmp_path / "store")
    assert "UNREADABLE" not in history.runs.result.tolist()
    assert history.runs.failing_paths.min() > 0 and json.dumps(history.to_dict())
