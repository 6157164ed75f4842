"""Logs that hide a difference, or check less than they seem to, never pass."""

import json
import math
import sys

import pytest
from logs import assert_same_tables, call, diffs, i32, judge, meta, struct, tv, write
from targets import both_ways

import detlab as dl


def not_checked(r):
    return "\n".join(r.summary().sections[-1].lines)


@pytest.mark.parametrize(
    ("once", "twice"),
    [
        ('"hp": ', '"hp": {"t": "i32", "v": 99}, "hp": '),
        ('"v": 1', '"v": 99, "v": 1'),
        ('"ret": ', '"ret": null, "ret": '),
        ('"before": ', '"before": null, "before": '),
        ('"k": 2', '"k": 99, "k": 2'),
        ('"k": 2', '"k": 99, "\\u006b": 2, "s": "\\u003a"'),
        ('"why": 3', '"why": 4, "why": 3'),
    ],
)
@pytest.mark.parametrize("plain", [True, False])
def test_a_repeated_key_is_invalid_in_any_record_at_any_depth(tmp_path, once, twice, plain):
    loose = {"args": [tv("json", {"a": [{"k": 2}]})], "diff": [{"why": 3}]}
    more = {} if plain and '"k"' not in once and '"why"' not in once else loose
    side = {"s": (i32(0), i32(0), i32(0))}
    lines = [json.dumps(call(n, struct(hp=i32(1)), side=side, **more)) for n in range(40)]
    lines[30] = twice.join(lines[30].rsplit(once, 1))
    for r in both_ways(dl.compare_trace, write(tmp_path / "log.jsonl", *lines)):
        assert r.result == "INVALID" and r.problems.line.tolist() == [31]
        assert "is repeated" in r.problems.reason[0]


@pytest.mark.parametrize("value", [tv("f64", 7), tv("json", 7), tv("json", {"a": [7]})])
def test_a_float_too_large_to_hold_is_invalid(tmp_path, value):
    line = json.dumps(call(1, value)).replace("7", "1e400", 1).replace("7", "2e999")
    r = judge(tmp_path, call(0, value), line)
    assert r.result == "INVALID" and "1e400 is too large" in r.problems.reason[0]


def test_the_largest_float32_is_valid(tmp_path):
    assert judge(tmp_path, call(0, tv("f32", 3.4028235e38), tv("f32", 3.40282347e38))).ok


def replay(folder, golden, answers, **options):
    paths = write(folder / "g.jsonl", *golden), write(folder / "i.jsonl", *answers)
    together, singly = both_ways(lambda *both: dl.replay(*both, **options), *paths)
    assert_same_tables(together, singly)
    return together


def traced(n, *args, **more):
    return call(n, i32(n), mode="trace", args=args, **more)


def test_an_answer_to_other_arguments_is_no_answer(tmp_path):
    golden = [traced(n, i32(5, "turn"), tv("ptr", "0x10"), tv("f32", 1)) for n in range(4)]
    answers = [
        traced(0, i32(5, "renamed"), tv("ptr", "0x20"), tv("f32", 1)),
        traced(1, i32(6, "turn"), tv("ptr", "0x10"), tv("f32", 1)),
        traced(2, i32(5, "turn"), tv("ptr", "0x10"), tv("f32", 1.25)),
        traced(3, i32(5, "turn")),
    ]
    found = [(1, "args.turn", "exact"), (2, "args[2]", "exact"), (3, "args", "len")]
    assert diffs(replay(tmp_path, golden, answers)) == found
    assert diffs(replay(tmp_path, golden, answers, ftol=0.5)) == found[::2]


def test_a_compare_record_is_invalid_as_an_answer(tmp_path):
    r = replay(tmp_path, [traced(0)], [call(0, i32(0), i32(9))])
    assert r.result == "INVALID" and "compare record" in r.problems.reason[0]


def test_a_whole_record_with_no_golden_call_is_a_call_too_many(tmp_path):
    bare = {"call_id": 8, "ret": None, "side": {}}
    r = replay(tmp_path, [traced(0)], [traced(0), traced(7, hook="More"), bare])
    assert (r.result, diffs(r)) == ("DIVERGED", [(7, "call", "extra")])
    assert r.problems[["line", "severity"]].values.tolist() == [[3, "warning"]]
    assert r.calls.hook.tolist() == ["H", "More"] and r.calls.line.isna().tolist() == [False, True]
    assert r.values[r.values.call_id == 7].path.tolist() == ["ours.ret"]
    assert_same_tables(r, dl.load(r.to_parquet(tmp_path / "out")))


