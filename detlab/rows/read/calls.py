"""Two traces as call sequences: each call as one JSON row, without what may differ freely."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from detlab.core.errors import InputError
from detlab.core.source import Source
from detlab.judge.json_text import parse_json
from detlab.judge.paths import Key, Path
from detlab.judge.tolerance import Overrides, Policy
from detlab.rows.read.lines import Lines
from detlab.traces.format import places
from detlab.traces.format.diagnose import InvalidRecord
from detlab.traces.format.meta import Meta, parse_meta
from detlab.traces.format.schema import INTEGER_TYPES

HOOK, CALLER, THREAD = "hook", "caller", "thread"
_VOID = "void"
_LEADING = ("tick", HOOK, CALLER)
_LEFT_OUT = {"ts", "call_id", "mode", THREAD, "diverged", "diff", "args", "ret", "side", "ours"}
_OTHER_NUMBERS = {*INTEGER_TYPES, "f64", "json int", "json float"}
_INDEX = re.compile(r"\[[0-9]+\]")
_FAULTS = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)
_encode = json.JSONEncoder(ensure_ascii=True, separators=(",", ":"), check_circular=False).encode


class _Place(dict[Any, "_Place"]):
    """One path of one hook's calls, with the type that it had first in either trace."""

    def __init__(self, path: Path, policy: Policy, paths_of: dict[str, set[str]]) -> None:
        self.path, self.policy, self.paths_of = path, policy, paths_of
        self.type: str | None = None
        self.unordered = path.matches(policy.unordered)

    def __missing__(self, step: Any) -> "_Place":
        child = self[step] = _Place(self.path.child(step), self.policy, self.paths_of)
        return child

    def leaf(self, kind: str, value: Any) -> Any:
        """Another type than the usual one is spelled out, so that it differs."""
        if self.type is None:
            self.type = kind
            self.paths_of[kind].add(str(self.path))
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
            inner = hex(address) if self.policy.ptr == "exact" or not address else "pointer"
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
        side = {
            name: {when: self["side"][name][when].typed(v) for when, v in region.items() if v}
            for name, region in record["side"].items()
        }
        return {"ret": self["ret"].typed(record["ret"])} | ({"side": side} if side else {})


def _order(member: Any) -> tuple[float, str]:
    number = member if type(member) in (int, float) and member == member else 0
    return number, json.dumps(member, sort_keys=True)


def _bytes(value: dict[str, Any]) -> str:
    digest, inline = value["sha256"].lower(), (value.get("hex") or "").lower()
    content = bytes.fromhex(inline)
    if len(content) == value["n"] and hashlib.sha256(content).hexdigest() == digest:
        return inline
    return f"{value['n']} bytes, sha256 {digest} {inline}".rstrip()


def _first_meta(source: Source, lines: Lines) -> Meta:
    for row in range(min(len(lines), 16)):
        if (meta := _meta(lines[row])) is not None:
            try:
                return parse_meta(meta)
            except InvalidRecord as error:
                line = lines.numbers(np.array(row))
                raise InputError(f"{source.name} line {line}: {error}") from None
    return Meta()


def _meta(line: bytes) -> Any:
    with suppress(*_FAULTS):
        if (record := parse_json(line)).keys() == {"meta"}:
            return record["meta"]
    return None


