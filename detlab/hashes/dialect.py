"""How a hash file is written: its separator, header and columns, and which other lines matter."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import islice

from detlab.core.errors import InputError, did_you_mean
from detlab.core.text import ends_lines_with_cr, quoted

Span = tuple[int, int]

BLANKS = b" "
_SEPARATORS = (BLANKS, b",", b";", b":", b"\t")
_TICK_NAMES = {"tick", "ticks", "frame", "step", "turn"}
_INDEX_NAMES = {"", "unnamed: 0"}
_SNIFFED_LINES = 5000
_ENOUGH_VOTES = 40
LONGEST_DATA_LINE = 256 << 10
NARROWEST_HASH = 4
"""Fewer hex digits than this are too common in other text to be a sign of a hash."""

HASH = re.compile(rb"(-?)((?:0[xX])?)([0-9a-fA-F]{1,64})")
# A spreadsheet writes #VALUE!, #N/A or #### in place of a number: those start no comment.
IGNORED = re.compile(rb"[-=+|\s,;:\"']*(?:#(?![A-Z/0]+[!?]|N/[A0]\b|#+[,;\t])[^\r]*\s*)?")
_MAYBE_DATA = re.compile(rb"^[ \t,;\"']*-?[0-9a-fA-F].{0,%d}$" % LONGEST_DATA_LINE, re.MULTILINE)
_LONG_HEX = re.compile(rb"\A[^#]*?\b(?=\w*\d)(?:0[xX])?[0-9a-fA-F]{8,}\b")
_WORD = re.compile(rb"""#|"([^"]*)"|'([^']*)'|([^\s#]+)""")


@cache
def _cell_pattern(separator: bytes) -> re.Pattern[bytes]:
    pad = rb"[ \r]*+" if separator == b"\t" else rb"\s*+"
    cell = rb"""(?:"([^"]*+)"%b(?=%b|#|\Z)|'([^']*+)'%b(?=%b|#|\Z)|([^%b#]*+))"""
    return re.compile(pad + cell % (pad, separator, pad, separator, separator))


def cell_spans(line: bytes, separator: bytes) -> list[Span]:
    """Where each cell's text lies, without quotes, padding, comment or trailing separators."""
    spans = []
    if separator == BLANKS:
        for word in _WORD.finditer(line):
            if not word.lastindex:
                break
            spans.append(word.span(word.lastindex))
    else:
        position, pattern = 0, _cell_pattern(separator)
        while cell := pattern.match(line, position):
            spans.append(cell.span(cell.lastindex or 0))
            position = cell.end() + 1
            if line[position - 1 : position] != separator:
                break
    trimmed = []
    for start, stop in spans:
        stop = start + len(line[start:stop].rstrip())
        trimmed.append((stop - len(line[start:stop].lstrip()), stop))
    while trimmed and trimmed[-1][0] == trimmed[-1][1]:
        trimmed.pop()
    return trimmed


def cells_of(line: bytes, separator: bytes) -> list[bytes]:
    return [line[start:stop] for start, stop in cell_spans(line, separator)]


def _is_in_another_encoding(line: bytes) -> bool:
    """Whether data was appended as UTF-16 to ASCII, or as ASCII to UTF-16, which reads as CJK."""
    if b"\0" in line:
        original = line.replace(b"\0", b"") + b"\n" if line.count(b"\0") > 5 else b""
    else:
        original = b"" if line.isascii() else line.decode("utf-8", "ignore").encode("utf-16-le")
    return bool(re.search(rb"[0-9][ \t,;:]+[0-9a-fA-Fx]{4,}\r?\n", original))


