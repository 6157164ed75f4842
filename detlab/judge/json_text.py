"""Parses JSON strictly, whole or one level at a time."""

import json
import math
import re
from collections import Counter
from functools import cache
from typing import Any

import msgspec
from msgspec import Raw

from detlab.core.text import clip, quoted

MAX_DEPTH = 200
REFUSALS = (msgspec.DecodeError, UnicodeError, RecursionError)
"""What msgspec raises on text that it does not take."""

_decode, _encode = msgspec.json.Decoder().decode, msgspec.json.Encoder().encode
_decode_level = msgspec.json.Decoder(dict[str, Raw] | list[Raw] | str | int | float | bool | None)


class TooDeepError(ValueError):
    def __init__(self) -> None:
        super().__init__(f"nested more than {MAX_DEPTH} levels deep")


def _refuse_constant(name: str) -> None:
    raise ValueError(f"bare {name} is not JSON")


def _unique_keys(members: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(members)
    if len(found) < len(members):
        key = Counter(key for key, _ in members).most_common(1)[0][0]
        raise ValueError(f"the key {quoted(key)} is repeated, so one value would hide another")
    return found


def _finite(text: str) -> float:
    if math.isinf(number := float(text)):
        raise ValueError(f"{clip(text, 40)} is too large for a float")
    return number


@cache
def _parser(unique_keys: bool, finite: bool) -> json.JSONDecoder:
    return json.JSONDecoder(
        parse_constant=_refuse_constant,
        parse_float=_finite if finite else None,
        object_pairs_hook=_unique_keys if unique_keys else None,
    )


def parse_json(text: bytes | Raw, *, unique_keys: bool = False, finite: bool = False) -> Any:
    """What msgspec refuses goes to the standard parser, which accepts lone surrogates."""
    text = bytes(text)
    try:
        value = _decode(text)
        # A repeated key loses a colon when it is written out again. An escape may spell one.
        if not unique_keys or (
            _encode(value).count(b":") == text.count(b":") and b"\\u003" not in text
        ):
            return value
    except REFUSALS:
        pass
    decoded = text.decode("utf-8", "surrogatepass")
    try:
        return _parser(unique_keys, finite).decode(decoded)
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


def brief(text: Raw) -> str:
    """A scalar as JSON, and a container by its size."""
    value = open_level(text)
    if isinstance(value, dict):
        return f"object[{len(value)}]"
    if isinstance(value, list):
        return f"array[{len(value)}]"
    return json.dumps(value, ensure_ascii=False)


def field_fault(error: msgspec.ValidationError, path: str) -> str:
    """msgspec's message as 'field: fault'."""
    fault, _, at = str(error).partition(" - at `$")
    field = (path + at.rstrip("`")).lstrip(".")
    fault = re.sub(
        r"Expected `str` matching regex.*", "expected a decimal integer of 64 bits", fault
    )
    fault = clip(fault[0].lower() + fault[1:], 160)
    return f"{clip(field, 160)}: {fault}" if field else fault
