"""Prototypes and variables that the user types, with the types that a header gives them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from clang import cindex
from clang.cindex import CursorKind as Kind
from clang.cindex import TypeKind

from detlab.core.errors import InputError, UsageError
from detlab.core.source import PathLike, Source
from detlab.core.text import quoted
from detlab.layouts.clang_types import ARRAYS, REFERENCES, Converter
from detlab.layouts.exports import unflattened, without_this
from detlab.layouts.header import Header
from detlab.layouts.layout import Layout, Type
from detlab.layouts.layout_file import header_text
from detlab.layouts.options import HeaderOptions
from detlab.layouts.unit import Cursor, kind_of

_NAME = r"(?<![\w$])[A-Za-z_$][\w$]*(?:::~?[\w$]+)*"
_FUNCTION_NAME = re.compile(rf"(?!__attribute__|__declspec|regparm)({_NAME})\s*\((?!\s*\*)")
_VARIABLE_NAME = re.compile(rf"({_NAME})\s*(?:\[[^\]]*\]\s*)*$")
_IDA_REGISTER = re.compile(rf"({_NAME})\s*@<(\w+)>")
_STORAGE = re.compile(r"\b(static|extern|inline|virtual|__usercall|__userpurge)\b")
_CONVENTIONS = {1: "c", 2: "c", 3: "fastcall", 4: "thiscall", 10: "win64", 11: "sysv"}


class Value(NamedTuple):
    """A parameter, a result or a variable."""

    name: str
    type: Type
    target: Type | None = None
    """What it points to, if that is text, a defined struct or an array of a stated length."""
    undefined: str = ""
    """The struct that it points to, if that has no definition."""


@dataclass
class Declaration:
    text: str
    name: str = field(init=False)
    is_function: bool = field(init=False)
    value: Value | None = None
    """A variable, or a function's result. None for void, and for a bare name that is unknown."""
    parameters: list[Value] = field(default_factory=list)
    convention: str = "c"
    registers: dict[str, str] = field(init=False)
    """Those that IDA's `name@<eax>` gives to parameters, and to the function for its result."""

    def __post_init__(self) -> None:
        self.text = " ".join(self.text.split()).rstrip("; ")
        self.registers = dict(_IDA_REGISTER.findall(self.text))
        plain = _STORAGE.sub("", _IDA_REGISTER.sub(r"\1", self.text))
        function = _FUNCTION_NAME.search(plain)
        found = function or _VARIABLE_NAME.search(plain)
        if not found or re.search(r"[;{}#\\]|//", plain) or plain.count("/*") != plain.count("*/"):
            raise UsageError(f"{quoted(self.text)} is not one C declaration")
        self.name, self.is_function = found[1], bool(function)
        self._around = plain[: found.start(1)], plain[found.end(1) :]

    @property
    def is_bare(self) -> bool:
        return self.text == self.name

    def spelled(self, name: str) -> str:
        """Under another name, so that it cannot clash with the header's own."""
        return "" if self.is_bare else f"extern {without_this(name.join(self._around))};"


class _Found(NamedTuple):
    names: list[str]
    """Of the result or the variable, and then of the parameters."""
    undefined: list[str]
    convention: str | None


def declare(
    declarations: Sequence[Declaration], header: PathLike | None, abi: str, options: HeaderOptions
) -> Layout:
    """Fill in their types, whose members are in the layout. A bare name is the header's."""
    source = None if header is None else Source.of(header)
    text = (header_text(source) if source else "") + "\n;\n"
    first = text.count("\n") + 1
    text += "\n".join(item.spelled(f"detlab_{i}") for i, item in enumerate(declarations))
    path = source.path if source and source.path else Path("hooks.h").absolute()

    def read(converter: Converter) -> tuple[dict[str, int], list[_Found | None]]:
        codes: dict[str, int] = {}
        found = []
        for i, item in enumerate(declarations):
            try:
                found.append(_read(converter, item, i, first + i, codes))
            except InputError as error:
                cause = str(error).removeprefix(f"{path.name} line {first + i}: ")
                raise InputError(f"{quoted(item.text, 200)}: {cause}") from None
        return codes, found

    layout, results = Header(path, text, options).read(abi, read)
    for i, (item, found) in enumerate(zip(declarations, results, strict=True)):
        if found is None:
            continue
        values = [
            Value(name, kind, layout.type_of(f"{i}.{j}*"), found.undefined[j])
            if (kind := layout.type_of(f"{i}.{j}"))
            else None
            for j, name in enumerate(found.names)
        ]
        item.value, item.parameters = values[0], list(filter(None, values[1:]))
        item.is_function, item.convention = found.convention is not None, found.convention or ""
    return layout


