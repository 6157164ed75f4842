"""Works out which offsets a Ghidra export settles, since it omits enum sizes and packing.

Each struct is laid out in every way that Ghidra could have had it. A name such as `field_0x1c`
rules out the ways that put it elsewhere, and a field is kept if the rest agree on its offset.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from detlab.core.errors import InputError
from detlab.layouts.clang_types import OFFSET_IN_NAME, Converter
from detlab.layouts.layout import Member, Type

ENUM_SIZES = (1, 2, 4, 8)
_PACKINGS = (1, 2, 4, 8, 16)
_MOST_WAYS = 1000
_GAPS = "give --pack 1 if it has no gaps, or --pack 8 if it is aligned"
_BITS = "give --pack 8 if a compiler placed its bit-fields"


class _Way(NamedTuple):
    pack: int
    end: int
    align: int


class _Part(NamedTuple):
    """A member, or a run of bit-fields."""

    members: list[Member]
    shapes: set[tuple[int, int]]
    """The sizes that it may have, each with its alignment."""
    doubt: str


def _round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


class Settler:
    """Makes `types` out of a converter's, less the fields that are not settled."""

    def __init__(
        self, converter: Converter, enum_sizes: Mapping[str, int], pack: int | None
    ) -> None:
        self._converter, self._enum_sizes, self._pack = converter, enum_sizes, pack
        self._declared, self._kept = converter.types, list(converter.types)
        self.types: list[Type] = []
        self._shapes: list[set[tuple[int, int]]] = []
        for code in range(len(self._declared)):  # a type comes after those that it holds
            self._shapes.append(self._settle(code))

    def settled(self, code: int) -> int:
        return self._fitted(code, {size for size, _ in self._shapes[code]})

    def _add(self, kind: Type) -> int:
        self.types.append(kind)
        return len(self.types) - 1

    def _length(self, array: Type) -> int:
        return array.size // self._declared[array.element].size

    def _settle(self, code: int) -> set[tuple[int, int]]:
        kind = self._declared[code]
        if code in self._converter.unsized_enums:
            given = self._enum_sizes.get(kind.name, self._enum_sizes.get("*"))
            bits = max((abs(value).bit_length() for value, _ in kind.labels), default=0)
            doubt = f"give --enum-size {kind.name}=N"
            self._kept[code] = replace(kind, doubt="" if given else doubt)
            sizes = [given] if given else [size for size in ENUM_SIZES if 8 * size >= bits]
            return {(size, min(size, max(kind.align, sizes[0]))) for size in sizes}
        if kind.kind == "array" and kind.size:
            self._kept[code] = replace(kind, doubt=self._kept[kind.element].doubt)
            return {(n * self._length(kind), align) for n, align in self._shapes[kind.element]}
        if not kind.members:
            return {(kind.size, kind.align)}
        if code in self._converter.packed:
            # One export mixes packings, so a struct's own names outrank what was stated for all.
            with suppress(InputError):
                return self._struct(code, stated=True)
        return self._struct(code, stated=False)

    def _fitted(self, code: int, sizes: set[int]) -> int:
        """As much of a type as holds whichever of these sizes it has."""
        kind, size = self._kept[code], min(sizes)
        if kind.kind == "array" and kind.size:
            element = self._fitted(kind.element, {n // self._length(kind) for n in sizes})
            inner = self.types[element]
            size = size if len(sizes) == 1 else inner.size
            return self._add(replace(kind, size=size, element=element, doubt=inner.doubt))
        if kind.role == "enum" and len(sizes) > 1:
            if not self._converter.unit.big_endian:  # its first bytes hold each of its values
                return self._add(replace(kind, size=size))
            return self._add(Type("bytes", size, 1, doubt=kind.doubt))
        whole = len(kind.members) == len(self._declared[code].members) and len(sizes) == 1
        inner_doubts = (self.types[member.type].doubt for member in kind.members)
        doubt = next(filter(None, inner_doubts), "") if whole else kind.doubt
        return self._add(replace(kind, size=size, doubt=doubt))

    def _parts(self, kind: Type) -> Iterator[_Part]:
        for bits, group in itertools.groupby(kind.members, lambda member: member.bit_width > 0):
            run = list(group)
            if not bits or kind.role == "union":
                yield from (_Part([m], self._shapes[m.type], self._kept[m.type].doubt) for m in run)
                continue
            last, units = run[-1], [self._declared[member.type] for member in run]
            span = 8 * (last.offset - run[0].offset) + last.bit_offset + last.bit_width
            used, align = sum(m.bit_width for m in run), max(unit.align for unit in units)
            full = used == span and used % (8 * max(unit.size for unit in units)) == 0
            if full:
                yield _Part(run, {(used // 8, align)}, "")
            else:
                sizes = range(-(-used // 8), sum(unit.size for unit in units) + 1)
                yield _Part([], {(n, a) for n in sizes for a in (1, align)}, _BITS)

    def _struct(self, code: int, *, stated: bool) -> set[tuple[int, int]]:
        kind = self._declared[code]
        if stated and all(self._is_as_declared(member.type) for member in kind.members):
            return self._as_compiled(code)
        parts = list(self._parts(kind))
        packings: Sequence[int] = _PACKINGS
        if stated:  # a packing that bites shows in the struct's alignment
            natural = max(self._declared[member.type].align for member in kind.members)
            packings = [kind.align if kind.align < natural else self._pack or _PACKINGS[-1]]
        ways = {_Way(pack, 0, 1) for pack in packings}
        steps = []
        for part in parts:
            step = [
                (way, *_placed(way, size, align, union=kind.role == "union"), size)
                for way in ways
                for size, align in part.shapes
            ]
            offset = _stated_offset(part.members[0]) if part.members else None
            if offset is not None and kind.role != "union":
                step = [move for move in step if move[1] == offset]
            if not (ways := {move[2] for move in step}):
                raise _misplaced(kind, part.members[0])
            if len(ways) > _MOST_WAYS:
                raise InputError(f"{kind.name} cannot be laid out: {part.doubt or _GAPS}")
            steps.append(step)
        shapes = {(_round_up(way.end, way.align), way.align) for way in ways}
        members: list[Member] = []
        doubt = ""
        for part, step in zip(parts[::-1], steps[::-1], strict=True):
            possible = [move for move in step if move[2] in ways]
            ways = {move[0] for move in possible}
            offsets, sizes = {move[1] for move in possible}, {move[3] for move in possible}
            if len(offsets) == 1 and part.members:
                shift = offsets.pop() - part.members[0].offset
                members[:0] = [self._moved(member, shift, sizes) for member in part.members]
                doubt = self.types[members[0].type].doubt or doubt
            else:
                doubt = part.doubt or doubt or _GAPS
        if len({size for size, _ in shapes}) > 1:
            doubt = doubt or _GAPS
        self._kept[code] = replace(kind, members=tuple(members), doubt=doubt)
        return shapes

    def _is_as_declared(self, code: int) -> bool:
        return self._shapes[code] == {(self._declared[code].size, self._declared[code].align)}

    def _as_compiled(self, code: int) -> set[tuple[int, int]]:
        """The packing is stated and each size is known, so libclang's offsets hold."""
        kind = self._declared[code]
        for member in kind.members if kind.role != "union" else ():
            if _stated_offset(member) not in (None, member.offset):
                raise _misplaced(kind, member)
        members = [self._moved(m, 0, {self._declared[m.type].size}) for m in kind.members]
        self._kept[code] = replace(kind, members=tuple(members))
        return {(kind.size, kind.align)}

    def _moved(self, member: Member, shift: int, sizes: set[int]) -> Member:
        if member.bit_width:
            sizes = {self._declared[member.type].size}
        return replace(member, offset=member.offset + shift, type=self._fitted(member.type, sizes))


def _placed(way: _Way, size: int, align: int, *, union: bool) -> tuple[int, _Way]:
    """A member's offset, and the way on from it."""
    align = min(align, way.pack)
    offset = 0 if union else _round_up(way.end, align)
    return offset, _Way(way.pack, max(way.end, offset + size), max(way.align, align))


def _stated_offset(member: Member) -> int | None:
    found = OFFSET_IN_NAME.fullmatch(member.name)
    return int(found[1], 16) if found else None


def _misplaced(kind: Type, member: Member) -> InputError:
    return InputError(
        f"{kind.name}.{member.name} cannot lie where its name says: check --abi and --enum-size"
    )