@dataclass(frozen=True)
class Dialect:
    separator: bytes
    cells: int
    tick: int
    columns: tuple[int, ...]
    names: tuple[str, ...]
    base: int
    width: int = 1
    """How many digits a hash usually has."""
    header: bytes | None = None

    @cached_property
    def _tick(self) -> bytes:
        return rb"[0-9]+" if self.base == 10 else rb"(?:0[xX])?[0-9a-fA-F]+"

    @cached_property
    def leading_tick(self) -> bytes:
        """An expression for the start of a line that opens like a row. Group 1 is the tick."""
        index = rb"(?:[0-9]*[ \t,;:\"']+)?" if self.tick else b""
        return rb"[ \t\"']*%b(%b)(?![0-9A-Za-z])" % (index, self._tick)

    @cached_property
    def _parts_of_a_row(self) -> tuple[re.Pattern[bytes], ...]:
        full = rb"(?:-?(?:0[xX])?[0-9a-fA-F]{%d,}[\s,;:\"']*)" % self.width
        after_tick = rb"(?:[0-9]|\A[\s\"']*(?:0[xX])?[0-9a-fA-F]+)[\s,;:\"']+"
        return (
            re.compile(self.leading_tick),
            re.compile(rb"[0-9a-fA-F]{%d}" % self.width),
            re.compile(rb"%b%b{1,%d}+\Z" % (after_tick, full, self.cells)),
        )

    def may_be_damaged(self, line: bytes) -> bool:
        """Whether a line that is not data still starts or ends like a row."""
        starts_with_tick, hash_wide, ends_in_hashes = self._parts_of_a_row
        if _is_in_another_encoding(line := line[:LONGEST_DATA_LINE]):
            return True
        text = line.partition(b"#")[0].strip(b"\0")
        if tick := starts_with_tick.match(text):
            cells = cell_spans(text, self.separator)
            whole_cell = (
                any(stop == tick.end() for _, stop in cells[:2]) or text[tick.end() :][:1].isspace()
            )
            if (whole_cell and len(cells) <= self.cells) or hash_wide.search(text, tick.end()):
                return True
        return bool(hash_wide.search(text) and ends_in_hashes.search(text[-80 * self.cells :]))

    def fault(self, line: bytes) -> str:
        """Why a line is not data."""
        if len(line) >= LONGEST_DATA_LINE:
            return f"it is over the limit of {LONGEST_DATA_LINE >> 10} KiB for a row"
        if _is_in_another_encoding(line):
            return "the file mixes UTF-16 with ASCII, or holds zero bytes"
        cells = cells_of(line, self.separator)
        if len(cells) != self.cells:
            return f"it has {len(cells)} cells, and the data has {self.cells}"
        if not re.fullmatch(self._tick, tick := cells[self.tick]):
            is_hex = HASH.fullmatch(tick) and not tick.startswith(b"-")
            hint = "; for hex ticks, use --tick-base 16" if is_hex else ""
            return f"{quoted(tick, 40)} is not a tick{hint}"
        for column in self.columns:
            if not HASH.fullmatch(cells[column]):
                return f"{quoted(cells[column], 70)} is not a hash of 1 to 64 hex digits"
        return "its tick does not fit in 63 bits"

    def is_cut_off(self, line: bytes, shortest: Sequence[int], last_tick: int) -> bool:
        """Whether a last line with no line end is only the start of a row.

        `shortest` is each channel's least width on the other lines.
        """
        cells, final = cells_of(line, self.separator), self.cells - 1
        if not 0 < len(cells) <= self.cells:
            return False
        last = re.fullmatch(rb"[\"']?-?(?:0[xX])?([0-9a-fA-F]*)", cells[-1])
        if len(cells) <= self.tick:
            return bool(last)
        if not re.fullmatch(self._tick, tick := cells[self.tick].lstrip(b"\"'")):
            return False
        if len(cells) < self.cells:
            return bool(last) or len(cells) - 1 not in self.columns
        if self.tick == final:
            return len(tick) < 20 and int(tick, self.base) < last_tick
        if not last or final not in self.columns:
            return False
        return len(last[1]) < shortest[self.columns.index(final)] or cells[-1][:1] in b"\"'"


def positional_names(total: int) -> list[str]:
    return ["hash", *(f"hash{i}" for i in range(2, total + 1))]


def pick_channels(names: Sequence[str], wanted: Sequence[str] | None, where: str) -> list[int]:
    """The positions of the wanted names, ignoring case."""
    folded = [name.casefold() for name in names]
    for name in wanted or names:
        if name.casefold() not in folded:
            raise InputError(f"{where} has no channel {name!r}{did_you_mean(name, names)}")
        if folded.count(name.casefold()) > 1 or name.casefold() in ("", "tick"):
            raise InputError(
                f"{where}: the channel name {name!r} is empty or repeated among "
                f"{', '.join(names)}; rename it, or pick others with --channels"
            )
    return [folded.index(name.casefold()) for name in wanted or names]


def _names(line: bytes, separator: bytes) -> list[str]:
    return [cell.decode("utf-8", "replace") for cell in cells_of(line, separator)]


def _header_cells(line: bytes, separator: bytes, cells: int) -> list[str] | None:
    if separator == BLANKS and len(tabbed := _names(line, b"\t")) == cells:
        return tabbed
    names = _names(line, separator)
    if separator == BLANKS and len(names) == cells - 1 > 1 and line[:1] == b" ":
        # DataFrame.to_string leaves the cell above its index blank.
        return ["", *names] if names[0].casefold() in _TICK_NAMES else None
    return names if len(names) == cells else None


