"""Findings for two whole runs, in which a difference stays."""

import math
import random
import struct

import pytest
from logs import call, i32, write

import detlab as dl

TICKS, BODIES = 60, 4


def findings(a, b, **options):
    return dl.compare_rows(a, b, **options).to_dict()["findings"]


def table(**columns):
    """Each column is a function of the tick and the body."""
    places = [(tick, body) for tick in range(TICKS) for body in range(BODIES)]
    found = {"tick": [t for t, _ in places], "body": [b for _, b in places]}
    return found | {name: [value(*p) for p in places] for name, value in columns.items()}


def logs(tmp_path, a, b):
    for name, lines in ("a.log", a), ("b.log", b):
        (tmp_path / name).write_text("".join(f"{line}\n" for line in lines))
    return tmp_path / "a.log", tmp_path / "b.log"


def wander(tick, body):
    return random.Random(f"{tick} {body}").randrange(1000)


def climb(tick, body):
    return sum(wander(t, body) for t in range(tick))


@pytest.mark.parametrize(
    ("ours", "cause", "fragment"),
    [
        (lambda t, b: climb(t - 1, b), "lag", "B is one tick behind"),
        (lambda t, b: climb(t, b) + 7, "offset", "B is A plus 7."),
        (lambda t, b: climb(t, b) + 3 * (t - 19), "offset", "the change in A plus 3."),
        (lambda t, b: 2 * climb(t, b) - climb(19, b), "scale", "the change in A times 2."),
        (lambda t, b: climb(19, b), "stale", "B keeps the value"),
        (lambda t, b: climb(t, b) & 255, "truncation", "cut to 8 bits"),
        (lambda t, b: climb(t, b) + wander(t, b + 9) + 1, "unknown", "No known pattern"),
    ],
)
def test_a_table_gets_the_causes_of_a_trace(ours, cause, fragment):
    (found,) = findings(
        table(x=climb), table(x=lambda t, b: ours(t, b) if t >= 20 else climb(t, b))
    )
    assert (found["cause"], found["first_tick"]) == (cause, 20) and fragment in found["detail"]


def test_a_difference_that_is_only_carried_along_is_no_missing_write():
    a, b = (table(x=lambda t, b, n=n: b + n * (t >= 20)) for n in (1, 2))
    assert findings(a, b)[0]["cause"] == "offset"


def test_a_condition_names_the_one_body_that_differs_and_no_slow_column():
    def run(extra):
        return table(height=lambda t, b: 9.5 * b + t / 99, x=lambda t, b: climb(t, b) + extra(t, b))

    (found,) = findings(run(lambda t, b: 0), run(lambda t, b: 5 * (t >= 20 and b == 2)))
    assert found["condition"] == {"path": "body", "op": "==", "value": 2}


