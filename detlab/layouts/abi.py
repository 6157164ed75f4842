"""How compilers size and place things, and the type names of C, Windows, Ghidra and IDA."""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from detlab.layouts.layout import Member, Type


class Abi(NamedTuple):
    name: str
    pointer: int
    msvc: bool

    def scalar(self, kind: Any, size: int, name: str = "") -> Type:
        # 32-bit GCC aligns 8-byte members on 4.
        align = min(size, 4) if self.pointer == 4 and not self.msvc else size
        return Type(kind, size, align, name)


ABIS = [
    Abi("win32", 4, True),
    Abi("win64", 8, True),
    Abi("linux32", 4, False),
    Abi("linux64", 8, False),
]

_FIXED = {
    ("signed", 1): "char CHAR sbyte SBYTE __int8",
    ("unsigned", 1): "bool _Bool byte uchar undefined BYTE _BYTE UCHAR BOOLEAN _BOOL1 _UNKNOWN",
    ("signed", 2): "short SHORT sword __int16",
    ("unsigned", 2): "word ushort WORD _WORD USHORT WCHAR wchar16 char16_t _BOOL2",
    ("signed", 4): "int INT LONG BOOL HRESULT sdword __int32",
    ("unsigned", 4): "dword uint DWORD _DWORD UINT ULONG wchar32 char32_t _BOOL4",
    ("signed", 8): "longlong LONGLONG sqword __int64",
    ("unsigned", 8): "qword ulonglong QWORD _QWORD ULONGLONG DWORD64 _BOOL8",
    ("float", 4): "float FLOAT",
    ("float", 8): "double DOUBLE",
}
_BY_NAME = {name: shape for shape, names in _FIXED.items() for name in names.split()}
_POINTER_SIZED = {
    "pointer": "pointer PVOID LPVOID HANDLE HWND HMODULE HINSTANCE LPSTR LPCSTR LPWSTR LPCWSTR",
    "unsigned": "size_t uintptr_t SIZE_T ULONG_PTR DWORD_PTR UINT_PTR",
    "signed": "ssize_t intptr_t ptrdiff_t LONG_PTR INT_PTR",
}


def builtin(name: str, abi: Abi) -> Type | None:
    words = name.removeprefix("std::").split()
    sign = next((word for word in words if word in ("signed", "unsigned")), None)
    words = [word for word in words if word != sign]
    if len(words) > 1 and "int" in words:
        words.remove("int")
    base = "".join(words) or "int"
    if found := re.fullmatch(r"undefined([1-8])", base):
        size = int(found[1])
        return abi.scalar("unsigned", size) if size in (1, 2, 4, 8) else Type("bytes", size, 1)
    if found := re.fullmatch(r"(u?)int(8|16|32|64)(?:_t)?", base, re.IGNORECASE):
        return abi.scalar("unsigned" if found[1] else "signed", int(found[2]) // 8)
    if base in ("_OWORD", "__int128", "__m128"):
        return Type("bytes", 16, 16)
    sized = _BY_NAME | {
        "long": ("signed", 4 if abi.msvc else abi.pointer),
        "ulong": ("unsigned", 4 if abi.msvc else abi.pointer),
        "wchar_t": ("unsigned", 2 if abi.msvc else 4),
        "pointer32": ("pointer", 4),
        "pointer64": ("pointer", 8),
        **{n: (kind, abi.pointer) for kind, names in _POINTER_SIZED.items() for n in names.split()},
    }
    return abi.scalar(sign or sized[base][0], sized[base][1]) if base in sized else None


def _round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


@dataclass
class Packer:
    """Places the members of one struct or union. Positions are in bits."""

    abi: Abi
    is_union: bool
    pack: int | None
    """From `#pragma pack`."""
    members: list[Member] = field(default_factory=list)
    align: int = 1
    _position: int = 0
    _end: int = 0
    _unit: tuple[int, int] | None = None
    """MSVC's open storage unit for bit-fields: its size in bytes, and its end."""

    def add(self, name: str, code: int, kind: Type, *, packed: bool, aligned: int) -> int:
        """Gives the member's offset."""
        self._close_unit()
        align = max(1 if packed else kind.align, aligned)
        # MSVC lets a declared alignment outrank the pragma, and GCC does not.
        align = max(min(align, self.pack or align), aligned if self.abi.msvc else 1)
        offset = _round_up(self._position, 8 * align) // 8
        self.members.append(Member(name, offset, code))
        self.align = max(self.align, align)
        self._advance(8 * (offset + kind.size))
        return offset

    def add_bits(self, name: str, code: int, kind: Type, width: int, *, packed: bool) -> None:
        align = 1 if packed else min(kind.align, self.pack or kind.align)
        if self.abi.msvc:
            in_unit = self._unit is not None
            if (
                not width
                or not self._unit
                or self._unit[0] != kind.size
                or self._position + width > self._unit[1]
            ):
                self._close_unit()
                if not width and not in_unit:
                    return
                self._position = _round_up(self._position, 8 * align)
                self._unit = (kind.size, self._position + 8 * kind.size) if width else None
                self._end = max(self._end, self._unit[1] if self._unit else 0)
            self.align = max(self.align, align)
        else:
            unit = 8 * kind.align
            straddles = self._position % unit + width > 8 * kind.size
            if not width or (straddles and not packed and not self.pack):
                self._position = _round_up(self._position, unit)
            if name:
                self.align = max(self.align, min(kind.align, self.pack) if self.pack else align)
        if name:
            self.members.append(Member(name, self._position // 8, code, self._position % 8, width))
        self._advance(self._position + width)

    def _close_unit(self) -> None:
        if self._unit:
            self._position, self._unit = self._unit[1], None

    def _advance(self, position: int) -> None:
        self._end = max(self._end, position)
        self._position, self._unit = (0, None) if self.is_union else (position, self._unit)

    def finish(self, name: str, aligned: int) -> Type:
        align = max(self.align, aligned)
        return Type(
            "struct", _round_up(self._end, 8 * align) // 8, align, name, tuple(self.members)
        )
