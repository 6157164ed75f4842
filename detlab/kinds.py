"""The one registry: every kind of comparison, and which of them some inputs call for."""

import os
import pkgutil
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from detlab.checkpoints.kinds import JSON_NAME
from detlab.core.errors import InputError, UsageError, did_you_mean, os_errors
from detlab.core.kind import SCHEDULER, Call, Keywords, Kind, Option, Peek, keywords_of
from detlab.core.source import PathLike
from detlab.io.files import head_of
from detlab.store.folder import Export, is_export
from detlab.traces.format.detect import trace_role

if TYPE_CHECKING:
    from detlab.core.comparison import Comparison

# In the order in which their detectors are asked.
_DESCRIPTIONS = [
    "detlab.traces.kind:TRACE",
    "detlab.checkpoints.kinds:CORPUS",
    "detlab.checkpoints.kinds:EVENTS",
    "detlab.checkpoints.kinds:SNAPSHOTS",
    "detlab.checkpoints.kinds:BISECTION",
    "detlab.hashes.kind:HASHES",
    "detlab.runner.kind:SCENARIOS",
    "detlab.rows.kind:ROWS",
]
KINDS: dict[str, Kind] = {kind.name: kind for kind in map(pkgutil.resolve_name, _DESCRIPTIONS)}


_READINGS = ("rows", "hashes", "replay", "events", "snapshots", "corpus")
AS = Option("--as", "|".join(_READINGS), "Compare A with B as this kind.  [default: by content]")
_HASH_ROW = re.compile(rb'^\W*(\d+)((?:[ \t,;:"]+-?(?:0x)?[0-9a-f]+)+)\W*$', re.I | re.M)


def all_options() -> list[Option]:
    return [*(option for kind in KINDS.values() for option in kind.options), AS]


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
    if (
        found[0]
        and all(kind is found[0] for kind in found)
        and not _are_rows(found[0], inputs, given)
    ):
        return found[0], found[0].implied(list(map(peek, inputs)))
    for kind in KINDS.values():
        if kind.fallback:
            return kind, {}
    looks = (
        f"{Path(path).name} looks like {kind.name if kind else 'nothing that detlab reads'}"
        for path, kind in zip(inputs, found, strict=True)
    )
    raise UsageError(f"these inputs do not make one comparison: {'; '.join(looks)}")


def _takes(kind: Kind, given: Collection[str]) -> bool:
    return set(given) <= {option.keyword for option in kind.options}


def _are_rows(kind: Kind, inputs: Sequence[PathLike], given: Collection[str]) -> bool:
    """Whether two inputs that `kind` would take are better compared as rows."""
    if len(inputs) != 2 or any(map(is_export, inputs)) or not _takes(KINDS["rows"], given):
        return False
    if kind.name not in ("hashes", "trace"):
        return False
    if not _takes(kind, given):
        return True
    seen = list(map(peek, inputs))
    if kind.name == "hashes":
        return not any(map(_has_hash_rows, seen))
    for path, own in zip(inputs, seen, strict=True):
        logs = [name for name in own.entries or () if re.search(r"\.(jsonl|ndjson)", name.lower())]
        head = head_of(Path(path, min(logs))) if logs else own.head
        role = trace_role(head)
        if role == "impl" or (role and (logs or re.search(rb'"(ours|guards)"\s*:', head))):
            return False
    return True


def _has_hash_rows(seen: Peek) -> bool:
    """Most lines are a tick of their own, and then hex digits or one long number."""
    rows = _HASH_ROW.findall(seen.head)
    ticks = {tick for tick, rest in rows if re.search(rb"(?=\w{4})\d*[a-fA-Fx]|^\W+\d{8,}$", rest)}
    return 4 * len(ticks) > seen.head.count(b"\n")


def call_of(kind: Kind, inputs: Sequence[str], keywords: Keywords) -> Call:
    """How `kind` compares these inputs, or reads them again if they are one export."""
    if len(inputs) == 1 and is_export(inputs[0]):
        (export := Export(inputs[0])).refuse_newer_inputs()
        stored = export.kind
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
    if AS.keyword in flags:
        return plan_diff(inputs, flags)
    kind, implied = choose(inputs, flags)
    return call_of(kind, inputs, implied | kind.keywords(flags))


