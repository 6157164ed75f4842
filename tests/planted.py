"""Traces with a planted fault of a known cause, or with pure noise."""

import random
import struct as packing

from logs import call, meta, struct, tv

WIDTHS = {"i16": 16, "u16": 16, "i32": 32, "u32": 32, "i64": 64, "u64": 64}
STEPS = {
    "msvc": ("u32", lambda x: (x * 214013 + 2531011) % 2**32),
    "ansi": ("u32", lambda x: (x * 1103515245 + 12345) % 2**31),
    "borland": ("u32", lambda x: (x * 22695477 + 1) % 2**32),
    "recipes": ("u32", lambda x: (x * 1664525 + 1013904223) % 2**32),
    "minstd": ("i32", lambda x: x * 48271 % (2**31 - 1)),
    "java": ("i64", lambda x: (x * 0x5DEECE66D + 11) % 2**48),
    "splitmix": ("u64", lambda x: (x + 0x9E3779B97F4A7C15) % 2**64),
    "xorshift": (
        "u32",
        lambda x: (y := (z := x ^ x << 13 & 0xFFFFFFFF) ^ z >> 17) ^ y << 5 & 0xFFFFFFFF,
    ),
    "twister": ("i32", lambda x: x % 624 + 1),
}
CAUSES = [
    "stale",
    "offset",
    "scale",
    "sign",
    "bit",
    "truncation",
    "rounding",
    "precision",
    "lag",
    "swap",
    "rng_draws",
]


def single(x, ulps=0):
    bits = packing.unpack("<i", packing.pack("<f", x))[0] + ulps
    return packing.unpack("<f", packing.pack("<i", bits))[0]


def fault(cause, rng):
    """The field's type, and a function from (previous original, other field, x) to three values."""
    kind = rng.choice(list(WIDTHS))
    if cause in ("stale", "offset", "scale", "sign", "lag", "swap", "noise") and rng.random() < 0.3:
        kind = rng.choice(["f32", "f64"])
    if cause == "sign":
        kind = kind.replace("u", "i")
    top = min(rng.choice([100, 5000, 10**6, 2**60]), 2 ** (WIDTHS.get(kind, 24) - 5))

    def fresh():
        return single(rng.uniform(1, top)) if kind[0] == "f" else rng.randrange(1, top)

    if cause == "rng_draws":
        kind, step = STEPS[name := rng.choice(list(STEPS))]
        counts = rng.sample(range(1, 5), 2)

        def drawn(*_):
            states = [rng.randrange(560, 625) if name == "twister" else rng.randrange(1, 2**31 - 1)]
            for _ in range(4):
                states.append(step(states[-1]))
            return states[0], states[counts[0]], states[counts[1]]

        return kind, fresh, drawn
    if cause == "truncation":
        kind, width = rng.choice([("i32", 8), ("u32", 16), ("i32", 16), ("i64", 32), ("u64", 32)])
        half = rng.choice([0, 2 ** (width - 1)]) if kind[0] == "i" else 0
        return (
            kind,
            fresh,
            lambda *_: (0, v := rng.randrange(2 ** (width + 6)), (v + half) % 2**width - half),
        )
    if cause == "rounding":
        mode = rng.choice([int, lambda x: x // 1, lambda x: -(-x // 1)])
        return "i32", fresh, lambda _p, _o, x: (0, round(x), int(mode(x)))
    if cause == "precision":
        return (
            "f32",
            fresh,
            lambda *_: (0, v := single(rng.uniform(1, top)), single(v, rng.choice([-3, -1, 1, 2]))),
        )
    constant, factor = rng.choice([1, 2, 7, 16, 100]), rng.choice([2, 3, 10, 0.5])
    mask = sum(1 << b for b in rng.sample(range(top.bit_length() - 1), rng.choice([1, 1, 2])))
    spread = rng.choice([None, None, 3, 10])
    wrong = {
        "stale": lambda before, v, previous, other: before,
        "offset": lambda before, v, previous, other: v + constant,
        "scale": lambda before, v, previous, other: (
            v * factor if kind[0] == "f" else v * int(factor * 2) // 2
        ),
        "sign": lambda before, v, previous, other: -v,
        "bit": lambda before, v, previous, other: v ^ mask,
        "lag": lambda before, v, previous, other: v if previous is None else previous,
        "swap": lambda before, v, previous, other: other,
        "noise": lambda before, v, previous, other: (
            fresh() if spread is None else abs(v + rng.randint(-spread, spread))
        ),
    }[cause]
    return (
        kind,
        fresh,
        lambda previous, other, x: (b := fresh(), v := fresh(), wrong(b, v, previous, other)),
    )


def planted(cause, seed, faulty, rule=None):
    """About `faulty` calls are wrong at side.s.after.v.value: those that `rule` picks, or any."""
    rng = random.Random(f"{cause}{seed}")
    kind, fresh, values = fault(cause, rng)
    share, extra = rng.choice([0.2, 0.5, 1.0]), rng.choice([0, 3, 12])
    records, previous, wrong = [meta()], None, 0
    while wrong < faulty:
        level, x, other = rng.randrange(100), rng.uniform(-500, 500), fresh()
        before, orig, ours = values(previous, other, x)
        if not (rule(level) if rule else rng.random() < share):
            ours = orig
        wrong += ours != orig
        noise = {f"n{i}": tv("i32", rng.randrange(10 ** (1 + i % 5))) for i in range(extra)}
        partner = kind if cause == "swap" else "f64"
        sides = zip(
            (before, orig, ours),
            (other, other, orig if cause == "swap" and ours != orig else other),
            strict=True,
        )
        states = [struct(value=tv(kind, v), other=tv(partner, o), **noise) for v, o in sides]
        args = [tv("i32", level, "level"), tv("f64", x, "x")]
        records.append(call(len(records), args=args, side={"s": states}))
        previous = orig
    return records
