"""detlab beside what an engineer would run instead, through the API and through the command."""

from functools import partial

from harness import IMPORTS, arguments, fresh, run_parts, side_by_side, whole_process, workload


def race(options, name, files, rival, library, expression, command):
    theirs = partial(fresh, f"import rival, {library}", f"rival.RIVALS[{rival!r}](*{files!r})")
    api = side_by_side(options.runs, theirs, partial(fresh, IMPORTS, expression))
    whole = side_by_side(
        options.runs,
        partial(whole_process, "rival.py", rival, *files),
        partial(whole_process, "-m", "detlab", *command, *files),
    )
    cells = (
        f"{ours:6.2f} s against {other:6.2f} s, {other / ours:5.2f}x"
        for other, ours in (api, whole)
    )
    print(f"{name:<8}{rival:<15}API {next(cells)}   command {next(cells)}", flush=True)


def trace_race(shape):
    def part(options):
        files, replay = workload(options, shape), shape == "replay"
        compare = f"dl.{'replay' if replay else 'compare_trace'}(*{files!r})"
        expression = f"[(r := {compare}).diffs, r.verdicts.total.diverged][1]"
        command = ["trace", *["--replay"] * replay]
        race(options, shape, files, "replay" if replay else "script", "orjson", expression, command)

    part.__name__ = shape
    return part


def hashes(options):
    files = workload(options, "hashes", options.mb * 0.4)
    expression = f"int(dl.compare_hashes(*{files!r}).spans.ticks.sum())"
    for library in ("polars", "pandas"):
        race(options, "hashes", files, f"hashes-{library}", library, expression, ["hashes"])


def startup(options):
    (log,) = workload(options, "many", 0.06)
    pandas, ours = side_by_side(
        3 * options.runs,
        partial(whole_process, "-c", "import pandas"),
        partial(whole_process, "-m", "detlab", "trace", log),
    )
    print(f"50 calls: {ours:.3f} s, {ours / pandas:.2f} times importing pandas")


def memory(options):
    peak = "int(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]) * 1024"
    sizes, peaks = (options.mb, options.mb * 10), []
    for mb in sizes:
        (log,) = workload(options, "many", mb)
        seconds, most = fresh(IMPORTS, f"[dl.compare_trace({log!r}).diffs, {peak}][1]")
        peaks.append(most / 1e6)
        print(f"{mb:g} MB: {seconds:.1f} s, with a peak of {peaks[-1]:.0f} MB")
    print(f"{(peaks[1] - peaks[0]) / (sizes[1] - sizes[0]):.2f} byte for each byte of log")


if __name__ == "__main__":
    races = map(trace_race, ["many", "wide", "noisy", "broken", "ragged", "replay"])
    run_parts(arguments(__doc__, 500), *races, hashes, startup, memory)
