"""The strict scenario contract of `detlab check`: `<tick> <16 hex digits>`, from tick 0 by ones."""

import re
from collections.abc import Iterator
from typing import IO

from detlab.core.errors import InputError
from detlab.core.text import quoted

MAX_TICKS = 65536
MAX_LINE_BYTES = 64
MAX_BASELINE_BYTES = 8 << 20

_LINE = re.compile(rb"(0|[1-9][0-9]*) ([0-9a-f]{16})")


def bounded_lines(stream: IO[bytes]) -> Iterator[bytes]:
    """Never holds much more of a line than the contract allows."""
    return iter(lambda: stream.readline(MAX_LINE_BYTES + 3), b"")


def checked_hashes(lines: Iterator[bytes], label: str) -> list[str]:
    hashes: list[str] = []
    for number, raw in enumerate(lines, 1):
        line = raw.removesuffix(b"\n").removesuffix(b"\r")
        if len(line) > MAX_LINE_BYTES:
            raise InputError(
                f"{label}: unbounded output: line {number} is over {MAX_LINE_BYTES} bytes"
            )
        if number > MAX_TICKS:
            raise InputError(f"{label}: unbounded output: more than {MAX_TICKS} ticks")
        if not (found := _LINE.fullmatch(line)):
            expected = "expected '<tick> <16 lowercase hex digits>'"
            raise InputError(f"{label}: malformed line {number}: {quoted(line)}; {expected}")
        if int(found[1]) != len(hashes):
            raise InputError(
                f"{label}: tick sequence violation at line {number}: "
                f"expected tick {len(hashes)}, found {int(found[1])}"
            )
        hashes.append(found[2].decode())
    if not hashes:
        raise InputError(f"{label}: no ticks emitted")
    return hashes


def first_difference(a: list[str], b: list[str]) -> tuple[int, str, str] | None:
    """The tick, and how the report shows each run there."""
    for tick, (x, y) in enumerate(zip(a, b, strict=False)):
        if x != y:
            return tick, f"{tick} {x}", f"{tick} {y}"
    if len(a) == len(b):
        return None
    return min(len(a), len(b)), f"stream ends: {len(a)} ticks", f"stream ends: {len(b)} ticks"
