import copy
import hashlib
import json
import math
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from logs import assert_same_tables, write
from values import plain_json

import detlab as dl
from detlab.checkpoints import example
from detlab.judge import align

CORPUS = Path(__file__).parents[1] / "cases/corpus"


def events(contents):
    labels = {"tick": 0, "kind": "step", "machine": "box", "actor": None}
    return [{"sequence": i, **labels, "data": {"n": n}} for i, n in enumerate(contents)]


def test_one_lost_event_is_one_deletion(tmp_path):
    a = write(tmp_path / "a.jsonl", *events(range(1000)))
    (b := tmp_path / "b.json").write_text(
        json.dumps(
            events([*range(5), *range(6, 900), "x", *range(901, 1000), 7]), indent=1, sort_keys=True
        )
    )
    e = dl.compare_events(a, b)
    assert (e.first_diff_sequence, e.changed, e.inserted, e.deleted) == (5, 1, 1, 1)
    assert e.diffs[["path", "why"]].values.tolist() == [
        ["event", "missing"],
        ["data.n", "type"],
        ["event", "extra"],
    ]
    assert e.counts.iloc[0].tolist() == ["kind", "step", 1000, 1000, 1, 1, 1]
    assert dl.read_events(a).data[3] == '{"n":3}'
    assert dl.compare_events(events(range(3)), events(range(5))).first_diff_sequence == 3


def test_no_field_is_left_out_unless_named():
    a, b = events([1, 2]), events([True, 2])
    b[1] |= {"tick": 5, "later": 1}
    assert dl.compare_events(a, b).diffs.path.tolist() == ["data.n", "tick", "later"]
    lenient = dl.compare_events(a, b, ignore="tick,data.n,later")
    assert lenient.ok and "ignored on request: tick, data.n, later" in repr(lenient)
    assert dl.compare_events([], []).result == "NOTHING_COMPARED"


def test_the_chain_hash_can_be_pinned():
    log, link = events(["caf\u00e9", 1.5, None]), ""
    for index, event in enumerate(log):
        text = json.dumps([index, link, event], separators=(",", ":"), ensure_ascii=False)
        link = hashlib.sha256(text.encode()).hexdigest()
    assert dl.compare_events(log, log, chain=link).ok
    assert dl.compare_events(log, log, chain="0" * 64).result == "DIVERGED"


@given(
    st.lists(st.integers(0, 30), max_size=200),
    st.lists(st.integers(0, 30), max_size=200),
    st.sampled_from([0, 5, 4000]),
)
def test_every_way_of_aligning_matches_equal_keys_in_order(monkeypatch, a, b, few):
    for name, value in {"_EXACT_CELLS": 64, "_WINDOW": 16, "_FEW_EDITS": few}.items():
        monkeypatch.setattr(align, name, value)
    a, b = np.array(a, np.uint64), np.array(b, np.uint64)
    i, j = align.align(a, b)
    assert (a[i] == b[j]).all() and (np.diff(i) > 0).all() and (np.diff(j) > 0).all()
    assert len(align.align(a, a)[0]) == len(a)


def test_a_long_repetitive_log_with_a_few_losses():
    a = np.arange(60_000, dtype=np.uint64) % 2
    assert len(align.align(a, np.delete(a, [100, 30_001, 59_000]))[0]) == 59_997


@pytest.mark.parametrize(
    ("command", "text", "fragment"),
    [
        ("events", '{"sequence":0,"tick":0,"kind":"a"}\n{"sequence":1,"ti', "line 2 column"),
        (
            "events",
            '[{"sequence":0,"tick":0,"kind":"a"},\n{"seq',
            "line 2 column 2: the JSON is cut off",
        ),
        (
            "events",
            '[{"sequence":0,"tick":0,"kind":"a"},{"sequence":1}]',
            "element 1: not an event",
        ),
        ("events", '{"meta":{"format":1}}\n', "line 1: not an event"),
        ("events", '{"sequence":0,"tick":0,"kind":"a","kind":"b"}\n', "repeated"),
        ("events", "", "is empty"),
        ("snapshots", '{"a":1}\n{"a":2}\n', "line 2 column 1: more follows"),
        ("snapshots", '{"a":[1,', "cut off"),
        ("snapshots", '{"a":NaN}', "NaN"),
        pytest.param("snapshots", "[" * 500_000 + "]" * 500_000, "nested", id="deep"),
        ("corpus", '{"a":1}', "not a golden"),
    ],
)
def test_a_cut_off_or_wrong_file_is_an_error(tmp_path, cli, command, text, fragment):
    (bad := tmp_path / "bad.json").write_text(text)
    code, _, err = cli(command, bad, bad)
    assert code == 2 and "bad.json" in err and fragment in err


