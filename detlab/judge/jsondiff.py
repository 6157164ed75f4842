"""Structural differences between two JSON documents.

Both sides stay as text, and are opened one level at a time only where their text differs. Equal
subtrees cost a byte comparison, and Python's `True == 1 == 1.0` never gets a say.
"""

import json
import math
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw

from detlab.core.text import quoted

MAX_DEPTH = 200

_decode_level = msgspec.json.Decoder(dict[str, Raw] | list[Raw] | str | int | float | bool | None)
_decode = msgspec.json.Decoder().decode
_encode_sorted = msgspec.json.Encoder(order="sorted").encode
_SMALL = 24, 8192


class TooDeepError(ValueError):
    def __init__(self) -> None:
        super().__init__(f"nested more than {MAX_DEPTH} levels deep")


class Difference(NamedTuple):
    """`orig` and `ours` are JSON text, or None for a side that lacks the path."""

    path: str
    why: str
    orig: Raw | None
    ours: Raw | None


def _refuse_constant(name: str) -> None:
    raise ValueError(f"bare {name} is not JSON")


def _unique_keys(members: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(members)
    if len(found) < len(members):
        key = Counter(key for key, _ in members).most_common(1)[0][0]
        raise ValueError(f"the key {quoted(key)} is repeated, so one value would hide another")
    return found


_PARSER = json.JSONDecoder(parse_constant=_refuse_constant)
_STRICT_PARSER = json.JSONDecoder(parse_constant=_refuse_constant, object_pairs_hook=_unique_keys)


def parse_json(text: bytes | Raw, *, unique_keys: bool = False) -> Any:
    """The standard parser, which unlike msgspec accepts lone surrogates."""
    decoded = bytes(text).decode("utf-8", "surrogatepass")
    try:
        return (_STRICT_PARSER if unique_keys else _PARSER).decode(decoded)
    except RecursionError:
        raise TooDeepError from None


def as_raw(value: Any) -> Raw:
    return Raw(json.dumps(value, separators=(",", ":")).encode())


def open_level(text: Raw) -> Any:
    """A scalar, or a dict or list whose members are still text."""
    try:
        return _decode_level.decode(text)
    except (msgspec.DecodeError, UnicodeError):
        value = parse_json(text)
    if isinstance(value, dict):
        return {key: as_raw(member) for key, member in value.items()}
    return [as_raw(member) for member in value] if isinstance(value, list) else value


def differences(orig: Raw, ours: Raw, path: str = "", depth: int = 0) -> Iterator[Difference]:
    """Each place where the documents differ, in the original's order."""
    if depth > MAX_DEPTH:
        raise TooDeepError
    a, b = open_level(orig), open_level(ours)
    if type(a) is not type(b):
        yield Difference(path, "type", orig, ours)
    elif isinstance(a, dict):
        prefix = f"{path}." if path else ""
        for key, member in a.items():
            if key not in b:
                yield Difference(prefix + key, "missing", member, None)
            elif member != b[key]:
                yield from differences(member, b[key], prefix + key, depth + 1)
        yield from (Difference(prefix + key, "extra", None, b[key]) for key in b if key not in a)
    elif isinstance(a, list):
        if len(a) != len(b):
            yield Difference(path, "len", orig, ours)
        for index, (x, y) in enumerate(zip(a, b, strict=False)):
            if x != y and not _respelled(x, y):
                yield from differences(x, y, f"{path}[{index}]", depth + 1)
    elif a != b or (isinstance(a, float) and _unlike(a, b, orig, ours)):
        yield Difference(path, "exact", orig, ours)


def _unlike(a: float, b: float, orig: Raw, ours: Raw) -> bool:
    """For floats that compare equal: zeros of two signs, or two numbers too large to hold."""
    return repr(a) != repr(b) or (math.isinf(a) and orig != ours)


def _respelled(x: Raw, y: Raw) -> bool:
    """Spares the walk through small members that differ only in the order of their keys."""
    if not _SMALL[0] < len(x) == len(y) < _SMALL[1]:
        return False
    try:
        return _encode_sorted(_decode(x)) == _encode_sorted(_decode(y))
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return False


def brief(text: Raw) -> str:
    """A scalar as JSON, and a container by its size."""
    value = open_level(text)
    if isinstance(value, dict):
        return f"object[{len(value)}]"
    if isinstance(value, list):
        return f"array[{len(value)}]"
    return json.dumps(value, ensure_ascii=False)
