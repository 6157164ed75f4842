"""A log's text, kept compressed so that any call can be opened without the file."""

import itertools
import sys
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from detlab.core.arrays import Array, contents, run_starts, stretches
from detlab.core.errors import InputError, os_errors
from detlab.core.source import Source
from detlab.io.files import Chunk, FileRange, chunk_bytes
from detlab.traces.format.decode import line_offsets

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_FRAME_BYTES = 120_000  # so that most frames are one block of 128 KiB
_OPTION = zstd.CompressionParameter
_QUICK: dict[int, int] = {_OPTION.compression_level: 1, _OPTION.min_match: 7, _OPTION.hash_log: 11}


@dataclass
class KeptText:
    """Zstandard frames of whole lines, small enough that opening one is instant."""

    frames: list[bytes] = field(default_factory=list)
    ends: list[int] = field(default_factory=list)
    """Where each frame's text ends."""

    @classmethod
    def pack(cls, data: bytes, line_offsets: Array) -> "KeptText":
        wanted = np.arange(_FRAME_BYTES, len(data), _FRAME_BYTES)
        ends = sorted({*line_offsets[np.searchsorted(line_offsets, wanted)].tolist(), len(data)})
        compressor, view = zstd.ZstdCompressor(options=_QUICK), memoryview(data)
        spans = itertools.pairwise([0, *ends])
        return cls([compressor.compress(view[a:b], compressor.FLUSH_FRAME) for a, b in spans], ends)

    def __len__(self) -> int:
        return self.ends[-1] if self.ends else 0

    def extend(self, more: "KeptText") -> None:
        start = len(self)
        self.frames += more.frames
        self.ends += [start + end for end in more.ends]

    def unpack(self) -> bytes:
        return b"".join(map(zstd.decompress, self.frames))

    def pieces(self, size: int) -> Iterator["KeptText"]:
        """The same text, cut at line ends into pieces of about `size` bytes."""
        first = start = 0
        for stop, end in enumerate(self.ends, 1):
            if end - start >= size or stop == len(self.ends):
                yield KeptText(self.frames[first:stop], [e - start for e in self.ends[first:stop]])
                first, start = stop, end

    def stretch(self, start: int, stop: int) -> "Stretch":
        first, last = bisect_right(self.ends, start), bisect_left(self.ends, stop)
        base = self.ends[first - 1] if first else 0
        return Stretch(self.frames[first : last + 1], start - base, stop - base)

    def lines(self, offsets: Array, lengths: Array) -> list[bytes]:
        """The lines at these offsets. A length of 0 gives an empty one."""
        order = np.argsort(offsets, kind="stable")
        order = order[lengths[order] > 0]
        holders = np.searchsorted(self.ends, offsets[order], side="right")
        lines = [b""] * len(offsets)
        starts, stops = offsets.tolist(), (offsets + lengths).tolist()
        positions: Sequence[int] = order.tolist()
        for first, stop in itertools.pairwise([*run_starts(holders).tolist(), len(order)]):
            holder = int(holders[first])
            text = zstd.decompress(self.frames[holder])
            base = self.ends[holder] - len(text)
            for position in positions[first:stop]:
                lines[position] = text[starts[position] - base : stops[position] - base]
        return lines


@dataclass
class Stretch:
    """Part of a kept text, still compressed, so that it is cheap to send to a worker."""

    frames: list[bytes]
    start: int
    stop: int

    def unpack(self) -> bytes:
        return b"".join(map(zstd.decompress, self.frames))[self.start : self.stop]


@dataclass
class FileText:
    """A log's text that is left in its plain file, for a command that soon ends."""

    source: Source
    whole: FileRange

    def __len__(self) -> int:
        return len(self.whole)

    def stretch(self, start: int, stop: int) -> FileRange:
        # What has only grown still holds the same lines.
        if self.source.changed() and self.whole.path.stat().st_size <= (self.source.size or 0):
            raise InputError(f"{self.source.name} was written again after it had been read")
        return replace(self.whole, start=self.whole.start + start, size=stop - start)

    def lines(self, offsets: Array, lengths: Array) -> list[bytes]:
        path, found = self.stretch(0, len(self)).path, []
        with os_errors("read", path), path.open("rb") as stream:
            for offset, length in zip(offsets.tolist(), lengths.tolist(), strict=True):
                stream.seek(self.whole.start + offset if length else 0)
                found.append(stream.read(length))
        return found


@dataclass
class Excerpt:
    """Some lines of a stretch, which a worker cuts out for itself."""

    stretch: Stretch | FileRange
    starts: Array
    stops: Array

    def __len__(self) -> int:
        return int((self.stops - self.starts).sum())

    def unpack(self) -> bytes:
        text = text_of(self.stretch)
        if len(self) < len(text):
            text = contents(stretches(text, self.starts, self.stops))[0].tobytes()
        return text if text.endswith(b"\n") else text + b"\n"


def to_keep(
    chunk: Chunk | KeptText, data: bytes, offsets: Array, keep: bool
) -> KeptText | FileRange:
    """Without `keep`, text that can be read again from its file is not compressed."""
    if isinstance(chunk, bytes) or (keep and isinstance(chunk, FileRange)):
        return KeptText.pack(data, offsets)
    return chunk


def extended(
    text: KeptText | FileText, more: KeptText | FileRange, source: Source
) -> KeptText | FileText:
    """All of a log's chunks are of one sort, but for empty ones."""
    if isinstance(more, FileRange):
        start = text.whole if isinstance(text, FileText) else replace(more, size=0)
        return FileText(source, replace(start, size=len(start) + len(more)))
    if isinstance(text, KeptText):
        text.extend(more)
    return text


def kept(text: KeptText | FileText) -> KeptText:
    if isinstance(text, KeptText):
        return text
    data = chunk_bytes(text.whole)
    return KeptText.pack(data, line_offsets(data))


def text_of(chunk: Chunk | KeptText | Stretch | Excerpt) -> bytes:
    return chunk_bytes(chunk) if isinstance(chunk, bytes | FileRange) else chunk.unpack()
