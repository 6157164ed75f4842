"""How the tables and the JSON spell a typed value."""

import json
from typing import Any

import numpy as np

from detlab.judge.json_text import brief, open_level
from detlab.judge.pairs import Note
from detlab.judge.types import JSON_SAFE, to_single
from detlab.traces.format.schema import Bytes, Json, List, Null, Record, Set


def note_between(why: str, orig: Any, ours: Any, detail: str | None = None) -> Note:
    """`orig` and `ours` are typed values, or None for one that is void or absent."""
    present = orig if orig is not None else ours
    a, b = None if orig is None else show(orig), None if ours is None else show(ours)
    return Note(why, present.t, a, b, detail, _as_json(orig), _as_json(ours))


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
