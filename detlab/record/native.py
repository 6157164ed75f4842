"""NumPy arrays, and ctypes structs and arrays, as typed values."""

from __future__ import annotations

import ctypes
from typing import TYPE_CHECKING, Any

import numpy as np

from detlab.record import emit

if TYPE_CHECKING:
    from detlab.record.values import Encode, Walk

_MOST_ELEMENTS = 4096


def array(value: Any, walk: Walk) -> str:
    walk = walk if value.dtype.hasobject else walk.flat
    if isinstance(value, np.ma.MaskedArray):
        return walk.record([("data", value.data), ("mask", np.ma.getmaskarray(value))])
    if value.dtype == np.uint8 and value.ndim == 1:
        return emit.blob(value.tobytes())
    if not value.ndim:
        return walk.text(value[()])
    if value.dtype.hasobject or value.size <= _MOST_ELEMENTS:
        # With no member, only the class can show the shape.
        cls = "list" if len(value) or value.ndim == 1 else f"array{value.shape}"
        return emit.container("list", [walk.text(member) for member in np.asarray(value)], cls)
    fields = {"dtype": str(value.dtype), "shape": value.shape, "data": value.tobytes()}
    return walk.record(fields.items())


def _field_encoder(kind: Any, name: str, ctype: Any) -> Encode:
    """Takes the whole struct, since ctypes hands over some fields with part of their value lost."""
    offset, element = getattr(kind, name).offset, getattr(ctype, "_type_", None)
    if issubclass(ctype, ctypes.Array) and element in (ctypes.c_char, ctypes.c_wchar):
        tag, zero = ("str", b"\0") if element is ctypes.c_char else ("wstr", "\0")
        return lambda value, _: emit.scalar(tag, ctype.from_buffer(value, offset)[:].rstrip(zero))
    if element == "g":
        return lambda value, walk: walk.text(ctype.from_buffer(value, offset))
    own = emit.tag_of(ctype)
    return lambda v, walk: emit.declared(own, member := getattr(v, name)) or walk.text(member)


def structure(kind: Any) -> Encode:
    declared = [(b, *f[:2]) for b in reversed(kind.__mro__) for f in vars(b).get("_fields_", ())]
    fields = [(name, _field_encoder(base, name, ctype)) for base, name, ctype in declared]

    def encoded(value: Any, walk: Walk) -> str:
        inside = walk.flat
        return emit.record(
            [(n, encode(value, inside)) for n, encode in fields], walk.name_of(value)
        )

    return encoded


def ctypes_array(kind: Any) -> Encode:
    if kind._type_ in (ctypes.c_char, ctypes.c_ubyte) or kind._length_ > _MOST_ELEMENTS:
        return lambda value, _: emit.blob(value)
    if kind._type_ is ctypes.c_longdouble:
        return lambda value, walk: array(np.frombuffer(value, np.longdouble), walk)
    tag = emit.tag_of(kind._type_)
    return lambda value, walk: emit.container(
        "list", [emit.declared(tag, member) or walk.flat.text(member) for member in value], "list"
    )
