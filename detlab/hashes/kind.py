"""Hash streams, as the registry knows them."""

from detlab.core.kind import SCHEDULER, SKIP, Kind, Option

READING = [
    Option(
        "--pattern",
        "REGEX",
        "Pick lines out of a log: group 'tick', and a group per channel.",
        selects=True,
    ),
    Option("--tick-base", "10|16", "The base of the tick numbers.  [default: 10]", int),
    Option("--repeats", "last", "Keep the last value of a repeated tick, as after a rollback."),
    Option("--channels", "A,B", "Compare only these columns."),
    SKIP,
    Option("--allow-gaps", None, "Let runs with holes pass."),
    Option("--every-tick", None, "Count any tick that one run lacks as a difference."),
]

HASHES = Kind(
    "hashes",
    result="detlab.hashes.comparison:HashComparison",
    compare="detlab:compare_hashes",
    help="Compare per-tick hash streams.\n\n"
    "Give two or more files, one combined file, or an export.",
    usage="A B [C ...]",
    inputs=None,
    options=[*READING, SCHEDULER],
    detect=lambda peek: peek.entries is None,
    plot="detlab.views.plots.hashes:draw",
    explorer="detlab.views.explorers.hashes:HashExplorer",
)
