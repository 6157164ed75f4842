import gzip
import json

import pandas as pd
import pytest
from logs import assert_same_tables, blob, call, diffs, guarded, i32, judge, meta, struct, tv, write

import detlab as dl


def reasons(r, severity="error"):
    return [p["message"] for p in r.arrow("problems").to_pylist() if p["severity"] == severity]


@pytest.mark.parametrize(
    ("value", "fragment"),
    [
        (tv("i8", 128), "ret.v"),
        (tv("u8", "256"), "ret.v"),
        (tv("u32", -1), "ret.v"),
        (tv("i64", 2**63), "ret.v"),
        (tv("i64", str(2**63)), "ret.v"),
        (tv("i64", "1.0"), "ret.v"),
        (tv("u64", str(2**64)), "ret"),
        (tv("u64", "-1"), "ret"),
        (tv("enum", 2**64), "ret.v"),
        (tv("enum", str(-(2**63) - 1)), "ret.v"),
        (tv("i32", True), "ret.v"),
        (tv("i32", 1.0), "ret.v"),
        (tv("bool", 1), "ret.v"),
        (tv("f32", "1.5"), "ret.v"),
        (tv("f64", True), "ret.v"),
        (tv("ptr", "zz"), "hex pointer"),
        (tv("ptr", "-0x1"), "hex pointer"),
        (tv("ptr", 5), "ret.v"),
        *((tv("ptr", text), "hex pointer") for text in ("12_34", " dead ", "0x", "+1", "\u0661")),
        (tv("f32", 1e39), "ret.v"),
        (tv("f64", 10**400), "ret.v"),
        (blob(b"ab") | {"n": 3}, "hex"),
        (blob(b"ab") | {"sha256": "x" * 64}, "sha256"),
        (struct(pos=tv("list", [i32(1), tv("i33", 1)])), "ret.v.pos.v[1].t"),
        ({"t": "json"}, "`v`"),
        (5, "ret"),
    ],
)
def test_an_invalid_value_costs_its_line_and_names_its_field(tmp_path, value, fragment):
    r = judge(tmp_path, call(0, i32(1), i32(2)), call(1, value), call(2, i32(1)))
    (message,) = reasons(r)
    assert message.startswith("log.jsonl line 2: ") and fragment in message
    assert (r.result, r.totals["calls"], diffs(r)) == ("INVALID", 2, [(0, "ret", "exact")])


@pytest.mark.parametrize("kind", ["i64", "u64", "enum"])
def test_wide_integers_stay_exact(tmp_path, kind):
    top = 2**63 - 1 if kind == "i64" else 2**64 - 1
    r = judge(
        tmp_path,
        call(2**64 - 1, tv(kind, top), tv(kind, str(top - 1))),
        call(1, tv(kind, top), tv(kind, str(top))),
    )
    assert r.diffs[["call_id", "orig", "ours"]].values.tolist() == [
        [2**64 - 1, str(top), str(top - 1)]
    ]
    assert r.values["uint"].tolist() == [top, top - 1, top, top]
    assert r.to_dict()["diffs"][0]["ours"] == tv(kind, str(top - 1))


def test_an_enum_of_minus_one_is_not_the_largest_u64(tmp_path):
    assert not judge(tmp_path, call(0, tv("enum", -1), tv("enum", 2**64 - 1))).ok


@pytest.mark.parametrize(
    ("orig", "ours", "policy", "passes"),
    [
        (tv("f32", -1e-45), tv("f32", 1e-45), {"ftol": 2, "ftol_kind": "ulp"}, True),
        (tv("f32", -1e-45), tv("f32", 1e-45), {"ftol": 1, "ftol_kind": "ulp"}, False),
        (tv("f64", -1e308), tv("f64", 1e308), {"ftol": 4, "ftol_kind": "ulp"}, False),
        (tv("f32", 3.4028235e38), tv("f32", "inf"), {"ftol": 9, "ftol_kind": "ulp"}, False),
        (tv("f64", "inf"), tv("f64", 1), {"ftol": 5, "ftol_kind": "rel"}, False),
        (tv("json", 1e300), tv("json", 2e300), {"ftol": 1, "ftol_kind": "ulp"}, False),
        (tv("json", 1.0), tv("json", 1.00000001), {"ftol": 0, "ftol_kind": "ulp"}, False),
        (tv("json", 1.0), tv("json", 1.00000001), {"ftol": 1, "ftol_kind": "ulp"}, True),
        (tv("json", 2**53 + 1), tv("json", 2.0**53), {"ftol_kind": "numeric"}, False),
        (tv("json", 1), tv("json", 2), {"ftol": 5, "ftol_kind": "numeric"}, False),
        (tv("json", 1), tv("json", 1.5), {"ftol": 1, "ftol_kind": "numeric"}, True),
        (tv("json", [10**30]), tv("json", [10**30 + 1]), {}, False),
    ],
)
def test_float_rules(tmp_path, orig, ours, policy, passes):
    assert judge(tmp_path, meta(H=policy), call(0, orig, ours)).ok is passes


