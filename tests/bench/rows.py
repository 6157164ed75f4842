"""`detlab diff` beside Polars and GNU diff, and how its time and memory grow."""

from functools import partial

from harness import arguments, fresh, run_parts, side_by_side, whole_process, workload

IMPORTS = "import pandas, pyarrow.compute, detlab as dl; dl.compare_rows"


def race(options, name, theirs, ours):
    other, own = side_by_side(options.runs, theirs, ours)
    print(f"{name:<34}{own:6.2f} s against {other:6.2f} s, {other / own:5.2f}x", flush=True)


def states(options):
    files = workload(options, "states")
    polars = partial(fresh, "import rival, polars", f"rival.states_polars(*{files!r})")
    for name, given in (("guessed", ""), ("given", "tick='tick', key='id'")):
        ours = partial(fresh, IMPORTS, f"len(dl.compare_rows(*{files!r}, {given}).diffs)")
        race(options, f".diffs, with the key {name}", polars, ours)


def log(options):
    files = workload(options, "log")
    gnu = partial(fresh, "import rival", f"rival.log_diff(*{files!r}) > 0")
    race(options, ".onset", gnu, partial(fresh, IMPORTS, f"bool(dl.compare(*{files!r}).onset)"))
    command = partial(whole_process, "-m", "detlab", "diff", *files)
    race(options, "the command", partial(whole_process, "rival.py", "log-diff", *files), command)


def growth(options):
    """With another seed for B, the two inputs have nothing in common but their shape."""
    peak = "int(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]) * 1024"
    for shape in ("states", "log"):
        for mb in (options.mb, options.mb * 10):
            a, b = workload(options, shape, mb)
            options.seed += 1
            _, other = workload(options, shape, mb)
            options.seed -= 1
            for name, pair in (("as made", [a, b]), ("unrelated", [a, other])):
                seconds, most = fresh(IMPORTS, f"[dl.compare_rows(*{pair!r}).diffs, {peak}][1]")
                print(
                    f"{shape:<7}{mb:6g} MB, {name:<10}{seconds:6.1f} s{most / 1e6:7.0f} MB",
                    flush=True,
                )


if __name__ == "__main__":
    run_parts(arguments(__doc__, 200), states, log, growth)
