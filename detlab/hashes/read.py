"""Reads hash files into streams."""

from __future__ import annotations

import itertools
import os
import re
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from detlab.core.arrays import Array, frame, run_starts, table_of
from detlab.core.errors import InputError, UsageError
from detlab.core.source import PathLike, Source
from detlab.core.text import BARE_CR, ends_lines_with_cr, quoted
from detlab.hashes.block import Block, parse_block
from detlab.hashes.dialect import IGNORED, Dialect, pick_channels, sniff
from detlab.hashes.gather import Gathered
from detlab.hashes.pattern import Pattern, compile_pattern, parse_matches
from detlab.hashes.stream import Stream
from detlab.hashes.ticks import Consecutive, ascend
from detlab.io.files import Chunk, chunk_bytes, chunks
from detlab.io.heap import keep_freed_memory
from detlab.io.workers import IN_THIS_THREAD, ordered_map, progress

if TYPE_CHECKING:
    import pandas as pd

BLOCK_BYTES = 2 << 20
_SNIFFED_BYTES = 1 << 16
_MOST_BYTES_BEFORE_DATA = 16 << 20


@dataclass(frozen=True)
class ReadOptions:
    pattern: Pattern | None = None
    base: int = 10
    repeats: str = "error"
    channels: tuple[str, ...] | None = None

    @classmethod
    def parse(
        cls,
        pattern: str | re.Pattern[str] | None,
        tick_base: int,
        repeats: str | None,
        channels: str | Sequence[str] | None,
    ) -> ReadOptions:
        if tick_base not in (10, 16):
            raise UsageError(f"--tick-base must be 10 or 16, not {tick_base!r}")
        if repeats not in (None, "error", "last"):
            raise UsageError(f"--repeats must be 'error' or 'last', not {repeats!r}")
        wanted = None
        if channels is not None:
            listed = channels.split(",") if isinstance(channels, str) else channels
            wanted = tuple(dict.fromkeys(name.strip() for name in map(str, listed) if name.strip()))
            if not wanted:
                raise UsageError("--channels names no channel")
        picker = None
        if pattern is not None:
            regex, names = compile_pattern(pattern)
            picked = tuple(names[i] for i in pick_channels(names, wanted, "--pattern"))
            picker = Pattern(regex, picked, tick_base)
        return cls(picker, tick_base, repeats or "error", wanted)

    def as_json(self) -> dict[str, Any]:
        return {
            "pattern": self.pattern and self.pattern.regex.pattern,
            "tick_base": self.base,
            "repeats": self.repeats,
            "channels": self.channels and list(self.channels),
        }


def read_hashes(
    path: PathLike,
    *,
    pattern: str | re.Pattern[str] | None = None,
    tick_base: int = 10,
    repeats: str = "error",
    channels: str | Sequence[str] | None = None,
    executor: Executor | None = None,
) -> pd.DataFrame:
    """One run as a DataFrame: `tick`, and a column of lowercase hex text for each channel."""
    options = ReadOptions.parse(pattern, tick_base, repeats, channels)
    (stream,) = read_files([Source.of(path)], options, executor)
    columns = {name: channel.text() for name, channel in stream.channels.items()}
    result = frame(table_of({"tick": stream.ticks[:]} | columns))
    # So that a cut-off file is not OK just because it went through a DataFrame.
    result.attrs["detlab"] = stream.remarks()
    if stream.cut_off_line:
        where = f"{stream.name} line {stream.cut_off_line}"
        warnings.warn(f"{where} is cut off, and was dropped", stacklevel=2)
    return result


def read_files(
    sources: Sequence[Source], options: ReadOptions, executor: Executor | None
) -> list[Stream]:
    stop = threading.Event()

    def read(source: Source) -> Stream:
        pieces = itertools.takewhile(lambda _: not stop.is_set(), chunks(source, BLOCK_BYTES))
        return read_stream(source, source.name, pieces, options, executor, advance)

    with progress("reading", sum(source.size or 0 for source in sources)) as advance:
        if options.pattern:  # regular expressions need processes
            return list(map(read, sources))
        # NumPy lets go of the interpreter lock, so a thread for each file will do.
        executor = executor or IN_THIS_THREAD
        keep_freed_memory()
        with ThreadPoolExecutor(os.cpu_count()) as threads:
            try:
                return list(threads.map(read, sources))
            finally:
                stop.set()


