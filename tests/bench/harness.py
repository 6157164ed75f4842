"""Timing in fresh processes, and the inputs that the benchmarks share."""

import argparse
import compileall
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

HERE = Path(__file__).parent
IMPORTS = "import pandas, pyarrow.compute, detlab as dl; dl.compare_trace, dl.compare_hashes"


def arguments(description, mb):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("only", nargs="*", help="the parts to run; all by default")
    parser.add_argument("--mb", type=float, default=mb, help="the size of a large input")
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--runs", type=int, default=5, help="the median of this many is shown")
    parser.add_argument("--data", type=Path, default=Path(tempfile.gettempdir(), "detlab-bench"))
    options = parser.parse_args()
    options.data.mkdir(exist_ok=True)
    compileall.compile_dir(HERE.parent.parent / "detlab", quiet=1)  # as an install would
    return options


def workload(options, shape, mb=None):
    """The files of one shape from workloads.py. They are kept for the next run."""
    mb = mb or options.mb
    out = options.data / f"{shape}-{mb:g}-{options.seed}.jsonl"
    pairs = {name: [".a.txt", ".b.txt"] for name in ("hashes", "states", "log")}
    suffixes = (pairs | {"replay": ["", ".impl.jsonl"]}).get(shape, [""])
    files = [f"{out}{suffix}" for suffix in suffixes]
    if not Path(files[-1]).exists():
        sizes = [f"--mb={mb}", f"--seed={options.seed}"]
        subprocess.run([sys.executable, HERE / "workloads.py", shape, out, *sizes], check=True)
        if os.name == "posix":
            os.sync()  # or writing them back would take a core from the first timings
    for file in files:
        with open(file, "rb") as stream:
            while stream.read(1 << 20):  # into the page cache
                pass
    return files


def fresh(imports, expression):
    """Seconds for the expression in a new process, after its imports; and its value."""
    script = (
        f"import json, time\n{imports}\nstart = time.perf_counter()\nvalue = {expression}\n"
        "print(json.dumps([time.perf_counter() - start, value]))"
    )
    run = subprocess.run(
        [sys.executable, "-c", script], cwd=HERE, stdout=subprocess.PIPE, check=True
    )
    return json.loads(run.stdout)


def whole_process(*command):
    start = time.perf_counter()
    run = subprocess.run([sys.executable, *map(str, command)], cwd=HERE, stdout=subprocess.DEVNULL)
    assert run.returncode in (0, 1), command
    return time.perf_counter() - start, None


def side_by_side(runs, *contenders: Callable[[], tuple]):
    """Each one's median seconds. They take turns, and must give the same answer."""
    rounds = [[contender() for contender in contenders] for _ in range(runs)]
    assert len({json.dumps(answer) for results in rounds for _, answer in results}) == 1, rounds
    return [statistics.median(seconds for seconds, _ in own) for own in zip(*rounds, strict=True)]


@contextmanager
def timed(name) -> Iterator[None]:
    start = time.perf_counter()
    yield
    print(f"{name:<58}{time.perf_counter() - start:9.3f} s", flush=True)


def run_parts(options, *parts):
    for part in parts:
        if not options.only or part.__name__ in options.only:
            print(f"\n{part.__name__}", flush=True)
            part(options)
