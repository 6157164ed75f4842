"""Times every other public call, small and large, and on shapes that the workloads lack."""

import difflib
import gzip
import json
import random
import shutil
import sys
import tempfile
import time
from pathlib import Path

import deepdiff
import numpy as np
from harness import arguments, run_parts, timed, whole_process, workload

import detlab as dl
from detlab import record

sys.path.insert(0, str(Path(__file__).parent.parent))
from logs import call, guarded, i32, meta, struct, tv, write

SCRATCH = Path(tempfile.mkdtemp(prefix="detlab-bench-"))


def outputs(options):
    for shape, mb in (("many", 0.06), ("many", options.mb), ("broken", options.mb)):
        (log,), name = workload(options, shape, mb), f"{shape} {mb:g} MB"
        with timed(f"{name}: compare, to .diffs"):
            r = dl.compare_trace(log)
            r.arrow("diffs")
        with timed(f"{name}: findings"):
            r.arrow("findings")
        with timed(f"{name}: summary, JSON and plot"):
            repr(r), r.to_dict(), r.plot()._repr_png_()
        with timed(f"{name}: values_at one hook and path"):
            r.values_at("ret", hook="Sim::Fleet::Move")
        with timed(f"{name}: export, values included"):
            r.to_parquet(SCRATCH / "export")
        with timed(f"{name}: load"):
            repr(dl.load(SCRATCH / "export"))
        with timed(f"{name}: report"):
            size = r.report(SCRATCH / "report.html").stat().st_size
        print(f"  the report takes {size / 1e3:.0f} kB")
    with timed(f"{name}: values"):
        r.arrow("values")


def tolerance(options):
    r = dl.compare_trace(*workload(options, "noisy", 363))
    with timed(f"with_tolerance on {r.verdicts.total.tolerated:,} floats"):
        assert r.with_tolerance(ftol=3, ftol_kind="ulp").result == "DIVERGED"
    with timed("  tighter, so that half of them fail"):
        assert r.with_tolerance(ftol=1, ftol_kind="ulp").result == "DIVERGED"


def history(options):
    export = dl.compare_trace(*workload(options, "broken", 0.06)).to_parquet(SCRATCH / "one")
    for run in range(1000):
        shutil.copytree(export, SCRATCH / "store" / str(run))
    with timed("1,000 runs"):
        repr(dl.history(SCRATCH / "store"))


