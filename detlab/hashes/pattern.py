"""Picks hash lines out of any log with the user's regular expression."""

import re
import string
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress

import numpy as np

from detlab.core.errors import UsageError
from detlab.core.text import quoted
from detlab.hashes.block import Block, parse_cells
from detlab.hashes.dialect import pick_channels
from detlab.io.files import Chunk, chunk_bytes

Regex = str | re.Pattern[str]

_SHAPE = str.maketrans(string.hexdigits, "0" * len(string.hexdigits))
_WORD_GOES_ON = re.compile(r"(?<=[^\W_])[^\W_]|(?<=\d)\.\d|(?<=\d\.)\d")
_SIGNED = re.compile(r"(?<!\w)-(?:0[xX])?\Z")


@dataclass(frozen=True)
class Pattern:
    regex: re.Pattern[str]
    names: tuple[str, ...]
    base: int

    @property
    def numbered(self) -> bool:
        """Set when matches are numbered from 0, for want of a tick."""
        return "tick" not in self.regex.groupindex

    def is_cut_off(
        self, line: bytes, previous: bytes, shortest: Sequence[int], last_tick: int
    ) -> bool:
        """Whether a last line with no line end is only the start of one like `previous`."""
        text, model = line.decode("utf-8", "replace"), previous.decode("utf-8", "replace")
        if found := self.regex.search(text):
            if found.lastgroup == "tick" and found.end("tick") == len(text):
                with suppress(ValueError):
                    return int(found["tick"], self.base) < last_tick
            last = max(self.names, key=self.regex.groupindex.__getitem__)
            digits = (found[last] or "").lower().removeprefix("-").removeprefix("0x")
            return len(digits) < shortest[self.names.index(last)]
        if not (earlier := self.regex.search(model)):
            return False
        start, shape = earlier.start(), _outline(text)
        return len(shape) > len(_outline(model[:start])) and _outline(model).startswith(shape)


def _outline(text: str) -> str:
    return re.sub("[0-9a-fA-F]+", "0", text)


def compiled(expression: Regex, flag: str) -> re.Pattern[str]:
    try:
        regex = re.compile(expression)
        regex.search("")  # refuses an expression for bytes
    except (re.error, TypeError, OverflowError) as error:
        raise UsageError(f"{flag} is not a regular expression: {error}") from None
    return regex


def compile_pattern(pattern: Regex, wanted: Sequence[str] | None, base: int) -> Pattern:
    regex = compiled(pattern, "--pattern")
    names = [name for name in regex.groupindex if name != "tick"]
    if not names:
        raise UsageError(
            r"--pattern needs a named group for each channel, as in 'f=(?P<tick>\d+) (?P<crc>\w+)'"
        )
    return Pattern(regex, tuple(names[i] for i in pick_channels(names, wanted, "--pattern")), base)


def _repeated_group(found: re.Match[str], pattern: Pattern) -> str | None:
    """The name of a group that matched several times, of which it keeps only the last."""
    for name in pattern.names:
        group, unless_seen = f"(?P<{name}>", f"(?({pattern.regex.groupindex[name]})(?!))"
        once = pattern.regex.pattern.replace(group, unless_seen + group + unless_seen)
        with suppress(re.error):  # as inside a lookbehind, where nothing can repeat
            again = re.search(once, found.string, pattern.regex.flags)
            if not again or again.span(name) != found.span(name):
                return name
    return None


def _partial_capture(found: re.Match[str], pattern: Pattern) -> str | None:
    """The name of a group that took only part of a value, which could hide a difference."""
    line = found.string
    groups = [name for name in ("tick", *pattern.names) if name in pattern.regex.groupindex]
    if _WORD_GOES_ON.match(line, found.end()):
        return max(groups, key=found.end)

    def left_to_a_wildcard(position: int) -> bool:
        if position < 0 or line[position : position + 1] not in set(string.hexdigits + "xX."):
            return False
        if any(start <= position < stop for start, stop in found.regs[1:]):
            return False
        # Literal text, such as the c of `crc(?P<crc>...)`, stops matching when it is changed.
        other = "2" if line[position] == "1" else "1"
        again = pattern.regex.search(f"{line[:position]}{other}{line[position + 1 :]}")
        return bool(again and again.span() == found.span())

    for name in groups:
        start, stop = found.span(name)
        after_prefix = line[max(start - 2, 0) : start].lower() == "0x"
        inside = start > 0 and _WORD_GOES_ON.match(line, start) and not after_prefix
        if inside and (start == found.start() or left_to_a_wildcard(start - 1)):
            return name
        sign = _SIGNED.search(line, max(start - 4, 0), start)
        if name != "tick" and sign and sign.start() < found.start():
            return name
        if _WORD_GOES_ON.match(line, stop) and left_to_a_wildcard(stop):
            return name
    return None


def parse_matches(chunk: Chunk, pattern: Pattern) -> Block:
    whole = chunk_bytes(chunk)
    end = whole.rfind(b"\n") + 1
    text = whole[:end].decode("utf-8", "replace").replace("\r\n", "\n")
    results = list(map(pattern.regex.search, text.split("\n")[:-1]))
    lines = np.flatnonzero(np.fromiter(map(bool, results), bool, len(results)))
    matches = list(filter(None, results))
    shapes = text.translate(_SHAPE).split("\n")
    template = ("0" if pattern.numbered else "%s") + ",%s" * len(pattern.names) + "\n"
    groups = ("tick", *pattern.names)[pattern.numbered :]
    rows = [template % found.group(*groups) for found in matches]
    block = parse_cells("".join(rows).encode("utf-8", "replace"), pattern.names, pattern.base)
    # Lines that look alike and match alike are checked once.
    outlines = map(shapes.__getitem__, lines.tolist())
    alike = list(zip(outlines, map(len, rows), map(re.Match.end, matches), strict=True))
    firsts = dict(zip(reversed(alike), reversed(range(len(alike))), strict=True))
    for position in sorted(firsts.values()):
        found, line = matches[position], quoted(matches[position].string)
        if absent := [name for name in groups if found[name] is None]:
            why = f"the group {absent[0]!r} of --pattern takes no part in {line}"
        elif name := _partial_capture(found, pattern) or _repeated_group(found, pattern):
            why = f"--pattern takes only part of a value: {quoted(found[name])} of {line}"
        elif pattern.regex.search(found.string, max(found.end(), found.start() + 1)):
            why = f"--pattern matches twice in {line}; were two lines run together?"
        else:
            continue
        block.fault = position, why
        break
    if block.fault:
        block.fault = int(lines[block.fault[0]]), block.fault[1]
    block.lines, block.line_count = lines, len(results)
    block.unmatched = len(results) - len(lines)
    block.size, block.tail = len(whole), whole[end:]
    block.last_data_line = matches[-1].string.encode("utf-8", "replace") if matches else b""
    return block


class Skipper:
    """Empties the lines that `--skip` matches, which keeps the numbers of the others."""

    def __init__(self, expressions: Sequence[re.Pattern[str]]) -> None:
        self._expressions, self.count = expressions, 0

    def __call__(self, chunk: Chunk) -> Chunk:
        if not self._expressions:
            return chunk
        text = chunk_bytes(chunk).decode("utf-8", "surrogateescape")
        lines, matched = text.replace("\r\n", "\n").split("\n"), set[int]()
        for regex in self._expressions:
            matched.update(compress(range(len(lines)), map(regex.search, lines)))
        for number in matched:
            self.count += bool(lines[number])
            lines[number] = ""
        return "\n".join(lines).encode("utf-8", "surrogateescape") if matched else chunk
