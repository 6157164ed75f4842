import json
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import nbformat
import pytest
from logs import call, guarded, i32, judge, struct, tv, write

import detlab as dl
from detlab.cli.lab import notebook_for, write_new
from detlab.views import pages

NOTEBOOKS = sorted((Path(__file__).parents[2] / "notebooks").glob("*.ipynb"))
NASTY = "'''\"<script>$x$ `a|b` [l](u) @all \x1b"


def test_a_report_is_an_executed_notebook_in_which_names_stay_text(tmp_path, cli):
    log = write(tmp_path / "it's {x} $y$.jsonl", call(0, i32(1), i32(2), hook=NASTY))
    assert cli("report", log, "-o", tmp_path / "r.ipynb")[0] == 0
    notebook = nbformat.read(tmp_path / "r.ipynb", 4)
    nbformat.validate(notebook)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert all(cell.execution_count for cell in code)
    exec(code[1].source, names := {})
    assert names["title"] == "DIVERGED: it's {x} $y$.jsonl"
    shown = "".join(out.data.get("text/html", "") for cell in code for out in cell.outputs)
    assert "&lt;script&gt;" in shown and "<script" not in shown and "Not checked" in shown


def test_a_report_stays_small_and_says_what_it_left_out(tmp_path):
    def record(n):
        sides = (struct(**{f"{'<' * 300}{n}": tv("str", mark * 5000)}) for mark in "&>")
        return call(n, *sides, hook=f"{'&' * 500}{n}", coverage=guarded((n, 1)), **{f"k{n}": 1})

    r = judge(tmp_path, *map(record, range(400)))
    (tmp_path / "log.jsonl").unlink()
    page = r.report(tmp_path / "r.html").read_text()
    assert len(page) < 5e6 and "and 340 more in .findings" in page


def test_a_users_template_gets_the_export(tmp_path, demo_hashes):
    def template(code, tags):
        cells = [
            nbformat.v4.new_code_cell("export = None", metadata={"tags": tags}),
            nbformat.v4.new_code_cell(code),
        ]
        nbformat.write(nbformat.v4.new_notebook(cells=cells), tmp_path / "own.ipynb")
        return tmp_path / "own.ipynb"

    own = template(
        "import detlab; print('at', detlab.load(export).first_diff_tick)", ["parameters"]
    )
    assert "at 16" in demo_hashes.report(tmp_path / "r.html", template=own).read_text()
    with pytest.raises(dl.UsageError, match="is an input"):
        demo_hashes.report(own, template=own)
    with pytest.raises(dl.DetlabError, match="ZeroDivisionError"):
        demo_hashes.report(tmp_path / "r.html", template=template("1 / 0", ["parameters"]))
    with pytest.raises(dl.InputError, match="tagged 'parameters'"):
        demo_hashes.report(tmp_path / "r.html", template=template("1", []))
    assert "at 16" in (tmp_path / "r.html").read_text()


def test_ci_pages(tmp_path, cli):
    records = (
        call(0, i32(1), i32(2), hook=NASTY),
        call(1, i32(1), hook="Good"),
        call(2, hook="Idle", mode="trace"),
    )
    log, outputs = (
        write(tmp_path / "log.jsonl", *records),
        [tmp_path / name for name in ("j.xml", "m.md", "o.json")],
    )
    flags = ["--junit", outputs[0], "--markdown", outputs[1], "--json-out", outputs[2]]
    assert cli("trace", log, *flags)[0] == 1
    cases = ElementTree.parse(outputs[0]).iter("testcase")
    assert [[child.tag for child in case] for case in cases] == [
        ["failure"],
        ["failure"],
        [],
        ["skipped"],
    ]
    outside_code = re.sub(r"(`+).*?(?<!`)\1(?!`)", "", outputs[1].read_text())
    assert "DIVERGED" in outside_code and not set("<$@[") & set(outside_code)
    assert cli("trace", tmp_path / "absent.jsonl", *flags)[0] == 2
    assert (
        json.loads(outputs[2].read_text())["result"] == "ERROR"
        and 'errors="1"' in outputs[0].read_text()
    )
    assert "is an input" in cli("trace", log, "--json-out", log)[2]


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.name)
def test_a_shipped_notebook_runs(path, tmp_path):
    out = tmp_path / "done.ipynb"
    command = [
        sys.executable,
        "-m",
        "nbconvert",
        "--to=notebook",
        "--execute",
        path,
        f"--output={out}",
    ]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    shown = json.dumps([cell.get("outputs") for cell in json.loads(out.read_text())["cells"]])
    expected = {
        "demo": ["rng_draws", "half-to-even", "World.events.next_id", "run.html"],
        "engine": ["part at step 26", "computer/box/entropy"],
        "hashes": ["first difference at tick 16"],
        "traces": ["Fleet::Raid"],
    }
    assert all(fragment in shown for fragment in expected[path.stem]) and '"stderr"' not in shown


def test_lab_overwrites_no_notebook_and_quotes_its_inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    log = write(tmp_path / "it's.jsonl", call(0, i32(1), i32(2)))
    assert [write_new("n", text).name for text in "ab"] == ["n.ipynb", "n-2.ipynb"]
    assert Path("n.ipynb").read_text() == "a"
    exec("".join(json.loads(notebook_for([str(log)]))["cells"][1]["source"]), names := {})
    assert names["r"].result == "DIVERGED"
    mixed = notebook_for([str(log), *map(str, dl.demo_data().glob("*.txt"))])
    assert "r = dl.compare_trace(" in mixed and "r2 = dl.compare_hashes(" in mixed


def test_a_report_does_not_repeat_what_its_first_screen_showed_in_full():
    builds = dl.load(Path(__file__).parents[1] / "stored/v1/scenarios")
    page = pages.verdict(builds).markup + pages.details(builds).markup
    assert page.count("build by build") == 1