def strictly_equal(a, b):
    if type(a) is not type(b) or not isinstance(a, list | dict):
        return repr(a) == repr(b)
    keys = range(len(a)) if isinstance(a, list) else a
    return len(a) == len(b) and all(
        (isinstance(a, list) or k in b) and strictly_equal(a[k], b[k]) for k in keys
    )


@given(plain_json, plain_json)
def test_snapshots_agree_exactly_when_their_values_do(a, b):
    assert dl.compare_snapshots([a], [b]).ok == strictly_equal(a, b)
    assert dl.compare_snapshots([a], json.dumps([a], indent=1, sort_keys=True).encode()).ok


def test_the_sign_of_zero_counts_in_a_snapshot():
    assert dl.compare_snapshots(b"[0.0,1e400,1.0]", b"[-0.0,2e400,1.00]").diffs.path.tolist() == [
        "[0]",
        "[1]",
    ]


def test_a_repeated_key_cannot_hide_a_difference():
    with pytest.raises(dl.InputError, match="repeated"):
        dl.compare_snapshots(b'{"a":1,"a":2}', b'{"a":2}')


def test_folders_of_goldens(tmp_path):
    golden = json.loads((CORPUS / "base.json").read_text())
    other = copy.deepcopy(golden) | {"seed": 8, "new_pin": 1}
    del other["step_state_hashes"][4:]
    for folder, documents in {"a": [golden, golden | {"scenario": "lost"}], "b": [other]}.items():
        (tmp_path / folder).mkdir()
        for number, document in enumerate(documents):
            write(tmp_path / folder / f"{folder}{number}.json", document)
    c = dl.compare_corpus(tmp_path / "a", tmp_path / "b")
    assert (c.identity, c.first_diff_step, c.last_agreed_step) == (["seed"], 4, 3)
    assert c.summary().headline.startswith("another seed") and "lost is only in A" in repr(c)
    assert c.parts.path.tolist() == ["seed", "step_state_hashes[4]", "new_pin", "(whole file)"]
    assert dl.compare_corpus(tmp_path / "a", tmp_path / "a").ok


class Counter:
    """Adds up its actions, and is off by one during `wrong`."""

    def __init__(self, wrong=()):
        self.total, self.steps, self.wrong = 0, 0, wrong
        self.work = {"step": 0, "hash": 0}

    def step(self, action):
        self.total, self.steps = self.total + action, self.steps + 1
        self.work["step"] += 1

    def hash(self):
        self.work["hash"] += 1
        return self.export()["total"]

    def export(self):
        return {"total": self.total + (self.steps in self.wrong)}

    def snapshot(self):
        return self.total, self.steps

    def restore(self, saved):
        self.total, self.steps = saved


@pytest.mark.parametrize("step", [0, 1, 499, 998, 999])
def test_bisection_takes_few_hashes_and_no_replays(step):
    a, b = Counter(), Counter(range(step + 1, 1001))
    found = dl.bisect(a, b, range(1000))
    assert (found.step, found.action, found.snapshots.diffs.path.tolist()) == (
        step,
        step,
        ["total"],
    )
    assert a.work["hash"] <= math.log2(1000) + 6 and a.work["step"] <= 3 * 1000 + 1 and a.steps == 0


def test_a_divergence_that_heals_is_not_called_ok():
    found = dl.bisect(Counter, lambda: Counter({40}), range(100))
    assert found.result == "INCOMPLETE" and "99 of 101 states were not hashed" in repr(found)
    assert dl.bisect(Counter, lambda: Counter({40}), range(100), full_scan=True).step == 39
    assert dl.bisect(Counter, Counter, range(100), full_scan=True).ok


def test_a_side_that_does_not_reproduce_itself_is_reported():
    class Flaky(Counter):
        def step(self, action):
            super().step(random.random())

    found = dl.bisect(Counter, Flaky, range(9))
    assert (found.result, found.unstable, found.step) == ("DIVERGED", ["B"], None)


