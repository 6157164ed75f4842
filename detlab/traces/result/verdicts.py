"""The judge's ruling on each pair, summed up by call and hook."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from detlab.core.arrays import Array
from detlab.judge.ruling import Ruling
from detlab.judge.tolerance import Policy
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


class Verdicts(Ruling):
    def __init__(self, evidence: Evidence) -> None:
        policies = [evidence.logs[s.log].policies[s.hook] for s in evidence.facts.shapes]
        super().__init__(evidence.pair_table, policies)
        self.evidence = evidence

    def shim_disagrees(self, under_any_tolerance: bool) -> Array:
        """The calls whose `diverged` field says otherwise. In a replay it is about another run.

        The shim judged under its log's policy, so it cannot disagree with the user's.
        """
        logs, said = self.evidence.logs, []
        for s, policy in zip(self.evidence.facts.shapes, self.policies, strict=True):
            alike = under_any_tolerance or policy == logs[s.log].meta.policies.get(s.hook, Policy())
            said.append(
                s.shim_diverged
                if alike and s.mode == "compare" and s.shim_diverged is not None
                else -1
            )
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
