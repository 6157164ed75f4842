"""The careful way into the schema's types, for a line that the fast decoder refused.

The line is either valid in a rare spelling, or faulty; then the faulty field is named.
"""

import json
import math
from functools import cache
from typing import Any

import msgspec

from detlab.core.text import clip, quoted
from detlab.judge.json_text import MAX_DEPTH, TooDeepError, as_raw, field_fault, parse_json
from detlab.judge.types import I64_MAX
from detlab.traces.format.schema import (
    DECIMAL,
    F32_LIMIT,
    INTEGER_TYPES,
    VALUE_TYPES,
    Answer,
    Call,
    Guarded,
    Hit,
    Outputs,
    Region,
)


class InvalidRecord(ValueError):
    pass


_ZERO_BYTES = "not JSON: holds zero bytes, as a crash leaves them"


def parse_record(line: bytes) -> dict[str, Any]:
    if not line.lstrip().startswith(b"{"):
        raise InvalidRecord(_ZERO_BYTES if b"\0" in line else "not a JSON object")
    try:
        record: dict[str, Any] = parse_json(line, unique_keys=True, finite=True)
    except UnicodeDecodeError as error:
        raise InvalidRecord(f"not UTF-8: byte 0x{line[error.start]:02x} must be escaped") from None
    except json.JSONDecodeError as error:
        raise InvalidRecord(_why_not_json(line, error)) from None
    except ValueError as error:
        raise InvalidRecord(str(error).split(";")[0]) from None
    return record


def _why_not_json(line: bytes, error: json.JSONDecodeError) -> str:
    if b"\0" in line:
        return _ZERO_BYTES
    if error.msg == "Extra data" or line.count(b'"call_id"') > 1:
        return "not JSON: records run together, with no line end between them"
    if not line.endswith(b"\n") or error.pos >= len(error.doc.rstrip()):
        return "not JSON: the line is cut off"
    return f"not JSON: {error.msg.removesuffix(' at')} at column {error.pos + 1}"


@cache
def _field_names(kind: Any) -> frozenset[str]:
    return frozenset(kind.__struct_fields__) | {kind.__struct_config__.tag_field} - {None}


def converted(raw: Any, kind: Any, path: str) -> Any:
    try:
        return msgspec.convert(raw, kind)
    except msgspec.ValidationError as error:
        raise InvalidRecord(field_fault(error, path)) from None
    except UnicodeError:
        raise InvalidRecord(f"{path or 'mode'}: a lone surrogate is out of place") from None


class Converter:
    """Converts one record from the leaves up, so that an error knows its whole path."""

    def __init__(self, *, stored: bool = False) -> None:
        """A `stored` record was accepted once, perhaps under export format 1's looser rules."""
        self.unknown: list[str] = []
        self._stored = stored

    def record(self, raw: dict[str, Any], kind: type[Call] | type[Answer]) -> Any:
        for key, wanted in (("tick", int), ("caller", str)) if self._stored else ():
            if type(raw.get(key)) is not wanted:
                raw.pop(key, None)
        raw = self._with_outputs(raw, "", bare=kind is Answer)
        if isinstance(args := raw.get("args"), list):
            raw["args"] = [self._value(arg, f"args[{i}]") for i, arg in enumerate(args)]
        if isinstance(ours := raw.get("ours"), dict):
            raw["ours"] = self._struct(self._with_outputs(ours, "ours."), Outputs, "ours")
        if isinstance(diff := raw.get("diff"), list):
            raw["diff"] = [as_raw(entry) for entry in diff]
        if isinstance(block := raw.get("coverage"), dict):
            if isinstance(hits := block.get("undeclared"), list):
                block["undeclared"] = [self._struct(h, Hit, "coverage.undeclared") for h in hits]
            raw["coverage"] = self._struct(block, Guarded, "coverage")
        return self._struct(raw, kind, "")

    def _with_outputs(self, raw: dict[str, Any], prefix: str, bare: bool = False) -> dict[str, Any]:
        if raw.get("ret") is not None:
            raw["ret"] = self._value(raw["ret"], f"{prefix}ret")
        if isinstance(side := raw.get("side"), dict):
            raw["side"] = {
                name: self._region(region, f"{prefix}side.{name}", bare)
                for name, region in side.items()
            }
        return raw

    def _region(self, raw: Any, path: str, bare: bool) -> Any:
        if isinstance(raw, dict):
            if bare and "t" in raw:
                return Region(self._value(raw, path))
            for moment in ("before", "after"):
                if raw.get(moment) is not None:
                    raw[moment] = self._value(raw[moment], f"{path}.{moment}")
        return self._struct(raw, Region, path)

    def _value(self, raw: Any, path: str, depth: int = 0) -> Any:
        if depth > MAX_DEPTH:
            raise TooDeepError
        if not isinstance(raw, dict) or "t" not in raw:
            raise InvalidRecord(
                f'{clip(path, 160)}: expected a typed value, {{"t": ..., "v": ...}}'
            )
        tag, inner = raw["t"], raw.get("v")
        if not isinstance(tag, str) or tag not in VALUE_TYPES:
            raise InvalidRecord(f"{clip(path, 160)}.t: unknown type {quoted(str(tag))}")
        if tag in INTEGER_TYPES and type(inner) in (int, str) and DECIMAL.match(str(inner)):
            number = int(str(inner))
            raw["v"] = str(number) if tag == "enum" and number > I64_MAX else number
        elif tag in ("list", "set") and isinstance(inner, list):
            raw["v"] = [self._value(v, f"{path}.v[{i}]", depth + 1) for i, v in enumerate(inner)]
        elif tag == "struct" and isinstance(inner, dict):
            raw["v"] = {k: self._value(v, f"{path}.v.{k}", depth + 1) for k, v in inner.items()}
        elif tag == "ptr" and self._stored:
            raw["v"] = hex(int(str(inner), 16))
        elif tag == "f32" and self._stored and abs(float(raw["v"])) >= F32_LIMIT:
            raw["v"] = str(float(raw["v"]) * math.inf)
        elif tag == "json" and "v" in raw:
            raw["v"] = as_raw(inner)
        return self._struct(raw, VALUE_TYPES[tag], path)

    def _struct(self, raw: Any, kind: Any, path: str) -> Any:
        if isinstance(raw, dict) and not raw.keys() <= (known := _field_names(kind)):
            self.unknown += [f"{path}.{key}".lstrip(".") for key in raw if key not in known]
            raw = {key: member for key, member in raw.items() if key in known}
        return converted(raw, kind, path)
