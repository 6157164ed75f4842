"""The notebook that `detlab lab` writes, and what it refuses before it starts."""

import json
import os
from pathlib import Path

import pytest
from logs import call, i32, write
from screen import Screen

import detlab as dl
from detlab.cli.lab import notebook_for, write_new


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def started(monkeypatch):
    """The commands that would have started a server."""
    commands = []
    monkeypatch.setattr(os, "execv", lambda _, command: commands.append(command))
    monkeypatch.setattr("subprocess.call", lambda command: commands.append(command) or 0)
    return commands


def run(notebook):
    names = {"display": lambda *shown: None}
    for cell in json.loads(notebook)["cells"]:
        exec("".join(cell["source"]) * (cell["cell_type"] == "code"), names)
    return names


def test_it_overwrites_no_notebook_and_quotes_its_inputs():
    log = write(Path("it's.jsonl"), call(0, i32(1), i32(2)))
    assert [write_new("n", text).name for text in "ab"] == ["n.ipynb", "n-2.ipynb"]
    assert Path("n.ipynb").read_text() == "a"
    assert "Call 0 of H: diverged" in Screen(run(notebook_for([str(log)], {}))["explorer"]).text


def test_the_demos_files_are_sorted_by_kind_and_each_gets_its_options():
    files = sorted(map(str, dl.demo_data().iterdir()))
    names = run(notebook := notebook_for(files, {"channels": ["rng"]}))
    assert "left out" in notebook
    assert names["r"].guard_hits.field.tolist() == ["World.events.next_id"] * 2
    assert names["r2"].channels.channel.tolist() == ["rng"]


def test_a_store_opens_as_its_history(demo):
    demo.to_parquet("store/monday")
    assert run(notebook_for(["store"], {}))["history"].runs.run.tolist() == ["monday"]


def test_options_reach_the_cell_and_a_notebook_is_opened_again(cli, started):
    for name in "ab":
        Path(name).write_text(f"frame 0 sum ab12\nframe 1 sum {name}f00\n")
    assert cli("lab", "a", "b", "--pattern", r"frame (?P<tick>\d+) sum (?P<sum>\w+)")[0] == 0
    assert run(Path("detlab-a.ipynb").read_text())["r"].first_diff_tick == 1
    assert cli("lab", "detlab-a.ipynb")[0] == 0
    assert [path.name for path in Path().glob("*.ipynb")] == ["detlab-a.ipynb"]
    assert "run-at-start" in started[0] and "run-at-start" not in started[-1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["events.jsonl"], "2 inputs"),
        (["absent.ipynb"], "cannot read absent.ipynb"),
        (["broken.ipynb"], "is not a notebook"),
        (["broken.ipynb", "events.jsonl"], "give it alone"),
        (["log.jsonl", "--tolerance", '{"Absent": {"ftol": 1}}'], "no log has the hook"),
        (["--ftol", "1"], "need inputs"),
    ],
)
def test_what_cannot_run_is_refused_before_anything_starts(cli, started, arguments, message):
    event = {"sequence": 0, "tick": 0, "kind": "k", "machine": "m", "actor": "a", "data": {}}
    Path("events.jsonl").write_text(json.dumps(event) + "\n")
    Path("broken.ipynb").write_text("{")
    write(Path("log.jsonl"), call(0, i32(1)))
    code, _, err = cli("lab", *arguments)
    assert code == 2 and message in err
    assert not started and not list(Path().glob("detlab-*"))
