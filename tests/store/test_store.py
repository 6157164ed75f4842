import json
import os
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import pandas as pd
import polars
import pytest
from logs import assert_same_tables, call, i32, judge, tv, write

import detlab as dl
from detlab.store import export, folder

TESTS = Path(__file__).parents[1]
DOCS = TESTS.parent / "docs"


@pytest.fixture
def saved(tmp_path, demo):
    return demo.to_parquet(tmp_path / "run")


def test_an_export_stands_without_its_source(tmp_path, cli):
    r = judge(tmp_path, call(0, tv("f32", 1), tv("f32", 1.5)), call(1, tv("u64", 2**64 - 1)), "{")
    r.to_parquet(tmp_path / "out")
    (tmp_path / "log.jsonl").unlink()
    loaded = dl.load(tmp_path / "out")
    assert_same_tables(r, loaded)
    assert (repr(loaded), loaded.to_dict()) == (repr(r), r.to_dict())
    assert loaded.with_tolerance(ftol=1).totals["diverged"] == 0
    assert "no divergence" in cli("trace", tmp_path / "out", "--ftol", 1)[1]
    assert "is an export of trace" in cli("hashes", tmp_path / "out")[2]
    values = str(tmp_path / "out/values.parquet")
    assert duckdb.sql("select max(uint) from read_parquet(?)", params=[values]).fetchall() == [
        (2**64 - 1,)
    ]
    assert polars.read_parquet(values)["uint"].max() == 2**64 - 1
    assert pd.read_parquet(values, dtype_backend="pyarrow")["uint"].max() == 2**64 - 1


def test_the_manifest_says_what_made_it(saved):
    manifest = json.loads((saved / "detlab.json").read_text())
    log = dl.demo_data() / "compare.jsonl.gz"
    assert (manifest["format"], manifest["detlab_version"]) == (2, dl.__version__)
    described = folder.describe_file(log)
    assert manifest["sources"][0] == {
        "name": log.name,
        "size": described.size,
        "sha256": described.sha256,
    }


def test_the_documented_queries_run(saved, monkeypatch):
    monkeypatch.chdir(saved.parent)
    queries = re.findall(r"```sql\n(.*?)```", (DOCS / "exports.md").read_text(), re.DOTALL)
    assert [duckdb.sql(query).fetchall()[0] for query in queries] == [
        ("Fleet::Raid", "side.rng.after", 59),
        (50, 59),
        ("run", "Fleet::Raid", 59),
    ]


@pytest.mark.parametrize(
    "kept", sorted(TESTS.glob("stored/v*/*")), ids=lambda path: f"{path.parent.name}-{path.name}"
)
def test_a_stored_export_opens_whole(kept):
    loaded, manifest = dl.load(kept), json.loads((kept / "detlab.json").read_text())
    assert loaded.result == manifest["result"] and repr(loaded)
    for file in kept.glob("*.parquet"):
        written = export.read_parquet(file)
        assert (
            loaded.arrow(file.stem).select(written.column_names).to_pylist() == written.to_pylist()
        )


@pytest.mark.parametrize(
    ("damage", "fragment"),
    [
        (lambda run: (run / "values.parquet").unlink(), "values.parquet is missing"),
        (lambda run: os.truncate(run / "evidence/pairs.parquet", 90), "pairs.parquet is not as"),
        (lambda run: (run / "detlab.json").unlink(), "partial export"),
        (lambda run: os.truncate(run / "detlab.json", 90), "detlab.json is not as"),
        (lambda run: rewrite(run / "detlab.json", "DIVERGED", "OK"), "detlab.json is not as"),
        (
            lambda run: rewrite(run / "detlab.json", '"format": 2', '"format": 3'),
            "format 3.*upgrade",
        ),
    ],
)
def test_a_damaged_or_newer_export_is_refused_by_name(saved, damage, fragment):
    damage(saved)
    for opener in (dl.load, dl.compare_trace):
        with pytest.raises(dl.InputError, match=fragment):
            opener(saved)


