import copy
import itertools
import json

from hypothesis import given, settings
from hypothesis import strategies as st
from logs import assert_same_tables, call, diffs, guarded, i32, judge, meta, struct, tv, write
from values import values

import detlab as dl
from detlab.traces.pairing import replay
from detlab.traces.read import evidence

policies = st.sampled_from(
    [
        {},
        {"ptr": "exact"},
        {"ftol": 0.5},
        {"ftol": 2, "ftol_kind": "ulp"},
        {"ftol": 0.1, "ftol_kind": "numeric"},
    ]
)


def reordered(value, random):
    if value["t"] == "struct":
        fields = random.sample(list(value["v"].items()), len(value["v"]))
        return tv("struct", {name: reordered(v, random) for name, v in fields}, "renamed")
    if value["t"] in ("list", "set"):
        members = [reordered(v, random) for v in value["v"]]
        return tv(
            value["t"], random.sample(members, len(members)) if value["t"] == "set" else members
        )
    return value


def places(value, path):
    yield value, path
    if value["t"] == "struct":
        for name, member in value["v"].items():
            yield from places(member, f"{path}.v.{name}")
    elif value["t"] in ("list", "set"):
        for index, member in enumerate(value["v"]):
            yield from places(member, f"{path}.v[{index}]")


@given(values(), policies, st.randoms(use_true_random=False))
def test_a_value_equals_itself_and_any_reordering_of_its_sets(tmp_path, value, policy, random):
    r = judge(tmp_path, meta(H=policy), call(0, value), call(1, value, reordered(value, random)))
    assert r.result == "OK", r


@given(values(["list"]), policies, st.data())
def test_one_planted_change_is_found_at_exactly_its_path(tmp_path, value, policy, data):
    ours = json.loads(json.dumps(value))
    target, path = data.draw(st.sampled_from(list(places(ours, "ret"))))
    if target["t"][0] in "iu":
        target["v"], why = int(target["v"]) ^ 1, "exact"
    else:
        kind = "str" if target["t"] != "str" else "wstr"
        target.clear()
        target.update(tv(kind, "planted"))
        why = "type"
    assert diffs(judge(tmp_path, meta(H=policy), call(0, value, ours))) == [(0, path, why)]


def close(a, b):
    if a["t"] == "f64":
        return abs(a["v"] - b["v"]) <= 1
    if a["t"] == "struct":
        return all(close(a["v"][name], b["v"][name]) for name in a["v"])
    return any(all(map(close, a["v"], order)) for order in itertools.permutations(b["v"]))


small = st.integers(0, 4).map(lambda n: tv("f64", n))
points = st.builds(struct, x=small, y=small)


def sets_of(member, size):
    return st.lists(member, min_size=size, max_size=size).map(lambda members: tv("set", members))


@settings(max_examples=300)
@given(
    st.sampled_from([small, points, sets_of(small, 2), sets_of(points, 2)]),
    st.integers(1, 4),
    st.data(),
)
def test_sets_agree_exactly_when_some_pairing_does(tmp_path, member, size, data):
    a, b = data.draw(sets_of(member, size)), data.draw(sets_of(member, size))
    assert judge(tmp_path, meta(H={"ftol": 1}), call(0, a, b)).ok == close(a, b)


def test_a_large_set_reports_only_the_element_without_a_partner(tmp_path):
    orig = [struct(x=tv("f64", n % 50 * 10), y=tv("f64", n // 50 * 10)) for n in range(3000)]
    ours = copy.deepcopy(orig)[::-1]
    for n, point in enumerate(ours):
        point["v"]["x"]["v"] += n * 7 % 10 / 10
    ours[5]["v"]["y"]["v"] += 5
    r = judge(tmp_path, meta(H={"ftol": 1}), call(0, tv("set", orig), tv("set", ours)))
    assert diffs(r) == [(0, "ret.v[2994].v.y", "ftol")]


records = st.one_of(
    st.builds(call, st.integers(0, 12), values(), values(), hook=st.sampled_from("AB")),
    st.builds(
        call, st.integers(0, 12), values(), mode=st.just("trace"), coverage=st.just(guarded((4, 4)))
    ),
    st.builds(call, st.integers(0, 12), values(), extra=st.integers()),
    st.builds(meta, A=policies),
    st.sampled_from(["", "{", "[1]"]),
)


@settings(max_examples=40)
@given(st.lists(records, max_size=10), st.lists(records, max_size=6), st.integers(1, 900))
def test_cutting_the_file_into_more_ranges_changes_no_table(
    tmp_path, monkeypatch, first, second, size
):
    log, impl = write(tmp_path / "a.jsonl", *first), write(tmp_path / "b.jsonl", *second)
    whole = dl.compare_trace(log, impl), dl.replay(log, impl)
    with monkeypatch.context() as patch:
        patch.setattr(evidence, "CHUNK_BYTES", size)
        assert_same_tables(whole[0], dl.compare_trace(log, impl))
        assert_same_tables(whole[1], dl.replay(log, impl))


def _swap(lines, i, j):
    lines[i], lines[j] = lines[j], lines[i]


EDITS = {
    "swap": _swap,
    "repeat": lambda lines, i, j: lines.__setitem__(i, lines[j]),
    "move": lambda lines, i, j: lines.insert(i, lines.pop(j)),
    "blank": lambda lines, i, j: lines.__setitem__(i, ""),
    "damage": lambda lines, i, j: lines.__setitem__(i, f'{{"call_id":{j},"ret":7}}'),
    "meta": lambda lines, i, j: lines.__setitem__(i, meta()),
    "stranger": lambda lines, i, j: lines.__setitem__(i, call(900 + j, i32(j), mode="replace")),
}
_place = st.integers(0, 59)
_edits = st.tuples(st.sampled_from([*EDITS]), st.sampled_from(["a", "b", "ab"]), _place, _place)


@settings(max_examples=120)
@given(st.lists(_edits, max_size=2), st.booleans(), st.booleans(), st.sampled_from([300, 2500]))
def test_guessing_that_answers_come_in_turn_changes_no_table(
    tmp_path, monkeypatch, edits, golden_meta, impl_meta, size
):
    lines = {
        "a": [call(n, i32(n % 2), mode="trace") for n in range(60)],
        "b": [{"call_id": n, "ret": i32(n % 2 + (n == 40)), "side": {}} for n in range(60)],
    }
    for edit, sides, i, j in edits:
        for side in sides:
            EDITS[edit](lines[side], i, j)
    golden = write(tmp_path / "a.jsonl", *[meta()] * golden_meta, *lines["a"])
    impl = write(tmp_path / "b.jsonl", *[meta()] * impl_meta, *lines["b"])
    with monkeypatch.context() as patch:
        patch.setattr(evidence, "CHUNK_BYTES", size)
        guessed = dl.replay(golden, impl)
        patch.setattr(replay, "partners_by_order", lambda calls, answers: [])
        assert_same_tables(guessed, dl.replay(golden, impl))


@settings(max_examples=40)
@given(st.lists(st.tuples(values(), values()), min_size=1, max_size=4), policies, policies)
def test_judging_again_equals_reading_again(tmp_path, pairs, first, second):
    calls = [call(i, *pair) for i, pair in enumerate(pairs)]
    tolerance = {"*": second | {"unordered": ["ret"]}}
    again = judge(tmp_path, *calls, tolerance={"*": first}).with_tolerance(tolerance)
    assert_same_tables(again, judge(tmp_path, *calls, tolerance=tolerance))
