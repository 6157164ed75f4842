"""Turns a request into the reads that the agent makes, and what each of them means."""

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple

from detlab.capture.conventions import Base, Passing, Slot, passings
from detlab.capture.request import Hook, Item, Place, Request
from detlab.core.errors import UsageError
from detlab.core.text import quoted
from detlab.layouts.declarations import Value, declare
from detlab.layouts.layout import Type

MAX_REGION_BYTES = 2 << 20
MAX_GUARD_BYTES = 32 << 20

_READ, _HOOK = struct.Struct("<8x6I"), struct.Struct("<3i4x")


class Mode(IntEnum):
    """`COPY` gives bytes alone. The others give a span: an address, a size and the bytes there."""

    COPY, AT, FOLLOW, TEXT = range(4)


class Watch(IntEnum):
    ONCE, REGION, GUARD = range(3)


class Read(NamedTuple):
    slot: Slot
    mode: Mode
    size: int
    delta: int = 0
    watch: Watch = Watch.ONCE
    place: Place | None = None


class Taken(NamedTuple):
    """A value, and the reads that give it. For text, `type` is that of one character."""

    name: str
    type: Type
    reads: list[Read]
    text: str = ""
    """The user's own declaration, if there is one."""


@dataclass
class HookPlan:
    hook: Hook
    args: list[Taken]
    regions: list[Taken]
    guards: list[Taken]
    result: Taken | None


class Use(NamedTuple):
    """A place in the target, and what the agent does there. `at` is an offset in the block."""

    action: str
    place: Place
    at: int
    size: int = 0


