"""Reads an event log, and gives each event a key for its content."""

from __future__ import annotations

import hashlib
import io
import itertools
import json
import re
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
    TRY_DIFF,
    json_fault,
    sources_of,
    text_of,
    validated,
)
from detlab.checkpoints.kinds import FIELDS
from detlab.core.arrays import (
    Array,
    Pool,
    frame,
    labels,
    numbers,
    offsets_of,
    slices,
    strings,
    table_of,
)
from detlab.core.errors import InputError
from detlab.core.source import PathLike, Source
from detlab.io.files import Chunk, chunk_bytes, chunks, joined_text
from detlab.io.workers import ordered_map, progress
from detlab.judge.json_text import REFUSALS, field_fault, open_level, parse_json
from detlab.judge.paths import Key, Path

if TYPE_CHECKING:
    import pandas as pd

CHUNK_BYTES = 2 << 20
_ROWS_AT_ONCE = 1 << 13
LABELS = ("kind", "machine", "actor")
_FIELD_SET = frozenset(FIELDS)

# The engine writes 1e+16 where msgspec writes 1e16.
_MAY_HOLD_EXPONENT = r"[:,\[]-?[\d.]+e\d+[,\]}]"
_STRING_OR_EXPONENT = re.compile(rb'("(?:[^"\\]|\\.)*")|(?<=\d)e(?=\d)')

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


class Ignored(dict[str | int, "Ignored | None"]):
    """The patterns' answer for each step from one path, kept: None where it is left out."""

    def __init__(self, patterns: Sequence[str], path: Sequence[Any] = (), key: type = Key) -> None:
        self.patterns, self._path, self._key = patterns, Path(path), key

    def __missing__(self, step: str | int) -> Ignored | None:
        path = self._path.child(step if isinstance(step, int) else self._key(step))
        self[step] = (
            None if path.is_under(self.patterns) else Ignored(self.patterns, path, self._key)
        )
        return self[step]

    def drop(self, value: Any) -> None:
        """An ignored element keeps its place, as null."""
        for step in list(value) if (keyed := type(value) is dict) else range(len(value)):
            if (inner := self[step]) is not None:
                if type(value[step]) in (dict, list):
                    inner.drop(value[step])
            elif keyed:
                del value[step]
            else:
                value[step] = None


def _content(raw: dict[str, Any], ignored: Ignored) -> bytes:
    """What two equal events have in common. A null and an absent label are the same."""
    del raw["sequence"]
    if "machine" not in raw or "actor" not in raw:
        raw = {"machine": None, "actor": None} | raw
    if ignored.patterns:
        ignored.drop(raw)
    return _encode_any(raw, True)


def content_of(line: bytes, ignored: Ignored) -> Raw:
    return Raw(_content(parse_json(line), ignored))


def _key(content: bytes | Raw) -> bytes:
    return hashlib.blake2b(content, digest_size=8).digest()


@dataclass
class _Batch:
    table: pa.Table
    line_count: int
    size: int
    fault: tuple[int, bytes, ValueError] | None = None


def _read_batch(chunk: Chunk, ignore: Sequence[str]) -> _Batch:
    data = chunk_bytes(chunk)
    lines = io.BytesIO(data).readlines()
    events: list[_Event] = []
    texts, keys, positions, extras, ignored = [], [], [], {}, Ignored(ignore)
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
            if text != line[:-1]:
                if not (usual := raw.keys() == _FIELD_SET):
                    extras[len(events)] = line.strip()
                # A repeated key loses its colon when written again. An escape may spell one.
                again = text if usual else _encode_any(raw)
                if again.count(b":") != line.count(b":") or b"\\u003" in line:
                    parse_json(line, unique_keys=True)
            keys.append(_key(_content(raw, ignored)))
        except (ValueError, RecursionError) as error:
            reason = error if isinstance(error, ValueError) else ValueError("nested too deeply")
            if isinstance(error, msgspec.ValidationError):
                reason = ValueError(f"not an event: {field_fault(error, '')}{TRY_DIFF}")
            return _Batch(None, len(lines), len(data), (position, line, reason))
        event.data = None
        events.append(event)
        texts.append(text)
        positions.append(position)
    whole = [extras.get(i, b"") for i in range(len(events))]
    columns = {
        "sequence": np.array([event.sequence for event in events], np.int64),
        "tick": np.array([event.tick for event in events], np.uint64),
        **{name: _labels([getattr(event, name) for event in events]) for name in LABELS},
        "key": np.frombuffer(b"".join(keys), np.uint64),
        "text": slices(b"".join(texts), offsets_of(texts)),
        "unusual": slices(b"".join(whole), offsets_of(whole)),
        "line": np.array(positions, np.int64),
    }
    return _Batch(table_of(columns), len(lines), len(data))


