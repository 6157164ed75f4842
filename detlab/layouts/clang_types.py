"""Turns libclang's types into those of a layout."""

import re
from collections.abc import Iterator
from typing import Any

from clang import cindex
from clang.cindex import CursorKind as Kind
from clang.cindex import TypeKind
from msgspec.structs import replace

from detlab.layouts.abi import ODD_SIZED
from detlab.layouts.exports import unflattened
from detlab.layouts.layout import Member, Type
from detlab.layouts.soundness import Soundness
from detlab.layouts.unit import TYPEDEFS, Cursor, Unit, fault_at, kind_of

MAX_STRUCT_BYTES = 1 << 40
OFFSET_IN_NAME = re.compile(r"field\d*_0x([0-9a-f]+)")

_SCALARS = {
    ("signed", ""): "SCHAR SHORT INT LONG LONGLONG",
    ("unsigned", ""): "UCHAR USHORT UINT ULONG ULONGLONG",
    ("signed", "char"): "CHAR_S",
    ("unsigned", "char"): "CHAR_U CHAR16 CHAR32 WCHAR",
    ("unsigned", "bool"): "BOOL",
    ("float", ""): "FLOAT DOUBLE LONGDOUBLE",
    ("pointer", ""): "POINTER NULLPTR",
}
_SCALAR: dict[str, Any] = {name: how for how, names in _SCALARS.items() for name in names.split()}
_WIDE_CHARS = ("wchar_t", "WCHAR", "wchar16", "char16_t", "char32_t")
REFERENCES = (TypeKind.LVALUEREFERENCE, TypeKind.RVALUEREFERENCE)
ARRAYS = (TypeKind.CONSTANTARRAY, TypeKind.INCOMPLETEARRAY)


