"""Objects and containers as typed values, in time and space that grow with their number.

A value is written as a tree. One whose shared references would blow that up, or that has a cycle,
is written as a graph: its objects in a list, each once, and references to their positions.
"""

import array
import ctypes
import dataclasses
import enum
import hashlib
import math
import random
import sys
from collections import OrderedDict, UserDict, deque
from collections.abc import Callable, Iterable, Mapping
from types import BuiltinFunctionType, SimpleNamespace
from typing import Any

import numpy as np

from detlab.core.errors import UsageError
from detlab.record import emit, native

Classes = Mapping[type | str, type | str] | None
"""The port's classes, each with the original's that it stands for."""

GRAPH = "(graph)"
LITERAL_KEYS = "[literal]"
"""Ends the class of a dict whose keys are numbers, tuples and the like, spelled as in Python."""

_MOST_DEPTH = 90
_SMALL = 256
_SPARE = 1 << 16
_MOST_REPEATS = 8

Encode = Callable[[Any, "Walk"], str]


class _Tangled(Exception):
    pass


class Encoder:
    def __init__(self, classes: Classes = None) -> None:
        if not isinstance(classes, Mapping | None) or not all(
            isinstance(kind, type | str) for pair in (classes or {}).items() for kind in pair
        ):
            raise UsageError('classes: expected classes or names, as in {port.Hit: "Attack"}')
        self.names = {own: getattr(to, "__name__", to) for own, to in (classes or {}).items()}

    def typed(self, value: Any, tag: str | None = None, spare: int = 0) -> str:
        """`tag` is a declared type. `spare` lets a tree repeat that much more text."""
        if text := emit.declared(tag, value):
            return text
        if leaf := emit.leaf_encoder(type(value)):
            return leaf(value)
        try:
            return _Tree(self.names, _SPARE + spare).compound(value)
        except (_Tangled, RecursionError):
            return _Graph(self.names).whole(value)

    def argument(self, tag: str | None, name: str | None, value: Any) -> str:
        """One that cannot be recorded shows as its address."""
        try:
            text = self.typed(value, tag)
        except Exception:
            text = emit.scalar("ptr", id(value))
        # In `bytes`, n is the length.
        return text if text.startswith('{"t":"bytes"') else emit.with_key(text, "n", name)


class Walk:
    """Writes every member in its place."""

    def __init__(self, names: Mapping[Any, Any]) -> None:
        self.names = names

    @property
    def flat(self) -> "Walk":
        """For the members of a block of memory, which cannot be shared."""
        return Walk(self.names)

    def name_of(self, value: Any) -> str:
        kind = type(value)
        return str(self.names.get(kind) or self.names.get(kind.__name__, kind.__name__))

    def text(self, value: Any) -> str:
        leaf = emit.leaf_encoder(type(value))
        return leaf(value) if leaf else self.compound(value)

    def compound(self, value: Any) -> str:
        return _encoder(type(value))(value, self)

    def record(self, fields: Iterable[tuple[str, Any]], cls: str | None = None) -> str:
        return emit.record([(name, self.text(member)) for name, member in fields], cls)

    def unordered(self, members: Iterable[Any]) -> list[str]:
        return sorted(map(self.text, members))


class _Tree(Walk):
    """Gives up once it has repeated far more text than its distinct objects account for."""

    def __init__(self, names: Mapping[Any, Any], spare: int) -> None:
        self.names, self._spare, self._depth, self._written = names, spare, 0, 0
        # With the object, so that no other takes its id.
        self._seen: dict[int, tuple[str, Any]] = {}

    def compound(self, value: Any) -> str:
        if known := self._seen.get(id(value)):
            self._spare -= max(len(known[0]) - _SMALL, 0)
            if self._spare < 0:
                raise _Tangled
            self._written += len(known[0])
            return known[0]
        if self._depth == _MOST_DEPTH:  # which is also where a cycle ends
            raise _Tangled
        self._depth += 1
        start = self._written
        text = _encoder(type(value))(value, self)
        self._depth -= 1
        self._seen[id(value)] = text, value
        own = len(text) - (self._written - start)
        self._written += own
        self._spare += _SMALL + _MOST_REPEATS * own
        return text


class _Outline(Walk):
    """Writes one level, which is all of a value that does not nest."""

    nests = False

    def compound(self, value: Any) -> str:
        if isinstance(value, enum.Enum):
            return super().compound(value)
        self.nests = True
        return "?"


