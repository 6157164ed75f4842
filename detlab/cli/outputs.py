"""The commands that write exports, reports and history."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

import detlab as dl
from detlab import kinds
from detlab.cli.comparers import any_comparison, take_flags
from detlab.cli.verdict import say, show
from detlab.cli.verdict_files import check_targets
from detlab.core.comparison import Comparison
from detlab.core.text import printable
from detlab.io.output import write_file
from detlab.store.folder import is_export


def _write(
    inputs: Sequence[str], flags: dict[str, Any], write: Callable[[Comparison], Any]
) -> None:
    comparison = kinds.plan(inputs, take_flags(flags, kinds.all_options())).run()
    path = write(comparison)
    say(printable(f"{comparison.result}: {comparison.summary(1).headline}"))
    say(printable(f"wrote {path}"))


@any_comparison
@click.command()
@click.argument("inputs", nargs=-1, required=True, metavar="INPUT ...")
@click.option("-o", "--output", required=True, metavar="FOLDER", help="Where to write.")
def export(inputs: Sequence[str], output: str, **flags: Any) -> None:
    """Save a comparison as Parquet.

    The kind of input is told from its content. Exits with 0 once the export is written, whatever
    the verdict.
    """
    _write(inputs, flags, lambda comparison: comparison.to_parquet(output))


@any_comparison
@click.command()
@click.argument("inputs", nargs=-1, required=True, metavar="INPUT ...")
@click.option("-o", "--output", required=True, metavar="FILE", help="A .html or .ipynb file.")
@click.option("--template", metavar="NOTEBOOK", help="Your own, with a cell tagged 'parameters'.")
def report(inputs: Sequence[str], output: str, template: str | None, **flags: Any) -> None:
    """Render a comparison as a run report.

    The kind of input is told from its content. Exits with 0 once the report is written, whatever
    the verdict.
    """
    _write(inputs, flags, lambda comparison: comparison.report(output, template=template))


@click.command()
@click.argument("store")
@click.option("--order", type=click.Choice(["time", "name"]), default="time", show_default=True)
@click.option("--plot", metavar="FILE", help="Write the plot as PNG.")
@click.option("--json-out", metavar="FILE", help="Write the tables as JSON; - for stdout.")
@click.option("--rows", type=click.IntRange(1), default=24, metavar="N", help="The most to print.")
def history(store: str, order: str, plot: str | None, json_out: str | None, rows: int) -> None:
    """Follow divergences over the runs exported under STORE."""
    found = dl.history(store, order=order)
    check_targets([plot, json_out], list(filter(is_export, Path(store).expanduser().iterdir())))
    if plot:
        write_file(plot, found.plot().png())
    show(found.summary(rows), json_out, found.to_dict)