def test_two_sums_of_one_simulation_drift_apart():
    def run(torque):
        rows, angle, spin = {"tick": [], "angle": [], "spin": [], "laps": []}, 0.2, 0.0
        for tick in range(2400):
            for name, value in zip(rows, (tick, angle, spin, int(angle // math.tau)), strict=True):
                rows[name].append(value)
            spin += torque(-math.sin(angle), -0.5 * spin, 1.2 * math.sin(tick / 7.5)) * 0.2
            angle += spin * 0.2
        return rows

    first, *later = findings(run(lambda a, b, c: a + b + c), run(lambda a, b, c: a + (b + c)))
    assert (first["path"], first["cause"], first["follows"]) == ("spin", "drift", None)
    assert later and {f["follows"] for f in later[1:]} <= {"spin"}


def test_the_same_rows_in_another_order():
    a = table(x=wander)
    places = [n ^ (n >= 80) for n in range(TICKS * BODIES)]
    (found,) = findings(a, {name: [own[n] for n in places] for name, own in a.items()})
    assert (found["cause"], found["first_tick"]) == ("order", 20)


def test_values_that_change_places_within_a_tick():
    a, b = table(x=wander), table(x=lambda t, b: wander(t, (b + (t >= 20)) % BODIES))
    assert findings(a, b)[0]["cause"] == "order"


@pytest.mark.parametrize("logged", [True, False])
@pytest.mark.parametrize("spelling", ["d", "08x"])
def test_the_same_random_values_reach_other_callers(tmp_path, logged, spelling):
    def run(extra):
        dice = random.Random(4)
        for frame in range(40):
            yield f"frame {frame}"
            for caller in ["Smoke"] * extra * (frame == 20) + ["Aim", "Walk", "Loot"]:
                value = dice.getrandbits(32)
                if logged or caller != "Smoke":
                    yield f"roll caller={caller} value={value:{spelling}}"

    found = findings(*logs(tmp_path, run(0), run(2)))
    assert [f["cause"] for f in found] == ["extra"] * logged + ["rng_draws"]
    assert "reach other callers: B is 2 draws ahead." in found[-1]["detail"]
    assert found[-1]["follows"] == ("line" if logged else None)


@pytest.mark.parametrize(("a", "c"), [(214013, 2531011), (69069, 5)])
def test_a_generators_state_in_a_table(a, c):
    def run(extra):
        seeds, seed = [], 1
        for tick in range(80):
            for _ in range(1 + tick % 3 + extra * (tick == 30)):
                seed = (seed * a + c) % 2**32
            seeds.append(seed - 2**32 * (seed >> 31))
        return {"tick": list(range(80)), "state": seeds}

    (found,) = findings(run(0), run(4))
    assert found["detail"].startswith("B is 4 random draws ahead of A.")


def test_words_in_hex_are_read_as_numbers_but_get_no_advice_to_tolerate_them(tmp_path):
    def run(fault):
        for tick in range(60):
            bits = struct.unpack("<I", struct.pack("<f", 1.7 * tick + 1))[0]
            wrong = fault * (tick >= 20)
            yield f"tick={tick} flags={wander(tick, 0) ^ 64 * wrong:04X} speed={bits + wrong:08x}"

    found = {f["path"]: f for f in findings(*logs(tmp_path, run(0), run(1)))}
    assert found["flags"]["detail"].startswith("Only bit 6 differs")
    assert found["speed"]["cause"] == "precision" and "ftol" not in found["speed"]["detail"]


def test_a_column_of_floats_may_spell_some_as_integers(tmp_path):
    def run(extra):
        yield "tick,x"
        yield from (f"{t},{wander(t, 0) / 2 + extra * (t >= 20):g}" for t in range(TICKS))

    assert findings(*logs(tmp_path, run(0), run(3)))[0]["detail"].startswith("B is A plus 3.")


def test_a_state_of_four_columns():
    def run(extra):
        state, rows = [random.Random(n).getrandbits(32) for n in range(4)], []
        for tick in range(50):
            for _ in range(2 + extra * (tick == 20)):
                t = (state[0] ^ (state[0] << 11)) % 2**32
                state = [*state[1:], state[3] ^ (state[3] >> 19) ^ t ^ (t >> 8)]
            rows.append([tick, *state])
        return dict(zip(["tick", *"xyzw"], map(list, zip(*rows, strict=True)), strict=True))

    detail = findings(run(0), run(1))[0]["detail"]
    assert detail.startswith("B is 1 random draw ahead of A. The generator is xorshift128.")


def test_another_column_shows_the_rounding_and_the_condition():
    def run(mode):
        return table(
            weight=lambda t, b: wander(t, b) / 8 + 0.01,
            tons=lambda t, b: mode(wander(t, b) / 8 + 0.01),
        )

    assert "of weight, B" in findings(run(int), run(round))[0]["detail"]
    a = table(level=lambda t, b: wander(t, b) % 10, x=climb)
    b = a | {"x": [x + 4 * (level == 7) for x, level in zip(a["x"], a["level"], strict=True)]}
    assert findings(a, b)[0]["condition"] == {"path": "level", "op": "==", "value": 7}


@pytest.mark.parametrize("seed", range(8))
def test_small_counters_are_no_shifted_draws(seed):
    def run(reset):
        def count(tick, body):
            rolls = [random.Random(f"{seed} {t} {body}").randrange(8) for t in range(tick)]
            return rolls.count(reset)

        return table(lost=count)

    assert findings(run(7), run(6))[0]["cause"] not in ("rng_draws", "lag")


def test_the_shift_may_change_as_more_calls_go_missing(tmp_path):
    def run(name, lacking):
        values, calls = random.Random(8).sample(range(256), 256), []
        for number in (n for n in range(200) if n not in lacking):
            caller, drawn = f"A_{number % 7}_{number % 11}", i32(values[len(calls)])
            calls.append(call(len(calls), drawn, hook="P_Random", mode="trace", caller=caller))
        return write(tmp_path / name, *calls)

    first, then = findings(run("a.jsonl", ()), run("b.jsonl", (90, 94, 98)))
    assert (first["cause"], then["path"], then["cause"]) == ("missing", "ret", "rng_draws")
    assert "B is 1 draw behind at first" in then["detail"]