class Converter:
    """Reads only the types that are asked for, and never what a pointer points to."""

    def __init__(self, unit: Unit, *, check_names: bool) -> None:
        self.unit, self._check_names = unit, check_names
        soundness = Soundness(unit)
        self.require_sound, self.explained = soundness.require, soundness.explained
        self.types: list[Type] = []
        self.unsized_enums: set[int] = set()
        """Those without a base type."""
        self.packed: set[int] = set()
        """The structs for which the header states a packing or an alignment."""
        self._done: dict[tuple[Cursor, bool], int] = {}
        self._bases: list[tuple[int, int, Cursor, tuple[str, str]]] = []

    def add(self, kind: Type) -> int:
        self.types.append(kind)
        return len(self.types) - 1

    def pointer(self) -> int:
        return self.add(Type("pointer", self.unit.pointer_size, self.unit.pointer_size))

    def is_text(self, declared: Any) -> bool:
        """Whether it is a plain or a wide character."""
        names = []
        while (declaration := declared.get_declaration()).kind in TYPEDEFS:
            names.append(declaration.spelling)
            declared = declaration.underlying_typedef_type
        role = _SCALAR.get(kind_of(declared.get_canonical()).name, ("", ""))[1]
        return role == "char" or any(name in _WIDE_CHARS for name in names)

    def resolved(self, kind: Any) -> tuple[Any, list[str]]:
        """A type less its typedefs, which must be sound, and their names."""
        names = []
        while kind_of(kind) in (TypeKind.ELABORATED, TypeKind.TYPEDEF):
            declaration = kind.get_declaration()
            if kind.kind == TypeKind.ELABORATED:
                kind = kind.get_named_type()
            elif declaration.kind in TYPEDEFS:
                self.require_sound(declaration)
                names.append(declaration.spelling)
                kind = declaration.underlying_typedef_type
        plain = kind_of(kind) in (*ARRAYS, *REFERENCES, TypeKind.POINTER, TypeKind.FUNCTIONPROTO)
        return kind if plain else kind.get_canonical(), names

    def code(self, declared: Any, at: Cursor) -> int:
        """The position in `types` of a type. `at` is the place to blame."""
        kind, names = self.resolved(declared)
        which, size, align = kind_of(kind), kind.get_size(), declared.get_align()
        if which in REFERENCES:
            return self.pointer()
        if which in (TypeKind.RECORD, TypeKind.ENUM):
            self.require_sound(kind.get_declaration())
        if which == TypeKind.INCOMPLETEARRAY:
            size = 0
        if not 0 <= size <= MAX_STRUCT_BYTES or which == TypeKind.FUNCTIONPROTO:
            why = "out of range" if size > 0 else "unknown: it has no definition"
            raise fault_at(at, f"the size of {declared.spelling!r} is {why}").error()
        if which == TypeKind.RECORD:
            return self._record(kind, whole=True)
        if which == TypeKind.ENUM:
            return self._enum(kind.get_declaration())
        if which in ARRAYS and not any(map(ODD_SIZED.fullmatch, names)):
            element = self.code(kind.element_type, at)
            return self.add(Type("array", size, self.types[element].align, element=element))
        if which.name not in _SCALAR or size > 8:
            return self.add(Type("bytes", size, align))
        how, role = _SCALAR[which.name]
        return self.add(Type(how, size, align, role="char" if self.is_text(declared) else role))

    def _enum(self, cursor: Cursor) -> int:
        if (cursor, True) not in self._done:
            base = self.types[self.code(cursor.enum_type, cursor)]
            items = (c for c in cursor.get_children() if kind_of(c) == Kind.ENUM_CONSTANT_DECL)
            labels = tuple((item.enum_value, unflattened(item.spelling)) for item in items)
            name = unflattened(cursor.spelling)
            code = self.add(replace(base, name=name, labels=labels, role="enum"))
            self._done[cursor, True] = code
            marks = (token.spelling for token in cursor.get_tokens())
            if next((mark for mark in marks if mark in (":", "{")), "{") == "{":
                self.unsized_enums.add(code)
        return self._done[cursor, True]

    def _record(self, kind: Any, *, whole: bool) -> int:
        """A class that is not `whole` is a base, whose virtual bases the derived class places."""
        cursor = kind.get_declaration()
        if (cursor, whole) in self._done:
            return self._done[cursor, whole]
        pattern = _pattern(cursor)
        self.require_sound(pattern)
        own = [base for base in _bases(cursor) if not _is_virtual(base)]
        bases = own + (list(_virtual_bases(cursor).values()) if whole else [])
        known = [base for base in bases if _class_of(base)]
        members = [
            Member("", 0, self._record(self.resolved(base.type)[0], whole=False)) for base in known
        ]
        members += self._fields(kind)
        doubts = [self.types[member.type].doubt for member in members]
        if len(known) < len(bases):
            doubts.append(f"libclang does not show the bases of {kind.spelling}")
        if not bases and any(c.is_virtual_method() for c in pattern.get_children()):
            members.insert(0, Member("__vptr", 0, self.pointer()))
        code = self._done[cursor, whole] = self.add(
            Type(
                "struct",
                kind.get_size(),
                kind.get_align(),
                unflattened(cursor.spelling),
                tuple(members),
                role="union" if cursor.kind == Kind.UNION_DECL else "",
                doubt=next(filter(None, doubts), ""),
            )
        )
        if cindex.conf.lib.clang_Cursor_hasAttrs(cursor):
            self.packed.add(code)
        for position, base in enumerate(known):
            self._bases.append((code, position, base, _offset_of(base, kind.spelling)))
        return code

    def _fields(self, kind: Any) -> Iterator[Member]:
        for field in kind.get_fields():
            name = "" if "(" in field.spelling else unflattened(field.spelling)
            width = field.get_bitfield_width() if field.is_bitfield() else 0
            if field.is_bitfield() and not name:
                continue
            code = self.code(field.type, field)
            if (position := field.get_field_offsetof()) < 0:
                raise fault_at(field, f"the offset of {name} is unknown").error()
            offset, bit = divmod(position, 8)
            stated = self._check_names and OFFSET_IN_NAME.fullmatch(name)
            if stated and int(stated[1], 16) != offset:
                why = f"{name} would lie at 0x{offset:x}: is it packed, or for another --abi?"
                raise fault_at(field, why).error()
            yield Member(name, offset, code, bit, width)

    def place_bases(self) -> None:
        """libclang has no call for a base's offset, so one more parse works them all out."""
        offsets = self.unit.evaluate([probe for *_, probe in self._bases]) if self._bases else []
        for (code, position, base, _), offset in zip(self._bases, offsets, strict=True):
            if offset is None:
                raise fault_at(base, f"the offset of the base {base.spelling} is unknown").error()
            members = list(self.types[code].members)
            members[position] = replace(members[position], offset=offset)
            self.types[code] = replace(self.types[code], members=tuple(members))
        self._bases.clear()


def _pattern(cursor: Cursor) -> Cursor:
    """Where a class's members are written: an instance of a template shows none itself."""
    if next(cursor.get_children(), None) is not None:
        return cursor
    template = cindex.conf.lib.clang_getSpecializedCursorTemplate(cursor)
    return (template and template.get_definition()) or cursor


def _bases(cursor: Cursor) -> list[Cursor]:
    return [c for c in _pattern(cursor).get_children() if kind_of(c) == Kind.CXX_BASE_SPECIFIER]


def _is_virtual(base: Cursor) -> bool:
    return bool(cindex.conf.lib.clang_isVirtualBase(base))


def _class_of(base: Cursor) -> Cursor | None:
    """None where it depends on a template's arguments."""
    kind = base.type.get_canonical()
    return kind.get_declaration() if kind_of(kind) == TypeKind.RECORD else None


def _virtual_bases(cursor: Cursor) -> dict[str, Cursor]:
    found = {}
    for base in _bases(cursor):
        if _is_virtual(base):
            found[base.type.get_canonical().spelling] = base
        if inner := _class_of(base):
            found |= _virtual_bases(inner)
    return found


def _offset_of(base: Cursor, derived: str) -> tuple[str, str]:
    cast = f"(char *)({base.type.get_canonical().spelling} *)"
    if _is_virtual(base):  # only a whole object has a place for it
        return f"extern {derived} whole;", f"{cast}&whole - (char *)&whole"
    return "", f"(long long){cast}({derived} *)4096 - 4096"