def _read(
    converter: Converter, item: Declaration, i: int, line: int, codes: dict[str, int]
) -> _Found | None:
    unit, kinds = converter.unit, (Kind.FUNCTION_DECL, Kind.VAR_DECL)
    for fault in unit.faults:
        if fault.line == line and fault.file == unit.files()[0]:
            raise converter.explained(fault).error()
    named = unit.declared.get(item.name if item.is_bare else f"detlab_{i}", ())
    cursors = [cursor for cursor in named if kind_of(cursor) in kinds]
    if not cursors and item.is_bare:
        return None
    if len({cursor.type.get_canonical().spelling for cursor in cursors}) != 1:
        raise InputError("it has several meanings" if cursors else "it cannot be parsed")
    converter.require_sound(cursor := cursors[-1])
    found, parts = _Found([], [], None), [(item.name, cursor.type, False)]
    if cursor.kind == Kind.FUNCTION_DECL:
        found = found._replace(convention=_convention(cursor))
        parts = [(item.name, cursor.result_type, False)]
        parts += [
            (unflattened(argument.spelling) or f"arg{number}", argument.type, True)
            for number, argument in enumerate(cursor.get_arguments())
        ]
    for j, (name, declared, is_parameter) in enumerate(parts):
        kind, target, undefined = converter.resolved(declared)[0], None, ""
        which = kind_of(kind)
        decays = is_parameter and which in (*ARRAYS, TypeKind.FUNCTIONPROTO)
        if decays:
            codes[f"{i}.{j}"] = converter.pointer()
        elif which != TypeKind.VOID:
            codes[f"{i}.{j}"] = converter.code(declared, cursor)
        if found.convention and which == TypeKind.RECORD and not kind.is_pod():
            raise InputError(f"compilers differ on how a {kind.spelling} is passed by value")
        if decays and which == TypeKind.CONSTANTARRAY:
            target = converter.code(declared, cursor)
        elif which in (TypeKind.POINTER, *REFERENCES) or (decays and which in ARRAYS):
            pointee = kind.element_type if decays else kind.get_pointee()
            target, undefined = _target(converter, pointee, cursor, single=which in REFERENCES)
        if target is not None:
            codes[f"{i}.{j}*"] = target
        found.names.append(name)
        found.undefined.append(undefined)
    return found


def _target(converter: Converter, kind: Any, at: Cursor, *, single: bool) -> tuple[int | None, str]:
    """Only a struct is taken to stand alone: an `int *` may as well point to many."""
    is_record = kind_of(kind.get_canonical()) == TypeKind.RECORD
    if is_record and kind.get_declaration() and kind.get_size() < 0:
        return None, unflattened(kind.spelling)
    if not is_record and not single and not converter.is_text(kind):
        return None, ""
    code = converter.code(kind, at)
    if single and converter.types[code].role == "char":  # one character, not a string
        return converter.add(Type("array", kind.get_size(), 1, element=code)), ""
    return code, ""


def _convention(function: Cursor) -> str:
    if registers := re.search(r"regparm \(([1-3])\)", function.type.get_canonical().spelling):
        return f"regparm{registers[1]}"
    number = cindex.conf.lib.clang_getFunctionTypeCallingConv(function.type.get_canonical())
    if number not in _CONVENTIONS:
        raise InputError("its calling convention is not supported")
    return _CONVENTIONS[number]
