"""Turns a file, however it was compressed or encoded, into UTF-8 chunks of whole lines."""

import codecs
import io
import itertools
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from detlab.core.errors import InputError, os_errors
from detlab.core.source import PathLike, Source

MAX_LINE_BYTES = 128 << 20
MAX_EXPANSION = 300
EXPANSION_FLOOR_BYTES = 1 << 30
_HEAD_BYTES = 1 << 16
_PIECE_BYTES = 1 << 13


class CutOffError(InputError):
    """A compressed or UTF-16 file broke off. What came before has been delivered."""


@dataclass(frozen=True)
class FileRange:
    """Lines of a plain UTF-8 file, which a worker reads for itself."""

    path: Path
    start: int
    size: int

    def __len__(self) -> int:
        return self.size


Chunk = FileRange | bytes


def chunk_bytes(chunk: Chunk) -> bytes:
    if isinstance(chunk, bytes):
        return chunk
    # Not mmap: a mapped file that the game truncates would kill the process.
    with os_errors("read", chunk.path), chunk.path.open("rb") as stream:
        stream.seek(chunk.start)
        data = stream.read(chunk.size)
    if len(data) < chunk.size:
        raise InputError(f"{chunk.path.name} was truncated while it was being read")
    return data


def chunks(source: Source, size: int, *, max_line: int | None = None) -> Generator[Chunk]:
    """Cut a file at line ends into chunks of about `size` bytes."""
    import webencodings  # here, because workers never need them
    from xopen import xopen

    assert source.path is not None
    max_line = max_line or MAX_LINE_BYTES
    with (
        os_errors("read", source.name),
        _WatchedFile(io.FileIO(source.path)) as file,
        xopen(file, "rb", threads=0) as stream,
    ):
        pieces = _pieces(source, stream, file)
        head = next(pieces, b"")
        encoding = webencodings.decode(head[:4], "utf-8")[1]
        if encoding.name != "utf-8":
            utf8 = _transcoded(source, itertools.chain([head], pieces))
            yield from _whole_lines(source, utf8, size, max_line)
            return
        text = head.removeprefix(codecs.BOM_UTF8)
        if stream is file and file.seekable():
            yield from _ranges(source, stream, len(head) - len(text), size, max_line)
        else:
            yield from _whole_lines(source, itertools.chain([text], pieces), size, max_line)


def read_all(source: Source, limit: int) -> bytes:
    """A whole document of at most `limit` bytes."""
    return joined_text(source, chunks(source, limit, max_line=limit), limit)


def head_of(path: PathLike) -> bytes:
    """The first whole lines of a file, by which to tell what it holds."""
    pieces = chunks(Source.of(path), _HEAD_BYTES, max_line=1 << 31)
    with closing(pieces), suppress(CutOffError):
        return chunk_bytes(next(pieces, b""))
    return b""


def joined_text(source: Source, pieces: Iterable[Chunk], limit: int) -> bytes:
    parts, total = [], 0
    for chunk in pieces:
        total += len(chunk)
        if total > limit:
            raise InputError(f"{source.name} is over the limit of {limit >> 20:,} MiB")
        parts.append(chunk_bytes(chunk))
    return b"".join(parts)


class _WatchedFile(io.BufferedReader):
    """Tells whether a decompressor stopped before it had seen the end of the file.

    Those of xz and bzip2 do so, without an error, at a later stream that is damaged.
    """

    stopped_early = False

    def read(self, size: int | None = -1, /) -> bytes:
        data = super().read(size)
        self.stopped_early = bool(data)
        return data


def _pieces(source: Source, stream: Any, file: _WatchedFile) -> Iterator[bytes]:
    limit = max(EXPANSION_FLOOR_BYTES, MAX_EXPANSION * (source.size or 0))
    total = 0
    while True:
        try:
            # A decompressor that fails drops the piece that it was filling, with a crash's last
            # records. So a piece is at most a thousandth of what came before.
            piece = stream.read1(min(4 + total // 1000, _PIECE_BYTES))
        except Exception as error:  # each decompressor has its own class of error
            raise CutOffError(f"{source.name} is cut off or damaged: {error}") from None
        if not piece and file.stopped_early:
            raise CutOffError(f"{source.name} is cut off or damaged: its last part is unreadable")
        if not piece:
            return
        total += len(piece)
        if total > limit and source.size:
            raise InputError(
                f"{source.name} expands to more than {limit >> 20:,} MiB, over {MAX_EXPANSION} "
                "times its size; if that is real, decompress it first"
            )
        yield piece


def _transcoded(source: Source, pieces: Iterator[bytes]) -> Iterator[bytes]:
    import webencodings

    try:
        for text in webencodings.iter_decode(pieces, "utf-8", "surrogatepass")[0]:
            yield text.encode("utf-8", "surrogatepass")
    except UnicodeDecodeError as error:
        raise CutOffError(f"{source.name} is cut off or damaged: {error.reason}") from None


def _too_long(source: Source, position: int, limit: int) -> InputError:
    return InputError(
        f"{source.name}: the line at byte {position:,} is over the limit of {limit >> 20:,} MiB"
    )


def _ranges(
    source: Source, stream: IO[bytes], start: int, size: int, max_line: int
) -> Iterator[FileRange]:
    assert source.path is not None and source.size is not None
    while start < source.size:
        stop = min(start + size, source.size)
        if stop < source.size:
            stream.seek(stop)
            rest = len(stream.readline(max_line + 1))
            if rest > max_line:
                raise _too_long(source, stop, max_line)
            stop = min(stop + rest, source.size)
        yield FileRange(source.path, start, stop - start)
        start = stop


def _whole_lines(
    source: Source, pieces: Iterator[bytes], size: int, max_line: int
) -> Iterator[bytes]:
    pending, position, whole = bytearray(), 0, 0
    try:
        for piece in pieces:
            if (newline := piece.rfind(b"\n")) >= 0:
                whole = len(pending) + newline + 1
            pending += piece
            if len(pending) - whole > max_line:
                raise _too_long(source, position + whole, max_line)
            if whole >= size:
                yield bytes(memoryview(pending)[:whole])
                pending, position, whole = pending[whole:], position + whole, 0
    except CutOffError:
        if pending:
            yield bytes(pending)
        raise
    if pending:
        yield bytes(pending)
