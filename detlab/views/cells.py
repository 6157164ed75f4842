"""How every renderer spells a value and colours a verdict."""

import re
from collections import defaultdict
from collections.abc import Sequence
from os.path import commonprefix
from typing import Any

from detlab.core.contrast import Marked, contrasted
from detlab.core.summary import Section
from detlab.core.text import clip, count, distinct, printable

CELL_WIDTH = 72
_LINE_WIDTH = 6000
_LONGEST_WORD = 300


def is_number(cell: Any) -> bool:
    return isinstance(cell, int | float) and not isinstance(cell, bool)


def cell_text(cell: Any, width: int = CELL_WIDTH) -> str:
    if cell is None:
        return "-"
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    if isinstance(cell, Marked):
        return str(cell)
    return clip(printable(clip(str(cell), width)), width)


def shown_rows(section: Section) -> list[list[Any]]:
    return [contrasted(section.header, row, CELL_WIDTH) for row in section.rows]


def line_text(line: str) -> str:
    """A long list keeps all its names: what is cut is a very long word, or else counted."""
    line = re.sub(r"\S+", lambda word: clip(word[0], _LONGEST_WORD), line)
    rest = f" [and {count(len(line) - _LINE_WIDTH, 'more character')}]"
    return printable(line[:_LINE_WIDTH]) + rest * (len(line) > _LINE_WIDTH)


def tone(result: str) -> str:
    return {"OK": "good", "DIVERGED": "bad", "INVALID": "bad"}.get(result, "doubtful")


def short_names(names: Sequence[str], width: int) -> list[str]:
    """Names that a cut to `width` would make alike are each cut around where they differ."""
    shown = {name: cell_text(name, width) for name in names}
    alike = defaultdict(list)
    for name, short in shown.items():
        alike[short].append(name)
    for group in (group for group in alike.values() if group[1:]):
        start = max(len(commonprefix(group)) - width // 3, 0)  # noqa: RUF071
        for name in group:
            rest = name[start:]
            cut = "..." * bool(start) + rest[: width - 6] + "..." * (len(rest) > width - 6)
            shown[name] = printable(cut)
    shown = dict(zip(shown, distinct(shown.values()), strict=True))
    return [shown[name] for name in names]