def test_a_replay_names_the_lines_of_its_first_diff(tmp_path):
    r = replay(
        tmp_path,
        [traced(n, tick=5) for n in range(3)],
        [traced(2), traced(0), traced(1) | {"ret": i32(9)}],
    )
    lines = {"tick": 5, "line_a": 2, "line_b": 3, "change": "changed", "key": {"call_id": 1}}
    assert r.onset == lines | {"field": "ret", "a": "1", "b": "9"}


def test_an_ok_says_what_casts_doubt_on_it(tmp_path):
    golden, other = (traced(0, side={"s": (i32(n), i32(2), None)}) for n in (1, 2))
    r = replay(tmp_path, [golden], [other])
    assert "1 warning" in r.summary().headline and "another `before`" in not_checked(r)
    assert "byte for byte" in not_checked(replay(tmp_path, [golden], [golden]))
    write(tmp_path / ".old.jsonl", call(0, i32(1), i32(2)))
    assert "not searched for logs: .old.jsonl" in not_checked(dl.compare_trace(tmp_path))


def sines(wrong):
    def rounded(x):
        return math.nextafter(math.sin(x), 2)

    ours = math.cos if wrong else rounded
    return [call(n, tv("f64", math.sin(n)), tv("f64", ours(n))) for n in range(1, 50)]


def lists(bad):
    return call(0, tv("list", [i32(0)] * 50), tv("list", [i32(int(n < bad)) for n in range(50)]))


def failing(bad, hook="H", start=0):
    return [call(start + n, i32(n), i32(n + (n < bad)), hook=hook) for n in range(100)]


@pytest.mark.parametrize(
    ("before", "now", "result", "fragment"),
    [
        (sines(False), sines(False), "KNOWN", "nothing new"),
        (sines(False), sines(True), "DIVERGED", "by up to 1.41"),
        (sines(False), [call(0, tv("f64", 1), tv("f64", "nan"))], "DIVERGED", "a nan"),
        (failing(1), failing(3), "KNOWN", "nothing new"),
        (failing(1), failing(100), "DIVERGED", "in 100 of 100 calls, up from 1 of 100"),
        (failing(1)[:3], failing(3)[:3], "DIVERGED", "in 3 of 3 calls"),
        ([call(0, i32(1), i32(2))], [call(0, i32(1), i32(10**9))], "DIVERGED", "up from 1"),
        ([lists(1)], [lists(50)], "DIVERGED", "in 50 values a call, up from 1"),
        (failing(50), failing(1), "KNOWN", "nothing new"),
        (failing(1, "A") + failing(0, "B", 100), failing(0, "B"), "INCOMPLETE", "not compare A"),
        (failing(1), [call(0)], "INCOMPLETE", "not compare ret of H"),
        ([*failing(0)[:1], call(1, err="x")], [call(1, err="x")], "INCOMPLETE", "not compare H"),
    ],
)
def test_a_known_divergence_may_not_get_worse_or_go_unchecked(
    tmp_path, before, now, result, fragment
):
    known = judge(tmp_path, *before).to_parquet(tmp_path / "known")
    r = judge(tmp_path, *now, baseline=known)
    assert r.result == result and fragment in " ".join(repr(r).split())
    assert dl.load(r.to_parquet(tmp_path / "now")).result == result


def test_an_empty_impl_file_is_not_known_from_one_missing_answer(tmp_path):
    golden = [traced(n) for n in range(100)]
    known = replay(tmp_path, golden, golden[:99])
    assert replay(tmp_path, golden, [], baseline=known).result == "DIVERGED"


def test_a_hook_whose_records_are_all_invalid_was_called(tmp_path):
    hooks = meta(Bad={}, Idle={})
    said = not_checked(judge(tmp_path, hooks, call(0, tv("u8", 999), hook="Bad"), call(1)))
    assert "whose records are all invalid: Bad\n" in said and "never called: Idle\n" in said
    assert "never called" not in not_checked(judge(tmp_path, hooks, '{"ts":1,"ho', call(1)))


def test_the_shim_cannot_disagree_with_a_tolerance_that_it_did_not_have(tmp_path):
    r = judge(tmp_path, call(0, tv("f64", 1), tv("f64", 1.5), diverged=True), ftol=1)
    assert r.ok and r.problems.empty


