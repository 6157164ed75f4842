"""Struct layouts, which turn byte offsets into field names and bytes into values."""

import struct
from collections.abc import Iterator
from itertools import islice
from typing import Literal, NamedTuple

from msgspec import Struct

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


class Leaf(NamedTuple):
    name: str
    start: int
    stop: int
    type: Type
    bit_offset: int = 0
    bit_width: int = 0

    def decode(self, data: bytes) -> str:
        raw, kind = data[self.start : self.stop], self.type.kind
        if kind == "bytes" or len(raw) < self.stop - self.start:
            return raw.hex()
        if kind == "float":
            value = struct.unpack("<f" if len(raw) == 4 else "<d", raw)[0]
            return f"{value:.9g}" if len(raw) == 4 else repr(value)
        width = self.bit_width or 8 * len(raw)
        number = int.from_bytes(raw, "little") >> self.bit_offset & ((1 << width) - 1)
        if kind == "signed" and number >> (width - 1):
            number -= 1 << width
        return hex(number) if kind == "pointer" else dict(self.type.labels).get(number, str(number))


class Layout(Struct, frozen=True):
    """Types refer to each other by position in `types`. Without bindings it names nothing."""

    types: tuple[Type, ...] = ()
    bindings: dict[str, int] = {}

    def leaves(self, region: str, start: int, stop: int) -> Iterator[Leaf]:
        """The fields that overlap these bytes of a guard or region."""
        code = self.bindings.get(region, self.bindings.get(fold(region)))
        if code is not None:
            yield from self._leaves(self.types[code].name, self.types[code], 0, start, stop)

    def _leaves(self, name: str, kind: Type, base: int, start: int, stop: int) -> Iterator[Leaf]:
        if base >= stop or base + kind.size <= start:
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
                    yield Leaf(path, at, end, inner, member.bit_offset, member.bit_width)
        else:
            yield Leaf(name, base, base + kind.size, kind)

    def name_span(self, guard: str, start: int, stop: int) -> str | None:
        if guard not in self.bindings and fold(guard) not in self.bindings:
            return None
        names = [leaf.name for leaf in islice(self.leaves(guard, start, stop), _MOST_FIELDS + 1)]
        more = " ..." if names[_MOST_FIELDS:] else ""
        return ", ".join(names[:_MOST_FIELDS]) + more or "no field is declared here"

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
