"""The tolerance that is in force for a hook, and the smallest under which its floats pass."""

import math
from typing import Any

import numpy as np

from detlab.core.arrays import Array
from detlab.judge.advice import Advice, smallest_tolerances
from detlab.judge.tolerance import Overrides
from detlab.judge.types import is_float
from detlab.traces.result.comparison import TraceComparison

_ANY_GAP = 1e290
_MOST_PROBES = 24


def with_change(r: TraceComparison, hook: str, change: dict[str, Any]) -> dict[str, Any]:
    """The tolerance of `r`, with this change for a hook or for `*`."""
    return r.options.overrides.then(Overrides({hook: change})).entries


def _calls(r: TraceComparison, hook: str) -> Array:
    hook_of = r.evidence.hook_of
    return np.ones(len(hook_of), bool) if hook == "*" else hook_of == r.evidence.hooks.index(hook)


def _floats(r: TraceComparison, hook: str) -> Array:
    """The pairs that a tolerance may bear on."""
    pairs = r.verdicts.table.pairs
    return np.flatnonzero(is_float(pairs.kind) & ~r.verdicts.ignored & _calls(r, hook)[pairs.row])


def _smallest_with_sets(r: TraceComparison, hook: str, kind: str) -> float | None:
    """A set's elements are paired by the tolerance, so each guess is put to the judge."""

    def needed(ftol: float) -> float:
        tried = r.with_tolerance(with_change(r, hook, {"ftol": ftol, "ftol_kind": kind}))
        found, _ = smallest_tolerances(tried.verdicts.table.pairs, _floats(tried, hook), [kind])
        return found.get(kind, math.inf)

    low, high = 0.0, needed(_ANY_GAP)
    for probe in range(_MOST_PROBES if 0 < high < math.inf else 0):
        ftol = (low + high) / 2 if probe % 2 else high - max(high / 1000, kind == "ulp")
        if ftol <= low:
            break
        if (found := needed(ftol)) < high:
            high = found
        else:
            low = ftol
    return high if high < math.inf else None


def advice(r: TraceComparison, hook: str) -> Advice:
    pairs, chosen = r.verdicts.table.pairs, _floats(r, hook)
    smallest, not_finite = smallest_tolerances(pairs, chosen)
    if r.evidence.facts.calls.used_policy[pairs.row[chosen]].any():
        searched = {kind: _smallest_with_sets(r, hook, kind) for kind in smallest}
        smallest = {kind: ftol for kind, ftol in searched.items() if ftol is not None}
    shapes = zip(r.evidence.facts.shapes, r.verdicts.policies, strict=True)
    policies = list(dict.fromkeys(policy for shape, policy in shapes if hook in ("*", shape.hook)))
    counts = r.verdicts.total if hook == "*" else r.verdicts.by_hook[hook]
    whose = "all hooks" if hook == "*" else hook
    effect = f"{counts.diverged:,} of {counts.compared:,} calls of {whose} diverge"
    return Advice(policies, effect, smallest, not_finite)
