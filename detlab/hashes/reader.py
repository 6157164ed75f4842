"""Turns the text of one run into a stream, block by block."""

import itertools
from collections.abc import Iterable, Iterator

from detlab.core.errors import InputError
from detlab.core.source import Source
from detlab.core.text import BARE_CR, ends_lines_with_cr, quoted
from detlab.hashes.block import DIFF_WOULD_TAKE_IT, Block, parse_block
from detlab.hashes.dialect import IGNORED, Dialect, sniff
from detlab.hashes.gather import Gathered
from detlab.hashes.options import ReadOptions
from detlab.hashes.pattern import Pattern, Skipper, parse_matches
from detlab.hashes.repeats import in_tick_order
from detlab.hashes.stream import Stream
from detlab.hashes.ticks import Consecutive
from detlab.hashes.unread import weigh_skipped
from detlab.io.files import Chunk, chunk_bytes

Rules = Dialect | Pattern

_SNIFFED_BYTES = 1 << 16
_MOST_BYTES_BEFORE_DATA = 16 << 20


def parse(chunk: Chunk, rules: Rules) -> Block:
    return parse_block(chunk, rules) if isinstance(rules, Dialect) else parse_matches(chunk, rules)


class Reader:
    """Its user parses each of `pieces` under `rules`, adds the blocks in order, and finishes."""

    def __init__(
        self,
        source: Source,
        name: str,
        pieces: Iterable[Chunk],
        options: ReadOptions,
        first_line: int = 1,
    ) -> None:
        self._source, self._name, self._options = source, name, options
        self._skipper = Skipper(options.skip)
        self.pieces: Iterator[Chunk] = map(self._skipper, pieces)
        self.rules: Rules
        if options.pattern:
            self.rules = options.pattern
        else:
            self.rules, self.pieces = _sniffed(name, self.pieces, options, first_line)
        self._gathered = Gathered(len(self.rules.names), source.size or 0, first_line)

    def read(self) -> Stream:
        """All of it, in this thread."""
        for piece in self.pieces:
            self.add(parse(piece, self.rules), piece)
        return self.finish()

    def add(self, block: Block, chunk: Chunk) -> None:
        if block.fault:
            line = self._gathered.next_line + block.fault[0]
            raise InputError(f"{self._name} line {line}: {block.fault[1]}")
        self._gathered.add(block, chunk)

    def finish(self) -> Stream:
        gathered, rules, source = self._gathered, self.rules, self._source
        cut_off_line = gathered.next_line if self._ends_cut_off() else None
        if gathered.tail and not cut_off_line:
            self.add(parse(gathered.tail + b"\n", rules), gathered.tail)
        if source.changed():
            raise InputError(f"{source.name} changed while it was read; wait until the run ends")
        if not len(ticks := gathered.ticks):
            why = "matches --pattern" if isinstance(rules, Pattern) else "is whole data"
            raise InputError(f"{self._name}: no line {why}; {DIFF_WOULD_TAKE_IT}")
        stream = Stream(
            source,
            self._name,
            Consecutive(0, len(ticks)) if isinstance(rules, Pattern) and rules.numbered else ticks,
            dict(zip(rules.names, gathered.channels, strict=True)),
            origin := gathered.origin,
            headed=isinstance(rules, Pattern) or rules.header is not None,
            cut_off_line=cut_off_line,
            comments_digest=origin.comments_digest,
            # A pattern does not match the lines that --skip emptied.
            left_out=gathered.unmatched or self._skipper.count,
        )
        in_tick_order(stream, self._options.repeats, lambda row: f"line {origin.line_number(row)}")
        if isinstance(rules, Dialect):
            weigh_skipped(stream, origin, rules)
        return stream

    def _ends_cut_off(self) -> bool:
        gathered, rules, tail = self._gathered, self.rules, self._gathered.tail
        if not tail or tail.endswith(b"\0"):
            return bool(tail)
        shortest = [channel.shortest for channel in gathered.channels] or [1] * len(rules.names)
        last_tick = int(gathered.ticks[-1]) if len(gathered.ticks) else 0
        if isinstance(rules, Dialect):
            return rules.is_cut_off(tail, shortest, last_tick)
        return rules.is_cut_off(tail, gathered.last_data_line, shortest, last_tick)


def _sniffed(
    name: str, pieces: Iterator[Chunk], options: ReadOptions, first_line: int
) -> tuple[Dialect, Iterator[Chunk]]:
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
    name += " without the lines that --skip matches" * bool(options.skip)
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
