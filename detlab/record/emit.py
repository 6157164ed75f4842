"""The emitter's exact spelling of typed values, and the values that hold no others."""

import ctypes
import enum
import hashlib
import json
import math
import mmap
import re
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from typing import Any, TypeVar

import numpy as np

from detlab.core.errors import UsageError
from detlab.judge.types import JSON_SAFE

INLINE_MAX = 256
_HEAD_BYTES = 32
_T = TypeVar("_T")

_SHORT_ESCAPE = re.compile(r"\\(.)")
_LONG_ESCAPES = {"b": r"\u0008", "f": r"\u000c"}
RANGES = {
    f"{sign}{bits}": (-(2 ** (bits - 1)), 2 ** (bits - 1)) if sign == "i" else (0, 2**bits)
    for sign in "iu"
    for bits in (8, 16, 32, 64)
} | {"enum": (-(2**63), 2**64), "ptr": (0, 2**64), "bool": (0, 2)}
SimpleCType: Any = ctypes.c_int.__base__
BUILT_IN = (int, float, str, bytes, bytearray)
ByReference: Any = type(ctypes.byref(ctypes.c_int()))
POINTERS = (ctypes._Pointer, ctypes._CFuncPtr, ctypes.c_void_p)  # type: ignore[attr-defined]


@lru_cache(maxsize=4096)
def quote(text: str) -> str:
    quoted = json.dumps(text)
    if "\b" in text or "\f" in text:
        return _SHORT_ESCAPE.sub(lambda found: _LONG_ESCAPES.get(found[1], found[0]), quoted)
    return quoted


def scalar(tag: str, value: Any) -> str:
    """A value that is known to fit its type."""
    if tag in ("f32", "f64"):
        number = ctypes.c_float(value).value if tag == "f32" else float(value)
        text = f"{number:.9g}" if tag == "f32" else f"{number:.17g}"
        text = text if math.isfinite(number) else f'"{text}"'
    elif tag == "bool":
        text = "true" if value else "false"
    elif tag == "ptr":
        text = f'"0x{value or 0:08x}"'
    elif tag in ("str", "wstr"):
        text = quote(value.decode("latin-1") if isinstance(value, bytes) else value)
    else:
        text = str(value) if abs(value := int(value)) <= JSON_SAFE else f'"{value}"'
    return f'{{"t":"{tag}","v":{text}}}'


def blob(buffer: Any) -> str:
    data = buffer if type(buffer) is bytes else memoryview(buffer).tobytes()
    digest = hashlib.sha256(data).hexdigest()
    shown = (
        f'"hex":"{data.hex()}"'
        if len(data) <= INLINE_MAX
        else f'"head":"{data[:_HEAD_BYTES].hex()}"'
    )
    return f'{{"t":"bytes","n":{len(data)},"sha256":"{digest}",{shown}}}'


def with_key(text: str, key: str, value: str | None) -> str:
    return f'{text[:-1]},"{key}":{quote(value)}}}' if value else text


def container(tag: str, members: Iterable[str], cls: str | None = None) -> str:
    return with_key(f'{{"t":"{tag}","v":[{",".join(members)}]}}', "cls", cls)


def record(fields: Iterable[tuple[Any, str]], cls: str | None = None) -> str:
    members = [f"{quote(str(name))}:{text}" for name, text in fields]
    return with_key(f'{{"t":"struct","v":{{{",".join(members)}}}}}', "cls", cls)


def declared(tag: str | None, value: Any) -> str | None:
    """A Python or NumPy value as the type `tag`, or None if it does not fit that."""
    if not tag:
        return None
    if isinstance(value, np.generic) and value.dtype.char in "bhilqBHILQefd":
        value = value.item()
    if (kind := type(value)) is int:
        low, high = RANGES.get(tag, (0, 0))
        fits = low <= value < high
    elif kind is float:
        fits = tag in ("f32", "f64")
    elif kind in (bytes, str):
        fits = tag == "wstr" or (tag == "str" and (kind is bytes or _is_narrow(value)))
    else:
        fits = value is None and tag == "ptr"
    return scalar(tag, value) if fits else None


def tag_of(ctype: Any) -> str | None:
    """The trace type of a simple ctypes type."""
    code = getattr(ctype, "_type_", None)
    if not isinstance(code, str):
        return None
    if code in "bhilqBHILQ":
        return f"{'i' if code.islower() else 'u'}{8 * ctypes.sizeof(ctype)}"
    texts = {"c": "str", "z": "str", "u": "wstr", "Z": "wstr"}
    return ({"f": "f32", "d": "f64", "g": "f64", "?": "bool", "P": "ptr"} | texts).get(code)


def _is_narrow(text: str) -> bool:
    return text.isascii() or max(text) <= "\xff"


def string(text: str, cls: str = "str") -> str:
    if _is_narrow(text):
        return f'{{"t":"str","v":{quote(text)},"cls":{quote(cls)}}}'
    return scalar("wstr", text)


def _integer(value: int) -> str:
    if not -(2**63) <= value < 2**64:
        raise UsageError(f"an integer of {value.bit_length()} bits fits no trace type")
    return scalar("i64" if value < 2**63 else "u64", value)


def _long_double(value: np.longdouble) -> str:
    if np.isfinite(value) and float(value) != value:
        raise UsageError("a long double cannot be recorded as f64 without losing digits")
    return scalar("f64", value)


def per_type(choose: Callable[[Any], _T]) -> Callable[[Any], _T]:
    """`functools.cache`, whose annotations take no class as an argument."""
    return cache(choose)


@per_type
def leaf_encoder(kind: Any) -> Callable[[Any], str] | None:
    """None for a type that has a class to name, members or attributes."""

    def among(*bases: Any) -> bool:
        return issubclass(kind, bases)

    if among(type(None)):
        return lambda _: '{"t":"null","v":null}'
    if among(enum.Enum) or (among(*BUILT_IN) and kind.__dictoffset__):
        return None
    if among(bool, np.bool_):
        return lambda value: scalar("bool", value)
    if among(np.longdouble):
        return _long_double
    if among(np.timedelta64, np.datetime64):
        return lambda value: with_key(scalar("str", str(value)), "cls", kind.__name__)
    if among(np.integer, np.floating):
        dtype = np.dtype(kind)
        bits = max(8 * dtype.itemsize, 32) if dtype.kind == "f" else 8 * dtype.itemsize
        return lambda value: scalar(f"{dtype.kind}{bits}", value)
    if among(int):
        return _integer
    if among(float):
        return lambda value: scalar("f64", value)
    if among(str):
        return string
    if among(bytes, bytearray, memoryview, mmap.mmap):
        return blob
    if among(*POINTERS):
        return lambda value: scalar("ptr", ctypes.cast(value, ctypes.c_void_p).value)
    if among(ctypes.c_longdouble):
        return lambda value: _long_double(np.frombuffer(value, np.longdouble)[0])
    if among(np.random.Generator):
        return lambda value: string(json.dumps(value.bit_generator.state, default=list))
    return None
