"""No values may break a test for a cause: the user would lose the whole comparison."""

import math
import os
import random

import pytest
from logs import blob, call, judge, struct, tv

import detlab as dl

FLOATS = [0.0, -0.0, 1.0, 2.0, 3.0, 0.5, 0.1, 1e-45, 3e38, -3e38, math.nan, math.inf, -math.inf]
POOLS = {
    "f32": FLOATS,
    "f64": [*FLOATS, 1.7e308, -1.7e308, 5e-324, 1 + 2**-52, 1e-300],
    "i8": [0, 1, 2, 3, -1, 127, -128],
    "i64": [0, 1, 2, -1, 623, 2**31, 2**63 - 1, -(2**63), 987654321987],
    "u64": [0, 1, 2, 2**32 - 1, 2**63, 2**64 - 1],
    "ptr": ["0x0", "0x10", "0xffffffffffffffff"],
    "enum": [0, 1, -1, -(2**63), 2**63, 2**64 - 1],
    "bool": [True, False],
    "str": ["", "ab", "00ff00ff", "1"],
    "bytes": [b"", b"\1", bytes(16), bytes(range(16)), b"\xff" * 4, b"\x80\1\2\3", b"\xff" * 10],
    "json": [
        None,
        True,
        1,
        2,
        1.5,
        2**64 - 1,
        2**64 + 1,
        2**64 + 2,
        -(2**80),
        "ab",
        [],
        [1, 2.0],
        {"a": 1},
    ],
}
SEEDS = range(int(os.environ.get("DETLAB_SEEDS", "3")))


def values(dice, kind):
    """Draws from a few values, mostly of one kind; a number may also be close to the last one."""
    pool = [(kind, x) for x in dice.sample(POOLS[kind], dice.randint(1, len(POOLS[kind])))]
    stray, share = dice.choice(list(POOLS)), dice.choice([0, 0, 0.05, 0.3])
    return lambda: (
        (stray, dice.choice(POOLS[stray])) if dice.random() < share else dice.choice(pool)
    )


def typed(kind, value):
    if kind == "bytes":
        return blob(value)
    return tv(kind, str(value) if isinstance(value, float) and not math.isfinite(value) else value)


def triples(dice, kind):
    """Before, the original and ours. Ours may follow a rule, to get past each test's first look."""
    draws, step = [values(dice, kind) for _ in range(3)], dice.choice([None, None, 0, 1, 2])

    def triple():
        before, orig, ours = (draw() for draw in draws)
        if step is not None and orig[0] == kind == "f64" and dice.random() < 0.95:
            ours = kind, [math.nextafter(orig[1], 0), orig[1] + 1, orig[1] * 2][step]
        elif step is not None and orig[0] == kind == "i64" and dice.random() < 0.95:
            ours = kind, [orig[1] // 2, orig[1] ^ 1, orig[1] % 256][step]
        return before, orig, ours if dice.random() < 0.8 else orig

    return triple


@pytest.mark.parametrize("seed", SEEDS)
def test_calls(tmp_path, seed):
    dice, calls = random.Random(seed), []
    for hook in range(30):
        argument = values(dice, dice.choice(list(POOLS)))
        fields = {name: triples(dice, dice.choice([*POOLS, "f64", "i64"])) for name in ("rng", "x")}
        for _ in range(dice.choice([1, 3, 14, 40])):
            found = {name: triple() for name, triple in fields.items()}
            states = [struct(**{n: typed(*own[i]) for n, own in found.items()}) for i in range(3)]
            args = [typed(*argument())]
            calls.append(call(len(calls), hook=f"h{hook}", args=args, side={"s": states}))
    r = judge(tmp_path, *calls)
    assert r.result == "DIVERGED" and len(r.findings) == len(r.verdicts.by_field) > 20


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("line", ["{},{},{}", "tick={} body={} {}"])
def test_rows(tmp_path, seed, line):
    dice = random.Random(seed)
    kinds = ["f32", "f64", "f64", "i8", "i64", "i64", "u64", "ptr", "str"]
    fields = {f"rng{n}" if n % 3 else f"x{n}": triples(dice, dice.choice(kinds)) for n in range(14)}
    is_table = "," in line
    runs = [[",".join(["tick", "body", *fields])] * is_table for _ in range(2)]
    for row in range(dice.choice([8, 30, 90])):
        found = {name: triple() for name, triple in fields.items()}
        for side, run in enumerate(runs):
            cells = {
                n: str(own[1 + side * (row > 3)][1]).replace(",", "") for n, own in found.items()
            }
            rest = ",".join(cells.values()) if is_table else " ".join(map("=".join, cells.items()))
            run += [line.format(row // 2, row % 2, rest)] * (row < 4 or dice.random() < 0.97)
    for name, run in zip("ab", runs, strict=True):
        (tmp_path / name).write_text("\n".join(run) + "\n")
    found = dl.compare_rows(tmp_path / "a", tmp_path / "b").findings
    assert len(found) and all(detail.endswith(".") for detail in found.detail)


@pytest.mark.parametrize("sign", [1, -1])
def test_json_integers_beyond_64_bits(tmp_path, sign):
    r = judge(tmp_path, call(0, *(tv("json", sign * (2**64 + n)) for n in (1, 2))))
    assert r.findings.cause.tolist() == ["unknown"]
