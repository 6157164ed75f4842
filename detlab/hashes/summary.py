"""What a hash comparison says: verdict, where to look, and what was not checked."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from detlab.core.summary import NOT_CHECKED, Section, Summary, arrow_section, table_section
from detlab.core.text import count, listing

if TYPE_CHECKING:
    from detlab.hashes.comparison import HashComparison


def hash_summary(h: HashComparison, rows: int) -> Summary:
    sections = [
        Section("Where to look", list(_leads(h, rows))),
        _first_hashes(h, rows),
        arrow_section("Spans that differ", h.arrow("spans"), rows, ".spans"),
        arrow_section("Channels", h.arrow("channels"), rows, ".channels")
        if h.aligned.channels[1:]
        else None,
        _runs(h, rows),
        Section(NOT_CHECKED, list(_not_checked(h))),
    ]
    return Summary(h.result, _headline(h), list(filter(None, sections)))


def _headline(h: HashComparison) -> str:
    compared = count(h.compared_ticks, "compared tick")
    unchecked = f"; {h.unchecked_ticks:,} not checked" if h.unchecked_ticks else ""
    if h.first_diff_tick is None:
        lost = ", but some data is lost" if h.result == "INCOMPLETE" else ""
        return f"{len(h.names)} runs agree on {compared}{lost}{unchecked}."
    agreed = h.last_agreed_tick
    before = "with no agreed tick before it" if agreed is None else f"last agreed at tick {agreed}"
    what = "first difference" if h.first_diff_tick == h.first_hash_diff_tick else "a run ends early"
    return (
        f"{what} at tick {h.first_diff_tick}, {before}. "
        f"{h.diverged_ticks:,} of {compared} differ{unchecked}."
    )


def _leads(h: HashComparison, rows: int) -> Iterator[str]:
    first, agreed = h.first_diff_tick, h.last_agreed_tick
    if first is None:
        return
    if agreed is not None and first - agreed > 1:
        yield f"The onset lies after tick {agreed} and at or before tick {first}."
    if len(h.names) > 2:
        named = [listing([h.names[run] for run in group], rows) for group in h.groups]
        if len(h.groups) == 2 and len(h.groups[1]) == 1:
            yield f"The odd one out is {named[1]}. These agree: {named[0]}."
        else:
            yield f"Groups of runs that agree: {listing([f'[{group}]' for group in named], rows)}."
    if h.aligned.channels[1:] and h.diverged_ticks:
        channels = h.arrow("channels").to_pylist()
        earliest = [
            c["channel"] for c in channels if c["first_diff_tick"] == h.first_hash_diff_tick
        ]
        yield f"First to differ: {listing(earliest, rows)}."
    for run, tick in list(h.early_ends.items())[:rows]:
        yield f"{h.names[run]} ends early: it has no tick {tick}, and another run goes on."
    if h.shift is not None:
        yield (
            f"{h.names[1]} is {h.names[0]} shifted by {h.shift:+} ticks: "
            "one may count from another start, or hash at another point of the tick."
        )
    if h.diverged_ticks:
        healed = h.aligned.healed_at >= 0
        if healed[-1]:
            yield "The runs agree again in the end, so the cause may lie in passing state."
        else:
            start = h.aligned.ticks[h.aligned.spans[0][-1]]
            yield f"From tick {start} on, they are not seen to agree again."


def _first_hashes(h: HashComparison, rows: int) -> Section | None:
    if (tick := h.first_hash_diff_tick) is None:
        return None
    position = int(h.aligned.ticks.searchsorted(tick))
    (found,) = h.ticks_at(slice(position, position + 1)).to_pylist()
    pairs = zip(h.aligned.channels, h.aligned.differs, strict=True)
    differing = {name for name, differs in pairs if differs[position]}
    cells = [
        [name, h.names[run], found[column]]
        for (run, name), column in h.hash_columns.items()
        if name in differing
    ]
    header, title = ["channel", "run", "hash"], f"Hashes at tick {tick}"
    return table_section(title, header, cells, total=len(cells), most=rows, where=".ticks")


def _runs(h: HashComparison, rows: int) -> Section:
    header = ["run", "first tick", "last tick", "stride", "compared", "gaps", "skipped lines"]
    cells = (
        [name, int(run.ticks[0]), int(run.ticks[-1]), run.stride, shared, run.gaps, run.skipped]
        for name, run, shared in zip(h.names, h.streams, h.shared, strict=True)
    )
    return table_section("Runs", header, cells, total=len(h.names), most=rows, where=".runs")


def _not_checked(h: HashComparison) -> Iterator[str]:
    allowed = " (allowed by --allow-gaps)" if h.options.get("allow_gaps") else ""
    for position, (name, run) in enumerate(zip(h.names, h.streams, strict=True)):
        if run.cut_off_line:
            yield f"{name} line {run.cut_off_line} is cut off, and was dropped"
        if len(holes := h.holes[position]):
            which = listing(list(map(str, holes[:5].tolist()))) + ", ..." * (len(holes) > 5)
            yield f"{name} lacks {count(len(holes), 'tick')} that it should have: {which}{allowed}"
        if position in h.barely_compared:
            share = f"{h.shared[position]:,} of {len(run.ticks):,}"
            yield f"only {share} ticks of {name} meet another run{allowed}"
        if alone := len(run.ticks) - h.shared[position]:
            yield f"{count(alone, 'tick')} that only {name} has{_why_alone(h, position)}"
        if run.gaps:
            yield f"{count(run.gaps, 'gap')} in {name}, wider than its stride of {run.stride}"
        if run.skipped:
            lines = count(run.skipped, "line")
            yield f"{lines} of {name} skipped as not data, first at line {run.first_skipped_line}"
        if run.repeats_dropped:
            yield f"{count(run.repeats_dropped, 'earlier value')} of repeated ticks in {name}"
    if h.first_diff_tick is None and len(h.groups) > 1:
        yield "some runs share no tick with each other: see .pairs"
    if h.options.get("channels"):
        yield f"every column but {listing(h.options['channels'])}"
    if h.options.get("pattern"):
        yield "every line that --pattern does not match"
    if (stride := min(run.stride for run in h.streams)) > 1:
        yield f"the ticks between samples: no run hashes more often than every {stride}"
    yield "any state that the hashes leave out"


def _why_alone(h: HashComparison, position: int) -> str:
    aligned = h.aligned
    alone = aligned.ticks[aligned.present[position] & ~aligned.compared]
    others = [run for i, run in enumerate(h.streams) if i != position]
    before = int(np.searchsorted(alone, min(run.ticks[0] for run in others)))
    after = len(alone) - int(np.searchsorted(alone, max(r.ticks[-1] for r in others), "right"))
    reasons = {
        "before the others start": before,
        "where the others took no sample": len(alone) - before - after,
        "after the others end": after,
    }
    return ": " + ", ".join(f"{number:,} {why}" for why, number in reasons.items() if number)
