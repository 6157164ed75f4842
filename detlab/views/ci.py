"""A summary as Markdown for a pull request, and as JUnit XML for a CI page."""

import re
from collections.abc import Iterable, Sequence
from typing import Any
from xml.etree import ElementTree

from detlab.core.contrast import Marked
from detlab.core.summary import Case, Summary
from detlab.views.cells import cell_text, line_text, shown_rows
from detlab.views.terminal import render_text


def _code(text: str) -> str:
    """As a code span: the one place where Markdown makes no link, mention, tag or formula."""
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text or ' '}`"


def render_markdown(summary: Summary) -> str:
    def row(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    def cell(value: Any) -> str:
        # A table ends its cell at a pipe even inside a code span.
        text = cell_text(value).replace("\\|", "\\ |").replace("|", "\\|")
        return _code(text) if isinstance(value, str | Marked) else text

    lines = [f"## detlab: {summary.result}", "", _code(line_text(summary.headline))]
    for section in filter(None, summary.sections):
        plain = re.fullmatch(r"[\w ,]+", section.title, re.ASCII)
        lines += ["", f"### {section.title if plain else _code(line_text(section.title))}"]
        if section.lines:
            lines += ["", *(f"- {_code(line_text(line))}" for line in section.lines)]
        if section.rows:
            lines += ["", row(map(cell, section.header)), row("---" for _ in section.header)]
            lines += [row(map(cell, cells)) for cells in shown_rows(section)]
        if section.rest:
            lines += ["", f"... {section.rest}"]
    return "\n".join(lines) + "\n"


def render_junit(suite_name: str, summary: Summary, exit_code: int, parts: Sequence[Case]) -> bytes:
    """The first test case is the verdict, so the page fails exactly when the command does."""
    outcome = (None, "failure", "error")[exit_code]
    cases = [Case("verdict", outcome, f"{summary.result}: {summary.headline}"), *parts]
    outcomes = [case.outcome for case in cases]
    counts = {"failures": "failure", "errors": "error", "skipped": "skipped"}
    totals = {name: str(outcomes.count(tag)) for name, tag in counts.items()}
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        root, "testsuite", totals, name=suite_name, tests=str(len(cases))
    )
    for position, case in enumerate(cases):
        test = ElementTree.SubElement(
            suite, "testcase", classname=suite_name, name=line_text(case.name)
        )
        if case.outcome:
            detail = ElementTree.SubElement(test, case.outcome, message=line_text(case.message))
            detail.text = line_text(case.message) if position else render_text(summary)
    ElementTree.SubElement(suite, "system-out").text = render_text(summary)
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, "utf-8", xml_declaration=True)
    return document
