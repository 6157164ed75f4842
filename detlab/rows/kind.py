"""Rows, as the registry knows them."""

from detlab.core.kind import IGNORE, SKIP, TOLERANCE, Kind, Option

ROWS = Kind(
    "rows",
    result="detlab.rows.result.comparison:RowComparison",
    compare="detlab:compare_rows",
    options=[
        Option("--tick", "FIELD", "The field that counts time, or 'none'.  [default: a guess]"),
        Option("--key", "FIELD", "Pair rows by tick and this field, in any order.", multiple=True),
        IGNORE,
        SKIP,
        Option("--mask", "REGEX", "Leave out the text that matches.", multiple=True),
        Option("--from-tick", "TICK", "Leave out all that comes before this tick."),
        Option("--from-line", "A,B", "Leave out all that comes before these lines of A and B."),
        Option("--any-order", None, "Let the rows of a tick stand in any order."),
        *TOLERANCE,
    ],
    fallback=True,
    plot="detlab.views.plots.rows:draw",
    explorer="detlab.views.explorers.rows:RowsExplorer",
)