class CallReader:
    """Spells the calls of both traces alike. A line that is no call stays as it is."""

    def __init__(self, sources: Sequence[Source], logs: Sequence[Lines], given: Overrides) -> None:
        metas = list(map(_first_meta, sources, logs))
        self._stated = [given.over(meta.policies) for meta in metas]
        self.endings = [
            f"The run of {source.name} {meta.raw['ended']}."
            for source, meta in zip(sources, metas, strict=True)
            if isinstance(meta.raw.get("ended"), str)
        ]
        self._hooks: dict[str, _Place] = {}
        self._argument_names: dict[str, list[str]] = defaultdict(list)
        self._paths_of: dict[str, set[str]] = defaultdict(set)
        self.failed_calls = 0
        """Those whose hook reported an error, and so recorded less than it should."""
        threads = [self._threads(lines) for lines in logs]
        self.has_threads = max(map(len, threads)) > 1
        self.logs = list(map(self._joined, _in_like_order(threads)))

    @property
    def singles(self) -> frozenset[str]:
        """The fields that hold no number but an `f32`. Hooks share fields, such as `ret`."""
        others = {_INDEX.sub("", path) for kind in _OTHER_NUMBERS for path in self._paths_of[kind]}
        return frozenset(own for own in self._paths_of["f32"] if _INDEX.sub("", own) not in others)

    def _place(self, hook: str) -> _Place:
        if (place := self._hooks.get(hook)) is None:
            own = [policies[hook] for policies in self._stated]
            policy = Policy(
                ptr="exact" if any(policy.ptr == "exact" for policy in own) else "ignore",
                unordered=frozenset().union(*(policy.unordered for policy in own)),
            )
            place = self._hooks[hook] = _Place(Path(), policy, self._paths_of)
        return place

    def _call(self, record: dict[str, Any]) -> bytes:
        place, names = self._place(record[HOOK]), self._argument_names[record[HOOK]]
        for index, value in list(enumerate(record["args"]))[len(names) :]:
            name = value.get("n")
            names.append(name if isinstance(name, str) and name not in names else f"arg{index}")
        row = {name: record[name] for name in _LEADING if name in record}
        if record["args"]:
            own = zip(names, record["args"], strict=False)
            row["args"] = {name: place[places.ARGS[0]][name].typed(value) for name, value in own}
        row |= place.outputs(record)
        if record.get("ours") is not None:
            row["ours"] = place["ours"].outputs(record["ours"])
        row |= {name: record[name] for name in record if name not in _LEFT_OUT}
        self.failed_calls += bool(record.get("err")) and record.get("mode") != "compare"
        return _encode(row).encode()

    def _threads(self, lines: Lines) -> list[list[tuple[int, bytes]]]:
        """Each thread's rows, with their line numbers."""
        threads: dict[Any, list[tuple[int, bytes]]] = defaultdict(list)
        thread = None
        for row, number in enumerate(lines.numbers(np.arange(len(lines))).tolist()):
            line = lines[row]
            try:
                record = parse_json(line, unique_keys=True)
                line, thread = self._call(record), int(record[THREAD])
            except _FAULTS:
                if _meta(line) is not None:
                    continue
            threads[thread].append((number, line))
        if None in threads and len(threads) > 1:
            above = threads.pop(None)
            next(iter(threads.values()))[:0] = above
        return list(threads.values())

    def _joined(self, threads: list[list[tuple[int, bytes]]]) -> Lines:
        texts, numbers = [], []
        for index, rows in enumerate(threads):
            ending = b',"thread":%d}\n' % (index + 1) if self.has_threads else b"}\n"
            texts += [row if row.endswith(b"\n") else row[:-1] + ending for _, row in rows]
            numbers += [number for number, _ in rows]
        return Lines.of(texts, np.array(numbers, np.int64))


def _in_like_order(
    logs: list[list[list[tuple[int, bytes]]]],
) -> list[list[list[tuple[int, bytes]]]]:
    """B's threads in the order of A's, told by all their calls, by the first, or by its hook."""
    if len(logs) < 2:
        return logs
    a, spare = logs[0], list(logs[1])
    partners: list[list[tuple[int, bytes]]] = [[] for _ in a]
    for likeness in (
        lambda rows: hash(tuple(row for _, row in rows)),
        lambda rows: rows[0][1],
        lambda rows: rows[0][1].partition(b'"hook":')[2].partition(b",")[0],
        lambda rows: None,
    ):
        waiting = defaultdict(list)
        for rows in spare:
            waiting[likeness(rows)].append(rows)
        for index, rows in enumerate(a):
            if not partners[index] and (alike := waiting.get(likeness(rows))):
                partners[index] = alike.pop(0)
        spare = sorted(rows for alike in waiting.values() for rows in alike)
    return [a, [*partners, *spare]]
