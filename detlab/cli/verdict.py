"""What every comparing command does with its result: print it, and write it for CI."""

import json
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import click

from detlab.core.comparison import MAX_DIFFS, SUMMARY_ROWS, Comparison
from detlab.core.errors import DetlabError, UsageError
from detlab.core.summary import Case, Summary
from detlab.io.output import refuse_inputs, write_file
from detlab.views.terminal import render_text

JSON_OUT = click.Option(
    ["--json-out"], metavar="FILE", help="Write the result as JSON; - for stdout."
)
VERDICT_OPTIONS = [
    JSON_OUT,
    click.Option(
        ["--max-diffs"],
        type=click.IntRange(0),
        default=MAX_DIFFS,
        metavar="N",
        show_default=True,
        help="The most diffs to put in the JSON.",
    ),
    click.Option(["--junit"], metavar="FILE", help="Write JUnit XML, for a CI page."),
    click.Option(["--markdown"], metavar="FILE", help="Write Markdown, for a pull request."),
    click.Option(
        ["--rows"],
        type=click.IntRange(1),
        default=SUMMARY_ROWS,
        metavar="N",
        show_default=True,
        help="The most rows in each part of the summary.",
    ),
]


def say(text: str, end: str = "\n") -> None:
    """Print, and outlive a closed pipe, so that the exit code still tells the verdict."""
    try:
        click.echo(text + end, nl=False)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def show(summary: Summary, json_out: str | None, as_json: Callable[[], dict[str, Any]]) -> None:
    if json_out == "-":
        say(json.dumps(as_json()))
        return
    if json_out:
        write_file(json_out, json.dumps(as_json()) + "\n")
    say(render_text(summary, colour=not os.environ.get("NO_COLOR")))


def deliver(
    compare: Callable[[], Comparison],
    inputs: Sequence[Any],
    *,
    json_out: str | None,
    max_diffs: int,
    junit: str | None,
    markdown: str | None,
    rows: int,
) -> int:
    targets = list(filter(None, (json_out, junit, markdown)))
    if len(set(map(os.path.abspath, targets))) < len(targets):
        raise UsageError("two outputs have the same path, so one would replace the other")
    for target in targets:
        refuse_inputs(target, inputs)

    def write_pages(summary: Summary, exit_code: int, cases: Callable[[], list[Case]]) -> None:
        if junit or markdown:
            from detlab.views.ci import render_junit, render_markdown

            if junit:
                write_file(junit, render_junit("detlab", summary, exit_code, cases()))
            if markdown:
                write_file(markdown, render_markdown(summary))

    try:
        comparison = compare()
        summary = comparison.summary(rows)
    except DetlabError as error:
        # An earlier run's OK must not be left standing.
        failure = json.dumps({"result": "ERROR", "exit_code": 2, "error": str(error)})
        with suppress(DetlabError):
            if json_out:
                say(failure) if json_out == "-" else write_file(json_out, failure + "\n")
            write_pages(Summary("ERROR", str(error)), 2, list)
        raise
    write_pages(summary, comparison.exit_code, comparison.cases)
    show(summary, json_out, lambda: comparison.to_dict(max_diffs))
    return comparison.exit_code
