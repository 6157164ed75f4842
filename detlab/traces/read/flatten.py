"""Flattens calls into one row per leaf value."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from detlab.core.arrays import Array, Pool
from detlab.judge.json_text import parse_json
from detlab.judge.leaves import LeafColumns, Leaves
from detlab.judge.paths import Key, Path
from detlab.judge.types import BOOL, CODE, I64_MAX, I64_MIN, NOTE, TYPE_NAMES, U64_MAX, to_bits
from detlab.traces.format.places import ARGS, PathNode, argument_steps
from detlab.traces.format.schema import VALUE_TYPES, Bytes, Enum, Json, List, Record, Set, Str, WStr
from detlab.traces.format.spelling import show
from detlab.traces.pairing.walk import NUMBER_CODES

# A leaf's form is its type's name in the log, and the type that stores it. The first ones have
# the codes of the stored types themselves.
FORMS = [
    *((name, code) for code, name in enumerate(TYPE_NAMES)),
    *((name, NOTE) for name in VALUE_TYPES),
    ("enum", CODE["u64"]),
    ("json", CODE["u64"]),
    ("json", BOOL),
]
_FORM = {form: code for code, form in enumerate(FORMS)}
STORAGE = np.array([kind for _, kind in FORMS], np.uint8)


@dataclass
class CallLeaves(Leaves):
    form: Array
    """Each leaf's position in `FORMS`."""


class Flattener:
    def __init__(self, json_bytes: float = math.inf) -> None:
        self.json_bytes = json_bytes
        self.flat: list[Any] = []
        """Path, form, value and so on. A value stored as `NOTE` is a text or None."""
        self.paths: list[Path] = []
        self._args = self._root(ARGS)
        self._outputs = [self._root(Path(steps)) for steps in ([], ["ours"])]
        self._regions = [self._root(root.path.child("side")) for root in self._outputs]
        self._in_json: dict[Path, int] = {}

    def _root(self, path: Path) -> PathNode:
        return PathNode(path, self.paths, between=())

    def call(self, call: Any, ours: Any) -> None:
        self._members(self._args, zip(argument_steps(call.args), call.args, strict=True))
        for outputs, root, regions in zip((call, ours), self._outputs, self._regions, strict=True):
            if outputs is not None:
                self._members(root, [("ret", outputs.ret)])
                for name, region in outputs.side.items():
                    if name not in regions:
                        regions[name] = self._root(regions.path.child(name))
                    moments = ("before", region.before), ("after", region.after)
                    self._members(regions[name], moments)

    def _members(self, parent: PathNode, members: Iterable[tuple[Any, Any]]) -> None:
        for key, value in members:
            kind = type(value)
            if kind in NUMBER_CODES:
                self.flat += (parent[key].id, NUMBER_CODES[kind], value.v)
            elif kind is Record and value.v:
                self._members(parent[key], value.v.items())
            elif (kind is List or kind is Set) and value.v:
                self._members(parent[key], enumerate(value.v))
            elif kind is Enum and type(value.v) is not str:
                self.flat += (parent[key].id, CODE["enum"], value.v)
            elif kind is Enum:
                self._integer(parent[key].id, "enum", CODE["enum"], int(value.v))
            elif kind is Json and len(value.v) <= self.json_bytes:
                self._json(parent[key].path, parse_json(value.v))
            elif value is not None:
                text = show(value) if kind is Bytes else value.v if kind in (Str, WStr) else None
                self.flat += (parent[key].id, _FORM[value.t, NOTE], text)

    def _integer(self, path: int, name: str, signed: int, number: int) -> None:
        if I64_MIN <= number <= U64_MAX:
            self.flat += (path, signed if number <= I64_MAX else _FORM[name, CODE["u64"]], number)
        else:
            self.flat += (path, _FORM[name, NOTE], str(number))

    def _json(self, path: Path, value: Any) -> None:
        if value and isinstance(value, dict):
            for key, member in value.items():
                self._json(path.child(Key(key)), member)
            return
        if value and isinstance(value, list):
            for index, member in enumerate(value):
                self._json(path.child(index), member)
            return
        if (code := self._in_json.setdefault(path, len(self.paths))) == len(self.paths):
            self.paths.append(path)
        if type(value) is int:
            self._integer(code, "json", CODE["json int"], value)
        elif isinstance(value, bool | float):
            form = CODE["json float"] if type(value) is float else _FORM["json", BOOL]
            self.flat += (code, form, value)
        else:
            text = None if value is None else str(value)
            self.flat += (code, _FORM["json", NOTE], text)


def flatten(records: Iterable[tuple[Any, Any]], json_bytes: float = math.inf) -> CallLeaves:
    """`records` are calls, each with its outputs on our side or None.

    A `json` value longer than `json_bytes` stays unopened.
    """
    flattener, ends = Flattener(json_bytes), [0]
    for call, ours in records:
        flattener.call(call, ours)
        ends.append(len(flattener.flat) // 3)
    flat, total = flattener.flat, ends[-1]
    form = np.frombuffer(bytes(flat[1::3]), np.uint8)
    paths, kind = Pool[Path](), STORAGE[form]
    values, texts, noted = np.fromiter(flat[2::3], object, total), Pool[str](), kind == NOTE
    values[noted] = [-1 if text is None else texts[text] for text in values[noted]]
    columns = LeafColumns(
        np.repeat(np.arange(len(ends) - 1, dtype=np.int32), np.diff(ends)),
        paths.codes(flattener.paths)[np.fromiter(flat[0::3], np.int32, total)],
        kind,
        to_bits(values, kind),
    )
    return CallLeaves(columns, list(paths), list(texts), form)
