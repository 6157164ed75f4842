"""Compares two event logs by content."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import cached_property
from types import MappingProxyType
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Raw

from detlab.checkpoints import stored as schema
from detlab.checkpoints.documents import (
    diff_rows,
    diffs_json,
    leaf_paths,
    onset_of,
    parsing,
    sources_of,
    which_is_which,
)
from detlab.checkpoints.event_log import LABELS, EventLog, Ignored, content_of, read_log
from detlab.core.arrays import Array, labels, numbers, table_from_rows, table_of
from detlab.core.comparison import Comparison, Stored, table
from detlab.core.errors import UsageError
from detlab.core.source import Source
from detlab.core.summary import (
    SUMMARY_ROWS,
    Summary,
    arrow_section,
    diffs_section,
    unchecked_section,
    where_to_look,
)
from detlab.core.text import clip, count, listing, storable
from detlab.judge.json_text import brief, parse_json
from detlab.judge.jsondiff import differences
from detlab.judge.pairing import ALONE, Pairing
from detlab.judge.paths import Key, Path, listed_patterns

STATES = ("same", "changed", "inserted", "deleted")
SAME, CHANGED, INSERTED, DELETED = range(4)
_NEIGHBOURS = 3
_WHOLE = "event"


def compare_events(
    a: Any,
    b: Any,
    *,
    ignore: str | Sequence[str] = (),
    chain: str | None = None,
    executor: Executor | None = None,
) -> "EventComparison":
    """Align the event logs `a` and `b`, each a path or a list of dicts.

    `ignore` names fields to leave out, such as `tick` or `data.pid`. `chain` is the pinned chain
    hash that both logs must have. `executor` reads large logs in place of detlab's own workers.

    >>> log = [{"sequence": n, "tick": n, "kind": "hit", "data": {"hp": 9 - n}} for n in range(3)]
    >>> e = dl.compare_events(log, [log[0], log[2]])
    >>> e.result, e.first_diff_sequence, e.deleted
    ('DIVERGED', 1, 1)
    """
    ignored = list(listed_patterns(ignore))
    if chain is not None and not re.fullmatch("[0-9a-f]{64}", chain := chain.strip().lower()):
        raise UsageError("--chain must be a SHA-256 of 64 hex digits")
    x, y = (
        read_log(s, given, ignored, executor)
        for s, given in zip(sources_of(a, b), (a, b), strict=True)
    )
    return EventComparison(x, y, {"ignore": ignored, "chain": chain, "format_1": False})


class EventComparison(Comparison):
    """What `compare_events` gives. Inserted events are only in B, and deleted ones only in A.

    >>> dl.compare_events([{"sequence": 0, "tick": 0, "kind": "hit"}], []).result
    'DIVERGED'
    """

    kind = "events"
    migrations = MappingProxyType({1: schema.events_from_1})
    _public = (*STATES, "first_diff_sequence", "onset", "with_ignored")

    def __init__(self, a: EventLog, b: EventLog, options: schema.EventState) -> None:
        super().__init__([a.source, b.source])
        self.a, self.b, self._options = a, b, options
        keys = a.column("key"), b.column("key")
        pairing = Pairing.by_alignment(keys, _label_codes(a, b))
        self.row_a, self.row_b = pairing.a, pairing.b
        self.state = np.select([self.row_a == ALONE, self.row_b == ALONE], [INSERTED, DELETED])
        both = self.state == SAME
        self.state[both] = keys[0][self.row_a[both]] != keys[1][self.row_b[both]]
        self.differing = np.flatnonzero(self.state)
        """The rows of `events` that are not the same on both sides."""
        self._totals: list[int] = np.bincount(self.state, minlength=len(STATES)).tolist()

    @property
    def same(self) -> int:
        """How many events both logs have alike.

        >>> dl.compare_events(log := [{"sequence": 0, "tick": 0, "kind": "hit"}], log).same
        1
        """
        return self._totals[SAME]

    @property
    def changed(self) -> int:
        """How many events both logs have, but with other content.

        >>> hit = {"sequence": 0, "tick": 0, "kind": "hit"}
        >>> dl.compare_events([hit], [hit | {"tick": 1}]).changed
        1
        """
        return self._totals[CHANGED]

    @property
    def inserted(self) -> int:
        """How many events only B has.

        >>> dl.compare_events([], [{"sequence": 0, "tick": 0, "kind": "hit"}]).inserted
        1
        """
        return self._totals[INSERTED]

    @property
    def deleted(self) -> int:
        """How many events only A has.

        >>> dl.compare_events([{"sequence": 0, "tick": 0, "kind": "hit"}], []).deleted
        1
        """
        return self._totals[DELETED]

    @property
    def first_diff_sequence(self) -> int | None:
        """The `sequence` of the first difference: in A, or in B where A has ended.

        >>> dl.compare_events([], [{"sequence": 7, "tick": 0, "kind": "hit"}]).first_diff_sequence
        7
        """
        if not len(self.differing):
            return None
        position = int(self.differing[0])  # all before it are pairs, so it counts in both logs
        log = self.a if position < len(self.a) else self.b
        return int(log.column("sequence")[position])

    @property
    def onset(self) -> dict[str, Any] | None:
        """The first difference, as `detlab diff` reports it, or None if no event differs.

        >>> onset = dl.compare_events([], [{"sequence": 0, "tick": 5, "kind": "hit"}]).onset
        >>> onset["tick"], onset["change"]
        (5, 'only_b')
        """
        if not len(first := self.differing[:1]):
            return None
        place = {"tick": self.events_at(first)["tick"][0].as_py()}
        for name, log, rows in (("line_a", self.a, self.row_a), ("line_b", self.b, self.row_b)):
            if (row := int(rows[first[0]])) != ALONE:
                place[name] = log.table["line"][row].as_py()
        place |= {"change": "changed"} if self.state[first[0]] == CHANGED else {"field": None}
        return onset_of(self.diffs_at(first).slice(0, 1).to_pylist()[0], **place)

    def with_ignored(self, fields: str | Sequence[str]) -> "EventComparison":
        """A new comparison that also leaves out `fields`. It reads no file.

        >>> hit = {"sequence": 0, "tick": 0, "kind": "hit"}
        >>> dl.compare_events([hit], [hit | {"tick": 1}]).with_ignored("tick").result
        'OK'
        """
        ignore = list(dict.fromkeys([*self._options["ignore"], *listed_patterns(fields)]))
        options = schema.EventState(ignore=ignore, chain=self._options["chain"], format_1=False)
        return EventComparison(self.a.without(ignore), self.b.without(ignore), options)

    @property
    def off_chain(self) -> list[str]:
        """The logs whose chain hash is not the pinned one."""
        pin = self._options["chain"]
        return [log.source.name for log in (self.a, self.b) if pin and log.chain != pin]

    @property
    def _ignored(self) -> Ignored:
        if self._options["format_1"]:
            return Ignored(schema.patterns_of_format_1(self._options["ignore"]), key=str)
        return Ignored(self._options["ignore"])

    @cached_property
    def result(self) -> str:
        if len(self.differing) or self.off_chain:
            return "DIVERGED"
        left_out = frozenset(["sequence", *self._ignored.patterns])
        compared = any(any(leaf_paths(Raw(line), left_out)) for line in self.a.each_line())
        return "OK" if compared else "NOTHING_COMPARED"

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

    def _diffs_of(self, x: Raw | None, y: Raw | None) -> list[tuple[Any, ...]]:
        old = self._options["format_1"]
        if x is None or y is None:
            texts = (s if s is None else brief(s) if old else _data_first(s) for s in (x, y))
            return [(_WHOLE, "extra" if x is None else "missing", *texts)]
        found = differences(x, y)
        if old:
            found = (
                d._replace(path=Path(str(s) if type(s) is Key else s for s in d.path))
                for d in found
            )
        return list(diff_rows(found))

    def diffs_at(self, rows: Array) -> pa.Table:
        """The diffs of these rows of `events`."""
        i, j, ignored = self.row_a[rows], self.row_b[rows], self._ignored
        lines_a, lines_b = iter(self.a.lines(i[i >= 0])), iter(self.b.lines(j[j >= 0]))
        found: list[tuple[Any, ...]] = []
        owners: list[int] = []
        with parsing(*self.sources):
            for row, state in zip(rows.tolist(), self.state[rows].tolist(), strict=True):
                x = None if state == INSERTED else content_of(next(lines_a), ignored)
                y = None if state == DELETED else content_of(next(lines_b), ignored)
                found += (own := self._diffs_of(x, y))
                owners += [row] * len(own)
        where = self.events_at(np.array(owners, np.int64))
        values = table_from_rows(schema.DIFF, found)
        columns = {name: where[name] for name in ("sequence_a", "sequence_b", "kind")}
        return table_of(columns | {name: values[name] for name in schema.DIFF})

    @table
    def events(self) -> pa.Table:
        """Both logs, aligned: one row for each pair of events, and for each that stands alone.

        >>> hit = {"sequence": 0, "tick": 0, "kind": "hit"}
        >>> dl.compare_events([hit], [hit, hit | {"sequence": 1, "tick": 1}]).events.state.tolist()
        ['same', 'inserted']
        """
        return self.events_at(slice(None))

    @table
    def diffs(self) -> pa.Table:
        """Each value that differs in a changed event, and each inserted or deleted event.

        >>> hit = {"sequence": 0, "tick": 0, "kind": "hit", "data": {"hp": 9}}
        >>> dl.compare_events([hit], [hit | {"data": {"hp": 8}}]).diffs.iloc[0].tolist()
        [0, 0, 'hit', 'data.hp', 'exact', '9', '8']
        """
        return self.diffs_at(self.differing)

    @table
    def counts(self) -> pa.Table:
        """Events by kind, by machine and by actor; those with the most differences first.

        >>> dl.compare_events([{"sequence": 0, "tick": 0, "kind": "hit"}], []).counts.head(1)
             by value  a  b  changed  inserted  deleted
        0  kind   hit  1  0        0         0        1
        """
        odd, states = self.events_at(self.differing), self.state[self.differing]
        by_state = [odd.filter(numbers(states == state)) for state in (CHANGED, INSERTED, DELETED)]
        rows: list[tuple[Any, ...]] = []
        for name in LABELS:
            totals = [_tally(part[name]) for part in (self.a.table, self.b.table, *by_state)]
            rows += [(name, v, *(t[v] for t in totals)) for v in {**totals[0], **totals[1]}]
        rows.sort(key=lambda row: (not any(row[4:]), LABELS.index(row[0]), -sum(row[4:])))
        figures = dict.fromkeys(["a", "b", *STATES[1:]], np.int64)
        return table_from_rows({"by": str, "value": str} | figures, rows)

    @table
    def logs(self) -> pa.Table:
        """Each log's size and chain hash.

        >>> dl.compare_events([{"sequence": 0, "tick": 0, "kind": "hit"}], []).logs.events.tolist()
        [1, 0]
        """
        rows = ((log.source.name, len(log), log.chain) for log in (self.a, self.b))
        return table_from_rows({"log": str, "events": np.int64, "chain_sha256": str}, rows)

    @property
    def settings(self) -> dict[str, Any]:
        return {"ignore": self._options["ignore"], "chain": self._options["chain"]}

    def stored(self) -> Stored:
        state = {"options": self._options, "chains": [self.a.chain, self.b.chain]}
        logs = {"a": self.a, "b": self.b}
        return Stored(state, {n: log.table.select(schema.EVENT_LOG) for n, log in logs.items()})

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
        if self.result == "NOTHING_COMPARED" and self.same:
            parts = ["every field is ignored"]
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
                where_to_look(self._leads(rows)),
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
        return Summary(self.result, f"{'; '.join(parts)}{names}.", list(filter(None, sections)))

    def _leads(self, most: int) -> Iterator[str]:
        """The first events that stand alone, whose data no cell of a table has room for."""
        for row in np.flatnonzero(self.state > CHANGED)[: min(most, _NEIGHBOURS)]:
            in_a = self.state[row] == DELETED
            side, log, own = ("A", self.a, self.row_a) if in_a else ("B", self.b, self.row_b)
            event = parse_json(log.lines(own[[row]])[0])
            data = clip(json.dumps(event.get("data"), ensure_ascii=False), 300)
            place = f"at sequence {event['sequence']}, tick {event['tick']}"
            yield storable(f"Only {side} has {event['kind']} {place}: {data}")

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
            "onset": self.onset,
            **dict(zip(STATES, self._totals, strict=True)),
            "ignored": self._options["ignore"],
            "chains": [self.a.chain, self.b.chain],
            "diffs": diffs_json(diffs, max_diffs)["diffs"],
            "diffs_complete": complete,
        }


def _label_codes(a: EventLog, b: EventLog) -> tuple[Array, Array]:
    """One number for each event's kind, machine and actor."""
    codes = np.zeros(len(a) + len(b), np.int64)
    for name in LABELS:
        both = pa.concat_arrays([*a.table[name].chunks, *b.table[name].chunks])
        coded = both.dictionary_encode(null_encoding="encode")
        codes = codes * len(coded.dictionary) + coded.indices.to_numpy()
    return codes[: len(a)], codes[len(a) :]


def _data_first(event: Raw) -> str:
    """Where a cell that is cut short still shows it."""
    fields = parse_json(event)
    ordered = sorted(fields.items(), key=lambda field: field[0] != "data")
    return json.dumps(dict(ordered), ensure_ascii=False, separators=(",", ":"))


def _tally(column: pa.ChunkedArray) -> Counter[str | None]:
    return Counter({row["values"]: row["counts"] for row in pc.value_counts(column).to_pylist()})
