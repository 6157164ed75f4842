"""Respells the headers that Ghidra and IDA export, which no compiler takes as they are."""

import re

from detlab.layouts.abi import ODD_SIZED

_GHIDRA = re.compile(r"^\s*typedef\s+(unsigned\s+char|\w+)\s+undefined\s*;", re.MULTILINE)
# Ghidra gives these the nearest C type, whatever their size.
_MISSTATED = rf"(?:{ODD_SIZED.pattern}|GUID|undefined8|s?qword)"
_MISSTATEMENT = re.compile(
    rf"^(?:typedef(?:[ \t]+(?:unsigned|char|short|int|long))+[ \t]+{_MISSTATED};"
    rf"|#define {_MISSTATED}\b.*)",
    re.MULTILINE,
)
_UNALIGNED = re.compile(r"\b((?:struct|union|class)(?: __\w+(?:\([\w()]*\))?)*?) __unaligned\b")
_SCOPES = re.compile(r"^\s*(namespace|template)\b", re.MULTILINE)

_ARGUMENTS = r"[^<>;{}\n]"
for _ in range(12):
    _ARGUMENTS = rf"(?:[^<>;{{}}\n]|<{_ARGUMENTS}*+>)"
_PART = rf"(?:[~A-Za-z_$][\w$]*+(?:<{_ARGUMENTS}*+>)?|`[^'\n]*+')"
_NAME = re.compile(rf"^\s*#.*|//.*|/\*(?s:.*?)\*/|(?<![\w$])({_PART}(?:::{_PART})*+)", re.MULTILINE)


def is_ghidras(text: str) -> bool:
    return bool(_GHIDRA.search(text))


def respelled(text: str) -> str:
    text = _UNALIGNED.sub(r"\1 __attribute__((packed))", text)
    return _MISSTATEMENT.sub("", text) if is_ghidras(text) else text


def flattened(text: str) -> str:
    """With each name such as `std::vector<int>` as one word: exports declare no scope for them."""

    def flat(found: re.Match[str]) -> str:
        if not found[1] or not re.search("::|<", found[1]):
            return found[0]
        return re.sub(r"[^\w$]", lambda mark: f"${ord(mark[0]):x}$", found[1])

    return text if _SCOPES.search(text) else _NAME.sub(flat, without_this(text))


def without_this(text: str) -> str:
    """C++ lets no parameter have that name."""
    return re.sub(r"\bthis\b", "$74$his", text)


def unflattened(text: str) -> str:
    return re.sub(r"\$([2-7][0-9a-f])\$", lambda found: chr(int(found[1], 16)), text)
