"""Tells a table from a text log, and finds its header and the titles above it."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct

from detlab.core.text import distinct
from detlab.rows.columns import decoded
from detlab.rows.read.lines import Lines
from detlab.rows.read.split import split_cells

SEPARATORS = {"\t": "tabs", ",": "commas", ";": "semicolons", "|": "bars", " ": "spaces"}
UNNAMED = re.compile("column[0-9]+")
_SAMPLE_ROWS, _SAMPLE_BYTES = 300, 1 << 18
_FEW_TITLES = 5
_VALUE = re.compile(r"[-+]?(?:\.?[0-9][^\s=]*|[0-9a-f]{6,}|nan|inf(?:inity)?)", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?(?:\.?[0-9][0-9a-fx.:+\-]*|nan|inf)", re.IGNORECASE)
_LABELLED = re.compile(r"[A-Za-z_]\w* ?(?:=|: |:-?[0-9])")
_PROSE = re.compile(r".*(?:[(\[]|[A-Za-z] +[-+$#]?[0-9])")
_PADDING = re.compile(r"[\s,;|]+")
_NUMBERS_UNDER_WORDS = re.compile(
    r"^([ \t#]*+[^\W\d][^\n:=]*+)\n([-+0-9.eE \t\r,;|]++)$", re.MULTILINE
)
_DIGITS = re.compile(rb"[0-9\s]+")
# A hash may start with letters, or have nothing else.
_TITLE_NUMBER = re.compile(rb"(?i)\b[a-f][0-9a-f]{5,}\b|-?[0-9][\w.]*(?<!\.)")
_NO_NAME = re.compile(r"[:=]$|[:=#][0-9]")
_RULE = re.compile(rb"[-=+|:,;\s]+")
_JSON_ROW = re.compile(
    rb'\s*(?:\{\s*(?:"[^"]*"\s*:.*|\}\s*)|\[\s*[-0-9"\[{][^\]]*,.*\]\s*)', re.DOTALL
)


class Layout(Struct, frozen=True):
    style: Literal["text", "cells", "json"] = "text"
    separator: str = ""
    columns: tuple[str, ...] = ()
    has_header: bool = False
    decimal_comma: bool = False
    headings: tuple[tuple[str, ...], ...] = ()
    """In a text log, the names for a line that holds as many values and nothing else."""
    vocabulary: tuple[str, ...] | None = None
    """In a text log whose lines have too many forms, the only words that are fixed."""
    side_words: tuple[str, ...] = ()
    """In a text log, words such as `Host` that fill one input and that the other never has."""
    plain_keys: bool = False
    """The keys of JSON rows are the columns of a table, so a dot in one is no step."""


class Found(NamedTuple):
    layout: Layout
    titles: Sequence[int] = ()
    """The rows above a table that are compared only by their numbers."""
    header: Sequence[int] = ()
    """The header's row, and that of a rule under it."""


def _grid(texts: Sequence[bytes], separator: str) -> list[list[str]]:
    lines = Lines.of(texts)
    (starts, stops, _), data = split_cells(lines, separator, None)[0], b"".join(texts)
    cells = [
        decoded(data[start:stop])
        for start, stop in zip(starts.tolist(), stops.tolist(), strict=True)
    ]
    return [cells[low:high] for low, high in pairwise(np.searchsorted(starts, lines.offsets))]


def _cells(line: bytes, separator: str) -> list[str]:
    return _grid([line], separator)[0]


def _widths(lines: Lines, separator: str) -> list[int]:
    starts = split_cells(lines, separator, None)[0].starts
    return list(np.diff(np.searchsorted(starts, lines.offsets)))


def guess_layout(lines: Lines, name: str, *, alone: bool = False) -> Found:
    """With `alone`, one line is enough for a table: the other input is known to be one."""
    sample = lines.part(0, min(_SAMPLE_ROWS, max(lines.rows_in(_SAMPLE_BYTES), 3)))
    texts = [sample[row] for row in range(len(sample))]
    if 2 * sum(bool(_JSON_ROW.fullmatch(text)) for text in texts) > len(texts):
        return Found(Layout("json"))
    is_named = alone or bool(re.search(r"\.[ct]sv\b", name, re.IGNORECASE))
    data = [row for row, text in enumerate(texts) if not text.startswith(b"#")]
    tables: list[tuple[int, Found]] = []
    for separator in SEPARATORS if data else ():
        if separator == " " and tables:
            break
        widths = _widths(sample, separator)
        width, times = max(Counter(widths[r] for r in data).items(), key=lambda item: item[::-1])
        if width > (separator != " ") and 2 * times >= len(data):
            rows = [r for r in data if widths[r] == width and not _RULE.fullmatch(texts[r])]
            if rows and (found := _table(texts, rows, separator, is_named)):
                tables.append((times, found))
    if tables:
        return max(tables, key=lambda table: table[0])[1]
    return Found(Layout(headings=_headings(lines)))


def _headings(lines: Lines) -> tuple[tuple[str, ...], ...]:
    """Each line of words above a line of as many numbers, unless another has as many words."""
    text = decoded(lines.part(0, lines.rows_in(_SAMPLE_BYTES) + 1).data.tobytes())
    found = {
        tuple(names)
        for above, below in _NUMBERS_UNDER_WORDS.findall(text)
        if len(names := distinct(_PADDING.split(above.strip(" \t\r#"))))
        == len(_PADDING.split(below.strip()))
        > 1
    }
    widths = Counter(map(len, found))
    return tuple(sorted(names for names in found if widths[len(names)] == 1))