def read_stream(
    source: Source,
    name: str,
    pieces: Iterable[Chunk],
    options: ReadOptions,
    executor: Executor | None = None,
    advance: Callable[[int], None] = lambda size: None,
    first_line: int = 1,
) -> Stream:
    rules: Any = options.pattern
    parse: Callable[..., Block] = parse_matches
    if rules is None:
        (rules, pieces), parse = _sniffed(name, iter(pieces), options, first_line), parse_block
    gathered = Gathered(len(rules.names), source.size or 0, first_line)

    def add(block: Block) -> None:
        if block.fault:
            raise InputError(f"{name} line {gathered.next_line + block.fault[0]}: {block.fault[1]}")
        gathered.add(block)

    for block in ordered_map(parse, ((piece, rules) for piece in pieces), executor):
        add(block)
        advance(block.size)
    cut_off_line = gathered.next_line if _ends_cut_off(gathered, rules) else None
    if gathered.tail and not cut_off_line:
        add(parse(gathered.tail + b"\n", rules))
    if source.changed():
        raise InputError(f"{source.name} changed while it was read; wait until the run has ended")
    if not len(ticks := gathered.ticks):
        why = "matches --pattern" if options.pattern else "is whole data"
        raise InputError(f"{name}: no line {why}")
    stream = Stream(
        source,
        name,
        Consecutive(0, len(ticks)) if options.pattern and options.pattern.numbered else ticks,
        dict(zip(rules.names, gathered.channels, strict=True)),
        headed=isinstance(rules, Pattern) or rules.header is not None,
        skipped=gathered.skipped,
        first_skipped_line=gathered.first_skipped_line,
        cut_off_line=cut_off_line,
    )
    stream = in_tick_order(stream, options, lambda row: f"line {gathered.line_of(row)}")
    for line, tick in gathered.mentions:
        if stream.lacks(tick):
            raise InputError(
                f"{name} line {line}: this may be damaged data: it holds a hash for tick {tick}, "
                "which no other line has; --pattern reads lines that have more on them"
            )
    return stream


def _ends_cut_off(gathered: Gathered, rules: Dialect | Pattern) -> bool:
    tail = gathered.tail
    if not tail or tail.endswith(b"\0"):
        return bool(tail)
    shortest = [channel.shortest for channel in gathered.channels] or [1] * len(rules.names)
    last_tick = int(gathered.ticks[-1]) if len(gathered.ticks) else 0
    if isinstance(rules, Dialect):
        return rules.is_cut_off(tail, shortest, last_tick)
    return rules.is_cut_off(tail, gathered.last_data_line, shortest, last_tick)


def _sniffed(
    name: str, pieces: Iterator[Chunk], options: ReadOptions, first_line: int
) -> tuple[Dialect, Iterable[Chunk]]:
    head: list[bytes] = []
    size = sniffed = 0
    for piece in itertools.chain(pieces, [b""]):
        head.append(chunk_bytes(piece))
        size += len(piece)
        if not len(piece) or size - sniffed >= _SNIFFED_BYTES:
            # With what came just before, where the header may be.
            text, sniffed = b"".join(head)[max(sniffed - _SNIFFED_BYTES, 0) :], size
            if dialect := sniff(text, name, options.channels, options.base):
                return dialect, itertools.chain(filter(None, head), pieces)
            if size > _MOST_BYTES_BEFORE_DATA:
                break
    raise InputError(_why_no_data(name, b"".join(head)[:_SNIFFED_BYTES], first_line))


def _why_no_data(name: str, text: bytes, first_line: int) -> str:
    lines = [
        (i, t) for i, t in enumerate(text.split(b"\n"), first_line) if not IGNORED.fullmatch(t)
    ]
    if not lines:
        return f"{name} has no ticks: it is empty"
    if b"\0" in text:
        return f"{name} is not a hash stream: it is binary, or UTF-16 with no byte order mark"
    if text.lstrip().startswith((b'{"', b"{\n", b"{\r", b"[{", b"[\n", b"[\r")):
        return f"{name} is JSON, not a hash stream: try detlab trace, events or snapshots"
    if ends_lines_with_cr(text):
        return f"{name}: {BARE_CR}"
    number, line = next(
        (found for found in lines if found[1].lstrip(b' "')[:1].isdigit()), lines[0]
    )
    return (
        f"{name} line {number}: {quoted(line)} is not a tick followed by hex hashes, and no other "
        "line is; pick columns with --channels, or lines with --pattern"
    )


def in_tick_order(stream: Stream, options: ReadOptions, place: Callable[[int], str]) -> Stream:
    """Sort by tick, and settle repeated ticks. `place` names a row for the user."""
    if ascend(stream.ticks):
        return stream
    ticks = stream.ticks[:]
    order: Array = np.argsort(ticks, kind="stable")
    repeats = np.flatnonzero(ticks[order[1:]] == ticks[order[:-1]])
    if len(repeats) and options.repeats != "last":
        first = repeats[order[repeats + 1].argmin()]
        earlier, later = int(order[first]), int(order[first + 1])
        raise InputError(
            f"{stream.name} {place(later)}: tick {ticks[later]} is repeated from {place(earlier)}. "
            "If this is a rollback, --repeats last keeps each tick's last value; "
            "if it is two games in one log, split the file"
        )
    lasts = order[np.append(run_starts(ticks[order])[1:], len(ticks)) - 1]
    stream.ticks = ticks[lasts]
    stream.channels = {name: channel.take(lasts) for name, channel in stream.channels.items()}
    stream.repeats_dropped += len(repeats)
    return stream
