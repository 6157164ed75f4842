"""Seeded runs in every format: no changed, lost or added row is ever OK."""

import json
import random

import pytest

import detlab as dl
from detlab.rows.pairing import aligned, keyed
from detlab.rows.read import run

COLUMNS = ["tick", "id", "state", "hp", "x"]


def states(rng):
    ticks, units = rng.choice([3, 8, 40]), rng.choice([1, 2, 6])
    return [
        [tick, unit, rng.choice(["idle", "move"]), rng.randrange(3), rng.randrange(999) / 8]
        for tick in range(10, 10 + ticks)
        for unit in range(units)
    ]


def table(separator):
    return lambda rows: [separator.join(map(str, row)) for row in [COLUMNS, *rows]]


def objects(rows):
    return [json.dumps({"tick": t, "id": i, "own": {"is": [s, h, x]}}) for t, i, s, h, x in rows]


def labelled(rows):
    return ["tick={} id={} {} hp{} at ({}, 2)".format(*row) for row in rows]


def headed(rows):
    lines = []
    for index, row in enumerate(rows):
        lines += [f"== frame {row[0]} =="] * (not index or rows[index - 1][0] != row[0])
        lines.append("  unit id={1} state={2} hp: {3} x: {4}".format(*row))
    return lines


def bare(rows):
    return ["{2} {3} {4} #{1} {0:x}z".format(*row) for row in rows]


def calls(rows):
    def call(number, tick, unit, state, hp, x):
        args = [{"t": "i32", "v": unit}, {"t": "str", "v": state}]
        head = {"ts": number, "hook": "Step", "mode": "trace", "call_id": number, "thread": 7}
        side = {"self": {"after": {"t": "f32", "v": x}}}
        return head | {"tick": tick, "args": args, "ret": {"t": "u8", "v": hp}, "side": side}

    return [json.dumps(call(number, *row)) for number, row in enumerate(rows)]


FORMATS = {"csv": table(","), "spaces": table("   "), "jsonl": objects, "labelled": labelled}
FORMATS |= {"headed": headed, "bare": bare, "calls": calls, "frame": None, "folder": None}


def saved(form, rows, path):
    if form == "frame":
        return [dict(zip(COLUMNS, row, strict=True)) for row in rows]
    if form == "folder":
        path.mkdir()
        for tick in {row[0] for row in rows}:
            lines = table(",")([row for row in rows if row[0] == tick])
            (path / f"t{tick}.csv").write_text("\n".join(line.partition(",")[2] for line in lines))
    else:
        path.write_text("\n".join(FORMATS[form](rows)))
    return path


def damaged(rows, rng):
    """The rows with one fault, and the fault's tick."""
    rows, at = [list(row) for row in rows], rng.randrange(len(rows))
    fault, tick = rng.choice(["state", "hp", "x", "lost", "added", "twice", "cut"]), rows[at][0]
    if fault == "lost":
        del rows[at]
    elif fault == "cut":
        del rows[max(at, 1) :]
        return rows, None
    elif fault in ("added", "twice"):
        rows.insert(at, [tick, 77, "idle", 1, 0.5] if fault == "added" else rows[at])
    else:
        column = COLUMNS.index(fault)
        rows[at][column] = "dead" if fault == "state" else rows[at][column] + 1
    return rows, tick


@pytest.fixture(params=["whole", "in small windows"])
def windows(request, monkeypatch):
    if request.param != "whole":
        monkeypatch.setattr(aligned, "_FEWEST_ROWS", 16)
        monkeypatch.setattr(aligned, "_FIRST_BYTES", 300)
        for module in (aligned, keyed, run):
            monkeypatch.setattr(module, "BATCH_BYTES", 900)


def assert_each_row_stands_once(c):
    for side, own in c.verdict.extent.sides:
        assert sorted(own[own >= 0].tolist()) == list(range(len(side)))


@pytest.mark.parametrize("form", FORMATS)
def test_no_changed_lost_or_added_row_is_ever_ok(form, windows, tmp_path):
    for seed in range(12):
        rng = random.Random(f"{form}{seed}")
        rows = states(rng)
        faulty, tick = damaged(rows, rng)
        a, b = (saved(form, own, tmp_path / f"{seed}{n}") for n, own in enumerate((rows, faulty)))
        a, b = (b, a) if seed % 2 else (a, b)
        assert dl.compare_rows(a, a).ok
        c = dl.compare_rows(a, b)
        assert c.result == "DIVERGED" and len(c.arrow("diffs")), seed
        assert form == "bare" or tick in (None, c.onset["tick"]), seed
        assert_each_row_stands_once(c)
        assert not dl.compare_rows(a, b, any_order=True).ok, seed
        if form not in ("bare", "calls"):
            try:
                assert not dl.compare_rows(a, b, key="id").ok, seed
            except dl.InputError as error:
                assert "repeats the tick and key" in str(error)


@pytest.mark.parametrize("form", FORMATS)
def test_many_faults_leave_each_row_once_and_survive_an_export(form, windows, tmp_path):
    for seed in range(3):
        rng = random.Random(f"{form}{seed}")
        faulty = rows = states(rng)
        for _ in range(rng.choice([2, 9, 30])):
            faulty = damaged(faulty, rng)[0] if len(faulty) > 2 else faulty
        faulty = sorted(faulty, key=lambda row: (row[0], rng.random() if seed % 2 else 0))
        a, b = (saved(form, own, tmp_path / f"{seed}{n}") for n, own in enumerate((rows, faulty)))
        c = dl.compare_rows(a, b)
        assert c.ok == (rows == faulty)
        assert_each_row_stands_once(c)
        again = dl.load(c.to_parquet(tmp_path / f"export{seed}"))
        assert (repr(again), again.to_dict()) == (repr(c), c.to_dict())
        for name in c.table_names():
            assert again.arrow(name).equals(c.arrow(name)), name


@pytest.mark.parametrize("form", FORMATS)
def test_another_order_is_ok_only_on_request_and_only_within_a_tick(form, windows, tmp_path):
    rng = random.Random(form)
    rows = [[t, u, "idle", rng.randrange(99), rng.random()] for t in range(20) for u in range(4)]
    shuffled = sorted(rows, key=lambda row: (row[0], rng.random()))
    crossed = [list(row) for row in rows]
    crossed[40][3:], crossed[44][3:] = crossed[44][3:], crossed[40][3:]
    a, b, c = (
        saved(form, own, tmp_path / str(n)) for n, own in enumerate((rows, shuffled, crossed))
    )
    assert not dl.compare_rows(a, b).ok
    assert not dl.compare_rows(a, c, any_order=True).ok
    if form != "bare":
        assert dl.compare_rows(a, b).set_aside.reason.tolist() == ["order"]
        assert dl.compare_rows(a, b, any_order=True).ok