@dataclass
class Plan:
    """`find` asks the target about a place."""

    request: Request
    abi: str
    find: Callable[[Place], dict[str, Any]]
    hashing: bool
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        request = self.request
        declarations = [item.declaration for item in request.items()]
        self.layout = declare(declarations, request.header, self.abi, request.options)
        self._word = 4 if self.abi.endswith("32") else 8
        self.hooks = list(map(self._hook, request.hooks))
        self.hashed = self._hashed() if self.hashing else []
        self.block = bytearray()
        self.uses: list[Use] = []
        self.tick, self.tick_at = self._tick()
        if self.hashed and not self.hooks and "tick" not in (use.action for use in self.uses):
            raise UsageError("--hashes needs a moment to hash at: give --tick a function too")
        self.hashed_at = self._add_reads(-1, self.hashed, [])
        for number, own in enumerate(self.hooks):
            entry, result = own.args + own.regions + own.guards, [own.result] if own.result else []
            at = self._add_reads(number, entry, result)
            self.uses.append(Use("hook", own.hook.function.place, at))
        # A running target may call a hook at once, so all that it reads is found before.
        self.uses.sort(key=lambda use: ("read", "tick", "hook").index(use.action))

    def _add_read(self, read: Read) -> None:
        if read.place:
            size = read.size if read.mode == Mode.AT else self._word
            self.uses.append(Use("read", read.place, len(self.block), size))
        self.block += _READ.pack(*read.slot[:2], read.mode, read.size, read.delta, read.watch)

    def _add_reads(self, number: int, entry: list[Taken], result: list[Taken]) -> int:
        at, groups = len(self.block), [[r for t in g for r in t.reads] for g in (entry, result)]
        self.block += _HOOK.pack(number, *map(len, groups))
        for read in groups[0] + groups[1]:
            self._add_read(read)
        return at

    def _tick(self) -> tuple[Type | None, int]:
        """The type of the variable, if there is one, and where its read is."""
        hooks = {hook.function.name: hook.function for hook in self.request.hooks}
        functions, variables = [], []
        for item in self.request.ticks:
            item = hooks.get(item.declaration.text, item)
            unknown = item.declaration.is_bare and not item.declaration.is_function
            if item.declaration.is_function or (unknown and self.find(item.place).get("code")):
                functions.append(item)
            else:
                variables.append(item)
        if functions[1:] or variables[1:]:
            raise UsageError("--tick takes a variable, a function, or one of each")
        self.uses += [Use("tick", item.place, 0) for item in functions]
        at, kind, place = len(self.block), None, None
        for item in variables:
            value, place = item.declaration.value, item.place
            kind = value.type if value else Type("signed", self.find(place).get("size") or 4, 1)
            if kind.kind not in ("signed", "unsigned") or kind.size not in (1, 2, 4, 8):
                raise UsageError(f"--tick: {item.name} is not an integer")
        self._add_read(
            Read(Slot(Base.ADDRESS, 0, 0), Mode.AT, kind.size if kind else 0, place=place)
        )
        return kind, at

    def _hashed(self) -> list[Taken]:
        own = (item for hook in self.request.hooks for item in hook.regions)
        found: dict[str, Item] = {}
        for item in (item for item in (*self.request.regions, *own) if self._is_global(item)):
            first = found.setdefault(item.name, item)
            if (first.place, first.declaration.text) != (item.place, item.declaration.text):
                raise UsageError(f"--hashes: two regions are named {item.name!r}")
        if not found or not self.request.ticks:
            raise UsageError("--hashes needs --tick, and a --region that is a global")
        return [self._global(item, Watch.ONCE) for item in found.values()]

    def _is_global(self, item: Item) -> bool:
        """Or else it lies at a parameter."""
        hooks, name = self.request.hooks, item.place.name
        named = [
            p for hook in hooks for p in hook.function.declaration.parameters if p.name == name
        ]
        if item.place.module or not named:
            return True
        try:
            is_variable = not self.find(item.place).get("code")
        except UsageError:
            return False
        if is_variable and any(value.type.kind == "pointer" for value in named):
            raise UsageError(f"{name} is both a global and a parameter: rename the parameter")
        return is_variable

    def _hook(self, hook: Hook) -> HookPlan:
        function = hook.function.declaration
        if not function.is_function:
            raise UsageError(
                f"--hook takes a prototype such as 'int {function.name}(int x)', "
                f"or the name of one in the --header: {quoted(function.text)} is neither"
            )
        found, result = passings(function, self.layout, self._word, self.abi.startswith("win"))
        given = {
            p.name: (p, passing) for p, passing in zip(function.parameters, found, strict=True)
        }
        regions = self._spans(self.request.regions, hook.regions, given, Watch.REGION)
        guards = self._spans(self.request.guards, hook.guards, given, Watch.GUARD)
        # What the user places at a parameter stands in for its own region.
        items = (*self.request.regions, *self.request.guards, *hook.regions, *hook.guards)
        placed = {item.place.name for item in items if not self._is_global(item)}
        own = []
        for value, passing in (pair for name, pair in given.items() if name not in placed):
            if value.target and value.target.role != "char":
                own.append(_span(value.name, value.target, passing.slots[0], Watch.REGION))
            elif value.undefined and self.request.header:
                why = f"the header does not define {value.undefined}"
                self.notes.append(f"{function.name}: {value.name} has no region, since {why}")
        for group, word in ((own + regions, "regions"), (guards, "guards")):
            if len({taken.name for taken in group}) < len(group):
                raise UsageError(f"{function.name} has two {word} of one name: rename one with @")
        args = [_passed(*pair) for pair in given.values()]
        returned = _passed(function.value, result) if function.value and result else None
        return HookPlan(hook, args, own + regions, guards, returned)

    def _spans(
        self,
        shared: Sequence[Item],
        own: Sequence[Item],
        parameters: dict[str, tuple[Value, Passing]],
        watch: Watch,
    ) -> list[Taken]:
        """Of the shared ones that lie at a parameter, a hook takes those whose parameter it has."""
        found = []
        for item in (*shared, *own):
            if not self._is_global(item) and item.place.name in parameters:
                value, passing = parameters[item.place.name]
                declared = item.declaration.value or (value if value.target else None)
                if passing.slots[0].size != self._word or passing.indirect or not declared:
                    raise UsageError(
                        f"{quoted(item.declaration.text)} lies at the parameter {value.name}, "
                        "so that must be a pointer, and this must have a type"
                    )
                whole = declared.target if item.place.offset == 0 else None
                kind, slot = whole or declared.type, passing.slots[0]
                taken = _span(item.name, kind, slot, watch, item.place.offset)
                found.append(taken._replace(text=str(item)))
            elif self._is_global(item) or item in own:
                found.append(self._global(item, watch))
        return found

    def _global(self, item: Item, watch: Watch) -> Taken:
        value, size = item.declaration.value, self.find(item.place).get("size")
        if item.declaration.is_function or not (value or size):
            raise UsageError(f"declare {quoted(item.name)} as a variable: 'unsigned {item.name}'")
        value = value or Value(item.name, Type("bytes", size or 0, 1))
        if size and value.type.size > size and watch != Watch.GUARD:
            raise UsageError(
                f"{quoted(item.declaration.text)} takes {value.type.size:,} bytes, "
                f"but the symbol has {size:,}"
            )
        target = value.target if value.target and value.target.role != "char" else None
        taken = _span(item.name, target or value.type, Slot(Base.ADDRESS, 0, 0), watch)
        read = taken.reads[0]._replace(mode=Mode.FOLLOW if target else Mode.AT, place=item.place)
        return taken._replace(reads=[read], text=str(item))


def _span(name: str, kind: Type, slot: Slot, watch: Watch, delta: int = 0) -> Taken:
    limit = MAX_GUARD_BYTES if watch == Watch.GUARD else MAX_REGION_BYTES
    if kind.doubt:
        raise UsageError(f"the layout of {name} is not settled: {kind.doubt}")
    if not 0 < kind.size <= limit:
        raise UsageError(f"{name} takes {kind.size:,} bytes, and must take from 1 to {limit:,}")
    return Taken(name, kind, [Read(slot, Mode.FOLLOW, kind.size, delta, watch)])


def _passed(value: Value, passing: Passing) -> Taken:
    slot = passing.slots[0]
    if value.target and value.target.role == "char":
        return Taken(value.name, value.target, [Read(slot, Mode.TEXT, value.target.size)])
    taken = _span(value.name, value.type, slot, Watch.ONCE)
    copies = [Read(own, Mode.COPY, own.size) for own in passing.slots]
    return taken if passing.indirect else taken._replace(reads=copies)
