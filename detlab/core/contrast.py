"""How every view shows two values that differ: the differing part is marked, and never cut."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from os.path import commonprefix
from typing import Any

from detlab.core.text import printable

SIDES = {("orig", "ours"), ("original", "ours"), ("a", "b"), ("A", "B"), ("hash", "against")}
"""The names of two columns that hold the two sides of a difference."""

_WORD = re.compile(r"-?\w+(?:\.\d\w*)?(?:(?<=\de)[-+]\d+)?|\s+|.", re.DOTALL)
_LONG_WORD = 12
_MOST_ALIGNED = 2000
_ELLIPSIS = "\N{HORIZONTAL ELLIPSIS}"
_JSON_TYPES = {
    "string": '".*',
    "null": "null",
    "bool": "true|false",
    "object": r"(object|\{).*",
    "array": r"(array|\[).*",
    "int": r"-?\d+",
}


@dataclass(frozen=True)
class Marked:
    """Printable text, in pieces that are in turn unmarked and marked. It may stand as a cell."""

    pieces: Sequence[str]

    def __str__(self) -> str:
        return "".join(self.pieces)


def _shared_ends(a: str, b: str) -> tuple[int, int]:
    head = len(commonprefix([a, b]))  # noqa: RUF071
    return head, len(commonprefix([a[head:][::-1], b[head:][::-1]]))  # noqa: RUF071


def _stretches(a: str, b: str) -> Iterator[tuple[str, str]]:
    """Both texts, cut into stretches that are equal or that differ. Short words stay whole."""
    pairs = [(a, b)]
    if max(len(a), len(b)) <= _MOST_ALIGNED:
        x, y = _WORD.findall(a), _WORD.findall(b)
        if len(x) == len(y):
            pairs = list(zip(x, y, strict=True))
        else:
            steps = SequenceMatcher(None, x, y).get_opcodes()
            pairs = [("".join(x[i:j]), "".join(y[k:m])) for _, i, j, k, m in steps]
    for p, q in pairs:
        head, tail = _shared_ends(p, q) if max(len(p), len(q)) > _LONG_WORD else (0, 0)
        yield p[:head], q[:head]
        yield p[head : len(p) - tail], q[head : len(q) - tail]
        yield p[len(p) - tail :], q[len(q) - tail :]


def _shortened(pieces: list[str], width: int, escape: Callable[[str], str]) -> Marked:
    """What both sides share goes first, and then the end."""
    near, room, last, shown = width // 4, width, len(pieces) - 1, []
    too_long = last and sum(map(len, pieces)) > width
    for position, piece in enumerate(pieces):
        head, tail = near * (position > 0), near * (position < last)
        if too_long and position % 2 == 0 and len(piece) > head + tail + 1:
            piece = piece[:head] + _ELLIPSIS + piece[len(piece) - tail :]
        shown.append((escape if position % 2 else printable)(piece[:room]))
        if (room := room - len(piece)) < 0:
            shown[-1] += _ELLIPSIS
            break
    return Marked(shown)


def _spelled_out(text: str) -> str:
    return text.encode("unicode_escape").decode()


def contrast(a: str, b: str, width: int, *, quote: bool = True) -> tuple[Marked, Marked]:
    """Two texts in about `width` characters each. With `quote`, no blank at an end goes unseen."""
    if quote and any(not text or text != text.strip() for text in (a, b)):
        a, b = f'"{a}"', f'"{b}"'
    sides, alike = ([""], [""]), True
    for p, q in _stretches(a, b):
        differs = p != q
        if differs and alike:
            alike = len({unicodedata.normalize("NFKC", printable(t[:width])) for t in (p, q)}) == 1
        for pieces, text in zip(sides, (p, q), strict=True):
            if (p or q) and differs == len(pieces) % 2:
                pieces.append("")
            pieces[-1] += text
    escape = _spelled_out if alike else printable
    x, y = (_shortened(own + [""] * (1 - len(own) % 2), width, escape) for own in sides)
    return x, y


def contrasted(header: Sequence[str], row: Sequence[Any], width: int) -> list[Any]:
    """The row, with its two sides marked where they are texts that differ."""
    cells = list(row)
    for i in range(len(header) - 1):
        a, b = cells[i : i + 2]
        if (header[i], header[i + 1]) in SIDES and type(a) is type(b) is str and a != b:
            cells[i : i + 2] = contrast(a, b, width)
    return cells


def as_a_and_b(header: Sequence[str]) -> list[str]:
    """For inputs of which neither is the original."""
    return [{"orig": "A", "ours": "B"}.get(name, name) for name in header]


def _json_type(text: str | None) -> str:
    named = (name for name, form in _JSON_TYPES.items() if re.fullmatch(form, text or "", re.S))
    return next(named, "float")


def why_text(diff: Mapping[str, Any]) -> str:
    """A diff's `why`. A difference of type names both: in its `detail`, or else as JSON shows."""
    if diff["why"] != "type":
        return str(diff["why"])
    types = diff.get("detail") or " against ".join(_json_type(diff[s]) for s in ("orig", "ours"))
    return f"type: {types}"