def test_the_report_has_the_build_the_regions_the_claim_and_every_high_risk(tmp_path, cli):
    def claim(n):
        effect = {"what": f"effect {n}.", "risk": "high", "why": f"reason {n}."}
        return {"coverage": {"state": "partial", "why": "heap is unseen", "unmodelled": [effect]}}

    head = meta(**{f"H{n}": claim(n) for n in range(12)})
    head["meta"] |= {"build": "engine 0.3", "exe_sha256": "ab" * 32}
    calls = (call(n, hook=f"H{n}", side={"tree": (i32(0),) * 3}) for n in range(12))
    pages = tmp_path / "out.json", tmp_path / "out.md"
    log = write(tmp_path / "log.jsonl", head, *calls)
    _, text, _ = cli("trace", log, "--json-out", pages[0], "--markdown", pages[1])
    wanted = ["engine 0.3", "ab" * 32, "heap is unseen", "tree", "effect 11.", "reason 11."]
    for page in (text, *(path.read_text() for path in pages)):
        assert [fragment for fragment in wanted if fragment not in page] == []


def test_ignored_paths_are_left_out_and_said_to_be(tmp_path):
    def ships(*ids):
        return tv("set", [struct(id=i32(n), hp=i32(hp)) for hp, n in enumerate(ids)])

    side = {"ship": (None, i32(1), i32(2)), "ship.fuel": (None, i32(1), i32(2))}
    r = judge(
        tmp_path, call(0, ships(1, 2), ships(9, 8), side=side), ignore="ret.v[*].v.id,side.ship"
    )
    assert diffs(r) == [(0, "side.ship.fuel.after", "exact")]
    assert "ignored on request, with 3 differing values" in not_checked(r)
    assert_same_tables(r, dl.load(r.to_parquet(tmp_path / "out")).with_tolerance())
    assert judge(tmp_path, call(0, i32(1), i32(2)), ignore="ret").result == "NOTHING_COMPARED"
    for pattern in ("*", "call"):
        with pytest.raises(dl.UsageError, match="not whole calls"):
            judge(tmp_path, call(0, err="x"), ignore=pattern)
    assert not judge(tmp_path, meta(H={"ignore": ["ret"]}), call(0, i32(1), i32(2))).ok


def test_ticks_and_callers_are_columns_and_raise_no_warning(tmp_path):
    hooks = ["A", "Vec3::Add", "C"]
    records = [call(n, hook=hooks[n % 3], tick=n - 1, caller=f"f+{n % 2}") for n in range(30)]
    records += [call(30, tick=None, caller=None), call(31)]
    for r in both_ways(dl.compare_trace, write(tmp_path / "log.jsonl", *records)):
        found = r.arrow("calls").select(["hook", "tick", "caller"]).to_pylist()
        assert found == [{key: record.get(key) for key in found[0]} for record in records]
        assert r.problems.empty


def test_hooks_of_one_form_keep_their_own_policy(tmp_path):
    orig, ours = tv("list", [i32(1), i32(2)]), tv("list", [i32(2), i32(1)])
    records = (call(n, orig, ours, hook="AB"[n % 2]) for n in range(40))
    log = write(tmp_path / "log.jsonl", meta(B={"unordered": ["ret"]}), *records)
    for r in both_ways(dl.compare_trace, log):
        assert r.hooks[["hook", "diverged"]].values.tolist() == [["A", 20], ["B", 0]]


def test_a_log_left_in_its_file_gives_the_same_tables_until_it_is_rewritten(tmp_path):
    log = write(tmp_path / "log.jsonl", "\ufeff" + json.dumps(meta()), *failing(5))
    impl = write(tmp_path / "impl.jsonl", *(traced(n) for n in range(99, 2, -1)))
    assert_same_tables(dl.replay(log, impl), dl.replay(log, impl, keep_text=False))
    r = dl.compare_trace(log, keep_text=False)
    assert_same_tables(dl.compare_trace(log), dl.load(r.to_parquet(tmp_path / "out")))
    write(log, "gone")
    with pytest.raises(dl.InputError, match="written again"):
        r.values_at("ret")


@pytest.mark.skipif(sys.platform == "win32", reason="a link needs a privilege there")
def test_a_broken_link_among_logs_is_an_error(tmp_path):
    write(tmp_path / "a.jsonl", call(0, i32(1)))
    (tmp_path / "b.jsonl").symlink_to(tmp_path / "gone.jsonl")
    with pytest.raises(dl.InputError, match=r"b\.jsonl"):
        dl.compare_trace(tmp_path)


def test_an_export_beside_its_log_does_not_answer_for_a_later_run(tmp_path):
    judge(tmp_path, call(0, i32(1))).to_parquet(tmp_path)
    assert dl.compare_trace(tmp_path).ok
    write(tmp_path / "log.jsonl", call(0, i32(1), i32(2)))
    with pytest.raises(dl.InputError, match="does not cover"):
        dl.compare_trace(tmp_path)
