"""Struct layouts, which turn byte offsets into field names and bytes into values."""

import struct
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from detlab.judge.paths import fold

_MOST_FIELDS = 4


class Member(Struct, frozen=True):
    name: str
    """Empty for an anonymous struct or union, whose members are the parent's."""
    offset: int
    type: int
    bit_offset: int = 0
    bit_width: int = 0


class Type(Struct, frozen=True):
    kind: Literal["signed", "unsigned", "float", "pointer", "bytes", "array", "struct"]
    size: int
    align: int
    name: str = ""
    members: tuple[Member, ...] = ()
    element: int = -1
    labels: tuple[tuple[int, str], ...] = ()
    """An enum's values and names."""
    role: Literal["", "bool", "char", "enum", "union"] = ""
    """What `kind` leaves open. A `char` is a unit of text, of any width."""
    doubt: str = ""
    """Why some of its fields are left out: the input does not settle where they lie."""

    @property
    def tag(self) -> str:
        if self.role in ("bool", "enum"):
            return self.role
        if letter := {"signed": "i", "unsigned": "u", "float": "f"}.get(self.kind):
            return f"{letter}{8 * self.size}"
        return {"pointer": "ptr", "array": "list"}.get(self.kind, self.kind)


def placings(types: Iterable[Type], numbers: dict[Any, int]) -> list[int]:
    """A number for each type, the same where the same fields lie at the same places."""
    known: list[int] = []
    for kind in types:  # a type comes after those that it holds
        shape: Any = kind.size, kind.kind == "array" and known[kind.element] + 1
        if kind.kind == "struct":
            shape = tuple(replace(member, type=known[member.type]) for member in kind.members)
        known.append(numbers.setdefault(shape, len(numbers)))
    return known


class Leaf(NamedTuple):
    name: str
    start: int
    stop: int
    type: Type
    bit_offset: int = 0
    bit_width: int = 0
    big_endian: bool = False

    @property
    def tag(self) -> str:
        """Its type as a trace spells it: `i16`, `f32`, `ptr`, `bytes` and so on."""
        return self.type.tag

    def value(self, data: bytes) -> int | float | None:
        """Its number in a region's bytes. None if it is no number, or if the bytes end early."""
        raw, kind = data[self.start : self.stop], self.type.kind
        if kind == "bytes" or len(raw) < self.stop - self.start:
            return None
        if kind == "float":
            code = (">" if self.big_endian else "<") + ("f" if len(raw) == 4 else "d")
            return float(struct.unpack(code, raw)[0])
        width = self.bit_width or 8 * len(raw)
        shift = 8 * len(raw) - self.bit_offset - width if self.big_endian else self.bit_offset
        number = int.from_bytes(raw, "big" if self.big_endian else "little") >> shift
        number &= (1 << width) - 1
        return number - (1 << width) if kind == "signed" and number >> (width - 1) else number

    def decode(self, data: bytes) -> str:
        value = self.value(data)
        if value is None:
            return data[self.start : self.stop].hex()
        if isinstance(value, float):
            return f"{value:.9g}" if self.type.size == 4 else repr(value)
        if self.type.kind == "pointer":
            return hex(value)
        return dict(self.type.labels).get(value, str(value))


class Layout(Struct, frozen=True):
    """Types refer to each other by position in `types`. Without bindings it names nothing."""

    types: tuple[Type, ...] = ()
    bindings: dict[str, int] = {}
    big_endian: bool = False

    def type_of(self, region: str) -> Type | None:
        code = self.bindings.get(region, self.bindings.get(fold(region)))
        return None if code is None else self.types[code]

    def leaves(self, region: str, start: int, stop: int) -> Iterator[Leaf]:
        """The fields that overlap these bytes of a guard or region."""
        if kind := self.type_of(region):
            yield from self._leaves(kind.name, kind, 0, start, stop)

    def leaves_of(self, kind: Type) -> Iterator[Leaf]:
        return self._leaves(kind.name, kind, 0, 0, kind.size)

    def _leaves(self, name: str, kind: Type, base: int, start: int, stop: int) -> Iterator[Leaf]:
        if base >= stop or base + kind.size <= start or not kind.size:
            return
        if kind.kind == "array":
            element = self.types[kind.element]
            first = max(start - base, 0) // element.size
            for i in range(first, -(-min(stop - base, kind.size) // element.size)):
                yield from self._leaves(
                    f"{name}[{i}]", element, base + i * element.size, start, stop
                )
        elif kind.kind == "struct":
            for member in kind.members:
                inner, at = self.types[member.type], base + member.offset
                path = f"{name}.{member.name}" if member.name else name
                if not member.bit_width:
                    yield from self._leaves(path, inner, at, start, stop)
                elif (
                    at < stop
                    and (end := at + (member.bit_offset + member.bit_width + 7) // 8) > start
                ):
                    bits = member.bit_offset, member.bit_width
                    yield Leaf(path, at, end, inner, *bits, self.big_endian)
        else:
            yield Leaf(name, base, base + kind.size, kind, big_endian=self.big_endian)

    def name_span(self, guard: str, start: int, stop: int) -> str | None:
        if not (kind := self.type_of(guard)):
            return None
        leaves = list(islice(self.leaves(guard, start, stop), _MOST_FIELDS + 1))
        names = [leaf.name for leaf in leaves[:_MOST_FIELDS]]
        if leaves[_MOST_FIELDS:]:
            return ", ".join(names) + " ..."
        for leaf in sorted(leaves, key=lambda leaf: leaf.start):
            start = max(start, leaf.stop) if leaf.start <= start else start
        if kind.doubt and start < stop:
            names.append(f"not settled: {kind.doubt}")
        return ", ".join(names) or "no field is declared here"

    def changed_fields(self, region: str, orig: bytes, ours: bytes) -> list[tuple[str, str, str]]:
        """Name and both values of each field that differs."""
        changed = {}
        for offset, (x, y) in enumerate(zip(orig, ours, strict=False)):
            if x != y:
                leaves = list(self.leaves(region, offset, offset + 1))
                for leaf in leaves:
                    a, b = leaf.decode(orig), leaf.decode(ours)
                    if a != b or not leaf.bit_width:
                        changed[leaf.name] = a, b
                if not leaves:
                    changed[f"+0x{offset:x}"] = f"{x:02x}", f"{y:02x}"
        return [(name, *values) for name, values in changed.items()]
