"""The judge's ruling on each pair, summed up by call, hook and field."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from detlab.core.arrays import Array, grouped, run_starts
from detlab.traces.format.meta import Policy
from detlab.traces.read.evidence import Evidence


@dataclass
class Counts:
    calls: int = 0
    compared: int = 0
    diverged: int = 0
    tolerated: int = 0
    guarded_calls: int = 0
    undeclared_calls: int = 0
    undeclared_writes: int = 0

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))


@dataclass
class FieldDiffs:
    """The diffs of one hook at one path, with indices folded."""

    hook: int
    field: str
    pairs: Array
    """Positions in the table of pairs, ascending."""
    rows: Array
    """The distinct calls."""


class Verdicts:
    def __init__(self, evidence: Evidence) -> None:
        self.evidence, facts = evidence, evidence.facts
        self.policies: list[Policy] = [evidence.logs[s.log].policies[s.hook] for s in facts.shapes]
        self.is_tolerant = np.array([policy.ftol > 0 for policy in self.policies], bool)
        self.is_numeric = np.array([p.ftol_kind == "numeric" for p in self.policies], bool)
        self.failed = evidence.judge.failures(self.policies)
        self.failed_pairs = np.flatnonzero(self.failed)
        self.diverged = np.zeros(len(facts.calls), bool)
        self.diverged[facts.pairs.row[self.failed_pairs]] = True

    @cached_property
    def tolerated(self) -> Array:
        """For each call, the values that passed only through tolerance."""
        pairs = self.evidence.facts.pairs
        passed = (~self.failed & self.evidence.judge.real).view(np.int8)
        counts = np.zeros(len(self.diverged), np.int32)
        if passed.any():
            starts = run_starts(pairs.row)
            counts[pairs.row[starts]] = np.add.reduceat(passed, starts, dtype=np.int32)
        return counts

    @cached_property
    def ignored_pointers(self) -> int:
        return len(self.failed) - len(self.failed_pairs) - int(self.tolerated.sum())

    @cached_property
    def shim_disagrees(self) -> Array:
        """The calls whose `diverged` field says otherwise. In a replay it is about another run."""
        said = [
            -1 if s.shim_diverged is None or s.mode != "compare" else s.shim_diverged
            for s in self.evidence.facts.shapes
        ]
        wrong = self.evidence.per_call(said, np.int8) == ~self.diverged
        return np.flatnonzero(wrong & (not self.evidence.replay))

    @cached_property
    def by_log_and_hook(self) -> dict[tuple[int, str], Counts]:
        facts = self.evidence.facts
        shape, size = facts.calls.shape, len(facts.shapes)
        hit = np.flatnonzero(facts.calls.undeclared)
        writes = np.zeros(size, object)  # declared counts could overflow an int64 sum
        np.add.at(writes, shape[hit], facts.calls.undeclared[hit].astype(object))
        columns = (
            np.bincount(shape, minlength=size),
            np.bincount(shape[self.diverged], minlength=size),
            np.bincount(shape, self.tolerated, minlength=size).astype(np.int64),
            np.bincount(shape[hit], minlength=size),
            writes,
        )
        totals: dict[tuple[int, str], Counts] = {}
        for s, *sums in zip(facts.shapes, *(c.tolist() for c in columns), strict=True):
            calls, diverged, tolerated, undeclared_calls, undeclared_writes = sums
            counts = totals.setdefault((s.log, s.hook), Counts())
            counts.calls += calls
            counts.compared += calls * (s.regions is not None)
            counts.diverged += diverged
            counts.tolerated += tolerated
            counts.guarded_calls += calls * (s.guards is not None or s.answer_guards is not None)
            counts.undeclared_calls += undeclared_calls
            counts.undeclared_writes += undeclared_writes
        for position, log in enumerate(self.evidence.judged_logs):
            for hook in log.meta.claims:
                totals.setdefault((position, hook), Counts())
        return totals

    @cached_property
    def by_hook(self) -> dict[str, Counts]:
        totals = {hook: Counts() for hook in self.evidence.hooks}
        for (_, hook), counts in self.by_log_and_hook.items():
            totals[hook] += counts
        return totals

    @cached_property
    def total(self) -> Counts:
        return sum(self.by_hook.values(), Counts())

    @cached_property
    def by_field(self) -> list[FieldDiffs]:
        """In the order of each one's first diff."""
        return self._grouped(self.failed_pairs, [])

    def group_like(self, earlier: "Verdicts") -> None:
        """Take over the fields of the hooks on which another tolerance ruled the same."""
        evidence, rows = self.evidence, self.evidence.facts.pairs.row
        if earlier.evidence.facts is evidence.facts and "by_field" in vars(earlier):
            changed = np.zeros(len(evidence.hooks), bool)
            changed[evidence.hook_of[rows[self.failed != earlier.failed]]] = True
            pairs = np.flatnonzero(changed[evidence.hook_of][rows] & self.failed)
            self.by_field = self._grouped(
                pairs, [d for d in earlier.by_field if not changed[d.hook]]
            )

    def _grouped(self, failed: Array, found: list[FieldDiffs]) -> list[FieldDiffs]:
        evidence, pairs = self.evidence, self.evidence.facts.pairs
        names, field_of = evidence.fields
        rows = pairs.row[failed]
        keys = evidence.hook_of[rows].astype(np.int64) * len(names) + field_of[pairs.path[failed]]
        for key, places in grouped(keys).items():
            (hook, field), own = divmod(key, len(names)), rows[places]
            found.append(FieldDiffs(hook, names[field], failed[places], own[run_starts(own)]))
        return sorted(found, key=lambda diffs: diffs.pairs[0])
