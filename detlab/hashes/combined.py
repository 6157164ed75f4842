"""The combined file that `detlab check --run-a --run-b` prints: two runs between markers."""

import re
from typing import NamedTuple

from detlab.core.errors import InputError
from detlab.core.text import quoted

MAX_COMBINED_BYTES = 1 << 30
RUNS = ("A", "B")

# Not tied to the start of a line: a run's last line end is optional.
_MARKER = re.compile(rb"@@DETCHK-RUN-[^\n]*")


class Section(NamedTuple):
    name: str
    text: bytes
    first_line: int


def begin_marker(run: str) -> str:
    return f"@@DETCHK-RUN-{run}-BEGIN@@"


def end_marker(run: str, code: object) -> str:
    return f"@@DETCHK-RUN-{run}-END {code}@@"


def split_combined(text: bytes, name: str) -> list[Section]:
    markers, sections = _MARKER.finditer(text), []

    def line_of(marker: re.Match[bytes]) -> int:
        return text.count(b"\n", 0, marker.start()) + 1

    def expect(wanted: str) -> tuple[re.Match[bytes], re.Match[bytes]]:
        if (marker := next(markers, None)) is None:
            raise InputError(f"{name}: the marker {wanted} is missing; did the run finish?")
        pattern = wanted.replace("<code>", r"(-?\d{1,20})").encode()
        if not (found := re.fullmatch(pattern, marker[0].rstrip())):
            where = f"{name} line {line_of(marker)}"
            raise InputError(f"{where}: expected the marker {wanted}, found {quoted(marker[0])}")
        return marker, found

    for run in RUNS:
        label = f"run-{run.lower()}"
        (begin, _), (end, found) = expect(begin_marker(run)), expect(end_marker(run, "<code>"))
        if code := int(found[1]):
            raise InputError(
                f"{name} line {line_of(end)}: scenario {label}: "
                f"scenario process exited with code {code}"
            )
        sections.append(Section(label, text[begin.end() + 1 : end.start()], line_of(begin) + 1))
    if extra := next(markers, None):
        raise InputError(f"{name} line {line_of(extra)}: a marker follows the end of run B")
    return sections
