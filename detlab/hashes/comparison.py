"""The result of comparing hash streams."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pyarrow as pa

from detlab.core.arrays import frame, numbers, table_from_rows, table_of
from detlab.core.comparison import Comparison, Stored, table
from detlab.core.errors import InputError
from detlab.core.source import Source
from detlab.core.summary import SUMMARY_ROWS, Summary
from detlab.core.text import distinct
from detlab.hashes import stored as schema
from detlab.hashes.align import Alignment, matched_channels
from detlab.hashes.origin import Quote
from detlab.hashes.shift import find_shift
from detlab.hashes.stream import Stream
from detlab.hashes.strips import TICK_COLUMNS, Strip, Strips
from detlab.hashes.summary import hash_summary
from detlab.hashes.verdict import FIRST_DIFFERENCE, Verdict

if TYPE_CHECKING:
    import pandas as pd

_FIGURES = (
    *("first_diff_tick", "last_agreed_tick", "compared_ticks", "diverged_ticks"),
    *("unchecked_ticks", "groups", "shift", "onset", "unit"),
)


class HashComparison(Comparison):
    """What `compare_hashes` gives: where the runs part, in which channel, and what was not checked.

    >>> dl.compare_hashes(dl.demo_data() / "original.txt", dl.demo_data() / "port.txt")
    DIVERGED: first difference at tick 16, last agreed at tick 15. ...
    """

    kind = "hashes"
    migrations = MappingProxyType({1: schema.from_format_1})
    _public: ClassVar[Sequence[str]] = (*_FIGURES, "hashes_at", "strips", "ticks_between")

    def __init__(
        self,
        streams: Sequence[Stream],
        options: Mapping[str, Any],
        quotes: Sequence[Quote] | None = None,
    ) -> None:
        super().__init__(list({id(run.source): run.source for run in streams}.values()))
        self.options = dict(options)
        self.names = distinct((run.name for run in streams), TICK_COLUMNS)
        self.aligned = Alignment(matched_channels(streams))
        self.streams = self.aligned.runs
        self.verdict = Verdict(
            self.aligned, allow_gaps=options["allow_gaps"], every_tick=options["every_tick"]
        )
        for name, run, shared in zip(self.names, self.streams, self.verdict.shared, strict=True):
            if not shared:
                raise InputError(
                    f"{name} shares no tick with another run, so nothing can be compared: "
                    f"it has ticks {run.ticks[0]} to {run.ticks[-1]}, every {run.stride}"
                )
        self.quotes = list(self.verdict.quotes() if quotes is None else quotes)
        for run in self.streams:
            run.origin = None  # it may hold a whole decompressed file
        self.by_tick = Strips(self.aligned, self.names)

    @property
    def result(self) -> str:
        return self.verdict.result

    @property
    def first_diff_tick(self) -> int | None:
        """The first tick at which hashes differ, or that a run which ends early should have had.

        >>> dl.compare_hashes(*sorted(dl.demo_data().glob("*.txt"))).first_diff_tick
        16
        """
        return self.verdict.first_diff_tick

    @property
    def last_agreed_tick(self) -> int | None:
        """The last tick at which the runs that then part were seen to agree.

        >>> dl.compare_hashes(*sorted(dl.demo_data().glob("*.txt"))).last_agreed_tick
        15
        """
        return self.verdict.last_agreed_tick

    @property
    def compared_ticks(self) -> int:
        """How many ticks two or more runs have.

        >>> dl.compare_hashes(*sorted(dl.demo_data().glob("*.txt"))).compared_ticks
        120
        """
        return int(np.count_nonzero(self.aligned.compared))

    @property
    def diverged_ticks(self) -> int:
        """At how many of the compared ticks a hash differs.

        >>> dl.compare_hashes(*sorted(dl.demo_data().glob("*.txt"))).diverged_ticks
        104
        """
        return int(np.count_nonzero(self.aligned.any_differs))

    @property
    def unchecked_ticks(self) -> int:
        """How many ticks only one run has.

        >>> dl.compare_hashes(*sorted(dl.demo_data().glob("*.txt"))).unchecked_ticks
        0
        """
        return len(self.aligned.ticks) - self.compared_ticks

    @property
    def groups(self) -> list[list[int]]:
        """Positions of the runs that agree throughout, the largest group first.

        >>> original, port = sorted(dl.demo_data().glob("*.txt"))
        >>> dl.compare_hashes(port, original, original).groups
        [[1, 2], [0]]
        """
        return self.verdict.groups

    @cached_property
    def shift(self) -> int | None:
        """The k for which the second of two runs at tick t + k equals the first at t, or None.

        >>> run = dl.read_hashes(dl.demo_data() / "port.txt")
        >>> dl.compare_hashes(run, run.assign(tick=run.tick + 2)).shift
        2
        """
        return find_shift(*self.streams) if len(self.streams) == 2 and self.diverged_ticks else None

    @property
    def unit(self) -> str:
        """What the numbers called ticks count: `tick`, or `match` for a pattern without a tick.

        >>> runs = dl.demo_data().glob("*.txt")
        >>> dl.compare_hashes(*runs, pattern="(?P<last>[0-9a-f]{16})$").unit
        'match'
        """
        pattern = self.options["pattern"]
        return "match" if pattern and "(?P<tick>" not in pattern else "tick"

    @property
    def onset(self) -> dict[str, Any] | None:
        """The first difference of two runs, as `detlab diff` gives it. None with more runs.

        >>> dl.compare_hashes(*sorted(dl.demo_data().glob("*.txt"))).onset
        {'tick': 16, 'line_a': 18, 'line_b': 18, 'change': 'changed', 'key': None, 'field': 'rng',
         'a': '000000004905fa8d', 'b': '000000001af92412'}
        """
        if (tick := self.first_diff_tick) is None or len(self.streams) != 2:
            return None
        x, y = ({q.run: q for q in self.quotes if q.why == FIRST_DIFFERENCE}.get(r) for r in (0, 1))
        if differing := [row for row in self.by_tick.hashes_at(tick) if row[0] == "differs"]:
            change, field, a, b = "changed", differing[0][1], differing[0][3], differing[1][3]
        else:
            # Where neither has the tick, the run that has the next one goes on alone.
            in_a = self.aligned.present[0, self.aligned.ticks.searchsorted(tick)]
            change = "only_a" if in_a else "only_b"
            field, a, b = None, x.text if x else None, y.text if y else None
        place = {"tick": tick, "line_a": x and x.line, "line_b": y and y.line}
        return place | {"change": change, "key": None, "field": field, "a": a, "b": b}

    def ticks_between(self, first: int, last: int) -> pd.DataFrame:
        """The rows of `ticks` from tick `first` to tick `last`, without building the others.

        >>> h = dl.compare_hashes(*sorted(dl.demo_data().glob("*.txt")))
        >>> h.ticks_between(15, 16).state.tolist()
        ['agree', 'differ']
        """
        return frame(self.by_tick.table(self.by_tick.rows(first, last)))

    def hashes_at(self, tick: int) -> pd.DataFrame:
        """Every run's hashes at one `tick`, those that differ first.

        A `state` is `differs`, `majority` (others differ from it), `agrees` or `not checked`.

        >>> dl.compare_hashes(*sorted(dl.demo_data().glob("*.txt"))).hashes_at(16).head(3)
             state   channel           run              hash
        0  differs       rng  original.txt  000000004905fa8d
        1  differs       rng      port.txt  000000001af92412
        2   agrees  colonies  original.txt  ...
        """
        rows = sorted(self.by_tick.hashes_at(tick), key=lambda row: row[0] != "differs")
        return frame(table_from_rows(dict.fromkeys(["state", "channel", "run", "hash"], str), rows))

    def strips(self) -> Iterator[Strip]:
        """What a plot draws: the whole run, then each run's channels, the first to differ first.

        A strip has a `name`, and arrays of all `ticks`, of those `differing` from the majority,
        and of those `unchecked`.

        >>> h = dl.compare_hashes(*sorted(dl.demo_data().glob("*.txt")))
        >>> [(strip.name, len(strip.differing)) for strip in h.strips()][:2]
        [('whole run', 104), ('original.txt:rng', 104)]
        """
        return self.by_tick.lanes()

    @table
    def ticks(self) -> pa.Table:
        """One row for each tick that any run has, with its state and every hash.

        >>> dl.compare_hashes(*sorted(dl.demo_data().glob("*.txt"))).ticks.columns[:3].tolist()
        ['tick', 'state', 'original.txt:rng']
        """
        return self.by_tick.table(slice(None))

    @table
    def spans(self) -> pa.Table:
        """The stretches of compared ticks that differ, and where the runs agree again.

        >>> dl.compare_hashes(*sorted(dl.demo_data().glob("*.txt"))).spans
           first  last  ticks  heals  healed_at
        0     16   119    104  False       <NA>
        """
        (first, last, size), healed = self.aligned.spans, self.aligned.healed_at
        ticks = self.aligned.ticks
        columns = {"first": ticks[first], "last": ticks[last], "ticks": size, "heals": healed >= 0}
        return table_of(columns | {"healed_at": numbers(ticks[healed], healed >= 0)})

    @table
    def channels(self) -> pa.Table:
        """For each channel, where and how often its hashes differ.

        >>> dl.compare_hashes(*sorted(dl.demo_data().glob("*.txt"))).channels.head(2)
            channel  first_diff_tick  diverged_ticks
        0       rng               16             104
        1  colonies               18             102
        """
        rows = (
            (name, self.verdict.first_tick(differs), np.count_nonzero(differs))
            for name, differs in zip(self.aligned.channels, self.aligned.differs, strict=True)
        )
        schema = {"channel": str, "first_diff_tick": np.int64, "diverged_ticks": np.int64}
        return table_from_rows(schema, rows)

    @table
    def runs(self) -> pa.Table:
        """Each run's range and group, and what reading it noticed.

        >>> h = dl.compare_hashes(*sorted(dl.demo_data().glob("*.txt")))
        >>> h.runs[["run", "last_tick", "skipped_lines"]].values.tolist()
        [['original.txt', 119, 0], ['port.txt', 119, 0]]
        """
        verdict = self.verdict
        group_of = {run: number for number, group in enumerate(self.groups) for run in group}
        rows = [
            {
                "run": self.names[i],
                "group": group_of[i],
                "first_tick": run.ticks[0],
                "last_tick": run.ticks[-1],
                "stride": run.stride,
                "ticks": len(run.ticks),
                "compared_ticks": verdict.shared[i],
                "gaps": run.gaps,
                "holes": len(verdict.holes[i]),
                "skipped_lines": run.skipped,
                "repeats_dropped": run.repeats_dropped,
                "cut_off_line": run.cut_off_line,
                "ends_early_at": verdict.early_ends.get(i),
                "should_start_at": verdict.late_starts.get(i),
                "left_out_lines": run.left_out,
            }
            for i, run in enumerate(self.streams)
        ]
        schema = dict.fromkeys(rows[0], np.int64) | {"run": str}
        return table_from_rows(schema, (list(row.values()) for row in rows))

    @table
    def pairs(self) -> pa.Table:
        """For each two runs, how many ticks they share and where they first part.

        >>> dl.compare_hashes(*sorted(dl.demo_data().glob("*.txt"))).pairs.values.tolist()
        [['original.txt', 'port.txt', 120, 16]]
        """
        rows = (
            (self.names[a], self.names[b], self.verdict.meet(a, b), tick)
            for (a, b), tick in self.verdict.partings.items()
        )
        schema = {"a": str, "b": str, "compared_ticks": np.int64, "first_diff_tick": np.int64}
        return table_from_rows(schema, rows)

    @table
    def lines(self) -> pa.Table:
        """Source lines: each run's at the `first difference`, and the first `not read` that differ.

        >>> dl.compare_hashes(*sorted(dl.demo_data().glob("*.txt"))).lines.values.tolist()[1]
        ['first difference', 'port.txt', 18, '16 000000001af92412 ...']
        """
        rows = ((q.why, self.names[q.run], q.line, q.text) for q in self.quotes)
        return table_from_rows({"why": str, "run": str, "line": np.int64, "text": str}, rows)

    @property
    def settings(self) -> dict[str, Any]:
        return self.options

    def stored(self) -> Stored:
        return schema.store(self.streams, self.options, self.quotes, self.sources)

    @classmethod
    def restore(cls, stored: Stored, sources: list[Source]) -> Self:
        return cls(*schema.restore(stored, sources))

    def summary(self, rows: int = SUMMARY_ROWS) -> Summary:
        return hash_summary(self, rows)

    def _details(self, max_diffs: int) -> dict[str, Any]:
        channels, spans = self.arrow("channels").to_pylist(), self.arrow("spans")
        first, last = (spans[end].to_pylist() for end in ("first", "last"))
        return {name: getattr(self, name) for name in _FIGURES} | {
            "spans": [{"first": a, "last": b} for a, b in zip(first, last, strict=True)],
            "channels": {row["channel"]: row["first_diff_tick"] for row in channels},
            "runs": self.arrow("runs").to_pylist(),
            "lines": self.arrow("lines").to_pylist(),
        }