def test_tolerance_is_judged_again_without_the_file(tmp_path):
    near = (
        tv("set", [tv("f64", 1.0), tv("f64", 2.0)]),
        tv("set", [tv("f64", 2.01), tv("f64", 0.99)]),
    )
    swapped = tv("list", [i32(1), i32(2)]), tv("list", [i32(2), i32(1)])
    pointers = tv("ptr", "0x10"), tv("ptr", "0x20")
    r = judge(tmp_path, call(0, *near), call(1, *swapped), call(2, *pointers))
    (tmp_path / "log.jsonl").unlink()
    loose = r.with_tolerance({"*": {"ftol": 0.1, "unordered": ["ret"]}})
    assert loose.ok and "2 values passed only through tolerance" in repr(loose)
    assert {d[0] for d in diffs(loose.with_tolerance({"H": {"ptr": "exact"}}))} == {0, 1, 2}
    assert_same_tables(loose.with_tolerance(), r)


def test_a_named_hook_outranks_the_flags_which_outrank_the_star(tmp_path):
    records = [call(i, tv("f64", 0), tv("f64", 2), hook=hook) for i, hook in enumerate("AB")]
    r = judge(tmp_path, *records, tolerance={"*": {"ftol": 0}, "A": {"ftol": 1}}, ftol=3)
    assert diffs(r) == [(0, "ret", "ftol")]


@pytest.mark.parametrize(
    ("tolerance", "fragment"),
    [
        ({"h": {"ftol": 1}}, "did you mean 'H'"),
        ({"*": {"ftoll": 1}}, "did you mean 'ftol'"),
        ({"*": {"ftol": -1}}, "from 0 up"),
        ({"*": {"ftol": float("nan")}}, "finite"),
        ({"*": {"ftol": True}}, "finite"),
        ({"*": {"ftol": 1, "ftol_kind": "ulps"}}, "did you mean 'ulp'"),
        ({"*": {"ftol_kind": "rel"}}, "needs its ftol"),
        ({"*": {"coverage": {}}}, "cannot be set"),
        ({"ftol": 1}, "expected an object"),
        ("{*: {ftol: 1}}", "put it in a file"),
    ],
)
def test_a_bad_tolerance_is_refused(tmp_path, tolerance, fragment):
    with pytest.raises(dl.UsageError, match=fragment):
        judge(tmp_path, call(0), tolerance=tolerance)


def test_meta_counts_wherever_it_stands_and_each_log_has_its_own(tmp_path):
    swapped = call(0, tv("list", [i32(1), i32(2)]), tv("list", [i32(2), i32(1)]))
    write(tmp_path / "a.jsonl", swapped, meta(H={"unordered": ["ret"]}))
    write(tmp_path / "b.jsonl", swapped)
    r = dl.compare_trace(tmp_path)
    assert r.diffs.log.tolist() == ["b.jsonl"] * 2 and r.hooks.diverged.tolist() == [0, 1]
    assert_same_tables(
        r, dl.compare_trace(dl.read_trace(tmp_path / "a.jsonl"), tmp_path / "b.jsonl")
    )


@pytest.mark.parametrize(
    "bad", [meta(H={"ftol": "1"}), meta(H={"coverage": {"state": "full"}}), {"meta": 1}]
)
def test_a_mistyped_meta_is_invalid(tmp_path, bad):
    assert judge(tmp_path, bad, call(0, i32(1))).result == "INVALID"


def test_a_repeated_key_is_invalid(tmp_path):
    line = json.dumps(call(1, side={"a": (i32(0), i32(1), i32(2)), "b": (i32(0), i32(1), i32(1))}))
    assert "'a' is repeated" in reasons(judge(tmp_path, call(0), line.replace('"b"', '"a"')))[0]
    line = json.dumps(call(1, struct(x=i32(1), y=i32(2)), struct(x=i32(5), y=i32(2))))
    assert "'x' is repeated" in reasons(judge(tmp_path, line.replace('"y"', '"x"')))[0]
    assert judge(tmp_path, call(0, struct(after=tv("str", "after")))).ok


