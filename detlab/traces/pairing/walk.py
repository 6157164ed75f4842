"""Walks the two sides of a call, skips what is equal, and lists what is not."""

from itertools import filterfalse, zip_longest
from typing import Any

import numpy as np
from msgspec import Raw

from detlab.judge.jsondiff import differences
from detlab.judge.pairs import Note, Pairs
from detlab.judge.paths import Path
from detlab.judge.ruling import PairTable, Ruling
from detlab.judge.sets import partners
from detlab.judge.tolerance import Policies, Policy
from detlab.judge.types import CODE, I64_MAX, NOTE
from detlab.traces.format import schema
from detlab.traces.format.places import ARGS, RET, PathNode, argument_steps
from detlab.traces.format.schema import Bytes, Enum, Json, List, Record, Set
from detlab.traces.format.spelling import note_between
from detlab.traces.pairing.outline import TypedOutline

# An enum is not here because it may hold either an int64 or a uint64.
NUMBER_CODES = {c: CODE[t] for t, c in schema.VALUE_TYPES.items() if t in CODE and c is not Enum}


class Walker:
    def __init__(self, policies: Policies) -> None:
        self.policies = policies
        self.hook = ""
        self.flat: list[Any] = []
        """Path, kind, orig, ours, and so on: far cheaper to fill than four lists."""
        self.notes: list[Note] = []
        self.paths: list[Path] = []
        self.used_policy = False
        """Set when the policy chose what to pair with what."""
        self.stale_snapshots: list[str] = []
        self._args = PathNode(ARGS, self.paths, between=())
        self._ret = PathNode(RET, self.paths)
        self._side = PathNode(Path(["side"]), self.paths, 0, (), ("after",))
        self._path_ids: dict[Path, int] = {}
        every = (policies.default, *policies.named.values())
        self._any_unordered = any(policy.unordered for policy in every)

    def outputs(self, call: Any, ours: Any) -> tuple[str, ...]:
        """Pair a call's outputs with ours. Gives the names of the regions that both have."""
        self.hook = call.hook
        if call.ret != ours.ret:
            self._pair(self._ret, call.ret, ours.ret)
        side, our_side, even = call.side, ours.side, True
        for name, region in side.items():
            if (our_region := our_side.get(name)) is None:
                self._differ(self._side[name], "missing", region.after, None, "not in ours")
                even = False
                continue
            if region.after != our_region.after:
                self._pair(self._side[name], region.after, our_region.after)
            if our_region.before is not None and region.before != our_region.before:
                self._check_snapshot(name, region.before, our_region.before)
        if even and len(side) == len(our_side):
            return tuple(side)
        for name, region in our_side.items():
            if name not in side:
                self._differ(self._side[name], "missing", None, region.after, "only in ours")
        return tuple(name for name in side if name in our_side)

    def arguments(self, call: Any, ours: list[Any]) -> None:
        """Pair a call's arguments with those of the call that answers it."""
        self.hook = call.hook
        if len(call.args) != len(ours):
            self._differ(self._args, "len", List(call.args), List(ours))
        for step, x, y in zip(argument_steps(call.args), call.args, ours, strict=False):
            if x != y:
                self._pair(self._args[step], x, y)

    def any_failure(self) -> bool:
        """Whether what was paired so far, all of one hook, holds a difference."""
        pairs = Pairs.from_flat(self.flat, np.zeros(len(self.flat) // 4, np.intp))
        pairs = pairs.without_identical()
        table = PairTable(pairs, self.paths, self.notes, [self.hook], np.zeros(1), pairs.row)
        return bool(Ruling(table, [self.policies[self.hook]]).diverged[0])

    def note(self, path: Path, note: Note) -> None:
        self._emit_note(self._path_id(path), note)

    def _path_id(self, path: Path) -> int:
        if path not in self._path_ids:
            self._path_ids[path] = len(self.paths)
            self.paths.append(path)
        return self._path_ids[path]

    def _emit_note(self, path_id: int, note: Note) -> None:
        self.flat += (path_id, NOTE, len(self.notes), -1)
        self.notes.append(note)

    def _differ(self, node: PathNode, why: str, a: Any, b: Any, detail: str | None = None) -> None:
        self._emit_note(node.id, note_between(why, a, b, detail))

    def _check_snapshot(self, name: str, before: Any, our_before: Any) -> None:
        outline = TypedOutline(Policy())
        if before is not None and outline.text(before, RET) != outline.text(our_before, RET):
            self.stale_snapshots.append(name)

    def _pair(self, node: PathNode, a: Any, b: Any) -> None:
        kind = type(a)
        if kind in schema.CLASSED and kind is type(b) and a.cls and b.cls and a.cls != b.cls:
            self._differ(node, "type", a, b, f"class {a.cls} against {b.cls}")
        if kind is not type(b):
            types = [value.t if value is not None else "void" for value in (a, b)]
            self._differ(node, "type", a, b, " against ".join(types))
        elif kind is Record:
            # Nearly all of a walk's time is in these loops, so numbers skip the call to _pair.
            ours, even = b.v, len(a.v) == len(b.v)
            for name, x in a.v.items():
                if x != (y := ours.get(name)):
                    if (kind := type(x)) is type(y) and kind in NUMBER_CODES:
                        self.flat += (node[name].id, NUMBER_CODES[kind], x.v, y.v)
                    elif y is None:
                        self._differ(node[name], "missing", x, None)
                        even = False
                    else:
                        self._pair(node[name], x, y)
            if not even:
                for name in filterfalse(a.v.__contains__, ours):
                    self._differ(node[name], "extra", None, ours[name])
        elif kind in NUMBER_CODES:
            self.flat += (node.id, NUMBER_CODES[kind], a.v, b.v)
        elif kind is List or kind is Set:
            unordered = kind is Set or (self._any_unordered and self._is_unordered(node))
            if len(a.v) != len(b.v):
                self._differ(node, "len", a, b)
                self.used_policy |= unordered and kind is List
                if not unordered:
                    self._elements(node, a.v[: len(b.v)], b.v)
            elif unordered:
                self._multiset(node, a, b)
            else:
                self._elements(node, a.v, b.v)
        elif kind is Bytes:
            self._bytes(node, a, b)
        elif kind is Json:
            self._json(node, a.v, b.v)
        elif kind is Enum and max(int(a.v), int(b.v)) <= I64_MAX:
            self.flat += (node.id, CODE["enum"], a.v, b.v)
        elif a.v != b.v:
            self._differ(node, "exact", a, b)

    def _elements(self, node: PathNode, orig: list[Any], ours: list[Any]) -> None:
        for index, x in enumerate(orig):
            if x != (y := ours[index]):
                if (kind := type(x)) is type(y) and kind in NUMBER_CODES:
                    self.flat += (node[index].id, NUMBER_CODES[kind], x.v, y.v)
                else:
                    self._pair(node[index], x, y)

    def _is_unordered(self, node: PathNode) -> bool:
        return node.path.matches(self.policies[self.hook].unordered)

    def _multiset(self, node: PathNode, a: Any, b: Any) -> None:
        policy, start = self.policies[self.hook], len(self.flat)

        def agree(i: int, j: int) -> bool:
            trial = Walker(Policies(default=policy))
            trial._pair(
                PathNode(node.path.child("v", i), trial.paths, node.depth + 1), a.v[i], b.v[j]
            )
            return not trial.any_failure()

        chosen = partners(a.v, b.v, node.path.child("v", ...), TypedOutline(policy), agree)
        self._elements(node, a.v, [b.v[j] for j in chosen])
        self.used_policy |= type(a) is List or len(self.flat) > start

    def _bytes(self, node: PathNode, a: Bytes, b: Bytes) -> None:
        detail = None
        if a.hex is not None and b.hex is not None and a.hex != b.hex:
            digits = enumerate(zip_longest(a.hex, b.hex))
            offset = next(i for i, (x, y) in digits if x != y) // 2
            detail = f"first differing byte at offset {offset} (0x{offset:x})"
        if a.n != b.n:
            self._differ(node, "len", a, b, f"{a.n} bytes against {b.n}")
        elif a.sha256 != b.sha256:
            self._differ(node, "hash", a, b, detail)
        elif detail:
            self._differ(node, "exact", a, b, detail)

    def _json(self, node: PathNode, a: Raw, b: Raw) -> None:
        policy = self.policies[self.hook]
        self.used_policy |= bool(policy.unordered)
        for found in differences(a, b, node.path, policy, node.depth):
            if numbers := found.numbers():
                self.flat += (self._path_id(found.path), *numbers)
            else:
                sides = [None if text is None else Json(text) for text in (found.orig, found.ours)]
                self.note(found.path, note_between(found.why, sides[0], sides[1]))
