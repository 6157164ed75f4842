"""The table of values that are not identical on the two sides, before any tolerance."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec import Struct

from detlab.core.arrays import Array, Columns
from detlab.judge.floats import to_single
from detlab.judge.jsondiff import brief, open_level
from detlab.traces.format.schema import Bytes, Json, List, Null, Record, Set

# A kind's position is its code in stored exports: add only at the end.
KINDS = (
    "note", "bool", "i8", "i16", "i32", "i64", "enum", "json int",
    "u8", "u16", "u32", "u64", "ptr",
    "f32", "f64", "json float", "json int, float", "json float, int",
)  # fmt: skip
CODE = {kind: code for code, kind in enumerate(KINDS)}
TYPE_NAMES = [kind.split()[0] for kind in KINDS]
NOTE, PTR, F32, F64 = CODE["note"], CODE["ptr"], CODE["f32"], CODE["f64"]
FIRST_UNSIGNED, FIRST_FLOAT, FIRST_MIXED = CODE["u8"], F32, CODE["json int, float"]
JSON_SAFE = 2**53


@dataclass
class Pairs(Columns):
    """`orig` and `ours` are the bits of an int64, uint64 or float64, as `kind` says.

    For kind `note`, `orig` is the position of a `Note`.
    """

    row: Array
    path: Array
    kind: Array
    orig: Array
    ours: Array

    @classmethod
    def from_flat(cls, flat: list[Any], rows: Array) -> "Pairs":
        """From the walker's list of path, kind, orig, ours, path, kind ..."""
        kind = np.frombuffer(bytes(flat[1::4]), np.uint8)
        orig, ours = (to_bits(np.fromiter(flat[i::4], object, len(kind)), kind) for i in (2, 3))
        paths = np.fromiter(flat[0::4], np.int32, len(kind))
        return cls(rows, paths, kind, orig, ours).without_identical()

    def without_identical(self) -> "Pairs":
        """One value may have two spellings."""
        a, b = self.orig.view(np.float64), self.ours.view(np.float64)
        same_float = (a == b) | (np.isnan(a) & np.isnan(b))
        same = np.where(self.kind >= FIRST_FLOAT, same_float, self.orig == self.ours)
        return self.take(~same | (self.kind >= FIRST_MIXED))


def to_bits(values: Array, kind: Array) -> Array:
    bits = np.empty(len(values), np.uint64)
    signed, real = kind < FIRST_UNSIGNED, kind >= FIRST_FLOAT
    unsigned = ~(signed | real)
    bits.view(np.int64)[signed] = values[signed]
    bits[unsigned] = values[unsigned]
    floats = values[real].astype(np.float64)
    bits.view(np.float64)[real] = np.where(kind[real] == F32, to_single(floats), floats)
    return bits


class Note(Struct, frozen=True, array_like=True, gc=False):
    """A difference that is not between two numbers. No tolerance excuses it."""

    why: str
    type: str | None
    orig: str | None
    ours: str | None
    detail: str | None = None
    orig_json: str = "null"
    ours_json: str = "null"

    @classmethod
    def between(cls, why: str, orig: Any, ours: Any, detail: str | None = None) -> "Note":
        """`orig` and `ours` are typed values, or None for one that is void or absent."""
        present = orig if orig is not None else ours
        a, b = None if orig is None else show(orig), None if ours is None else show(ours)
        return cls(why, present.t, a, b, detail, _as_json(orig), _as_json(ours))


def show(value: Any) -> str:
    """A typed value as the tables spell it."""
    kind = type(value)
    if kind is List or kind is Set or kind is Record:
        return f"{value.t}[{len(value.v)}]"
    if kind is Bytes:
        return value.hex if value.hex is not None else f"{value.n} bytes, sha256 {value.sha256}"
    if kind is Json:
        return brief(value.v)
    if kind is Null or value.t == "bool":
        return json.dumps(value.v)
    if value.t == "f32":
        return str(to_single(np.array(float(value.v)))[()])
    return hex(value.v) if value.t == "ptr" else str(value.v)


def typed_json(type_name: str, value: Any) -> dict[str, Any]:
    """A leaf in the trace format's own spelling, where wide integers are strings."""
    if type_name in ("i64", "enum"):
        value = int(value)
    if type_name == "ptr":
        value = hex(value)
    wide = type_name != "json" and type(value) is int and abs(value) > JSON_SAFE
    if wide or (type(value) is float and not np.isfinite(value)):
        value = str(value)
    return {"t": type_name, "v": value}


def _as_json(value: Any) -> str:
    """Put together by hand, because `json.dumps` is only quick on a string."""
    if value is None:
        return "null"
    if type(value) is Bytes:
        inline = "" if value.hex is None else f', "hex": "{value.hex}"'
        return f'{{"t": "bytes", "n": {value.n}, "sha256": "{value.sha256}"{inline}}}'
    inner = open_level(value.v) if type(value) is Json else value.v
    if isinstance(inner, list | dict):
        return f'{{"t": "{value.t}", "len": {len(inner)}}}'
    return f'{{"t": "{value.t}", "v": {json.dumps(typed_json(value.t, inner)["v"])}}}'
