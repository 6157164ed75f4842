"""Python, NumPy and ctypes values as typed values, in the emitter's exact spelling."""

import ctypes
import enum
import hashlib
import json
import math
import random
import re
from collections import OrderedDict, deque
from collections.abc import Callable, Mapping
from functools import cache, lru_cache
from types import BuiltinFunctionType, SimpleNamespace
from typing import Any

import numpy as np

from detlab.core.errors import UsageError
from detlab.judge.types import JSON_SAFE

INLINE_MAX = 256
MOST_ELEMENTS = 4096
_HEAD_BYTES = 32

_SHORT_ESCAPE = re.compile(r"\\(.)")
_LONG_ESCAPES = {"b": r"\u0008", "f": r"\u000c"}
RANGES = {
    f"{sign}{bits}": (-(2 ** (bits - 1)), 2 ** (bits - 1)) if sign == "i" else (0, 2**bits)
    for sign in "iu"
    for bits in (8, 16, 32, 64)
} | {"enum": (-(2**63), 2**64), "ptr": (0, 2**64)}
SimpleCType: Any = ctypes.c_int.__base__
ByReference: Any = type(ctypes.byref(ctypes.c_int()))
POINTERS = (ctypes._Pointer, ctypes._CFuncPtr, ctypes.c_void_p)  # type: ignore[attr-defined]

Encoder = Callable[[Any], str]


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


def container(tag: str, members: Any) -> str:
    return f'{{"t":"{tag}","v":[{",".join(members)}]}}'


def record(fields: Any) -> str:
    members = [f"{quote(str(name))}:{text}" for name, text in fields]
    return f'{{"t":"struct","v":{{{",".join(members)}}}}}'


def typed(value: Any) -> str:
    return _encoder(type(value))(value)  # type: ignore[arg-type]


def typed_as(tag: str | None, value: Any) -> str:
    """With a declared type for a Python or NumPy number. One that does not fit keeps its own."""
    if tag and isinstance(value, np.generic) and value.dtype.char in "bhilqBHILQefd":
        number = value.item()
        fits = tag in ("f32", "f64") if type(number) is float else tag in RANGES
        value = number if fits else value
    kind = type(value)
    if kind is int and tag in RANGES and RANGES[tag][0] <= value < RANGES[tag][1]:
        return scalar(tag, value)
    if (kind is float and tag in ("f32", "f64")) or (value is None and tag == "ptr"):
        return scalar(tag, value)
    if kind in (bytes, str) and tag in ("str", "wstr") and (tag == "wstr" or kind is bytes):
        return scalar(tag, value)
    return typed(value)


def tag_of(ctype: Any) -> str | None:
    """The trace type of a simple ctypes type."""
    code = getattr(ctype, "_type_", None)
    if not isinstance(code, str):
        return None
    if code in "bhilqBHILQ":
        return f"{'i' if code.islower() else 'u'}{8 * ctypes.sizeof(ctype)}"
    texts = {"c": "str", "z": "str", "u": "wstr", "Z": "wstr"}
    return ({"f": "f32", "d": "f64", "g": "f64", "?": "bool", "P": "ptr"} | texts).get(code)


def _integer(value: int) -> str:
    if not -(2**63) <= value < 2**64:
        raise UsageError(f"an integer of {value.bit_length()} bits fits no trace type")
    return scalar("i64" if value < 2**63 else "u64", value)


def _enum(value: enum.Enum) -> str:
    if type(value.value) is not int:
        return typed(str(value.name))
    return f'{scalar("enum", value.value)[:-1]},"name":{quote(str(value.name))}}}'


def _long_double(value: np.longdouble) -> str:
    if np.isfinite(value) and float(value) != value:
        raise UsageError("a long double cannot be recorded as f64 without losing digits")
    return scalar("f64", value)


def _array(value: Any) -> str:
    if isinstance(value, np.ma.MaskedArray):
        return typed({"data": value.data, "mask": np.ma.getmaskarray(value)})
    if value.dtype == np.uint8 and value.ndim == 1:
        return blob(value.tobytes())
    if value.dtype.hasobject or value.size <= MOST_ELEMENTS:
        return container("list", map(typed, np.asarray(value))) if value.ndim else typed(value[()])
    return typed({"dtype": str(value.dtype), "shape": value.shape, "data": value.tobytes()})


def _field_encoder(kind: Any, name: str, ctype: Any) -> Encoder:
    """Takes the whole struct, since ctypes hands over some fields with part of their value lost."""
    offset, element = getattr(kind, name).offset, getattr(ctype, "_type_", None)
    if issubclass(ctype, ctypes.Array) and element in (ctypes.c_char, ctypes.c_wchar):
        tag, zero = ("str", b"\0") if element is ctypes.c_char else ("wstr", "\0")
        return lambda value: scalar(tag, ctype.from_buffer(value, offset)[:].rstrip(zero))
    if element == "g":
        return lambda value: typed(ctype.from_buffer(value, offset))
    own = tag_of(ctype)
    return lambda value: typed_as(own, getattr(value, name))


def _structure(kind: Any) -> Encoder:
    declared = [(b, *f[:2]) for b in reversed(kind.__mro__) for f in vars(b).get("_fields_", ())]
    fields = [(name, _field_encoder(base, name, ctype)) for base, name, ctype in declared]
    return lambda value: record([(name, encode(value)) for name, encode in fields])


