"""Reads hash files into streams."""

from __future__ import annotations

import os
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import TYPE_CHECKING

from detlab.core.arrays import frame, table_of
from detlab.core.source import PathLike, Source
from detlab.hashes.block import Block
from detlab.hashes.options import ReadOptions
from detlab.hashes.pattern import Regex
from detlab.hashes.reader import Reader, Rules, parse
from detlab.hashes.stream import Stream
from detlab.io.files import Chunk, chunk_bytes, chunks
from detlab.io.heap import keep_freed_memory
from detlab.io.workers import ordered_map, progress

if TYPE_CHECKING:
    import pandas as pd

BLOCK_BYTES = 1 << 20
_FILES_IN_STEP = 4
_MOST_THREADS = 8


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
    """Reads files in step, so that text which they share is parsed once."""
    keep_freed_memory()
    streams: list[Stream] = []
    with ExitStack() as stack:
        advance = stack.enter_context(progress("reading", sum(s.size or 0 for s in sources)))
        # NumPy lets go of the interpreter lock, so threads will do. A pattern needs processes.
        if executor is None and not options.pattern:
            executor = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS))
            stack.callback(executor.shutdown, cancel_futures=True)
        for start in range(0, len(sources), _FILES_IN_STEP):
            readers = [
                Reader(s, s.name, stack.enter_context(closing(chunks(s, BLOCK_BYTES))), options)
                for s in sources[start : start + _FILES_IN_STEP]
            ]
            _read_in_step(readers, executor, advance)
            streams += [reader.finish() for reader in readers]
    return streams


@dataclass
class _Step:
    """The next chunk of each file, or None where it has ended."""

    chunks: list[Chunk | None]

    def __len__(self) -> int:
        return sum(map(len, filter(None, self.chunks)))


def _read_in_step(
    readers: Sequence[Reader], executor: Executor | None, advance: Callable[[int], None]
) -> None:
    waiting = deque[_Step]()

    def tasks() -> Iterator[tuple[_Step, list[Rules]]]:
        while True:
            step = _Step(list(unpackers.map(lambda reader: next(reader.pieces, None), readers)))
            if all(chunk is None for chunk in step.chunks):
                return
            waiting.append(step)
            yield step, [reader.rules for reader in readers]

    with (
        ThreadPoolExecutor(len(readers)) as unpackers,
        closing(ordered_map(_parse_step, tasks(), executor)) as parsed,
    ):
        for blocks in parsed:
            step = waiting.popleft()
            for reader, block, chunk in zip(readers, blocks, step.chunks, strict=True):
                if block and chunk:
                    reader.add(block, chunk)
            advance(len(step))


def _parse_step(step: _Step, rules: Sequence[Rules]) -> list[Block | None]:
    jobs = [(chunk_bytes(c or b""), own) for c, own in zip(step.chunks, rules, strict=True)]
    blocks: list[Block | None] = []
    for position, (text, own) in enumerate(jobs):
        twin = jobs.index((text, own))
        blocks.append(blocks[twin] if twin < position else parse(text, own) if text else None)
    return blocks
