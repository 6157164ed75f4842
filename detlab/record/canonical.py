"""Canonical JSON, which a C++ dump can reproduce byte for byte."""

import ctypes
import dataclasses
import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from detlab.core.errors import UsageError

# The characters that cp1252 holds at 0x80 to 0x9f, each to the code point of its byte.
_TO_BYTE = {ord(c): b for b in range(0x80, 0xA0) for c in bytes([b]).decode("cp1252", "ignore")}


def canonical_json(value: Any) -> str:
    r"""`value` with sorted keys, no white space, float32 numbers, cp1252 bytes and a line end.

    >>> dl.record.canonical_json({"b": 0.1, "a": (1, True)})
    '{"a":[1,true],"b":0.100000001}\n'
    """
    return _text(value) + "\n"


def _string(value: str | bytes) -> str:
    text = value.translate(_TO_BYTE) if isinstance(value, str) else bytes(value).decode("latin-1")
    if max(text, default="") > "\xff":
        raise UsageError(f"{max(text)!a} is not in cp1252, which canonical JSON is written in")
    return text


def _text(value: Any) -> str:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        members = {
            _string(k if isinstance(k, str | bytes) else str(k)): v for k, v in value.items()
        }
        if len(members) < len(value):
            raise UsageError("two keys of a dict have the same text, so one would hide the other")
        return "{" + ",".join(f"{json.dumps(k)}:{_text(members[k])}" for k in sorted(members)) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(_text, value)) + "]"
    if isinstance(value, float):
        text = f"{(single := ctypes.c_float(value).value):.9g}"
        return (
            f'"{text}"' if not math.isfinite(single) else text + ".0" * set(".e").isdisjoint(text)
        )
    if isinstance(value, str | bytes):
        return json.dumps(_string(value))
    if value is None or isinstance(value, int):
        return json.dumps(value)
    raise UsageError(f"a {type(value).__name__} has no canonical JSON")
