"""Builders for small traces and hash streams."""

import hashlib
import json

import detlab as dl


def tv(kind, value, name=None):
    return {"t": kind, "v": value} | ({"n": name} if name else {})


def i32(value, name=None):
    return tv("i32", value, name)


def struct(**fields):
    return tv("struct", fields)


def blob(data, inline=True):
    value = {"t": "bytes", "n": len(data), "sha256": hashlib.sha256(data).hexdigest()}
    return value | ({"hex": data.hex()} if inline else {"head": data[:32].hex()})


SAME = object()


def call(call_id, ret=None, ours=SAME, *, hook="H", mode="compare", args=(), side=None, **more):
    """`side` maps a name to (before, original, ours)."""
    side = side or {}
    record = {"ts": call_id % 10**9, "hook": hook, "mode": mode, "call_id": call_id, "thread": 1}
    record |= {"args": list(args), "ret": ret}
    record["side"] = {name: {"before": v[0], "after": v[1]} for name, v in side.items()}
    if mode == "compare":
        afters = {name: {"after": v[2]} for name, v in side.items()}
        record["ours"] = {"ret": ret if ours is SAME else ours, "side": afters}
    return record | more


def guarded(*spans, n=None, guard="player"):
    hits = [{"region": guard, "off": off, "len": length} for off, length in spans]
    return {"guards": [guard], "undeclared": hits, "n": len(hits) if n is None else n}


def meta(**hooks):
    return {"meta": {"format": 1, "hooks": hooks}}


def write(path, *records):
    lines = (r if isinstance(r, str) else json.dumps(r, separators=(",", ":")) for r in records)
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8", newline="")
    return path


def judge(folder, *records, **options):
    return dl.compare_trace(write(folder / "log.jsonl", *records), **options)


def diffs(r):
    return [(d["call_id"], d["path"], d["why"]) for d in r.arrow("diffs").to_pylist()]


def digest(tick, salt=""):
    return hashlib.sha256(f"{tick}{salt}".encode()).hexdigest()[:16]


def stream(path, ticks, wrong=(), line="{tick} {hash}\n", head="", tail=""):
    lines = (line.format(tick=t, hash=digest(t, "x" * (t in wrong))) for t in ticks)
    path.write_text(head + "".join(lines) + tail, encoding="utf-8", newline="")
    return path


def assert_same_tables(a, b, skip=()):
    for name in a.table_names():
        if name not in skip:
            x, y = a.arrow(name), b.arrow(name)
            assert x.schema == y.schema, name
            assert repr(x.to_pylist()) == repr(y.to_pylist()), name  # repr, so that nan equals nan
