"""The one registry: every kind of comparison, and which of them some inputs call for."""

import os
import pkgutil
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from detlab.core.errors import UsageError, os_errors
from detlab.core.kind import Call, Keywords, Kind, Option, Peek
from detlab.core.source import PathLike
from detlab.io.files import head_of
from detlab.store.folder import Export, is_export

# In the order in which their detectors are asked.
_DESCRIPTIONS = [
    "detlab.traces.kind:TRACE",
    "detlab.checkpoints.kinds:CORPUS",
    "detlab.checkpoints.kinds:EVENTS",
    "detlab.checkpoints.kinds:SNAPSHOTS",
    "detlab.checkpoints.kinds:BISECTION",
    "detlab.hashes.kind:HASHES",
    "detlab.runner.kind:SCENARIOS",
]
KINDS: dict[str, Kind] = {kind.name: kind for kind in map(pkgutil.resolve_name, _DESCRIPTIONS)}


def all_options() -> list[Option]:
    return [option for kind in KINDS.values() for option in kind.options]


def peek(path: PathLike) -> Peek:
    place = Path(os.path.expanduser(path))
    if place.is_dir():
        with os_errors("read", place):
            return Peek(place.name, entries=os.listdir(place))
    if place.exists() and not place.is_file():
        raise UsageError(f"{path} is a pipe or device, which cannot be read twice: save it first")
    return Peek(place.name, head_of(path))


def kind_of(path: PathLike) -> Kind | None:
    """What one input looks like."""
    if is_export(path):
        return Export(path).kind
    seen = peek(path)
    return next((kind for kind in KINDS.values() if kind.detect(seen)), None)


def choose(inputs: Sequence[PathLike], given: Collection[str] = ()) -> tuple[Kind, Keywords]:
    """The kind, and the options that the inputs imply. `given` names the options of the user."""
    for kind in KINDS.values():
        if any(option.selects and option.keyword in given for option in kind.options):
            return kind, {}
    found = list(map(kind_of, inputs))
    if found[0] and all(kind is found[0] for kind in found):
        return found[0], found[0].implied(list(map(peek, inputs)))
    for kind in KINDS.values():
        if kind.fallback:
            return kind, {}
    looks = (
        f"{Path(path).name} looks like {kind.name if kind else 'nothing that detlab reads'}"
        for path, kind in zip(inputs, found, strict=True)
    )
    raise UsageError(f"these inputs do not make one comparison: {'; '.join(looks)}")


def call_of(kind: Kind, inputs: Sequence[str], keywords: Keywords) -> Call:
    """How `kind` compares these inputs, or reads them again if they are one export."""
    if len(inputs) == 1 and is_export(inputs[0]):
        stored = Export(inputs[0]).kind
        if stored is kind and not keywords:
            return Call("detlab:load", inputs)
        if kind.inputs is not None:
            raise UsageError(
                "an export is already compared, so these options cannot apply to it"
                if stored is kind
                else f"{inputs[0]} is an export of {stored.name}, not of {kind.name}"
            )
    if kind.compare is None or kind.inputs not in (None, len(inputs)):
        wanted = f"{kind.inputs} inputs, or " if kind.compare else ""
        raise UsageError(f"{kind.name} takes {wanted}one export, and got {len(inputs)}")
    return kind.adapt(Call(kind.compare, inputs, keywords))


def plan(inputs: Sequence[str], flags: Mapping[str, Any]) -> Call:
    """The comparison that a command line asks for, when it does not name the kind."""
    kind, implied = choose(inputs, flags)
    return call_of(kind, inputs, implied | kind.keywords(flags))
