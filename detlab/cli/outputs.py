"""The commands that write exports, reports and history."""

from collections.abc import Callable, Sequence
from typing import Any

import click

import detlab as dl
from detlab.cli.comparers import COMPARERS, given
from detlab.cli.verdict import say, show
from detlab.core.comparison import Comparison
from detlab.core.errors import UsageError
from detlab.core.text import printable
from detlab.inputs import common_kind
from detlab.io.output import write_file


def any_comparison(command: click.Command) -> click.Command:
    """Give a command the inputs and options of every comparing command."""
    options = {o.name: o for comparer in COMPARERS.values() for o in comparer.options}
    inputs = click.Argument(["inputs"], nargs=-1, required=True, metavar="INPUT ...")
    command.params += [inputs, *options.values()]
    return command


def compare_any(inputs: Sequence[str], flags: dict[str, Any]) -> Comparison:
    options = given(flags)
    if options.get("replay"):
        kind = "trace"
    elif "pattern" in options:
        kind = "hashes"
    else:
        kind, replay = common_kind(inputs)
        options |= given({"replay": replay})
    if kind not in COMPARERS:
        return dl.load(inputs[0])
    for name in options.keys() - {option.name for option in COMPARERS[kind].options}:
        raise UsageError(f"--{name.replace('_', '-')} does not apply to {kind}")
    return COMPARERS[kind].compare(inputs, **options)


def _write(
    inputs: Sequence[str], flags: dict[str, Any], write: Callable[[Comparison], Any]
) -> None:
    comparison = compare_any(inputs, flags)
    path = write(comparison)
    say(printable(f"{comparison.result}: {comparison.summary(1).headline}"))
    say(printable(f"wrote {path}"))


@any_comparison
@click.command()
@click.option("-o", "--output", required=True, metavar="FOLDER", help="Where to write.")
def export(inputs: Sequence[str], output: str, **flags: Any) -> None:
    """Save a comparison as Parquet.

    The kind of input is told from its content. Exits with 0 once the export is written, whatever
    the verdict.
    """
    _write(inputs, flags, lambda comparison: comparison.to_parquet(output))


@any_comparison
@click.command()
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
    if plot:
        write_file(plot, found.plot().png())
    show(found.summary(rows), json_out, found.to_dict)