class _Graph(Walk):
    """Numbers objects breadth first, in an order that no address or field order decides."""

    def __init__(self, names: Mapping[Any, Any]) -> None:
        self.names = names
        self._objects: list[Any] = []
        self._references: dict[int, str] = {}

    def whole(self, value: Any) -> str:
        root = self.compound(value)
        objects = [Walk.compound(self, member) for member in self._objects]  # it grows meanwhile
        return emit.record([("root", root), ("objects", emit.container("list", objects))], GRAPH)

    def compound(self, value: Any) -> str:
        if id(value) not in self._references:
            text = Walk.compound(outline := _Outline(self.names), value)
            if not outline.nests and len(text) <= _SMALL:
                return text
            reference = emit.scalar("enum", len(self._objects))
            self._references[id(value)] = emit.with_key(reference, "cls", "(reference)")
            self._objects.append(value)
        return self._references[id(value)]

    def record(self, fields: Iterable[tuple[str, Any]], cls: str | None = None) -> str:
        return super().record(sorted(fields, key=lambda field: field[0]), cls)

    def unordered(self, members: Iterable[Any]) -> list[str]:
        def outline(member: Any) -> str:
            if emit.leaf_encoder(type(member)) or id(member) in self._references:
                return ""
            return Walk.compound(_Outline(self.names), member)

        return super().unordered(sorted(members, key=outline))


@emit.per_type
def _encoder(kind: Any) -> Encode:
    if issubclass(kind, enum.Enum):
        return _enum
    if issubclass(kind, random.Random):
        return _twister
    if (content := _content_encoder(kind)) is None:
        return _plain_object
    # A library's own attributes are how it keeps the content.
    own = _is_standard(kind) and issubclass(kind, Mapping) and kind not in (OrderedDict, UserDict)
    if own or kind.__module__.partition(".")[0] in ("builtins", "numpy"):
        return content
    return _with_attributes(content)


def _content_encoder(kind: Any) -> Encode | None:
    """For a type whose instances hold something other than attributes."""

    def among(*bases: Any) -> bool:
        return issubclass(kind, bases)

    if among(str):
        return lambda value, walk: emit.string(value, walk.name_of(value))
    if among(*emit.BUILT_IN):
        leaf: Any = emit.leaf_encoder(next(filter(among, emit.BUILT_IN)))
        return lambda value, _: leaf(value)
    if among(np.ndarray):
        return native.array
    if among(array.array):
        return lambda value, walk: native.array(np.array(value), walk)
    if among(np.void):
        return lambda v, walk: (
            walk.record((n, v[n]) for n in v.dtype.names) if v.dtype.names else emit.blob(v)
        )
    if among(emit.ByReference):
        return lambda value, walk: walk.text(value._obj)
    if among(emit.SimpleCType):
        tag = emit.tag_of(kind)
        return lambda value, walk: emit.declared(tag, value.value) or walk.text(value.value)
    if among(ctypes.Structure):
        return native.structure(kind)
    if among(ctypes.Union):
        return lambda value, _: emit.blob(value)
    if among(ctypes.Array):
        return native.ctypes_array(kind)
    if among(np.random.RandomState):
        return lambda value, walk: walk.record(value.get_state(legacy=False).items())
    if among(tuple) and hasattr(kind, "_fields"):
        return lambda v, walk: walk.record(v._asdict().items(), walk.name_of(v))
    if among(OrderedDict):
        return lambda v, walk: emit.container("list", map(walk.text, v.items()), walk.name_of(v))
    if among(Mapping):
        return _mapping
    if among(list, tuple, deque):
        return lambda v, walk: emit.container(
            "list", [walk.text(member) for member in v], subclass_name(v, walk) or "list"
        )
    if among(set, frozenset):
        return lambda v, walk: emit.container(
            "set", walk.unordered(v), subclass_name(v, walk) or "set"
        )
    return None


@emit.per_type
def _is_standard(kind: Any) -> bool:
    """A class that a standard module only made, as `make_dataclass` does, is not found there."""
    found = getattr(sys.modules.get(kind.__module__), kind.__name__, None)
    return found is kind and kind.__module__.partition(".")[0] in sys.stdlib_module_names


def subclass_name(value: Any, walk: Walk) -> str | None:
    """The name of a container's class, unless it is one of Python's own."""
    return None if _is_standard(type(value)) else walk.name_of(value)


