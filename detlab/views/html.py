"""A summary as HTML. Every piece of text is escaped here, and nowhere else."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

from detlab.core.summary import Section, Summary
from detlab.views.cells import cell_text, is_number, line_text, tone

STYLE = """<style>
.detlab { font-family: var(--jp-ui-font-family, system-ui, sans-serif); font-size: 13px;
  line-height: 1.45; color: var(--jp-ui-font-color1, inherit); overflow-wrap: anywhere; }
.detlab .dl-verdict { font-size: 15px; margin: 4px 0; }
.detlab .dl-badge { padding: 2px 8px; margin-right: 4px; border-radius: 4px; font-weight: 700;
  color: #fff; print-color-adjust: exact; white-space: nowrap; }
.detlab .dl-good { background: #1a7f4b; } .detlab .dl-bad { background: #c23b22; }
.detlab .dl-doubtful { background: #8a6500; }
.detlab .dl-title { font-weight: 700; margin: 12px 0 3px; break-after: avoid; }
.detlab ul.dl-lines { margin: 0 0 4px; padding-left: 20px; }
.detlab table.dl-table { margin: 0; border-collapse: collapse; font-size: 12px;
  table-layout: auto; }
.detlab .dl-table tr { break-inside: avoid; }
.detlab .dl-table th, .detlab .dl-table td { padding: 2px 10px 2px 4px; text-align: left;
  vertical-align: top; border-bottom: 1px solid rgba(128, 128, 128, .3); }
.detlab .dl-table th { overflow-wrap: normal; }
.detlab .dl-table td { font-family: var(--jp-code-font-family, monospace); }
.detlab .dl-table .dl-short { white-space: nowrap; }
.detlab .dl-table .dl-number { text-align: right; white-space: nowrap; }
.detlab .dl-faint { opacity: .75; }
</style>"""
_UNBROKEN_CELL = 20


def text(content: str) -> str:
    return escape(line_text(content))


def scoped(markup: str) -> str:
    """The classes keep MathJax from reading `$` in a name as mathematics."""
    return f'<div class="detlab mathjax_ignore tex2jax_ignore">{markup}</div>'


def verdict_html(summary: Summary) -> str:
    badge = f'<span class="dl-badge dl-{tone(summary.result)}">{text(summary.result)}</span>'
    return f'<div class="dl-verdict">{badge} {text(summary.headline)}</div>'


def table_html(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    numeric = [any(map(is_number, column)) for column in zip(*rows, strict=True)]

    def row_html(tag: str, row: Sequence[Any]) -> str:
        cells = []
        for cell, right in zip(map(cell_text, row), numeric, strict=True):
            style = "dl-number" if right else "dl-short" if len(cell) <= _UNBROKEN_CELL else ""
            cells.append(f'<{tag} class="{style}">{escape(cell)}</{tag}>')
        return f"<tr>{''.join(cells)}</tr>"

    body = "".join(row_html("td", row) for row in rows)
    head = row_html("th", header)
    return f'<table class="dl-table"><thead>{head}</thead><tbody>{body}</tbody></table>'


def sections_html(sections: Iterable[Section]) -> str:
    parts = []
    for section in filter(None, sections):
        parts.append(f'<div class="dl-title">{text(section.title)}</div>')
        if section.lines:
            items = "".join(f"<li>{text(line)}</li>" for line in section.lines)
            parts.append(f'<ul class="dl-lines">{items}</ul>')
        if section.rows:
            parts.append(table_html(section.header, section.rows))
        if section.rest:
            parts.append(f'<div class="dl-faint">... {text(section.rest)}</div>')
    return "".join(parts)


def render_html(summary: Summary) -> str:
    return STYLE + scoped(verdict_html(summary) + sections_html(summary.sections))
