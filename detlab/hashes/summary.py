"""What a hash comparison says: verdict, where to look, and what was not checked."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from detlab.core.summary import (
    Section,
    Summary,
    arrow_section,
    table_section,
    unchecked_section,
    where_to_look,
)
from detlab.core.text import count, listing
from detlab.hashes.block import DIFF_WOULD_TAKE_IT
from detlab.hashes.unread import NOT_READ
from detlab.hashes.verdict import FIRST_DIFFERENCE

if TYPE_CHECKING:
    from detlab.hashes.comparison import HashComparison

_SHORT_LINE = 60


def hash_summary(h: HashComparison, rows: int) -> Summary:
    channels = arrow_section("Channels", h.arrow("channels"), rows, ".channels")
    sections = [
        where_to_look([*_leads(h, rows), *_unread(h)]),
        _lines(h, FIRST_DIFFERENCE, f"Lines at {h.unit} {h.first_diff_tick}", rows),
        _first_hashes(h, rows),
        _lines(h, NOT_READ, "Skipped lines that differ", rows),
        arrow_section("Spans that differ", h.arrow("spans"), rows, ".spans"),
        channels if h.aligned.channels[1:] else None,
        _runs(h, rows),
        unchecked_section(_not_checked(h)),
    ]
    return Summary(h.result, _headline(h), list(filter(None, sections)))


def _ticks(h: HashComparison, number: int, adjective: str = "") -> str:
    return count(number, adjective + h.unit, adjective + "matches" if h.unit == "match" else "")


def _headline(h: HashComparison) -> str:
    compared, first = _ticks(h, h.compared_ticks, "compared "), h.first_diff_tick
    unchecked = f"; {h.unchecked_ticks:,} not checked" if h.unchecked_ticks else ""
    how = " Read as hash streams." if h.verdict.every_tick else ""
    if first is None:
        lost = ", but some data is lost or was not read" if h.result == "INCOMPLETE" else ""
        return f"{len(h.names)} runs agree on {compared}{lost}{unchecked}.{how}"
    agreed = h.last_agreed_tick
    before = f"last agreed at {h.unit} {agreed}"
    if agreed is None:
        before = f"with no agreed {h.unit} before it"
    ends = first != h.verdict.first_hash_diff_tick and first in h.verdict.early_ends.values()
    return (
        f"{'a run ends early' if ends else 'first difference'} at {h.unit} {first}, {before}. "
        f"{h.diverged_ticks:,} of {compared} differ{unchecked}.{how}"
    )


def _leads(h: HashComparison, rows: int) -> Iterator[str]:
    first, agreed, verdict, unit = h.first_diff_tick, h.last_agreed_tick, h.verdict, h.unit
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
        onset, channels = verdict.first_hash_diff_tick, h.arrow("channels").to_pylist()
        earliest = [c["channel"] for c in channels if c["first_diff_tick"] == onset]
        yield f"First to differ: {listing(earliest, rows)}."
    if verdict.every_tick and first not in verdict.early_ends.values():
        lacking = {run: None for _, _, run, text in h.by_tick.hashes_at(first) if text is None}
        yield from (f"{run} has no {unit} {first}." for run in list(lacking)[:rows])
    for run, tick in list(verdict.early_ends.items())[:rows]:
        yield f"{h.names[run]} ends early: it has no {unit} {tick}, and another run goes on."
    if h.shift is not None:
        yield (
            f"{h.names[1]} is {h.names[0]} shifted by {'+' * (h.shift > 0)}{_ticks(h, h.shift)}: "
            "one may count from another start, or hash at another point of the tick."
        )
    if h.diverged_ticks:
        if h.aligned.healed_at[-1] >= 0:
            yield "The runs agree again in the end, so the cause may lie in passing state."
        else:
            start = h.aligned.ticks[h.aligned.spans[0][-1]]
            yield f"From {unit} {start} on, they are not seen to agree again."


def _unread(h: HashComparison) -> Iterator[str]:
    if mostly := [name for name, run in zip(h.names, h.streams, strict=True) if run.mostly_skipped]:
        yield (
            f"Most lines of {listing(mostly, 3)} were skipped, so the wrong ones may have been "
            f"taken for the data. Pick the hashes with --pattern; {DIFF_WOULD_TAKE_IT}."
        )
    if pair := h.verdict.unlike_skipped:
        a, b = (h.names[run] for run in pair)
        advice = " If so, pick them with --pattern. If they hold no state, use --skip." * (
            not mostly
        )
        yield f"{a} and {b} differ in skipped lines, which may hold hashes.{advice}"
    if pair := h.verdict.unlike_dropped:
        a, b = (h.names[run] for run in pair)
        yield (
            f"{a} and {b} differ in rows that --repeats last dropped, and no rollback explains "
            f"those rows; {DIFF_WOULD_TAKE_IT}."
        )


def _lines(h: HashComparison, why: str, title: str, rows: int) -> Section:
    cells = [[h.names[q.run], q.line, q.text] for q in h.quotes if q.why == why]
    header = ["run", "line", "text"]
    return table_section(title, header, cells, total=len(cells), most=rows, where=".lines")


def _first_hashes(h: HashComparison, rows: int) -> Section | None:
    if (tick := h.verdict.first_hash_diff_tick) is None:
        return None
    quoted = [q.text for q in h.quotes if q.why == FIRST_DIFFERENCE and len(q.text) < _SHORT_LINE]
    if tick == h.first_diff_tick and len(quoted) == len(h.names) and not h.aligned.channels[1:]:
        return None  # the lines show as much
    found = list(h.by_tick.hashes_at(tick))
    differing = {channel for state, channel, _, _ in found if state == "differs"}
    cells = [row[1:] for row in found if row[1] in differing]
    header, title = ["channel", "run", "hash"], f"Hashes at {h.unit} {tick}"
    return table_section(title, header, cells, total=len(cells), most=rows, where=".ticks")


def _runs(h: HashComparison, rows: int) -> Section:
    header = ["run", f"first {h.unit}", f"last {h.unit}", "stride", "compared", "gaps"]
    shown = ["run", "first_tick", "last_tick", "stride", "compared_ticks", "gaps", "skipped_lines"]
    runs = h.arrow("runs").select(shown).rename_columns([*header, "skipped lines"])
    return arrow_section("Runs", runs, rows, ".runs")


def _not_checked(h: HashComparison) -> Iterator[str]:
    flags = " or ".join(f"--{flag}" for flag in ("pattern", "skip") if h.options[flag])
    for position, (name, run) in enumerate(zip(h.names, h.streams, strict=True)):
        if run.cut_off_line:
            yield f"{name} line {run.cut_off_line} is cut off, and was dropped"
        for hole in _holes(h, position):
            yield hole + " (allowed by --allow-gaps)" * h.verdict.allow_gaps
        if alone := len(run.ticks) - h.verdict.shared[position]:
            yield f"{_ticks(h, alone)} that only {name} has{_why_alone(h, position)}"
        if run.gaps:
            yield f"{count(run.gaps, 'gap')} in {name}, wider than its stride of {run.stride}"
        if run.skipped:
            lines = count(run.skipped, "line")
            yield f"{lines} of {name} skipped as not data, first at line {run.first_skipped_line}"
        if run.left_out:
            yield f"{count(run.left_out, 'line')} of {name} left out by {flags}"
        if run.repeats_dropped:
            yield f"{count(run.repeats_dropped, 'earlier value')} of repeated ticks in {name}"
    if len({run.skipped_digest for run in h.streams}) > 1 and not h.verdict.unlike_skipped:
        yield f"the skipped lines differ between the runs; {DIFF_WOULD_TAKE_IT}"
    if len({run.comments_digest for run in h.streams}) > 1:
        yield "the # comments, which differ between the runs"
    if h.first_diff_tick is None and len(h.groups) > 1:
        yield "some runs share no tick with each other: see .pairs"
    if h.options["channels"]:
        yield f"every column but {listing(h.options['channels'])}"
    if h.options["pattern"]:
        yield "all text that --pattern does not capture"
    if (stride := min(run.stride for run in h.streams)) > 1:
        yield f"the ticks between samples: no run hashes more often than every {stride}"
    yield "any state that the hashes leave out"


def _holes(h: HashComparison, position: int) -> Iterator[str]:
    name, run, verdict = h.names[position], h.streams[position], h.verdict
    if (start := verdict.late_starts.get(position)) is not None:
        yield f"{name} starts late: at tick {run.ticks[0]}, and another run at tick {start}"
    if len(holes := verdict.holes[position]):
        which = listing(list(map(str, holes[:5].tolist()))) + ", ..." * (len(holes) > 5)
        yield f"{name} lacks {count(len(holes), 'tick')} that it should have: {which}"
    if (met := verdict.barely_compared.get(position)) is not None:
        yield f"only {met:,} of {len(run.ticks):,} ticks of {name} meet a run with other ticks"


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
