"""Reads hash files into streams."""

from __future__ import annotations

import itertools
import os
import re
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from detlab.core.arrays import frame, table_of
from detlab.core.errors import InputError, UsageError
from detlab.core.source import PathLike, Source
from detlab.core.text import BARE_CR, ends_lines_with_cr, quoted
from detlab.hashes.block import DIFF_WOULD_TAKE_IT, Block, parse_block
from detlab.hashes.dialect import IGNORED, Dialect, pick_channels, sniff
from detlab.hashes.gather import Gathered
from detlab.hashes.pattern import Pattern, Regex, Skipper, compile_pattern, compiled, parse_matches
from detlab.hashes.repeats import in_tick_order
from detlab.hashes.stream import Stream
from detlab.hashes.ticks import Consecutive
from detlab.hashes.unread import weigh_skipped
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
    skip: tuple[re.Pattern[str], ...] = ()

    @classmethod
    def parse(
        cls,
        pattern: Regex | None,
        tick_base: int,
        repeats: str | None,
        channels: str | Sequence[str] | None,
        skip: Regex | Sequence[Regex] | None,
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
        every: Any = skip if isinstance(skip, list | tuple) else [] if skip is None else [skip]
        skipped = tuple(compiled(expression, "--skip") for expression in every)
        return cls(picker, tick_base, repeats or "error", wanted, skipped)

    def as_json(self) -> dict[str, Any]:
        return {
            "pattern": self.pattern and self.pattern.regex.pattern,
            "tick_base": self.base,
            "repeats": self.repeats,
            "channels": self.channels and list(self.channels),
            "skip": [regex.pattern for regex in self.skip],
        }


def read_hashes(
    path: PathLike,
    *,
    pattern: Regex | None = None,
    tick_base: int = 10,
    repeats: str = "error",
    channels: str | Sequence[str] | None = None,
    skip: Regex | Sequence[Regex] | None = None,
    executor: Executor | None = None,
) -> pd.DataFrame:
    """Read the hash stream at `path` as a DataFrame: `tick`, and hex text for each channel.

    `pattern`, `tick_base`, `repeats`, `channels`, `skip` and `executor` are as in `compare_hashes`.
    The frame remembers what could not be read, so comparing it gives the same result as the file.

    >>> dl.read_hashes(dl.demo_data() / "port.txt", channels="rng").head(2)
       tick               rng
    0     0  000000001a01f302
    1     1  000000000fb34dbd
    """
    options = ReadOptions.parse(pattern, tick_base, repeats, channels, skip)
    (stream,) = read_files([Source.of(path)], options, executor)
    columns = {name: channel.text() for name, channel in stream.channels.items()}
    result = frame(table_of({"tick": stream.ticks[:]} | columns))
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
    pieces = map(skipper := Skipper(options.skip), pieces)
    if rules is None:
        (rules, pieces), parse = _sniffed(name, iter(pieces), options, first_line), parse_block
    gathered = Gathered(len(rules.names), source.size or 0, first_line)

    waiting = deque[Chunk]()

    def tasks() -> Iterator[tuple[Chunk, Any]]:
        for piece in pieces:
            waiting.append(piece)
            yield piece, rules

    def add(block: Block, chunk: Chunk) -> None:
        if block.fault:
            raise InputError(f"{name} line {gathered.next_line + block.fault[0]}: {block.fault[1]}")
        gathered.add(block, chunk)

    for block in ordered_map(parse, tasks(), executor):
        add(block, waiting.popleft())
        advance(block.size)
    cut_off_line = gathered.next_line if _ends_cut_off(gathered, rules) else None
    if gathered.tail and not cut_off_line:
        add(parse(gathered.tail + b"\n", rules), gathered.tail)
    if source.changed():
        raise InputError(f"{source.name} changed while it was read; wait until the run has ended")
    if not len(ticks := gathered.ticks):
        why = "matches --pattern" if options.pattern else "is whole data"
        raise InputError(f"{name}: no line {why}; {DIFF_WOULD_TAKE_IT}")
    stream = Stream(
        source,
        name,
        Consecutive(0, len(ticks)) if options.pattern and options.pattern.numbered else ticks,
        dict(zip(rules.names, gathered.channels, strict=True)),
        gathered.origin,
        headed=isinstance(rules, Pattern) or rules.header is not None,
        cut_off_line=cut_off_line,
        # A pattern does not match the lines that --skip emptied.
        left_out=gathered.unmatched or skipper.count,
    )
    in_tick_order(stream, options.repeats, lambda row: f"line {gathered.origin.line_number(row)}")
    if isinstance(rules, Dialect):
        weigh_skipped(stream, gathered.origin, rules)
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
        return f"{name} is JSON, not a hash stream: detlab diff picks the comparison that suits it"
    if ends_lines_with_cr(text):
        return f"{name}: {BARE_CR}"
    number, line = next(
        (found for found in lines if found[1].lstrip(b' "')[:1].isdigit()), lines[0]
    )
    return (
        f"{name} line {number}: {quoted(line)} is not a tick followed by hex hashes, and no other "
        f"line is; pick columns with --channels, or lines with --pattern; {DIFF_WOULD_TAKE_IT}"
    )
