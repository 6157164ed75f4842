"""What an earlier run already showed, so that only what is new fails."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from detlab.core.text import storable
from detlab.judge.ruling import WHYS
from detlab.traces.result.coverage import HookCoverage, Span, span_text, subtract, unstated_hooks
from detlab.traces.result.verdicts import Verdicts


class Baseline(Struct, frozen=True):
    name: str
    diffs: list[tuple[str, str, str]]
    """Hook, folded path and why."""
    hits: list[tuple[str, str, str, list[Span]]]
    """Hook, guard, writer and spans."""
    contradicted: list[str]
    unstated: list[str]
    capped: list[str]

    @classmethod
    def of(cls, name: str, verdicts: Verdicts, coverage: dict[str, HookCoverage]) -> "Baseline":
        hooks = {storable(hook): c for hook, c in coverage.items()}
        return cls(
            name,
            list(_kinds_of_diff(verdicts)),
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
        )


def _kinds_of_diff(verdicts: Verdicts) -> Iterator[tuple[str, str, str]]:
    evidence = verdicts.evidence
    for diffs in verdicts.by_field:
        whys = verdicts.why_codes(diffs.pairs)
        # A float that fails is the same divergence whatever the tolerance.
        whys[whys == WHYS.index("ftol")] = WHYS.index("exact")
        for why in np.unique(whys).tolist():
            yield storable(evidence.hooks[diffs.group]), storable(diffs.field), WHYS[why]


@dataclass
class News:
    """What a run shows that its baseline does not."""

    fields: set[tuple[str, str]]
    lines: list[str]


def news(
    known: Baseline, verdicts: Verdicts, coverage: dict[str, HookCoverage], *, strict: bool
) -> News:
    now, old = Baseline.of("", verdicts, coverage), set(known.diffs)
    fresh = [key for key in now.diffs if key not in old]
    lines = [f"{hook}: {path} diverges ({why})" for hook, path, why in fresh]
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
    return News({key[:2] for key in fresh}, lines)
