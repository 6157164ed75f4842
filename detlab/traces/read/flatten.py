"""Flattens calls into one row per leaf value."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from detlab.core.arrays import Array, Columns
from detlab.judge.jsondiff import parse_json
from detlab.judge.pairs import CODE, KINDS, NOTE, TYPE_NAMES, show, to_bits
from detlab.judge.paths import PathNode
from detlab.traces.format.decode import split_lines
from detlab.traces.format.schema import (
    I64_MAX,
    I64_MIN,
    U64_MAX,
    VALUE_TYPES,
    Enum,
    Json,
    List,
    Record,
    Set,
)
from detlab.traces.pairing.walk import NUMBER_CODES
from detlab.traces.read.columns import Pool
from detlab.traces.read.evidence import decode_both

# A leaf's form is its type's name and how its value is stored. The first ones are the pair kinds.
FORMS = [
    *zip(TYPE_NAMES, range(len(KINDS)), strict=True),
    *((name, NOTE) for name in VALUE_TYPES),
    ("enum", CODE["u64"]),
    ("json", CODE["u64"]),
    ("json", CODE["bool"]),
]
_FORM = {form: code for code, form in enumerate(FORMS)}
_STORAGE = np.array([kind for _, kind in FORMS], np.uint8)


@dataclass
class LeafColumns(Columns):
    """`bits` are as in `Pairs`. For text they are a position in `texts`, or -1 for none."""

    call: Array
    path: Array
    form: Array
    bits: Array

    @property
    def kind(self) -> Array:
        kind: Array = _STORAGE[self.form]
        return kind


@dataclass
class Leaves:
    columns: LeafColumns
    paths: list[str]
    texts: list[str]


def argument_paths(args: list[Any]) -> list[str]:
    """`args.name`, or `args[i]` for an argument without a name of its own."""
    names = [arg.n if isinstance(arg.n, str) else None for arg in args]
    return [
        f"args.{name}" if name and names.count(name) == 1 else f"args[{position}]"
        for position, name in enumerate(names)
    ]


class _Roots(dict[str, PathNode]):
    def __init__(self) -> None:
        self.pool: list[str] = []

    def __missing__(self, path: str) -> PathNode:
        node = self[path] = PathNode(path, self.pool)
        return node


class _Flattener:
    def __init__(self, json_bytes: float) -> None:
        self.json_bytes = json_bytes
        self.flat: list[Any] = []
        self.roots = _Roots()
        self.texts = Pool[str]()

    def call(self, call: Any, ours: Any) -> None:
        roots: list[tuple[str, Any]] = list(zip(argument_paths(call.args), call.args, strict=True))
        for prefix, outputs in (("", call), ("ours.", ours)):
            if outputs is not None:
                roots.append((f"{prefix}ret", outputs.ret))
                for name, region in outputs.side.items():
                    roots.append((f"{prefix}side.{name}.before", region.before))
                    roots.append((f"{prefix}side.{name}.after", region.after))
        self._members(self.roots, roots)

    def _members(self, parent: Any, members: Iterable[tuple[Any, Any]]) -> None:
        for key, value in members:
            kind = type(value)
            if kind in NUMBER_CODES:
                self.flat += (parent[key].id, NUMBER_CODES[kind], value.v)
            elif kind is Record and value.v:
                self._members(parent[key], value.v.items())
            elif (kind is List or kind is Set) and value.v:
                self._members(parent[key], enumerate(value.v))
            elif kind is Enum:
                self._integer(parent[key].id, "enum", CODE["enum"], int(value.v))
            elif kind is Json and len(value.v) <= self.json_bytes:
                self._json(parent[key].text, parse_json(value.v))
            elif value is not None:
                has_text = value.t in ("str", "wstr", "bytes")
                text = self.texts[show(value)] if has_text else -1
                self.flat += (parent[key].id, _FORM[value.t, NOTE], text)

    def _integer(self, path: int, name: str, signed: int, number: int) -> None:
        if I64_MIN <= number <= U64_MAX:
            self.flat += (path, signed if number <= I64_MAX else _FORM[name, CODE["u64"]], number)
        else:
            self.flat += (path, _FORM[name, NOTE], self.texts[str(number)])

    def _json(self, path: str, value: Any) -> None:
        if value and isinstance(value, dict):
            for key, member in value.items():
                self._json(f"{path}.{key}", member)
        elif value and isinstance(value, list):
            for index, member in enumerate(value):
                self._json(f"{path}[{index}]", member)
        elif type(value) is int:
            self._integer(self.roots[path].id, "json", CODE["json int"], value)
        elif isinstance(value, bool | float):
            form = CODE["json float"] if type(value) is float else _FORM["json", CODE["bool"]]
            self.flat += (self.roots[path].id, form, value)
        else:
            text = -1 if value is None else self.texts[str(value)]
            self.flat += (self.roots[path].id, _FORM["json", NOTE], text)


def flatten(records: Iterable[tuple[Any, Any]], json_bytes: float = math.inf) -> Leaves:
    """`records` are calls, each with its outputs on our side or None.

    A `json` value longer than `json_bytes` stays unopened.
    """
    flattener, ends = _Flattener(json_bytes), [0]
    for call, ours in records:
        flattener.call(call, ours)
        ends.append(len(flattener.flat) // 3)
    flat, total = flattener.flat, ends[-1]
    form = np.frombuffer(bytes(flat[1::3]), np.uint8)
    paths = Pool[str]()
    columns = LeafColumns(
        np.repeat(np.arange(len(ends) - 1, dtype=np.int32), np.diff(ends)),
        paths.codes(flattener.roots.pool)[np.fromiter(flat[0::3], np.int32, total)],
        form,
        to_bits(np.fromiter(flat[2::3], object, total), _STORAGE[form]),
    )
    return Leaves(columns, list(paths), list(flattener.texts))


def flatten_text(text: bytes, answers: list[bytes] | None, path: str) -> Leaves:
    """The leaves of these lines whose path matches, where `*` stands for any text."""
    lines = split_lines(text)
    leaves = flatten(map(decode_both, lines, [None] * len(lines) if answers is None else answers))
    if path != "*":
        pattern = re.compile(".*".join(map(re.escape, path.split("*"))), re.DOTALL)
        wanted = np.array([bool(pattern.fullmatch(found)) for found in leaves.paths], bool)
        leaves.columns = leaves.columns.take(wanted[leaves.columns.path])
    return leaves
