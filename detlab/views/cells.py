"""How every renderer spells a value and colours a verdict."""

import os
from collections.abc import Sequence
from typing import Any

from detlab.core.text import clip, printable

_CELL_WIDTH = 72
_LINE_WIDTH = 600


def is_number(cell: Any) -> bool:
    return isinstance(cell, int | float) and not isinstance(cell, bool)


def cell_text(cell: Any, width: int = _CELL_WIDTH) -> str:
    if cell is None:
        return "-"
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    return clip(printable(clip(str(cell), width)), width)


def line_text(line: str) -> str:
    return cell_text(line, _LINE_WIDTH)


def tone(result: str) -> str:
    return {"OK": "good", "DIVERGED": "bad", "INVALID": "bad"}.get(result, "doubtful")


def from_the_difference(texts: Sequence[str], width: int) -> list[str]:
    """Texts that a cut to `width` would make alike, each from just before where they differ."""
    if len(set(texts)) == len({cell_text(text, width) for text in texts}):
        return list(texts)
    shared = os.path.commonprefix(list(texts))  # noqa: RUF071
    start = max(len(shared) - width // 8, 0)
    return ["\N{HORIZONTAL ELLIPSIS}" * bool(start) + text[start:][: width - 1] for text in texts]
