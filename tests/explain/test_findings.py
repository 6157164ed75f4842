import ctypes
import math
import random

import pytest
from logs import call, i32, judge, struct, tv
from planted import CAUSES, planted

import detlab as dl
from detlab.explain import rng
from detlab.explain.findings import Finder, find
from detlab.explain.forms import finding_line
from detlab.explain.opened import Opened


def finding(tmp_path, records):
    return next(
        f for f in judge(tmp_path, *records).to_dict()["findings"] if "other" not in f["path"]
    )


@pytest.mark.parametrize("cause", CAUSES)
def test_a_planted_fault_gets_its_cause(tmp_path, cause):
    found = [finding(tmp_path, planted(cause, seed, 24))["cause"] for seed in range(12)]
    # Until it wraps, an unnamed Twister index cannot be told from a counter.
    assert found.count(cause) >= 12 - (cause == "rng_draws")


def test_noise_gets_no_cause_and_no_condition(tmp_path):
    found = [
        finding(tmp_path, planted("noise", seed, size)) for seed in range(15) for size in (2, 5, 30)
    ]
    assert {(f["cause"], f["condition"]) for f in found} == {("unknown", None)}


def test_two_samples_prove_no_offset(tmp_path):
    assert (
        finding(tmp_path, [call(n, i32(n * 99), i32(n * 99 + 500)) for n in range(2)])["cause"]
        == "unknown"
    )


@pytest.mark.parametrize(
    ("rule", "expected"),
    [(lambda v: v >= 50, (">=", 50)), (lambda v: v < 20, ("<", 20)), (lambda v: v == 7, ("==", 7))],
)
def test_a_condition_separates_the_calls(tmp_path, rule, expected):
    condition = finding(tmp_path, planted("offset", 1, 60, rule))["condition"]
    assert (condition["path"], condition["op"], condition["value"]) == ("args.level", *expected)


def test_conditions_on_text_and_on_null_pointers(tmp_path):
    names = [random.Random(n).choice(["Sol", "Vega", "Rigel"]) for n in range(90)]
    calls = [
        call(n, i32(0), i32(int(name == "Vega")), args=[tv("str", name)])
        for n, name in enumerate(names)
    ]
    assert finding(tmp_path, calls)["condition"] == {"path": "args[0]", "op": "==", "value": "Vega"}
    owners = [(tv("ptr", hex(n % 3 * n)), i32(0), i32(int(n % 3 > 0))) for n in range(90)]
    calls = [call(n, side={"s": (struct(owner=p), a, b)}) for n, (p, a, b) in enumerate(owners)]
    assert finding(tmp_path, calls)["condition"] == {
        "path": "side.s.before.v.owner",
        "op": "!=",
        "value": 0,
    }


def test_a_field_that_never_recovers(tmp_path):
    calls = [call(n, i32(n), i32(n * n if n >= 30 else n)) for n in range(50)]
    found = finding(tmp_path, calls)
    assert found["first_call_id"] == 30 and "it does so in every call" in found["detail"]


