"""Every kind of input through every interface: small, at its usual size, and at ten times that.

Each figure is one run. The API's steps follow each other in one fresh process, after imports.
`--mb` scales all the sizes, in percent.
"""

import json
import random
import resource
import tempfile
import time
from pathlib import Path

from harness import arguments, fresh, whole_process, workload

SCALES = {"small": 1 / 2000, "usual": 1, "tenfold": 10}
STEPS = ["summary", "diffs", "explorer", "export", "load", "report"]


def made(shape):
    return lambda options, mb: workload(options, shape, mb)


def unrelated(shape):
    def files(options, mb):
        other = type(options)(**vars(options) | {"seed": options.seed + 1})
        return [workload(options, shape, mb)[0], workload(other, shape, mb)[1]]

    return files


def written(record):
    """Two JSONL files of `record(number, random value)`. B has one more draw at 70 %."""

    def files(options, mb):
        count = int(mb * 5e5 / len(json.dumps(record(10**5, 10**9), separators=(",", ":"))))
        paths = [options.data / f"{record.__name__}-{mb:g}-{options.seed}.{s}.jsonl" for s in "ab"]
        for extra, path in enumerate(paths if not paths[1].exists() else []):
            dice = random.Random(options.seed)
            numbers = [*range(count * 7 // 10 + extra), *range(count * 7 // 10, count)]
            with path.open("w") as file:
                for position, number in enumerate(numbers):
                    line = record(number, dice.getrandbits(31))
                    line["call_id" if "hook" in line else "sequence"] = position
                    file.write(json.dumps(line, separators=(",", ":")) + "\n")
        return list(map(str, paths))

    return files


def draw(number, value):
    where = {"ts": number, "hook": "Random", "mode": "trace", "thread": 1, "tick": number // 40}
    values = {"args": [{"t": "i32", "v": number % 7, "n": "kind"}], "ret": {"t": "u32", "v": value}}
    return where | values | {"side": {}, "caller": f"Think{number * number % 23}+0x1c"}


def event(number, value):
    where = {"tick": number // 4, "kind": f"input.{number % 3}", "machine": "box", "actor": None}
    return where | {"data": {"command": f"echo {number}", "pid": number, "flags": [True, None]}}


# The files, their usual size in MB, the function and the command.
INPUTS = {
    "many": (made("many"), 500, "compare_trace", ["trace"]),
    "replay": (made("replay"), 500, "replay", ["trace", "--replay"]),
    "hashes": (made("hashes"), 200, "compare_hashes", ["hashes"]),
    "states": (made("states"), 200, "compare", ["diff"]),
    "log": (made("log"), 200, "compare", ["diff"]),
    "unrelated-states": (unrelated("states"), 200, "compare", ["diff"]),
    "unrelated-log": (unrelated("log"), 200, "compare", ["diff"]),
    "calls": (written(draw), 50, "compare", ["diff"]),
    "events": (written(event), 50, "compare", ["diff"]),
}


def through_the_api(function, files):
    """Seconds for each of `STEPS`, and the peak of memory in GB after the first and the last."""
    import detlab as dl

    def timed(step):
        start = time.perf_counter()
        value = step()
        seconds.append(time.perf_counter() - start)
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6)
        return value

    seconds, peaks = [], []
    with tempfile.TemporaryDirectory() as name:
        export, report = Path(name, "export"), Path(name, "run.html")
        result, _ = timed(lambda: ((own := getattr(dl, function)(*files)), repr(own)))
        timed(lambda: result.spans if function == "compare_hashes" else result.diffs)
        timed(lambda: result.explore().widget.html)
        timed(lambda: result.to_parquet(export))
        timed(lambda: repr(dl.load(export)))
        timed(lambda: result.report(report))
    return seconds, [peaks[0], peaks[-1]]


def main(options):
    imports = "import interfaces, pandas, pyarrow.compute, anywidget, matplotlib.figure, nbconvert"
    print(f"{'':<18}{'MB':>7}", *(f"{name:>8}" for name in ["command", *STEPS, "GB", "GB"]))
    for name, (files_of, usual, function, command) in INPUTS.items():
        for scale, factor in SCALES.items():
            chosen = [INPUTS.keys() & options.only, SCALES.keys() & options.only]
            if any(
                names and own not in names for names, own in zip(chosen, (name, scale), strict=True)
            ):
                continue
            files = files_of(options, mb := usual * factor * options.mb / 100)
            whole = whole_process("-m", "detlab", *command, *files)[0]
            api = fresh(imports, f"interfaces.through_the_api({function!r}, {files!r})")[1]
            figures = (f"{figure:8.2f}" for figure in [whole, *api[0], *api[1]])
            print(f"{name:<18}{mb:7g}", *figures, flush=True)


if __name__ == "__main__":
    main(arguments(__doc__, 100))