def _table(texts: list[bytes], rows: list[int], separator: str, is_named: bool) -> Found | None:
    """`rows` are the lines that have the commonest number of cells."""
    grid = _grid([texts[row] for row in rows[:40]], separator)
    filled = [sum(map(bool, cells)) for cells in grid]
    is_data = [
        any(map(_NUMBER.fullmatch, c)) and (n > 1 or len(c) < 3)
        for c, n in zip(grid, filled, strict=True)
    ]
    wordy = (
        is_data.index(True)
        if True in is_data
        else int(is_named and not any(map(_NUMBER.fullmatch, grid[0])))
    )
    if wordy > 1:
        # A title has as many cells by chance, or because a spreadsheet added empty ones.
        is_last = separator == " " and wordy <= _FEW_TITLES
        wordy = wordy if is_last else filled.index(max(filled[:wordy])) + 1
    if wordy and any(map(_NUMBER.fullmatch, grid[wordy - 1])):
        wordy = 0
    body, start = grid[wordy:], rows[wordy] if wordy < len(rows) else len(texts)
    above = [row for row in range(start) if not _RULE.fullmatch(texts[row])]
    header, names = None, list[str]()
    if wordy:
        header, names = rows[wordy - 1], grid[wordy - 1]
    elif above and texts[above[-1]].startswith(b"#"):
        cells = _cells(texts[above[-1]].lstrip(b"#"), separator)
        if len(cells) == len(grid[0]) and not any(map(_NUMBER.fullmatch, cells)):
            header, names = above[-1], cells
    if not _is_table(body, names, separator, is_named):
        return None
    columns = [name or f"column{i + 1}" for i, name in enumerate(names or [""] * len(grid[0]))]
    has_comma = separator in ";\t" and _has_decimal_comma(
        [cell for cells in body for cell in cells]
    )
    layout = Layout("cells", separator, tuple(distinct(columns)), header is not None, has_comma)
    titles = [row for row in above if row < (start if header is None else header)]
    # A line such as `# frame 0` that recurs among the rows is a heading.
    below = {_DIGITS.sub(b"", text) for text in texts[start:]}
    titles = [row for row in titles if _DIGITS.sub(b"", texts[row]) not in below]
    plain = [row for row in titles if not texts[row].startswith(b"#")]
    # Without a header, a damaged first row must not pass for a title.
    if len(plain) > _FEW_TITLES or (
        header is None and not all(_is_title(texts[row], separator) for row in plain)
    ):
        titles = []
    # Without a header, a row of empty cells may be the first row.
    rules = sorted(set(range(start)) - set(above)) if header is not None or titles else []
    return Found(layout, titles, rules if header is None else [header, *rules])


def _has_decimal_comma(cells: Sequence[str]) -> bool:
    """Some cell such as `1,25` cannot be thousands, and none has a decimal point or is a list."""
    has_comma = any(re.fullmatch(r"-?[0-9]+,(?![0-9]{3}$)[0-9]+", cell) for cell in cells)
    return has_comma and not any(
        re.fullmatch(r"-?[0-9]+(?:\.[0-9]+|(?:,-?[0-9]+){2,})", c) for c in cells
    )


def _is_title(text: bytes, separator: str) -> bool:
    return not any(
        map(_VALUE.fullmatch, _cells(text, separator)[: 1 if separator == " " else None])
    )


def _is_table(body: list[list[str]], names: list[str], separator: str, is_named: bool) -> bool:
    if not body:
        return is_named
    columns = list(zip(*body, strict=True))

    def mostly(regex: re.Pattern[str], cells: Sequence[str]) -> bool:
        return 2 * sum(bool(regex.match(cell)) for cell in cells) > len(cells)

    valued = sum(2 * sum(map(bool, map(_VALUE.fullmatch, c))) > len(c) for c in columns)
    labelled = sum(mostly(_LABELLED, column) for column in columns)
    if separator != " ":
        if is_named and (names or not labelled):
            return True
        if names:
            return bool(valued) and 2 * labelled < len(columns)
        return bool(valued) and not labelled and not any(mostly(_PROSE, own) for own in columns)
    if not names:
        return all(all(map(_NUMBER.fullmatch, column)) for column in columns)
    # In `tick 1 hp 90`, the words that never change are labels, whatever line stands above.
    fixed = sum(len(set(c)) == 1 and not _VALUE.fullmatch(c[0]) for c in columns)
    is_log = labelled or (len(body) > 1 and 2 * fixed >= len(columns))
    return bool(valued) and not is_log and not any(map(_NO_NAME.search, names))


def differing_titles(a: Sequence[bytes], b: Sequence[bytes]) -> tuple[list[int], list[int]]:
    """The positions of the titles that count: those whose numbers the other input's lack."""
    found = [[tuple(_TITLE_NUMBER.findall(text)) for text in own] for own in (a, b)]
    x, y = (
        [i for i, numbers in enumerate(own) if numbers and (Counter(own) - Counter(other))[numbers]]
        for own, other in (found, found[::-1])
    )
    if x and y:
        return x, y
    # Two titles may have swapped their numbers.
    worded = [{_DIGITS.sub(b"", text): i for i, text in enumerate(own)} for own in (a, b)]
    pairs = [(i, worded[1][words]) for words, i in worded[0].items() if words in worded[1]]
    pairs = [(i, j) for i, j in pairs if found[0][i] != found[1][j]]
    return [i for i, _ in pairs], [j for _, j in pairs]
