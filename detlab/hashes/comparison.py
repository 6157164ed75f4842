"""The result of comparing hash streams."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa

from detlab.core.arrays import Array, labels, numbers, table_from_rows, table_of
from detlab.core.comparison import SUMMARY_ROWS, Comparison, Stored, table
from detlab.core.errors import InputError
from detlab.core.source import Source
from detlab.core.summary import Summary
from detlab.core.text import distinct
from detlab.hashes.align import Alignment, matched_channels
from detlab.hashes.shift import find_shift
from detlab.hashes.stream import Stream
from detlab.hashes.summary import hash_summary

STATES = ("unchecked", "agree", "differ")
_TICK_COLUMNS = ("tick", "state")


class HashComparison(Comparison):
    """What `compare_hashes` gives."""

    kind = "hashes"

    def __init__(self, streams: Sequence[Stream], options: Mapping[str, Any]) -> None:
        super().__init__(list({id(run.source): run.source for run in streams}.values()))
        self.options = dict(options)
        self.names = distinct((run.name for run in streams), _TICK_COLUMNS)
        self.aligned = Alignment(matched_channels(streams))
        self.streams = self.aligned.runs
        self.shared = [
            int(np.count_nonzero(p & self.aligned.compared)) for p in self.aligned.present
        ]
        """For each run, how many of its ticks were compared."""
        for name, run, shared in zip(self.names, self.streams, self.shared, strict=True):
            if not shared:
                raise InputError(
                    f"{name} shares no tick with another run, so nothing can be compared: "
                    f"it has ticks {run.ticks[0]} to {run.ticks[-1]}, every {run.stride}"
                )
        self.compared_ticks = int(np.count_nonzero(self.aligned.compared))
        self.diverged_ticks = int(np.count_nonzero(self.aligned.any_differs))
        self.unchecked_ticks = len(self.aligned.ticks) - self.compared_ticks

    @cached_property
    def early_ends(self) -> dict[int, int]:
        """For each run that ends early, the first tick that it should have had."""
        end = int(self.aligned.ticks[-1])
        return {i: run.next_tick for i, run in enumerate(self.streams) if run.next_tick <= end}

    def _first_tick(self, flags: Array) -> int | None:
        position = int(flags.argmax())
        return int(self.aligned.ticks[position]) if flags[position] else None

    @cached_property
    def first_hash_diff_tick(self) -> int | None:
        return self._first_tick(self.aligned.any_differs)

    @cached_property
    def first_diff_tick(self) -> int | None:
        """Where hashes first differ or a run ends early."""
        ticks = [self.first_hash_diff_tick, *self.early_ends.values()]
        return min((tick for tick in ticks if tick is not None), default=None)

    def pair_first_diff(self, a: int, b: int) -> int | None:
        a, b = sorted((a, b))
        x, y = self.streams[a], self.streams[b]
        ticks = [p.next_tick for p, q in ((x, y), (y, x)) if p.next_tick <= int(q.ticks[-1])]
        ticks += [tick for tick in [self.aligned.pair_first_diffs[a, b]] if tick is not None]
        return min(ticks, default=None)

    def _pairs(self) -> list[tuple[int, int]]:
        return list(itertools.combinations(range(len(self.streams)), 2))

    @cached_property
    def last_agreed_tick(self) -> int | None:
        """The last tick at which the runs that then part were seen to agree."""
        aligned, first = self.aligned, self.first_diff_tick
        agreed = aligned.compared
        if first is not None:
            # Two other runs that agree meanwhile say nothing about a sampled one.
            parting = [pair for pair in self._pairs() if self.pair_first_diff(*pair) == first]
            before = aligned.present[:, : aligned.ticks.searchsorted(first)]
            agreed = np.any([before[a] & before[b] for a, b in parting], axis=0)
        if not agreed.any():
            return None
        return int(aligned.ticks[len(agreed) - 1 - int(agreed[::-1].argmax())])

    def meet(self, a: int, b: int) -> int:
        """How many ticks two runs both have."""
        return int(np.count_nonzero(self.aligned.present[a] & self.aligned.present[b]))

    @cached_property
    def groups(self) -> list[list[int]]:
        """Positions of the runs that agree throughout, the largest group first."""
        groups: list[list[int]] = []
        for run in range(len(self.streams)):
            for group in groups:
                if all(self.pair_first_diff(run, m) is None and self.meet(run, m) for m in group):
                    group.append(run)
                    break
            else:
                groups.append([run])
        return sorted(groups, key=len, reverse=True)

    @cached_property
    def shift(self) -> int | None:
        """The k for which the second run at tick t + k equals the first at t, if there is one."""
        return find_shift(*self.streams) if len(self.streams) == 2 and self.diverged_ticks else None

    @cached_property
    def holes(self) -> list[Array]:
        return [self.aligned.holes(run) for run in range(len(self.streams))]

    @cached_property
    def barely_compared(self) -> list[int]:
        shortest = min(len(run.ticks) for run in self.streams)
        return [run for run, shared in enumerate(self.shared) if 2 * shared < shortest]

    @cached_property
    def result(self) -> str:
        if self.first_diff_tick is not None:
            return "DIVERGED"
        gaps = any(map(len, self.holes)) or self.barely_compared
        cut_off = any(run.cut_off_line for run in self.streams)
        return "INCOMPLETE" if cut_off or (gaps and not self.options.get("allow_gaps")) else "OK"

    @cached_property
    def hash_columns(self) -> dict[tuple[int, str], str]:
        """The name in `ticks` of each run's channel."""
        keys = [(run, name) for name in self.aligned.channels for run in range(len(self.names))]
        alone = len(self.aligned.channels) == 1
        names = (self.names[run] if alone else f"{self.names[run]}:{name}" for run, name in keys)
        return dict(zip(keys, distinct(names, _TICK_COLUMNS), strict=True))

    def ticks_at(self, rows: slice) -> pa.Table:
        """A stretch of `ticks`."""
        aligned = self.aligned
        state = aligned.compared[rows].view(np.int8) + aligned.any_differs[rows].view(np.int8)
        columns = {"tick": aligned.ticks[rows], "state": labels(STATES, state)}
        for (run, name), column in self.hash_columns.items():
            present = aligned.present[run, rows]
            first = int(np.count_nonzero(aligned.present[run, : rows.start or 0]))
            own = slice(first, first + int(np.count_nonzero(present)))
            columns[column] = text = self.streams[run].channels[name].take(own).text()
            if not present.all():
                columns[column] = text.take(numbers(np.cumsum(present) - 1, present))
        return table_of(columns)

    @table
    def ticks(self) -> pa.Table:
        """One row for each tick that any run has, with its state and every hash."""
        return self.ticks_at(slice(None))

    @table
    def spans(self) -> pa.Table:
        """The stretches of compared ticks that differ."""
        (first, last, size), healed = self.aligned.spans, self.aligned.healed_at
        ticks = self.aligned.ticks
        columns = {"first": ticks[first], "last": ticks[last], "ticks": size, "heals": healed >= 0}
        return table_of(columns | {"healed_at": numbers(ticks[healed], healed >= 0)})

    @table
    def channels(self) -> pa.Table:
        """For each channel, where and how often its hashes differ."""
        rows = (
            (name, self._first_tick(differs), np.count_nonzero(differs))
            for name, differs in zip(self.aligned.channels, self.aligned.differs, strict=True)
        )
        schema = {"channel": str, "first_diff_tick": np.int64, "diverged_ticks": np.int64}
        return table_from_rows(schema, rows)

    @table
    def runs(self) -> pa.Table:
        """Each run's range, group, and what reading it noticed."""
        group_of = {run: number for number, group in enumerate(self.groups) for run in group}
        counts = ["group", "first_tick", "last_tick", "stride", "ticks", "compared_ticks", "gaps"]
        counts += ["holes", "skipped_lines", "repeats_dropped", "cut_off_line", "ends_early_at"]
        rows = (
            (
                *(self.names[i], group_of[i], run.ticks[0], run.ticks[-1], run.stride),
                *(len(run.ticks), self.shared[i], run.gaps, len(self.holes[i]), run.skipped),
                *(run.repeats_dropped, run.cut_off_line, self.early_ends.get(i)),
            )
            for i, run in enumerate(self.streams)
        )
        return table_from_rows({"run": str} | dict.fromkeys(counts, np.int64), rows)

    @table
    def pairs(self) -> pa.Table:
        """For each two runs, how many ticks they share and where they first part."""
        rows = (
            (self.names[a], self.names[b], self.meet(a, b), self.pair_first_diff(a, b))
            for a, b in self._pairs()
        )
        schema = {"a": str, "b": str, "compared_ticks": np.int64, "first_diff_tick": np.int64}
        return table_from_rows(schema, rows)

    @property
    def settings(self) -> dict[str, Any]:
        return self.options

    def stored(self) -> Stored:
        positions = {id(source): i for i, source in enumerate(self.sources)}
        runs = [
            {"remarks": run.remarks(), "source": positions[id(run.source)], **run.widths()}
            for run in self.streams
        ]
        tables = {f"run{i}": run.to_arrow() for i, run in enumerate(self.streams)}
        return Stored({"options": self.options, "runs": runs}, tables)

    @classmethod
    def restore(cls, stored: Stored, sources: list[Source]) -> Self:
        streams = [
            Stream.from_arrow(stored.tables[f"run{i}"], sources[run["source"]], run)
            for i, run in enumerate(stored.state["runs"])
        ]
        return cls(streams, stored.state["options"])

    def summary(self, rows: int = SUMMARY_ROWS) -> Summary:
        return hash_summary(self, rows)

    def _details(self, max_diffs: int) -> dict[str, Any]:
        figures = ["first_diff_tick", "last_agreed_tick", "compared_ticks", "diverged_ticks"]
        figures += ["unchecked_ticks", "groups", "shift"]
        channels, spans = self.arrow("channels").to_pylist(), self.arrow("spans")
        first, last = (spans[end].to_pylist() for end in ("first", "last"))
        return {name: getattr(self, name) for name in figures} | {
            "spans": [{"first": a, "last": b} for a, b in zip(first, last, strict=True)],
            "channels": {row["channel"]: row["first_diff_tick"] for row in channels},
            "runs": self.arrow("runs").to_pylist(),
        }
