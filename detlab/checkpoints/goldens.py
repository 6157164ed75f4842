"""Compares one golden of a determinism corpus with another."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Annotated, NamedTuple

import msgspec
from msgspec import Raw

from detlab.checkpoints.documents import TRY_DIFF, Document, parsing
from detlab.core.errors import InputError
from detlab.judge.json_text import field_fault, open_level
from detlab.judge.jsondiff import Difference, differences
from detlab.judge.paths import Key, Path

IDENTITY = ("corpus_version", "scenario", "world_definition_sha256", "seed", "script_sha256")
STATES = Path(["step_state_hashes"])
_MAIN_SERIES = (STATES, Path(["step_result_digests"]))
_BRANCHES = (Path(["checkpoint", "branch_a"]), Path(["checkpoint", "branch_b"]))
_RECORDS = Path(["events", "records"])
_GROUPS = ("events", "checkpoint")

_Series = dict[int, tuple[int, Raw]]
"""Each step's position and text."""


class _Sample(msgspec.Struct):
    step: Annotated[int, msgspec.Meta(ge=0, lt=2**62)]
    hash: str | int


def scenario_of(document: Document) -> str | None:
    """None for a document that does not look like a golden."""
    with parsing(document.source):
        top = open_level(document.text)
        if not isinstance(top, dict) or not (STATES[0] in top or top.keys() >= set(IDENTITY)):
            return None
        return str(open_level(top["scenario"])) if "scenario" in top else document.source.name


def _fields(document: Document) -> dict[Path, Raw]:
    """The top level, with `events` and `checkpoint` opened."""
    top = open_level(document.text)
    if absent := [
        str(n) for n in (*IDENTITY, *STATES) if not isinstance(top, dict) or n not in top
    ]:
        lack = f"it lacks {', '.join(absent)}{TRY_DIFF}"
        raise InputError(f"{document.source.name} is not a golden: {lack}")
    fields: dict[Path, Raw] = {}
    for name in dict.fromkeys([*IDENTITY, *top]):
        if name in _GROUPS and isinstance(inner := open_level(top[name]), dict) and inner:
            fields |= {Path([name, Key(key)]): value for key, value in inner.items()}
        else:
            fields[Path([Key(name)])] = top[name]
    return fields


def _series(document: Document, path: Path, text: Raw) -> _Series | None:
    if path in (STATES, *_BRANCHES):
        try:
            steps = [sample.step for sample in msgspec.json.decode(text, type=list[_Sample])]
        except msgspec.ValidationError as error:
            raise InputError(f"{document.source.name}: {field_fault(error, str(path))}") from None
        if len(set(steps)) < len(steps):
            raise InputError(f"{document.source.name}: {path} has a step twice")
        return dict(zip(steps, enumerate(open_level(text)), strict=True))
    if path in (*_MAIN_SERIES, _RECORDS) and isinstance(members := open_level(text), list):
        return dict(enumerate(enumerate(members)))
    return None


class PartDiff(NamedTuple):
    part: Path
    """The identity field, series or pin."""
    difference: Difference
    step: int | None = None
    """Where the runs differ. A sample that only a finer stride took has none."""


@dataclass
class GoldenDiff:
    diffs: list[PartDiff] = field(default_factory=list)
    series: dict[Path, dict[int, str]] = field(default_factory=dict)
    """For each step or position: `agree`, `differ`, or `unchecked` where one side lacks it."""

    @property
    def identity(self) -> list[str]:
        return list(dict.fromkeys(str(d.part) for d in self.diffs if d.part[0] in IDENTITY))

    def steps(self) -> tuple[int | None, int | None]:
        """The first that differs and the last that agreed: of the main run, or else of a branch."""
        stepped = [d for d in self.diffs if d.step is not None]
        main = [(d.step, STATES) for d in stepped if d.part in _MAIN_SERIES]
        first, series = min(main or [(d.step, d.part) for d in stepped], default=(None, STATES))
        agreed = (step for step, state in self.series.get(series, {}).items() if state == "agree")
        return first, max((step for step in agreed if first is None or step < first), default=None)

    @property
    def first_state_step(self) -> int | None:
        """Where the main run's `hash` first differs. Its `scene` may differ earlier."""
        own = (d for d in self.diffs if d.part == STATES and d.difference.path[2:] == ("hash",))
        return next((d.step for d in own), None)

    def add_series(self, part: Path, a: _Series, b: _Series) -> None:
        states = self.series[part] = {}
        end = min(max(a, default=-1), max(b, default=-1))
        for step in sorted({*a, *b}):
            x, y = (side[step][1] if step in side else None for side in (a, b))
            found = list(between(x, y, part.child((a.get(step) or b[step])[0])))
            both = step in a and step in b
            states[step] = ("differ" if found else "agree") if both else "unchecked"
            parts_here = part != _RECORDS and (both or step > end)
            self.diffs += [PartDiff(part, d, step if parts_here else None) for d in found]


def between(x: Raw | None, y: Raw | None, path: Path) -> Iterator[Difference]:
    """The differences of two values, one of which may be absent."""
    if x is None or y is None:
        yield Difference(path, "extra" if x is None else "missing", x, y)
    elif x != y:
        yield from differences(x, y, path)


def compare_goldens(a: Document, b: Document) -> GoldenDiff:
    result, x, y = GoldenDiff(), _fields(a), _fields(b)
    for part in {**x, **y}:
        p, q = (_series(d, part, own[part]) if part in own else None for d, own in ((a, x), (b, y)))
        if p is not None and q is not None:
            result.add_series(part, p, q)
        else:
            result.diffs += [PartDiff(part, d) for d in between(x.get(part), y.get(part), part)]
    return result
