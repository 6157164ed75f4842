"""The targets that a header can be laid out for, and the type names that it need not declare."""

import re

from detlab.core.errors import UsageError, did_you_mean

TARGETS = {
    "win32": "i686-pc-windows-msvc",
    "win64": "x86_64-pc-windows-msvc",
    "linux32": "i686-linux-gnu",
    "linux64": "x86_64-linux-gnu",
    "mips": "mips-unknown-elf",
    "powerpc": "powerpc-unknown-eabi",
}
USUAL = ("win32", "win64", "linux32", "linux64")


def abis_in_question(abi: str | int | None) -> list[str]:
    name = "" if abi is None else str(abi)
    if name in ("", "32", "64"):
        return [usual for usual in USUAL if usual.endswith(name)]
    if name not in TARGETS and not re.fullmatch(r"\w[\w.]*(-[\w.]+)+", name):
        hint = did_you_mean(name, TARGETS)
        raise UsageError(f"--abi must be 32, 64, an ABI's name or a clang target triple{hint}")
    return [name]


# C's own types: how each is decoded, the sizes that it can have, and its other names.
_TYPES = {
    "char": ("signed", (1,), "CHAR"),
    "signed char": ("signed", (1,), "sbyte SBYTE __int8"),
    "unsigned char": ("unsigned", (1,), "byte uchar undefined BYTE _BYTE UCHAR BOOLEAN _UNKNOWN"),
    "short": ("signed", (2,), "SHORT sword __int16"),
    "unsigned short": ("unsigned", (2,), "word ushort WORD _WORD USHORT WCHAR wchar16 char16_t"),
    "int": ("signed", (4,), "INT LONG BOOL HRESULT sdword __int32"),
    "unsigned int": ("unsigned", (4,), "dword uint DWORD _DWORD UINT ULONG wchar32 char32_t"),
    "long": ("signed", (4, 8), ""),
    "unsigned long": ("unsigned", (4, 8), "ulong"),
    "long long": ("signed", (8,), "longlong LONGLONG sqword __int64"),
    "unsigned long long": ("unsigned", (8,), "qword ulonglong QWORD _QWORD ULONGLONG DWORD64"),
    "__int128": ("bytes", (16,), "_OWORD __m128"),
    "float": ("float", (4,), "FLOAT f32"),
    "double": ("float", (8,), "DOUBLE f64"),
    "_Bool": ("unsigned", (1,), "bool"),
    "__WCHAR_TYPE__": ("unsigned", (2, 4), "wchar_t"),
    "__SIZE_TYPE__": ("unsigned", (4, 8), "size_t uintptr_t SIZE_T ULONG_PTR DWORD_PTR UINT_PTR"),
    "__PTRDIFF_TYPE__": ("signed", (4, 8), "ssize_t intptr_t ptrdiff_t LONG_PTR INT_PTR"),
    "void *": ("pointer", (4, 8), "ptr pointer PVOID LPVOID HANDLE HWND HMODULE HINSTANCE"),
    "char *": ("pointer", (4, 8), "LPSTR LPCSTR"),
}
_INTEGERS = {1: "char", 2: "short", 4: "int", 8: "long long"}
ALIASES = {alias: own for own, (*_, aliases) in _TYPES.items() for alias in aliases.split()}
for _size, _own in _INTEGERS.items():
    _bits = 8 * _size
    for _name in (f"int{_bits}_t", f"int{_bits}", f"INT{_bits}", f"s{_bits}", f"i{_bits}"):
        ALIASES[_name] = "signed char" if _size == 1 else _own
    for _name in (f"uint{_bits}_t", f"uint{_bits}", f"UINT{_bits}", f"u{_bits}"):
        ALIASES[_name] = f"unsigned {_own}"
    for _name in (f"undefined{_size}", f"_BOOL{_size}"):
        ALIASES[_name] = f"unsigned {_own}"
ALIASES |= {"pointer32": "unsigned int", "pointer64": "unsigned long long"}

ODD_SIZED = re.compile(r"(?:undefined|u?int)([3567])|unk(?:byte|u?int|float)([1-9]\d?)")
"""Ghidra's types that have their size in their name, and no equal in C."""

_MACROS = {
    "true": "1",
    "false": "0",
    "NULL": "0",
    "offsetof": "__builtin_offsetof",
    "static_assert": "_Static_assert",
    "alignas": "_Alignas",
    "CHAR_BIT": "8",
    "MAX_PATH": "260",
    "WINAPI": "__stdcall",
    "CALLBACK": "__stdcall",
}
_LIMIT = re.compile(r"(U?INT(8|16|32|64|PTR)|INT|LONG|SHRT|SIZE)_MAX")


def definition(name: str) -> str | None:
    """The C that declares a well-known name."""
    if name in _MACROS or _LIMIT.fullmatch(name):
        return f"#define {name} {_MACROS.get(name, f'__{name}__')}"
    if odd := ODD_SIZED.fullmatch(name):
        return f"typedef unsigned char {name}[{odd[1] or odd[2]}];"
    if name in ("LPWSTR", "LPCWSTR"):
        return f"typedef unsigned short WCHAR; typedef WCHAR *{name};"
    if name == "GUID":
        return "typedef struct { unsigned Data1; short Data2, Data3; char Data4[8]; } GUID;"
    return f"typedef {ALIASES[name]} {name};" if name in ALIASES else None


def shape(name: str) -> tuple[str, tuple[int, ...]] | None:
    """How a type of this name is decoded, and the sizes that it can have."""
    words = name.removeprefix("std::").split()
    sign = next((word for word in words if word in ("signed", "unsigned")), None)
    words = [word for word in words if word != sign]
    if len(words) > 1 and "int" in words:
        words.remove("int")
    base = "void *" if name.endswith(("*", "WSTR")) else " ".join(words) or ("int" if sign else "")
    if odd := ODD_SIZED.fullmatch(base):
        return "bytes", (int(odd[1] or odd[2]),)
    found = _TYPES.get(ALIASES.get(base, base))
    return found and (sign or found[0], found[1])