def rewrite(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def test_files_that_detlab_did_not_write_are_left_alone(tmp_path, saved, demo_hashes):
    (saved / "notes.txt").write_text("mine")
    demo_hashes.to_parquet(saved)
    assert_same_tables(dl.load(saved), demo_hashes)
    assert (saved / "notes.txt").read_text() == "mine" and not (saved / "diffs.parquet").exists()
    for place in (saved, tmp_path):
        (place / "spans.parquet").write_text("mine")
        with pytest.raises(dl.DetlabError, match="in the way"):
            demo_hashes.to_parquet(place)
        assert (place / "spans.parquet").read_text() == "mine"


@pytest.mark.skipif(os.name != "posix", reason="uses resource limits")
def test_a_full_disk_leaves_the_earlier_export(tmp_path, demo_hashes):
    demo_hashes.to_parquet(tmp_path)
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))"
    script = f"{limit}; from detlab.cli.main import main; main()"
    run = subprocess.run(
        [sys.executable, "-c", script, "export", dl.demo_data(), "-o", tmp_path],
        capture_output=True,
    )
    assert run.returncode == 2 and b"cannot write" in run.stderr and b"Traceback" not in run.stderr
    assert_same_tables(dl.load(tmp_path), demo_hashes)


KILLED = """
import os, sys, detlab as dl
r, left = dl.compare_trace(dl.demo_data()), int(sys.argv[2])
def die(event, args):
    global left
    if event in ("os.rename", "os.remove") and (left := left - 1) < 0:
        os._exit(9)
sys.addaudithook(die)
r.to_parquet(sys.argv[1])
"""


@pytest.mark.parametrize(
    ("moves", "kind"), [(0, "hashes"), (1, "trace"), (5, "trace"), (14, "trace")]
)
def test_a_kill_leaves_one_whole_export(tmp_path, demo_hashes, moves, kind):
    demo_hashes.to_parquet(tmp_path)
    assert subprocess.run([sys.executable, "-c", KILLED, tmp_path, str(moves)]).returncode == 9
    assert dl.load(tmp_path).kind == kind
    demo_hashes.to_parquet(tmp_path)
    assert dl.load(tmp_path).kind == "hashes" and not list(tmp_path.glob(".detlab*"))


def test_an_export_among_its_logs_does_not_speak_for_a_later_log(tmp_path, cli):
    judge(tmp_path, call(0, i32(0))).to_parquet(tmp_path)
    write(tmp_path / "notes.txt", "mine")
    assert cli("trace", tmp_path)[0] == 0
    write(tmp_path / "log.jsonl", call(0, i32(0), i32(1)))
    with pytest.raises(dl.InputError, match=r"also log\.jsonl"):
        dl.compare_trace(tmp_path)
    assert cli("trace", tmp_path)[0] == 2
    assert dl.load(tmp_path).ok


def test_exports_to_one_folder_at_once_all_succeed(tmp_path, demo, demo_hashes):
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda r: r.to_parquet(tmp_path / "run"), [demo_hashes, demo] * 2))
    loaded = dl.load(tmp_path / "run")
    tables = {f"{name}.parquet" for name in loaded.table_names()}
    assert set(os.listdir(tmp_path / "run")) == {*tables, "detlab.json", "evidence"}


def test_an_export_waits_for_a_reader_of_the_earlier_one(tmp_path, demo_hashes):
    reader = (demo_hashes.to_parquet(tmp_path) / "ticks.parquet").open("rb")
    (closing := threading.Timer(0.5, reader.close)).start()
    assert_same_tables(dl.load(demo_hashes.to_parquet(tmp_path)), demo_hashes)
    closing.join()


def test_an_export_keeps_its_strictness_beside_another_log(tmp_path):
    clean = write(tmp_path / "clean.jsonl", call(0, i32(0)))
    strict = dl.compare_trace(clean, strict_coverage=True).to_parquet(tmp_path / "strict")
    assert dl.compare_trace(strict, clean).result == "DIVERGED"
    exact = dl.compare_trace(clean, tolerance={"*": {"ptr": "exact"}}).to_parquet(
        tmp_path / "exact"
    )
    with pytest.raises(dl.UsageError, match="give the one to use"):
        dl.compare_trace(exact, clean)
    assert dl.compare_trace(exact, clean, tolerance={"*": {"ptr": "ignore"}}).ok
    assert dl.compare_trace(exact, exact).settings["tolerance"] == {"*": {"ptr": "exact"}}


def test_a_new_tolerance_replaces_only_its_own_keys_of_an_export(tmp_path):
    stored = {"H": {"ptr": "exact", "ftol": 4, "ftol_kind": "ulp"}}
    judge(tmp_path, call(0), tolerance=stored).to_parquet(tmp_path / "run")
    merged = dl.compare_trace(tmp_path / "run", ftol=0.5).settings["tolerance"]
    assert merged == {"H": {"ptr": "exact"}, "*": {"ftol": 0.5}}
