"""Reads an event log, and gives each event a key for its content."""

from __future__ import annotations

import hashlib
import io
import itertools
import json
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Raw

from detlab.checkpoints.documents import (
    MAX_DOCUMENT_BYTES,
    json_fault,
    sources_of,
    text_of,
    validated,
)
from detlab.core.arrays import Array, frame, labels, numbers, offsets_of, slices, strings, table_of
from detlab.core.errors import InputError
from detlab.core.source import PathLike, Source
from detlab.io.files import Chunk, chunk_bytes, chunks, joined_text
from detlab.io.workers import ordered_map, progress
from detlab.judge.json_text import REFUSALS, field_fault, open_level, parse_json

if TYPE_CHECKING:
    import pandas as pd

CHUNK_BYTES = 2 << 20
LABELS = ("kind", "machine", "actor")
FIELDS = ("sequence", "tick", *LABELS, "data")

_Unsigned = Annotated[int, msgspec.Meta(ge=0)]
_decode = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder().encode
_encode_sorted = msgspec.json.Encoder(order="sorted").encode


class _Event(msgspec.Struct, gc=False):
    """In the key order that the chain hash uses."""

    sequence: Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
    tick: _Unsigned
    kind: str
    machine: str | None = None
    actor: str | None = None
    data: Any = None


def _encode_any(value: Any, sort_keys: bool = False) -> bytes:
    try:
        return (_encode_sorted if sort_keys else _encode)(value)
    except UnicodeError:  # a lone surrogate
        return json.dumps(
            msgspec.to_builtins(value), separators=(",", ":"), sort_keys=sort_keys
        ).encode()


def _drop(value: Any, path: str) -> None:
    if isinstance(value, list):
        for member in value:
            _drop(member, path)
    elif isinstance(value, dict):
        value.pop(path, None)
        head, _, rest = path.partition(".")
        if rest:
            _drop(value.get(head.removesuffix("[*]")), rest)


def _content(raw: dict[str, Any], ignore: Sequence[str]) -> bytes:
    """What two equal events have in common. A null and an absent label are the same."""
    del raw["sequence"]
    if "machine" not in raw or "actor" not in raw:
        raw = {"machine": None, "actor": None} | raw
    for path in ignore:
        _drop(raw, path)
    return _encode_any(raw, True)


def content_of(line: bytes, ignore: Sequence[str]) -> Raw:
    return Raw(_content(parse_json(line), ignore))


@dataclass
class _Batch:
    table: pa.Table | None
    line_count: int
    size: int
    fault: tuple[int, bytes, ValueError] | None = None


def _read_batch(chunk: Chunk, ignore: Sequence[str]) -> _Batch:
    data = chunk_bytes(chunk)
    lines = io.BytesIO(data).readlines()
    events: list[_Event] = []
    texts, keys, extras = [], [], {}
    for position, line in enumerate(lines):
        try:
            try:
                raw = _decode(line)
            except REFUSALS:
                if not line.strip():
                    continue
                raw = parse_json(line)
                json.dumps(raw, allow_nan=False)  # 1e400 would be keyed as null
            event = msgspec.convert(raw, _Event)
            if event.tick >> 64:
                raise ValueError("tick: does not fit in 64 bits")
            text = _encode_any(event)
            if len(text) + 1 != len(line) or len(raw) != len(FIELDS):
                if text.count(b'":') != line.count(b'":'):
                    parse_json(line, unique_keys=True)
                if raw.keys() != set(FIELDS):
                    extras[len(events)] = line.strip()
            keys.append(hashlib.blake2b(_content(raw, ignore), digest_size=8).digest())
        except (ValueError, RecursionError) as error:
            reason = ValueError("nested too deeply") if type(error) is RecursionError else error
            if isinstance(error, msgspec.ValidationError):
                reason = ValueError(f"not an event: {field_fault(error, '')}")
            assert isinstance(reason, ValueError)
            return _Batch(None, len(lines), len(data), (position, line, reason))
        event.data = None
        events.append(event)
        texts.append(text)
    whole = [extras.get(i, b"") for i in range(len(events))] if extras else [b""] * len(events)
    columns = {
        "sequence": np.array([event.sequence for event in events], np.int64),
        "tick": np.array([event.tick for event in events], np.uint64),
        **{name: _labels([getattr(event, name) for event in events]) for name in LABELS},
        "key": np.frombuffer(b"".join(keys), np.uint64),
        "text": slices(b"".join(texts), offsets_of(texts)),
        "unusual": slices(b"".join(whole), offsets_of(whole)),
    }
    return _Batch(table_of(columns), len(lines), len(data))