def engine(seed=7):
    return dl.Computerworld.start(*example.LAB, seed)


def engine_bisection():
    run = example.command
    draw, idle = run("python3 -c 'import random;print(random.random())'"), run("true")
    return dl.bisect(engine, engine, [draw, idle, idle, idle], [draw, idle, draw, idle])


def test_the_real_engine_parts_at_one_draw():
    found = engine_bisection()
    assert found.step == 2 and found.snapshots.identity == [] and found.events.changed == 3
    assert found.snapshots.to_dict()["rng"] == {"computer/box/entropy": [1, 2]}
    assert dl.compare_snapshots(
        engine(7).export().encode(), engine(8).export().encode()
    ).identity == ["seed"]


@pytest.mark.parametrize(
    "make",
    [
        lambda: dl.compare_events(events([1, 2, 3]), events([1, 4])),
        lambda: dl.compare_events([], events([1])),
        lambda: dl.compare_snapshots({"a": 2**64 - 1}, {"a": 1}),
        lambda: dl.compare_snapshots({}, {}),
        lambda: dl.compare_corpus(CORPUS / "base.json", CORPUS / "step.json"),
        engine_bisection,
    ],
)
def test_each_stands_on_the_shared_base(tmp_path, make):
    result = make()
    loaded = dl.load(result.to_parquet(tmp_path / "out"))
    assert_same_tables(result, loaded)
    assert (loaded.to_dict(), repr(loaded)) == (result.to_dict(), repr(result))
    explorer = loaded.explore()
    if result.kind == "events":  # explored by field, as rows are
        assert len(explorer.selection)
    else:
        for name in loaded.table_names():
            explorer.select(name)
            assert len(explorer.selection) == len(loaded.arrow(name))
    assert result.result in loaded.report(tmp_path / "r.html").read_text()


def test_export_tells_the_kind_from_the_content(tmp_path, cli):
    inputs = {
        "events": [write(tmp_path / "e.txt", *events([1]))] * 2,
        "snapshots": [write(tmp_path / "s.txt", {"kernel": {"events": events([1])}})] * 2,
        "corpus": [shutil.copy(CORPUS / "base.json", tmp_path / "c.txt")] * 2,
        "hashes": [CORPUS.parent / "hashes/combined-0.txt"],
        "trace": [CORPUS.parent / f"trace/replay{part}.jsonl" for part in ("", ".impl")],
    }
    for kind, files in inputs.items():
        assert cli("export", *files, "-o", tmp_path / kind)[0] == 0
        assert cli(kind, tmp_path / kind)[0] == int(kind in ("hashes", "trace"))


def test_events_with_every_field_ignored_or_an_overflow_are_not_ok(tmp_path):
    log = events("ab")
    assert dl.compare_events(log, log, ignore="tick,kind,machine,actor,data").exit_code == 2
    (huge := tmp_path / "huge.jsonl").write_text('{"sequence":0,"tick":0,"kind":"a","data":1e400}')
    with pytest.raises(dl.InputError, match="line 1: Out of range"):
        dl.compare_events(huge, huge)


def test_a_golden_without_a_hashed_step_is_named(tmp_path):
    golden = json.loads((CORPUS / "base.json").read_text())
    (tmp_path / "a.json").write_text(json.dumps(golden))
    (other := tmp_path / "b.json").write_text(
        json.dumps(golden | {"scenario": "idle", "step_state_hashes": []})
    )
    found = dl.compare_corpus(tmp_path, tmp_path)
    assert "no step's state was compared in: idle" in repr(found)
    assert [case.outcome for case in found.cases()] == [None, "skipped"]
    other.write_text(json.dumps(golden | {"step_state_hashes": [{"step": 0, "hash": None}]}))
    with pytest.raises(dl.InputError, match=r"step_state_hashes\[0\].hash"):
        dl.compare_corpus(other, other)


def test_a_bisection_keeps_its_step_when_the_state_is_not_json():
    class Drifting:
        def __init__(self, x=0.0):
            self.x = x

        def step(self, amount):
            self.x += amount

        def hash(self):
            return np.array([self.x, 0])

        def fork(self):
            return Drifting(self.x)

        def export(self):
            return {"x": self.x}

    found = dl.bisect(Drifting, Drifting, [1, 1, 1], [1, float("nan"), 1])
    assert (found.step, found.snapshots) == (1, None) and "the snapshots: B is" in repr(found)