def _ctypes_array(kind: Any) -> Encoder:
    if kind._type_ in (ctypes.c_char, ctypes.c_ubyte) or kind._length_ > MOST_ELEMENTS:
        return blob
    if kind._type_ is ctypes.c_longdouble:
        return lambda value: typed(np.frombuffer(value, np.longdouble))
    tag = tag_of(kind._type_)
    return lambda value: container("list", (typed_as(tag, member) for member in value))


@cache
def _encoder(kind: Any) -> Encoder:
    def among(*bases: Any) -> bool:
        return issubclass(kind, bases)

    if among(type(None)):
        return lambda _: '{"t":"null","v":null}'
    if among(enum.Enum):
        return _enum
    if among(bool, np.bool_):
        return lambda value: scalar("bool", value)
    if among(np.longdouble):
        return _long_double
    if among(np.timedelta64, np.datetime64):
        return lambda value: typed(str(value))
    if among(np.integer, np.floating):
        dtype = np.dtype(kind)
        bits = max(8 * dtype.itemsize, 32) if dtype.kind == "f" else 8 * dtype.itemsize
        return lambda value: scalar(f"{dtype.kind}{bits}", value)
    if among(int):
        return _integer
    if among(float):
        return lambda value: scalar("f64", value)
    if among(str):
        return lambda value: scalar("str" if max(value, default="") <= "\xff" else "wstr", value)
    if among(bytes, bytearray, memoryview, ctypes.Union) or kind.__module__ in ("array", "mmap"):
        return blob
    if among(np.ndarray):
        return _array
    if among(np.void):
        return lambda v: (
            record((n, typed(v[n])) for n in v.dtype.names) if v.dtype.names else blob(v)
        )
    if among(*POINTERS):
        return lambda value: scalar("ptr", ctypes.cast(value, ctypes.c_void_p).value)
    if among(ByReference):
        return lambda value: typed(value._obj)
    if among(ctypes.c_longdouble):
        return lambda value: typed(np.frombuffer(value, np.longdouble)[0])
    if among(SimpleCType):
        return lambda value: typed_as(tag_of(kind), value.value)
    if among(ctypes.Structure):
        return _structure(kind)
    if among(ctypes.Array):
        return _ctypes_array(kind)
    if among(random.Random):
        return _twister
    if among(np.random.RandomState):
        return lambda value: typed(value.get_state(legacy=False))
    if among(np.random.Generator):
        return lambda value: typed(json.dumps(value.bit_generator.state, default=list))
    if among(tuple) and hasattr(kind, "_fields"):
        return _with_attributes(lambda value: _mapping(value._asdict()))
    if among(OrderedDict):
        return _with_attributes(lambda value: typed(list(value.items())))
    if among(Mapping):
        return _with_attributes(_mapping) if among(dict) else _mapping
    if among(list, tuple, deque):
        return _with_attributes(lambda value: container("list", map(typed, value)))
    if among(set, frozenset):
        return _with_attributes(lambda value: container("set", sorted(map(typed, value))))
    return _plain_object


def _twister(generator: random.Random) -> str:
    """With its attributes, where a subclass keeps a generator of its own."""
    *words, index = random.Random.getstate(generator)[1]
    return _mapping(
        {"mt": np.array(words, np.uint32).tobytes(), "mti": index} | _attributes(generator)
    )


def _attributes(value: Any) -> dict[str, Any]:
    """Those in `__dict__` and in `__slots__`."""
    state: Any = object.__getstate__(value)
    own, slots = state if isinstance(state, tuple) else (state, None)
    return {**(own or {}), **(slots or {})}


def _with_attributes(encode: Encoder) -> Encoder:
    """A container's subclass may hold more than its members."""

    def encoded(value: Any) -> str:
        if type(value).__module__ == "builtins" or not (more := _attributes(value)):
            return encode(value)
        return record([("members", encode(value)), ("attributes", _mapping(more))])

    return encoded


def _mapping(value: Mapping[Any, Any]) -> str:
    if any(type(key) is not str and " at 0x" in str(key) for key in value):
        raise UsageError("a dict's key has no text but its address, so it cannot be recorded")
    if len(set(map(str, value))) < len(value):
        raise UsageError("two keys of a dict have the same text, so one would hide the other")
    return record([(key, typed(member)) for key, member in value.items()])


def _plain_object(value: Any) -> str:
    # A base that is written in C keeps state where no attribute shows it.
    bases = [base for base in type(value).__mro__[:-1] if base is not SimpleNamespace]
    made_in_c = any(isinstance(vars(base).get("__new__"), BuiltinFunctionType) for base in bases)
    if made_in_c or type(value).__module__ == "builtins" or not (state := _attributes(value)):
        raise UsageError(f"a {type(value).__name__} cannot be recorded: its state is hidden")
    return _mapping(state)


def typed_argument(tag: str | None, name: str | None, value: Any) -> str:
    """An argument is never compared, so one that cannot be recorded shows as its address."""
    try:
        text = typed_as(tag, value)
    except Exception:
        text = scalar("ptr", id(value))
    # In `bytes`, n is the length.
    return (
        text if not name or text.startswith('{"t":"bytes"') else f'{text[:-1]},"n":{quote(name)}}}'
    )
