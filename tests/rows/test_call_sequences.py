"""Two traces with one side each."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from values import values

import detlab as dl


def value(kind, inner, **more):
    return {"t": kind, "v": inner, **more}


def call(hook="Rand", thread=1, **more):
    head = {"ts": 0, "hook": hook, "mode": "trace", "call_id": 0, "thread": thread}
    return head | {"args": [], "ret": None, "side": {}} | more


@pytest.fixture
def compare(tmp_path):
    def run(a, b, policy=None, **options):
        for name, calls in (("a", a), ("b", b)):
            meta = {"meta": {"format": 1, "build": name, "hooks": {"Rand": policy or {}}}}
            numbered = (
                own | {"call_id": i + ord(name), "ts": ord(name)} for i, own in enumerate(calls)
            )
            (tmp_path / name).write_text("\n".join(map(json.dumps, [meta, *numbered])))
        return dl.compare(tmp_path / "a", tmp_path / "b", **options)

    return run


@pytest.mark.parametrize(
    ("a", "b", "same"),
    [
        (value("ptr", "0x10"), value("ptr", "0x20"), True),
        (value("ptr", "0x10"), value("ptr", "0x0"), False),
        (value("i64", "5", n="x"), value("i64", 5), True),
        (value("i32", 5), value("u32", 5), False),
        (value("f32", 0.1), value("f32", 0.10000000149011612), True),
        (value("f64", "nan"), value("f64", "nan"), True),
        (value("null", None), None, False),
        (value("json", {"a": 1}), value("json", {"a": 1.0}), False),
        (value("json", []), value("list", []), False),
        (value("json", {"v": []}), value("list", []), False),
        (
            value("set", [value("u8", 1), value("u8", 2)]),
            value("set", [value("u8", 2), value("u8", 1)]),
            True,
        ),
        (value("list", [value("u8", 1)]), value("list", [value("u8", 1)] * 2), False),
        (value("wstr", "\ud800"), value("wstr", "\ud801"), False),
    ],
)
def test_values_compare_as_in_a_trace(compare, a, b, same):
    c = compare([call(ret=a)], [call(ret=b, mode="replace")])
    assert c.ok == same and repr(c)


def test_pointers_and_tolerance_follow_the_policy_and_the_options(compare):
    a, b = ([call(ret=value("ptr", text))] for text in ("0x10", "0x20"))
    assert not compare(a, b, {"ptr": "exact"}).ok
    assert not compare(a, b, tolerance={"*": {"ptr": "exact"}}).ok
    with pytest.raises(dl.UsageError, match="compare them again"):
        compare(a, b).with_tolerance({"*": {"ptr": "exact"}})
    a, b = ([call(hook, ret=value("f32", x)) for hook in ("Rand", "Sin")] for x in (1, 1.0000002))
    c = compare(a, b, tolerance={"Rand": {"ftol": 2, "ftol_kind": "ulp"}})
    assert (c.onset["line_a"], c.diffs.ulps.tolist()) == (3, [2])


def test_the_first_extra_call_is_named_and_counted_by_caller(compare):
    def draws(callers):
        return [call(caller=c, tick=t, ret=value("u8", i)) for i, (t, c) in enumerate(callers)]

    a = [(tick, caller) for tick in range(5) for caller in ("Aim", "Walk")]
    c = compare(draws(a), draws([*a[:5], (2, "Smoke"), *a[5:]]))
    assert (c.onset["tick"], c.onset["change"], c.onset["line_b"]) == (2, "only_b", 7)
    assert "only B has a call to Rand from Smoke" in repr(c)
    found = c.callers[["caller", "calls_a", "calls_b", "only_b"]].values.tolist()
    assert found == [["Smoke", 0, 1, 1], ["Walk", 5, 5, 0], ["Aim", 5, 5, 0]]


def test_calls_that_were_not_recorded_whole_are_not_ok(compare):
    calls = [call(), call(err="cannot read 0x10")]
    assert compare(calls, calls).result == "INCOMPLETE"


def test_threads_are_compared_one_by_one_whatever_their_numbers(compare):
    def thread(hook, number, last=2):
        return [call(hook, number, ret=value("u8", n)) for n in (0, 1, last)]

    a = [c for both in zip(thread("Sim", 1), thread("Audio", 2), strict=True) for c in both]
    assert compare(a, thread("Audio", 8) + thread("Sim", 9)).ok
    onset = compare(a, thread("Audio", 8, 5) + thread("Sim", 9)).onset
    assert (onset["line_a"], onset["line_b"], onset["field"]) == (7, 4, "ret")
    assert not compare(a, thread("Audio", 8) + thread("Sim", 8)).ok


@settings(max_examples=40)
@given(st.lists(st.tuples(values(), values(), st.sampled_from([1, 1, 2])), min_size=1, max_size=6))
def test_parts_that_are_spelled_at_once_give_the_same_rows(compare, monkeypatch, drawn):
    a, b = ([call(thread=own[2], args=[own[side]], ret=own[0]) for own in drawn] for side in (0, 1))
    whole = compare(a, b)
    with monkeypatch.context() as patch:
        # None of the parts knows the types that another has met.
        patch.setattr("detlab.rows.read.calls.CHUNK_BYTES", 1)
        in_parts = compare(a, b)
    assert [run.lines.data.tobytes() for run in in_parts.evidence.inputs.runs] == [
        run.lines.data.tobytes() for run in whole.evidence.inputs.runs
    ]


def test_a_line_that_is_no_call_is_compared_as_it_is(tmp_path):
    for name, stray in (("a", "lost 1"), ("b", "lost 2")):
        lines = [json.dumps(call(thread=thread)) for thread in (1, 2, 1)]
        (tmp_path / name).write_text("\n".join([*lines[:2], stray, lines[2]]))
    onset = dl.compare_rows(tmp_path / "a", tmp_path / "b").onset
    assert (onset["line_a"], onset["a"], onset["b"]) == (3, "1", "2")


def test_traces_that_are_cut_off_alike_are_not_ok(tmp_path):
    for name in "ab":
        (tmp_path / name).write_text(f"{json.dumps(call())}\n{json.dumps(call())[:40]}")
    c = dl.compare(tmp_path / "a", tmp_path / "b")
    assert c.result == "INCOMPLETE" and "b has 1 line with no valid call, from line 2" in repr(c)


@pytest.mark.parametrize("last", ["", "garbage", '{"ts":1,"hook":"Ra', '{"call_id":1,"ret":7}'])
def test_ignoring_errors_excuses_no_damaged_line(tmp_path, last):
    calls = call(err="cannot read"), call(ret=value("struct", {"x": value("u8", 1)}))
    for name in "ab":
        (tmp_path / name).write_text("\n".join([*map(json.dumps, calls), last]))
    c = dl.compare_rows(tmp_path / "a", tmp_path / "b", ignore="err")
    assert c.result == ("INCOMPLETE" if last else "OK")


def test_a_golden_log_and_its_answers_are_a_replay(tmp_path):
    (tmp_path / "golden").write_text(json.dumps(call(ret=value("u8", 1))))
    (tmp_path / "impl").write_text(json.dumps({"call_id": 0, "ret": value("u8", 2), "side": {}}))
    c = dl.compare(tmp_path / "golden", tmp_path / "impl")
    assert (c.kind, c.to_dict()["onset"]["field"], c.onset["b"]) == ("trace", "ret", "2")


@pytest.mark.parametrize(
    ("a", "b", "options"),
    [
        (value("u32", 4000000001), value("u32", 4000000002), {}),
        (value("f64", 0.1), value("f64", 0.1000000001), {}),
        (value("json", 0.1), value("json", 0.1000000001), {}),
        (value("i32", 1), value("i32", 2), {"ftol": 5}),
        (None, value("str", "void"), {}),
    ],
)
def test_the_type_of_one_hook_does_not_blur_another(compare, a, b, options):
    floats = [call("Speed", ret=value("f32", 1.5))] * 5
    c = compare([*floats, call(ret=a)], [*floats, call(ret=b)], **options)
    assert c.result == "DIVERGED"
