"""Rules on aligned runs: where they part, which agree, and what keeps them from being OK."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

import numpy as np

from detlab.core.arrays import Array
from detlab.core.errors import UsageError
from detlab.hashes.align import Alignment
from detlab.hashes.origin import Quote
from detlab.hashes.stream import Stream
from detlab.hashes.unread import dropped_rows_differ, quote_skipped, skipped_lines_differ

FIRST_DIFFERENCE = "first difference"
Pair = tuple[int, int]


def earliest(ticks: Iterable[int | None]) -> int | None:
    return min((tick for tick in ticks if tick is not None), default=None)


def gap_options(allow_gaps: bool, every_tick: bool) -> dict[str, bool]:
    if allow_gaps and every_tick:
        raise UsageError("--allow-gaps and --every-tick contradict each other")
    return {"allow_gaps": allow_gaps, "every_tick": every_tick}


class Verdict:
    """Runs are named by their positions."""

    def __init__(self, aligned: Alignment, *, allow_gaps: bool, every_tick: bool) -> None:
        self.aligned, self.runs = aligned, aligned.runs
        self.allow_gaps, self.every_tick = allow_gaps, every_tick
        self.pairs: list[Pair] = list(itertools.combinations(range(len(self.runs)), 2))
        self.shared = [int(np.count_nonzero(own & aligned.compared)) for own in aligned.present]
        """For each run, how many of its ticks were compared."""
        self.unlike_skipped = self._first_pair(skipped_lines_differ)
        """Two runs whose skipped lines differ where a hash could hide."""
        self.unlike_dropped = self._first_pair(dropped_rows_differ)
        """Two runs that differ in rows which --repeats dropped."""

    def first_tick(self, flags: Array) -> int | None:
        position = int(flags.argmax())
        return int(self.aligned.ticks[position]) if flags[position] else None

    def meet(self, a: int, b: int) -> int:
        """How many ticks two runs both have."""
        return int(np.count_nonzero(self.aligned.present[a] & self.aligned.present[b]))

    @cached_property
    def early_ends(self) -> dict[int, int]:
        """For each run that ends early, the first tick that it should have had."""
        end = int(self.aligned.ticks[-1])
        return {i: run.next_tick for i, run in enumerate(self.runs) if run.next_tick <= end}

    def _first_lacking(self, a: int, b: int) -> int | None:
        if self.every_tick:
            return self.first_tick(self.aligned.present[a] != self.aligned.present[b])
        x, y = self.runs[a], self.runs[b]
        return earliest(p.next_tick for p, q in ((x, y), (y, x)) if p.next_tick <= int(q.ticks[-1]))

    @cached_property
    def partings(self) -> dict[Pair, int | None]:
        """For each two runs, the first tick at which their hashes differ or one has ended."""
        differs = self.aligned.pair_first_diffs
        return {pair: earliest([differs[pair], self._first_lacking(*pair)]) for pair in self.pairs}

    def parting(self, a: int, b: int) -> int | None:
        return self.partings[min(a, b), max(a, b)]

    @cached_property
    def first_hash_diff_tick(self) -> int | None:
        return self.first_tick(self.aligned.any_differs)

    @cached_property
    def first_diff_tick(self) -> int | None:
        return earliest(self.partings.values())

    @cached_property
    def last_agreed_tick(self) -> int | None:
        aligned, first = self.aligned, self.first_diff_tick
        agreed = aligned.compared
        if first is not None:
            # Two other runs that agree meanwhile say nothing about a sampled one.
            parting = [pair for pair, tick in self.partings.items() if tick == first]
            before = aligned.present[:, : aligned.ticks.searchsorted(first)]
            agreed = np.any([before[a] & before[b] for a, b in parting], axis=0)
        if not agreed.any():
            return None
        return int(aligned.ticks[len(agreed) - 1 - int(agreed[::-1].argmax())])

    @cached_property
    def groups(self) -> list[list[int]]:
        groups: list[list[int]] = []
        for run in range(len(self.runs)):
            for group in groups:
                if all(self.parting(run, m) is None and self.meet(run, m) for m in group):
                    group.append(run)
                    break
            else:
                groups.append([run])
        return sorted(groups, key=len, reverse=True)

    @cached_property
    def holes(self) -> list[Array]:
        return [self.aligned.holes(run) for run in range(len(self.runs))]

    @cached_property
    def late_starts(self) -> dict[int, int]:
        """For each run that lost its first ticks, the tick at which another run starts."""
        late = {}
        for position, run in enumerate(self.runs):
            # A run that samples less or more often may take its first sample a stride later.
            starts = (
                int(other.ticks[0])
                for other in self.runs
                if run.ticks[0] - other.ticks[0] > run.stride * (run.stride != other.stride)
            )
            if (start := earliest(starts)) is not None:
                late[position] = start
        return late

    @cached_property
    def barely_compared(self) -> dict[int, int]:
        """The runs that meet the others too seldom, each with how often it does.

        Runs with the same ticks count as one, so that a build's second run cannot vouch for it.
        """
        present, barely = self.aligned.present, {}
        shortest = min(len(run.ticks) for run in self.runs)
        for run, own in enumerate(present):
            if others := [other for other in present if not np.array_equal(own, other)]:
                met = int(np.count_nonzero(own & np.any(others, axis=0)))
                if 2 * met < shortest:
                    barely[run] = met
        return barely

    def _first_pair(self, differ: Callable[[Stream, Stream], bool]) -> Pair | None:
        return next(((a, b) for a, b in self.pairs if differ(self.runs[a], self.runs[b])), None)

    @cached_property
    def result(self) -> str:
        if self.first_diff_tick is not None:
            return "DIVERGED"
        gaps = any(map(len, self.holes)) or self.late_starts or self.barely_compared
        cut_off = any(run.cut_off_line for run in self.runs)
        unread = cut_off or self.unlike_skipped or self.unlike_dropped
        return "INCOMPLETE" if unread or (gaps and not self.allow_gaps) else "OK"

    def quotes(self) -> Iterator[Quote]:
        """The source lines to look at, of the runs that were just read from files."""
        if (tick := self.first_diff_tick) is not None:
            for position, run in enumerate(self.runs):
                row = int(run.ticks.searchsorted(tick))
                if run.origin and row < len(run.ticks) and run.ticks[row] == tick:
                    yield Quote.of(FIRST_DIFFERENCE, position, *run.origin.line_of(row))
        if self.unlike_skipped:
            yield from quote_skipped(self.runs, self.unlike_skipped)