def plan_diff(inputs: Sequence[str], flags: Mapping[str, Any]) -> Call:
    """What `detlab diff` does with its inputs and flags."""
    if len(inputs) == 1 and is_export(inputs[0]):
        kind = Export(inputs[0]).kind
        return call_of(kind, inputs, kind.keywords(flags))
    if len(inputs) != 2:
        raise UsageError(f"detlab diff takes two inputs, or one export, and got {len(inputs)}")
    keywords = keywords_of(all_options(), flags)
    named = {"kind": keywords.pop(AS.keyword)} if AS.keyword in keywords else {}
    return Call("detlab:compare", inputs, named | keywords)


def compare(a: Any, b: Any, *, kind: str | None = None, **options: Any) -> "Comparison":
    """Compare any two runs, and pick the kind of comparison from what they hold.

    `a` and `b` are files, folders or tables. Hash streams, a golden log with its IMPL file, event
    logs, snapshots and corpora go to their own functions, and all else to `compare_rows`.
    `options` are that function's keywords. `kind` names the kind instead, as `--as` does: "rows",
    "hashes", "replay", "events", "snapshots" or "corpus". Every result has `onset`.

    >>> c = dl.compare(dl.demo_data() / "original.txt", dl.demo_data() / "port.txt")
    >>> c.kind, c.onset["tick"] == c.first_diff_tick
    ('hashes', True)
    """
    for own in (a, b):
        if isinstance(own, str | os.PathLike) and is_export(own):
            raise UsageError(f"{own} is an export, which is compared already: give it alone")
    options = {name: value for name, value in options.items() if value not in (None, (), [])}
    if kind is not None:
        if kind not in _READINGS:
            raise UsageError(f"--as: there is no kind {kind!r}{did_you_mean(kind, _READINGS)}")
        return _compare_as(kind, a, b, options)
    name = _reading(a, b, options)
    if name == "hashes" and not options:
        from detlab.hashes.whole import compare_whole

        if (found := compare_whole(a, b)) is not None:
            return found
    elif name != "rows":
        try:
            return _compare_as(name, a, b, options)
        except InputError:
            # A detector sees only the start of an input.
            if name == "replay" or not _takes(KINDS["rows"], options):
                raise
    return _compare_as("rows", a, b, options)


def _reading(a: Any, b: Any, given: Collection[str]) -> str:
    """The kind that should try these inputs first."""
    paths = [Path(own).expanduser() for own in (a, b) if isinstance(own, str | os.PathLike)]
    if len(paths) < 2 or not all(path.is_file() or path.is_dir() for path in paths):
        return "rows"
    seen = list(map(peek, paths))
    if [trace_role(own.head) for own in seen] == ["trace", "impl"]:
        return "replay"
    if any(own.entries and not all(map(JSON_NAME.fullmatch, own.entries)) for own in seen):
        return "rows"
    if any(trace_role(own.head) for own in seen):
        return "rows"
    for name in ("corpus", "events", "snapshots"):
        if all(map(KINDS[name].detect, seen)):
            return name if _takes(KINDS[name], given) else "rows"
    if not _takes(KINDS["rows"], given):
        return "hashes" if _takes(KINDS["hashes"], given) else "rows"
    return "hashes" if not given and all(map(_has_hash_rows, seen)) else "rows"


def _compare_as(name: str, a: Any, b: Any, options: Keywords) -> "Comparison":
    kind = KINDS["trace" if name == "replay" else name]
    known = [option.keyword for option in kind.options]
    known += ["executor"] * (SCHEDULER in kind.options)
    for keyword in options.keys() - set(known):
        flag = f"--{keyword.replace('_', '-')}"
        raise UsageError(f"{flag} does not apply to {name}{did_you_mean(keyword, known)}")
    implied = {"replay": {"replay": True}, "hashes": {"every_tick": True}}.get(name, {})
    comparison: Comparison = kind.adapt(Call(str(kind.compare), [a, b], options | implied)).run()
    return comparison
