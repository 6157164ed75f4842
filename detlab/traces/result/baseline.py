"""What an earlier run already showed, so that only what is new or worse fails."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from detlab.core.arrays import run_starts
from detlab.core.text import count, storable
from detlab.judge.paths import fold
from detlab.judge.ruling import WHYS
from detlab.judge.types import is_float, is_integer
from detlab.traces.format.places import CALL, HOOK, RET, region_of
from detlab.traces.result.coverage import HookCoverage, Span, span_text, subtract, unstated_hooks
from detlab.traces.result.verdicts import Verdicts

_CHANCE = 0.002
_GROWTH = 4

DiffKey = tuple[str, str, str]
"""Hook, folded path and why."""


class Extent(Struct, frozen=True):
    """How bad one divergence is. The errors are the largest between finite numbers."""

    calls: int
    of_calls: int
    values: int
    error: float
    ulps: float
    not_finite: bool


class Baseline(Struct, frozen=True):
    """Exports store these fields by name, and one of format 1 lacks those that have a default."""

    name: str
    diffs: list[DiffKey]
    hits: list[tuple[str, str, str, list[Span]]]
    """Hook, guard, writer and spans."""
    contradicted: list[str]
    unstated: list[str]
    capped: list[str]
    extents: list[Extent] = []
    """One for each of `diffs`."""
    outputs: dict[str, list[str]] = {}
    """For each hook whose outputs were compared, those of them that diverged."""

    @classmethod
    def of(cls, name: str, verdicts: Verdicts, coverage: dict[str, HookCoverage]) -> "Baseline":
        hooks = {storable(hook): c for hook, c in coverage.items()}
        extents, compared = dict(_extents(verdicts)), _compared_outputs(verdicts, coverage)
        diverged: dict[str, set[str]] = {hook: set() for hook in compared}
        for diffs in verdicts.by_field:
            if (hook := storable(verdicts.table.groups[diffs.group])) in compared:
                diverged[hook] |= {
                    storable(region_of(diffs.path) or str(diffs.path[0]))
                } & compared[hook]
        return cls(
            name,
            list(extents),
            [
                (hook, storable(guard_name), writer, sorted(spans))
                for hook, c in hooks.items()
                for guard_name, guard in c.guards.items()
                for writer, spans in guard.sides().items()
                if spans
            ],
            [hook for hook, c in hooks.items() if c.contradicted],
            list(map(storable, unstated_hooks(verdicts, coverage))),
            [hook for hook, c in hooks.items() if c.unlisted_writes],
            list(extents.values()),
            {hook: sorted(names) for hook, names in diverged.items()},
        )


def _extents(verdicts: Verdicts) -> Iterator[tuple[DiffKey, Extent]]:
    table = verdicts.table
    for diffs in verdicts.by_field:
        hook, whys = table.groups[diffs.group], verdicts.why_codes(diffs.pairs)
        # A float that fails is the same divergence whatever the tolerance.
        whys[whys == WHYS.index("ftol")] = WHYS.index("exact")
        for why in np.unique(whys).tolist():
            pairs = table.pairs.take(diffs.pairs[whys == why])
            floats = pairs.floats(is_float(pairs.kind))
            orig, ours = pairs.take(is_integer(pairs.kind)).python_values([])
            gaps = np.append(floats.gap, np.abs(orig - ours).astype(float))
            errors = (float(e[np.isfinite(e)].max(initial=0)) for e in (gaps, floats.ulps))
            calls = len(run_starts(pairs.row)), verdicts.by_hook[hook].compared, len(pairs)
            extent = Extent(*calls, next(errors), next(errors), bool(np.isinf(floats.gap).any()))
            yield (storable(hook), storable(diffs.field), WHYS[why]), extent


def _compared_outputs(verdicts: Verdicts, coverage: dict[str, HookCoverage]) -> dict[str, set[str]]:
    """A call that failed or has no answer is a diff, but none of its outputs was compared."""
    unanswered = Counter[str]()
    for diffs in verdicts.by_field:
        unanswered[verdicts.table.groups[diffs.group]] += len(diffs.rows) * (
            diffs.path in (CALL, HOOK)
        )
    return {
        storable(hook): {*(storable(fold(name)) for name in c.regions), *[str(RET)] * c.returns}
        for hook, c in coverage.items()
        if verdicts.by_hook[hook].compared > unanswered[hook]
    }


def _how_worse(old: Extent, now: Extent) -> str | None:
    if now.calls * old.of_calls > old.calls * now.of_calls:
        from scipy.stats import hypergeom

        every, failing = old.of_calls + now.of_calls, old.calls + now.calls
        total_failure = now.calls == now.of_calls > 1 and 2 * old.calls < old.of_calls
        if total_failure or hypergeom.sf(now.calls - 1, every, failing, now.of_calls) < _CHANCE:
            before = f"{old.calls:,} of {old.of_calls:,}"
            return f"in {now.calls:,} of {count(now.of_calls, 'call')}, up from {before}"
    if now.values * old.calls > _GROWTH * old.values * now.calls:
        return (
            f"in {now.values / now.calls:.3g} values a call, up from {old.values / old.calls:.3g}"
        )
    if now.error > _GROWTH * old.error:
        return f"by up to {now.error:.3g}, up from {old.error:.3g}"
    if now.ulps > _GROWTH * old.ulps:
        return f"by up to {now.ulps:.3g} ULP, up from {old.ulps:.3g}"
    return "with a nan or an infinity now" if now.not_finite > old.not_finite else None


@dataclass
class News:
    """How a run differs from its baseline."""

    fields: set[tuple[str, str]]
    lines: list[str]
    """What is new or worse."""
    lost: list[str]
    """What the baseline compared and this run did not."""


def news(
    known: Baseline, verdicts: Verdicts, coverage: dict[str, HookCoverage], *, strict: bool
) -> News:
    now, old = Baseline.of("", verdicts, coverage), set(known.diffs)
    extents, fields, lines = dict(zip(known.diffs, known.extents, strict=False)), set(), []
    for key, extent in zip(now.diffs, now.extents, strict=True):
        worse = _how_worse(extents[key], extent) if key in extents else None
        if worse or key not in old:
            fields.add(key[:2])
            lines.append(f"{key[0]}: {key[1]} diverges ({key[2]}) {worse or ''}".rstrip())
    old_spans = {(hook, guard, writer): spans for hook, guard, writer, spans in known.hits}
    for hook, guard, writer, spans in now.hits:
        for span in subtract(spans, old_spans.get((hook, guard, writer), [])):
            lines.append(f"{hook}: undeclared write by {writer} at {span_text(guard, *span)}")
    states = [
        ("contradicts its claim to be complete", now.contradicted, known.contradicted),
        ("makes more undeclared writes than its records list", now.capped, known.capped),
        ("states no coverage", now.unstated if strict else [], known.unstated),
    ]
    for what, hooks, before in states:
        lines += [f"{hook}: {what}" for hook in sorted(set(hooks) - set(before))]
    compared = _compared_outputs(verdicts, coverage)
    lost = [hook for hook in known.outputs if hook not in compared]
    lost += [
        f"{name} of {hook}"
        for hook, own in compared.items()
        for name in known.outputs.get(hook, ())
        if name not in own
    ]
    return News(fields, lines, lost)
