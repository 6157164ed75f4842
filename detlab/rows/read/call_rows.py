"""Spells each call of a trace as one JSON row, without what may differ freely. Workers run this."""

import hashlib
import io
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from detlab.core.arrays import Array, offsets_of
from detlab.judge.json_text import parse_json
from detlab.judge.paths import Key, Path
from detlab.judge.tolerance import Policies, Policy
from detlab.traces.format.places import ARGS
from detlab.traces.format.schema import INTEGER_TYPES

_VOID = "void"
_LEADING = ("tick", "hook", "caller")
_NOT_COPIED = {"ts", "call_id", "mode", "thread", "diverged", "diff", "args", "ret", "side", "ours"}
_NOT_COPIED.update(_LEADING)
_FAULTS = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)
_encode = json.JSONEncoder(ensure_ascii=True, separators=(",", ":"), check_circular=False).encode

Firsts = dict[tuple[str, Path | int], str]
"""For each hook: the type that a path had first in either trace, and each argument's name."""


class Spelled(NamedTuple):
    """A row for each line but those of `meta`. A line that is no call stays as it is."""

    text: bytes
    offsets: Array
    lines: Array
    threads: list[int | None]
    """None for a line that is no call."""
    failed_calls: int
    firsts: Firsts
    """Those that were not known before."""


@dataclass
class _Hook:
    name: str
    policy: Policy
    known: Firsts
    fresh: Firsts
    argument_names: list[str] = field(default_factory=list)

    def first(self, what: Path | int, found: str) -> str:
        key = self.name, what
        return self.known[key] if key in self.known else self.fresh.setdefault(key, found)

    def names_of(self, arguments: Sequence[Any]) -> list[str]:
        names = self.argument_names
        for index in range(len(names), len(arguments)):
            name = arguments[index].get("n")
            is_fit = isinstance(name, str) and name not in names
            names.append(self.first(index, name if is_fit else f"arg{index}"))
        return names


class _Place(dict[Any, "_Place"]):
    """One path of one hook's calls."""

    def __init__(self, path: Path, hook: _Hook) -> None:
        self.path, self.hook = path, hook
        self.type: str | None = None
        self.unordered = path.matches(hook.policy.unordered)

    def __missing__(self, step: Any) -> "_Place":
        child = self[step] = _Place(self.path.child(step), self.hook)
        return child

    def leaf(self, kind: str, value: Any) -> Any:
        """Another type than the usual one is spelled out, so that it differs."""
        if self.type is None:
            self.type = self.hook.first(self.path, kind)
        return value if kind == self.type and value != _VOID else f"{kind} {_encode(value)}"

    def typed(self, value: Any) -> Any:
        if value is None:
            return _VOID
        kind, inner = value["t"], value.get("v")
        if kind in INTEGER_TYPES:
            inner = int(inner) if type(inner) is str else inner
        elif kind in ("f32", "f64") and type(inner) is not bool:
            inner = float(inner) if kind == "f64" else float(str(np.float32(inner)))
        elif kind == "ptr":
            address = int(inner, 16)
            inner = hex(address) if self.hook.policy.ptr == "exact" or not address else "pointer"
        elif kind == "struct":
            own = self["v"]
            inner = {"v": {name: own[name].typed(member) for name, member in inner.items()}}
        elif kind in ("list", "set"):
            own, loose = self["v"], kind == "set" or self.unordered
            members = [own[0 if loose else i].typed(member) for i, member in enumerate(inner)]
            inner = {"v": sorted(members, key=_order) if loose else members}
        elif kind == "json":
            return self.untyped(inner)
        elif kind == "bytes":
            inner = _bytes(value)
        return self.leaf(kind, inner)

    def untyped(self, value: Any) -> Any:
        if isinstance(value, dict):
            value = {key: self[Key(key)].untyped(member) for key, member in value.items()}
        elif isinstance(value, list):
            value = [self[0].untyped(member) for member in value]
            value = sorted(value, key=_order) if self.unordered else value
        return self.leaf(f"json {type(value).__name__}", value)

    def outputs(self, record: dict[str, Any]) -> dict[str, Any]:
        row = {"ret": self["ret"].typed(record["ret"])}
        for name, region in record["side"].items():
            own = self["side"][name]
            row.setdefault("side", {})[name] = {n: own[n].typed(v) for n, v in region.items() if v}
        return row

    def call(self, record: dict[str, Any]) -> dict[str, Any]:
        row = {name: record[name] for name in _LEADING if name in record}
        if arguments := record["args"]:
            own, named = self[ARGS[0]], zip(self.hook.names_of(arguments), arguments, strict=False)
            row["args"] = {name: own[name].typed(value) for name, value in named}
        row |= self.outputs(record)
        if record.get("ours") is not None:
            row["ours"] = self["ours"].outputs(record["ours"])
        if not record.keys() <= _NOT_COPIED:
            row |= {name: record[name] for name in record if name not in _NOT_COPIED}
        return row


def _order(member: Any) -> tuple[float, str]:
    number = member if type(member) in (int, float) and member == member else 0
    return number, json.dumps(member, sort_keys=True)


def _bytes(value: dict[str, Any]) -> str:
    digest, inline = value["sha256"].lower(), (value.get("hex") or "").lower()
    content = bytes.fromhex(inline)
    if len(content) == value["n"] and hashlib.sha256(content).hexdigest() == digest:
        return inline
    return f"{value['n']} bytes, sha256 {digest} {inline}".rstrip()


def meta_in(line: bytes) -> Any:
    with suppress(*_FAULTS):
        if (record := parse_json(line)).keys() == {"meta"}:
            return record["meta"]
    return None


def _policy(hook: str, stated: Sequence[Policies]) -> Policy:
    own = [policies[hook] for policies in stated]
    return Policy(
        ptr="exact" if any(policy.ptr == "exact" for policy in own) else "ignore",
        unordered=frozenset().union(*(policy.unordered for policy in own)),
    )


def spell(text: bytes, stated: Sequence[Policies], known: Firsts) -> Spelled:
    roots: dict[str, _Place] = {}
    fresh: Firsts = {}
    rows, lines, threads, failed = [], [], [], 0
    for position, line in enumerate(io.BytesIO(text)):
        try:
            record = parse_json(line, unique_keys=True)
            if (root := roots.get(hook := record["hook"])) is None:
                root = roots[hook] = _Place(
                    Path(), _Hook(hook, _policy(hook, stated), known, fresh)
                )
            line, thread = f"{_encode(root.call(record))}\n".encode(), int(record["thread"])
            failed += bool(record.get("err")) and record.get("mode") != "compare"
        except _FAULTS:
            if meta_in(line) is not None:
                continue
            thread = None
        rows.append(line)
        lines.append(position)
        threads.append(thread)
    return Spelled(
        b"".join(rows), offsets_of(rows), np.array(lines, np.intp), threads, failed, fresh
    )
