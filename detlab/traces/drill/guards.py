"""Where the guards caught undeclared writes."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from detlab.core.arrays import Array
from detlab.core.drill import Listing
from detlab.traces.result.comparison import TraceComparison
from detlab.traces.result.coverage import Span, span_text


class GuardStrip(NamedTuple):
    hook: str
    guard: str
    writer: str
    spans: Counter[Span] | None
    """None where this side was not watched."""


class Write(NamedTuple):
    hook: str
    guard: str
    start: int
    stop: int

    def __str__(self) -> str:
        return span_text(self.guard, self.start, self.stop)


def guard_strips(r: TraceComparison) -> list[GuardStrip]:
    """Both sides of every guard that caught something."""
    return [
        GuardStrip(hook, name, writer, spans)
        for hook, coverage in r.hook_coverage.items()
        for name, guard in coverage.guards.items()
        if guard.original or guard.ours
        for writer, spans in guard.sides().items()
    ]


def writes(r: TraceComparison) -> list[Write]:
    return [Write(hook, *span) for hook, own in r.hook_coverage.items() for span in own.hit]


def write_listing(r: TraceComparison) -> Listing:
    """Its items are positions in `writes`."""
    rows = {}
    for item, write in enumerate(writes(r)):
        sides = r.hook_coverage[write.hook].guards[write.guard].sides().values()
        times = ("not watched" if s is None else s[write.start, write.stop] for s in sides)
        rows[item] = [write.hook, str(write), *times, r.options.layout.name_span(*write[1:])]
    watched = r.verdicts.total.guarded_calls
    empty = "The guards caught no undeclared write." if watched else "No guard watched a call."
    header = ["hook", "bytes", "by the original", "by ours", "field"]
    return Listing.of("Undeclared writes: click one for its calls", header, rows, empty=empty)


def writing_calls(r: TraceComparison, write: Write) -> Array:
    evidence, hits = r.evidence, r.evidence.facts.hits
    chosen = hits.guard == evidence.facts.guards.index(write.guard)
    chosen &= (hits.off == write.start) & (hits.len == write.stop - write.start)
    chosen &= evidence.hook_of[hits.row] == evidence.hooks.index(write.hook)
    return np.unique(hits.row[chosen])