def _labels(names: list[str | None]) -> pa.Array:
    codes = (pool := Pool[str | None]()).codes(names)
    return labels(list(pool), codes)


@dataclass
class EventLog:
    """One row for each event.

    `key` stands for its content, and `text` is its six fields as compact JSON. `unusual` is its
    line, if it has other keys. `line` counts from 1, and is null in a JSON array.
    """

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

    def each_line(self) -> Iterator[bytes]:
        for start in range(0, len(self), _ROWS_AT_ONCE):
            yield from self.lines(np.arange(start, min(start + _ROWS_AT_ONCE, len(self))))

    def without(self, ignore: Sequence[str]) -> EventLog:
        ignored = Ignored(ignore)
        keys = b"".join(_key(content_of(line, ignored)) for line in self.each_line())
        return EventLog(self.source, _with(self.table, "key", np.frombuffer(keys, np.uint64)))

    @cached_property
    def chain(self) -> str:
        link, index, sha256 = b"", itertools.count(), hashlib.sha256
        for batch in self.table.select(["text"]).to_batches(_ROWS_AT_ONCE):
            texts = batch.column(0).to_pylist()
            likely = pc.match_substring_regex(batch.column(0), _MAY_HOLD_EXPONENT)
            for row in pc.indices_nonzero(likely).to_pylist():
                texts[row] = _STRING_OR_EXPONENT.sub(lambda found: found[1] or b"e+", texts[row])
            for text, position in zip(texts, index, strict=False):
                link = sha256(b'[%d,"%b",%b]' % (position, link, text)).hexdigest().encode()
        return link.decode()

    def public_columns(self) -> dict[str, Any]:
        columns = {name: self.table[name] for name in FIELDS[:-1]}
        if not len(self) or self.column("tick").max() < 2**63:
            columns["tick"] = columns["tick"].cast(pa.int64())
        return columns


def _with(table: pa.Table, name: str, values: Array, valid: Array | None = None) -> pa.Table:
    return table.set_column(table.column_names.index(name), name, numbers(values, valid))


def _array_as_lines(text: bytes, name: str) -> Iterator[bytes]:
    members = open_level(validated(text, name))
    for start in range(0, len(members), _ROWS_AT_ONCE):
        own = members[start : start + _ROWS_AT_ONCE]
        yield b"".join(bytes(member).replace(b"\n", b" ") + b"\n" for member in own)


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
            lines = np.from_dlpack(batch.table["line"].chunk(0)) + line
            tables.append(_with(batch.table, "line", lines, np.full(len(lines), not is_array)))
            line += batch.line_count
            advance(batch.size)
    return EventLog(source, pa.concat_tables(tables).combine_chunks())


def read_events(path: PathLike, *, executor: Executor | None = None) -> pd.DataFrame:
    """An event log as a DataFrame, with `data` as JSON text and `other` for any further keys.

    `path` is a JSONL file or a JSON array. `executor` reads a large one in place of detlab's
    own workers.

    >>> with open("run.jsonl", "w") as log:
    ...     print('{"sequence": 0, "tick": 5, "kind": "hit", "data": {"hp": 9}}', file=log)
    >>> dl.read_events("run.jsonl")[["tick", "kind", "data"]].values.tolist()
    [[5, 'hit', '{"hp":9}']]
    """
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