def _labels(names: list[str | None]) -> pa.Array:
    pool = {name: code for code, name in enumerate(dict.fromkeys(names))}
    return labels(list(pool), np.fromiter(map(pool.__getitem__, names), np.int32, len(names)))


@dataclass
class EventLog:
    """`text` is an event as the chain hashes it. `unusual` is its line, if it has other keys."""

    source: Source
    table: pa.Table

    def __len__(self) -> int:
        return len(self.table)

    def column(self, name: str) -> Array:
        values: Array = self.table[name].to_numpy()
        return values

    def lines(self, rows: Array) -> list[bytes]:
        chosen = self.table.select(["unusual", "text"]).take(numbers(rows))
        return [whole or text for whole, text in zip(*chosen.to_pydict().values(), strict=True)]

    @cached_property
    def chain(self) -> str:
        link, index, sha256 = b"", itertools.count(), hashlib.sha256
        for batch in self.table.select(["text"]).to_batches(1 << 16):
            for text, position in zip(batch.column(0).to_pylist(), index, strict=False):
                link = sha256(b'[%d,"%b",%b]' % (position, link, text)).hexdigest().encode()
        return link.decode()

    def public_columns(self) -> dict[str, Any]:
        columns = {name: self.table[name] for name in FIELDS[:-1]}
        if not len(self) or self.column("tick").max() < 2**63:
            columns["tick"] = columns["tick"].cast(pa.int64())
        return columns


def _array_as_lines(text: bytes, name: str) -> Iterator[bytes]:
    members = open_level(validated(text, name))
    for start in range(0, len(members), 8192):
        lines = (bytes(member).replace(b"\n", b" ") for member in members[start : start + 8192])
        yield b"\n".join(lines) + b"\n"


def read_log(
    source: Source, given: Any, ignore: Sequence[str], executor: Executor | None = None
) -> EventLog:
    pieces: Iterator[Chunk] = (
        iter([text_of(source, given)])
        if source.path is None
        else chunks(source, CHUNK_BYTES, max_line=MAX_DOCUMENT_BYTES)
    )
    first = chunk_bytes(next(pieces, b""))
    pieces = itertools.chain([first], pieces)
    if is_array := first.lstrip().startswith(b"["):
        pieces = _array_as_lines(joined_text(source, pieces, MAX_DOCUMENT_BYTES), source.name)
    elif not first.strip():
        raise InputError(f"{source.name} is empty")
    tables, line = [_read_batch(b"", ()).table], 1
    with progress("reading", source.size) as advance:
        for batch in ordered_map(_read_batch, ((piece, ignore) for piece in pieces), executor):
            if batch.fault:
                position, text, error = batch.fault
                if is_array:
                    raise InputError(f"{source.name}: element {line + position - 1}: {error}")
                raise InputError(
                    json_fault(error, text.rstrip(b"\r\n"), source.name, line + position)
                )
            tables.append(batch.table)
            line += batch.line_count
            advance(batch.size)
    return EventLog(source, pa.concat_tables(tables).combine_chunks())


def read_events(path: PathLike, *, executor: Executor | None = None) -> pd.DataFrame:
    """An event log as a DataFrame, with `data` as JSON text and `other` for any further keys."""
    log = read_log(sources_of(path)[0], path, (), executor)
    text = log.table["text"].cast(pa.large_string())
    # In the compact text, data comes last, and a quote inside a label is escaped.
    data = pc.list_element(pc.split_pattern(text, ',"data":', max_splits=1), 1)
    columns = log.public_columns() | {"data": pc.utf8_slice_codeunits(data, 0, -1)}
    if pc.any(pc.cast(pc.binary_length(log.table["unusual"]), pa.bool_())).as_py():
        rest = (
            {key: value for key, value in parse_json(line or b"{}").items() if key not in FIELDS}
            for line in log.table["unusual"].to_pylist()
        )
        if any(others := [json.dumps(keys) if keys else None for keys in rest]):
            columns["other"] = strings(others)
    return frame(table_of(columns))
