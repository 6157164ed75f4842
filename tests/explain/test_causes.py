"""Causes in arithmetic, each on values made by the fault itself."""

import math
import random
from fractions import Fraction
from itertools import pairwise

import pytest
from logs import blob, call, i32, judge, struct, tv
from planted import single

import detlab as dl

DICE = random.Random(17)
FLOATS = [[single(DICE.uniform(1, 90)) for _ in range(3)] for _ in range(120)]
DOUBLES = [[DICE.uniform(1, 90) for _ in range(3)] for _ in range(120)]
WHOLE = DICE.sample(range(-5000, 5000), 150)


def findings(tmp_path, records, **options):
    return judge(tmp_path, *records, **options).to_dict()["findings"]


def of_inputs(tmp_path, inputs, orig, ours, kind="i32", given="i32"):
    """The one finding of a function whose arguments are x, y and z."""
    calls = []
    for number, values in enumerate(v if isinstance(v, list) else [v] for v in inputs):
        args = [tv(given, value, name) for name, value in zip("xyz", values, strict=False)]
        calls.append(call(number, tv(kind, orig(*values)), tv(kind, ours(*values)), args=args))
    (found,) = findings(tmp_path, calls)
    return found


@pytest.mark.parametrize("top", [12, 50, 91, 400])
@pytest.mark.parametrize(
    ("orig", "ours"),
    [
        (lambda x: x, lambda x: x - 1),
        (lambda x: x, lambda x: x + 1),
        (lambda x: 2 * x + 1, lambda x: 2 * x),
        (lambda x: x // 2 + 1, lambda x: x // 2),
    ],
)
def test_a_small_counter_that_is_off_by_one_is_an_offset(tmp_path, top, orig, ours):
    assert of_inputs(tmp_path, range(1, top + 1), orig, ours)["cause"] == "offset"


def test_an_offset_above_a_limit_is_no_rounding(tmp_path):
    found = of_inputs(tmp_path, range(1, 100), lambda x: x, lambda x: x - (x > 50))
    assert (found["cause"], found["condition"]["value"]) == ("offset", 51)


@pytest.mark.parametrize(
    ("factor", "spelled"), [(0.7, "* 0.7"), (1.15, "* 1.15"), (1 / 3, "/ 3"), (2 / 3, "/ 1.5")]
)
def test_rounding_of_an_input_times_a_constant(tmp_path, factor, spelled):
    found = of_inputs(
        tmp_path,
        DOUBLES,
        lambda x, *_: int(x * factor),
        lambda x, *_: round(x * factor),
        given="f64",
    )
    assert found["cause"] == "rounding" and f"of args.x {spelled}, ours" in found["detail"]


def test_rounding_of_an_amount_that_is_added(tmp_path):
    calls = []
    for n, (pop, x) in enumerate(pairwise(WHOLE)):
        states = pop, pop + int(x * 0.03), pop + round(x * 0.03)
        calls.append(call(n, args=[i32(x, "x")], side={"pop": list(map(i32, states))}))
    (found,) = findings(tmp_path, calls)
    assert (
        found["cause"] == "rounding" and "changes by truncate of args.x * 0.03" in found["detail"]
    )


@pytest.mark.parametrize(
    ("orig", "ours", "fragment"),
    [
        (abs, lambda x: abs(x) & 31, "Ours is the original cut to 5 bits"),
        (abs, lambda x: abs(x) & 255, "Ours is the original cut to 8 bits"),
        (lambda x: abs(x) & 255, abs, "the original is ours cut to 8 bits"),
        (lambda x: int(math.fmod(x, 8)), lambda x: x, "they agree modulo 8"),
    ],
)
def test_a_cut_to_any_number_of_bits_on_either_side(tmp_path, orig, ours, fragment):
    found = of_inputs(tmp_path, WHOLE, orig, ours)
    assert found["cause"] == "truncation" and fragment in found["detail"]


def fused(x, y, z):
    return float(Fraction(x) * Fraction(y) + Fraction(z))


@pytest.mark.parametrize(
    ("kind", "orig", "ours", "fragment"),
    [
        (
            "f64",
            lambda x, y, z: x * y + z,
            fused,
            "args.y + args.z in double, ours with one rounding",
        ),
        ("f32", lambda x, y, z: single(single(x * y) + z), lambda *v: single(fused(*v)), "fused"),
        (
            "f64",
            lambda x, y, z: x * 0.1 + z,
            lambda x, y, z: fused(x, 0.1, z),
            "args.x * 0.1 + args.z",
        ),
        (
            "f32",
            lambda x, y, z: single(single(x * y) * z),
            lambda x, y, z: single(x * y * z),
            "in float, ours in double",
        ),
        (
            "f32",
            lambda x, y, z: single(x * single(0.1)),
            lambda x, y, z: single(x * 0.1),
            "args.x * 0.1 in float, ours in double",
        ),
        (
            "f64",
            lambda x, y, z: x / y,
            lambda x, y, z: single(single(x) / single(y)),
            "args.x / args.y in double, ours in float",
        ),
    ],
)
def test_the_inputs_show_how_floats_were_rounded(tmp_path, kind, orig, ours, fragment):
    found = of_inputs(tmp_path, FLOATS if kind == "f32" else DOUBLES, orig, ours, kind, kind)
    assert found["cause"] == "precision" and fragment in found["detail"]


def test_no_formula_is_named_where_only_the_original_follows_it(tmp_path):
    def ours(x, y, z):
        return math.nextafter(x * y + z, 0)

    found = of_inputs(tmp_path, DOUBLES, lambda x, y, z: x * y + z, ours, "f64", "f64")
    assert found["detail"].startswith("The sides are at most 1 ULP apart.")


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (lambda n: 2e-15 * 10 ** (n / 20), "drift"),
        (lambda n: 0.01 * 10 ** (n / 50), "unknown"),
        (lambda n: 10 ** -random.Random(n).uniform(3, 14.5) if n else 2e-15, "unknown"),
    ],
)
def test_drift_starts_at_the_size_of_rounding_and_grows(tmp_path, error, cause):
    values = [2 + math.sin(n) for n in range(200)]
    calls = [
        call(n, tv("f64", x), tv("f64", x + error(n)), tick=n + 5) for n, x in enumerate(values)
    ]
    (found,) = findings(tmp_path, calls)
    assert (found["cause"], found["first_tick"]) == (cause, 5)
    assert (
        ("at tick 5 and" in found["detail"])
        == ("every 20 ticks" in found["detail"])
        == (cause == "drift")
    )


