"""Compares one golden of a determinism corpus with another."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Annotated, Any

import msgspec
from msgspec import Raw

from detlab.checkpoints.documents import Document
from detlab.core.errors import InputError
from detlab.judge.json_text import field_fault, open_level
from detlab.judge.jsondiff import Difference, differences
from detlab.judge.paths import Path

IDENTITY = ("corpus_version", "scenario", "world_definition_sha256", "seed", "script_sha256")
MAIN_SERIES = ("step_state_hashes", "step_result_digests")
_BY_STEP = ("step_state_hashes", "checkpoint.branch_a", "checkpoint.branch_b")
_BY_POSITION = ("step_result_digests", "events.records")
_GROUPS = ("events", "checkpoint")


class _Sample(msgspec.Struct):
    step: Annotated[int, msgspec.Meta(ge=0, lt=2**62)]
    hash: str | int


def is_golden(document: Document) -> bool:
    top = open_level(document.text)
    return isinstance(top, dict) and (MAIN_SERIES[0] in top or top.keys() >= set(IDENTITY))


def _fields(document: Document) -> dict[str, Raw]:
    """The top level, with `events` and `checkpoint` opened."""
    top = open_level(document.text)
    if absent := [
        n for n in (*IDENTITY, MAIN_SERIES[0]) if not isinstance(top, dict) or n not in top
    ]:
        raise InputError(f"{document.source.name} is not a golden: it lacks {', '.join(absent)}")
    fields: dict[str, Raw] = {}
    for name, text in top.items():
        if name in _GROUPS and isinstance(inner := open_level(text), dict) and inner:
            fields |= {f"{name}.{key}": value for key, value in inner.items()}
        else:
            fields[name] = text
    return fields


def _by_step(document: Document, name: str, text: Raw) -> dict[int, tuple[int, Raw]]:
    """Each step's position and text."""
    try:
        steps = [sample.step for sample in msgspec.json.decode(text, type=list[_Sample])]
    except msgspec.ValidationError as error:
        raise InputError(f"{document.source.name}: {field_fault(error, name)}") from None
    if len(set(steps)) < len(steps):
        raise InputError(f"{document.source.name}: {name} has a step twice")
    return dict(zip(steps, enumerate(open_level(text)), strict=True))


@dataclass
class GoldenDiff:
    identity: list[str] = field(default_factory=list)
    diffs: list[tuple[str, Difference]] = field(default_factory=list)
    """Each with the name of its series or pin."""
    series: dict[str, dict[int, str]] = field(default_factory=dict)
    """For each step or position: `agree`, `differ`, or `unchecked` where one side lacks it."""
    ends: list[int] = field(default_factory=list)
    """The first step that a main series has after the other side's has ended."""

    @property
    def first_diff_step(self) -> int | None:
        states = [item for name in MAIN_SERIES for item in self.series.get(name, {}).items()]
        return min([step for step, state in states if state == "differ"] + self.ends, default=None)

    @property
    def last_agreed_step(self) -> int | None:
        first, states = self.first_diff_step, self.series.get(MAIN_SERIES[0], {})
        agreed = (step for step, state in states.items() if state == "agree")
        return max((step for step in agreed if first is None or step < first), default=None)

    def add_series(self, name: str, a: dict[int, Any], b: dict[int, Any]) -> Iterator[Difference]:
        states = self.series[name] = {}
        for step in sorted({*a, *b}):
            (position, x), y = a.get(step) or (b[step][0], None), b.get(step, (0, None))[1]
            path = Path([*name.split("."), position])
            if x is None or y is None:
                states[step] = "unchecked"
                yield Difference(path, "extra" if x is None else "missing", x, y)
            else:
                found = list(differences(x, y, path)) if x != y else []
                states[step] = "differ" if found else "agree"
                yield from found
        end = min(max(a, default=-1), max(b, default=-1))
        if name in MAIN_SERIES:
            self.ends += [step for step in states if step > end][:1]


def compare_goldens(a: Document, b: Document) -> GoldenDiff:
    result, x, y = GoldenDiff(), _fields(a), _fields(b)
    for name in dict.fromkeys([*IDENTITY, *x, *y]):
        if name not in x or name not in y:
            found = [
                Difference(
                    Path(name.split(".")),
                    "missing" if name in x else "extra",
                    x.get(name),
                    y.get(name),
                )
            ]
        elif name in _BY_STEP:
            steps = _by_step(a, name, x[name]), _by_step(b, name, y[name])
            found = list(result.add_series(name, *steps))
        elif name in _BY_POSITION and all(isinstance(open_level(s[name]), list) for s in (x, y)):
            places = [{i: (i, text) for i, text in enumerate(open_level(s[name]))} for s in (x, y)]
            found = list(result.add_series(name, places[0], places[1]))
        else:
            found = list(differences(x[name], y[name], Path(name.split("."))))
        result.diffs += [(name, difference) for difference in found]
        if found and name in IDENTITY:
            result.identity.append(name)
    return result
