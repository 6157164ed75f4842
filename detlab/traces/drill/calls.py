"""The hooks, diff paths and calls that some filters leave, as listings."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from detlab.core.arrays import Array, locate, numbers, run_starts
from detlab.core.contrast import why_text
from detlab.core.drill import NO_ITEMS, Listing, ranks
from detlab.core.errors import UsageError, did_you_mean
from detlab.core.summary import Summary
from detlab.explain.findings import Finding
from detlab.judge.paths import fold
from detlab.judge.ruling import WHYS, FieldDiffs
from detlab.judge.types import NOTE, TYPES
from detlab.traces.format.schema import NO_TICK
from detlab.traces.result import summary, tables
from detlab.traces.result.comparison import AGREES, CALL_STATES, TraceComparison
from detlab.traces.result.ticks import call_ticks, has_ticks
from detlab.traces.result.values_table import values_table

EVERY_CALL = -1
"""The item after a hook's diff paths."""
_MOST_FINDINGS = 100


@dataclass(frozen=True)
class Filters:
    hook: str = ""
    path: str = ""
    reason: str = ""
    log: str = ""
    tick: int | None = None


@dataclass(frozen=True)
class Calls:
    """Hooks are positions in `hook_names`, and calls are rows of the table `calls`."""

    r: TraceComparison
    ticks: Array | None
    findings: Mapping[tuple[str, str], Finding]
    """Those of the first comparison, the likely origin first."""
    filters: Filters = Filters()

    @classmethod
    def of(cls, r: TraceComparison, tick: str | None, first_tick: int) -> "Calls":
        known = tick is not None or has_ticks(r.evidence)
        findings = {(f.group, f.path): f for f in r.first_findings(_MOST_FINDINGS)}
        return cls(r, call_ticks(r.evidence, tick, first_tick) if known else None, findings)

    def judged_as(self, r: TraceComparison) -> "Calls":
        r.verdicts.group_like(self.r.verdicts)
        return replace(self, r=r)

    def verdict(self, rows: int) -> Summary:
        """The summary without the findings, which would take too long after each change."""
        return Summary(self.r.result, summary.headline(self.r), [summary.not_checked(self.r, rows)])

    @property
    def hook_names(self) -> list[str]:
        return self.r.evidence.hooks

    @property
    def log_names(self) -> list[str]:
        return self.r.evidence.judged_log_names

    def hook_of(self, row: int) -> int:
        return int(self.r.evidence.hook_of[row])

    @cached_property
    def _in_view(self) -> Array | None:
        """A flag for each call, or None when no filter bears on calls."""
        flags, (log, tick) = None, (self.filters.log, self.filters.tick)
        if log:
            flags = self.r.evidence.log_of == self.log_names.index(log)
        if tick is not None and self.ticks is not None:
            flags = (self.ticks == tick) & (True if flags is None else flags)
        return flags

    def shows(self, row: int) -> bool:
        return self.hook_of(row) in self.hooks and (self._in_view is None or self._in_view[row])

    def rows(self, hook: int | None) -> Array:
        rows = self.r.evidence.rows_of_hook.get(-1 if hook is None else hook, NO_ITEMS)
        return rows if self._in_view is None else rows[self._in_view[rows]]

    def row_of(self, call_id: int, hook: int | None) -> int:
        for row in np.flatnonzero(self.r.evidence.facts.calls.call_id == call_id).tolist():
            if hook in (None, self.hook_of(row)) and self.shows(row):
                return int(row)
        raise UsageError(f"there is no call {call_id} there")

    @cached_property
    def _named(self) -> set[int]:
        wanted = self.filters.hook.casefold()
        return {hook for hook, name in enumerate(self.hook_names) if wanted in name.casefold()}

    @cached_property
    def _fields(self) -> list[FieldDiffs]:
        filters, verdicts, found = self.filters, self.r.verdicts, []
        every, wanted = verdicts.table.pairs, filters.path.casefold()
        texts = verdicts.table.path_texts if wanted else []
        fitting = np.array([wanted in path.casefold() for path in texts], bool)
        for diffs in (diffs for diffs in verdicts.by_field if diffs.group in self._named):
            pairs = diffs.pairs
            if wanted not in diffs.field.casefold():
                pairs = pairs[fitting[every.path[pairs]]]
            if self._in_view is not None:
                pairs = pairs[self._in_view[every.row[pairs]]]
            if filters.reason:
                pairs = pairs[verdicts.why_codes(pairs) == WHYS.index(filters.reason)]
            if len(pairs) == len(diffs.pairs):
                found.append(diffs)
            elif len(pairs):
                rows = every.row[pairs]
                found.append(replace(diffs, pairs=pairs, rows=rows[run_starts(rows)]))
        return found

    def fields(self, hook: int | None) -> list[FieldDiffs]:
        """The hook's diff paths, the likely origin first."""
        rank = {key: position for position, key in enumerate(self.findings)}
        own = (diffs for diffs in self._fields if diffs.group == hook)
        return sorted(own, key=lambda d: rank.get((self.hook_names[d.group], d.field), len(rank)))

    def hook_with(self, path: str, hook: int | None) -> int:
        fields = [diffs for diffs in self._fields if hook in (None, diffs.group)]
        for diffs in fields:
            if diffs.field == fold(path):
                return diffs.group
        raise UsageError(f"no diff at {path!r}{did_you_mean(path, (d.field for d in fields))}")

    def finding(self, diffs: FieldDiffs) -> Finding | None:
        """It holds only for the calls that it was made from."""
        found = self.findings.get((self.hook_names[diffs.group], diffs.field))
        return found if found and found.rows == len(self.unfiltered(diffs).rows) else None

    def unfiltered(self, diffs: FieldDiffs) -> FieldDiffs:
        every = self.r.verdicts.by_field
        return next(d for d in every if d.group == diffs.group and d.path == diffs.path)

    def _per_hook(self, flags: Array | None = None) -> list[int]:
        """How many calls in view each hook has, of those flagged."""
        hook_of, in_view = self.r.evidence.hook_of, self._in_view
        if in_view is not None:
            flags = in_view if flags is None else flags & in_view
        chosen = hook_of if flags is None else hook_of[flags]
        counts: list[int] = np.bincount(chosen, minlength=len(self.hook_names)).tolist()
        return counts

    @cached_property
    def hooks(self) -> list[int]:
        """The hooks in view, in the order in which they first diverge."""
        order = dict.fromkeys(d.group for d in sorted(self._fields, key=lambda d: d.pairs[0]))
        if not (self.filters.path or self.filters.reason):
            calls = self._per_hook()
            order |= {h: None for h in sorted(self._named) if calls[h] or self._in_view is None}
        return list(order)

    def hook_listing(self) -> Listing:
        r, diverged = self.r, self.r.verdicts.diverged
        if self.filters != Filters():
            diverged = np.zeros(len(diverged), bool)
            for diffs in self._fields:
                diverged[diffs.rows] = True
        flags = None, r.call_states >= AGREES, diverged, r.evidence.facts.calls.undeclared > 0
        every, compared, failed, hit = map(self._per_hook, flags)
        rows = {}
        for hook in self.hooks:
            coverage = r.hook_coverage[name := self.hook_names[hook]]
            counts = (
                failed[hook] if compared[hook] else None,
                hit[hook] if coverage.guards else None,
            )
            rows[hook] = [name, every[hook], *counts, coverage.verdict]
        marked = (hook for hook, row in rows.items() if row[2] or row[4] == "contradicted")
        empty = "No call passes the filters." + " See also the problems." * (r.result == "INVALID")
        title = "1. Hooks" + f" at tick {self.filters.tick}" * (self.filters.tick is not None)
        header = ["hook", "calls", "diverged", "guard hit", "coverage"]
        return Listing.of(title, header, rows, marked, empty)

    def path_listing(self, hook: int | None) -> Listing:
        """Its items are positions in `fields(hook)`."""
        rows: dict[int, list[Any]] = {
            item: [d.field, len(d.rows), len(d.pairs), (f := self.finding(d)) and f.cause]
            for item, d in enumerate(self.fields(hook))
        }
        marked = list(rows)
        if hook is not None:
            rows[EVERY_CALL] = ["(every call)", len(self.rows(hook)), None, None]
        return Listing.of("2. Diff paths", ["path", "calls", "diffs", "cause"], rows, marked)

    def _call_listing(
        self,
        title: str,
        rows: Array,
        keys: Mapping[str, Callable[[Array], Array]],
        cells: Callable[[Array], list[list[Any]]],
    ) -> Listing:
        """The columns that say which call a row is, and then those of `keys`."""
        evidence, states = self.r.evidence, self.r.call_states
        identity = {"call_id": evidence.facts.calls.call_id}
        if self.ticks is not None and self.filters.tick is None:
            identity["tick"] = self.ticks
        if len(rows) and evidence.log_of[rows[0]] != evidence.log_of[rows[-1]]:
            identity["log"] = evidence.log_of
        shown: dict[str, Callable[[int], Any]] = {
            "call_id": int,
            "tick": lambda tick: None if tick == NO_TICK else int(tick),
            "log": evidence.log_names.__getitem__,
        }

        def all_cells(items: Array) -> list[list[Any]]:
            return [
                [*(shown[name](column[row]) for name, column in identity.items()), *own]
                for row, own in zip(items, cells(items), strict=True)
            ]

        keys = {**{name: column.__getitem__ for name, column in identity.items()}, **keys}
        return Listing(title, list(keys), rows, all_cells, keys, lambda own: states[own] > AGREES)

    def call_listing(self, title: str, rows: Array) -> Listing:
        state = self.r.call_states.__getitem__
        return self._call_listing(
            title, rows, {"state": state}, lambda items: [[CALL_STATES[s]] for s in state(items)]
        )

    def diverging_calls(self, diffs: FieldDiffs) -> Listing:
        """Each with its first diff at this path."""
        table = self.r.verdicts.table

        def first_diffs(rows: Array) -> Array:
            firsts = table.pairs.row.searchsorted(rows.astype(table.pairs.row.dtype))
            found: Array = diffs.pairs[diffs.pairs.searchsorted(firsts)]
            return found

        def cells(rows: Array) -> list[list[Any]]:
            found = self.r.diffs_of(first_diffs(rows)).to_pylist()
            return [[why_text(diff), diff["orig"], diff["ours"]] for diff in found]

        def by_value(side: int) -> Callable[[Array], Array]:
            def key(rows: Array) -> Array:
                pairs = table.pairs.take(first_diffs(rows))
                if (pairs.kind == pairs.kind[0]).all() and pairs.kind[0] != NOTE:
                    storage = {"signed": "i8", "unsigned": "u8", "float": "f8"}
                    bits = (pairs.orig, pairs.ours)[side]
                    return bits.view(storage[TYPES[pairs.kind[0]].storage])
                return ranks(pairs.python_values(table.notes)[side])

            return key

        keys = {"why": lambda rows: self.r.verdicts.why_codes(first_diffs(rows))}
        sides = {"original": by_value(0), "ours": by_value(1)}
        return self._call_listing("3. Diverging calls", diffs.rows, keys | sides, cells)

    def diffs_at(self, diffs: FieldDiffs) -> pa.Table:
        return self.r.diffs_of(diffs.pairs)

    def diffs_in(self, rows: Array) -> pa.Table:
        """The diffs of these calls, and for each that has none a row with no path."""
        r, owner = self.r, self.r.verdicts.table.pairs.row
        failed = r.verdicts.failed_pairs
        failed = failed[locate(rows, owner[failed])[1]] if len(rows) else failed[:0]
        clean = rows[~r.verdicts.diverged[rows]]
        others = tables.calls_table(r.evidence, None, clean).select(["log", "call_id", "hook"])
        both = pa.concat_tables([r.diffs_of(failed), others], promote_options="default")
        return both.take(numbers(np.argsort(np.append(owner[failed], clean), kind="stable")))

    def values(self, row: int | None) -> pa.Table:
        return values_table(self.r.evidence, np.array([] if row is None else [row], np.int64))

    def problem_listing(self) -> Listing:
        found, reasons = self.r.all_problems
        keys = {"severity": ~found.invalid, "log": found.log, "line": found.line}
        keys["reason"] = found.reason

        def cells(items: Array) -> list[list[Any]]:
            table = tables.problems_table(self.r.evidence, found.take(items), reasons)
            return [list(row.values()) for row in table.select(list(keys)).to_pylist()]

        sorters = {name: column.__getitem__ for name, column in keys.items()}
        title, items = "Invalid records and warnings", np.arange(len(found))
        return Listing(title, list(keys), items, cells, sorters, found.invalid.__getitem__)