def test_warnings_do_not_fail_a_run(tmp_path):
    stale = call(1, side={"s": (i32(0), i32(1), i32(1))})
    stale["ours"]["side"]["s"]["before"] = i32(9)
    records = (
        call(0, i32(1), extra=1),
        stale,
        call(2, diverged=True, extra=None),
        call(3, mode="trace", err="x"),
    )
    r = judge(tmp_path, *records)
    assert r.ok and r.problems.line.tolist() == [1, 2, 3, 3, 4]


def test_lone_surrogates_and_control_characters_stay_text(tmp_path):
    hook = "\x1b[2J\ud800"
    r = judge(
        tmp_path,
        call(0, tv("wstr", "\ud800"), tv("wstr", "\ud801"), hook=hook),
        call(1, tv("wstr", "\udc00")),
    )
    assert r.diffs[["orig", "ours"]].values.tolist() == [["\\ud800", "\\ud801"]]
    assert "\x1b" not in repr(r) and repr(r).encode() and len(r.values) == 4
    assert_same_tables(r, dl.load(r.to_parquet(tmp_path / "out")))


def test_only_the_original_writes_bytes_that_ours_does_not(tmp_path):
    write(tmp_path / "a.jsonl", call(0, coverage=guarded((0, 8), (8, 4), n=20)))
    write(tmp_path / "b.jsonl", call(0, mode="replace", coverage=guarded((2, 2), (10, 2**62))))
    r = dl.compare_trace(tmp_path)
    assert r.coverage.only_original[0] == ["player+0x0:2", "player+0x4:6"]
    assert "capped list: H (18)" in repr(r)
    assert dl.compare_trace(tmp_path / "a.jsonl").coverage.only_original[0] == []


def test_an_ok_says_what_it_left_out(tmp_path):
    r = judge(tmp_path, meta(Never={}), call(0, hook="Mute"), call(1, hook="Traced", mode="trace"))
    unchecked = " ".join(r.summary().sections[-1].lines)
    for fragment in (
        "never called: Never",
        "no output at all: Mute",
        "no compared call: Traced",
        "not watched",
    ):
        assert fragment in unchecked
    assert r.ok and r.calls.diverged.isna().tolist() == [False, True]


def test_values_has_every_leaf_in_typed_columns(tmp_path):
    args = [i32(3, "turn"), tv("str", "a"), tv("json", {"k": [True, None, 1.5]})]
    side = {"s": (struct(p=tv("ptr", "0x10")), tv("list", []), blob(b"\1"))}
    r = judge(tmp_path, call(7, tv("f32", 0.1), args=args, side=side))
    rows = {
        row.pop("path"): row
        for row in r.arrow("values").drop_columns(["log", "call_id", "hook"]).to_pylist()
    }
    assert {
        path: {k: v for k, v in row.items() if v is not None} for path, row in rows.items()
    } == {
        "args.turn": {"type": "i32", "int": 3, "uint": 3},
        "args[1]": {"type": "str", "text": "a"},
        "args[2].k[0]": {"type": "json", "bool": True},
        "args[2].k[1]": {"type": "json"},
        "args[2].k[2]": {"type": "json", "float": 1.5},
        "ret": {"type": "f32", "float": 0.10000000149011612},
        "side.s.before.v.p": {"type": "ptr", "int": 16, "uint": 16},
        "side.s.after": {"type": "list"},
        "ours.ret": {"type": "f32", "float": 0.10000000149011612},
        "ours.side.s.after": {"type": "bytes", "text": "01"},
    }
    assert r.values_at("*ret", hook="H").path.tolist() == ["ret", "ours.ret"]


@pytest.mark.parametrize("records", [[], [call(0, i32(1), i32(2), coverage=guarded((1, 1)))]])
def test_every_column_is_arrow_backed(tmp_path, records):
    for owner in (judge(tmp_path, *records), dl.read_trace(tmp_path / "log.jsonl")):
        for name in owner.table_names():
            assert all(isinstance(dtype, pd.ArrowDtype) for dtype in getattr(owner, name).dtypes)
        assert "<div" in owner._repr_html_()


