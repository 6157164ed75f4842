"""Compares two event logs by content."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from detlab.checkpoints.documents import (
    DIFF_COLUMNS,
    diff_rows,
    diffs_json,
    parsing,
    sources_of,
    which_is_which,
)
from detlab.checkpoints.event_log import FIELDS, LABELS, EventLog, content_of, read_log
from detlab.core.arrays import Array, labels, numbers, table_from_rows, table_of
from detlab.core.comparison import SUMMARY_ROWS, Comparison, Stored, table
from detlab.core.errors import UsageError
from detlab.core.source import Source
from detlab.core.summary import (
    Summary,
    arrow_section,
    diffs_section,
    unchecked_section,
)
from detlab.core.text import count, listing
from detlab.judge.align import Matches, align, gaps, merged
from detlab.judge.jsondiff import Difference, differences
from detlab.judge.paths import Path

STATES = ("same", "changed", "inserted", "deleted")
SAME, CHANGED, INSERTED, DELETED = range(4)
_NEIGHBOURS = 3


def compare_events(
    a: Any,
    b: Any,
    *,
    ignore: str | Sequence[str] = (),
    chain: str | None = None,
    executor: Executor | None = None,
) -> "EventComparison":
    """Align two event logs, given as paths or as lists of dicts.

    `ignore` names fields to leave out, such as `tick` or `data.pid`. `chain` is the pinned chain
    hash that both logs must have.
    """
    listed = [ignore] if isinstance(ignore, str) else ignore
    ignored = [name.strip() for names in listed for name in names.split(",") if name.strip()]
    if chain is not None and not re.fullmatch("[0-9a-f]{64}", chain := chain.strip().lower()):
        raise UsageError("--chain must be a SHA-256 of 64 hex digits")
    x, y = (
        read_log(s, given, ignored, executor)
        for s, given in zip(sources_of(a, b), (a, b), strict=True)
    )
    return EventComparison(x, y, {"ignore": ignored, "chain": chain})


class EventComparison(Comparison):
    """What `compare_events` gives. Inserted events are only in B, and deleted ones only in A."""

    kind = "events"

    def __init__(self, a: EventLog, b: EventLog, options: dict[str, Any]) -> None:
        super().__init__([a.source, b.source])
        self.a, self.b, self._options = a, b, options
        keys_a, keys_b = a.column("key"), b.column("key")
        i, j = self._paired(align(keys_a, keys_b))
        # One row for each pair and for each event left alone, with -1 for the side that lacks it.
        alone_a, alone_b = (np.flatnonzero(~_marked(m, len(log))) for m, log in ((i, a), (j, b)))
        self.row_a = np.concatenate([alone_a, np.full(len(alone_b), -1), i])
        self.row_b = np.concatenate([np.full(len(alone_a), -1), alone_b, j])
        next_pair = np.concatenate(
            [i.searchsorted(alone_a), j.searchsorted(alone_b), np.arange(len(i))]
        )
        self.state = np.concatenate(
            [
                np.full(len(alone_a), DELETED),
                np.full(len(alone_b), INSERTED),
                keys_a[i] != keys_b[j],
            ]
        )
        order = np.argsort(next_pair, kind="stable")
        self.row_a, self.row_b, self.state = self.row_a[order], self.row_b[order], self.state[order]
        self.same, self.changed, self.inserted, self.deleted = np.bincount(
            self.state, minlength=4
        ).tolist()

    @cached_property
    def _label_codes(self) -> tuple[Array, Array]:
        """One number for each event's kind, machine and actor."""
        codes = np.zeros(len(self.a) + len(self.b), np.int64)
        for name in LABELS:
            both = pa.concat_arrays([*self.a.table[name].chunks, *self.b.table[name].chunks])
            coded = both.dictionary_encode(null_encoding="encode")
            codes = codes * len(coded.dictionary) + coded.indices.to_numpy()
        return codes[: len(self.a)], codes[len(self.a) :]

    def _paired(self, equal: Matches) -> Matches:
        """Add the changed events: those between matches that have the same labels or place."""
        sizes, parts = (len(self.a), len(self.b)), [equal]
        for x, y in gaps(equal, *sizes):
            if x.stop - x.start > 1 or y.stop - y.start > 1:
                i, j = align(self._label_codes[0][x], self._label_codes[1][y])
                parts.append((i + x.start, j + y.start))
        parts = [alike := merged(parts)]
        for x, y in gaps(alike, *sizes):
            if x.stop - x.start == y.stop - y.start:
                parts.append((np.arange(x.start, x.stop), np.arange(y.start, y.stop)))
        return merged(parts)

    @cached_property
    def differing(self) -> Array:
        """The rows of `events` that are not the same on both sides."""
        return np.flatnonzero(self.state)

    @property
    def first_diff_sequence(self) -> int | None:
        """In A, or in B where A has ended."""
        if not len(self.differing):
            return None
        position = int(self.differing[0])  # all before it are pairs, so it counts in both logs
        log = self.a if position < len(self.a) else self.b
        return int(log.column("sequence")[position])

    @property
    def off_chain(self) -> list[str]:
        """The logs whose chain hash is not the pinned one."""
        pin = self._options["chain"]
        return [log.source.name for log in (self.a, self.b) if pin and log.chain != pin]

    @property
    def result(self) -> str:
        if len(self.differing) or self.off_chain:
            return "DIVERGED"
        some_field = not set(FIELDS[1:]) <= set(self._options["ignore"])
        return "OK" if self.same and some_field else "NOTHING_COMPARED"

    def events_at(self, rows: slice | Array) -> pa.Table:
        a, b = (
            table_of(log.public_columns()).take(numbers(own[rows], own[rows] >= 0))
            for log, own in ((self.a, self.row_a), (self.b, self.row_b))
        )
        in_a = numbers(self.row_a[rows] >= 0)
        if a["tick"].type != b["tick"].type:
            a, b = (t.set_column(1, "tick", t["tick"].cast(pa.uint64())) for t in (a, b))
        columns = {"state": labels(STATES, self.state[rows])}
        columns |= {"sequence_a": a["sequence"], "sequence_b": b["sequence"]}
        return table_of(columns | {n: pc.if_else(in_a, a[n], b[n]) for n in ("tick", *LABELS)})

    def diffs_at(self, rows: Array) -> pa.Table:
        """The diffs of these rows of `events`."""
        i, j, ignore = self.row_a[rows], self.row_b[rows], self._options["ignore"]
        lines_a, lines_b = iter(self.a.lines(i[i >= 0])), iter(self.b.lines(j[j >= 0]))
        found: list[tuple[Any, ...]] = []
        owners: list[int] = []
        with parsing(*self.sources):
            for row, state in zip(rows.tolist(), self.state[rows].tolist(), strict=True):
                x = None if state == INSERTED else content_of(next(lines_a), ignore)
                y = None if state == DELETED else content_of(next(lines_b), ignore)
                whole = [Difference(Path(["event"]), "extra" if x is None else "missing", x, y)]
                own = list(diff_rows(whole if x is None or y is None else differences(x, y)))
                found += own
                owners += [row] * len(own)
        where = self.events_at(np.array(owners, np.int64)).select(
            ["sequence_a", "sequence_b", "kind"]
        )
        values = table_from_rows(DIFF_COLUMNS, found)
        return table_of(
            {name: part[name] for part in (where, values) for name in part.column_names}
        )

    @table
    def events(self) -> pa.Table:
        """Both logs, aligned: one row for each pair of events, and for each that stands alone."""
        return self.events_at(slice(None))

    @table
    def diffs(self) -> pa.Table:
        """Each value that differs in a changed event, and each inserted or deleted event."""
        return self.diffs_at(self.differing)

    @table
    def counts(self) -> pa.Table:
        """Events by kind, by machine and by actor; those with the most differences first."""
        odd = self.events_at(self.differing)
        rows: list[tuple[Any, ...]] = []
        for name in LABELS:
            totals = [_tally(log.table[name]) for log in (self.a, self.b)]
            for state in (CHANGED, INSERTED, DELETED):
                totals.append(
                    _tally(odd[name].filter(numbers(self.state[self.differing] == state)))
                )
            rows += [(name, v, *(t[v] for t in totals)) for v in {**totals[0], **totals[1]}]
        rows.sort(key=lambda row: (not any(row[4:]), LABELS.index(row[0]), -sum(row[4:])))
        figures = dict.fromkeys(["a", "b", *STATES[1:]], np.int64)
        return table_from_rows({"by": str, "value": str} | figures, rows)

    @table
    def logs(self) -> pa.Table:
        """Each log's size and chain hash."""
        rows = ((log.source.name, len(log), log.chain) for log in (self.a, self.b))
        return table_from_rows({"log": str, "events": np.int64, "chain_sha256": str}, rows)

    @property
    def settings(self) -> dict[str, Any]:
        return self._options

    def stored(self) -> Stored:
        chains = [self.a.chain, self.b.chain]
        return Stored(
            {"options": self._options, "chains": chains}, {"a": self.a.table, "b": self.b.table}
        )

    @classmethod
    def restore(cls, stored: Stored, sources: list[Source]) -> Self:
        a, b = (
            EventLog(s, stored.tables[n].combine_chunks())
            for s, n in zip(sources, "ab", strict=True)
        )
        a.chain, b.chain = stored.state["chains"]
        return cls(a, b, stored.state["options"])

    def _first_diffs(self, most: int) -> pa.Table:
        return self.diffs_at(self.differing[:most]).slice(0, most)

    def summary(self, rows: int = SUMMARY_ROWS) -> Summary:
        names = which_is_which(*self.sources)
        sections, parts = [], [f"{count(self.same, 'event')} the same"]
        if len(self.differing):
            parts.insert(0, f"first difference at sequence {self.first_diff_sequence}")
            parts.append(
                f"{self.changed:,} changed, {self.inserted:,} inserted, {self.deleted:,} deleted"
            )
            first = int(self.differing[0])
            around = self.events_at(slice(max(first - _NEIGHBOURS, 0), first + _NEIGHBOURS + 1))
            diffs = diffs_section(self._first_diffs(rows), rows)
            if len(self.differing) > rows or len(self.diffs_at(self.differing[:rows])) > rows:
                diffs = replace(diffs, left_out="and more")
            sections += [
                arrow_section("Around the first difference", around, len(around), ".events"),
                diffs,
                arrow_section("Counts", self.arrow("counts"), rows, ".counts"),
            ]
        pinned = []
        if pin := self._options["chain"]:
            pinned = [f"pinned: {pin}"]
            off = listing(self.off_chain)
            parts.append(
                f"the chain of {off} is not the pinned one" if off else "both chains are as pinned"
            )
        sections.append(arrow_section("Chain hashes", self.arrow("logs"), 2, ".logs", pinned))
        sections.append(unchecked_section(self._not_checked()))
        return Summary(self.result, f"{'; '.join(parts)}{names}.", sections)

    def _not_checked(self) -> Iterator[str]:
        if ignored := self._options["ignore"]:
            yield f"ignored on request: {listing(ignored, 40)}"
        for log in (self.a, self.b):
            sequence = log.column("sequence")
            if len(jumps := np.flatnonzero(np.diff(sequence) != 1)):
                first = f"first after {sequence[jumps[0]]}"
                yield f"{log.source.name}: its sequence jumps {count(len(jumps), 'time')}, {first}"
        yield "sequence, which is an event's position; and any state that no event shows"

    def _details(self, max_diffs: int) -> dict[str, Any]:
        diffs = self._first_diffs(max_diffs)
        complete = len(self.differing) <= max_diffs and len(diffs) < max_diffs
        return {
            "first_diff_sequence": self.first_diff_sequence,
            **{state: getattr(self, state) for state in STATES},
            "ignored": self._options["ignore"],
            "chains": [self.a.chain, self.b.chain],
            "diffs": diffs_json(diffs, 0)["diffs"],
            "diffs_complete": complete,
        }


def _marked(positions: Array, size: int) -> Array:
    flags = np.zeros(size, bool)
    flags[positions] = True
    return flags


def _tally(column: pa.ChunkedArray) -> Counter[str | None]:
    return Counter({row["values"]: row["counts"] for row in pc.value_counts(column).to_pylist()})
