"""The two inputs around one row, and what differs in it."""

from collections.abc import Sequence
from typing import Any

from markupsafe import Markup

from detlab.core.contrast import Marked, contrast, contrasted
from detlab.core.text import printable
from detlab.judge.differences import Difference, Side
from detlab.views.cells import cell_text, short_names
from detlab.views.explorers.ui import controls
from detlab.views.html import cell_html, el, table_html, value_html

_LINE_CHARACTERS = 400
_CONTEXT_CHARACTERS = 200


def row_html(
    a: Side | None, b: Side | None, differs: bool, is_open: bool, **attributes: Any
) -> Markup:
    """Only the open row wraps. In it, the words that differ are marked."""
    width = _LINE_CHARACTERS if is_open else _CONTEXT_CHARACTERS
    lines = [Marked([cell_text(side.text, width) if side else ""]) for side in (a, b)]
    if differs and a and b and a.text != b.text:
        lines = list(contrast(a.text, b.text, width, quote=False))
    elif differs and is_open and not (a and b):
        lines = [Marked(["", str(line)] if str(line) else [""]) for line in lines]
    cells = (
        el("td.dl-number", printable(side.line) if side else "")
        + el("td.dl-line" + ".dl-long" * is_open, value_html(line))
        for side, line in zip((a, b), lines, strict=True)
    )
    selected = "true" if is_open else None
    return el("tr" + ".dl-differs" * differs, cells, aria_selected=selected, **attributes)


def sides_html(names: Sequence[str], headers: Sequence[str], rows: Sequence[Markup]) -> Markup:
    head = (
        el("th", side, name != side and f": {name}", colspan=2)
        for side, name in zip("AB", short_names(names, 40), strict=True)
    )
    top = [row_html(Side("", headers[0]), Side("", headers[1]), False, False)] if headers else []
    return el("div.dl-sides", table_html(head, [*top, *rows]))


def fields_html(found: Sequence[Difference], buttons: Sequence[Markup], more: int) -> Markup:
    """`buttons` has those of each field, and `more` counts the fields that are left out."""
    header = ["field", "A", "B"]
    body = (
        el(
            "tr",
            map(cell_html, contrasted(header, own[:3], 100)),
            el("td", controls(el("span.dl-faint", own.remark), offered)),
        )
        for own, offered in zip(found, buttons, strict=True)
    )
    table = table_html((el("th", name) for name in [*header, ""]), body)
    return el("div.dl-fields", table, more > 0 and el("div.dl-faint", f"... and {more:,} more"))