def test_replay_joins_in_any_order_and_validates_every_answer(tmp_path):
    golden = write(tmp_path / "g.jsonl", *(call(i, i32(i), mode="trace") for i in range(5)))
    answers = [{"call_id": i, "ret": i32(i), "side": {}} for i in (4, 9, 2, 1, 0, 2)]
    answers[3]["err"] = "boom"
    impl = write(tmp_path / "i.jsonl", *answers, {"call_id": 77, "ret": tv("u8", 999), "side": {}})
    r = dl.replay(golden, impl)
    assert diffs(r) == [(1, "call", "err"), (3, "call", "missing")]
    assert r.problems[["log", "line", "severity"]].values.tolist() == [
        ["i.jsonl", 6, "error"],
        ["i.jsonl", 7, "error"],
        ["i.jsonl", 2, "warning"],
    ]
    assert_same_tables(r, dl.replay(dl.read_trace(golden), dl.read_trace(impl)))
    assert dl.replay(golden, write(tmp_path / "none.jsonl")).totals["diverged"] == 5


def test_a_repeated_side_name_in_a_bare_answer_is_invalid(tmp_path):
    side = {"s": (i32(0), i32(1), None)}
    golden = write(tmp_path / "g.jsonl", *(call(i, side=side, mode="trace") for i in range(3)))
    answers = [json.dumps({"call_id": i, "ret": None, "side": {"s": i32(1)}}) for i in range(2)]
    answers.append('{"call_id":2,"ret":null,"side":{"s":{"t":"i32","v":5},"s":{"t":"i32","v":1}}}')
    assert (
        "line 3: the key 's' is repeated"
        in reasons(dl.replay(golden, write(tmp_path / "i.jsonl", *answers)))[0]
    )


def test_a_trace_that_is_read_no_longer_depends_on_its_file(tmp_path):
    trace = dl.read_trace(write(tmp_path / "log.jsonl", call(0, i32(1), mode="replace")))
    write(tmp_path / "log.jsonl", "overwritten")
    assert dl.replay(trace, trace).ok


def test_a_cut_off_gzip_keeps_its_whole_records(tmp_path):
    text = write(
        tmp_path / "log.jsonl", *(call(i, i32(i * 7919), i32(0)) for i in range(5000))
    ).read_bytes()
    (cut := tmp_path / "cut.jsonl.gz").write_bytes(gzip.compress(text)[:-9000])
    r = dl.compare_trace(cut)
    assert r.result == "INVALID" and "cut off" in reasons(r)[0] and r.totals["diverged"] > 3000


def test_a_baseline_lets_only_known_faults_through(tmp_path, cli):
    def run(name, *more):
        return write(
            tmp_path / name,
            call(0, struct(a=i32(1)), struct(a=i32(2)), coverage=guarded((8, 8))),
            *more,
        )

    known = dl.compare_trace(run("old.jsonl")).to_parquet(tmp_path / "known")
    code, out, _ = cli(
        "trace", run("same.jsonl", call(1, coverage=guarded((10, 2)))), "--baseline", known
    )
    assert code == 0 and out.startswith("KNOWN") and "[known] H, ret.v.a" in out
    for new in (
        call(1, i32(1), i32(2)),
        call(1, coverage=guarded((14, 4))),
        call(1, struct(a=i32(1)), struct()),
    ):
        assert cli("trace", run("new.jsonl", new), "--baseline", known)[0] == 1
    assert dl.compare_trace(write(tmp_path / "ok.jsonl", call(0, i32(1))), baseline=known).ok
    idle = write(tmp_path / "idle.jsonl", call(0, mode="trace"))
    assert dl.compare_trace(idle, baseline=known).result == "INCOMPLETE"


def test_a_folder_gives_its_logs_by_content_too_and_names_its_subfolders(tmp_path):
    write(tmp_path / "a.jsonl", call(0, i32(1)))
    write(tmp_path / "a.jsonl.1", call(0, i32(1), i32(2)))
    write(tmp_path / "notes.txt", "not a log")
    (tmp_path / "older").mkdir()
    r = dl.compare_trace(tmp_path)
    assert r.diffs.log.tolist() == ["a.jsonl.1"] and "not searched for logs: older" in repr(r)


def test_a_field_named_after_does_not_hide_a_repeated_bare_region(tmp_path):
    value = struct(after=i32(1))
    golden = write(
        tmp_path / "g.jsonl", *(call(n, side={"n": (None, value, value)}) for n in (0, 1))
    )
    answer = '{"call_id":%d,"ret":null,"side":{%s"n":' + json.dumps(value) + "}}"
    impl = write(tmp_path / "i.jsonl", answer % (0, ""), answer % (1, '"n":{"t":"i32","v":5},'))
    assert "'n' is repeated" in repr(dl.replay(golden, impl))
