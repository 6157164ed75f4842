"""What each hook's calls checked, what its guards caught, and what it admits to missing."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from detlab.core.arrays import Array
from detlab.traces.format.meta import Claim, Unmodelled
from detlab.traces.read.evidence import Evidence
from detlab.traces.result.verdicts import Verdicts

Span = tuple[int, int]
"""Start and stop, in bytes."""

_WEAKEST_FIRST = ("unstated", "partial", "complete")
RISKS = ("high", "medium", "low")


def span_text(guard: str, start: int, stop: int) -> str:
    return f"{guard}+0x{start:x}:{stop - start}"


def merged(spans: Iterable[Span]) -> list[Span]:
    result: list[Span] = []
    for start, stop in sorted(spans):
        if result and start <= result[-1][1]:
            result[-1] = result[-1][0], max(stop, result[-1][1])
        elif stop > start:
            result.append((start, stop))
    return result


def subtract(spans: Iterable[Span], others: Iterable[Span]) -> list[Span]:
    """The bytes of `spans` that no span of `others` covers."""
    left, cuts = [], merged(others)[::-1]
    for start, stop in merged(spans):
        while cuts and cuts[-1][0] < stop and start < stop:
            cut_start, cut_stop = cuts[-1]
            if cut_start > start:
                left.append((start, cut_start))
            start = max(start, cut_stop)
            if cut_stop <= stop:
                cuts.pop()
        if start < stop:
            left.append((start, stop))
    return left


@dataclass
class Guard:
    """The undeclared writes in one guard of one hook. A side is None where it was not watched."""

    original: Counter[Span] | None = None
    ours: Counter[Span] | None = None

    @property
    def only_original(self) -> list[Span]:
        if self.original is None or self.ours is None:
            return []
        return subtract(self.original, self.ours)

    def sides(self) -> dict[str, Counter[Span] | None]:
        return {"original": self.original, "ours": self.ours}


@dataclass
class HookCoverage:
    state: str = "unstated"
    why: str = ""
    contradicted: bool = False
    unmodelled: list[Unmodelled] = field(default_factory=list)
    regions: dict[str, None] = field(default_factory=dict)
    returns: bool = False
    """Whether a compared call had a result."""
    guards: dict[str, Guard] = field(default_factory=dict)
    unlisted_writes: int = 0
    """Counted in a block's `n`, but cut from its list."""

    @property
    def verdict(self) -> str:
        if self.contradicted:
            return "contradicted"
        return self.state if self.guards else f"{self.state}, not watched"

    @property
    def hit(self) -> list[tuple[str, int, int]]:
        return [
            (name, start, stop)
            for name, guard in self.guards.items()
            for start, stop in sorted({*(guard.original or []), *(guard.ours or [])})
        ]

    @property
    def only_original(self) -> list[tuple[str, int, int]]:
        return [
            (name, *span) for name, guard in self.guards.items() for span in guard.only_original
        ]


def hits_by_ours(evidence: Evidence) -> Array:
    """For each guard hit, whether the reimplementation made the write."""
    hits = evidence.facts.hits
    replaced = np.array([shape.mode == "replace" for shape in evidence.facts.shapes], bool)
    by_ours: Array = hits.answer | replaced[evidence.facts.calls.shape[hits.row]]
    return by_ours


def hook_coverage(verdicts: Verdicts) -> dict[str, HookCoverage]:
    evidence, facts = verdicts.evidence, verdicts.evidence.facts
    hooks = {hook: HookCoverage() for hook in evidence.hooks}
    claims = defaultdict(list)
    for (log, hook), counts in verdicts.by_log_and_hook.items():
        claim, coverage = evidence.logs[log].meta.claims.get(hook, Claim()), hooks[hook]
        if counts.calls or not verdicts.by_hook[hook].calls:
            claims[hook].append(claim)
        coverage.contradicted |= claim.state == "complete" and counts.undeclared_writes > 0
        coverage.unmodelled += [
            note for note in claim.unmodelled if note not in coverage.unmodelled
        ]
        coverage.unlisted_writes += counts.undeclared_writes
    for hook, coverage in hooks.items():
        weakest = min(claims[hook], key=lambda claim: _WEAKEST_FIRST.index(claim.state))
        coverage.state, coverage.why = weakest.state, weakest.why
        coverage.unmodelled.sort(key=lambda note: RISKS.index(note.risk))
    for shape in facts.shapes:
        coverage = hooks[shape.hook]
        if shape.regions is not None:
            coverage.regions |= dict.fromkeys(shape.regions)
            coverage.returns |= shape.returns
        own = "ours" if shape.mode == "replace" else "original"
        for side, names in ((own, shape.guards), ("ours", shape.answer_guards)):
            for name in names or ():
                setattr(coverage.guards.setdefault(name, Guard()), side, Counter())
    hits = facts.hits
    columns = evidence.hook_of[hits.row], hits.guard, hits_by_ours(evidence), hits.off, hits.len
    tally = Counter(zip(*(column.tolist() for column in columns), strict=True))
    for (hook_id, guard_id, by_ours, start, length), times in tally.items():
        coverage = hooks[evidence.hooks[hook_id]]
        guard = coverage.guards[facts.guards[guard_id]]
        spans = guard.ours if by_ours else guard.original
        assert spans is not None
        spans[start, start + length] += times
        coverage.unlisted_writes -= times
    return hooks


def unstated_hooks(verdicts: Verdicts, coverage: dict[str, HookCoverage]) -> list[str]:
    return [h for h, c in coverage.items() if c.state == "unstated" and verdicts.by_hook[h].calls]