def event_logs(options):
    def log(name, numbers):
        kinds = ["terminal.input", "agent.action", "network.send"]
        events = (
            {"sequence": i, "tick": n // 4, "kind": kinds[n % 3], "machine": "box", "actor": None}
            | {"data": {"command": f"echo {n}", "pid": n, "flags": [True, None]}}
            for i, n in enumerate(numbers)
        )
        return write(SCRATCH / name, *events)

    for size in (20_000, 1_000_000):
        edited = [n + size * (n % (size // 4) == 99) for n in range(size) if n % (size // 5) != 7]
        a, b = log("a.jsonl", range(size)), log("b.jsonl", edited)
        with timed(f"{size:,} events, 9 edits: align"):
            e = dl.compare_events(a, b)
        assert (e.changed, e.deleted) == (4, 5)
        with timed("  summary, with both chain hashes"):
            repr(e)
        with timed("  json and difflib"):
            keys = [[json.dumps(json.loads(x) | {"sequence": 0}) for x in p.open()] for p in (a, b)]
            difflib.SequenceMatcher(None, *keys).get_opcodes()
    for name, numbers in {
        "unrelated": range(size, 2 * size),
        "shuffled": random.sample(range(size), size),
    }.items():
        b = log("b.jsonl", numbers)
        with timed(f"{size:,} events, {name}: align"):
            dl.compare_events(a, b)


def snapshots(options):
    def snapshot(name, size, wrong):
        files = {
            f"/f{n}": {"mode": n, "size": n * 2**40, "body": "x" * 30, "tags": [n == wrong, 1.5]}
            for n in range(size)
        }
        return write(SCRATCH / name, {"kernel": {"state": {"computers": {"box": {"fs": files}}}}})

    for size in (5_000, 900_000):
        a, b = snapshot("a.json", size, -1), snapshot("b.json", size, size // 2)
        with timed(f"two of {a.stat().st_size / 1e6:.1f} MB: compare"):
            assert len(dl.compare_snapshots(a, b).arrow("diffs")) == 1
        with timed("  json.load of both"):
            loaded = [json.loads(path.read_bytes()) for path in (a, b)]
        if size < 10_000:
            with timed("  DeepDiff, once loaded"):
                deepdiff.DeepDiff(*loaded)


def hash_shapes(options):
    values = np.random.default_rng(options.seed).integers(0, 2**63, 2_000_000).tolist()
    shapes = {
        "plain": ("{} {:016x}\n", {}),
        "quoted CSV, unpadded": ('"{}","0x{:X}"\r\n', {}),
        "a stray print after each": ("{} {:016x}\nsaved the map\n", {}),
        "--pattern": (
            "[12:00] sync f={} crc={:016X}\n",
            {"pattern": r"f=(?P<tick>\d+) crc=(?P<c>\w+)"},
        ),
    }
    a, b = SCRATCH / "a.txt", SCRATCH / "b.txt"
    for name, (line, chosen) in shapes.items():
        a.write_text("".join(line.format(t, v) for t, v in enumerate(values)))
        b.write_text("".join(line.format(t, v ^ t & 1) for t, v in enumerate(values)))
        with timed(f"2,000,000 ticks, every other differs: {name}"):
            h = dl.compare_hashes(a, b, **chosen)
            assert len(h.spans) == len(values) // 2
    with timed("  summary and plot"):
        repr(h), h.plot()._repr_png_()
    with timed("  JSON"):
        json.dumps(h.to_dict())
    with timed("  export"):
        h.to_parquet(SCRATCH / "export")
    frames = [dl.read_hashes(path, **chosen) for path in (a, b)]
    with timed("  from DataFrames"):
        dl.compare_hashes(*frames)


def trace_shapes(options):
    rng = random.Random(options.seed)
    floats = [rng.uniform(0, 1e6) for _ in range(200_000)]
    tree = {f"k{n}": {"a": [n, 1.5, "text"]} for n in range(200_000)}
    shapes = {
        "5,000 diverging hooks": lambda: (
            call(
                n,
                i32(n),
                i32(n + rng.randrange(2) * 77),
                hook=f"H{n % 5000}",
                args=[i32(rng.randrange(99), "x")],
            )
            for n in range(200_000)
        ),
        "a set of 200,000 floats, under tolerance": lambda: [
            meta(H={"ftol": 1e-3}),
            call(
                0,
                *(
                    tv("set", [tv("f64", x + e) for x in order])
                    for e, order in ((0, floats), (1e-4, [-1, *floats[:0:-1]]))
                ),
            ),
        ],
        "100,000 reordered sets of 4": lambda: (
            call(
                n,
                *(
                    tv("set", [struct(id=i32(i + n)) for i in order])
                    for order in ((1, 2, 3, 4), (4, 3, 2, 1))
                ),
            )
            for n in range(100_000)
        ),
        "json values of 6 MB": lambda: (
            call(n, tv("json", tree), tv("json", tree | {"k7": n})) for n in range(5)
        ),
        "200,000 differing strings": lambda: (
            call(n, tv("str", f"a{n}"), tv("str", f"b{n}")) for n in range(200_000)
        ),
        "200,000 lines with an unknown key": lambda: (
            call(n, i32(1), frame=n) for n in range(200_000)
        ),
        "a million invalid lines": lambda: (f"{{line {n}" for n in range(1_000_000)),
    }
    for name, records in shapes.items():
        log = write(SCRATCH / "shape.jsonl", *records())
        with timed(f"{name} ({log.stat().st_size / 1e6:.0f} MB)"):
            r = dl.compare_trace(log)
            r.arrow("diffs")
        with timed("  summary"):
            repr(r)
    (plain,) = workload(options, "many", 100)
    (packed := SCRATCH / "many.jsonl.gz").write_bytes(gzip.compress(Path(plain).read_bytes(), 1))
    for name, log in (("plain", plain), ("gzip", packed)):
        with timed(f"many 100 MB, {name}"):
            dl.compare_trace(log)


def layouts(options):
    hit = guarded((4, 4), guard="S0")
    log = write(SCRATCH / "guarded.jsonl", call(0, i32(1), coverage=hit))
    members = "".join(f"int n{i}; float f{i}[3]; void *p{i}; " for i in range(8))
    for size in (5, 1_000, 10_000):
        header = SCRATCH / "game.h"
        header.write_text("".join(f"struct S{n} {{ {members}}};\n" for n in range(size)))
        with timed(f"a header of {size:,} structs: API"):
            assert "f0" in repr(dl.compare_trace(log, layout=header, abi="win32"))
        with timed("  command"):
            whole_process("-m", "detlab", "trace", log, "--layout", header, "--abi", "win32")


def recorder(options):
    def step(state, amount):
        state[0] = amount
        return amount

    kinds = {
        "no region": {},
        "a region and a guard": dict.fromkeys(["regions", "guards"], lambda state, _: {"s": state}),
    }
    for mode in ("trace", "compare"):
        for name, watched in kinds.items():
            with record.Recorder(SCRATCH / "calls.jsonl", mode=mode) as log:
                hook = log.hook("H", step, step, coverage=record.complete(""), **watched)
                state, start = bytearray(64), time.perf_counter()
                for n in range(20_000):
                    hook(state, n % 256)
            print(f"{mode}, {name}: {(time.perf_counter() - start) / 20_000 * 1e6:.0f} us a call")
    with timed("detlab check --scenario=synthetic --ticks=65536"):
        whole_process("-m", "detlab", "check", "--scenario=synthetic", "--ticks=65536")


if __name__ == "__main__":
    import pandas  # noqa: F401  (imports are not timed)

    parts = outputs, tolerance, history, event_logs, snapshots, hash_shapes, trace_shapes
    try:
        run_parts(arguments(__doc__, 500), *parts, layouts, recorder)
    finally:
        shutil.rmtree(SCRATCH)
