"""libclang goes on after an error with a guess, so each declaration is checked before use."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property

from clang import cindex
from clang.cindex import CursorKind as Kind

from detlab.layouts.unit import (
    PACKING_MACRO,
    RECORDS,
    TYPEDEFS,
    Cursor,
    Fault,
    Unit,
    fault_at,
    kind_of,
)

_CONDITION = re.compile(
    rb"^\s*#\s*(?:el)?if(?!.*__cplusplus)(?!\s+[01]\s)"
    rb"(?!(?:ndef|\s*!\s*defined)[\s(]+(\w+)[\s)]*#\s*define\s+\1(?:[ \t]+1)?\s*$)",
    re.MULTILINE,
)
_LAYOUT_WORD = re.compile(r"(?i)(?:\A|_)(?:pack(?:ed)?|align(?:ed)?)(?![a-z])")


class Soundness:
    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._checked: set[Cursor] = set()

    @cached_property
    def _fault_for_all(self) -> Fault | None:
        """An error that may have changed any declaration, by way of a macro or of packing."""
        for fault in self._unit.faults:
            text, line = self._unit.content(fault.file), self._unit.line(fault)
            skipped = text[fault.offset : text.find(b";", fault.offset)]
            if re.match(r"\s*#\s*error", line):
                return fault._replace(message=f"{fault.message} (an #error: is a -D missing?)")
            if (
                not fault.file
                or re.match(r"\s*#\s*(if|elif|include|pragma\s+pack)", line)
                or PACKING_MACRO.match(line)
                or re.search(rb"#\s*pragma\s+pack|_[_P]p?ragma", skipped)
            ):
                return fault
        for fault in self._unit.missing:
            if "pack" in fault.message.lower().replace("packet", "") or any(
                _CONDITION.search(self._unit.content(file)) for file in self._unit.files()
            ):
                why = f"{fault.message}, and it may decide the layout: give its folder with -I"
                return fault._replace(message=why)
        return None

    def require(self, cursor: Cursor) -> None:
        """Refuse a declaration that holds an error, or whose constants come from one that does."""
        if cursor in self._checked or not cursor.location.file:
            return
        self._checked.add(cursor)
        if fault := self._fault_for_all or self._fault_in(cursor):
            raise self.explained(fault).error()
        for used in _used_in_constants(cursor):
            self.require(used)

    def _fault_in(self, cursor: Cursor) -> Fault | None:
        # With all that stands between the semicolons around it, where a macro may have been.
        file, extent = cursor.location.file.name, cursor.extent
        text, start, end = self._unit.content(file), extent.start.offset, extent.end.offset
        start = text.rfind(b";", 0, start) + 1
        start = max(text.rfind(mark, start, extent.start.offset) + 1 or start for mark in b"{}")
        stop = text.find(b";", end) % (len(text) + 1)
        at = bisect_left(self._unit.faults, (file, start))
        if at < len(self._unit.faults) and self._unit.faults[at][:2] <= (file, stop):
            return self._unit.faults[at]
        if cursor.kind in (*RECORDS, Kind.ENUM_DECL):
            after = text[end:stop].decode(errors="replace").strip()
            if macro := _unknown_macro(cursor, after):
                return fault_at(macro, f"{after} may change the layout: define it with -D")
        for fault in self._failed_assertions:
            if cursor.spelling in re.findall(r"[\w$]+", self._unit.line(fault)):
                return fault
        if cindex.conf.lib.clang_isInvalidDeclaration(cursor):
            return fault_at(cursor, f"{cursor.spelling} depends on a declaration with an error")
        return None

    @cached_property
    def _failed_assertions(self) -> list[Fault]:
        return [fault for fault in self._unit.faults if "static assertion failed" in fault.message]

    def explained(self, fault: Fault) -> Fault:
        if found := re.search(
            r"incomplete (?:element )?type '(?:const |struct )*(.*?)'", fault.message
        ):
            why = f"the size of {found[1]!r} is unknown: it has no definition"
            fault = fault._replace(message=why)
        if self._unit.missing and "-I" not in fault.message:
            why = f"{fault.message} ({self._unit.missing[0].message}: give its folder with -I)"
            fault = fault._replace(message=why)
        return fault


def _unknown_macro(record: Cursor, word: str) -> Cursor | None:
    """After a closing brace it parses as a variable, and yet may be meant for the type."""
    if not (word.isupper() or word.startswith("__")):
        return None
    kinds = [Kind.VAR_DECL, *([Kind.FIELD_DECL] if _LAYOUT_WORD.search(word) else [])]
    around = (record.lexical_parent or record.translation_unit.cursor).get_children()
    return next((c for c in around if kind_of(c) in kinds and c.spelling == word), None)


def _used_in_constants(cursor: Cursor, inside: bool = False) -> Iterator[Cursor]:
    """The declarations that its array lengths, bit widths and values refer to."""
    for child in cursor.get_children():
        kind = kind_of(child)
        if kind == Kind.DECL_REF_EXPR or (inside and kind == Kind.TYPE_REF):
            used = child.referenced
            yield used.semantic_parent if used.kind == Kind.ENUM_CONSTANT_DECL else used
            if used.kind in RECORDS + TYPEDEFS:
                yield from _held_by(used)
        elif kind in (Kind.FIELD_DECL, Kind.ENUM_CONSTANT_DECL) or kind.is_expression():
            yield from _used_in_constants(child, inside or kind.is_expression())


def _held_by(cursor: Cursor) -> Iterator[Cursor]:
    """The types that decide the size of one that `sizeof` was taken of."""
    pending, seen = [cursor], {cursor}
    while pending:
        for child in pending.pop().get_children():
            if child.type.get_canonical().kind == cindex.TypeKind.POINTER:
                continue
            inner = child.referenced if kind_of(child) == Kind.TYPE_REF else child
            if inner not in seen:
                seen.add(inner)
                pending.append(inner)
                if kind_of(inner) in (*RECORDS, *TYPEDEFS, Kind.ENUM_DECL):
                    yield inner