def test_rounding_names_the_modes_of_a_division(tmp_path):
    inputs = [random.Random(n).randrange(-900, 900) for n in range(80)]
    calls = [
        call(n, i32(math.trunc(x / 8)), i32(x // 8), args=[i32(x, "x")])
        for n, x in enumerate(inputs)
    ]
    assert (
        "The original is truncate of args.x / 8, ours floor" in finding(tmp_path, calls)["detail"]
    )


def test_a_double_that_went_through_a_float_is_truncation(tmp_path):
    calls = [call(n, tv("f64", n / 7), tv("f64", ctypes.c_float(n / 7).value)) for n in range(30)]
    assert finding(tmp_path, calls)["cause"] == "truncation"


def test_a_structural_diff_takes_its_reason_and_indices_fold(tmp_path):
    orig, ours = (tv("list", [struct(**fields)] * 3) for fields in ({"a": i32(1)}, {}))
    found = finding(tmp_path, [call(4, orig, ours)])
    assert (found["path"], found["cause"], found["calls"]) == ("ret.v[*].v.a", "missing", 1)


def test_a_users_generator_is_followed_and_outlives_the_export(tmp_path):
    def step(x):
        return (x * 69069 + 5) % 2**32

    record = call(0, side={"seed": [tv("u32", x) for x in (77, step(step(77)), step(77))]})
    assert finding(tmp_path, [record])["cause"] == "unknown"
    before = list(rng.GENERATORS)
    try:
        dl.register_generator("house LCG", step)
        folder = judge(tmp_path, record).to_parquet(tmp_path / "out")
    finally:
        rng.GENERATORS[:] = before
    assert "1 random draw where the original makes 2" in dl.load(folder).findings.detail[0]


def test_a_large_hook_is_sampled_and_says_so(tmp_path):
    found = finding(tmp_path, planted("offset", 3, 2500, lambda level: level >= 50))
    assert (found["cause"], found["calls"], found["condition"]["value"]) == ("offset", 2500, 50)
    assert "in a sample" in found["detail"]


def test_the_demo_shows_all_three_faults(demo, demo_hashes):
    assert demo_hashes.first_diff_tick == 16
    assert demo.findings[["hook", "cause"]].values.tolist() == [
        ["Fleet::Raid", "rng_draws"],
        ["Mine::Yield", "rounding"],
    ]
    assert demo.findings.condition[0] == "args.ships >= 50"
    assert "ONLY the original writes these: world+0x30:1 (World.events.next_id)" in repr(demo)


@pytest.mark.parametrize(
    ("orig", "ours", "fragment"),
    [
        (lambda x: x, lambda x: ~x, "every bit inverted"),
        (lambda x: x, lambda x: 7, "ours is always 7"),
    ],
)
def test_a_pattern_without_a_cause_of_its_own_is_described(tmp_path, orig, ours, fragment):
    inputs = random.Random(1).sample(range(-1000, 1000), 200)
    r = judge(tmp_path, *(call(n, i32(orig(x)), i32(ours(x))) for n, x in enumerate(inputs)))
    assert r.findings.cause[0] == "unknown" and fragment in r.findings.detail[0]


@pytest.mark.parametrize("number", [tv("i32", -5), tv("f32", -1.5), tv("ptr", "0x0")])
def test_an_input_may_be_text_in_some_calls_and_a_number_in_others(tmp_path, number):
    texts = [call(n, i32(1), i32(2), args=[tv("str", "ab"[n % 2])]) for n in range(30)]
    numbers = [call(n, i32(1), args=[number]) for n in range(30, 60)]
    (finding,) = judge(tmp_path, *texts, *numbers).to_dict()["findings"]
    assert finding["calls"] == 30


def test_the_first_findings_are_those_of_the_whole_list(tmp_path):
    dice = random.Random(2)

    def state():
        return struct(**{f"f{i}": i32(dice.randrange(2 + i)) for i in range(40)})

    r = judge(tmp_path, *(call(n, side={"s": [state(), state(), state()]}) for n in range(30)))
    every = find(r.verdicts, r.context)
    assert len(every) == 40
    finder = Finder(Opened(r.verdicts, r.context))
    for most in 1, 25, 3, None:
        assert find(r.verdicts, r.context, most) == finder.first(most) == every[:most]


def test_findings_past_the_limit_are_listed_and_say_what_was_left_out(tmp_path):
    orig, ours = ({f"f{i}": i32(i + side) for i in range(3005)} for side in (0, 1))
    orig |= {"near": tv("f32", 1.0), "lost": i32(0)}
    ours |= {"near": tv("f32", 1.0000001)}
    found = judge(tmp_path, call(0, struct(**orig), struct(**ours))).to_dict()["findings"]
    by_path = {f["path"]: f for f in found}
    assert len(by_path) == 3007 and "Only the first 3,000" in by_path["ret.v.f3004"]["detail"]
    assert [by_path[f"ret.v.{name}"]["cause"] for name in ("near", "lost")] == [
        "precision",
        "missing",
    ]


def test_a_line_says_what_is_wrong_then_the_evidence_then_when(demo):
    assert finding_line(demo.all_findings[0], "call") == (
        "Fleet::Raid, side.rng.after: rng_draws. Ours makes 1 random draw where the original makes"
        " 2. The generator is MSVC rand. This fits all 24 values tested. It happens when"
        " args.ships >= 50 (59 of 59 diverging calls and 0 of 61 others). First in call 134;"
        " 59 calls in all."
    )


def test_a_condition_may_name_the_caller(tmp_path):
    callers = [random.Random(n).choice(["Aim", "Walk", "Loot"]) for n in range(60)]
    calls = [call(n, i32(0), i32(int(c == "Walk")), caller=c) for n, c in enumerate(callers)]
    assert finding(tmp_path, calls)["condition"] == {"path": "caller", "op": "==", "value": "Walk"}
