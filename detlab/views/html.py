"""HTML, and a summary as HTML. `el` escapes whatever is not already `Markup`."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from markupsafe import Markup, escape

from detlab.core.contrast import Marked
from detlab.core.summary import Section, Summary
from detlab.views.cells import CELL_WIDTH, cell_text, is_number, line_text, shown_rows, tone

CSS = """
.detlab { font-family: var(--jp-ui-font-family, system-ui, sans-serif); font-size: 13px;
  line-height: 1.45; color: var(--jp-ui-font-color1, inherit); overflow-wrap: anywhere; }
.detlab .dl-verdict { font-size: 14px; margin: 4px 0; }
.detlab .dl-badge { padding: 2px 8px; margin-right: 4px; border-radius: 4px; font-weight: 700;
  color: #fff; print-color-adjust: exact; white-space: nowrap; }
.detlab .dl-good { background: #1a7f4b; } .detlab .dl-bad { background: #c23b22; }
.detlab .dl-doubtful { background: #8a6500; }
.detlab .dl-title { font-weight: 700; margin: 12px 0 3px; break-after: avoid; }
.detlab ul.dl-lines { margin: 0 0 4px; padding-left: 20px; }
.detlab .dl-frame { overflow-x: auto; scrollbar-width: thin; }
.detlab table.dl-table { margin: 0; border-collapse: collapse; font-size: 12px;
  table-layout: auto; }
.detlab .dl-table tr { break-inside: avoid; }
.detlab .dl-table th, .detlab .dl-table td { padding: 2px 8px 2px 4px; text-align: left;
  vertical-align: top; border-bottom: 1px solid rgba(128, 128, 128, .3); }
.detlab .dl-table th { overflow-wrap: normal; }
.detlab .dl-table td { font-family: var(--jp-code-font-family, monospace); white-space: pre; }
.detlab .dl-table td.dl-long { white-space: pre-wrap; min-width: 16ch; }
.detlab .dl-table .dl-number { text-align: right; }
.detlab mark { background: rgba(240, 160, 20, .4); color: inherit; font-weight: 700;
  print-color-adjust: exact; }
.detlab mark:empty { border-left: 2px solid #e09000; }
.detlab td:not(.dl-long) wbr { display: none; }
.detlab .dl-whole { white-space: nowrap; }
.detlab .dl-faint { opacity: .75; }
@media screen and (max-width: 600px) {
  .detlab .dl-table:has([data-name]) thead { display: none; }
  .detlab .dl-table tr:has([data-name]) { display: flex; flex-wrap: wrap; padding: 3px 0;
    border-bottom: 1px solid rgba(128, 128, 128, .3); }
  .detlab .dl-table td[data-name] { border: 0; padding: 0 10px 0 0; min-width: 0; }
  .detlab td[data-name]:not([data-name=""])::before { content: attr(data-name) " "; opacity: .6; }
}
"""
STYLE = Markup(f"<style>{CSS}</style>")
_UNBROKEN = re.compile(r".{0,20}|[-+]?(0x)?[0-9a-fA-F.]{1,40}([eE][-+]\d+)?")
"""A short text or a number, which never wraps."""
_NUMBER = re.compile(r"(?<![\w.])(-?\d[\d.]{0,30}(?:e[-+]\d+|\d{6}))(?!\w)")
_SEPARATED = re.compile(r"(?<=[,;:=|])(?=[^ ])")


def joined(*children: Any) -> Markup:
    """Texts, markup, and iterables of them. None, False and "" stand for nothing."""
    return Markup().join(
        child if isinstance(child, str) else joined(*child) for child in children if child
    )


def el(name: str, /, *children: Any, **attributes: Any) -> Markup:
    """An element, named as in `div.class.class`. In a keyword, `_` stands for `-`."""
    tag, *classes = name.split(".")
    given = {"class": " ".join(filter(None, classes)) or None} | attributes
    spelled = "".join(
        f' {key.replace("_", "-")}="{"" if value is True else escape(value)}"'
        for key, value in given.items()
        if value is not None and value is not False
    )
    end = "" if tag in ("img", "input") else f"{joined(*children)}</{tag}>"
    return Markup(f"<{tag}{spelled}>{end}")


def scoped(*children: Any) -> Markup:
    """The classes keep MathJax from reading `$` in a name as mathematics."""
    return el("div.detlab.mathjax_ignore.tex2jax_ignore", *children)


def unbroken(text: str) -> Markup:
    """Text in which no number wraps."""
    pieces = _NUMBER.split(text)
    return joined(el("span.dl-whole", piece) if i % 2 else piece for i, piece in enumerate(pieces))


def prose(line: str) -> Markup:
    return unbroken(line_text(line))


def value_html(value: Any, width: int = CELL_WIDTH) -> Markup:
    if isinstance(value, Marked):
        # A line may wrap after a separator, so that it need not do so inside a number.
        pieces = (Markup("<wbr>").join(map(unbroken, _SEPARATED.split(p))) for p in value.pieces)
        return joined(el("mark", text) if i % 2 else text for i, text in enumerate(pieces))
    return unbroken(cell_text(value, width))


def cell_html(
    cell: Any, numeric: bool = False, width: int = CELL_WIDTH, name: str | None = None
) -> Markup:
    """On a phone, a cell with a `name` says its column itself."""
    is_short = _UNBROKEN.fullmatch(cell_text(cell, width))
    style = "dl-number" if numeric else "" if is_short else "dl-long"
    return el(f"td.{style}", value_html(cell, width), data_name=name)


def numeric_columns(rows: Sequence[Sequence[Any]]) -> list[bool]:
    return [any(map(is_number, column)) for column in zip(*rows, strict=True)]


def table_html(head: Iterable[Markup], body: Iterable[Markup], **attributes: Any) -> Markup:
    parts = el("thead", el("tr", head)), el("tbody", body, **attributes)
    return el("div.dl-frame", el("table.dl-table", parts))


def verdict_html(summary: Summary) -> Markup:
    badge = el(f"b.dl-badge.dl-{tone(summary.result)}", summary.result)
    return el("div.dl-verdict", badge, " ", prose(summary.headline))


def _section_html(section: Section) -> Markup:
    rows = shown_rows(section)
    numeric = numeric_columns(rows)
    names = zip(section.header, numeric, strict=False)
    head = (el("th" + ".dl-number" * right, cell_text(name)) for name, right in names)
    body = (
        el(
            "tr",
            (
                cell_html(c, n, name=cell_text(h))
                for c, n, h in zip(row, numeric, section.header, strict=True)
            ),
        )
        for row in rows
    )
    return joined(
        section.title and el("div.dl-title", el("b", line_text(section.title))),
        section.lines and el("ul.dl-lines", (el("li", prose(x)) for x in section.lines)),
        rows and table_html(head, body),
        section.rest and el("div.dl-faint", f"... {line_text(section.rest)}"),
    )


def sections_html(sections: Iterable[Section]) -> Markup:
    return joined(map(_section_html, filter(None, sections)))


def render_html(summary: Summary) -> str:
    return str(STYLE + scoped(verdict_html(summary), sections_html(summary.sections)))
