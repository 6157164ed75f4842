"""From a chunk of lines to validated records. A faulty line costs only itself."""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any, Generic, TypeVar

import msgspec
import numpy as np

from detlab.core.arrays import Array
from detlab.core.text import quoted
from detlab.judge.json_text import REFUSALS, TooDeepError, parse_json
from detlab.judge.types import U64_MAX
from detlab.traces.format.diagnose import Converter, InvalidRecord, parse_record
from detlab.traces.format.schema import Answer, BareAnswer, Call, Region

R = TypeVar("R", Call, Answer)

REPEATED_ID = "call_id: an earlier record has the same"
_MOST_EXTRA_KEYS = 16
_HOOK = re.compile(rb'"hook"\s*:\s*("(?:[^"\\]|\\.)*")')
_encode = msgspec.json.Encoder().encode


def split_lines(data: bytes) -> list[bytes]:
    return io.BytesIO(data).readlines()


def line_offsets(data: bytes) -> Array:
    """Where each of `split_lines` starts, and where the last one ends."""
    return np.append(0, np.fromiter(map(len, io.BytesIO(data)), np.int64).cumsum())


def unknown_key(key: str) -> str:
    return f"unknown key {quoted(key)}, which was not checked"


@lru_cache(maxsize=64)
def _decoder(kind: Any, extra_keys: tuple[str, ...] = ()) -> Any:
    """With `extra_keys`, it also takes those, so that a shim that adds one stays fast."""
    if extra_keys:
        names = {f"extra{i}": key for i, key in enumerate(extra_keys)}
        fields = [(name, msgspec.Raw, None) for name in names]
        kind = msgspec.defstruct(kind.__name__, fields, bases=(kind,), rename=names)
    return msgspec.json.Decoder(kind).decode


class LineReader(Generic[R]):
    def __init__(self, data: bytes, kind: type[R]) -> None:
        self.data = data
        self.kind: type[R] = kind
        self.lines = split_lines(data)
        self.problems: list[tuple[int, bool, str]] = []
        """Line index, whether the record is invalid, and why."""
        self.metas: list[tuple[int, Any]] = []
        self._extra_keys: tuple[str, ...] = ()
        self._bare = False

    def refuse(self, index: int, reason: object) -> None:
        self.problems.append((index, True, str(reason)))

    def warn(self, index: int, reason: str) -> None:
        self.problems.append((index, False, reason))

    def records(self) -> Iterator[tuple[int, R]]:
        decode, unusual = _decoder(self.kind), False
        plain = self.data.isascii()
        # One byte is looked for far more quickly than several.
        escaped_colons = b"\\" in self.data and b"\\u003" in self.data
        for index, line in enumerate(self.lines):
            try:
                if not plain:
                    line.decode()  # msgspec does not look into the text that it skips
                record = decode(line)
                # A repeated key loses a colon when the record is written out again.
                again, colons = _encode(record), line.count(b":")
                verbatim = record.diff or self._extra_keys or (b"j" in again and b'"json"' in again)
                if escaped_colons or verbatim or again.count(b":") != colons:
                    parse_record(line)  # sees a repeated key or a huge number in any part
                if unusual:
                    record = self._usual(index, record)
            except REFUSALS:
                record = self._read_carefully(index, line)
                unusual = self._bare or bool(self._extra_keys)
                decode = _decoder(BareAnswer if self._bare else self.kind, self._extra_keys)
                if record is None:
                    continue
            except InvalidRecord as error:
                self.refuse(index, error)
                continue
            if record.call_id > U64_MAX:
                self.refuse(index, "call_id: does not fit in 64 bits")
            else:
                yield index, record

    def _usual(self, index: int, record: Any) -> Any:
        if self._bare:
            record.side = {name: Region(value) for name, value in record.side.items()}
        for position, key in enumerate(self._extra_keys):
            if getattr(record, f"extra{position}") is not None:
                self.warn(index, unknown_key(key))
        return record

    def _read_carefully(self, index: int, line: bytes) -> Any:
        if not line.strip():
            return None
        try:
            raw = parse_record(line)
            if "meta" in raw and "call_id" not in raw:
                self.metas.append((index, raw["meta"]))
                return None
            side = raw.get("side")
            bare = isinstance(side, dict) and any(
                isinstance(region, dict) and "t" in region for region in side.values()
            )
            converter = Converter()
            record = converter.record(raw, self.kind)
        except RecursionError:
            self.refuse(index, TooDeepError())
            return None
        except (InvalidRecord, TooDeepError) as error:
            self.refuse(index, error)
            return None
        for key in converter.unknown:
            self.warn(index, unknown_key(key))
        self._bare = bare
        extra = {key for key in converter.unknown if key in raw and key.isidentifier()}
        self._extra_keys = tuple(sorted(extra.union(self._extra_keys))[:_MOST_EXTRA_KEYS])
        return record


def hook_named_in(line: bytes) -> str:
    """For an invalid record. Empty if it cannot be told."""
    with suppress(ValueError):
        if found := _HOOK.search(line):
            return str(parse_json(found[1]))
    return ""


def decode_valid(line: bytes, kind: type[R]) -> R:
    """One record that an earlier scan accepted."""
    try:
        record: R = _decoder(kind)(line)
    except REFUSALS:
        record = Converter(stored=True).record(parse_json(line), kind)
    return record
