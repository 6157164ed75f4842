"""A summary as text."""

import textwrap
from collections.abc import Iterator

import click

from detlab.core.summary import Section, Summary
from detlab.views.cells import cell_text, is_number, line_text, shown_rows, tone

_COLOURS = {"good": "green", "bad": "red", "doubtful": "yellow"}
_WIDTH = 100


def render_text(summary: Summary, *, colour: bool = False) -> str:
    verdict = summary.result
    if colour:
        verdict = click.style(verdict, fg=_COLOURS[tone(verdict)], bold=True)
    lines = [f"{verdict}: {line_text(summary.headline)}"]
    for section in filter(None, summary.sections):
        title = line_text(section.title)
        lines += ["", click.style(title, bold=True) if colour else title, *_body(section)]
    return "\n".join(lines)


def _body(section: Section) -> Iterator[str]:
    for line in section.lines:
        yield from textwrap.wrap(
            line_text(line),
            _WIDTH,
            initial_indent="  - ",
            subsequent_indent="    ",
            break_long_words=False,
            break_on_hyphens=False,
        )
    if section.rows:
        grid = [[cell_text(cell) for cell in row] for row in (section.header, *shown_rows(section))]
        widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
        numeric = [any(map(is_number, column)) for column in zip(*section.rows, strict=True)]
        for row in grid:
            cells = zip(row, widths, numeric, strict=True)
            padded = (text.rjust(w) if right else text.ljust(w) for text, w, right in cells)
            yield f"  {'  '.join(padded)}".rstrip()
    if section.rest:
        yield f"  ... {section.rest}"
