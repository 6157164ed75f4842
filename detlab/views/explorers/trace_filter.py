"""Which diffs and calls the trace explorer's filters leave."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from detlab.core.arrays import Array, run_starts
from detlab.judge.ruling import WHYS, FieldDiffs
from detlab.traces.result.comparison import TraceComparison


@dataclass(frozen=True)
class Filters:
    hook: str = ""
    path: str = ""
    reason: str = ""
    log: int | None = None
    tick: int | None = None


class Filtered:
    def __init__(self, r: TraceComparison, filters: Filters, ticks: Array | None) -> None:
        self.r, self.filters, evidence = r, filters, r.evidence
        self.in_view: Array | None = None
        """A flag for each call, or None when no filter bears on calls."""
        if filters.log is not None:
            self.in_view = evidence.log_of == filters.log
        if filters.tick is not None and ticks is not None:
            self.in_view = (ticks == filters.tick) & (
                True if self.in_view is None else self.in_view
            )
        wanted = filters.hook.casefold()
        self._named = {h for h, name in enumerate(evidence.hooks) if wanted in name.casefold()}

    def rows(self, hook: int) -> Array:
        rows = self.r.evidence.rows_of_hook.get(hook, np.zeros(0, np.int64))
        return rows if self.in_view is None else rows[self.in_view[rows]]

    @cached_property
    def fields(self) -> list[FieldDiffs]:
        filters, facts, found = self.filters, self.r.evidence.facts, []
        wanted = filters.path.casefold()
        exact = (
            np.array([wanted in path.casefold() for path in self.r.verdicts.table.path_texts], bool)
            if wanted
            else None
        )
        for diffs in self.r.verdicts.by_field:
            if diffs.group not in self._named:
                continue
            pairs = diffs.pairs
            if exact is not None and wanted not in diffs.field.casefold():
                pairs = pairs[exact[facts.pairs.path[pairs]]]
            if self.in_view is not None:
                pairs = pairs[self.in_view[facts.pairs.row[pairs]]]
            if filters.reason:
                pairs = pairs[self.r.verdicts.why_codes(pairs) == WHYS.index(filters.reason)]
            if len(pairs) == len(diffs.pairs):
                found.append(diffs)
            elif len(pairs):
                rows = facts.pairs.row[pairs]
                found.append(replace(diffs, pairs=pairs, rows=rows[run_starts(rows)]))
        return found

    @cached_property
    def diverged(self) -> Array:
        """A flag for each call that has a diff in view."""
        if self.filters == Filters():
            return self.r.verdicts.diverged
        flags = np.zeros(len(self.r.verdicts.diverged), bool)
        for diffs in self.fields:
            flags[diffs.rows] = True
        return flags

    def per_hook(self, flags: Array | None = None) -> list[int]:
        """How many calls in view each hook has, of those flagged."""
        hook_of = self.r.evidence.hook_of
        if self.in_view is not None:
            flags = self.in_view if flags is None else flags & self.in_view
        counts: list[int] = np.bincount(
            hook_of if flags is None else hook_of[flags], minlength=len(self.r.evidence.hooks)
        ).tolist()
        return counts

    @cached_property
    def hooks(self) -> list[int]:
        """The hooks in view, in the order in which they first diverge."""
        order = dict.fromkeys(
            diffs.group for diffs in sorted(self.fields, key=lambda d: d.pairs[0])
        )
        if not (self.filters.path or self.filters.reason):
            calls = self.per_hook()
            order |= {h: None for h in sorted(self._named) if calls[h] or self.in_view is None}
        return list(order)
