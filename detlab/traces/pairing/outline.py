"""Typed values as the canonical text by which the elements of a set find their partners."""

from ctypes import c_float
from typing import Any

from detlab.judge.json_text import parse_json
from detlab.judge.paths import Path
from detlab.judge.sets import Outline
from detlab.traces.format.schema import (
    F32,
    F64,
    I64,
    Bytes,
    Enum,
    Json,
    List,
    Ptr,
    Record,
    Set,
    Typed,
)


class TypedOutline(Outline):
    def text(self, value: Any, path: Path) -> str:
        kind = type(value)
        if kind is F32 or kind is F64:
            number = c_float(float(value.v)).value if kind is F32 else float(value.v)
            return f"{value.t}{self._float(number, kind is F32)}"
        if kind is Record:
            return f"struct{self._members(sorted(value.v.items()), path.child('v'))}"
        if kind is List or kind is Set:
            unordered = kind is Set or path.matches(self.policy.unordered)
            return f"{value.t}{self._elements(value.v, path.child('v'), unordered=unordered)}"
        if kind is Ptr:
            return f"ptr{value.v if self.policy.ptr == 'exact' else bool(value.v)}"
        if kind is I64 or kind is Enum:
            return f"{value.t}:{int(value.v)}"
        if kind is Bytes:
            return f"bytes{value.n}:{value.sha256}"
        if kind is Json:
            return f"json{super().text(parse_json(value.v), path)}"
        return f"{value.t}:{value.v!r}" if issubclass(kind, Typed) else super().text(value, path)
