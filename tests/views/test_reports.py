import json
import os
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import nbformat
import pytest
from logs import call, guarded, i32, judge, struct, tv, write
from screen import soup

import detlab as dl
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
    page = r.report(tmp_path / "r.html").read_text("utf-8")
    assert len(page) < 5e6 and "and 340 more" in page


def test_a_users_template_gets_the_export(tmp_path, demo_hashes):
    def template(code, tags):
        cells = [
            nbformat.v4.new_code_cell("export = None", metadata={"tags": tags}),
            nbformat.v4.new_markdown_cell('![logo](a%20b.png "A") <img src="a b.png">'),
            nbformat.v4.new_code_cell(code),
        ]
        nbformat.write(nbformat.v4.new_notebook(cells=cells), tmp_path / "own.ipynb")
        return tmp_path / "own.ipynb"

    (tmp_path / "a b.png").write_bytes(b"picture")
    (tmp_path / "beside.py").write_text("WORD = 'at'")
    code = "import beside, detlab; print(beside.WORD, detlab.load(export).first_diff_tick)"
    own = template(code, ["parameters"])
    page = soup(demo_hashes.report(tmp_path / "r.html", template=own).read_text("utf-8"))
    assert "at 16" in page.text
    assert [image["src"] for image in page("img")] == ["data:image/png;base64,cGljdHVyZQ=="] * 2
    with pytest.raises(dl.UsageError, match="is an input"):
        demo_hashes.report(own, template=own)
    with pytest.raises(dl.DetlabError, match=r"cell 3 of own.ipynb.*'1 / 0'.*ZeroDivisionError"):
        demo_hashes.report(tmp_path / "r.html", template=template("1 / 0", ["parameters"]))
    with pytest.raises(dl.InputError, match="tagged 'parameters'"):
        demo_hashes.report(tmp_path / "r.html", template=template("1", []))
    assert "at 16" in (tmp_path / "r.html").read_text("utf-8")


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
    outside_code = re.sub(r"(`+).*?(?<!`)\1(?!`)", "", outputs[1].read_text("utf-8"))
    assert "DIVERGED" in outside_code and not set("<$@[") & set(outside_code)
    assert cli("trace", tmp_path / "absent.jsonl", *flags)[0] == 2
    assert json.loads(outputs[2].read_text("utf-8"))[
        "result"
    ] == "ERROR" and 'errors="1"' in outputs[0].read_text("utf-8")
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
    shown = json.dumps(
        [cell.get("outputs") for cell in json.loads(out.read_text("utf-8"))["cells"]]
    )
    expected = {
        "compare": ["the runs part at tick 10", "drift"],
        "demo": ["rng_draws", "half-to-even", "World.events.next_id", "run.html"],
        "engine": ["part at step 26", "computer/box/entropy"],
        "hashes": ["first difference at tick 16"],
        "traces": ["Fleet::Raid"],
    }
    assert all(fragment in shown for fragment in expected[path.stem]) and '"stderr"' not in shown


def test_a_report_says_each_thing_once_and_to_a_reader_with_no_python(tmp_path):
    records = [call(n, i32(1), i32(2), hook=f"Hook{n}.") for n in range(70)]
    r = judge(tmp_path, *records, *(call(100 + n, tv(f"t{n}", 1)) for n in range(70)))
    page = soup(pages.verdict(r).markup + pages.details(r).markup + pages.not_checked(r).markup)
    titles = [title.text for title in page.select(".dl-title")]
    assert len(titles) == len(set(titles)) > 4 and page.text.count("line 71:") == 1
    assert "and 10 more" in page.text and not re.search(r" \.[a-z]+", page.text)
    builds = dl.load(Path(__file__).parents[1] / "stored/v1/scenarios")
    assert "build by build" in pages.verdict(builds).markup
    assert "build by build" not in pages.details(builds).markup


def test_a_long_temporary_folder_and_no_warning(tmp_path):
    (scratch := tmp_path / ("t" * 90)).mkdir()
    runs, out = sorted(dl.demo_data().glob("*.txt")), tmp_path / "r.html"
    command = [sys.executable, "-m", "detlab", "report", *runs, "-o", out]
    env = os.environ | {"TMPDIR": str(scratch)}
    run = subprocess.run(command, capture_output=True, text=True, env=env)
    assert (run.returncode, run.stderr) == (0, "")
    assert "rng differs first at 16" in soup(out.read_text("utf-8")).img["alt"]
