"""A C object's bytes as a typed value of the trace format."""

import hashlib
import json
import math
import struct
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from detlab.core.text import distinct
from detlab.judge.types import JSON_SAFE
from detlab.layouts.layout import Layout, Leaf, Type

Encoder = Callable[[bytes], str]

_MOST_ELEMENTS = 4096
_PLAIN = ("i8", "u8", "i16", "u16", "i32", "u32")
ENCODINGS = {1: "latin-1", 2: "utf-16-le", 4: "utf-32-le"}


class Part(NamedTuple):
    """A member or an element, at its offset in the whole object."""

    name: str
    type: Type
    start: int
    bit_offset: int = 0
    bit_width: int = 0

    @property
    def leaf(self) -> Leaf:
        size = (self.bit_offset + self.bit_width + 7) // 8 or self.type.size
        return Leaf(self.name, self.start, self.start + size, *self[1:2], *self[3:])


def tag_of(layout: Layout, kind: Type) -> str:
    """Text, unions, bytes and long arrays of numbers are recorded in one piece."""
    if kind.kind == "array":
        element = layout.types[kind.element]
        if element.role == "char":
            return "str" if element.size == 1 else "wstr"
        numbers = element.kind in ("signed", "unsigned", "float")
        if element.tag == "u8" or (numbers and kind.size > _MOST_ELEMENTS * element.size):
            return "bytes"
    return "bytes" if kind.role == "union" else kind.tag


def parts_of(layout: Layout, whole: Part) -> list[Part]:
    """A list's elements, or a struct's members with those of its bases and anonymous structs."""
    if whole.type.kind == "array":
        element = layout.types[whole.type.element]
        starts = range(whole.start, whole.start + whole.type.size, element.size or 1)
        return [Part("", element, start) for start in starts]

    def members(kind: Type, base: int) -> Iterator[Part]:
        for member in kind.members:
            inner, start = layout.types[member.type], base + member.offset
            if not member.name and inner.role != "union":
                yield from members(inner, start)
            elif inner.size:
                name = member.name or next((own.name for own in members(inner, 0)), "union")
                yield Part(name, inner, start, member.bit_offset, member.bit_width)

    found = list(members(whole.type, whole.start))
    names = distinct(part.name for part in found)
    return [part._replace(name=name) for part, name in zip(found, names, strict=True)]


def text_of(raw: bytes, unit: int) -> str:
    try:
        return raw.decode(ENCODINGS[unit], "surrogatepass")
    except UnicodeDecodeError:  # not characters, and yet two such values must not look alike
        return raw.decode(ENCODINGS[2], "surrogatepass")


def spelled_text(raw: bytes, unit: int) -> str:
    text = json.dumps(text_of(raw, unit).rstrip("\0"))
    return f'{{"t":"{"str" if unit == 1 else "wstr"}","v":{text}}}'


def _spelled_bytes(raw: bytes) -> str:
    digest = hashlib.sha256(raw).hexdigest()
    return f'{{"t":"bytes","n":{len(raw)},"sha256":"{digest}","hex":"{raw.hex()}"}}'


def _speller(kind: Type, addresses: bool) -> Callable[[Any], str]:
    """For a number of this type."""
    tag = kind.tag
    head = f'{{"t":"{tag}","v":'
    if tag == "ptr":
        return lambda n: f'{head}"0x{n if addresses else bool(n):08x}"}}'
    if tag == "bool":  # any other value is a fault of the program's, which must show
        return lambda n: f"{head}{'true' if n else 'false'}}}" if n < 2 else f'{{"t":"u8","v":{n}}}'
    if kind.kind == "float":
        finite = f"{head}%.{9 if tag == 'f32' else 17}g}}"
        return lambda x: finite % x if math.isfinite(x) else f'{head}"{x}"}}'
    names = {number: f',"name":{json.dumps(name)}' for number, name in reversed(kind.labels)}
    return lambda n: f"{head}{n if abs(n) <= JSON_SAFE else json.dumps(str(n))}{names.get(n, '')}}}"


def code_of(kind: Type) -> str:
    if kind.kind == "float":
        return "f" if kind.size == 4 else "d"
    code = {1: "B", 2: "H", 4: "I", 8: "Q"}[kind.size]
    return code.lower() if kind.kind == "signed" else code


def encoder(layout: Layout, kind: Type, *, addresses: bool = True) -> Encoder:
    """Without `addresses`, a pointer says only whether it is null.

    The type becomes one template and one `struct` format, so a value costs two calls and not a
    walk. Members that `struct` cannot reach, such as bit-fields, are read from the bytes.
    """
    codes, end = ["<"], 0
    steps: list[tuple[int, Callable[[Any], str]]] = []
    direct: list[tuple[int, Encoder]] = []
    spellers: dict[Type, Callable[[Any], str]] = {}

    def template(part: Part) -> str:
        nonlocal end
        tag, size = tag_of(layout, part.type), part.type.size
        if tag in ("list", "struct"):
            members = ",".join(
                (json.dumps(own.name).replace("%", "%%") + ":") * (tag == "struct") + template(own)
                for own in parts_of(layout, part)
            )
            return f'{{"t":"{tag}","v":' + (
                f"[{members}]}}" if tag == "list" else f"{{{members}}}}}"
            )
        position = len(codes) - 1 + len(direct)
        spell: Callable[[Any], str] = _spelled_bytes
        if tag in ("str", "wstr"):
            unit = layout.types[part.type.element].size
            spell = lambda raw: spelled_text(raw, unit)  # noqa: E731
        elif tag != "bytes":
            spell = spellers.get(part.type) or _speller(part.type, addresses)
            spellers[part.type] = spell
        code = f"{size}s" if tag in ("str", "wstr", "bytes") else code_of(part.type)
        if part.bit_width:
            direct.append((position, lambda raw, leaf=part.leaf: spell(leaf.value(raw))))  # type: ignore[misc]
        elif part.start < end:
            unpack = struct.Struct(f"<{part.start}x{code}").unpack_from
            direct.append((position, lambda raw: spell(unpack(raw)[0])))
        else:
            codes.append(f"{part.start - end}x{code}")
            end = part.start + size
            if tag in _PLAIN:
                return f'{{"t":"{tag}","v":%d}}'
            steps.append((len(codes) - 2, spell))
        return "%s"

    text, unpack = template(Part("", kind, 0)), struct.Struct("".join(codes)).unpack_from
    if not steps and not direct:
        return lambda raw: text % unpack(raw)
    if text == "%s" and steps:
        return lambda raw: steps[0][1](unpack(raw)[0])

    def encode(raw: bytes) -> str:
        values = list(unpack(raw))
        for position, spell in steps:
            values[position] = spell(values[position])
        for position, read in direct:
            values.insert(position, read(raw))
        return text % tuple(values)

    return encode