def _candidates(text: bytes, start: int = 0) -> Iterator[re.Match[bytes]]:
    return islice(_MAYBE_DATA.finditer(text, start), _SNIFFED_LINES)


def _commonest_layout(text: bytes, wanted: Sequence[str] | None) -> tuple[bytes, int, int] | None:
    """The separator and number of cells of most hash digits, and where such lines begin."""
    votes, seen = Counter[tuple[bytes, int]](), 0
    firsts: dict[tuple[bytes, int], int] = {}
    for line in _candidates(text):
        for separator in _SEPARATORS[:-1]:
            cells = cells_of(line[0], separator)
            read = cells[1:] if len(cells) > 2 and not cells[0] else cells
            if wanted:
                names = positional_names(len(cells) - 1)
                named = [c for c, name in zip(cells[1:], names, strict=False) if name in wanted]
                read = cells[:1] + named if named else read
            if len(read) > 1 and all(map(HASH.fullmatch, read)) and re.search(b"[0-9]", line[0]):
                votes[separator, len(cells)] += sum(map(len, read[1:]))
                firsts.setdefault((separator, len(cells)), line.start())
                seen += 1
        if seen >= _ENOUGH_VOTES:
            break
    if not votes:
        return None
    layout = votes.most_common(1)[0][0]
    return *layout, firsts[layout]


def _layout_by_names(text: bytes, wanted: Sequence[str]) -> tuple[bytes, int, int] | None:
    """With `--channels` the other columns may hold anything, so the header leads to the data."""
    folded = {name.casefold() for name in wanted}
    start = 0
    for line in text[: 1 << 18].split(b"\n"):
        start += len(line) + 1
        if wanted[0].casefold() in line.decode("utf-8", "replace").casefold():
            for separator in reversed(_SEPARATORS):
                names = {name.casefold() for name in _names(line, separator)}
                if folded < names:
                    return separator, len(cell_spans(line, separator)), start
    return None


def sniff(text: bytes, name: str, wanted: Sequence[str] | None, base: int) -> Dialect | None:
    """The dialect of the first data in this text, or None if it has none."""
    if ends_lines_with_cr(text):
        return None
    layout = (wanted and _layout_by_names(text, wanted)) or _commonest_layout(text, wanted)
    if not layout:
        return None
    separator, cells, start = layout
    above = reversed(text[max(start - LONGEST_DATA_LINE, 0) : start].split(b"\n"))
    # A line with a hash in it is no header, but may stand between the header and the data.
    header = next((x for x in above if not IGNORED.fullmatch(x) and not _LONG_HEX.search(x)), None)
    sample = [cells_of(line[0], separator) for line in islice(_candidates(text, start), 40)]
    sample = [row for row in sample if len(row) == cells]

    def dialect(labels: list[str] | None) -> Dialect:
        folded = [label.casefold() for label in labels or []]
        first = int(cells > 2 and bool(folded) and folded[0] in _INDEX_NAMES)
        tick = first
        if folded and folded[first] not in _TICK_NAMES:
            tick = next((i for i, label in enumerate(folded) if label in _TICK_NAMES), first)
        is_index = first and all(row[0].isdigit() or not row[0] for row in sample)
        others = [column for column in range(int(is_index), cells) if column != tick]
        names = [labels[column] for column in others] if labels else positional_names(len(others))
        picked = pick_channels(names, wanted, name)
        columns = tuple(others[position] for position in picked)
        found = (HASH.fullmatch(row[columns[-1]]) for row in sample)
        widths = Counter(len(match[3]) for match in found if match) or Counter([1])
        chosen = tuple(names[position] for position in picked)
        width = widths.most_common(1)[0][0]
        return Dialect(
            separator, cells, tick, columns, chosen, base, width, header if labels else None
        )

    labels = header and _header_cells(header, separator, cells)
    # A garbled first line is no header: left out, it is reported like any other.
    return dialect(None if not labels or _could_be_data(labels, sample) else labels)


def _could_be_data(labels: list[str], rows: list[list[bytes]]) -> bool:
    """Whether a supposed header gives a value, ends in a hash, or starts with a tick."""
    if any(re.search("=-?(?:0[xX])?[0-9a-fA-F]+$", label) for label in labels):
        return True
    last = labels[-1].encode()
    as_wide = rows and len(rows[0][-1]) == len(last) >= NARROWEST_HASH
    if as_wide and HASH.fullmatch(last) and not last.isalpha():
        return True
    if not labels[0][-1:].isdigit() or labels[0].casefold() in _INDEX_NAMES:
        return False
    return not labels[0].isidentifier() or any(HASH.fullmatch(x.encode()) for x in labels[1:])
