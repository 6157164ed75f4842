"""What every comparing command does with its result: print it, and write it for CI."""

from __future__ import annotations

import errno
import json
import os
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click

from detlab.cli.verdict_files import check_targets
from detlab.core.errors import os_errors
from detlab.core.summary import MAX_DIFFS, SUMMARY_ROWS, Summary
from detlab.io.output import write_file
from detlab.views.terminal import render_text

if TYPE_CHECKING:
    from detlab.core.comparison import Comparison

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
    with os_errors("write", "the output"):
        try:
            click.echo(text + end, nl=False)
        except OSError as error:
            # Or else Python fails again as it exits, and with another code.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            if error.errno not in (errno.EPIPE, errno.EINVAL):  # the latter on Windows
                raise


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
    targets = json_out, junit, markdown
    check_targets(targets, list(filter(None, inputs)))
    comparison = compare()
    check_targets(targets, [source.path for source in comparison.sources if source.path])
    summary = comparison.summary(rows)
    if junit or markdown:
        from detlab.views.ci import render_junit, render_markdown

        if junit:
            cases = comparison.cases()
            write_file(junit, render_junit("detlab", summary, comparison.exit_code, cases))
        if markdown:
            write_file(markdown, render_markdown(summary))
    show(summary, json_out, lambda: comparison.to_dict(max_diffs))
    return comparison.exit_code
