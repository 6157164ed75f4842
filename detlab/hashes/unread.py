"""The rule for what was not read as data: it can hide a difference only if the runs differ in it.

Each run keeps digests of its skipped lines and dropped rows, which survive a DataFrame and an
export. The lines themselves are needed only to quote them.
"""

import hashlib
import re
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from detlab.core.arrays import Array, contents, numbers
from detlab.core.errors import InputError
from detlab.hashes.block import damaged
from detlab.hashes.dialect import NARROWEST_HASH, Dialect
from detlab.hashes.origin import Origin, Quote
from detlab.hashes.stream import Stream

NOT_READ = "not read"
_HEX = "[0-9a-fA-F]"
_NAMES_A_STATE = "(?i)hash|crc|sum|state|init|start"
_MIXED = "(?:[0-9][a-fA-F]|[a-fA-F][0-9])"
_EIGHT_DIGITS_WITH_A_DECIMAL = "|".join(f"[a-fA-F]{{{i}}}[0-9]{_HEX}{{{7 - i}}}" for i in range(8))

_MIXED_WORD = (
    rf"\b(?:0[xX])?(?:{_HEX}*{_MIXED}{_HEX}{{2,}}|{_HEX}+{_MIXED}{_HEX}|{_HEX}{{2,}}{_MIXED})\b"
)


def _as_wide_as_a_hash(width: int) -> str:
    """An expression for just so many hex digits, both letters and decimal ones among them."""
    places = "|".join(f"{_HEX}{{{i}}}{_MIXED}{_HEX}{{{width - 2 - i}}}" for i in range(width - 1))
    return f"(?:^|[^0-9a-fA-F])(?:{places})[^0-9a-fA-F]"


def _matching(lines: pa.Array, expression: str) -> Array:
    flags: Array = np.from_dlpack(pc.match_substring_regex(lines, expression).cast(pa.uint8()))
    return flags.view(bool)


def _in_a_series(lines: pa.Array, suspect: Array) -> Array:
    """The lines that recur with other numbers, if one of them is suspect. A title stands once."""
    if not suspect.any():
        return suspect
    outlines = pc.replace_substring_regex(lines, f"[ -]*{_HEX}+", "0")
    forms: Array = np.from_dlpack(outlines.dictionary_encode().indices)
    series: Array = (np.bincount(forms) > 1) & (np.bincount(forms, suspect) > 0)
    return series[forms]


def weigh_skipped(stream: Stream, origin: Origin, dialect: Dialect) -> None:
    """Note in the stream what its skipped lines hold."""
    if not len(line_numbers := origin.skipped.numbers):
        return
    _refuse_torn_rows(stream, origin, dialect)
    lines, below = origin.skipped.lines(), line_numbers > origin.line_number(0)
    hash_like = below & _matching(lines, _EIGHT_DIGITS_WITH_A_DECIMAL)
    if dialect.width >= NARROWEST_HASH:
        # Titles hold dates and builds. Above tick 0, only a line that says so holds a state.
        no_title = below | (stream.ticks[0] >= stream.stride) | _matching(lines, _NAMES_A_STATE)
        hash_like |= no_title & _matching(lines, _as_wide_as_a_hash(dialect.width))
    has_digit = _matching(lines, "[0-9]")
    stream.mostly_skipped = int(np.count_nonzero(has_digit)) > origin.rows
    if not stream.mostly_skipped:  # then every line counts already
        hash_like |= _in_a_series(lines, (has_digit & ~below) | _matching(lines, _MIXED_WORD))
    origin.hash_like = np.flatnonzero(hash_like)
    stream.skipped, stream.first_skipped_line = len(lines), int(line_numbers[0])
    stream.skipped_digest = hashlib.sha256(origin.skipped.text).hexdigest()
    if len(origin.hash_like):
        text = contents(lines.take(numbers(origin.hash_like)))[0]
        stream.hash_like_digest = hashlib.sha256(text.data).hexdigest()


def _refuse_torn_rows(stream: Stream, origin: Origin, dialect: Dialect) -> None:
    """A line that starts with a tick which the run lacks is the rest of that tick's row."""
    skipped, ticks = origin.skipped, stream.ticks
    opening = rb"^%b[ \t,;:\"']+(-?(?:0[xX])?[0-9a-fA-F]{4})?.*" % dialect.leading_tick
    for found in re.finditer(opening, skipped.text, re.MULTILINE):
        if len(found[1]) > 20 or (tick := int(found[1], dialect.base)) >> 63:
            continue
        row = int(ticks.searchsorted(tick))
        if row < len(ticks) and ticks[row] == tick:
            continue
        line = int(skipped.numbers[skipped.offsets.searchsorted(found.start())])
        # Not past either end, where a line such as `20 ticks in 1.2 s` may stand.
        on_stride = 0 < row < len(ticks) and (tick - int(ticks[row - 1])) % stream.stride == 0
        if found[2] or (on_stride and _lies_before(origin, line, row)):
            why = f"no other line has tick {tick}"
            raise InputError(f"{stream.name} line {line}: {damaged(found[0], why)}")


def _lies_before(origin: Origin, line: int, row: int) -> bool:
    """Whether a line stands between this row and the one before it."""
    if origin.order is not None:
        return True  # rows in any order give a tick no place of its own
    return origin.line_number(row - 1) < line < origin.line_number(row)


def skipped_lines_differ(a: Stream, b: Stream) -> bool:
    """Whether they differ where a hash could hide."""
    telling = a.mostly_skipped or b.mostly_skipped or a.hash_like_digest != b.hash_like_digest
    return telling and a.skipped_digest != b.skipped_digest


def dropped_rows_differ(a: Stream, b: Stream) -> bool:
    """Whether they differ in rows that no rollback replaced."""
    x, y = a.dropped_digests, b.dropped_digests
    same = x == y if x.keys() == y.keys() else list(x.values()) == list(y.values())
    return not (same or (a.only_rollbacks and b.only_rollbacks))


def quote_skipped(runs: Sequence[Stream], pair: tuple[int, int]) -> Iterator[Quote]:
    """The first of two runs' skipped lines that differ, if they were read from files."""
    a, b = (runs[run] for run in pair)
    only_hash_like, sides = a.hash_like_digest != b.hash_like_digest, []
    for origin in (a.origin or Origin(), b.origin or Origin()):
        chosen = origin.hash_like if only_hash_like else np.arange(len(origin.skipped.numbers))
        sides.append((origin.skipped.numbers[chosen], origin.skipped.lines().take(numbers(chosen))))
    common = min(len(lines) for _, lines in sides)
    unequal = pc.indices_nonzero(pc.not_equal(*(lines[:common] for _, lines in sides)))
    first = unequal[0].as_py() if len(unequal) else common
    for run, (line_numbers, lines) in zip(pair, sides, strict=True):
        if first < len(lines):
            yield Quote.of(NOT_READ, run, int(line_numbers[first]), lines[first].as_py())