@pytest.mark.parametrize(
    ("ours", "cause"), [(lambda b, x: b - x, "sign"), (lambda b, x: b + 3 * x, "scale")]
)
def test_a_rule_may_hold_for_the_change_from_before(tmp_path, ours, cause):
    states = [(b, b + x, ours(b, x)) for b, x in pairwise(WHOLE)]
    calls = [call(n, side={"s": list(map(i32, own))}) for n, own in enumerate(states)]
    (found,) = findings(tmp_path, calls)
    assert found["cause"] == cause and found["detail"].startswith("The change in ours")


def test_a_cause_that_holds_only_at_first_says_so(tmp_path):
    calls = [call(n, i32(x), i32(x + 40 if n < 20 else WHOLE[n - 9])) for n, x in enumerate(WHOLE)]
    (found,) = findings(tmp_path, calls)
    assert found["cause"] == "offset" and "the first 12 values" in found["detail"]


def test_a_list_in_another_order(tmp_path):
    lists = [list(map(i32, WHOLE[n : n + 5])) for n in range(0, 50, 5)]
    calls = [call(n, tv("list", own), tv("list", own[1:] + own[:1])) for n, own in enumerate(lists)]
    assert findings(tmp_path, calls)[0]["cause"] == "order"


@pytest.mark.parametrize("region", ["ship.fuel", "ship.afterburner", "before", "x.after.before"])
def test_a_missing_write_is_found_whatever_its_region_is_called(tmp_path, region):
    calls = [call(n, side={region: (i32(x), i32(x // 2), i32(x))}) for n, x in enumerate(WHOLE)]
    assert findings(tmp_path, calls)[0]["cause"] == "stale"


def test_the_fields_of_a_region_with_a_layout_get_causes_and_conditions(tmp_path):
    def ship(*fields):
        return blob(b"".join(x.to_bytes(4, "little", signed=True) for x in fields))

    (tmp_path / "ship.h").write_text("struct ship { int kind; int fuel; int hull; };")
    calls = []
    for n, x in enumerate(WHOLE):
        kind, hull = n % 5, WHOLE[n - 1]
        ours = ship(kind, x - 9 + 5 * (kind == 3), hull if n > 99 else hull // 2)
        calls.append(
            call(n, side={"ship": (ship(kind, x, hull), ship(kind, x - 9, hull // 2), ours)})
        )
    assert findings(tmp_path, calls)[0]["cause"] == "hash"
    (found,) = findings(tmp_path, calls, layout=tmp_path / "ship.h")
    assert (found["path"], found["cause"]) == ("side.ship.after", "offset")
    assert found["condition"] == {"path": "side.ship.before.ship.kind", "op": "==", "value": 3}
    assert "ship.fuel (offset): Ours is the original plus 5." in found["detail"]
    assert "ship.hull (stale)" in found["detail"]


@pytest.mark.parametrize(
    ("kind", "base"), [("u64", 2**64 - 200), ("i64", 2**62 + 1), ("i64", -(2**63))]
)
def test_a_condition_on_a_wide_integer_is_exact(tmp_path, kind, base):
    inputs = [base + n * 37 % 100 for n in range(100)]
    for op, rule in (">=", lambda x: x >= base + 41), ("==", lambda x: x == base + 41):
        own = inputs * (1 if op == ">=" else 6)
        found = of_inputs(tmp_path, own, lambda x: 0, lambda x, r=rule: int(r(x)), given=kind)
        assert found["condition"] == {"path": "args.x", "op": op, "value": base + 41}


@pytest.mark.parametrize(
    ("rule", "text"),
    [
        (lambda x, y, z: x >= 6 and z < 4, {"args.x >= 6", "args.z < 4"}),
        (lambda x, y, z: x == 2 and y >= 3, {"args.x == 2", "args.y >= 3"}),
        (lambda x, y, z: 3 <= y < 6, {"args.y >= 3", "args.y < 6"}),
        (lambda x, y, z: x == y, {"args.x == args.y"}),
        (lambda x, y, z: y > z, {"args.y > args.z"}),
    ],
)
def test_a_condition_on_two_inputs_outlives_the_export(tmp_path, rule, text):
    dice = random.Random(3)
    inputs = [[dice.randrange(10) for _ in range(3)] for _ in range(400)]
    found = of_inputs(tmp_path, inputs, lambda *_: 0, lambda *v: int(rule(*v)))
    loaded = dl.load(dl.compare_trace(tmp_path / "log.jsonl").to_parquet(tmp_path / "out"))
    assert set(loaded.findings.condition[0].split(" and ")) == text
    assert loaded.to_dict()["findings"] == [found]


def test_a_speed_comes_before_the_position_that_is_computed_from_it(tmp_path):
    def body(x, v):
        return struct(x=tv("f64", x), v=tv("f64", v))

    def moved(x, v):
        return body(x + v / 10, v)

    calls = [
        call(n, side={"b": (body(x, v), moved(x, v + push), moved(x, v + math.sqrt(push)))})
        for n, (x, v, push) in enumerate(DOUBLES)
    ]
    assert [(f["path"], f["follows"]) for f in findings(tmp_path, calls)] == [
        ("side.b.after.v.v", None),
        ("side.b.after.v.x", "side.b.after.v.v"),
    ]


def test_a_flag_is_no_rounding_of_an_input_that_happens_to_lie_between(tmp_path):
    for scale in 1, 90:
        inputs = [x / 91 * scale for x, *_ in DOUBLES]
        found = of_inputs(tmp_path, inputs, lambda x: 1, lambda x: 0, given="f64")
        assert found["cause"] == "unknown"


def test_doubles_that_went_through_a_float_on_the_way(tmp_path):
    def energy(narrow):
        return lambda x, y, z: math.sqrt(narrow(x * y)) + z

    found = of_inputs(tmp_path, DOUBLES, energy(float), energy(single), "f64", "f64")
    assert found["cause"] == "precision" and "six digits" in found["detail"]