def _enum(value: enum.Enum, walk: Walk) -> str:
    cls = walk.name_of(value)
    if type(value.value) is int:
        text = emit.with_key(emit.scalar("enum", value.value), "name", str(value.name))
    else:
        text = emit.scalar("str", str(value.name))
        # The name leaves out the value, so the class says it.
        cls += "" if " at 0x" in (shown := repr(value.value)) else f"({shown})"
    return emit.with_key(text, "cls", cls)


def _twister(generator: random.Random, walk: Walk) -> str:
    """With its attributes, where a subclass keeps a generator of its own."""
    *words, index = random.Random.getstate(generator)[1]
    state = {"mt": np.array(words, np.uint32).tobytes(), "mti": index}
    return walk.record((state | _attributes(generator)).items())


def _attributes(value: Any) -> dict[str, Any]:
    """Those in `__dict__` and in `__slots__`."""
    state: Any = object.__getstate__(value)
    own, slots = state if isinstance(state, tuple) else (state, None)
    return {**(own or {}), **(slots or {})}


def _backs(attribute: Any, value: Any) -> bool:
    """Whether it is the dict that holds a mapping's items, as a `UserDict`'s `data` does."""
    if type(attribute) is not dict or isinstance(value, dict) or not isinstance(value, Mapping):
        return False
    return len(attribute) == len(value) and all(
        key in attribute and attribute[key] is member for key, member in value.items()
    )


def _with_attributes(encode: Encode) -> Encode:
    """An instance may hold more than its members or value."""

    def encoded(value: Any, walk: Walk) -> str:
        if not (more := {n: a for n, a in _attributes(value).items() if not _backs(a, value)}):
            return encode(value, walk)
        parts = [("members", encode(value, walk)), ("attributes", walk.record(more.items()))]
        return emit.record(parts, walk.name_of(value))

    return encoded


def _is_literal(key: Any) -> bool:
    if type(key) is tuple:
        return all(type(member) is str or _is_literal(member) for member in key)
    finite = type(key) is float and math.isfinite(key)
    return finite or type(key) in (int, bool, bytes, type(None)) or isinstance(key, np.integer)


def named_members(value: Mapping[Any, Any], walk: Walk) -> tuple[dict[str, Any], str] | None:
    """A dict by the text of its keys, and a class that says what that text leaves out.

    None if the keys' text does not tell them apart, or holds an address.
    """
    cls = subclass_name(value, walk) or "dict"
    if all(type(key) in (str, np.str_) for key in value):
        return dict(value), cls
    keys = {}
    for key in value:
        text, own = str(key), type(key).__name__
        keys[walk.name_of(key) + text.removeprefix(own) if text.startswith(own) else text] = key
    if len(keys) < len(value) or any(" at 0x" in n for n, k in keys.items() if type(k) is not str):
        return None
    members = dict(zip(keys, value.values(), strict=True))
    if all(map(_is_literal, value)):
        return members, cls + LITERAL_KEYS
    typed = [(name, _key_text(keys[name], walk)) for name in sorted(keys)]
    digest = hashlib.blake2b(emit.record(typed).encode(), digest_size=8).hexdigest()
    return members, f"{cls}[keys {digest}]"


def _key_text(key: Any, walk: Walk) -> str:
    """A date, a path or a class hides its state, but its `repr` tells all."""
    kind = type(key)
    opaque = _is_standard(kind) and not emit.leaf_encoder(kind) and _encoder(kind) is _plain_object
    return repr(key) if opaque else walk.text(key)


def _mapping(value: Mapping[Any, Any], walk: Walk) -> str:
    if named := named_members(value, walk):
        return walk.record(named[0].items(), named[1])
    return emit.container(
        "set", walk.unordered(value.items()), subclass_name(value, walk) or "dict"
    )


def _plain_object(value: Any, walk: Walk) -> str:
    # A base that is written in C keeps state where no attribute shows it.
    kind = type(value)
    bases = [base for base in kind.__mro__[:-1] if base is not SimpleNamespace]
    made_in_c = any(isinstance(vars(base).get("__new__"), BuiltinFunctionType) for base in bases)
    hidden = made_in_c or kind.__module__ == "builtins"
    state = {} if hidden else _attributes(value)
    if hidden or not (state or hasattr(value, "__dict__") or dataclasses.is_dataclass(value)):
        raise UsageError(f"a {kind.__name__} cannot be recorded: its state is hidden")
    return walk.record(state.items(), walk.name_of(value))
