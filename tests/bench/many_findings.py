"""The time that findings take: when there are thousands, and for the summary of a large log."""

import random
import sys
import time
from pathlib import Path

from harness import arguments, run_parts, side_by_side, whole_process, workload

sys.path.insert(0, str(Path(__file__).parent.parent))
from logs import call, i32, struct, write

import detlab as dl
from detlab.explain.findings import find


def fields_and_arguments(options):
    """40 calls, in which every field differs; then each in calls of its own."""
    dice = random.Random(options.seed)
    for share in 1, 0.5:
        for width in 250, 2500, 5000:
            calls = []
            for number in range(40):
                orig = {f"f{i}": i32(dice.randrange(1000)) for i in range(width)}
                ours = {
                    f: i32(-1 - dice.randrange(999)) if dice.random() < share else v
                    for f, v in orig.items()
                }
                args = [i32(dice.randrange(1000), f"a{i}") for i in range(width)]
                calls.append(call(number, struct(**orig), struct(**ours), args=args))
            log = write(options.data / "fields.jsonl", *calls)
            with_and_without_json(options, f"{width:,} fields, {share:.0%} differing", log)


def distinct_paths(options):
    """50,000 paths: in one call, in three, and each in a call of its own."""
    dice = random.Random(options.seed)

    def record(number, names):
        states = (struct(**{f"f{n}": i32(dice.randrange(10**6)) for n in names}) for _ in range(3))
        return call(number, side={"s": list(states)})

    for name, calls in {
        "1 call": [record(0, range(50_000))],
        "3 calls": [record(number, range(50_000)) for number in range(3)],
        "50,000 calls": [record(number, [number]) for number in range(50_000)],
    }.items():
        with_and_without_json(options, name, write(options.data / "paths.jsonl", *calls))


def with_and_without_json(options, name, log):
    command = "-m", "detlab", "trace", log
    plain, full = side_by_side(
        options.runs,
        lambda: whole_process(*command),
        lambda: whole_process(*command, "--json-out", options.data / "out.json"),
    )
    size = log.stat().st_size / 1e6
    print(f"{name:<32}{size:5.1f} MB {plain:6.2f} s, with --json-out {full:6.2f} s", flush=True)


def summary(options):
    """The findings that a summary shows."""
    for shape in "many", "ragged":
        r = dl.compare_trace(*workload(options, shape))
        start = time.perf_counter()
        find(r.verdicts, r.context, 10)
        print(f"{shape:<32}{time.perf_counter() - start:6.3f} s")


if __name__ == "__main__":
    run_parts(arguments(__doc__, 500), fields_and_arguments, distinct_paths, summary)
