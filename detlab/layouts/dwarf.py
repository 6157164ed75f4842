"""Layouts from the DWARF debug information of an ELF file."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from elftools.dwarf.dwarf_expr import DWARFExprParser
from elftools.elf.elffile import ELFFile
from msgspec.structs import replace

from detlab.core.errors import DetlabError, InputError
from detlab.core.source import Source
from detlab.layouts.layout import Layout, Member, Type, placings

Entry = Any

_RECORDS = ("DW_TAG_structure_type", "DW_TAG_class_type", "DW_TAG_union_type")
_POINTERS = ("DW_TAG_pointer_type", "DW_TAG_reference_type", "DW_TAG_rvalue_reference_type")
_ENCODINGS: dict[int, Any] = {2: "unsigned", 4: "float", 5: "signed", 6: "signed"}
_ENCODINGS |= {7: "unsigned", 8: "unsigned", 16: "unsigned"}


def _value(entry: Entry, name: str, default: Any = None) -> Any:
    found = entry.attributes.get(f"DW_AT_{name}")
    return default if found is None else found.value


def _name(entry: Entry) -> str:
    return str(_value(entry, "name", b"").decode(errors="replace"))


def _type_of(entry: Entry) -> Entry:
    return entry.get_DIE_from_attribute("DW_AT_type")


class Dwarf:
    def __init__(self, source: Source) -> None:
        assert source.path is not None
        self._name = source.name
        self._named: dict[str, list[Entry]] = defaultdict(list)
        with self._reading(), source.path.open("rb") as stream:
            elf = ELFFile(stream)
            self._big_endian = not elf.little_endian
            if not elf.has_dwarf_info(strict=True):
                raise InputError(f"{source.name} has no DWARF debug information: build it with -g")
            info = elf.get_dwarf_info(relocate_dwarf_sections=elf["e_type"] == "ET_REL")
            for unit in info.iter_CUs():
                self._index(unit.get_top_DIE(), "")

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (DetlabError, MemoryError):
            raise
        except Exception as error:  # a damaged file can fail anywhere in the library
            raise InputError(f"cannot read the DWARF of {self._name}: {error!r}") from None

    def _index(self, parent: Entry, scope: str) -> None:
        for entry in parent.iter_children():
            name = scope + _name(entry)
            if entry.tag in (*_RECORDS, "DW_TAG_typedef") and not _value(entry, "declaration"):
                self._named[name].append(entry)
            if entry.tag in (*_RECORDS, "DW_TAG_namespace") and entry.has_children:
                self._index(entry, f"{name}::" if _name(entry) else scope)

    def type_names(self) -> list[str]:
        return [name for name in self._named if name]

    def structs(self, bind: Mapping[str, str]) -> Layout:
        self._types: list[Type] = []
        self._done: dict[Entry, int] = {}
        bindings = {}
        for name, struct in bind.items():
            with self._reading():
                codes = [self._code(entry) for entry in self._named[struct]]
            # Each source file has its own copy.
            if not self._agree(codes):
                raise InputError(f"{self._name} defines {struct!r} twice, differently")
            bindings[name] = self._add(replace(self._types[codes[0]], name=struct))
        return Layout(tuple(self._types), bindings, self._big_endian)

    def _agree(self, codes: list[int]) -> bool:
        known = placings(self._types, {})
        return len({known[code] for code in codes}) == 1

    def _add(self, kind: Type) -> int:
        self._types.append(kind)
        return len(self._types) - 1

    def _code(self, entry: Entry) -> int:
        if entry not in self._done:
            self._done[entry] = self._converted(entry)
        return self._done[entry]

    def _converted(self, entry: Entry) -> int:
        size = _value(entry, "byte_size")
        if entry.tag in _POINTERS:
            return self._add(Type("pointer", size or entry.cu["address_size"], 1))
        if entry.tag in _RECORDS:
            return self._record(entry) if size is not None else self._defined_elsewhere(entry)
        if entry.tag == "DW_TAG_array_type":
            return self._array(entry)
        if entry.tag == "DW_TAG_enumeration_type":
            items = [(_value(item, "const_value"), _name(item)) for item in entry.iter_children()]
            kind: Any = "signed" if any(value < 0 for value, _ in items) else "unsigned"
            return self._add(Type(kind, size, 1, labels=tuple(items), role="enum"))
        if entry.tag == "DW_TAG_ptr_to_member_type":
            words = 2 if _type_of(entry).tag == "DW_TAG_subroutine_type" else 1
            return self._add(Type("bytes", words * entry.cu["address_size"], 1))
        if size is None and "DW_AT_type" in entry.attributes:  # a typedef or a qualifier
            return self._code(_type_of(entry))
        if size is None:
            raise InputError(f"{self._name} does not give the size of {_name(entry)!r}")
        kind = _ENCODINGS.get(_value(entry, "encoding"), "bytes")
        usual = size in ((4, 8) if kind == "float" else (1, 2, 4, 8))
        return self._add(Type(kind if usual else "bytes", size, 1))

    def _defined_elsewhere(self, entry: Entry) -> int:
        name, outer = _name(entry), entry.get_parent()
        while outer.get_parent():
            name = f"{_name(outer)}::{name}" if _name(outer) else name
            outer = outer.get_parent()
        codes = [self._code(other) for other in self._named.get(name, ()) if other.tag in _RECORDS]
        if self._agree(codes):
            return codes[0]
        return self._add(Type("struct", 0, 1, doubt=f"the DWARF has no one definition of {name}"))

    def _array(self, entry: Entry) -> int:
        code = self._code(_type_of(entry))
        for span in reversed(list(entry.iter_children())):
            length = _value(span, "count", _value(span, "upper_bound", -1) + 1) % 2**32
            inner = self._types[code]
            code = self._add(Type("array", length * inner.size, 1, element=code, doubt=inner.doubt))
        return code

    def _record(self, entry: Entry) -> int:
        members, doubt = [], ""
        for child in entry.iter_children():
            if child.tag not in ("DW_TAG_member", "DW_TAG_inheritance"):
                continue
            if _value(child, "declaration"):  # a static member
                continue
            if (offset := self._offset(child)) is None:
                doubt = f"the DWARF gives no fixed offset for a virtual base of {_name(entry)}"
                continue
            code, width = self._code(_type_of(child)), _value(child, "bit_size", 0)
            position = 8 * offset + _value(child, "data_bit_offset", 0)
            if (from_top := _value(child, "bit_offset")) is not None:  # before DWARF 5
                from_top -= (from_top >= 2**63) << 64
                unit = 8 * _value(child, "byte_size", self._types[code].size)
                position += from_top if self._big_endian else unit - from_top - width
            members.append(Member(_name(child), position // 8, code, position % 8, width))
            doubt = doubt or self._types[code].doubt
        size = _value(entry, "byte_size")
        return self._add(Type("struct", size, 1, _name(entry), tuple(members), doubt=doubt))

    def _offset(self, member: Entry) -> int | None:
        place = _value(member, "data_member_location", 0)
        if isinstance(place, int):
            return place
        steps = DWARFExprParser(member.cu.structs).parse_expr(place)
        fixed = [step.op_name for step in steps] == ["DW_OP_plus_uconst"]
        return int(steps[0].args[0]) if fixed else None
